"""Addresses that many hosts share, and proxies."""

import hashlib
import os
import socket
from pathlib import Path

import pytest

from gate.support import allow, client_hello, curl, printed, python, wait_for_close
from harness.account import PATIENCE
from harness.internet import SILENT_ADDRESS
from harness.machine import wait_until
from harness.servers import Response, echo, in_background

SHARED = ["good.test", "other.test"]
GOOD = allow("good.test")


def request(host, *headers, line="GET / HTTP/1.1"):
    return "\r\n".join([line, f"Host: {host}", *headers, "", ""]).encode()


def in_records(hello, size):
    message = hello[5:]
    pieces = [message[start:start + size] for start in range(0, len(message), size)]
    return b"".join(hello[:3] + len(piece).to_bytes(2, "big") + piece for piece in pieces)


@pytest.mark.kernel
def test_another_hosts_name_is_refused_before_the_server_hears_of_it(user, internet):
    secure, plain = internet.https(SHARED), internet.http(SHARED)
    attempts = [curl("--connect-to", "other.test:443:good.test:443", "https://other.test/"),
                curl("-H", "Host: other.test", "http://good.test/")]
    for attempt in attempts:
        result = user.jail(attempt, *GOOD)
        assert result.returncode != 0 and "--allow-host other.test" in result.stderr
        assert [(e["host"], e["verdict"]) for e in user.events(type="connect", proto="tcp")] == [("other.test", "deny")]
    assert not secure.connections and not plain.connections
    for attempt in attempts:
        user.run(attempt, status=0)


@pytest.mark.parametrize("port, opening", [
    (443, client_hello(None)), (443, b"SSH-2.0-client\r\n"), (443, client_hello("good.test")[:100]),
    (443, client_hello("elsewhere.test")), (80, b"GET / HTTP/1.0\r\n\r\n"),
    (80, request("good.test", "Host: other.test")), (80, request("good.test", line="GET http://other.test/ HTTP/1.1")),
    (80, request("good.test", line="CONNECT good.test:22 HTTP/1.1")),
], ids=["no-sni", "ssh", "cut-short", "allowed-at-another-address", "no-host", "two-hosts", "url", "connect"])
def test_no_name_no_passage(account, internet, port, opening):
    server = internet.tcp(SHARED, port)
    flags = allow("good.test", "elsewhere.test")
    assert printed(account, f"print(talk('good.test', {port}, {opening}))", *flags) == ["reset"]
    assert not server.connections
    assert account.events(type="connect", verdict="deny", port=port)


@pytest.mark.parametrize("name, passes", [("good.test", True), ("GOOD.Test.", True), ("other.test", False)])
def test_a_hello_may_be_split_over_records_and_segments(account, internet, name, passes):
    internet.tcp(SHARED, 443)
    stream = in_records(client_hello(name), 3)
    pieces = [stream[start:start + 97] for start in range(0, len(stream), 97)]
    script = f"print(talk('good.test', 443, *{pieces}, pause=0.002) == {stream})"
    assert printed(account, script, *GOOD) == [str(passes)]


def test_every_request_of_a_connection_is_checked(account, internet):
    server = internet.http(SHARED)
    hidden = request("other.test")
    allowed = [request("good.test", f"Content-Length: {len(hidden)}", line="POST / HTTP/1.1") + hidden,
               request("good.test", "Transfer-Encoding: chunked", line="POST / HTTP/1.1")
               + b"%x\r\n%s\r\n0\r\n\r\n" % (len(hidden), hidden)]
    assert printed(account, f"print(talk('good.test', 80, *{allowed}).count(b'200 OK'))", *GOOD) == ["2"]
    for before in (*allowed, request("good.test", "Upgrade: websocket")):
        assert printed(account, f"print(talk('good.test', 80, {before + hidden}))", *GOOD) == ["reset"]
    assert {seen.headers["host"] for seen in server.requests} == {"good.test"}


