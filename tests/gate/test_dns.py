"""Lookups, and what else is sent to port 53."""

import socket
from pathlib import Path

import pytest

from gate.support import allow, curl, printed, printed_unconfined, stage_node, total

QUERY = r"""
def query(name, kind=1, extra=b""):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return b"\x12\x34\x01\0\0\1\0\0\0\0\0\0" + labels + bytes([0, 0, kind, 0, 1]) + extra
def framed(message):
    return len(message).to_bytes(2, "big") + message
"""
NO_SUCH_NAME = "3"


def with_query(script):
    return QUERY.replace("\n", "\n        ") + script


@pytest.mark.kernel
def test_a_refused_name_never_reaches_the_resolver(user, internet):
    internet.name("*.other.test")
    script = "print(outcome(socket.getaddrinfo, 'secret-data.other.test', 443))"
    assert printed(user, script, *allow("good.test")) == ["gaierror"]
    assert internet.queries == []
    assert {event["qtype"] for event in user.events(type="dns", verdict="deny")} == {"A", "AAAA"}
    assert printed_unconfined(user, script) == ["ok"]


def test_udp_and_dns_over_tcp_reach_nothing(user, internet):
    servers = [internet.udp("good.test", port) for port in (53, 443)]
    script = with_query(f"""
        address = socket.gethostbyname("good.test")
        for port in (53, 443):
            client = socket.socket(type=socket.SOCK_DGRAM)
            outcome(client.sendto, b"by sendto", (address, port))
            outcome(client.sendmsg, [query("by-sendmsg.other.test")], [], 0, (address, port))
            client.connect((address, port))
            client.send(b"by send")
        print(talk("127.0.0.53", 53, framed(query("by-tcp.other.test")))[5] & 15, reach("{servers[0].address}", 53))
    """)
    assert printed(user, script, *allow("good.test")) == [NO_SUCH_NAME, "EACCES"]
    assert not any(server.datagrams for server in servers)
    assert {name for name, _ in internet.queries} == {"good.test"}
    assert total(user.events(type="connect", proto="udp", port=443, verdict="deny")) >= 1
    assert not any("hint" in event for event in user.events(port=53))
    printed_unconfined(user, script)
    assert ("by-tcp.other.test", "A") in internet.queries
    assert all(server.datagrams for server in servers)


def test_only_the_name_and_type_of_a_query_leave(account, scratch):
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.53", 53))
        resolver.settimeout(30)
        printed(account, with_query("""
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.sendto(query("gOoD.tEsT", 16, b"smuggled"), ("203.0.113.9", 53))
        client.recv(512)
        """), *allow("good.test"))
        assert resolver.recv(512)[12:] == b"\4good\4test\0\0\x10\0\1"


def test_the_answer_seems_to_come_from_the_server(user, internet):
    address = internet.name("good.test")[0]
    assert printed(user, with_query("""
        server = ("203.0.113.53", 53)
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, 0)
        client.bind(("0.0.0.0", 5353))
        print(client.getsockname()[1], outcome(client.getpeername))
        client.sendto(query("GOOD.test"), server)
        reply, sender = client.recvfrom(512)
        print(sender == server, reply[12:27] == query("GOOD.test")[12:], socket.inet_ntoa(reply[-4:]))
        client.connect(server)
        client.send(query("good.test"))
        reply, _, flags, sender = client.recvmsg(20)
        print(len(reply), flags == socket.MSG_TRUNC, sender == client.getpeername() == server)
        print(outcome(client.recvfrom, 512, socket.MSG_DONTWAIT))
    """), *allow("good.test")) == ["5353", "ENOTCONN", "True", "True", address, "20", "True", "True", "EAGAIN"]


def test_dig_works(user, internet):
    address = internet.name("good.test")[0]
    assert user.jail(["dig", "+short", "good.test"], *allow("good.test"), status=0).stdout.split() == [address]


def test_names_in_the_hosts_file_count(user, internet, edit_etc):
    server = internet.https(["listed.test", "unlisted.test"])
    edit_etc("hosts", f"{server.address}\tLISTED.test  # unlisted.test")
    user.jail(curl("https://listed.test/"), *allow("listed.test"), status=0)
    assert user.jail(["dig", "+short", "listed.test"], *allow("listed.test")).stdout.split() == [server.address]
    user.jail(curl("https://listed.test/"), *allow("unlisted.test"), status=7)
    assert internet.queries == []


def test_search_domains_work_and_make_no_noise(account, internet, edit_etc):
    internet.http(["wiki.corp.test"])
    internet.http("good.test")
    edit_etc("resolv.conf", "search corp.test\noptions ndots:5")
    result = account.jail(curl("http://wiki/", "http://good.test/"), *allow("wiki", "good.test"), status=0)
    assert result.stdout == "ok\nok\n" and "refused" not in result.stderr


