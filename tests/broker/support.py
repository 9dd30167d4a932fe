"""What the broker's tests share: a made-up token, raw requests from inside a jail, and a search for secrets."""

import json
import re
import socket
import time
import sys

from agents.model.provider import Provider
from harness.servers import Response, in_background

HOST = "api.example.test"
TOKEN = "made-up-5c1f9e3a7b0d2648/+x"
PLACEHOLDER = re.compile(r"agentjail-placeholder-[0-9a-f]{16}")
BOUND = ("--broker-env", f"SERVICE_TOKEN={HOST}")
WITH_TOKEN = {"SERVICE_TOKEN": TOKEN}
BEARER = '-H "Authorization: Bearer $SERVICE_TOKEN"'

# Sends each request of a list on a connection of its own, and prints all that comes back on each.
RAW_CLIENT = """
import json, os, socket, ssl, sys
host, variable, requests = json.load(sys.stdin)
context, answers = ssl.create_default_context(), []
for request in requests:
    with context.wrap_socket(socket.create_connection((host, 443)), server_hostname=host) as stream:
        stream.sendall(request.replace("$TOKEN", os.environ.get(variable, "")).encode("latin-1"))
        answers.append(b"".join(iter(lambda: stream.recv(65536), b"")).decode("latin-1"))
print(json.dumps(answers))
"""

# Prints each place that this process can read and that holds one of the secrets. They come reversed, so that
# the search does not find its own arguments.
SEARCH = """
import os, sys
secrets = [word[::-1].encode() for word in sys.argv[1:]]
def search(path):
    try:
        if os.path.isfile(path):
            with open(path, "rb") as file:
                content = file.read(1 << 24)
            if any(secret in content for secret in secrets):
                print("FOUND", path)
    except OSError:
        pass
home = os.environ["HOME"]
known = [f"{home}/{name}" for name in (".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json",
                                      ".git-credentials", ".npmrc")]
moved = [os.environ[name] for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME") if name in os.environ]
for root in (home, os.getcwd(), os.environ.get("TMPDIR", "/tmp"), "/dev/shm", *moved):
    for folder, _, names in os.walk(root, followlinks=root in moved):
        known += [os.path.join(folder, name) for name in names]
for pid in filter(str.isdigit, os.listdir("/proc")):
    known += [f"/proc/{pid}/environ", f"/proc/{pid}/cmdline", *(f"/proc/{pid}/fd/{fd}" for fd in range(3, 32))]
for path in known:
    search(path)
print("searched")
"""


def search_command(account, *secrets):
    """A shell command that prints "FOUND" for each readable place with a secret, and then "searched"."""
    script = account.write("search.py", SEARCH)
    return f"python3 {script} " + " ".join(f"'{secret[::-1]}'" for secret in secrets)


def send_raw(account, requests, *flags, host=HOST, env=WITH_TOKEN, variable="SERVICE_TOKEN"):
    result = account.jail([sys.executable, "-c", RAW_CLIENT], *flags, env=env,
                          input=json.dumps([host, variable, requests]), status=0)
    return json.loads(result.stdout)


def request(target="/", *headers, method="GET", body="", host=HOST):
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", "Connection: close", *headers, "", body])


def status_of(answer):
    return int(answer.split()[1])


def guarded(request):
    """A server that wants the token."""
    return "welcome\n" if request.headers.get("authorization") == f"Bearer {TOKEN}" else Response("who?\n", 401)


class GuardedProvider(Provider):
    """Answers 401 unless is_valid(credential)."""

    def __init__(self, internet, is_valid, *script, **options):
        self._is_valid = is_valid
        super().__init__(internet, *script, **options)

    def respond(self, request):
        fields = (request.headers.get(name, "") for name in ("authorization", "x-api-key", "x-goog-api-key"))
        if any(self._is_valid(field.rpartition(" ")[2]) for field in fields):
            return super().respond(request)
        return Response('{"error": {"type": "authentication_error", "message": "expired"}}', 401,
                        {"content-type": "application/json"})


def stored(account):
    """All the bytes of the last run's folder."""
    return b"".join(file.read_bytes() for file in account.last_run().rglob("*") if file.is_file())


def broker_pid(account):
    pids = [pid for file in account.cgroup.rglob("cgroup.procs") for pid in file.read_text().split()]
    return next(int(pid) for pid in pids if open(f"/proc/{pid}/comm").read().startswith("agentjail-broke"))


def start_proxy(internet, is_halting=False):
    """A company's proxy. Its `variables` send a client through it. A halting one sends its answer in two parts."""
    def tunnel(target, connection):
        def copy_back():
            while data := far.recv(65536):
                connection.sendall(data)
            connection.socket.shutdown(socket.SHUT_WR)

        host, _, port = target.rpartition(":")
        with socket.create_connection((internet.name(host)[0], port)) as far:
            copying = in_background(copy_back)
            while data := connection.recv():
                far.sendall(data)
            far.shutdown(socket.SHUT_WR)
            copying.join()

    def respond(request):
        if request.headers.get("proxy-authorization") != "Basic bWU6cEBzcw==":
            return Response(status=407)
        if is_halting:
            # The usual status line then ends this header.
            request.connection.sendall(b"HTTP/1.1 200 OK\r\nvia: ")
            time.sleep(0.2)
        return Response(then=lambda connection: tunnel(request.path, connection))

    server = internet.http("proxy.test", respond, port=3128)
    server.variables = dict.fromkeys(("HTTPS_PROXY", "http_proxy"), "http://me:p%40ss@proxy.test:3128")
    return server
