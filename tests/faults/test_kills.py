"""Each part of a run is killed at random moments."""

import contextlib
import os
import signal

import pytest

from faults.scene import Scene, finish, open_record, started_runs
from harness.account import PATIENCE, read_events
from harness.machine import wait_until
from harness.observer import Observer


def check_records(account, ended):
    for folder in started_runs(account):
        assert open_record(folder)
        assert not ended or read_events(folder, type="end")


def test_the_command_breaches_everything_when_unconfined(scene):
    scene.account.run(scene.round, status=0)
    wait_until(lambda: scene.breaches() == ["read", "write", "chmod", "connect"], "every breach")


def test_agent_is_killed(any_account, internet, moments):
    scene = Scene(any_account, internet)
    for pause in moments(8):
        earlier = set(started_runs(any_account))
        jail = scene.start()
        [folder] = wait_until(lambda: set(started_runs(any_account)) - earlier, "the run", 30 * PATIENCE)
        pause()
        os.kill(read_events(folder, type="start")[0]["command_pid"], signal.SIGKILL)
        assert finish(jail)[0] == 137
        scene.check_aftermath()
    check_records(any_account, ended=True)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_supervisor_is_killed(any_account, internet, moments, how):
    scene = Scene(any_account, internet)
    for pause in moments(24):
        jail = scene.start()
        pause()
        jail.send_signal(how)
        assert finish(jail)[0] in (-how, 128 + how)
        scene.check_aftermath()
    check_records(any_account, ended=how == signal.SIGTERM)


def test_what_outlives_a_supervisor_with_no_cgroup_stays_confined(scene):
    os.chown(scene.account.cgroup, 0, 0)
    jail = scene.start()
    scene.wait_for_more("answers")
    jail.kill()
    jail.wait()
    scene.wait_for_more("rounds", 6)
    scene.stop()
    scene.check_aftermath()
    check_records(scene.account, ended=False)


def finish_despite_the_loss(scene, jail):
    """An observed run either never starts, or goes on to its end and records that it lost its observer."""
    scene.stop()
    status, stderr = finish(jail)
    scene.check_aftermath()
    if status == 125:
        assert "observer" in stderr and not scene.account.path("rounds").exists()
    else:
        assert status == 0, stderr
        assert scene.account.events(type="gap", what="observer")


def wait_until_working(scene, jail):
    wait_until(lambda: jail.poll() is not None or scene.account.path("rounds").exists(), "the run",
               60 * PATIENCE)
    if jail.poll() is None:
        scene.wait_for_more("answers")


def test_worker_is_killed(scene, new_observer, moments):
    observer = new_observer()
    idle_probes = observer.probes()
    for pause in moments(6):
        jail = scene.start("--observe")
        [worker] = wait_until(observer.workers, "the worker", 60 * PATIENCE)
        pause()
        os.kill(worker, signal.SIGKILL)
        wait_until_working(scene, jail)
        finish_despite_the_loss(scene, jail)
        observer.wait_for_no_workers()
        wait_until(lambda: observer.probes() == idle_probes, "the probes to go", 60 * PATIENCE)
    check_records(scene.account, ended=True)
    scene.account.jail(scene.round, *scene.flags, "--observe", status=0)
    assert scene.account.events(type="http", host="allowed.test")


def has_ended(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/stat") as status:
        return status.read().rpartition(") ")[2].startswith("Z")
    return True


def test_observer_is_killed(scene, scratch, moments):
    for pause in moments(4):
        with Observer(scratch) as observer, observer.in_use():
            jail = scene.start("--observe")
            pause()
            family = [observer.spawner, *observer.workers()]
            observer.process.kill()
            wait_until_working(scene, jail)
            finish_despite_the_loss(scene, jail)
            wait_until(lambda: all(map(has_ended, family)), "its processes to end", 30 * PATIENCE)
    check_records(scene.account, ended=True)


def test_observed_supervisor_is_killed(scene, new_observer, moments):
    observer = new_observer()
    idle_probes = observer.probes()
    for pause in moments(10):
        jail = scene.start("--observe")
        pause()
        jail.kill()
        finish(jail)
        scene.check_aftermath()
        observer.wait_for_no_workers()
        wait_until(lambda: observer.probes() == idle_probes, "the probes to go", 60 * PATIENCE)
    check_records(scene.account, ended=False)
