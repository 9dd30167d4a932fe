"""Claude Code on Amazon Bedrock, whose answers come in a binary event stream."""

import base64
import json
import struct
import urllib.parse
import zlib

import pytest

from agents.installed import CLAUDE
from agents.model import anthropic
from agents.model.provider import FINAL_REPLY, Provider
from harness.servers import Response

HOST = "bedrock-runtime.us-east-1.amazonaws.com"


def with_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))


def frame(event):
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
                       for name, value in fields.items())
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode(), "p": "abc"}).encode()
    prelude = with_checksum(struct.pack(">II", 16 + len(headers) + len(payload), len(headers)))
    return with_checksum(prelude + headers + payload)


class Bedrock(Provider):
    def respond(self, request):
        model, _, operation = request.path.removeprefix("/model/").partition("/")
        if operation != "invoke-with-response-stream":
            return Response("{}", 404, {"content-type": "application/json"})
        document = {**json.loads(request.body), "model": urllib.parse.unquote(model), "stream": True}
        call = self._decide(request.version, anthropic.read(document, ""), request.body)
        return Response(map(frame, anthropic.events(call)),
                        headers={"content-type": "application/vnd.amazon.eventstream"})


def test_claudes_calls_are_decoded_and_linked_to_its_commands(account, internet, observer):
    if reason := CLAUDE.missing():
        pytest.skip(reason)
    CLAUDE.set_up(account)
    provider = Bedrock(internet, "/bin/echo from-the-script", hosts=[HOST], transport="HTTP/1.1")
    settings = ["CLAUDE_CODE_USE_BEDROCK=1", "AWS_REGION=us-east-1", "AWS_BEARER_TOKEN_BEDROCK=made-up-5c1d7e3b9a",
                "AWS_EC2_METADATA_DISABLED=true"]
    flags = [word for setting in settings for word in ("--env", setting)]
    result = account.jail(CLAUDE.argv, "--observe", "--allow-host", HOST, *flags, status=0)

    assert FINAL_REPLY in result.stdout and "from-the-script" in provider.outputs[0]
    assert account.events(type="exec", tool_call=provider.tool_calls[0].id) and account.events(type="gap") == []
    streamed = [event for event in account.events(type="llm") if "error" not in event]
    assert [(event["model"], event["input_tokens"], event["output_tokens"], event["reply"]) for event in streamed] == [
        (call.prompt.model, call.input_tokens, call.output_tokens, call.reply) for call in provider.calls]
