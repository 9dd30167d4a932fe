"""The providers' hosts on the stand-in internet, answering from a script."""

import itertools
import json
import re
import time
import zlib

import zstandard

from agents.model import anthropic, chat, code_assist, gemini, responses, websocket
from agents.model.calls import ModelCall, ToolCall
from harness.servers import Response

HOSTS = ("api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com",
         "cloudcode-pa.googleapis.com", "api.deepseek.com")
# The wire format of each path.
APIS = {r".*/messages": anthropic, r".*/responses": responses, r".*/chat/completions": chat,
        r".*/models/.*[gG]enerateContent": gemini, r"/v1internal:.*[gG]enerateContent": code_assist}
# Other paths that an agent can't start without.
FIXED_ANSWERS = {
    "/v1internal:loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "one"},
    "/backend-api/wham/accounts/check": {"accounts": [
        {"id": "account", "plan_type": "pro", "workspace_backend_origin": "https://chatgpt.com",
         "account_routing_override": "NO_CONSTRAINT"}]},
}
FINAL_REPLY = "The script is finished ✓"


def _arguments(tool, command):
    if tool == "exec":
        return f"text((await tools.exec_command({json.dumps(_arguments('exec_command', command))})).output);"
    if tool == "exec_command":
        # Codex otherwise hands back a command that is still running after ten seconds.
        return {"cmd": command, "yield_time_ms": 30000}
    if tool == "run_commands":
        return {"commands": [command]}
    return {"command": command, "description": "A step of the script"}


def _server_sent_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def _gzip(pieces):
    packer = zlib.compressobj(wbits=31)
    yield from (packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH) for piece in pieces)
    yield packer.flush()


def _decompressed(request):
    if request.headers.get("content-encoding") == "zstd":
        return zstandard.ZstdDecompressor().decompressobj().decompress(request.body)
    if request.headers.get("content-encoding") == "gzip":
        return zlib.decompress(request.body, wbits=31)
    return request.body


class Provider:
    """Each step of the script is a shell command for the agent to run, or a list of them to run at once.
    A tuple is the name and the arguments of another tool.

    `transport` is the best on offer: WebSocket, HTTP/2 or HTTP/1.1. Each answer takes `delay` seconds.
    """

    def __init__(self, internet, *script, transport="WebSocket", delay=0, hosts=HOSTS, gzip=False):
        self.calls = []
        self._transport, self._delay, self._gzip = transport, delay, gzip
        self._numbers = itertools.count(1)
        self.play(*script)
        self.servers = {host: internet.https(host, self.respond, http2=transport != "HTTP/1.1")
                        for host in hosts}

    def play(self, *script):
        """Starts over with another script."""
        self._steps = [{f"call_{next(self._numbers):04}": command
                        for command in ([step] if isinstance(step, (str, tuple)) else step)} for step in script]
        self._results = {}

    @property
    def requests(self):
        return [request for server in self.servers.values() for request in server.requests]

    @property
    def tool_calls(self):
        return [tool for call in self.calls for tool in call.tool_calls]

    @property
    def outputs(self):
        """What the agent reported for each command, in the script's order; None where it has not."""
        return [self._results.get(call_id) for step in self._steps for call_id in step]

    def _next_step(self, tool):
        step = next((step for step in self._steps if not step.keys() <= self._results.keys()), {})
        return [ToolCall(name, command[0], None, command[1]) if isinstance(command, tuple)
                else ToolCall(name, tool, command, _arguments(tool, command))
                for name, command in step.items()]

    def _decide(self, transport, prompt, body):
        self._results.update(prompt.results)
        tools, reply = [], prompt.reply
        if reply is None:
            tools = self._next_step(prompt.shell_tool) if prompt.shell_tool else []
            reply = "The next step…" if tools else FINAL_REPLY if prompt.shell_tool else "A side remark"
            if prompt.final_tool and not tools:
                tools = [ToolCall("call_final", prompt.final_tool, "", {"summary": reply, "verified": True})]
        call = ModelCall(next(self._numbers), transport, prompt, reply, tools, body)
        self.calls.append(call)
        time.sleep(self._delay)
        return call

    def _answer_message(self, message):
        document = json.loads(message)
        prompt = responses.read(document, "")
        # A request that continues a response does not repeat the tools.
        for earlier in self.calls:
            if responses.response_id(earlier) == document.get("previous_response_id"):
                prompt.shell_tool = prompt.shell_tool or earlier.prompt.shell_tool
        call = self._decide("WebSocket", prompt, message.encode())
        texts = [json.dumps(event, ensure_ascii=False) for event in responses.events(call)]
        call.response_body = "".join(texts).encode()
        return texts

    def _answer_request(self, request, wire):
        body = _decompressed(request)
        call = self._decide(request.version, wire.read(json.loads(body), request.path), body)
        if call.prompt.stream:
            pieces, kind = [_server_sent_event(event) for event in wire.events(call)], "text/event-stream"
        else:
            pieces, kind = [json.dumps(wire.whole(call)).encode()], "application/json"
        call.response_body = b"".join(pieces)
        if self._gzip and "gzip" in request.headers.get("accept-encoding", ""):
            return Response(_gzip(pieces), headers={"content-type": kind, "content-encoding": "gzip"})
        return Response(pieces, headers={"content-type": kind})

    def respond(self, request):
        if request.headers.get("upgrade") == "websocket":
            if self._transport == "WebSocket":
                return websocket.accept(request, self._answer_message)
            return Response(status=426)
        path = request.path.partition("?")[0]
        for pattern, wire in APIS.items():
            if request.method == "POST" and re.fullmatch(pattern, path):
                return self._answer_request(request, wire)
        return Response(json.dumps(FIXED_ANSWERS.get(path, {})), 200 if path in FIXED_ANSWERS else 404,
                        {"content-type": "application/json"})
