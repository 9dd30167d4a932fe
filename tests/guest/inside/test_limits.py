"""--memory, --cpus and --pids are really hit, in a delegated cgroup."""

import json

import pytest

from guest.inside.loads import FORK_40, SPIN, allocate

pytestmark = pytest.mark.kernel


def test_memory_limit_kills_what_passes_it_and_nothing_else(account):
    account.run(allocate("96M"), status=0)
    account.jail(allocate("16M"), "--memory", "64M", status=0)
    result = account.jail(allocate("96M"), "--memory", "64M", status=137)
    assert "memory limit of 64M" in result.stderr
    [end] = account.events(type="end")
    assert 48 << 20 < end["usage"]["memory_peak"] <= 65 << 20


@pytest.mark.full
def test_files_in_the_private_tmp_count_as_memory(account):
    account.jail("head -c 96M /dev/zero >/tmp/large", "--memory", "64M", status=137)


def test_pids_limit_stops_forks(account):
    assert account.run(FORK_40, status=0).stdout == "40"
    result = account.jail(FORK_40, "--pids", "10", status=0)
    assert result.stdout == "9"
    assert "limit of 10 processes" in result.stderr


def test_cpus_limit_throttles(account):
    jail = account.start_jail(SPIN, "--cpus", "0.1")
    jail.stdout.readline()
    [cgroup] = account.cgroup.glob("agentjail-*")
    counters = dict(line.split() for line in (cgroup / "cpu.stat").read_text().splitlines())
    assert int(counters["nr_throttled"]) > 0
    # A tenth of each 100 ms period, and a margin for the ticks by which the kernel overruns it.
    assert int(counters["usage_usec"]) <= 1.5 * 10_000 * (int(counters["nr_periods"]) + 1)


@pytest.mark.full
@pytest.mark.parametrize("user, host", [("jail-user", "docker"), ("root", None)])
def test_the_jail_cannot_lift_its_limits(new_account, user, host):
    account = new_account(user=user, host=host)
    script = (f"echo max >/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)/memory.max;"
              f"echo $$ >{account.cgroup}/supervisor/cgroup.procs; exec {allocate('96M')}")
    account.jail(script, "--memory", "64M", *(["--write", "/sys"] if account.has_mounts else []), status=137)


@pytest.mark.full
def test_the_callers_cgroup_is_left_as_it_was(account):
    account.jail("true", "--memory", "64M", "--cpus", "1", "--pids", "10", status=0)
    assert (account.cgroup / "cgroup.subtree_control").read_text().strip() == ""
    assert not [entry for entry in account.cgroup.iterdir() if entry.is_dir()]


def test_limits_in_a_shared_cgroup_refuse_to_start_as_doctor_says(account):
    def gaps():
        return json.loads(account.agentjail("doctor", "--json").stdout)["layers"]["cgroup"]["gaps"]

    assert gaps() == []
    account.start(["sleep", "infinity"])
    assert [gap.split()[0] for gap in gaps()] == ["--memory", "--cpus", "--pids"]
    result = account.jail("touch started", "--pids", "10", status=125)
    assert "other processes share this cgroup" in result.stderr
    assert not account.path("started").exists()
    assert (account.cgroup / "cgroup.type").read_text() == "domain\n"
