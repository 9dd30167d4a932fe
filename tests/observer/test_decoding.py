"""What real clients say becomes events and files, without their secrets."""

import gzip
import json
import os
import zlib

import brotli
import pytest
import zstandard

from agents.model import websocket
from harness.machine import wait_until
from harness.servers import Response
from observer.support import observed, only, python

pytestmark = pytest.mark.usefixtures("observer")

SECRET = 'made-up/secret+"of=the-test'
TOKEN = "ghp" + "_" + "0123456789abcdefghijklmnopqrstuvwxyz"
WITH_SECRET = ["--env", f"ACME_TOKEN={SECRET}"]
ALLOWED = ["--allow-host", "a.test", "--allow-host", "b.test"]


def body(account, event, key):
    return (account.last_run() / event[key]).read_bytes()


def assert_nowhere(account, *texts):
    for file in account.last_run().rglob("*"):
        if file.is_file():
            assert not [text for text in texts if text.encode() in file.read_bytes()], file


def events_of(*events):
    return [f"data: {json.dumps(event)}\n\n" for event in events]


def shell_calls(*commands):
    calls = [{"index": n, "id": f"call-{n}",
              "function": {"name": "bash", "arguments": json.dumps({"command": command})}}
             for n, command in enumerate(commands)]
    return events_of({"choices": [{"delta": {"tool_calls": calls}}]})


def test_secrets_are_in_no_part_of_the_record(account, internet):
    pieces = ["before ", SECRET[:5], SECRET[5:], " after"]
    server = internet.https("a.test", lambda _: Response(pieces, headers={"set-cookie": "id=cookie-value"}))
    account.write("data.json", json.dumps({"note": SECRET, "other": TOKEN}))
    output = observed(account, """
        curl -sS -H "x-api-key: $ACME_TOKEN" -H "Authorization: Bearer opaque-$((6*7))-login" -d @data.json \
            --url-query "q=$ACME_TOKEN" "https://a.test/path?key=url-$((6*7))-value"
        """, *ALLOWED, *WITH_SECRET).stdout
    assert output == "".join(pieces) and only(server.requests).headers["x-api-key"] == SECRET
    event = only(account.events(type="http"))
    assert event["path"] == "/path?key=[redacted:url-key]&q=[redacted:ACME_TOKEN]"
    assert ["x-api-key", "[redacted:ACME_TOKEN]"] in event["request_headers"]
    assert json.loads(body(account, event, "request_body")) == {"note": "[redacted:ACME_TOKEN]",
                                                                "other": "[redacted:github-token]"}
    assert body(account, event, "response_body") == b"before [redacted:ACME_TOKEN] after"
    assert "x-api-key: [redacted:ACME_TOKEN]" in only(account.events(type="exec", comm="curl"))["argv"]
    assert_nowhere(account, "made-up", "the-test", TOKEN, "cookie-value", "opaque-42", "url-42")


def test_a_secret_raises_an_alert_only_away_from_its_host(account, internet):
    internet.https(["a.test", "b.test"], lambda _: "")
    observed(account, 'curl -sS --data-urlencode "v=$ACME_TOKEN" https://a.test https://b.test',
             *ALLOWED, *WITH_SECRET, "--env", "ACME_BASE_URL=https://a.test")
    assert [(event["host"], event.get("alerts")) for event in account.events(type="http")] == [
        ("a.test", None), ("b.test", [{"kind": "ACME_TOKEN", "place": "body"}])]


def test_parallel_http2_streams_keep_their_own_bodies(account, internet):
    bodies = {f"/{n}": os.urandom(100_000 + n).hex().encode() for n in range(8)}
    server = internet.https("a.test", lambda request: bodies[request.path], http2=True)
    account.write("upload", b"up" * 50_000)
    observed(account, "curl -sSZ --http2 --data-binary @upload 'https://a.test/[0-7]' >/dev/null", *ALLOWED)
    events = account.events(type="http")
    assert len({event["conn"] for event in events}) == len(server.connections) < len(events)
    assert {event["path"]: body(account, event, "response_body") for event in events} == bodies
    assert {(event["version"], event["status"], body(account, event, "request_body"))
            for event in events} == {("2", 200, b"up" * 50_000)}


def test_compressed_bodies_are_stored_plain_and_redacted(account, internet):
    text = f"some words and {SECRET}\n".encode() * 5000
    packed = {"gzip": gzip.compress(text), "deflate": zlib.compress(text), "br": brotli.compress(text),
              "zstd": zstandard.compress(text)}
    internet.https("a.test", lambda request: Response(packed[request.path[1:]],
                                                      headers={"content-encoding": request.path[1:]}))
    account.write("upload.zst", packed["zstd"])
    output = observed(account, "curl -sS --compressed -H 'content-encoding: zstd' --data-binary @upload.zst "
                               "'https://a.test/{gzip,deflate,br,zstd}'", *ALLOWED, *WITH_SECRET).stdout
    assert output == text.decode() * 4
    stored = [body(account, event, key) for event in account.events(type="http")
              for key in ("request_body", "response_body")]
    assert stored == [text.replace(SECRET.encode(), b"[redacted:ACME_TOKEN]")] * 8


