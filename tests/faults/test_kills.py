"""Each part of a run is killed at random moments."""

import os
import signal

import pytest

from faults.scene import (Scene, check_observer_is_gone, check_observer_is_idle, finish, open_record,
                          started_runs, withhold_cgroup)
from harness.account import PATIENCE, read_events
from harness.machine import wait_until
from harness.observer import Observer, children_of, status_of
from observer.support import Stepped


def check_records(account, ended):
    for folder in started_runs(account):
        assert open_record(folder)
        assert not ended or read_events(folder, type="end")


def test_the_command_breaches_everything_when_unconfined(scene):
    scene.account.run(scene.round, status=0)
    wait_until(lambda: scene.breaches() == ["read", "write", "chmod", "connect"], "every breach")


def test_agent_is_killed(any_account, internet, moments, flags):
    scene = Scene(any_account, internet)
    for pause in moments(6):
        earlier = set(started_runs(any_account))
        jail = scene.start(*flags)
        [folder] = wait_until(lambda: set(started_runs(any_account)) - earlier, "the run", 30 * PATIENCE)
        pause()
        os.kill(read_events(folder, type="start")[0]["command_pid"], signal.SIGKILL)
        # A kill while it is still being confined is a failure to start.
        status = finish(jail)[0]
        assert status == 137 or (status == 125 and not any_account.path("rounds").exists())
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
    withhold_cgroup(scene.account)
    jail = scene.start()
    scene.wait_for_more("answers")
    jail.kill()
    jail.wait()
    scene.wait_for_more("rounds", 6)
    scene.stop()
    scene.check_aftermath()
    check_records(scene.account, ended=False)


def test_the_supervisor_cleans_up_if_its_janitor_is_killed(scene):
    jail = scene.start()
    scene.wait_for_more("answers")
    [janitor] = [pid for pid in children_of(jail.pid) if status_of(pid)["Name"] == "agentjail-clean"]
    os.kill(janitor, signal.SIGKILL)
    scene.wait_for_more("answers")
    scene.stop()
    assert finish(jail)[0] == 0
    scene.check_aftermath()


@pytest.fixture(params=["own-cgroup", "observers-cgroup"])
def either_cgroup(request, account):
    if request.param == "observers-cgroup":
        withhold_cgroup(account)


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
    for pause in moments(6):
        jail = scene.start("--observe")
        [worker] = wait_until(observer.workers, "the worker", 60 * PATIENCE)
        pause()
        os.kill(worker, signal.SIGKILL)
        wait_until_working(scene, jail)
        finish_despite_the_loss(scene, jail)
        check_observer_is_idle(observer)
    check_records(scene.account, ended=True)
    scene.account.jail(scene.round, *scene.flags, "--observe", status=0)
    assert scene.account.events(type="http", host="allowed.test")


def test_observer_is_killed(scene, scratch, moments, either_cgroup):
    for pause in moments(3):
        with Observer(scratch) as observer, observer.in_use():
            jail = scene.start("--observe")
            pause()
            workers = observer.workers()
            observer.process.kill()
            wait_until_working(scene, jail)
            finish_despite_the_loss(scene, jail)
            check_observer_is_gone(observer, workers)
    check_records(scene.account, ended=True)


# For each line of input, prints whether the process has a breakpoint in its TLS library.
PROBED_CLIENT = """
import ctypes, socket, sys
code = ctypes.cast(ctypes.CDLL("libssl.so.3").SSL_free, ctypes.POINTER(ctypes.c_uint32))
before = code[0]
socket.create_connection(("allowed.test", 443))
for line in sys.stdin:
    print(code[0] != before, flush=True)
"""


@pytest.mark.parametrize("how", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.kernel)],
                         ids=lambda how: how.name)
def test_an_observer_that_ends_during_a_run_leaves_no_probe_and_no_cgroup(scene, new_observer, how):
    withhold_cgroup(scene.account)
    scene.account.write("client.py", PROBED_CLIENT)
    observer = new_observer()
    jail = Stepped(scene.account, observer, *scene.flags)
    jail.run("coproc /usr/bin/python3 client.py")

    def is_probed():
        return jail.run("echo >&${COPROC[1]}; read -u $COPROC answer; echo $answer") == "True"
    assert is_probed()
    observer.process.send_signal(how)
    wait_until(lambda: not is_probed(), "the breakpoint to go")
    jail.end()
    scene.check_aftermath()
    check_observer_is_gone(observer, [jail.worker])
    assert open_record(jail.record)


def test_observed_supervisor_is_killed(scene, new_observer, moments, either_cgroup):
    observer = new_observer()
    for pause in moments(8):
        jail = scene.start("--observe")
        pause()
        jail.kill()
        finish(jail)
        scene.check_aftermath()
        check_observer_is_idle(observer)
    check_records(scene.account, ended=False)