def test_an_upgraded_connection_carries_anything(account, internet):
    internet.http("good.test", lambda _: Response(status=101, then=echo))
    script = f"print(talk('good.test', 80, {request('good.test', 'Upgrade: websocket') + bytes(9)}).endswith(bytes(9)))"
    assert printed(account, script, *GOOD) == ["True"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_large_transfers_arrive_whole(user, internet, scheme):
    content = os.urandom(24 << 20)
    getattr(internet, scheme)("good.test", lambda seen: seen.body)
    user.write("content", content)
    result = user.jail(f"curl -sS --data-binary @content {scheme}://good.test/ | (sleep 0.2; sha256sum)", *GOOD)
    assert result.stdout.split()[0] == hashlib.sha256(content).hexdigest()


def test_stalled_downloads_do_not_use_up_the_users_pipes(account, internet):
    content = os.urandom(6 << 20)
    server = internet.http("good.test", lambda _: content)
    jail = account.start_jail(python(f"""
        import hashlib
        clients = [socket.create_connection(("good.test", 80)) for _ in range(24)]
        for client in clients:
            client.sendall({request("good.test")})
            client.shutdown(socket.SHUT_WR)
            client.recv(1, socket.MSG_PEEK)
        print("stalled")
        input()
        bodies = (client.makefile("rb").read()[-{len(content)}:] for client in reversed(clients))
        print(*{{hashlib.sha256(body).hexdigest() for body in bodies}})
    """), *GOOD, stdin=-1)

    def pipes():
        return len({file.stat().st_ino for file in Path(f"/proc/{jail.pid}/fd").iterdir() if file.is_fifo()})

    assert jail.stdout.readline() == "stalled\n" and len(server.connections) == 24
    assert wait_until(lambda: (count := pipes()) >= 16 and count, "the pipes to fill") < 24
    assert jail.communicate("\n", timeout=60 * PATIENCE)[0].split() == [hashlib.sha256(content).hexdigest()]


def test_the_last_bytes_of_a_command_are_delivered(user, internet):
    def read_all(connection):
        while connection.recv():
            pass

    server = internet.tcp("good.test", 443, read_all)
    hello = client_hello("good.test")
    printed(user, f"socket.create_connection(('good.test', 443)).sendall({hello} + bytes(3 << 20)); os._exit(0)", *GOOD)
    wait_for_close(server)
    assert len(server.received) == len(hello) + (3 << 20)


def test_the_client_sees_its_real_peer(user, internet):
    internet.https("good.test")
    addresses = internet.name("good.test")
    result = user.jail("for v in 4 6; do curl -sS -$v -o /dev/null -w '%{remote_ip} ' https://good.test/; done", *GOOD)
    assert result.stdout.split() == addresses
    assert [event["addr"] for event in user.events(type="connect", relayed=True)] == addresses
    script = "client = socket.create_connection(('good.test', 443)); print(client.getpeername()[0])"
    assert printed(user, script, *GOOD)[0] in addresses


@pytest.mark.parametrize("dead", ["203.0.113.200", SILENT_ADDRESS], ids=["refusing", "silent"])
def test_the_relay_tries_the_other_addresses_of_a_name(account, internet, dead):
    server = internet.http("203.0.113.201")
    internet.name("good.test", dead, server.address)
    script = f"socket.gethostbyname('good.test'); print(b'200 OK' in talk('{dead}', 80, {request('good.test')}))"
    assert printed(account, script, *GOOD) == ["True"]
    assert account.events(type="connect", proto="tcp")[0]["addr"] == server.address


def test_an_unreachable_server_is_an_error_in_the_record(account, internet):
    internet.name("good.test")
    assert account.jail(curl("https://good.test/"), *GOOD).returncode != 0
    event, = account.events(type="connect", proto="tcp")
    assert (event["verdict"], event["error"]) == ("allow", "Connection refused")


def test_only_the_gate_opens_the_relay(account, internet):
    server = internet.http("good.test")
    jail = account.start_jail("curl -s http://good.test/; read", *GOOD, stdin=-1)
    assert jail.stdout.readline() == "ok\n"
    listening = account.run(["ss", "-Hltn", "src 127.0.0.1 or src [::1]"], status=0).stdout
    host, _, port = listening.split()[3].rpartition(":")
    with socket.create_connection((host.strip("[]"), port), timeout=30) as stranger, pytest.raises(OSError):
        stranger.sendall(request("good.test"))
        if not stranger.recv(100):
            raise ConnectionResetError
    assert len(server.connections) == 1


@pytest.fixture
def proxy(internet):
    """A company's proxy, which wants a password for the host locked.test."""
    def tunnel(target, connection):
        def copy_back():
            while data := far.recv(65536):
                connection.sendall(data)

        host, _, port = target.rpartition(":")
        with socket.create_connection((internet.name(host)[0], port)) as far:
            copying = in_background(copy_back)
            while data := connection.recv():
                far.sendall(data)
            far.shutdown(socket.SHUT_WR)
            copying.join()

    def respond(seen):
        if seen.method != "CONNECT":
            return "from the proxy\n"
        if seen.path.startswith("locked.test"):
            return Response("password, please", 407)
        return Response(then=lambda connection: tunnel(seen.path, connection))

    return internet.http("proxy.test", respond, port=3128)


PROXY = {"HTTPS_PROXY": "http://proxy.test:3128", "http_proxy": "http://proxy.test:3128"}


def test_host_rules_apply_behind_the_users_proxy(user, internet, proxy):
    internet.https(SHARED)
    assert user.jail("curl -sS https://good.test/ http://good.test/", *GOOD, env=PROXY).stdout == "ok\nfrom the proxy\n"
    assert [(e["host"], e["port"], e["proxy"]) for e in user.events(type="connect", verdict="allow")] == [
        ("good.test", 443, "proxy.test:3128"), ("good.test", 80, "proxy.test:3128")]

    for url in ("https://other.test/", "http://other.test/", "https://good.test:8443/"):
        assert user.jail(["curl", url], *GOOD, env=PROXY).returncode != 0
        assert user.events(type="connect", verdict="deny")
    assert [seen.path for seen in proxy.requests] == ["good.test:443", "http://good.test/"]
    user.run(["curl", "https://other.test/"], env=PROXY, status=0)


@pytest.mark.parametrize("scheme", ["https", "socks5h"])
def test_another_kind_of_proxy_is_refused_with_the_reason(account, proxy, scheme):
    result = account.jail(["curl", "https://good.test/"], *GOOD, env={"HTTPS_PROXY": f"{scheme}://proxy.test:3128"})
    assert result.returncode != 0 and "not TLS or SOCKS" in result.stderr
    assert not proxy.connections


def connect_to(target):
    return request(target, line=f"CONNECT {target} HTTP/1.1")


@pytest.mark.parametrize("stream", [
    request("good.test", line="GET http://good.test/ HTTP/1.1") + connect_to("other.test:443"),
    connect_to("locked.test:443") + connect_to("other.test:443"),
    connect_to("good.test:443") + client_hello("other.test"),
    connect_to("proxy.test:3128") + connect_to("other.test:443"),
], ids=["after-a-request", "after-a-challenge", "inside-a-tunnel", "through-itself"])
def test_a_proxy_connection_cannot_be_reused_for_another_host(account, internet, proxy, stream):
    server = internet.tcp(SHARED, 443)
    flags = allow("good.test", "locked.test")
    assert printed(account, f"print(talk('proxy.test', 3128, {stream}))", *flags, env=PROXY) == ["reset"]
    assert b"other.test" not in proxy.received + server.received
    assert account.events(type="connect", verdict="deny")
