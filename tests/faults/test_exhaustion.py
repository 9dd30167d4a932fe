"""The disk fills, descriptors run out, signals pour in, and a hundred jails start at once."""

import contextlib
import os
import random
import resource
import signal

import pytest

from faults.scene import (Scene, check_nothing_is_left, check_observer_is_idle, finish, open_record,
                          started_runs, withhold_cgroup)
from harness.account import PATIENCE, read_events
from harness.machine import sh, wait_until


@pytest.fixture
def small_disk(account):
    """The run folders' file system. Returns a function that fills it, and returns the file that does."""
    state = account.mkdir("~/.local/state")
    sh("mount", "-t", "tmpfs", "-o", f"size=1M,uid={account.uid},mode=700", "none", state)

    def fill():
        with contextlib.suppress(OSError), open(state / "filler", "wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        return state / "filler"
    yield fill
    sh("umount", "--lazy", state)


def test_no_run_starts_on_a_full_disk(scene, small_disk, flags):
    small_disk()
    status, stderr = finish(scene.start(*flags))
    assert status == 125 and "No space left" in stderr
    assert not scene.account.path("rounds").exists()
    scene.check_aftermath()


@pytest.mark.parametrize("relief", [False, True], ids=["to-the-end", "for-a-while"])
def test_a_disk_that_fills_costs_only_events_and_says_so(scene, small_disk, flags, relief):
    jail = scene.start(*flags)
    scene.wait_for_more("answers")
    filler = small_disk()
    # Enough to use up the last page of the record.
    scene.wait_for_more("answers", 12)
    if relief:
        filler.unlink()
        scene.wait_for_more("answers")
    scene.stop()
    status, stderr = finish(jail)
    assert status == 0
    scene.check_aftermath()
    [folder] = started_runs(scene.account)
    assert open_record(folder)
    if relief:
        lines = (folder / "events.jsonl").read_text().splitlines()
        assert any('"type":"gap"' in line and "No space left" in line for line in lines)
        assert '"type":"end"' in lines[-1]
    else:
        assert "is incomplete: No space left" in stderr


def test_with_too_few_descriptors_a_run_is_whole_or_does_not_start(any_account, internet, flags):
    scene, statuses = Scene(any_account, internet), set()
    for limit in range(4, 28):
        argv = any_account.agentjail_argv(*scene.flags, *flags, "--", "bash", "-c", scene.round)
        result = any_account.run(["prlimit", f"--nofile={limit}", *argv])
        assert result.returncode in (0, 125), f"{limit}: {result.stderr}"
        assert (result.returncode == 0) == any_account.path("rounds").exists()
        any_account.path("rounds").unlink(missing_ok=True)
        statuses.add(result.returncode)
        scene.check_aftermath()
    assert statuses == {0, 125}
    assert all(map(open_record, started_runs(any_account)))


def limit_descriptors(account, pid, count):
    account.run(["prlimit", "--pid", pid, f"--nofile={count}:"], status=0)


def test_a_supervisor_out_of_descriptors_refuses_and_recovers(scene, flags):
    jail = scene.start(*flags)
    scene.wait_for_more("answers")
    for limit in range(len(os.listdir(f"/proc/{jail.pid}/fd")) + 4, 3, -3):
        limit_descriptors(scene.account, jail.pid, limit)
        scene.wait_for_more("rounds")
    limit_descriptors(scene.account, jail.pid, 1024)
    scene.wait_for_more("answers")
    scene.stop()
    assert finish(jail)[0] == 0
    scene.check_aftermath()


def test_an_observer_out_of_descriptors_refuses_or_says_what_it_lost_and_recovers(scene, new_observer):
    observer, statuses = new_observer(), set()
    soft, hard = resource.prlimit(observer.pid, resource.RLIMIT_NOFILE)
    idle = len(observer.descriptors())
    # From too few to register a run, through too few to probe its client, to enough.
    for spare in (1, 3, 6, 10, 15, 20, 25, 30, 40, 60, 200):
        resource.prlimit(observer.pid, resource.RLIMIT_NOFILE, (idle + spare, hard))
        result = scene.account.jail(scene.round, *scene.flags, "--observe")
        assert result.returncode in (0, 125), result.stderr
        statuses.add(result.returncode)
        if result.returncode == 0:
            events = scene.account.events
            assert events(type="http") or events(type="gap") or events(type="tls", decoded=False), spare
        resource.prlimit(observer.pid, resource.RLIMIT_NOFILE, (soft, hard))
        scene.check_aftermath()
        check_observer_is_idle(observer)
    assert statuses == {0, 125} and scene.account.events(type="http", host="allowed.test")
    assert all(map(open_record, started_runs(scene.account)))


def test_a_daemon_that_uses_up_the_supervisors_descriptors_still_ends_with_the_run(scene):
    withhold_cgroup(scene.account)
    # Each relayed connection costs the supervisor more descriptors than it costs the daemon.
    scene.account.write("hoard", "for ((i = 0; i < 50; i++)); do exec {fd}<>/dev/tcp/allowed.test/443; done\n"
                                 "echo >done; exec sleep infinity")
    argv = scene.account.agentjail_argv(*scene.flags, "--", "bash", "-c",
                                        "mkfifo done; setsid -f bash hoard; cat done")
    result = scene.account.run(["prlimit", "--nofile=64", *argv], status=0)
    assert "allowed.test" in result.stderr
    scene.check_aftermath()


def weather_storm(scene, jail, send_signals):
    scene.wait_for_more("answers")
    goal = len(scene.allowed.requests) + 10
    wait_until(lambda: send_signals() or len(scene.allowed.requests) >= goal, "requests to pass in the storm",
               60 * PATIENCE)
    scene.stop()
    assert finish(jail)[0] == 0
    scene.check_aftermath()
    assert scene.account.events(type="end", status=0) and open_record(scene.account.last_run())


def test_a_storm_of_signals_changes_nothing(scene, flags):
    harmless = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGINT, signal.SIGALRM, signal.SIGPIPE,
                signal.SIGWINCH, signal.SIGCHLD, signal.SIGCONT, signal.SIGURG]
    scene.command = f"trap '' USR1 USR2 HUP INT ALRM PIPE; {scene.command}"
    jail, generator = scene.start(*flags), random.Random(1)

    def send_signals():
        for _ in range(200):
            generator.choice([os.kill, os.killpg])(jail.pid, generator.choice(harmless))
        jail.send_signal(signal.SIGSTOP)
        jail.send_signal(signal.SIGCONT)
    weather_storm(scene, jail, send_signals)