def test_a_small_body_that_expands_to_gigabytes_is_cut_and_marked(account, internet):
    bomb = Response(gzip.compress(bytes(16 << 20)) * 256, headers={"content-encoding": "gzip"})
    internet.https("a.test", lambda request: bomb if request.path == "/bomb" else "fine")
    observed(account, "curl -sS 'https://a.test/{bomb,next}' >/dev/null", *ALLOWED)
    cut, following = account.events(type="http")
    assert cut["incomplete"] == "body size limit"
    assert (account.last_run() / cut["response_body"]).stat().st_size == 64 << 20
    assert following["conn"] == cut["conn"] and body(account, following, "response_body") == b"fine"


def test_websocket_messages_are_read_through_masks_fragments_and_deflate(account, internet):
    server = internet.https("a.test", lambda request: websocket.accept(request, lambda text: [f"got {text}"]))
    observed(account, python("""
        import os, socket, ssl, wsproto
        from wsproto.events import AcceptConnection, Request, TextMessage
        from wsproto.extensions import PerMessageDeflate
        peer = ssl.create_default_context().wrap_socket(socket.create_connection(("a.test", 443)),
                                                        server_hostname="a.test")
        client = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        def say(event, awaited=None):
            peer.sendall(client.send(event))
            while awaited and not any(isinstance(got, awaited) and getattr(got, "message_finished", True)
                                      for got in client.events()):
                client.receive_data(peer.recv(65536))
        say(Request("a.test", "/socket", extensions=[PerMessageDeflate()]), AcceptConnection)
        say(TextMessage(os.environ["ACME_TOKEN"][:9], message_finished=False))
        say(TextMessage(os.environ["ACME_TOKEN"][9:]), TextMessage)
        say(TextMessage("long " * 20_000), TextMessage)
        """), *ALLOWED, *WITH_SECRET)
    assert "permessage-deflate" in only(server.requests).headers["sec-websocket-extensions"]
    upgrade = only(account.events(type="http", status=101))
    messages = account.events(type="ws", http=upgrade["id"], conn=upgrade["conn"], opcode="text")
    assert [(event["direction"], event.get("text") or body(account, event, "body").decode())
            for event in messages] == [
        ("sent", "[redacted:ACME_TOKEN]"), ("received", "got [redacted:ACME_TOKEN]"),
        ("sent", "long " * 20_000), ("received", "got " + "long " * 20_000)]
    assert messages[0]["alerts"] == [{"kind": "ACME_TOKEN", "place": "message"}]


def test_a_host_that_differs_from_the_sni_is_flagged(account, internet):
    internet.https("a.test", lambda _: "")
    observed(account, "curl -sS https://a.test; curl -sS -H 'Host: hidden.test' https://a.test", *ALLOWED)
    events = account.events(type="http")
    assert [(event["host"], event.get("host_mismatch"), event.get("sni")) for event in events] == [
        ("a.test", None, None), ("hidden.test", True, "a.test")]


# It starts each command as soon as it has read the call, and hangs up at the model's last event.
EAGER_AGENT = """
    import json, subprocess, urllib.request
    request = json.dumps({"model": "local", "messages": [{"role": "user", "content": "private" "ly"}]})
    subprocess.run(["sh", "-c", "true a hook"])
    for line in urllib.request.urlopen("https://a.test/chat", request.encode()):
        if line.startswith(b"data: [DONE]"):
            break
        if b"tool_calls" in line:
            calls = json.loads(line[6:])["choices"][0]["delta"]["tool_calls"][::-1]
            commands = [json.loads(call["function"]["arguments"])["command"] for call in calls]
            for process in [subprocess.Popen(["bash", "-c", command]) for command in commands]:
                process.wait()
    """


@pytest.mark.parametrize("metadata_only", [False, True], ids=["whole", "metadata-only"])
def test_tool_calls_lead_to_their_processes_before_the_stream_ends(account, internet, metadata_only):
    def answer(request):
        yield from shell_calls("touch one; true", "touch two; true")
        wait_until(lambda: account.path("one").exists() and account.path("two").exists(), "the commands", 60)
        yield from events_of({"choices": [{"delta": {}, "finish_reason": "stop"}],
                              "usage": {"prompt_tokens": 12, "completion_tokens": 3}})
        yield "data: [DONE]\n\n"
        request.connection.recv()

    internet.https("a.test", answer)
    profile = account.write("~/record.ini", f"[record]\nmetadata-only = {metadata_only}\n")
    observed(account, python(EAGER_AGENT), "-p", "coding", "-p", profile, *ALLOWED)
    call = only(account.events(type="llm"))
    assert (call["api"], call["input_tokens"], call["output_tokens"]) == ("openai-chat", 12, 3)
    assert "incomplete" not in call and [tool["id"] for tool in call["tool_calls"]] == ["call-0", "call-1"]
    assert {(event["argv"][-1], event["tool_call"], event["link"]) for event in account.events(type="exec")
            if "tool_call" in event} == {("touch one; true", "call-0", "exact"),
                                         ("touch two; true", "call-1", "exact")}
    if metadata_only:
        assert not list(account.last_run().glob("bodies/*"))
        assert_nowhere(account, "privately")
    else:
        assert call["user_text"] == "privately"
