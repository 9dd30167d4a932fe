"""How many bytes of each kind of traffic one core decodes and redacts in a second of CPU time.

The sink drops what it gets, so the disk is not in these figures. Rates count plain bytes.
"""

import base64
import gzip
import hashlib
import json
import random
import struct
import subprocess
import tempfile
import time
from pathlib import Path

from harness.figures import figure, heading, side_by_side
from harness.machine import BUILD, SOURCE

BYTES_A_ROUND = 40_000_000
# Keys in hex and in base64, tokens with one prefix, and passwords that start with words of the code.
SPELLINGS = (lambda noise: noise.hex(), lambda noise: base64.b64encode(noise).decode(),
             lambda noise: "ghp_" + noise.hex()[:36],
             lambda noise: ("static", "return", "error", "path", "const")[noise[0] % 5] + f"-{noise.hex()[:8]}!")
SECRETS = {f"SERVICE{n}_TOKEN": SPELLINGS[n % 4](random.Random(n).randbytes(24)) for n in range(200)}
CODE = "".join(path.read_text() for path in sorted(SOURCE.glob("launcher/**/*.c")))
WORDS = CODE.split()[:4000]
GET = b"GET /file HTTP/1.1\r\nHost: a.test\r\nAccept: */*\r\nAuthorization: Bearer 0\r\n\r\n"


def message(head, body):
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def download(body, more=""):
    return [GET, message("HTTP/1.1 200 OK" + more, body)]


def model_call(request, events):
    stream = "".join(f"event: delta\ndata: {json.dumps(event)}\n\n" for event in events)
    return [message("POST /v1/call HTTP/1.1\r\nHost: a.test", json.dumps(request).encode()),
            message("HTTP/1.1 200 OK", stream.encode())]


def anthropic(turns, words):
    messages = [{"role": ("user", "assistant")[n % 2],
                 "content": [{"type": "text", "text": CODE[n * 500:][:3000]}]}
                for n in range(turns)]
    deltas = [{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": word + " "}}
              for word in words]
    return model_call({"model": "m", "messages": messages}, deltas + [{"type": "message_stop"}])


def tool_results():
    """Enough for a round, since a result that comes again is passed over."""
    def call(numbers):
        results = [{"type": "tool_result", "tool_use_id": str(n), "content": CODE[n * 100:][:50_000]} for n in numbers]
        return model_call({"model": "m", "messages": [{"role": "user", "content": results}]},
                          [{"type": "content_block_stop", "index": 0}, {"type": "message_stop"}])
    count = BYTES_A_ROUND // 50_000
    return call(range(count // 2)) + call(range(count // 2, count))


def chat(words):
    chunks = [{"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "m",
               "choices": [{"index": 0, "delta": {"content": word + " "}, "finish_reason": None}]}
              for word in words]
    last = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return model_call({"model": "m", "messages": []}, chunks + [last])


def http2(body):
    def frame(kind, flags, payload):
        return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, 1) + payload
    data = b"".join(frame(0, 0, body[at:at + 16384]) for at in range(0, len(body), 16384))
    return [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(1, 5, b"\x82\x87\x84"),
            frame(1, 4, b"\x88") + data + frame(0, 1, b"")]


def websocket(words):
    def frame(value):
        payload = json.dumps(value).encode()
        return b"\x81\x7e" + struct.pack(">H", len(payload)) + payload
    upgrade = "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
    deltas = [{"type": "response.output_text.delta", "item_id": "msg_" + "0" * 50, "output_index": 0,
               "content_index": 0, "sequence_number": n, "delta": word + " "} for n, word in enumerate(words)]
    return [f"GET / HTTP/1.1{upgrade}".encode(), f"HTTP/1.1 101 Switching{upgrade}".encode(),
            frame({"type": "response.create", "model": "m", "input": "Go"}),
            b"".join(map(frame, deltas + [{"type": "response.completed"}]))]


def replay(rounds, files):
    return subprocess.run([BUILD / "tests/replay_connection", str(rounds), *files], env=SECRETS, check=True,
                          capture_output=True).stdout


def decoding(folder, parts, plain_bytes=None):
    files = [Path(tempfile.mkstemp(dir=folder)[1]) for _ in parts]
    for file, part in zip(files, parts):
        file.write_bytes(part)
    events = [json.loads(line) for line in replay(0, files).splitlines()]
    assert events and not any(event["type"] == "gap" or "incomplete" in event for event in events)
    size = plain_bytes or sum(map(len, parts))
    rounds = min(BYTES_A_ROUND // size + 1, 20_000)
    return lambda: rounds * size / float(replay(rounds, files)) / 1e6


def hashing(data):
    started = time.process_time()
    hashlib.md5(data).digest()
    return len(data) / (time.process_time() - started) / 1e6


def main():
    text, noise = (CODE * 20).encode(), random.Random(0).randbytes(8_000_000)
    gzipped = download(gzip.compress(text), "\r\nContent-Encoding: gzip")
    with tempfile.TemporaryDirectory() as folder:
        rates = side_by_side(5, **{
            "MD5, for scale": lambda: hashing(noise),
            "a download of random bytes": decoding(folder, download(noise)),
            "a download of source code": decoding(folder, download(text)),
            "a download of hashes in hex": decoding(folder, download(noise[:4_000_000].hex("\n", 32).encode())),
            "source code over HTTP/2": decoding(folder, http2(text)),
            "source code with gzip": decoding(folder, gzipped, len(text)),
            "a model call with a long conversation": decoding(folder, anthropic(151, WORDS[:100])),
            "model calls that hold only new tool results": decoding(folder, tool_results()),
            "a Messages stream, a word an event": decoding(folder, anthropic(1, WORDS)),
            "a Chat Completions stream, a word an event": decoding(folder, chat(WORDS)),
            "a WebSocket stream, a word a message": decoding(folder, websocket(WORDS)),
            "requests with 4 kB answers": decoding(folder, download(text[:4000])),
        })
    heading(f"Decoding and redaction on one core, with {len(SECRETS)} known secrets")
    for name, rate in rates.items():
        figure(name, rate, "MB/s", at_least=None if name.startswith("MD5") else 100)


if __name__ == "__main__":
    main()
