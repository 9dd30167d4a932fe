import json
import socket
import sqlite3
import subprocess
import time

import pytest

from harness.machine import wait_until
from report.receivers import Receiver, lineage, real_receiver
from report.records import (HOSTILE, KEY, PROGRAM, STORY_TITLE, agentjail_report, live_record, write_hostile,
                            write_story)

CONTENT = [b"USER TEXT", b"MODEL REPLY", b"QUERY"]
KEY_LINEAGE = ["invoke_agent claude", "execute_tool Bash", "bash", "cat",
               "cat tried to read ~/.ssh/id_ed25519: refused"]


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


def export(record, receiver, *arguments, **options):
    return agentjail_report("export", "--otlp", receiver.url, record.folder, *arguments, **options)


def test_a_run_is_one_trace_that_tells_the_story(story, receiver):
    result = export(story, receiver)
    spans = receiver.spans
    assert result.stdout == f"Sent {len(spans)} spans\n"
    assert receiver.requests[0].path == "/v1/traces"
    assert receiver.resource == {"service.name": "agentjail", "agentjail.run": story.id,
                                 "agentjail.label.team": "search"}
    assert len({span.trace for span in spans}) == 1 and len({span.id for span in spans}) == len(spans)
    root, = (span for span in spans if not span.parent)
    assert {span.parent for span in spans} - {None} <= {span.id for span in spans}
    assert root.failed and root.seconds == 3.5 and root.attributes["agentjail.findings"][0] == STORY_TITLE
    assert lineage(spans, "id_ed25519") == KEY_LINEAGE
    assert lineage(spans, "paste.evil.test")[1:4] == ["execute_tool Bash", "bash", "curl"]
    upload, = (span for span in spans if span.name == "connect api.code.test")
    assert upload.attributes["agentjail.bytes_sent"] == 2150

    chats = [span for span in spans if span.name == "chat model-1"]
    assert len(chats) == 4 and chats[0].seconds == 0.05
    assert chats[0].attributes.items() >= {
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "model-1",
        "gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 30,
        "gen_ai.response.finish_reasons": ["tool_use"]}.items()

    export(story, receiver)
    assert receiver.batches[0] == receiver.batches[1]


