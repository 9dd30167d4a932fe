"""docs/hosts.md, `doctor` and real runs agree. The row for a login session is in inside/test_systemd.py."""

import json
import os
import re
from pathlib import Path

import pytest

from guest.hosts_page import host_row, table
from harness.machine import landlock_abi
from launcher.checks import without_gate

GUARANTEES = table("Guarantee")
HOSTS = table("Host")
# For each guarantee: a script that works unconfined, its flags, and whether it works in a jail that gives it.
TRIALS = {
    "Files outside the rules cannot be read or changed": ("cat ~/notes || echo >~/notes", [], False),
    "Hosts outside the rules cannot be reached": ("exec 3<>/dev/tcp/{address}/7000", [], False),
    "Renames between folders work":
        ("mkdir -p a b; touch a/f; probe renameat -100 s:a/f -100 s:b/f", [], True),
    "truncate(2) works on a writable file": ("touch f; probe truncate s:f 0", [], True),
    "With --no-gate, TCP is limited by port": ("exec 3<>/dev/tcp/{address}/7000", without_gate(), False),
    "The jail cannot signal your other processes": ("kill -0 {outsider}", [], False),
    "Unix datagram sockets work": ("probe socket 1 2 0", [], True),
    "With --no-gate, file modes are guarded": ("chmod 600 ~/../notes", without_gate(), False),
}
IMITATIONS = {
    "A delegated cgroup": None,
    "Ubuntu 24.04, without the AppArmor profile": "ubuntu",
    "Docker, with its defaults": "docker",
    "WSL with mirrored networking": "listener-taken",
    "Landlock switched off": "no-landlock",
}
YAMA_ROWS = {"Yama with ptrace_scope 2": None, "The same, without user namespaces": "no-userns"}


def holds(row, abi):
    return row["From ABI"] != "never" and abi >= int(row["From ABI"])


def test_no_row_goes_unchecked():
    assert GUARANTEES.keys() == TRIALS.keys()
    assert HOSTS.keys() == {*IMITATIONS, *YAMA_ROWS, "A systemd login session"}


@pytest.mark.kernel
def test_each_kernels_column_follows_from_its_abi():
    cells = [(row, match, cell) for row in GUARANTEES.values() for heading, cell in row.items()
             if (match := re.fullmatch(r"(\S+) \(ABI (\d+)\)", heading))]
    assert cells
    for row, match, cell in cells:
        assert cell == ("yes" if holds(row, int(match[2])) else "no")
        if match[1] == os.environ.get("AGENTJAIL_TEST_GUEST"):
            assert int(match[2]) == landlock_abi()


@pytest.mark.kernel
def test_doctor_names_this_kernels_gaps_and_no_others(account):
    gaps = json.loads(account.agentjail("doctor", "--json").stdout)["layers"]["landlock"]["gaps"]
    expected = [row["doctor says"] for row in GUARANTEES.values() if not holds(row, landlock_abi())]
    assert len(gaps) == len(expected) and all(map(str.startswith, gaps, expected)), gaps


@pytest.mark.kernel
def test_a_jail_gives_what_the_table_says(account, internet):
    account.write("~/notes", "")
    account.write("~/../notes", "")
    names = {"address": internet.tcp("203.0.113.9", 7000).address,
             "outsider": account.start(["sleep", "infinity"]).pid}
    given = {}
    for guarantee, (script, flags, works) in TRIALS.items():
        result = account.jail(f"echo started; {script.format(**names)}", *flags)
        assert result.stdout.startswith("started"), result.stderr
        given[guarantee] = (result.returncode == 0) == works
        account.run(script.format(**names), status=0)
    assert given == {guarantee: holds(row, landlock_abi()) for guarantee, row in GUARANTEES.items()}


def check_host(account, row):
    if not {"cpu", "memory", "pids"} <= set((account.cgroup / "cgroup.controllers").read_text().split()):
        row = {**row, "Limits": "no"}
    assert host_row(account.agentjail("doctor", "--json").stdout) == row
    starts = row["landlock"] == "yes"
    flags = [] if row["gate"] == "yes" else without_gate()
    if flags:
        account.jail("true", status=125)
    account.jail("true", "--pids", "20", *flags, status=0 if starts and row["Limits"] == "yes" else 125)
    account.jail("true", *flags, status=0 if starts else 125)
    if starts:
        assert account.events(type="start")[0]["layers"] == \
            [name for name, cell in row.items() if cell == "yes" and name != "Limits"]


@pytest.mark.parametrize("name", IMITATIONS, ids=[host or "plain" for host in IMITATIONS.values()])
def test_doctor_and_a_run_agree_with_a_hosts_row(new_account, name):
    account = new_account(host=IMITATIONS[name])
    if account.host == "docker":
        # A container's cgroup tree is read-only.
        os.chown(account.cgroup, 0, 0)
    check_host(account, HOSTS[name])


@pytest.mark.kernel
@pytest.mark.skipif("AGENTJAIL_TEST_GUEST" not in os.environ, reason="changes a sysctl, so needs a guest")
@pytest.mark.parametrize("name", YAMA_ROWS, ids=["userns", "no-userns"])
def test_doctor_and_a_run_agree_with_yamas_rows(new_account, name):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    scope.write_text("2")
    try:
        check_host(new_account(host=YAMA_ROWS[name]), HOSTS[name])
    finally:
        scope.write_text("1")
