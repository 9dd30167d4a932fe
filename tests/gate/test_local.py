"""Loopback, listeners and unix sockets."""

import os
import socket
import tempfile
from pathlib import Path

import pytest

from gate.support import allow, arrivals, printed, printed_unconfined, python, unix_listener
from harness.internet import MACHINE_ADDRESS


@pytest.mark.parametrize("profile", ["coding", "offline"])
def test_a_jail_reaches_its_own_servers(user, profile):
    assert printed(user, """
        for bound, sought in [("127.0.0.1",) * 2, ("::1",) * 2, ("", "127.0.0.9"), ("", "0.0.0.0"),
                              ("::", "127.0.0.1"), ("::", "::"), ("", "::ffff:127.0.0.1")]:
            family = socket.AF_INET6 if ":" in bound else socket.AF_INET
            server = socket.create_server((bound, 0), family=family, dualstack_ipv6=bound == "::")
            with socket.create_connection((sought, server.getsockname()[1])) as client:
                client.sendall(b"hello")
            print(server.accept()[0].makefile().read())
    """, "-p", profile) == ["hello"] * 7
    assert [event["exposed"] for event in user.events(type="listen", verdict="allow")] == [False] * 7


@pytest.mark.kernel
def test_another_programs_port_needs_a_rule(user, internet):
    other = internet.tcp(["127.0.0.1", "::1"], 0)
    script = f"""
        own = socket.create_server(("127.0.0.2", {other.port}))
        print(*(reach(host, {other.port}) for host in ("127.0.0.2", "127.0.0.1", "::1", "0.0.0.0", "::ffff:127.0.0.1")))
    """
    assert printed(user, script, *allow("*")) == ["ok"] + ["EACCES"] * 4
    assert user.events(verdict="deny")[0]["hint"] == f"--allow-host localhost:{other.port}"
    assert not other.connections
    assert printed(user, script, *allow(f"localhost:{other.port}")) == ["ok"] * 5


def test_a_port_that_the_jail_gave_up_is_not_its_own(user, internet):
    jail = user.start_jail(python("""
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        print(port, reach("127.0.0.1", port))
        input()
        print(reach("127.0.0.1", port))
    """), stdin=-1)
    port, meanwhile = jail.stdout.readline().split()
    internet.tcp("127.0.0.1", int(port))
    assert (meanwhile, jail.communicate("\n", timeout=60)[0]) == ("ECONNREFUSED", "EACCES\n")


def test_a_jail_cannot_join_another_programs_port(account):
    script = "server = socket.create_server(('', 7100), reuse_port=True); print('ok'); input()"
    outside = account.start(python(script), stdin=-1)
    assert outside.stdout.readline() == "ok\n"
    joining = "print(*(outcome(socket.create_server, (host, 7100), reuse_port=True) for host in ('', '127.0.0.1')))"
    assert printed(account, joining) == ["EADDRINUSE"] * 2
    assert [event.get("hint") for event in account.events(type="listen", verdict="deny")] == [None] * 2
    assert printed_unconfined(account, joining) == ["ok"] * 2


@pytest.mark.parametrize("exposed", [False, True])
def test_a_listener_is_closed_to_other_machines_without_a_rule(user, internet, exposed):
    jail = user.start_jail(python(f"""
        server, unbound = socket.create_server(("", 7200)), socket.socket()
        unbound.listen()
        print(unbound.getsockname()[1], reach("{MACHINE_ADDRESS}", 7200))
        input()
    """), *(["--allow-listen", 7200] if exposed else []), stdin=-1)
    unbound, by_own_address = jail.stdout.readline().split()
    with internet.inside():
        answers = [socket.socket().connect_ex((MACHINE_ADDRESS, port)) == 0 for port in (7200, int(unbound))]
    assert (answers, by_own_address) == ([exposed, False], "ok")
    socket.create_connection(("127.0.0.1", 7200)).close()
    jail.communicate("\n", timeout=60)
    assert user.events(type="listen", port=7200)[0]["exposed"] == exposed


def test_a_listener_on_an_outside_address_alone_is_refused_with_a_hint(account, internet):
    result = account.jail(python(f"print(outcome(socket.create_server, ('{MACHINE_ADDRESS}', 7300)))"))
    assert result.stdout == "EACCES\n" and "--allow-listen 7300" in result.stderr


@pytest.mark.kernel
def test_a_jail_reaches_its_own_unix_sockets(user):
    user.mkdir("deep")
    assert printed(user, r"""
        servers = []
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET):
            for path in (f"own{kind}", f"{os.environ.get('TMPDIR', '/tmp')}/own{kind}", f"\0own{kind}"):
                servers.append(socket.socket(socket.AF_UNIX, kind))
                servers[-1].bind(path)
                servers[-1].listen()
                print(reach_unix(path, kind))
        os.rename("own1", "deep/moved")
        os.symlink(os.path.abspath("deep"), "link")
        print(reach_unix("link/moved"), reach_unix(f"/proc/self/fd/{os.open('deep', os.O_PATH)}/moved"))
        servers[0].close()
        print(reach_unix("deep/moved"), reach_unix("missing"))
    """) == ["ok"] * 8 + ["ECONNREFUSED", "ENOENT"]
    assert not user.events(verdict="deny")


