"""OTLP receivers on loopback: a scripted one that decodes the wire itself, and MLflow, a real one."""

import contextlib
import dataclasses
import gzip
import http.server
import json
import socket
import subprocess
import threading
import urllib.request

import pytest

from harness.machine import CACHE, wait_until

MLFLOW = CACHE / "mlflow/bin/mlflow"


def decode(data):
    """A protobuf message, as a list of values for each field number."""
    fields, at = {}, 0

    def varint():
        nonlocal at
        value = shift = 0
        while True:
            byte, at = data[at], at + 1
            value, shift = value | (byte & 0x7f) << shift, shift + 7
            if byte < 0x80:
                return value

    while at < len(data):
        number, wire_type = divmod(varint(), 8)
        if wire_type == 0:
            value = varint()
        else:
            length = {1: lambda: 8, 2: varint}[wire_type]()
            value, at = data[at:at + length], at + length
            assert len(value) == length
        fields.setdefault(number, []).append(value)
    return fields


def decode_value(data):
    (kind, (value,)), = decode(data).items()
    if kind == 5:
        return [decode_value(item) for item in decode(value)[1]]
    return value.decode() if kind == 1 else value


def decode_attributes(pairs):
    attributes = {decode(pair)[1][0].decode(): decode_value(decode(pair)[2][0]) for pair in pairs}
    assert len(attributes) == len(pairs)
    return attributes


@dataclasses.dataclass
class Span:
    id: str
    parent: str | None
    name: str
    attributes: dict
    failed: bool
    trace: str = ""
    seconds: float = 0


def decode_span(data):
    span = decode(data)
    start, end = (int.from_bytes(span[number][0], "little") for number in (7, 8))
    return Span(span[2][0].hex(), span.get(4, [b""])[0].hex() or None, span[5][0].decode(),
                decode_attributes(span.get(9, [])), 15 in span, span[1][0].hex(), (end - start) / 1e9)


def lineage(spans, text):
    """The names from the root down to the one span whose name holds `text`."""
    by_id = {span.id: span for span in spans}
    chain = [span for span in spans if text in span.name]
    assert len(chain) == 1, [span.name for span in spans]
    while chain[0].parent:
        chain.insert(0, by_id[chain[0].parent])
    return [span.name for span in chain]


class Receiver(http.server.ThreadingHTTPServer):
    """Gives each of `answers`, a (status, headers, body), and then accepts everything."""

    def __init__(self, *answers):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self.batches, self.resource = list(answers), [], [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def spans(self):
        return [span for batch in self.batches for span in batch]

    def accept(self, body):
        resource_spans = decode(decode(body)[1][0])
        self.resource = decode_attributes(decode(resource_spans[1][0])[1])
        self.batches.append([decode_span(span) for span in decode(resource_spans[2][0])[2]])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.headers["Content-Encoding"] == "gzip":
                self.body = gzip.decompress(self.body)
            self.server.requests.append(self)
            status, headers, body = self.server.answers.pop(0) if self.server.answers else (200, {}, b"")
            if status is None:
                return
            if status == 200:
                self.server.accept(self.body)
            self.send_response(status)
            for name, value in {"Content-Type": "application/x-protobuf", "Content-Length": len(body),
                                **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass


class MLflow:
    """Export with `env`; then `spans()` is what its own API says that it stored."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
                    "OTEL_EXPORTER_OTLP_HEADERS": "x-mlflow-experiment-id=0",
                    "OTEL_EXPORTER_OTLP_TIMEOUT": "120000"}

    def ask(self, path, body=None):
        request = urllib.request.Request(self.url + path, body and json.dumps(body).encode(),
                                         {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request,
                                                                               timeout=120) as response:
            return response.read()

    def is_up(self):
        with contextlib.suppress(OSError):
            return self.ask("/health")

    def trace(self):
        location = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
        found, = json.loads(self.ask("/api/3.0/mlflow/traces/search", {"locations": [location]}))["traces"]
        return json.loads(self.ask(f"/api/3.0/mlflow/traces/get?trace_id={found['trace_id']}"))["trace"]

    def spans(self):
        return [Span(span["span_id"], span.get("parent_span_id"), span["name"],
                     {pair["key"]: next(iter(pair["value"].values())) for pair in span["attributes"]},
                     span["status"].get("code") == "STATUS_CODE_ERROR") for span in self.trace()["spans"]]


@contextlib.contextmanager
def real_receiver(account):
    """It runs as the account, and so ends with it."""
    if not MLFLOW.exists():
        pytest.skip("needs MLflow, which scripts/test --full installs where there is micromamba")
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        receiver = MLflow(port := reserved.getsockname()[1])
    folder = account.mkdir("~/mlflow")
    with open(folder / "log", "w") as log:
        server = account.start(
            [MLFLOW, "server", "--port", port, "--workers", 1, "--backend-store-uri", "sqlite:///store.db"],
            env={"PATH": f"{MLFLOW.parent}:/usr/bin:/bin", "MLFLOW_DISABLE_TELEMETRY": "true",
                 "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, cwd=folder, stdout=log,
            stderr=subprocess.STDOUT)
    wait_until(lambda: server.poll() is not None or receiver.is_up(), "MLflow to start", 300)
    assert server.poll() is None, (folder / "log").read_text()
    yield receiver
    server.terminate()
