"""Starting, dying, floods and cleaning up."""

import os
import resource
import signal
import time
import socket

import pytest

from harness.account import PATIENCE
from harness.machine import cgroup_root, wait_until
from launcher.checks import needs_abi
from observer.support import NO_GATE, Stepped, observed, only, python

FLOOD = 20_000
WRITE_OFTEN = f"for ((i = 0; i < {FLOOD}; i++)); do : >flood; done"


def test_with_no_observer_nothing_runs(account):
    result = observed(account, "echo ran", env={"AGENTJAIL_OBSERVER": account.path("none")}, status=125)
    assert "sudo agentjail-observer" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("arguments, reason", [
    ([], "takes root"), (["--buffer", "3M"], "power of two"), (["--runs-per-user", "0"], "1 to"),
    (["--socket"], "needs a value"), (["--nonsense"], "unknown option"), (["nonsense"], "unknown command"),
])
def test_a_wrong_start_says_why(account, arguments, reason):
    assert reason in account.run(["agentjail-observer", *arguments], status=125).stderr


def test_the_socket_can_come_from_systemd(account, new_observer):
    path = account.base / "activated.sock"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(path))
        path.chmod(0o666)
        listener.listen()
        early = account.start_jail("/bin/true early", "--observe", env={"AGENTJAIL_OBSERVER": path})
        script = f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&{listener.fileno()}'
        observer = new_observer(wrapper=["/bin/bash", "-c", script, "-"], pass_fds=[listener.fileno()])
    assert early.wait(60 * PATIENCE) == 0
    assert account.events(type="exec")[-1]["argv"] == ["/bin/true", "early"]
    assert not observer.socket.exists()


def test_a_jail_without_a_cgroup_gets_one_for_the_time_of_the_run(account, observer):
    for name in (".", "cgroup.procs"):
        os.chown(account.cgroup / name, 0, 0)
    inside = observed(account, "grep ^0:: /proc/self/cgroup").stdout.strip()[3:]
    made = cgroup_root() / inside[1:]
    assert made.parent == account.cgroup and only(account.events(type="start"))["cgroup"].endswith(inside)
    assert account.events(type="exec", comm="grep")
    wait_until(lambda: not made.exists(), "the observer to remove its cgroup")


def warnings(errors):
    return [line for line in errors.splitlines() if "missing from the record" in line]


@pytest.mark.parametrize("victim", ["worker", "core"])
def test_an_observer_that_is_stopped_is_not_waited_for(account, new_observer, victim):
    observer = new_observer()
    jail = Stepped(account, observer, "--quiet")
    with observer.paused(jail.worker if victim == "worker" else observer.pid):
        started = time.monotonic()
        assert "had not finished the record" in only(warnings(jail.end()))
        # It gives up after 1.5 s. A worker that was busy would get 15 s.
        assert time.monotonic() - started < 12 * PATIENCE
        if victim == "core":
            assert "the observer is stopped" in account.jail("true", "--observe", status=125).stderr
    assert only(jail.events(type="gap"))["what"] == "observer"
    assert warnings(observed(account, "true").stderr) == []


@pytest.mark.parametrize("victim, how", [("worker", signal.SIGKILL), ("pid", signal.SIGKILL),
                                         ("pid", signal.SIGTERM), ("spawner", signal.SIGKILL)])
def test_the_agent_outlives_the_observer_confined_and_the_record_says_so(account, internet, new_observer, victim,
                                                                         how):
    internet.https("secure.test", lambda request: "answer")
    key = account.write("~/.ssh/id_ed25519", "made up")
    observer = new_observer()
    jail = Stepped(account, observer, "--allow-host", "secure.test")
    jail.run("/bin/true before")
    jail.wait_for(type="exec", comm="true")
    os.kill(jail.worker if victim == "worker" else getattr(observer, victim), how)
    jail.wait_for(type="gap")
    assert jail.run("curl -sS https://secure.test/") == "answer"
    assert "Permission denied" in jail.run(f"cat {key} 2>&1")
    assert only(jail.events(type="gap"))["reason"] in only(warnings(jail.end()))
    assert only(jail.events(type="gap"))["what"] == "observer"
    assert jail.events(type="exec", comm="curl") == [] and only(jail.events(type="end"))["status"] == 0
    if victim == "worker":
        observed(account, "true")


def test_a_stalled_worker_delays_one_connect_and_not_each(account, internet, observer):
    internet.tcp("echo.test", 7000)
    jail = Stepped(account, observer, "--allow-host", "echo.test:7000")
    with observer.paused(jail.worker):
        seconds = jail.run("SECONDS=0; for i in {1..40}; do : 3<>/dev/tcp/echo.test/7000; done; echo $SECONDS")
    jail.end()
    assert int(seconds) < 100
    assert len(jail.events(type="connect", source="kernel", host="echo.test")) == 40


