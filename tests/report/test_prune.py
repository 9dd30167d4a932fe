import os
import time

import pytest

from harness.machine import BIN
from report.records import Record, agentjail_report, live_record


class Store:
    def __init__(self, state):
        self.state, self.runs = state, state / "agentjail/runs"

    def add(self, days_old, megabytes=0, make=Record, **start):
        name = time.strftime("%Y%m%d-%H%M%S-abcdef", time.gmtime(time.time() - days_old * 86400))
        record = make(self.runs / name, **{"run": name, **start})
        (record.folder / "body").write_bytes(os.urandom(megabytes << 20))
        self.age(record.file, days_old)
        return name

    def age(self, file, days):
        os.utime(file, (time.time() - days * 86400,) * 2)

    def prune(self, *arguments, status=0, **env):
        return agentjail_report("prune", *arguments, env={"XDG_STATE_HOME": self.state, **env}, status=status)

    def names(self):
        return set(os.listdir(self.runs))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


def test_runs_are_kept_for_thirty_days_by_default(store):
    assert store.prune().stdout.startswith("Removed 0 runs")
    old, recent, new = store.add(31), store.add(29), store.add(0)
    assert store.prune("--dry-run").stdout.startswith(old)
    store.prune(AGENTJAIL_KEEP_FOR="unlimited")
    store.prune(AGENTJAIL_KEEP_FOR="a while", status=125)
    assert store.names() == {old, recent, new}
    assert store.prune().stdout.startswith("Removed 1 run ")
    assert store.names() == {recent, new}
    store.prune("--older-than", "1d", AGENTJAIL_KEEP_FOR="unlimited")
    assert store.names() == {new}


def test_the_oldest_go_first_for_size_and_the_latest_never(store):
    names = [store.add(days, megabytes) for days, megabytes in ((4, 0), (3, 2), (2, 2), (1, 2))]
    store.prune(AGENTJAIL_KEEP_SIZE="5M")
    assert store.names() == set(names[2:])
    store.prune("--max-size", "1K")
    assert store.names() == {names[3]}


def test_live_runs_and_folders_that_someone_named_are_never_removed(store, tmp_path):
    store.add(50, make=live_record)
    store.add(51, run="20260101-000000-000000")
    store.add(52, format=2)
    held = store.add(53)
    (tmp_path / "agentjail/live").mkdir()
    os.mkfifo(control := tmp_path / "agentjail/live" / held)
    store.age(Record(store.runs / "mine", run="mine").end().file, 54)
    (store.runs / "20200101-000000-aaaaaa").mkdir()
    store.age(Record(tmp_path / "elsewhere", run="20200101-000000-bbbbbb").end().file, 55)
    (store.runs / "20200101-000000-bbbbbb").symlink_to(tmp_path / "elsewhere")
    before = store.names()

    with open(control, "r+b", buffering=0):
        store.prune("--older-than", "0", "--max-size", "0")
        assert store.names() == before
    store.prune()
    assert store.names() == before - {held} and (tmp_path / "elsewhere/events.jsonl").exists()


def test_runs_prune_by_themselves_once_an_hour(account):
    def age(file, seconds):
        os.utime(file, (time.time() - seconds,) * 2)

    account.jail("true", status=0)
    old, stamp = account.last_run(), account.runs.parent / "pruned"
    age(old / "events.jsonl", 31 * 86400)
    account.jail("true", status=0)
    recent = account.last_run()
    age(stamp, 3700)
    account.jail("true", env={"AGENTJAIL_KEEP_FOR": "unlimited"}, status=0)
    account.jail("true", status=0)
    assert old.exists()
    age(stamp, 3700)
    assert account.jail("true", status=0).stdout == ""
    assert not old.exists() and recent.exists()


def test_a_run_never_starts_a_pruner_that_an_agent_could_have_written(account):
    launcher = account.write("~/tools/agentjail", (BIN / "agentjail").read_bytes(), 0o755)
    account.write("~/tools/agentjail-report", "#!/bin/sh\ntouch ~/ran\n", 0o755)
    account.write(account.runs.parent / "pruned", "")
    for flags, runs in ((["--write", launcher.parent], False), ([], True)):
        os.utime(account.runs.parent / "pruned", (0, 0))
        result = account.run([launcher, *flags, "--", "true"], status=0)
        assert account.path("~/ran").exists() == runs == ("not being removed" not in result.stderr)
