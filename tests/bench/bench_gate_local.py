"""What the gate adds to work that stays on this machine: unix sockets, UDP, lookups and copying files.

Each script runs bare and in a jail under `coding`, in rounds that take turns. It times itself, and a figure
compares the medians. The copies are made on tmpfs, where a trap is the largest share of the time.
"""

from gate.support import allow, python
from harness.account import Account
from harness.figures import figure, heading, side_by_side
from harness.internet import Internet
from harness.machine import private_machine

ROUNDS = 5

UNIX_CONNECTS = """
    import resource, tempfile
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    os.chdir(tempfile.mkdtemp(dir="."))
    servers = [socket.create_server(str(number), family=socket.AF_UNIX) for number in range({listeners})]
    start = time.perf_counter()
    for turn in range(1000):
        reach_unix(str(turn % len(servers)))
        servers[turn % len(servers)].accept()[0].close()
"""

FULL_BACKLOG = """
    import tempfile
    os.chdir(tempfile.mkdtemp(dir="."))
    server = socket.create_server("socket", family=socket.AF_UNIX, backlog=1)
    crowd = [threading.Thread(target=reach_unix, args=["socket"]) for _ in range(600)]
    start = time.perf_counter()
    [thread.start() for thread in crowd]
    for _ in crowd:
        server.accept()[0].close()
        time.sleep(0.001)
"""

UNIX_MESSAGES = """
    one, other = socket.socketpair()
    start = time.perf_counter()
    for _ in range(10000):
        one.send(b"x")
        other.recvmsg(1)
"""

DATAGRAMS = """
    one, other = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    other.bind(("127.0.0.1", 0))
    address, start = other.getsockname(), time.perf_counter()
    for _ in range(2000):
        one.sendto(b"x", address)
        other.recvfrom(1)
"""

LOOKUPS = """
    socket.gethostbyname("bench.test")
    start = time.perf_counter()
    for _ in range(200):
        socket.gethostbyname("bench.test")
"""

COPY = """
    import shutil
    shutil.rmtree("disk/copy", ignore_errors=True)
    start = time.perf_counter()
    subprocess.run(["cp", "-a", "disk/{files}", "disk/copy"], check=True)
"""


def measure(account, script, jailed):
    command = python(script + "    print(time.perf_counter() - start)")
    if jailed:
        return lambda: float(account.jail(command, "-q", *allow("bench.test"), status=0).stdout)
    return lambda: float(account.run(command, status=0).stdout)


def against_bare(label, account, script, count, **target):
    times = side_by_side(ROUNDS, bare=measure(account, script, False), jail=measure(account, script, True))
    figure(f"{label} (bare: {times['bare'] / count * 1e6:.0f} µs each)", times["jail"] / times["bare"], **target)


def copies(account):
    with account.on_tmpfs(account.mkdir("disk")):
        for files in (2000, 20000):
            account.run(f"mkdir disk/{files}; cd disk/{files}; seq {files} | split -l1 -a5", status=0)
            against_bare(f"cp -a of {files:,} files", account, COPY.format(files=files), files, at_most=2)


def main():
    with private_machine() as scratch, Account(scratch) as account, Internet(scratch) as internet:
        internet.name("bench.test")
        heading("Unix connects in a jail, against those with one listener")
        times = side_by_side(ROUNDS, **{str(count): measure(account, UNIX_CONNECTS.format(listeners=count), True)
                                        for count in (1, 100, 1000)})
        for count in ("100", "1000"):
            figure(f"{count} listeners (one: {times['1'] * 1000:.0f} µs each)", times[count] / times["1"], at_most=1.5)
        heading("Time in a jail / bare")
        against_bare("600 clients at a full backlog", account, FULL_BACKLOG, 600, at_most=2)
        against_bare("recvmsg on a unix socket", account, UNIX_MESSAGES, 10000)
        against_bare("a UDP datagram, sent and received", account, DATAGRAMS, 2000)
        against_bare("a lookup", account, LOOKUPS, 200)
        copies(account)


if __name__ == "__main__":
    main()
