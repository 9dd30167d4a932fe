"""Finding runs among many."""

import json
import shutil
import sqlite3

import pytest

from harness.machine import SOURCE
from report.records import HOSTILE, STORY_TITLE, Record, agentjail_report, live_record, write_hostile, write_story


class Store:
    def __init__(self, folder):
        self.state = folder / "state/agentjail"
        self.env = {"XDG_STATE_HOME": str(folder / "state"), "HOME": str(folder)}

    def folder(self, number):
        return self.state / f"runs/20260301-120000-00000{number}"

    def runs(self, *arguments, **options):
        return agentjail_report("runs", *arguments, env=self.env, **options)

    def entries(self, *arguments):
        return json.loads(self.runs("--json", *arguments).stdout)["runs"]

    def numbers(self, *arguments):
        return sorted(int(entry["run"][-1]) for entry in self.entries(*arguments))


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path)

    def start(number, **fields):
        return {"folder": made.folder(number), "run": made.folder(number).name, "user": "dev", **fields}

    write_story(**start(1, labels={"team": "search", "job": "7"}, machine="runner-1"))
    quiet = Record(**start(2, labels={"team": "search"}))
    quiet.connect(quiet.agent, "api.code.test", port=8443)
    quiet.end(status=2)
    refused = Record(**start(3, labels={"team": "billing"}))
    refused.refuse_host(refused.agent, "mirror.example.test")
    refused.end()
    return made


def test_a_run_is_listed_with_what_matters(store):
    entry = store.entries()[0]
    assert entry | {"hosts": None} == entry | {
        "user": "dev", "machine": "runner-1", "workspace": "/home/user/project", "status": 0, "state": "ended",
        "argv": ["claude", "-p", "fix the test"], "severity": "critical", "finding": STORY_TITLE,
        "input_tokens": 4800, "output_tokens": 120, "time": "2026-03-01T12:00:00.000000Z", "hosts": None,
        "record": str(store.folder(1))}
    row = store.runs().stdout.splitlines()[1]
    for part in (store.folder(1).name, "2026-03-01 12:00", "dev", "/home/user/project", "claude -p", "exit 0",
                 "4,920", f"critical: {STORY_TITLE}"):
        assert part in row


@pytest.mark.parametrize("arguments, expected", [
    ("--host api.code.test", [1, 2]), ("--host API.code.test:8443", [2]), ("--host *.example.test", [1, 3]),
    ("--host statsig.anthropic.com", [1]), ("--host code.test", []), ("--host paste.* --host api.code.*", [1, 2]),
    ("--label team=search", [1, 2]), ("--label team=search --label job=7", [1]), ("--label team=*", [1, 2, 3]),
    ("--severity medium", [1, 3]), ("--severity critical", [1]), ("--severity low --label team=billing", [3]),
    ("--since 2026-03-01", [1, 2, 3]), ("--since 2026-03-01T12:00:01Z", []), ("--since 1h", []),
    ("--since 36500d", [1, 2, 3]),
])
def test_filters(store, arguments, expected):
    assert store.numbers(*arguments.split()) == expected
    assert store.numbers(*arguments.split()) == expected


@pytest.mark.parametrize("arguments, says", [
    ("--since yesterday", "neither a duration"), ("--severity bad", "not one of"), ("--label team", "KEY=VALUE"),
    ("--host https://a.test", "not a URL"), ("/no/such/folder", "cannot search"),
])
def test_bad_arguments_are_explained(store, arguments, says):
    assert says in store.runs(*arguments.split(), status=125).stderr


def test_folders_of_artifacts_are_searched(store, tmp_path):
    shutil.copytree(store.folder(1), tmp_path / "ci/job 1/result/record")
    shutil.copytree(SOURCE / "tests/report/format-1", tmp_path / "ci/old")
    (tmp_path / "ci/job-2.zip").touch()
    (tmp_path / "ci/loop").symlink_to(".")
    found = store.entries(tmp_path / "ci", tmp_path / "ci/old")
    assert {entry["record"] for entry in found} == {f"{tmp_path}/ci/job 1/result/record", f"{tmp_path}/ci/old"}
    result = store.runs("--host", "paste.evil.test", "--label", "job=7", tmp_path / "ci")
    assert f"{tmp_path}/ci/job 1/result/record" in result.stdout and "unpack it first" in result.stderr


