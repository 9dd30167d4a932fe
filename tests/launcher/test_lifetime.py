"""Exit statuses, signals, descriptors, and what is left afterwards."""

import os
import signal
from pathlib import Path

import pytest

from harness.machine import repeats, wait_until
from launcher.checks import SECRET, assert_does_not_start, child_cgroups, is_running

DAEMON = "(setsid bash -c 'trap \"\" TERM HUP; echo $$; exec sleep 600 >/dev/null 2>&1' &) | head -n 1"


def without_cgroup(account):
    for name in (".", "cgroup.procs"):
        os.chown(account.cgroup / name, 0, 0)
    return account


def test_exit_statuses(any_account):
    any_account.write("plain", "data")
    for command, status in (("exit 7", 7), ("kill -USR1 $$", 138), (["./plain"], 126), (["no-such-program"], 127)):
        any_account.jail(command, status=status)
        assert any_account.events(type="end")[0]["status"] == status


def test_streams_carry_only_the_commands_bytes(any_account):
    assert any_account.jail(["cat"], input="in\n", status=0).stdout == "in\n"
    assert any_account.jail("echo e >&2", "-q", status=0).stderr == "e\n"


def test_descriptors_are_not_inherited(any_account):
    any_account.write("~/secret", SECRET)
    jail = " ".join(any_account.agentjail_argv("--"))
    assert any_account.run("exec 7<~/secret; bash -c 'cat <&7'").stdout == SECRET
    assert any_account.run(f"exec 7<~/secret; {jail} bash -c 'cat <&7'", status=1).stdout == ""
    assert any_account.run(f"exec 7<~/secret; {jail} ls /proc/self/fd").stdout.split() == ["0", "1", "2", "3"]
    assert "folder" in any_account.run(f"{jail} true <~", status=125).stderr
    any_account.run(f"{jail} bash -c 'echo forged >&2' 2>&- <&-", status=0)
    assert [event["type"] for event in any_account.events(source="launcher")] == ["start", "end"]


def test_pipelines_never_hang(any_account):
    script = f"for i in $(seq {repeats(1000)}); do sh -c 'echo a|cat|cat'; done | wc -l"
    assert any_account.jail(script, timeout=120, status=0).stdout == f"{repeats(1000)}\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_signals_are_forwarded(account, number):
    jail = account.start_jail(f"trap 'exit 42' {number.name}; echo ready; sleep 600 & wait")
    jail.stdout.readline()
    jail.send_signal(number)
    assert jail.wait(60) == 42


@pytest.mark.kernel
@pytest.mark.parametrize("has_cgroup", [True, False], ids=["cgroup", "no-cgroup"])
def test_nothing_outlives_the_run(any_account, has_cgroup):
    account = any_account if has_cgroup else without_cgroup(any_account)
    result = account.jail(f"{DAEMON}; hop() {{ (hop &); }}; hop >/dev/null 2>&1", status=0)
    assert not is_running(int(result.stdout))
    assert child_cgroups(account) == [] and (account.cgroup / "cgroup.procs").read_text() == ""
    assert ("without the cgroup" in result.stderr) != has_cgroup
    assert (account.events(type="start")[0]["cgroup"] is not None) == has_cgroup


def test_the_callers_own_children_are_left_alone(any_account):
    jail = " ".join(any_account.agentjail_argv("--", "true"))
    result = any_account.run(f"sleep 600 >/dev/null 2>&1 & echo $!; exec {jail}", status=0)
    assert is_running(int(result.stdout))


def test_killing_the_supervisor_ends_the_jail_and_removes_its_cgroup(any_account):
    jail = any_account.start_jail(f"{DAEMON}; sleep 600")
    daemon = int(jail.stdout.readline())
    os.killpg(jail.pid, signal.SIGKILL)
    wait_until(lambda: not is_running(daemon) and not child_cgroups(any_account), "the clean-up")
    assert any_account.events(type="start") and not any_account.events(type="end")


