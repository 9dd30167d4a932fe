"""What the gate adds to a connect, a download and a mode change, and what it holds in memory.

Client and server are tests/programs/traffic.c, on loopback; "another machine" is a network namespace behind a
veth pair. The same client runs bare and in a jail under `coding`, in many short rounds that take turns; it times
itself, and a figure compares the medians. A connect is blocking, and is measured with all that follows it: one
request, the reply and the close. The TLS connections are full TLS 1.3 handshakes; tinyproxy tunnels them and
mitmproxy terminates them, each with no rules and no log. Memory is the supervisor's VmRSS.
"""

import socket
import subprocess
from pathlib import Path

from gate.support import allow, python, stage_node
from harness import authority
from harness.account import Account
from harness.figures import figure, heading, side_by_side
from harness.internet import Internet
from harness.machine import private_machine, wait_until

NAME, FAR_NAME = "bench.test", "far.test"
# By name, so that ports 80 and 443 are relayed and port 7000 is not.
FLAGS = ["-q", *allow(NAME, f"{NAME}:7000", FAR_NAME, f"{FAR_NAME}:7000")]
ROUNDS = 15
TINYPROXY_PORT, MITMPROXY_PORT = 8881, 8882

NODE_IPC = """
if (process.send) {
  process.on("message", message => process.send(message));
} else {
  const child = require("child_process").fork(__filename);
  let start;
  child.on("message", count => {
    start ??= performance.now();
    if (count < 20000) return child.send(count + 1);
    console.log((performance.now() - start) / 1000);
    child.kill();
  });
  child.send(0);
}
"""


def timed(account, command, *flags):
    """A measure: the seconds that the command itself reports, in a jail if there are flags."""
    return lambda: float((account.jail(command, *flags, status=0) if flags else account.run(command, status=0)).stdout)


def added_us(label, account, mode, count, *arguments, at_most=None):
    command = ["traffic", mode, count, *arguments]
    times = side_by_side(ROUNDS, bare=timed(account, command), jail=timed(account, command, *FLAGS))
    figure(f"{label} (bare: {times['bare'] / count * 1e6:.0f})", (times["jail"] - times["bare"]) / count * 1e6, "µs",
           at_most=at_most)


def calls(account, docker):
    heading("Added to one call")
    added_us("connect to an allowed host", account, "http", 600, NAME, 7000, 1, at_most=100)
    added_us("connect to the jail's own listener", account, "connect", 600, at_most=100)
    added_us("connect, relayed, with one request", account, "http", 600, NAME, 80, 1, at_most=300)
    added_us("connect to another machine", account, "http", 600, FAR_NAME, 7000, 1, at_most=100)
    added_us("connect to another machine, relayed", account, "http", 600, FAR_NAME, 80, 1, at_most=300)
    added_us("connect to an allowed host, as in Docker", docker, "http", 600, NAME, 7000, 1)
    added_us("chmod", account, "chmod", 5000, account.write("src/lib/file", ""), at_most=75)


def downloads(account):
    heading("A relayed download on loopback, as a share of the direct rate")
    for label, mode, port, size, target in (("TLS", "tls", 443, 1 << 28, 0.7),
                                            ("plain HTTP", "http", 80, 1 << 30, 0.4)):
        command = ["traffic", mode, 1, NAME, port, size]
        times = side_by_side(ROUNDS, bare=timed(account, command), jail=timed(account, command, *FLAGS))
        figure(f"{label} (direct: {size / times['bare'] / 2**20:.0f} MiB/s)", times["bare"] / times["jail"],
               at_least=target)


def start_proxies(account):
    settings = account.write("tinyproxy.conf", f"Port {TINYPROXY_PORT}\nListen 127.0.0.1\nLogLevel Critical\n")
    account.start(["tinyproxy", "-d", "-c", settings])
    account.start(["mitmdump", "-q", "--ssl-insecure", "--listen-host", "127.0.0.1", "-p", MITMPROXY_PORT],
                  stdout=subprocess.DEVNULL)
    for port in (TINYPROXY_PORT, MITMPROXY_PORT):
        wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, f"a proxy on port {port}")


def new_connections(account):
    def rate(count, *flags, proxy=()):
        measure = timed(account, ["traffic", "tls", count, NAME, 443, 1, *proxy], *flags)
        return lambda: count / measure()

    heading("New TLS connections a second, one after another")
    start_proxies(account)
    rates = side_by_side(8 * ROUNDS, bare=rate(60), gate=rate(60, *FLAGS),
                         tinyproxy=rate(60, proxy=[TINYPROXY_PORT]), mitmproxy=rate(6, proxy=[MITMPROXY_PORT]))
    for name, value in rates.items():
        figure(name, value, "/s")
    for peer in ("tinyproxy", "mitmproxy"):
        figure(f"gate / {peer}", rates["gate"] / rates[peer], at_least=1)


def node_ipc(account):
    heading("node's IPC, 20,000 round trips")
    if not stage_node():
        return print("  skipped: node is not installed")
    script = account.write("ipc.js", NODE_IPC)
    times = side_by_side(3, bare=timed(account, ["node", script]), jail=timed(account, ["node", script], *FLAGS))
    figure("time in the jail / bare", times["jail"] / times["bare"])
    # Each trap wakes the supervisor, which then waits again.
    counting = f"node {script} >/dev/null; awk '/^voluntary/ {{ print $2 }}' /proc/$PPID/status"
    figure("wakes of the supervisor a message", timed(account, counting, *FLAGS)() / 40000, at_most=0.01)


MEMORY = f"""
    import resource
    def report():
        status = open(f"/proc/{{os.getppid()}}/status").read()
        print(int(status.split("VmRSS:")[1].split()[0]) / 1024)

    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    held = [socket.create_connection(("127.0.0.2", 80)) for _ in range(1000)]
    for client in held:
        client.sendall(b"GET / HTTP/1.1\\r\\nHost: held.test\\r\\n\\r\\n")
    input()
    report()
    del held
    for count in (10000, 90000):
        subprocess.run(["traffic", "http", str(count), "{NAME}", "80", "1"], stdout=subprocess.DEVNULL, check=True)
        report()
"""


def memory(account):
    heading("The supervisor's resident memory")
    with socket.create_server(("127.0.0.2", 80), backlog=4096) as server:
        jail = account.start_jail(python(MEMORY), *FLAGS, *allow("held.test"), stdin=subprocess.PIPE)
        server.settimeout(60)
        accepted = [server.accept()[0] for _ in range(1000)]
        held, early, late = map(float, jail.communicate("\n")[0].split())
    figure(f"with {len(accepted):,} relayed connections open", held, "MiB", at_most=10)
    figure("after 100,000 more", late, "MiB", at_most=10)
    figure("growth from 10,000 to 100,000", late - early, "MiB", at_most=0.5)


def serve(account, *arguments):
    assert account.start(["traffic", "serve", *arguments]).stdout.readline() == "ready\n"


def main():
    with private_machine() as scratch, Account(scratch) as account, Account(scratch, host="docker") as docker, \
            Account(scratch, user="root") as root, Internet(scratch) as internet:
        with Path("/etc/hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {NAME}\n127.0.0.2 held.test\n203.0.113.1 {FAR_NAME}\n")
        for arguments in ([7000], [80], [443, *authority.certificate(scratch, (NAME,), ())]):
            serve(root, NAME, *arguments)
        with internet.inside():
            serve(root, FAR_NAME, 7000)
            serve(root, FAR_NAME, 80)
        calls(account, docker)
        downloads(account)
        new_connections(account)
        node_ipc(account)
        memory(account)


if __name__ == "__main__":
    main()
