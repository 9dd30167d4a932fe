"""Races, floods, signals and deaths."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from gate.support import allow, arrivals, printed, python, total, unix_listener
from harness.account import read_events
from harness.internet import SILENT_ADDRESS
from harness.machine import BIN, sh, wait_until

GOOD, BAD = "203.0.113.30", "203.0.113.31"
FLAGS = allow(f"{GOOD}:7000", f"{SILENT_ADDRESS}:7000")


@pytest.fixture
def peers(internet):
    """Two listeners that only queue their connections."""
    with internet.inside():
        listeners = [socket.create_server((address, 7000), backlog=4096) for address in (GOOD, BAD)]
    for listener in listeners:
        listener.setblocking(False)
    yield listeners
    for listener in listeners:
        listener.close()


def race(account, *arguments, flags=FLAGS):
    return [int(count) for count in account.jail(["race", *arguments], *flags, status=0).stdout.split()]


def test_rewriting_the_address_never_reaches_a_refused_peer(user, peers):
    connected, refused = race(user, "address", 2000, GOOD, BAD, 7000)
    assert connected > 0 and refused > 0
    assert [arrivals(peer) for peer in peers] == [connected, 0]


def test_swapping_the_descriptor_never_reaches_a_refused_peer(user, peers):
    assert min(race(user, "descriptor", 5000, BAD, 7000)) > 0
    assert arrivals(peers[1]) == 0
    user.run(["race", "descriptor", 5000, BAD, 7000], status=0)
    assert arrivals(peers[1]) > 0


def test_swapping_a_link_never_reaches_a_refused_socket(user):
    good, bad = user.path("~/good.sock"), user.path("~/bad.sock")
    with unix_listener(good) as allowed, unix_listener(bad) as refused:
        connected, failed = race(user, "socket", 2000, good, bad, flags=["--allow-socket", good])
        assert connected > 0 and failed > 0
        assert (arrivals(allowed), arrivals(refused)) == (connected, 0)


def test_swapping_a_link_never_changes_a_mode_outside(user):
    inside, outside = user.write("inside", ""), user.write("~/outside", "")
    assert min(race(user, "symlink", 2000, inside, outside)) > 0
    assert (inside.stat().st_mode & 0o777, outside.stat().st_mode & 0o777) == (0o777, 0o644)


def test_clearing_the_non_blocking_flag_does_not_hang_the_gate(user, peers):
    assert race(user, "blocking", 20, SILENT_ADDRESS, 7000) == [20, 0]


def test_under_signals_a_connect_happens_once_or_not_at_all(user, peers):
    connected, _ = race(user, "signals", 2000, GOOD, 7000)
    assert arrivals(peers[0]) == connected > 0
    assert total(user.events(type="connect", verdict="allow")) == connected


def test_many_connects_succeed_beside_one_that_hangs(user, internet):
    internet.http("good.test")
    assert printed(user, f"""
        hanging = threading.Thread(target=reach, args=("{SILENT_ADDRESS}", 7000), daemon=True)
        hanging.start()
        server = socket.create_server(("127.0.0.1", 0))
        print(sum(reach(*server.getsockname()) == "ok" and not server.accept()[0].close() for _ in range(5000)))

        def fetch():
            together.wait()
            replies.append(talk("good.test", 80, b"GET / HTTP/1.0\\r\\nHost: good.test\\r\\n\\r\\n", pause=0))
        together, replies = threading.Barrier(200), []
        crowd = [threading.Thread(target=fetch) for _ in range(200)]
        [thread.start() for thread in crowd]
        [thread.join() for thread in crowd]
        print(sum(b"200 OK" in reply for reply in replies), hanging.is_alive())
    """, *FLAGS, *allow("good.test")) == ["5000", "200", "True"]
    assert len(user.events(type="connect", verdict="allow")) + total(user.events(type="gap")) >= 5201


@pytest.mark.kernel
def test_daemons_and_threads_are_served_and_named(user, peers):
    said = printed(user, f"""
        import ctypes
        libc = ctypes.CDLL(None)
        def from_thread():
            libc.prctl(15, b"a thread")
            print(os.getpid(), reach("{GOOD}", 7000))
        done, finish = os.pipe()
        if os.fork() == 0:
            os.setsid()
            if os.fork() == 0:
                libc.prctl(15, b"daemon) (1")
                libc.prctl(4, 0)
                thread = threading.Thread(target=from_thread)
                thread.start()
                thread.join()
            os._exit(0)
        os.close(finish)
        os.read(done, 1)
    """, *FLAGS)
    event, = user.events(type="connect", proto="tcp")
    assert said == [str(event["pid"]), "ok"] and event["comm"] == "daemon) (1"


def test_a_new_program_in_the_same_process_is_named_anew(account, peers):
    account.jail(f": 3<>/dev/tcp/{GOOD}/7000; exec curl -s {BAD}:7000", *FLAGS, status=7)
    first, second = account.events(type="connect", proto="tcp")
    assert (first["comm"], second["comm"], first["pid"]) == ("bash", "curl", second["pid"])


def test_a_caller_that_cannot_be_read_is_refused_with_the_reason(user, peers):
    shutil.copy(BIN / "race", BIN / "unreadable")
    (BIN / "unreadable").chmod(0o711)
    assert user.jail(["unreadable", "address", 1, GOOD, GOOD, 7000], *FLAGS).stdout == "0 1\n"
    event, = user.events(type="connect")
    assert (event["comm"], event["verdict"]) == ("unreadable", "deny") and "cannot read" in event["rule"]


def test_a_jail_in_a_jail_is_told_of_no_gate(account):
    assert "--no-gate" in account.jail("agentjail -- true", status=125).stderr


def test_a_taken_listener_is_a_clear_refusal(new_account):
    account = new_account(host="listener-taken")
    assert "--no-gate" in account.jail("true", status=125).stderr
    account.jail("true", "--no-gate", "--allow-port", "*", status=0)


def test_killing_the_supervisor_opens_nothing(user, peers):
    outside = user.write("~/outside", "")
    jail = user.start_jail(python(f"""
        spare = socket.socket()
        if os.fork() == 0:
            print(reach("{BAD}", 7000))
            input()
            print(outcome(spare.connect, ("{BAD}", 7000)), outcome(spare.listen), outcome(os.chmod, "{outside}", 0))
        else:
            os.wait()
    """), *FLAGS, stdin=-1)
    assert jail.stdout.readline() == "EACCES\n"
    wait_until(lambda: user.events(type="connect", verdict="deny"), "the event")
    os.kill(user.events(type="start")[0]["pid"], signal.SIGKILL)
    jail.wait()
    assert "ok" not in jail.communicate("\n", timeout=60)[0]
    assert arrivals(peers[1]) == 0 and outside.stat().st_mode & 0o777 == 0o644
    assert [event["type"] for event in user.events()] == ["start", "connect"]


def test_a_flood_of_refusals_is_counted_and_changes_no_verdict(account, peers):
    script = f"print({{reach('{BAD}', 7000) for _ in range(5000)}}, reach('{GOOD}', 7000))"
    assert printed(account, script, *FLAGS) == ["{'EACCES'}", "ok"]
    refusals = account.events(type="connect", verdict="deny")
    assert total(refusals) == 5000 and len(refusals) < 200


@pytest.fixture
def small_disk(account):
    disk = account.mkdir(account.base / "disk")
    sh("mount", "-t", "tmpfs", "-o", f"size=512k,uid={account.uid}", "none", disk)
    yield disk
    sh("umount", "--lazy", disk)


def test_a_full_disk_changes_no_verdict_and_the_loss_is_recorded(account, peers, small_disk):
    (small_disk / "ballast").write_bytes(bytes(256 << 10))
    jail = account.start_jail(python(f"""
        print({{(reach("{GOOD}", 7000), reach("{BAD}", 7001 + turn)) for turn in range(1000)}})
        input()
    """), *FLAGS, "--record", small_disk / "run", stdin=-1)
    assert jail.stdout.readline() == "{('ok', 'EACCES')}\n"
    wait_until(lambda: shutil.disk_usage(small_disk).free == 0, "the disk to fill")
    sh("mount", "-o", "remount,size=8m", small_disk)
    jail.communicate("\n", timeout=60)

    events = []
    for line in (small_disk / "run/events.jsonl").read_text().splitlines():
        try:
            events.append(json.loads(line))
        except ValueError:
            pass  # The line that the disk cut short.
    lost = total(event for event in events if event["type"] == "gap")
    assert lost > 0 and lost + total(event for event in events if event["type"] == "connect") == 2000
    assert events[-1]["type"] == "end"


def test_the_supervisor_gives_back_its_descriptors(user, internet):
    internet.http("good.test")
    jail = user.start_jail("for i in 1 2; do curl -s http://good.test/?[1-40] -H connection:close | uniq; read; done",
                           *allow("good.test"), stdin=-1)
    assert jail.stdout.readline() == "ok\n"
    folder = Path(f"/proc/{read_events(user.last_run())[0]['pid']}/fd")
    wait_until(lambda: sum(map(Path.is_socket, folder.iterdir())) <= 5, "the sockets to close")
    assert jail.communicate("\n\n", timeout=60)[0] == "ok\n"


def under_descriptor_limit(account, script):
    prelude = """
        def request():
            client = socket.create_connection(("good.test", 80))
            client.sendall(b"GET / HTTP/1.1\\r\\nHost: good.test\\r\\n\\r\\n")
            return client
    """
    jail = account.agentjail_argv(*allow("good.test"), "--", *python(prelude + script))
    return account.run(["prlimit", "--nofile=1024", *jail], status=0)


@pytest.fixture
def mute_server(internet, edit_etc):
    """It takes connections, and never reads or ends one."""
    edit_etc("hosts", f"{GOOD} good.test")
    with internet.inside():
        server = socket.create_server((GOOD, 80), backlog=4096)
    with server:
        server.setblocking(False)
        yield server


def test_abandoned_connections_are_shed_when_descriptors_run_short(user, mute_server):
    result = under_descriptor_limit(user, """
        kept = request()
        for _ in range(700):
            request().close()
        open("file", "w").close()
        print(outcome(os.chmod, "file", 0o600), outcome(kept.recv, 1, socket.MSG_DONTWAIT))
    """)
    assert result.stdout == "ok EAGAIN\n" and "descriptors" not in result.stderr
    assert arrivals(mute_server) == 701


def test_running_out_of_descriptors_is_said_and_passes(user, mute_server):
    result = under_descriptor_limit(user, """
        held = []
        failures = sum(outcome(lambda: held.append(request())) != "ok" for _ in range(950))
        print(failures > 0 or bool(select.select(held, [], [], 60)[0]))
        open("file", "w").close()
        print(outcome(os.chmod, "file", 0o600))
        held.clear()
        while outcome(request) != "ok":
            pass
    """)
    assert result.stdout == "True\nok\n" and result.stderr.count("limit of 1024 descriptors") == 1


def test_the_supervisor_keeps_nothing_of_threads_that_have_ended(account):
    jail = account.start_jail(python("""
        for _ in range(200):
            thread = threading.Thread(target=reach, args=("127.0.0.1", 9))
            thread.start()
            thread.join()
        print("done")
        input()
    """), stdin=-1)
    assert jail.stdout.readline() == "done\n"
    folder = Path(f"/proc/{account.events(type='start')[0]['pid']}/fd")
    wait_until(lambda: not any(word in sh("sh", "-c", f"ls -l {folder}; true") for word in ("/exe", "/comm")),
               "the threads' descriptors to close")
