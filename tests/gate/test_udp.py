"""UDP works between the jail's own sockets, and reaches nothing else."""

import socket

import pytest

from gate.support import printed, printed_unconfined, stage_node, total

HELPERS = """
        def udp(address=None, family=socket.AF_INET, **options):
            made = socket.socket(socket.AF_INET6 if address and ":" in address else family, socket.SOCK_DGRAM)
            for name, value in options.items():
                level = socket.IPPROTO_IPV6 if name.startswith("IPV6") else socket.SOL_SOCKET
                made.setsockopt(level, getattr(socket, name), value)
            if address is not None:
                made.bind((address, 0))
            return made
        def port(of):
            return of.getsockname()[1]
"""

SCRIPTS = {
    "echo": """
        for address in ("127.0.0.1", "127.0.0.9", "::1"):
            server = udp(address)
            client = udp(family=server.family)
            print(port(client), client.sendto(b"ping", server.getsockname()))
            data, sender = server.recvfrom(9)
            server.sendmsg([b"po", b"ng"], [], 0, sender)
            reply, _, flags, origin = client.recvmsg(9)
            print(data, sender[0], sender[1] == port(client), reply, flags, origin == server.getsockname())
    """,
    "connected": """
        server, client, third = udp("0.0.0.0"), udp(), udp()
        client.connect(("127.0.0.1", port(server)))
        os.write(client.fileno(), b"first")
        client.sendto(b"second", client.getpeername())
        print(client.getsockname()[0], server.recv(9), server.recvfrom(9) == (b"second", client.getsockname()))
        third.sendto(b"not the peer", client.getsockname())
        server.sendto(b"the peer", client.getsockname())
        print(os.read(client.fileno(), 99))
    """,
    "senders-under-mixed-reads": """
        server, clients = udp("127.0.0.1"), [udp("127.0.0.1") for _ in range(3)]
        for turn in range(60):
            clients[turn * turn % 7 % 3].sendto(b"x" * (turn % 5), server.getsockname())
        ports = [port(client) for client in clients]
        for turn in range(60):
            if turn % 4 == 1:
                print(len(server.recv(9)))
            else:
                peeked, (data, sender) = server.recvfrom(9, socket.MSG_PEEK), server.recvfrom(9)
                print(len(data), ports.index(sender[1]), peeked == (data, sender))
    """,
    "both-families": """
        both, only = udp("::", IPV6_V6ONLY=0), udp("::", IPV6_V6ONLY=1)
        client = udp()
        client.sendto(b"lost", ("127.0.0.1", port(only)))
        client.sendto(b"four", ("127.0.0.1", port(both)))
        data, sender = both.recvfrom(9)
        both.sendto(b"back", sender)
        print(data, sender[0], client.recvfrom(9)[1][0], outcome(only.recv, 9, socket.MSG_DONTWAIT))
        print(outcome(udp().bind, ("0.0.0.0", port(both))), outcome(udp().bind, ("0.0.0.0", port(only))))
    """,
    "ports": """
        first = udp("127.0.0.1")
        address = first.getsockname()
        print(*(outcome(udp().bind, (host, address[1])) for host in ("127.0.0.1", "", "127.0.0.2", "192.0.2.1")))
        print(outcome(first.bind, ("127.0.0.1", 0)))
        for _ in range(20):
            first.close()
            first = udp()
            first.bind(address)
        for option in ("SO_REUSEADDR", "SO_REUSEPORT"):
            shared = udp("127.0.0.1", **{option: 1})
            print(outcome(udp(**{option: 1}).bind, shared.getsockname()), outcome(udp().bind, shared.getsockname()))
    """,
    "sizes": """
        server, client = udp("127.0.0.1"), udp()
        print(*(outcome(client.sendto, bytes(size), server.getsockname()) for size in (65508, 100000, 65507, 300)))
        print(len(server.recvfrom(70000)[0]), server.recvmsg(10)[2] == socket.MSG_TRUNC)
        print(outcome(client.sendmsg, [b"x"]), outcome(client.sendto, b"x", ("127.0.0.1", 0)), outcome(client.listen))
    """,
    "closed-port": """
        gone = udp("127.0.0.1")
        address = gone.getsockname()
        gone.close()
        print(udp().sendto(b"x", address))
    """,
    "options": """
        made = udp("::1")
        made.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS, 32)
        again = socket.socket(fileno=os.dup(made.fileno()))
        print(again.family.name, again.type.name, again.proto, again.getsockname() == made.getsockname(),
              again.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_TCLASS), udp().getsockopt(0, socket.IP_TTL))
    """,
    "control-messages": """
        IP_PKTINFO, IP_RECVTTL = 8, 12
        server, client = udp("0.0.0.0"), udp()
        for option in (IP_PKTINFO, IP_RECVTTL, socket.IP_RECVTOS):
            server.setsockopt(socket.IPPROTO_IP, option, 1)
        client.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, 7)
        for room in (200, 50, 0):
            client.sendmsg([b"x"], [(socket.IPPROTO_IP, socket.IP_TOS, b"\\2")], 0, ("127.0.0.5", port(server)))
            _, control, flags, sender = server.recvmsg(9, room)
            server.sendmsg([b"y"], control[:1], 0, sender)
            print(control, flags, client.recvfrom(9)[1][0])
    """,
    "waits-in-another-process": """
        server = udp("127.0.0.1")
        if os.fork() == 0:
            while (received := server.recvfrom(9))[0]:
                server.sendto(*received)
            os._exit(0)
        client = udp()
        client.connect(server.getsockname())
        server.close()
        print(sum(client.send(b"%d" % turn) and int(client.recv(9)) == turn for turn in range(500)))
        client.send(b"")
        print(os.wait()[1])
    """,
}

