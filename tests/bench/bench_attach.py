"""How often TLS capture misses a new process's first request when no gate holds it, and whether it says so.

An observer is attached to a cgroup, in which fresh clients each make one HTTPS request and exit, one after
another. The server is in a network namespace next door, and is dialled by address. It answers at once, which
is the worst case, or starts its handshake 10 ms late, as a nearby one would. A request is missed if the record
has no whole `http` event for it. A miss is unreported if its connection's `tls` event is absent, or is both
decoded and not late. Each client starts with a new observer, so its first run includes the search of its files.
"""

import time

from attach.workload import Site
from harness import authority
from harness.figures import figure, heading
from harness.internet import Internet
from harness.machine import private_machine
from harness.servers import speak_http1

ADDRESS = "203.0.113.9"
PYTHON = ("import http.client as h, ssl, sys;"
          "c = h.HTTPSConnection(sys.argv[1], context=ssl._create_unverified_context());"
          "c.request('GET', '/'); c.getresponse().read()")
NODE = "require('https').get('https://' + process.argv[1], {rejectUnauthorized: false}, r => r.resume())"
# A name, how many runs, and an expression for the workload.
CLIENTS = [
    ("curl", 200, "run('curl', '-sk', 'https://{peer}/')"),
    ("Python", 50, f"run('python3', '-S', '-c', {PYTHON!r}, '{{peer}}')"),
    ("node", 30, f"run('node', '-e', {NODE!r}, '{{peer}}')"),
    ("a fork with no exec", 200, "os.wait() if os.fork() else os._exit(not fetch('{peer}'))"),
]


def serve(internet, port, delay):
    context = authority.server_context(*internet.certificate(ADDRESS), ["http/1.1"])
    requests = []

    def converse(connection):
        time.sleep(delay)
        connection.socket = context.wrap_socket(connection.socket, server_side=True)
        speak_http1(connection, lambda request: requests.append(request) or "ok")

    internet.tcp(ADDRESS, port, converse)
    return requests


def measure(scratch, expression, runs):
    with Site(scratch) as site:
        agent = site.agent()
        run = site.attach("--pid", agent.pid)
        for _ in range(runs):
            agent(expression)
        run.stop()
        whole = {event["conn"] for event in run.events(type="http", status=200) if "incomplete" not in event}
        owned_up = {event["conn"] for event in run.events(type="tls") if not event["decoded"] or event["late"]}
        return runs - len(whole), runs - len(whole | owned_up)


def main():
    with private_machine() as scratch, Internet(scratch) as internet:
        for port, delay in (8001, 0), (8002, 0.01):
            requests, unreported = serve(internet, port, delay), 0
            heading(f"First requests missed by attach, with a handshake that waits {delay * 1000:.0f} ms")
            for name, runs, expression in CLIENTS:
                requests.clear()
                missed, silent = measure(scratch, expression.replace("{peer}", f"{ADDRESS}:{port}"), runs)
                assert len(requests) == runs, f"{name} made {len(requests)} of {runs} requests"
                figure(f"{name}, of {runs}", 100 * missed / runs, "%")
                unreported += silent
            figure("misses that no tls event reports", unreported, at_most=0)


main()
