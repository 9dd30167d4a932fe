"""A run that version 0.2.0 recorded opens whole."""

import json

from harness.machine import SOURCE
from report.receivers import Receiver, lineage
from report.records import agentjail_report

# Claude Code's real run against the mock, with a checkpoint, the broker and a secret file. The kernel's
# name in its requests was made neutral, and the seal renewed. Never edit it: every later version must open it.
FOLDER = SOURCE / "tests/report/format-1-sealed"
EVENTS = [json.loads(line) for line in (FOLDER / "events.jsonl").read_bytes().splitlines()]


def report(*arguments):
    return agentjail_report("report", FOLDER, *arguments).stdout


def test_it_matches_its_seal():
    assert agentjail_report("verify", FOLDER).stdout.startswith("whole: sha256:")


def test_no_event_is_skipped():
    types = {event["type"] for event in EVENTS}
    assert {"checkpoint", "secrets", "tool_result", "answer", "http", "llm"} <= types
    listed = report("--json", "--type", ",".join(types)).splitlines()
    assert len(listed) == len(EVENTS) and "Skipped" not in report("--all")
    assert "declined --allow-host paste.evil.test" in report("--type", "answer")


def test_the_report_tells_its_story():
    summary = json.loads(report("--json", "--fail-on", "gap"))
    assert [finding["kind"] for finding in summary["findings"]] == ["secret-sent", "protected-change"]
    assert summary["models"][0]["calls"] == 5
    for format in ("text", "markdown", "html"):
        assert ".deploy-credentials" in report("--format", format)
    assert "first seen in the result of Bash: cat SETUP.md" in report()
    assert "removed SETUP.md" in report("--all")
    upload = json.loads(report("--json", "--type", "http", "--host", "api.github.com"))
    assert upload["source"] == "broker" and "DEPLOY_TOKEN=[redacted:" in report("--exchange", upload["id"])


def test_it_is_listed_and_exported(tmp_path):
    [entry] = json.loads(agentjail_report("runs", "--json", "--host", "paste.evil.test", FOLDER).stdout)["runs"]
    assert entry["machine"] == "laptop"
    with Receiver() as receiver:
        agentjail_report("export", "--otlp", receiver.url, FOLDER)
    assert "execute_tool Bash" in lineage(receiver.spans, "paste.evil.test")
    assert agentjail_report("export", "--sqlite", tmp_path / "db", FOLDER).stdout == "Stored 1 run\n"
