"""What the gate's tests share."""

import shutil
import socket
import ssl
import textwrap

from harness.machine import BIN, CACHE, wait_until

PRELUDE = """
import errno, os, select, signal, socket, subprocess, sys, threading, time

def outcome(action, *arguments, **options):
    try:
        action(*arguments, **options)
        return "ok"
    except OSError as error:
        return errno.errorcode.get(error.errno, type(error).__name__)

def reach(host, port):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as client:
        return outcome(client.connect, (host, port))

def reach_unix(path, kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_UNIX, kind) as client:
        return outcome(client.connect, path)

def talk(host, port, *pieces, pause=0.02):
    "Sends the pieces as separate segments, and returns all that comes back, or the error's name."
    try:
        with socket.create_connection((host, port)) as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for piece in pieces:
                client.sendall(piece)
                time.sleep(pause)
            client.shutdown(socket.SHUT_WR)
            return client.makefile("rb").read()
    except OSError as error:
        return "reset" if error.errno in (errno.ECONNRESET, errno.EPIPE, errno.ENOTCONN) else repr(error)
"""


def python(script):
    """The command for a script, which may use the functions above."""
    return ["/usr/bin/python3", "-I", "-S", "-u", "-c", PRELUDE + textwrap.dedent(script)]


def printed(account, script, *flags, **options):
    """The words that a script prints in a jail."""
    return account.jail(python(script), *flags, status=0, **options).stdout.split()


def printed_unconfined(account, script):
    return account.run(python(script), status=0).stdout.split()


def stage_node():
    """Puts node where every account finds it. False if there is none."""
    node = shutil.which("node", path=f"{CACHE}/agents/node/bin:/usr/local/bin:/usr/bin")
    if node and not (BIN / "node").exists():
        shutil.copy(node, BIN / "node")
    return bool(node)


def allow(*hosts):
    return [word for host in hosts for word in ("--allow-host", host)]


def curl(*arguments):
    return ["env", "-i", "curl", "-sS", "--max-time", "50", *arguments]


def total(events):
    """How many calls the events stand for."""
    return sum(event.get("count", 1) for event in events)


def wait_for_close(server, count=1):
    wait_until(lambda: sum(c.finished for c in server.connections) >= count, "the server's connections to end")


def client_hello(name):
    outgoing = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        context.wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError:
        pass
    return outgoing.read()


def unix_listener(path, kind=socket.SOCK_STREAM):
    """A stand-in for another program's service, open to every user. A path may start with NUL."""
    listener = socket.socket(socket.AF_UNIX, kind)
    listener.bind(str(path))
    if not str(path).startswith("\0"):
        path.chmod(0o777)
    if kind != socket.SOCK_DGRAM:
        listener.listen(4096)
    listener.setblocking(False)
    return listener


def arrivals(listener):
    """Accepts what is waiting at a non-blocking listener, and counts it."""
    count = 0
    try:
        while True:
            listener.accept()[0].close()
            count += 1
    except BlockingIOError:
        return count
