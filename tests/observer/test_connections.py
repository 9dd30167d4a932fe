"""`connect` events, plain HTTP, and the `tls` event that every TLS connection gets."""

import random
import socket
import ssl

import pytest

from launcher.checks import needs_abi
from observer.support import NO_GATE, Stepped, observed, only, python

pytestmark = pytest.mark.usefixtures("observer")

either_way = pytest.mark.parametrize("gated", [True, False], ids=["gate", "no-gate"])


def allowing(gated, host, port):
    return ["--allow-host", f"{host}:{port}"] if gated else NO_GATE


def body(account, event, which):
    return (account.last_run() / event[f"{which}_body"]).read_bytes()


@either_way
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["ipv4", "ipv6"])
def test_tcp_has_its_four_tuple_and_exact_counts(account, internet, gated, family):
    server = internet.tcp("echo.test", 7000)
    # Without the gate the jail has no resolver.
    address = socket.getaddrinfo("echo.test", 7000, family)[0][4][0]
    pid, cookie, local, local_port = observed(account, python("""
        import os, socket, struct, sys
        with socket.create_connection((sys.argv[1], 7000)) as peer:
            for _ in range(10):
                peer.sendall(bytes(10_000))
                peer.recv(1, socket.MSG_PEEK)
                peer.recv(10_000, socket.MSG_WAITALL)
            cookie, = struct.unpack("Q", peer.getsockopt(socket.SOL_SOCKET, 57, 8))
            print(os.getpid(), cookie, *peer.getsockname()[:2])
        """, address), *allowing(gated, f"[{address}]" if ":" in address else address, 7000)).stdout.split()
    event = only(account.events(type="connect", proto="tcp", source="kernel"))
    assert (event["pid"], event["comm"], event["conn"]) == (int(pid), "python3", cookie)
    assert (event["addr"], event["port"]) == (address, 7000)
    assert (event["local_addr"], event["local_port"]) == (local, int(local_port))
    assert (event["bytes_sent"], event["bytes_received"]) == (100_000, 100_000)
    assert event["duration_us"] > 0 and "verdict" not in event
    assert [other["conn"] for other in account.events(type="connect", proto="tcp")] == [cookie] * (1 + gated)
    assert account.events(type="http") == [] and len(server.connections) == 1


def test_a_relayed_connection_names_the_real_peer_and_the_real_process(account, internet):
    server = internet.http("site.test", lambda request: "hello")
    observed(account, ["curl", "-4sS", "http://site.test/"], "--allow-host", "site.test:80")
    decision, account_of_it = account.events(type="connect", proto="tcp")
    assert (decision["source"], account_of_it["source"]) == ("gate", "kernel")
    for key in ("conn", "pid", "comm", "addr", "port", "host"):
        assert account_of_it[key] == decision[key]
    assert (account_of_it["addr"], account_of_it["port"], account_of_it["relayed"]) == (server.address, 80, True)
    assert account_of_it["bytes_sent"] == len(server.received)
    assert account.events(type="connect", source="kernel") == [account_of_it]


def test_a_connect_that_the_gate_refuses_is_not_doubled(account, internet):
    server = internet.tcp("closed.test", 7000)
    observed(account, f"exec 3<>/dev/tcp/{server.address}/7000", status=1)
    assert [event["source"] for event in account.events(type="connect", proto="tcp")] == ["gate"]


@pytest.mark.parametrize("blocking", [True, False])
def test_a_failed_connect_has_its_error(account, blocking):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        port = unheard.getsockname()[1]
        observed(account, python(f"""
            import socket
            socket.create_connection(("127.0.0.1", {port}), timeout={None if blocking else 30})
            """), *NO_GATE, status=1)
    event = only(account.events(type="connect", proto="tcp"))
    assert (event["port"], event["error"], event["bytes_sent"]) == (port, "Connection refused", 0)


def test_udp_is_counted_for_each_destination(account, internet):
    first, second = internet.udp("one.test", 9001), internet.udp("two.test", 9002)
    profile = account.write("~/udp.ini", "[profile]\nextends = coding\n[net]\nudp = yes\n")
    observed(account, python(f"""
        import socket
        with socket.socket(type=socket.SOCK_DGRAM) as connected, socket.socket(type=socket.SOCK_DGRAM) as loose:
            connected.connect(("{first.address}", 9001))
            connected.send(bytes(100))
            loose.sendto(bytes(10), ("{second.address}", 9002))
            loose.sendmsg([bytes(5), bytes(5)], [], 0, ("{second.address}", 9002))
            loose.sendto(bytes(3), ("{first.address}", 9001))
        """), "-p", profile, *NO_GATE)
    events = account.events(type="connect", proto="udp")
    assert [(event["addr"], event["port"], event["bytes_sent"]) for event in events] == [
        (first.address, 9001, 100), (second.address, 9002, 20), (first.address, 9001, 3)]
    assert len({event["conn"] for event in events}) == 3 and all(event["local_port"] for event in events)


@pytest.mark.kernel
@pytest.mark.parametrize("gated", [True, pytest.param(False, marks=needs_abi(9))], ids=["gate", "no-gate"])
def test_a_unix_connection_is_reported_when_it_closes(account, observer, gated):
    account.write("talk.py", """import socket
with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
    server.bind("inside.sock")
    server.listen()
    client.connect("inside.sock")
    accepted, _ = server.accept()
    client.sendall(b"question")
    accepted.sendall(b"yes")
    client.recv(100)
""")
    jail = Stepped(account, observer, *([] if gated else NO_GATE))
    jail.run("python3 talk.py")
    event = only(jail.wait_for(type="connect", source="kernel"))
    assert (event["proto"], event["comm"]) == ("unix", "python3") and event["path"].endswith("inside.sock")
    assert (event["bytes_sent"], event["bytes_received"]) == (8, 3)
    jail.end()
    assert {other["conn"] for other in jail.events(type="connect") if "inside" in other["path"]} == {event["conn"]}


