"""agentjail installed on a machine that runs systemd, for someone who is logged in there.

A login session's cgroup belongs to root, so its user gets one of their own from systemd.
"""

import shlex

import pytest

from guest.hosts_page import host_row, table
from guest.inside.loads import FORK_40, allocate
from guest.inside.login import PACKAGES, Login, as_root, needs_systemd
from harness.machine import BUILD

pytestmark = [pytest.mark.kernel, needs_systemd]

INSTALL = f"dpkg --no-triggers --install {PACKAGES}/*.deb" if PACKAGES else f"""
    meson install -C {BUILD} --no-rebuild && systemd-sysusers &&
    systemctl enable --now agentjail-observer.socket"""
# The jail's own server, so that nothing else has to be started.
FETCH_OVER_TLS = """
openssl req -x509 -nodes -newkey ed25519 -subj /CN=localhost -keyout key -out certificate 2>/dev/null
echo -n answer >page
exec 3< <(openssl s_server -key key -cert certificate -accept 127.0.0.1:8443 -naccept 1 -WWW 2>&1)
grep -qm1 ACCEPT <&3
curl -sS --cacert certificate https://localhost:8443/page
"""


@pytest.fixture(scope="module")
def user():
    as_root(INSTALL)
    return Login("ordinary", groups="agentjail")


def observer_state():
    return as_root("systemctl is-active agentjail-observer.{socket,service}", status=None).stdout.split()


@pytest.mark.full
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


@pytest.mark.full
def test_arguments_input_and_status_pass_through_the_scope_unchanged(user):
    arguments = ["$HOME", "${HOME}", "%h", "", "two words", "a\nb"]
    script = shlex.join(["sh", "-c", 'printf "[%s]" "$@"; cat; env | grep -c SCOPE; exit 7', "-", *arguments])
    result = user.run(f"echo input | agentjail --require cgroup -- {script}", status=7)
    assert result.stdout == "".join(f"[{argument}]" for argument in arguments) + "input\n0\n"
    assert "two words" not in as_root("journalctl --no-pager").stdout


def test_doctor_agrees_with_the_table_of_hosts(user):
    assert host_row(user.run("agentjail doctor --json").stdout) == table("Host")["A systemd login session"]


@pytest.mark.full
def test_limits_refuse_to_start_when_systemd_is_out_of_reach(user):
    result = user.run("unset XDG_RUNTIME_DIR; agentjail --memory 64M -- touch started", status=125)
    assert "memory = 64M" in result.stderr
    assert not (user.home / "project/started").exists()


@pytest.mark.full
def test_root_gets_a_system_scope(user):
    result = as_root(f"cd {user.home}/project; agentjail --pids 10 -- bash -c {shlex.quote(FORK_40)}; exit")
    assert result.stdout == "9"


def test_the_socket_unit_starts_the_observer(user):
    assert observer_state() == ["active", "inactive"]
    user.run("mkdir -p ~/.ssh; echo made-up >~/.ssh/id_ed25519")
    script = shlex.quote(f"cat ~/.ssh/id_ed25519; {FETCH_OVER_TLS}")
    assert user.run(f"agentjail --observe -- bash -c {script}").stdout == "answer"
    assert observer_state() == ["active", "active"]
    assert "/user@" in user.events(type="start")[0]["cgroup"]
    assert user.events(type="file", verdict="deny", comm="cat", path=f"{user.home}/.ssh/id_ed25519")
    [exchange] = user.events(type="http", comm="curl")
    assert (user.last_run() / exchange["response_body"]).read_text() == "answer"
    assert user.events(type="gap") == []


@pytest.mark.full
def test_the_service_makes_a_cgroup_for_a_user_whom_systemd_gives_none(user):
    user.run("unset XDG_RUNTIME_DIR; agentjail --observe -- /bin/true seen")
    assert "/session-" in user.events(type="start")[0]["cgroup"]
    assert user.events(type="exec", argv=["/bin/true", "seen"])


@pytest.mark.full
def test_the_socket_is_for_its_group_alone(user):
    result = Login("stranger").run("agentjail --observe -- echo ran", status=125)
    assert "group" in result.stderr and result.stdout == ""


@pytest.mark.full
@pytest.mark.skipif(not PACKAGES, reason="agentjail was not installed from packages")
def test_an_upgrade_keeps_the_observer_and_a_removal_stops_it(user):
    as_root(INSTALL)
    user.run("agentjail --observe -- true")
    as_root("dpkg --no-triggers --purge agentjail-observer")
    assert observer_state() == ["inactive", "inactive"]
    as_root("test ! -e /run/agentjail/observer.sock")