def test_a_silent_resolver_holds_up_nothing_else(account, edit_etc):
    edit_etc("resolv.conf", "options timeout:30")
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.53", 53))
        assert printed(account, with_query("""
        client = socket.socket(type=socket.SOCK_DGRAM)
        for name in ["slow.test"] * 50 + ["other.test"]:
            client.sendto(query(name), ("127.0.0.53", 53))
        print(b"other" in client.recv(512))
        server = socket.create_server(("127.0.0.1", 0))
        print(reach(*server.getsockname()))
        """), *allow("slow.test"), timeout=20) == ["True", "ok"]
    unanswered = account.events(type="dns", host="slow.test", verdict="allow")
    assert [event["error"] for event in unanswered] == ["no answer from the resolver"] * 50


def test_names_that_get_no_answer_delay_no_other(account, internet, edit_etc):
    edit_etc("resolv.conf", "options timeout:30")
    address = internet.name("good.test")[0]
    internet.resolver.silent_domain = "slow.test"
    assert printed(account, with_query("""
        client = socket.socket(type=socket.SOCK_DGRAM)
        for name in ["a.slow.test"] * 600 + [f"{number}.slow.test" for number in range(100)]:
            client.sendto(query(name), ("127.0.0.53", 53))
        print(socket.gethostbyname("good.test"), outcome(client.recv, 512, socket.MSG_DONTWAIT))
    """), *allow("*.slow.test", "good.test")) == [address, "EAGAIN"]
    assert internet.queries.count(("a.slow.test", "A")) == 1


def test_lookups_work_over_tcp(user, internet, edit_etc):
    address = internet.name("good.test")[0]
    internet.name("other.test")
    edit_etc("resolv.conf", "options use-vc")
    script = "print(socket.getaddrinfo('good.test', 1)[0][4][0], outcome(socket.getaddrinfo, 'other.test', 1))"
    assert printed(user, script, *allow("good.test")) == [address, "gaierror"]
    assert {name for name, _ in internet.queries} == {"good.test"}
    assert {event["hint"] for event in user.events(verdict="deny")} == {"--allow-host other.test"}


def test_queries_over_tcp_may_come_in_any_pieces(account, internet):
    internet.name("good.test")
    assert printed(account, with_query("""
        stream = framed(query("good.test")) * 3
        replies = talk("127.0.0.53", 53, stream[:1], stream[1:9], stream[9:])
        print(replies.count(b"good"), talk("127.0.0.53", 53, framed(b"no query"), stream) in (b"", "reset"))
    """), *allow("good.test")) == ["3", "True"]


@pytest.mark.parametrize("count", [12, 200])
def test_an_answer_too_long_for_a_datagram_arrives(account, internet, count):
    if not stage_node():
        pytest.skip("node is not installed")
    internet.resolver.services["_db._tcp.good.test"] = [f"shard-{n}.{'x' * 60}.good.test" for n in range(count)]
    script = "require('dns').promises.resolveSrv('_db._tcp.good.test').then(found => console.log(found.length))"
    assert account.jail(["node", "-e", script], *allow("*.good.test"), status=0).stdout == f"{count}\n"
    assert {event["verdict"] for event in account.events(type="connect", port=53)} == {"allow"}


def test_listening_on_the_resolvers_port_does_not_open_it(user):
    """Docker lets anyone listen there, and its NAT then sends the connection to the real resolver."""
    setting = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
    before = setting.read_text()
    script = "server = socket.create_server(('127.0.0.11', 53)); print(reach('127.0.0.11', 53))"
    setting.write_text("0")
    try:
        assert (printed(user, script), printed_unconfined(user, script)) == (["EACCES"], ["ok"])
        assert printed(user, script, *allow("127.0.0.11:53")) == ["ok"]
    finally:
        setting.write_text(before)


def test_a_profile_can_ask_for_real_udp(user, internet):
    internet.https("good.test")
    other = internet.https("other.test")
    echo = internet.udp("203.0.113.77", 9000)
    profile = user.write("~/udp.ini", "[profile]\nextends = coding\n[net]\nudp = yes\nhost = good.test\n")
    script = f"""
        client = socket.socket(type=socket.SOCK_DGRAM)
        client.settimeout(20)
        client.connect(("{echo.address}", 9000))
        client.send(b"ping")
        print(client.recv(9).decode(), reach("{other.address}", 443))
    """
    assert printed(user, script, "-p", profile) == ["ping", "EACCES"]
    assert user.events(type="connect", proto="udp", port=9000, verdict="allow")
    result = user.jail(curl("https://good.test/"), "-p", profile, status=0)
    assert "any host" in result.stderr