def test_own_sockets_are_known_on_an_overlay(account):
    with tempfile.TemporaryDirectory(dir="/opt") as folder:
        os.chown(folder, account.uid, account.uid)
        script = f"s = socket.create_server('{folder}/s', family=socket.AF_UNIX); print(reach_unix('{folder}/s'))"
        assert printed(account, script, "--write", folder) == ["ok"]


@pytest.mark.parametrize("place", ["~/service.sock", "service.sock", "@service"])
def test_another_programs_socket_needs_a_rule(user, place):
    name = place if place.startswith("@") else str(user.path(place))
    address = name.replace("@", "\0")
    with unix_listener(address if place.startswith("@") else Path(address)) as service:
        script = f"print(reach_unix({address!r}))"
        assert printed(user, script) == ["EACCES"]
        event, = user.events(type="connect", proto="unix")
        assert (event["path"], event["verdict"], event["hint"]) == (name, "deny", f"--allow-socket {name}")
        assert arrivals(service) == 0
        assert printed(user, script, "--allow-socket", name) == ["ok"]
        assert arrivals(service) == 1


def test_a_socket_does_not_become_the_jails_by_taking_its_name(user):
    with unix_listener(user.path("service.sock")) as service, unix_listener("\0shared") as abstract:
        assert printed(user, r"""
            own = socket.socket(socket.AF_UNIX)
            own.bind("own.sock")
            os.rename("service.sock", "own.sock")
            own.listen()
            twin = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            twin.bind("\0shared")
            twin.listen()
            print(reach_unix("own.sock"), reach_unix("\0shared"))
        """) == ["EACCES"] * 2
        assert arrivals(service) == arrivals(abstract) == 0


@pytest.mark.kernel
def test_datagrams_reach_no_outside_socket(user):
    with unix_listener(user.path("log.sock"), socket.SOCK_DGRAM) as service:
        script = """
            def send(make):
                make().sendmsg([b"x"], [], 0, "log.sock")
            outcome(send, lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            outcome(send, lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0])
            print(outcome(lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect("log.sock")))
        """
        assert printed(user, script) != ["ok"]
        pytest.raises(BlockingIOError, service.recv, 9)
        assert printed_unconfined(user, script) == ["ok"] and service.recv(9) == b"x"


@pytest.mark.kernel
def test_a_datagram_pair_carries_messages_on_every_kernel(user):
    assert printed(user, """
        first, second = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        first.send(b"one")
        first.send(b"two")
        print(second.recv(9).decode(), second.recv(9).decode(), outcome(second.recv, 9), first.get_inheritable())
    """) == ["one", "two", "EAGAIN", "False"]


def test_no_rule_opens_the_observers_socket(account):
    path = account.path("observer.sock")
    with unix_listener(path) as observer:
        script = "print(reach_unix('observer.sock'))"
        assert printed(account, script, "--allow-socket", path, env={"AGENTJAIL_OBSERVER": path}) == ["EACCES"]
        assert arrivals(observer) == 0
        assert "hint" not in account.events(type="connect", verdict="deny")[0]


def test_a_full_backlog_makes_only_that_caller_wait(user):
    assert printed(user, """
        server = socket.create_server("own.sock", family=socket.AF_UNIX, backlog=0)
        clients = [threading.Thread(target=lambda: results.append(reach_unix("own.sock"))) for _ in range(4)]
        results = []
        for client in clients:
            client.start()
        for client in clients:
            os.chmod("own.sock", 0o700)
            server.accept()
        for client in clients:
            client.join()
        print(*results)
    """) == ["ok"] * 4


@pytest.mark.parametrize("name", ["crowded.sock", "\0crowded"], ids=["file", "abstract"])
def test_a_crowd_at_a_full_backlog_all_get_in(user, name):
    assert printed(user, f"""
        server = socket.socket(socket.AF_UNIX)
        server.bind({name!r})
        server.listen(1)
        outcomes = []
        crowd = [threading.Thread(target=lambda: outcomes.append(reach_unix({name!r}))) for _ in range(200)]
        [thread.start() for thread in crowd]
        [server.accept()[0].close() for _ in crowd]
        [thread.join() for thread in crowd]
        print(outcomes.count("ok"))
    """) == ["200"]


@pytest.mark.parametrize("abstract", [False, True], ids=["file", "abstract"])
def test_a_place_that_the_jail_gave_up_is_judged_anew(user, abstract):
    place = "\0given-up" if abstract else user.path("given-up.sock")
    jail = user.start_jail(python(f"""
        with socket.socket(socket.AF_UNIX) as server:
            server.bind({str(place)!r})
            server.listen()
            first = reach_unix({str(place)!r})
        print(first)
        input()
        print(reach_unix({str(place)!r}))
    """), stdin=-1)
    assert jail.stdout.readline() == "ok\n"
    if not abstract:
        place.unlink()
    with unix_listener(place) as other:
        assert jail.communicate("\n", timeout=60)[0] == "EACCES\n"
        assert arrivals(other) == 0