def test_a_busy_worker_hears_of_each_connect_of_a_burst(account, internet, observer):
    count = 400
    for port in (7000, 7001):
        internet.tcp("echo.test", port)
    account.write("burst.py", f"""import socket, sys, threading
address = socket.gethostbyname("echo.test"), 7000
sockets = [socket.socket() for _ in range({count})]
threads = [threading.Thread(target=each.connect, args=[address]) for each in sockets]
for step in (threading.Thread.start, threading.Thread.join):
    list(map(step, threads))
    print(flush=True)
threading.Event().wait()
""")
    jail = Stepped(account, observer, "--allow-host", "echo.test:7000", "--allow-host", "echo.test:7001")
    with observer.paused(jail.worker):
        jail.run("exec 4< <(python3 burst.py); read <&4")
    jail.run("read <&4")
    # The worker hears of connects in order, so one that it knows by name comes after all those.
    wait_until(lambda: jail.run(": 3<>/dev/tcp/echo.test/7001") or
               jail.events(source="kernel", host="echo.test", port=7001), "the worker to catch up")
    jail.end()
    assert len(jail.events(type="connect", source="kernel", host="echo.test", port=7000)) == count


def test_the_record_goes_on_if_the_supervisor_is_killed(account, observer):
    jail = Stepped(account, observer)
    jail.run("/bin/true before")
    jail.process.kill()
    (account.cgroup / "cgroup.kill").write_text("1")
    wait_until(lambda: jail.worker not in observer.workers(), "the worker to end")
    assert jail.events(type="exec", comm="true") and only(jail.events(type="exit", pid=jail.pid))["signal"] == 9


def test_losses_are_counted_exactly_and_spare_other_runs(account, internet, new_observer):
    internet.https("secure.test", lambda request: "answer")
    observer = new_observer("--buffer", "256K")
    noisy, quiet = (Stepped(account, observer, "--allow-host", "secure.test") for _ in range(2))
    with observer.paused(noisy.worker):
        noisy.run(WRITE_OFTEN)
        quiet.run("curl -sS https://secure.test/meanwhile")
        quiet.end()
    noisy.wait_for(type="gap")
    noisy.run("curl -sS https://secure.test/later")
    noisy.end()
    delivered = len(noisy.events(type="file", path=str(account.path("flood"))))
    lost = sum(gap["count"] for gap in noisy.events(type="gap", what="file"))
    assert delivered > 0 and lost > 0 and delivered + lost == FLOOD
    assert only(noisy.events(type="http"))["path"] == "/later"
    assert only(quiet.events(type="http"))["path"] == "/meanwhile" and quiet.events(type="gap") == []


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_plaintext_that_is_lost_is_counted_to_the_byte(account, internet, new_observer, scheme):
    size = 4_000_000
    getattr(internet, scheme)("big.test", lambda request: bytes(size if request.path == "/big" else 5))
    account.write("fetch.py", f"""import http.client, sys
connection = http.client.{scheme.upper()}Connection("big.test")
connection.connect()
print(flush=True)
open("go").read()
connection.request("GET", "/big")
print(len(connection.getresponse().read()))
""")
    observer = new_observer("--buffer", "256K")
    jail = Stepped(account, observer, "--allow-host", "big.test:80", "--allow-host", "big.test:443")
    jail.run("mkfifo go; exec 4< <(python3 fetch.py); read <&4")
    with observer.paused(jail.worker):
        assert jail.run(": >go; cat <&4; /bin/true meanwhile") == str(size)
    jail.wait_for(type="exec", comm="true")
    jail.run(f"curl -sS -o /dev/null {scheme}://big.test/later")
    jail.end()
    big, later = jail.events(type="http")
    stored = (jail.record / big["response_body"]).stat().st_size
    lost = sum(gap["bytes"] for gap in jail.events(type="gap", conn=big["conn"]))
    assert big["incomplete"] and stored > 0 and stored + lost == size
    assert (later["path"], later["response_bytes"]) == ("/later", 5) and "incomplete" not in later


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 16384, reason="needs 16,384 descriptors")
# Before that, a jail without the gate cannot make a unix socket.
@needs_abi(9)
def test_connections_past_the_limit_are_listed_without_their_counts(account, observer):
    limit, beyond = 8192, 8
    observed(account, python(f"""
        import resource, socket
        resource.setrlimit(resource.RLIMIT_NOFILE, [{2 * limit}] * 2)
        server = socket.socket(socket.AF_UNIX)
        server.bind("inside.sock")
        server.listen()
        clients = [socket.socket(socket.AF_UNIX) for _ in range({limit + beyond})]
        for client in clients:
            client.connect("inside.sock")
            server.accept()[0].close()
        """), *NO_GATE)
    events = account.events(type="connect", path="inside.sock")
    assert (len(events), sum("bytes_sent" in event for event in events)) == (limit + beyond, limit)
    assert sum(gap["count"] for gap in account.events(type="gap", what="connect")) == beyond


def test_probes_and_maps_are_gone_after_the_run(account, internet, new_observer):
    internet.https("secure.test", lambda request: "answer")
    observer = new_observer()
    idle = observer.descriptors()
    assert observer.probes() == 0
    jail = Stepped(account, observer, "--allow-host", "secure.test")
    jail.run("curl -sS https://secure.test/")
    assert observer.probes() > 0
    jail.end()
    observer.wait_for_no_workers()
    wait_until(lambda: [target for target in observer.descriptors() if "agentjail-cache" not in target] == idle,
               "the core to let go of everything", 30 * PATIENCE)