@either_way
def test_plain_http_is_captured_exactly(account, internet, gated):
    sent, answer = (random.Random(seed).randbytes(700_000) for seed in (1, 2))
    server = internet.http("plain.test", lambda request: answer)
    account.write("upload", sent)
    observed(account, ["curl", "-sS", "-o", "/dev/null", "--data-binary", "@upload", "-H", "Host: plain.test",
                       f"http://{server.address}/path"], *allowing(gated, server.address, 80))
    event = only(account.events(type="http"))
    assert (event["method"], event["scheme"], event["host"], event["path"]) == ("POST", "http", "plain.test", "/path")
    assert (event["status"], event["comm"], event["source"]) == (200, "curl", "kernel")
    assert body(account, event, "request") == sent and body(account, event, "response") == answer
    assert event["conn"] == only(account.events(type="connect", source="kernel", proto="tcp"))["conn"]
    assert account.events(type="tls") == account.events(type="gap") == []


SCATTERED = """
    import os, socket, sys
    peer = socket.create_connection(("plain.test", 80))
    os.write(peer.fileno(), b"P")
    os.writev(peer.fileno(), [b"UT / HTTP/1.1\\r\\n", b"", b"Host: plain.test\\r\\n"])
    peer.sendmsg([b"Content-Length: 6\\r\\n\\r\\n", b"abc"])
    if sys.argv[1] == "sendfile":
        os.sendfile(peer.fileno(), os.open("rest", os.O_RDONLY), 0, 3)
    else:
        peer.sendall(b"def")
    parts, got = [bytearray(3), bytearray(5)], b""
    while not got.endswith(b"answer"):
        count = os.readv(peer.fileno(), parts) if len(got) % 16 else peer.recvmsg_into(parts)[0]
        got += b"".join(parts)[:count]
    """


def test_http_in_scattered_buffers_is_put_together(account, internet):
    internet.http("plain.test", lambda request: "the answer")
    observed(account, python(SCATTERED, "send"), "--allow-host", "plain.test:80")
    event = only(account.events(type="http"))
    assert (body(account, event, "request"), body(account, event, "response")) == (b"abcdef", b"the answer")


def test_bytes_that_bypass_memory_are_an_exact_gap(account, internet):
    server = internet.http("plain.test", lambda request: "the answer")
    account.write("rest", "def")
    observed(account, python(SCATTERED, "sendfile"), "--allow-host", "plain.test:80")
    assert only(account.events(type="gap"))["bytes"] == 3
    assert only(account.events(type="connect", source="kernel"))["bytes_sent"] == len(server.received)


@pytest.mark.kernel
def test_https_is_decoded_on_its_connection(account, internet):
    internet.https("secure.test", lambda request: "the answer")
    observed(account, ["curl", "-4sS", "-d", "the question", "https://secure.test/"], "--allow-host", "secure.test")
    tls = only(account.events(type="tls"))
    assert tls["decoded"], tls["reason"]
    assert (tls["host"], tls["stack"], tls["late"]) == ("secure.test", "openssl", False)
    http = only(account.events(type="http"))
    assert (body(account, http, "request"), body(account, http, "response")) == (b"the question", b"the answer")
    assert {event["conn"] for event in account.events(type="connect", proto="tcp")} == {tls["conn"], http["conn"]}


def client_hello(name):
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname=name).do_handshake()
    return outgoing.read()


@either_way
@pytest.mark.parametrize("preamble", ["", "CONNECT named.test:443 HTTP/1.1\\r\\n\\r\\n"], ids=["direct", "tunnel"])
def test_tls_from_an_unknown_stack_is_listed_with_its_name(account, internet, gated, preamble):
    server = internet.tcp("any.test", 7000)
    account.write("hello", client_hello("named.test"))
    observed(account, f"exec 3<>/dev/tcp/{server.address}/7000; printf '{preamble}' >&3; "
             "head -c 20 hello >&3; tail -c +21 hello >&3", *allowing(gated, server.address, 7000))
    event = only(account.events(type="tls"))
    assert (event["host"], event["decoded"], event["comm"]) == ("named.test", False, "bash") and event["reason"]
    assert only(account.events(type="connect", source="kernel", proto="tcp"))["host"] == "named.test"


def test_a_profile_can_keep_metadata_only(account, internet):
    internet.https("secure.test", lambda request: "private answer")
    profile = account.write("~/quiet.ini", "[profile]\nextends = coding\n[record]\nmetadata-only = yes\n")
    account.write("question", "private question")
    observed(account, ["curl", "-sS", "-d", "@question", "https://secure.test/path"], "-p", profile,
             "--allow-host", "secure.test")
    event = only(account.events(type="http"))
    assert (event["path"], event["status"], event["request_bytes"]) == ("/path", 200, 16)
    assert not any(b"private " in file.read_bytes() for file in account.last_run().rglob("*") if file.is_file())


def test_names_that_share_an_address_are_all_given(account, internet):
    internet.tcp(["first.example.test", "second.example.test"], 8443)
    observed(account, "getent ahosts first.example.test; : 3<>/dev/tcp/second.example.test/8443",
             "--allow-host", "*.example.test:8443")
    event = only(account.events(type="connect", source="kernel", port=8443))
    assert event["host_inferred"] and event["host_candidates"] == ["second.example.test", "first.example.test"]