NODE = """
const dgram = require("dgram"), server = dgram.createSocket("udp4"), client = dgram.createSocket("udp4");
server.on("message", (data, from) => server.send(data, from.port, from.address));
let replies = 0;
client.on("message", (data, from) => {
  if (from.port == server.address().port && ++replies == 50) console.log("all back"), process.exit();
});
server.bind(0, "127.0.0.1", () => {
  for (let turn = 0; turn < 50; turn++) client.send("ping", server.address().port, "127.0.0.1");
});
"""


@pytest.fixture(params=[None, "no-userns", "docker"], ids=["userns", "no-userns", "docker"])
def anywhere(request, new_account):
    return new_account(host=request.param)


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.kernel] if name == "echo" else [])
                                  for name in SCRIPTS])
def test_same_as_unconfined(anywhere, name):
    expected = printed_unconfined(anywhere, HELPERS + SCRIPTS[name])
    assert expected and printed(anywhere, HELPERS + SCRIPTS[name]) == expected


def test_it_works_offline_and_draws_no_refusal(account):
    printed(account, HELPERS + SCRIPTS["echo"] + SCRIPTS["connected"], "-p", "coding", "-p", "offline")
    assert account.events(verdict="deny") == []


def test_node_talks_to_itself(user):
    if not stage_node():
        pytest.skip("node is not installed")
    assert user.jail(["node", "-e", NODE], status=0).stdout == "all back\n"


@pytest.mark.kernel
@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_another_programs_port_stays_closed(anywhere, address):
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as other:
        other.bind((address, 0))
        other.setblocking(False)
        script = HELPERS + f"""
        peer, client = {other.getsockname()}, udp("{address}")
        print(outcome(client.sendto, b"a", peer), outcome(client.sendmsg, [b"b"], [], 0, peer))
        client.sendmsg([b"c"], [], socket.MSG_NOSIGNAL, peer)
        client.connect(peer)
        client.send(b"d")
        """
        assert printed(anywhere, script) == ["EACCES", "EACCES"]
        with pytest.raises(BlockingIOError):
            other.recv(9)
        assert total(anywhere.events(type="connect", proto="udp", verdict="deny")) == 4
        assert printed_unconfined(anywhere, script) == ["ok", "ok"]
        assert [other.recv(9) for _ in range(4)] == [b"a", b"b", b"c", b"d"]


def test_a_port_of_the_jails_is_not_one_of_the_machines(account):
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        other.setblocking(False)
        assert printed(account, HELPERS + f"""
        own = udp(SO_REUSEADDR=1)
        own.bind({other.getsockname()})
        udp().sendto(b"mine", own.getsockname())
        print(own.recv(9).decode())
        """) == ["mine"]
        with pytest.raises(BlockingIOError):
            other.recv(9)