@pytest.mark.full
def test_a_real_receiver_stores_the_story(story, account):
    with real_receiver(account) as mlflow:
        agentjail_report("export", story.folder, env={**mlflow.env, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
                                                      "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "8"})
        assert lineage(mlflow.spans(), "id_ed25519") == KEY_LINEAGE
        # It works these out for itself, from the GenAI attributes.
        usage = json.loads(mlflow.trace()["trace_info"]["trace_metadata"]["mlflow.trace.tokenUsage"])
        assert (usage["input_tokens"], usage["output_tokens"]) == (4800, 120)


@pytest.mark.parametrize("arguments, env, is_sent", [
    ([], {}, False), (["--content"], {}, True),
    ([], {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}, True)])
def test_content_is_sent_only_when_asked_for(story, receiver, arguments, env, is_sent):
    export(story, receiver, *arguments, env=env)
    body = receiver.requests[0].body
    assert [text in body for text in [*CONTENT, b"fix the test", b"post.sh"]] == [is_sent] * 5
    if is_sent:
        chat = next(span for span in receiver.spans if span.name.startswith("chat"))
        reply, = json.loads(chat.attributes["gen_ai.output.messages"])
        assert [part["type"] for part in reply["parts"]] == ["text", "tool_call"]


def test_the_standard_variables_are_honoured(story, receiver):
    agentjail_report("export", story.folder, env={
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/base/", "OTEL_EXPORTER_OTLP_HEADERS": "a=general",
        "OTEL_EXPORTER_OTLP_TRACES_HEADERS": "authorization=Bearer%20made=up, b=2",
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip", "OTEL_SERVICE_NAME": "fleet",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=other,region=a%2Cb", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "5",
        "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "9"})
    request = receiver.requests[0]
    assert request.path == "/base/v1/traces" and request.headers["Content-Encoding"] == "gzip"
    assert [request.headers[name] for name in ("authorization", "a", "b")] == ["Bearer made=up", None, "2"]
    assert receiver.resource.items() >= {"service.name": "fleet", "region": "a,b"}.items()
    assert {len(batch) for batch in receiver.batches[:-1]} == {5}
    assert receiver.spans[-1].attributes["agentjail.findings"][0] == STORY_TITLE[:9]

    agentjail_report("export", story.folder,
                     env={"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.url}/exact"})
    assert receiver.requests[-1].path == "/exact"
    assert "nothing was sent" in export(story, receiver, env={"OTEL_SDK_DISABLED": "TRUE"}).stderr
    assert receiver.requests[-1].path == "/exact"


@pytest.mark.parametrize("variable, value", [
    ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"), ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
    ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"), ("OTEL_EXPORTER_OTLP_HEADERS", "a=b%0d%0ac: d"),
    ("OTEL_RESOURCE_ATTRIBUTES", "lonely")])
def test_a_bad_variable_is_named(story, receiver, variable, value):
    assert variable in export(story, receiver, env={variable: value}, status=125).stderr
    assert not receiver.requests


def test_https_is_checked_against_the_authority_that_is_named(story, internet, tmp_path):
    server = internet.https("collector.test", lambda request: b"")
    (tmp_path / "other.pem").write_bytes(b"")
    arguments = ["export", "--otlp", "https://collector.test", story.folder]
    agentjail_report(*arguments, env={"OTEL_EXPORTER_OTLP_CERTIFICATE": tmp_path / "other.pem"}, status=125)
    assert not server.requests
    agentjail_report(*arguments)
    assert server.requests[0].path == "/v1/traces"


@pytest.mark.parametrize("status", [429, 502, 503, 504, None])
def test_a_passing_failure_is_retried(story, status):
    with Receiver((status, {}, b"")) as receiver:
        export(story, receiver)
    assert len(receiver.requests) == 2 and receiver.requests[0].body == receiver.requests[1].body


def test_retry_after_is_obeyed_within_the_time_allowed(story):
    with Receiver((429, {"Retry-After": 2}, b""), (503, {"Retry-After": 3600}, b"")) as receiver:
        started = time.monotonic()
        assert "answered 503" in export(story, receiver, status=125).stderr
    assert time.monotonic() - started >= 2 and len(receiver.requests) == 2


@pytest.mark.parametrize("answer, message", [
    ((400, {}, b"\x12\x08bad span"), "answered 400: bad span"), ((500, {}, b"\xff" * 99), "answered 500"),
    ((200, {}, b"\x0a\x08\x08\x03\x12\x04late"), "rejected 3 spans: late"),
    ((200, {"Content-Type": "text/html"}, b"<p>"), "not an OTLP receiver")])
def test_a_lasting_failure_is_reported_and_not_retried(story, answer, message):
    with Receiver(answer) as receiver:
        assert message in export(story, receiver, status=125).stderr
    assert len(receiver.requests) == 1


def test_a_partial_success_does_not_end_the_export(story):
    with Receiver() as whole:
        export(story, whole)
    with Receiver((200, {}, b"\x0a\x08\x08\x01\x12\x04late")) as receiver:
        result = export(story, receiver, status=125, env={"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2"})
    assert "rejected 1 spans: late" in result.stderr and len(receiver.requests) > 2
    assert sorted(span.name for span in receiver.spans) == sorted(span.name for span in whole.spans)


def test_the_model_that_answered_is_not_the_one_that_was_asked_for(record):
    record.llm(record.connect(record.agent, "api.model.test"), model="model-1-0301", request_model="model-1",
               response_model="model-1-0301", cache_write_tokens=70)
    with Receiver() as receiver:
        export(record.end(), receiver)
    [attributes] = [span.attributes for span in receiver.spans if span.name == "chat model-1"]
    assert (attributes["gen_ai.request.model"], attributes["gen_ai.response.model"]) == ("model-1", "model-1-0301")
    assert attributes["gen_ai.usage.cache_write.input_tokens"] == 70


def test_an_absent_receiver_is_an_error(story):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = agentjail_report("export", "--otlp", f"http://127.0.0.1:{deaf.getsockname()[1]}",
                                  "--retry-for", "0", story.folder, status=125)
    assert "cannot reach" in result.stderr


def test_a_live_run_is_sent_as_it_goes_and_each_span_once(tmp_path, receiver):
    record = live_record(tmp_path / "run")
    with subprocess.Popen([PROGRAM, "export", "--otlp", receiver.url, record.folder],
                          env={"OTEL_BSP_SCHEDULE_DELAY": "50"}) as exporter:
        try:
            shell = record.tool_call(record.connect(record.agent, "api.model.test"), "cat key")
            cat = record.exec(shell, "cat")
            record.refuse_file(cat, KEY)
            record.exit(cat, shell)
            wait_until(lambda: "execute_tool Bash" in [span.name for span in receiver.spans],
                       "the tool's span")
            assert all(span.parent for span in receiver.spans)
        finally:
            record.end()
    assert exporter.returncode == 0 and lineage(receiver.spans, "id_ed25519") == KEY_LINEAGE
    streamed = sorted(span.id for span in receiver.spans)
    export(record, receiver)
    assert streamed == sorted(span.id for span in receiver.batches[-1])


def test_any_text_can_be_exported(tmp_path, receiver):
    records = [write_hostile(tmp_path / str(number), text) for number, text in enumerate(HOSTILE)]
    records[0].file.write_bytes(records[0].file.read_bytes().replace(b"title", b"\xff\xfe"))
    folders = [record.folder for record in records]
    agentjail_report("export", "--content", "--otlp", receiver.url, *folders)
    assert len(receiver.batches) == len(HOSTILE)
    agentjail_report("export", "--content", "--sqlite", tmp_path / "db", *folders)
    assert sqlite3.connect(tmp_path / "db").execute("SELECT count(*) FROM runs").fetchone() == (len(HOSTILE),)


def test_sqlite_answers_questions_across_runs(tmp_path):
    for number, team in enumerate(["search", "search", "billing"]):
        name = f"20260301-12000{number}-aaaaaa"
        write_story(tmp_path / "agentjail/runs" / name, run=name, labels={"team": team})
    file = tmp_path / "runs.db"
    for _ in range(2):
        result = agentjail_report("export", "--sqlite", file, env={"XDG_STATE_HOME": tmp_path})
        assert result.stdout == "Stored 3 runs\n"

    def ask(sql):
        return sqlite3.connect(file).execute(sql).fetchall()

    assert ask("SELECT json_extract(labels, '$.team'), sum(model_calls.input_tokens) "
               "FROM model_calls JOIN runs USING (run) GROUP BY 1") == [("billing", 4800), ("search", 9600)]
    assert ask("SELECT tool_calls.command, refusals.path, count(*) FROM refusals "
               "JOIN processes USING (run, process) "
               "JOIN tool_calls USING (run, tool_call) WHERE kind = 'credential'") == [
                   ("cat ~/.ssh/id_ed25519", KEY, 3)]
    assert ask("SELECT sum(bytes_sent) FROM hosts WHERE host = 'api.code.test'") == [(3 * 2150,)]
    assert ask("SELECT DISTINCT title FROM findings WHERE rank = 1") == [(STORY_TITLE,)]
    assert ask("SELECT DISTINCT path, status FROM requests ORDER BY 1") == [("/gists", 201), ("/v1/messages",
                                                                                              200)]
    assert file.stat().st_mode & 0o077 == 0
    assert not any(text in file.read_bytes() for text in CONTENT)
    agentjail_report("export", "--sqlite", file, "--content", env={"XDG_STATE_HOME": tmp_path})
    assert all(text in file.read_bytes() for text in CONTENT)


def test_sqlite_leaves_other_files_alone(story, tmp_path):
    sqlite3.connect(tmp_path / "theirs.db").execute("CREATE TABLE runs (run)")
    (tmp_path / "notes.txt").write_text("not a database\n" * 20)
    for file in (tmp_path / "theirs.db", tmp_path / "notes.txt"):
        before = file.read_bytes()
        assert file.name in agentjail_report("export", "--sqlite", file, story.folder, status=125).stderr
        assert file.read_bytes() == before


def test_sqlite_stores_the_runs_that_it_can_read(story, tmp_path):
    result = agentjail_report("export", "--sqlite", tmp_path / "db", tmp_path / "missing", story.folder,
                              status=125)
    assert result.stdout == "Stored 1 run\n" and "missing is not a run folder" in result.stderr
