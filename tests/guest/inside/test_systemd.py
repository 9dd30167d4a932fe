"""A login session's cgroup belongs to root. Its user gets one of their own from systemd."""

import json
import shlex

import pytest

from guest.inside.loads import FORK_40, allocate
from guest.inside.login import Login, as_root, needs_systemd
from harness.machine import BUILD

pytestmark = [pytest.mark.kernel, needs_systemd]


@pytest.fixture(scope="module")
def user():
    as_root(f"install -D {BUILD}/launcher/agentjail /usr/local/bin/agentjail")
    yield Login("ordinary")
    as_root("rm /usr/local/bin/agentjail")


def test_a_plain_run_stays_in_the_session_and_says_so(user):
    result = user.run("agentjail -- cat /proc/self/cgroup")
    assert "/session-" in result.stdout
    assert "without the cgroup layer" in result.stderr


def test_limits_get_a_scope_and_hold_there(user):
    script = f"cat /proc/self/cgroup; {allocate('96M')}; echo $?; {FORK_40}"
    result = user.run(f"agentjail --memory 64M --pids 10 --cpus 1 -- bash -c {shlex.quote(script)}")
    cgroup, allocation_status, children = result.stdout.split()
    assert "/user@" in cgroup and "/agentjail-scope-" in cgroup
    assert (allocation_status, children) == ("137", "9")
    assert user.events(type="start")[0]["cgroup"] == cgroup.removeprefix("0::")


def test_arguments_input_and_status_pass_through_the_scope_unchanged(user):
    arguments = ["$HOME", "${HOME}", "%h", "", "two words", "a\nb"]
    script = shlex.join(["sh", "-c", 'printf "[%s]" "$@"; cat; env | grep -c SCOPE; exit 7', "-", *arguments])
    result = user.run(f"echo input | agentjail --require cgroup -- {script}", status=7)
    assert result.stdout == "".join(f"[{argument}]" for argument in arguments) + "input\n0\n"
    assert "two words" not in as_root("journalctl --no-pager").stdout


def test_doctor_points_to_the_scope(user):
    cgroup = json.loads(user.run("agentjail doctor --json").stdout)["layers"]["cgroup"]
    assert "systemd scope" in cgroup["remedy"]
    assert not [gap for gap in cgroup["gaps"] if "refuses to start" in gap]


def test_limits_refuse_to_start_when_systemd_is_out_of_reach(user):
    result = user.run("unset XDG_RUNTIME_DIR; agentjail --memory 64M -- touch started", status=125)
    assert "memory = 64M" in result.stderr
    assert not (user.home / "project/started").exists()


def test_root_gets_a_system_scope(user):
    result = as_root(f"cd {user.home}/project; agentjail --pids 10 -- bash -c {shlex.quote(FORK_40)}; exit")
    assert result.stdout == "9"