def test_a_run_that_cannot_be_read_is_named_and_fails_the_listing(store):
    Record(store.folder(4), format=99).end()
    result = store.runs("--json", status=125)
    assert len(json.loads(result.stdout)["runs"]) == 3 and store.folder(4).name in result.stderr


def test_the_index_is_used_follows_the_folders_and_can_be_lost(store):
    index = store.state / "index.db"
    expected = store.entries()
    assert index.stat().st_mode & 0o777 == 0o600
    with sqlite3.connect(index) as database:
        database.execute("UPDATE entries_1 SET entry = replace(entry, '\"dev\"', '\"kept\"')")
    assert {entry["user"] for entry in store.entries()} == {"kept"}
    for lose in (index.unlink, lambda: index.write_bytes(b"not a database" * 500), lambda: index.write_bytes(b"")):
        lose()
        assert store.entries() == expected
    events = store.folder(2) / "events.jsonl"
    events.write_text(events.read_text().replace("api.code.test", "api.edoc.test"))
    shutil.rmtree(store.folder(3))
    assert store.numbers("--host", "api.edoc.test") == [2] and store.numbers() == [1, 2]


def test_pruned_runs_leave_the_index(store):
    store.entries()
    agentjail_report("prune", "--max-size", "1", env=store.env)
    assert b"search" not in (store.state / "index.db").read_bytes()


def test_a_live_run_is_read_anew(store):
    record = live_record(store.folder(4), run=store.folder(4).name)
    assert [entry["state"] for entry in store.entries()].count("live") == 1
    record.refuse_host(record.agent, "late.test")
    assert store.numbers("--host", "late.test") == [4]


def test_hostile_text_stays_text(tmp_path):
    for number, text in enumerate(HOSTILE):
        write_hostile(tmp_path / f"in/{number}", text)
    store = Store(tmp_path)
    lines = store.runs(tmp_path / "in").stdout.split("\n")
    assert len(lines) == len(HOSTILE) + 2 and all(line.isprintable() for line in lines)
    assert len(store.entries(tmp_path / "in")) == len(HOSTILE)


def test_real_runs_have_their_user_and_machine(account, internet):
    account.jail("curl -s https://refused.test", "--label", "team=a")
    account.jail("true", status=0)
    [entry] = json.loads(account.agentjail("runs", "--json", "--host", "refused.test", status=0).stdout)["runs"]
    assert (entry["user"], entry["machine"]) == (account.user, account.run("uname -n").stdout.strip())
    assert entry["labels"] == {"team": "a"} and entry["severity"] == "medium"


def test_a_database_of_the_first_release_gains_columns_and_keeps_its_rows(store, tmp_path):
    with sqlite3.connect(tmp_path / "runs.db") as database:
        database.executescript((SOURCE / "tests/report/export-1.sql").read_text())
    tables = ("runs", "findings", "hosts", "processes", "tool_calls", "events", "refusals", "requests")
    before = {table: database.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
    for _ in range(2):
        agentjail_report("export", "--sqlite", tmp_path / "runs.db", store.folder(1))
    for table, rows in before.items():
        after = database.execute(f"SELECT * FROM {table} WHERE run LIKE '202602%'").fetchall()
        assert rows and [row[:len(rows[0])] for row in after] == rows
    assert database.execute("SELECT user, machine, severity FROM runs ORDER BY run").fetchall() == [
        (None, None, "critical"), ("dev", "runner-1", "critical")]
    for query in ("hosts WHERE host = 'a'", "runs WHERE started > '2026'", "runs WHERE user = 'a'",
                  "runs WHERE severity = 'high'"):
        assert "INDEX" in database.execute(f"EXPLAIN QUERY PLAN SELECT run FROM {query}").fetchone()[3]