def kill_with_janitor(jail):
    children = Path(f"/proc/{jail.pid}/task/{jail.pid}/children").read_text().split()
    [janitor] = [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "agentjail-clean\n"]
    os.kill(janitor, signal.SIGKILL)
    jail.kill()
    jail.wait()


@pytest.mark.parametrize("words", [["ps"], ["--", "true"]], ids=["ps", "run"])
def test_a_jail_that_lost_its_janitor_too_is_ended_by_the_next_command(any_account, words):
    account = any_account
    live, temporary = account.path("~/.local/state/agentjail/live"), account.mkdir("~/tmp")
    jail = account.start_jail(f"touch $TMPDIR/x; {DAEMON}; exec sleep 600", "-p", "workspace",
                              env={"TMPDIR": temporary})
    daemon = int(jail.stdout.readline())
    [run] = child_cgroups(account)
    bystander = account.start_jail("echo ready; read; echo alive", stdin=-1)
    assert bystander.stdout.readline() == "ready\n"
    assert "what is left" not in account.agentjail(*words, status=0).stderr

    kill_with_janitor(jail)
    assert is_running(daemon) and run in child_cgroups(account)
    assert f"what is left of run {run.removeprefix('agentjail-')}" in account.agentjail(*words, status=0).stderr
    assert not is_running(daemon) and run not in child_cgroups(account)
    assert bystander.communicate("\n")[0] == "alive\n"
    assert os.listdir(live) == os.listdir(temporary) == []
    assert list(account.path("~/.cache/agentjail/live").glob("*/*")) == []


@pytest.mark.parametrize("machine, name, is_removed", [
    (os.uname().nodename, "agentjail-0123", True), ("another-machine", "agentjail-0123", False),
    (os.uname().nodename, "thesis", False)])
def test_a_sweep_removes_only_what_a_run_on_this_machine_made(account, machine, name, is_removed):
    folder = account.mkdir(f"~/{name}")
    account.write("~/.local/state/agentjail/live/dead.remains", f"{machine}\0\0{folder}\0{folder}\0\0")
    account.agentjail("ps", status=0)
    assert folder.exists() != is_removed


@pytest.mark.parametrize("host", [None, "docker"])
def test_the_command_has_a_cgroup_of_its_own(new_account, host):
    account = new_account(host=host)
    inside = account.jail("grep ^0:: /proc/self/cgroup; echo $AGENTJAIL_RUN", status=0).stdout.split()
    start = account.events(type="start")[0]
    assert inside == [f"0::{start['cgroup']}", start["run"]]
    assert start["cgroup"].endswith(f"/{account.cgroup.name}/agentjail-{start['run']}")


@pytest.mark.parametrize("script", ["sleep 600", "trap '' TERM; sleep 600", "kill -STOP $$"])
def test_timeout(account, script):
    result = account.jail(script, "--timeout", "1h", "--timeout", "300ms", status=124)
    assert "timeout" in result.stderr and account.events(type="end")[0]["timed_out"]


@pytest.mark.parametrize("flags", [["--memory", "1G"], ["--cpus", "1"], ["--pids", "50"], ["--require", "cgroup"]])
def test_limits_refuse_to_start_without_a_cgroup(account, flags):
    assert_does_not_start(without_cgroup(account), *flags, says="cannot enforce")


def test_nothing_runs_without_landlock(new_account):
    account = new_account(host="no-landlock")
    assert_does_not_start(account, says="no Landlock")
    assert "lsm=" in account.agentjail("doctor", status=1).stdout


def test_a_host_that_refuses_mounts_only_inside_the_namespace(new_account):
    account = new_account(host="ubuntu")
    result = account.jail("id -u; stat -c %u /etc/passwd", status=0)
    assert result.stdout.split() == [str(account.uid), "0"] and "without the mounts layer" in result.stderr
