"""One long run with the broker and the observer. AGENTJAIL_SOAK_SECONDS sets its length."""

import os
import socket
import struct
import time
from pathlib import Path

import pytest

from broker.support import BOUND, HOST, WITH_TOKEN, guarded
from gate.support import allow, python
from harness.account import PATIENCE
from harness.observer import status_of

SECONDS = int(os.environ.get("AGENTJAIL_SOAK_SECONDS", "600"))
ROUND_SECONDS = 0.25
# Between the end of the first third, when caches are warm, and the end.
GROWTH_KIB_MAX = 2048

# It runs one round for each line that it is given, so the test sets the pace and can look between rounds.
ROUNDS = f"""
    import concurrent.futures, http.client, ssl
    context = ssl.create_default_context()

    def brokered():
        client = http.client.HTTPSConnection("{HOST}", context=context)
        client.request("GET", "/", headers={{"Authorization": "Bearer " + os.environ["SERVICE_TOKEN"]}})
        assert client.getresponse().read() == b"welcome\\n"
        client.close()

    def in_a_process():
        assert subprocess.check_output(["curl", "-sS", "https://plain.test/"]) == b"ok\\n"

    def head(host):
        return b"GET / HTTP/1.1\\r\\nHost: " + host + b"\\r\\n\\r\\n"

    def to_a_peer_that_hangs():
        with socket.create_connection(("hangs.test", 80)) as client:
            client.sendall(head(b"hangs.test"))
            client.settimeout(0.05)
            assert outcome(client.recv, 1) == "TimeoutError"

    def to_a_peer_that_resets():
        assert talk("resets.test", 80, head(b"resets.test"), pause=0) in ("reset", b"")

    def to_a_peer_that_half_closes():
        assert talk("closes.test", 80, head(b"closes.test"), pause=0) == b"bye"

    def within_the_jail():
        with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(type=socket.SOCK_DGRAM) as udp:
            assert reach(*server.getsockname()) == "ok"
            udp.bind(("127.0.0.1", 0))
            udp.sendto(b"x", udp.getsockname())
            assert udp.recvfrom(1)[0] == b"x"

    def refused():
        assert outcome(socket.getaddrinfo, "refused.test", 443) != "ok"

    jobs = [brokered, in_a_process, to_a_peer_that_hangs, to_a_peer_that_resets, to_a_peer_that_half_closes,
            within_the_jail, refused]
    for _ in sys.stdin:
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as threads:
            for job in [threads.submit(job) for job in jobs]:
                job.result()
        print("done")
"""


def hang(connection):
    while connection.recv():
        pass


def reset(connection):
    connection.recv()
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def half_close(connection):
    connection.sendall(b"bye")
    connection.socket.shutdown(socket.SHUT_WR)
    hang(connection)


def descriptors(pids):
    return {pid: len(os.listdir(f"/proc/{pid}/fd")) for pid in pids}


def settled_descriptors(pids):
    """The counts, once they have held for longer than the gate remembers a thread."""
    counts = None
    while counts != (counts := descriptors(pids)):
        time.sleep(3)
    return counts


def memory_kib(pid):
    status = status_of(pid)
    return sum(int(status[field].split()[0]) for field in ("RssAnon", "VmSwap"))


@pytest.mark.full
def test_memory_and_descriptors_stay_flat(account, internet, new_observer):
    observer = new_observer()
    internet.https(HOST, guarded)
    internet.https("plain.test")
    for name, handler in (("hangs.test", hang), ("resets.test", reset), ("closes.test", half_close)):
        internet.tcp(name, 80, handler)
    hosts = allow("plain.test:443", "hangs.test:80", "resets.test:80", "closes.test:80")
    jail = account.start_jail(python(ROUNDS), "--observe", "-q", *BOUND, *hosts, env=WITH_TOKEN, stdin=-1)

    def work(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            print(file=jail.stdin, flush=True)
            assert jail.stdout.readline() == "done\n", jail.communicate()[1]
            time.sleep(ROUND_SECONDS)

    work(SECONDS / 3)
    outside = map(int, (account.cgroup / "cgroup.procs").read_text().split())
    ours = [*outside, observer.pid, observer.spawner, *observer.workers()]
    names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in ours}
    assert any("broke" in name for name in names.values()) and observer.workers()
    descriptors_before, memory_before = settled_descriptors(ours), {pid: memory_kib(pid) for pid in ours}

    work(SECONDS * 2 / 3)
    descriptors_after = settled_descriptors(ours)
    for pid, name in names.items():
        figures = (f"{name}: {descriptors_before[pid]} to {descriptors_after[pid]} descriptors, "
                   f"{memory_before[pid]} to {memory_kib(pid)} KiB")
        print(figures)
        assert descriptors_after[pid] <= descriptors_before[pid], figures
        assert memory_kib(pid) - memory_before[pid] <= GROWTH_KIB_MAX, figures
    # The threads that called have all ended.
    assert not [link for link in Path(f"/proc/{jail.pid}/fd").iterdir() if os.readlink(link).endswith("/exe")]

    jail.communicate(timeout=60 * PATIENCE)
    assert jail.returncode == 0
    account.agentjail("verify", status=0)