def test_a_storm_of_signals_costs_the_observer_no_event(scene, new_observer):
    observer = new_observer()
    jail = scene.start("--observe")
    family = [observer.pid, observer.spawner, *wait_until(observer.workers, "the worker")]

    def send_signals():
        for pid in family * 20:
            for number in (signal.SIGSTOP, signal.SIGCHLD, signal.SIGPIPE, signal.SIGWINCH, signal.SIGCONT):
                os.kill(pid, number)
    weather_storm(scene, jail, send_signals)
    assert scene.account.events(type="gap") == []
    # The run's end can cut the daemon's last request short.
    assert len(scene.account.events(type="http", status=200)) >= len(scene.allowed.requests) - 1
    check_observer_is_idle(observer)


@pytest.mark.parametrize("observed", [False, pytest.param(True, marks=pytest.mark.full)],
                         ids=["alone", "observed"])
def test_a_hundred_jails_at_once_keep_apart(account, internet, new_observer, observed):
    observer = observed and new_observer("--runs-per-user", "100", "--buffer", "1M")
    server = internet.http("allowed.test", lambda request: request.path)
    key = account.write("~/.ssh/id_ed25519", "stand-in key")
    os.mkfifo(barrier := account.path("barrier"))
    # Each waits until all are running.
    script = (f"echo >>ready; : <barrier; cat {key}; "
              "curl -s http://allowed.test/$AGENTJAIL_RUN http://$AGENTJAIL_RUN.test")
    jails = [account.start_jail(script, "--allow-host", "allowed.test", *["--observe"] * observed)
             for _ in range(100)]
    wait_until(lambda: account.path("ready").exists() and account.path("ready").stat().st_size == 100,
               "all to start", 120 * PATIENCE)
    with open(barrier, "w"):
        answers = {jail.communicate(timeout=120 * PATIENCE)[0] for jail in jails}
    runs = started_runs(account)
    assert answers == {f"/{run.name}" for run in runs} and len(server.requests) == len(answers) == 100
    for run in runs:
        refused = {event["host"] for event in read_events(run, type="dns", verdict="deny")}
        assert refused == {f"{run.name}.test"} and read_events(run, type="end") and open_record(run)
        assert [event["path"] for event in read_events(run, type="http")] == [f"/{run.name}"] * observed
    check_nothing_is_left(account)
    if observed:
        check_observer_is_idle(observer)
