"""What the broker adds to a stream, a download and a request, and what it holds in memory.

The same client runs bare and in a jail with --broker-env, in rounds that take turns; a figure compares the
medians. The server is nginx on loopback with TLS 1.3, but for the streams, which are a Python server's and look
like a model's. The record is on, with bodies, as it is by default. mitmproxy is a reverse proxy that sets the same
header, and keeps no record. Memory is the broker's peak VmHWM, with its libraries.
"""

import json
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

from broker.support import TOKEN, WITH_TOKEN, broker_pid
from harness import authority
from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.internet import Internet
from harness.machine import private_machine, wait_until
from harness.servers import Response

NAME, MODEL = "bench.test", "model.test"
FLAGS = ["-q", "--broker-env", f"SERVICE_TOKEN={NAME},{MODEL}"]
BEARER = '-H "Authorization: Bearer $SERVICE_TOKEN"'
MITMPROXY_PORT = 8882
DOWNLOAD_BYTES = 256 << 20
STREAMS = 200

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ }}
http {{
    access_log off; keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:443 ssl; ssl_protocols TLSv1.3; ssl_certificate {0}; ssl_certificate_key {1};
        location / {{ root {2}; }}
        location /small {{ return 200 '{{"ok": true}}'; }}
    }}
}}
"""

STREAM_CLIENT = f"""
import http.client, json, os, statistics, sys, time
def ask(path):
    connection = http.client.HTTPSConnection("{MODEL}", context=context)
    connection.request("POST", path, json.dumps({{"model": "m", "stream": True, "messages": []}}),
                       {{"authorization": "Bearer " + os.environ["SERVICE_TOKEN"], "content-type": "application/json"}})
    return connection.getresponse()
context = http.client.ssl.create_default_context()
if sys.argv[1] == "delay":
    delays = [time.monotonic() - json.loads(line[5:])["sent"] for line in ask("/v1/messages") if line.strip()]
    print(statistics.median(delays))
else:
    streams = [ask("/v1/messages?held") for _ in range({STREAMS})]
    print(len([stream.readline() for stream in streams for _ in range(200)]), flush=True)
    input()
"""


def stream(request, done):
    def events():
        for _ in range(100):
            yield "data: " + json.dumps({"type": "content_block_delta", "index": 0, "sent": time.monotonic(),
                                         "delta": {"type": "text_delta", "text": "A few more words. "}}) + "\n\n"
            time.sleep(0.003)
        if request.path.endswith("held"):
            done.wait()
    return Response(events(), headers={"content-type": "text/event-stream"})


def measured(account, command, *flags, read=float):
    def measure():
        options = dict(status=0, env=WITH_TOKEN)
        return read((account.jail(command, *flags, **options) if flags else account.run(command, **options)).stdout)
    return measure


def streams(account, internet):
    done = threading.Event()
    internet.https(MODEL, lambda request: stream(request, done))
    heading("A stream of server-sent events")
    command = ["python3", "-c", STREAM_CLIENT, "delay"]
    delays = side_by_side(5, bare=measured(account, command), broker=measured(account, command, *FLAGS))
    figure(f"added to an event (direct: {delays['bare'] * 1000:.3f})", (delays["broker"] - delays["bare"]) * 1000, "ms",
           at_most=1)

    jail = account.start_jail([*command[:-1], "hold"], *FLAGS, env=WITH_TOKEN, stdin=subprocess.PIPE)
    assert int(jail.stdout.readline()) == STREAMS * 200
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{broker_pid(account)}/status").read_text())[1]
    figure(f"the broker's memory with {STREAMS} streams", int(peak) / 1024, "MiB", at_most=30)
    done.set()
    jail.communicate("\n")


def download(account):
    heading("A download of 256 MiB with curl, as a share of the direct rate")
    account.write("large", os.urandom(DOWNLOAD_BYTES))
    command = f"curl -sSf -o /dev/null -w '%{{time_total}} %{{time_starttransfer}}' {BEARER} https://{NAME}/large"

    def transfer_time(output):
        total, first_byte = map(float, output.split())
        return total - first_byte
    times = side_by_side(9, bare=measured(account, command, read=transfer_time),
                         broker=measured(account, command, *FLAGS, read=transfer_time))
    figure(f"through the broker (direct: {DOWNLOAD_BYTES / times['bare'] / 2**20:.0f} MiB/s)",
           times["bare"] / times["broker"], at_least=0.5)


def requests(account):
    def rate(port, *flags):
        def read(output):
            assert "Non-2xx" not in output, output
            return float(re.search(r"Requests/sec:\s*(\S+)", output)[1])
        return measured(account, f"curl -sk https://{NAME}:{port}/small; "
                        f"wrk -t1 -c8 -d1s {BEARER} https://{NAME}:{port}/small", *flags, read=read)

    heading("Requests a second, on 8 connections that are kept open")
    account.start(["mitmdump", "-q", "--ssl-insecure", "--listen-host", "127.0.0.1", "-p", MITMPROXY_PORT, "--mode",
                   f"reverse:https://{NAME}", "--modify-headers", f"|~q|Authorization|Bearer {TOKEN}"],
                  stdout=subprocess.DEVNULL)
    await_port(MITMPROXY_PORT)
    rates = side_by_side(3, bare=rate(443), broker=rate(443, *FLAGS), mitmproxy=rate(MITMPROXY_PORT))
    for name, value in rates.items():
        figure(name, value, "/s")
    figure("broker / mitmproxy", rates["broker"] / rates["mitmproxy"], at_least=5)


def launch(account):
    def timed(*flags):
        return lambda: seconds(lambda: account.jail(["true"], *flags, env=WITH_TOKEN, status=0))

    heading("A launch")
    times = side_by_side(15, plain=timed("-q"), broker=timed(*FLAGS))
    figure("added by the broker", (times["broker"] - times["plain"]) * 1000, "ms")


def await_port(port):
    wait_until(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0, f"a server on port {port}")


def main():
    with private_machine() as scratch, Account(scratch) as account, Account(scratch, user="root") as root, \
            Internet(scratch) as internet:
        with Path("/etc/hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {NAME}\n")
        settings = root.write("nginx.conf", NGINX.format(*authority.certificate(scratch, (NAME,), ()),
                                                         account.workspace))
        root.start(["/usr/sbin/nginx", "-p", root.workspace, "-c", settings], stderr=None)
        await_port(443)
        streams(account, internet)
        download(account)
        requests(account)
        launch(account)


if __name__ == "__main__":
    main()
