"""The network rules, on real sockets. test_tables.py holds them against the evaluator case by case."""

import socket

import pytest

from attach.workload import listed, name_of, observer
from harness.internet import MACHINE_ADDRESS
from harness.machine import remove_cgroup, sh, wait_until

RULES = """
[net]
host = api.example.com
host = *.cdn.example.com
host = 203.0.113.200:7
deny-host = bad.cdn.example.com
port = 7
port = 443
"""
QUERY = b"\0\1\1\0\0\1\0\0\0\0\0\0\3api\7example\3com\0\0\1\0\1"


def confine(site, agent, *flags):
    return site.attach("--pid", agent.pid, "--network-only", "--profile", site.profile(RULES), *flags)


@pytest.mark.parametrize("audit", [False, True], ids=["enforce", "audit"])
def test_hosts_ports_loopback_and_datagrams(site, internet, audit):
    api, _, _, other, _ = (internet.tcp(host, 7) for host in (
        "api.example.com", "a.b.cdn.example.com", "bad.cdn.example.com", "other.example.com", "203.0.113.200"))
    internet.tcp("api.example.com", 8)
    outside = internet.tcp("127.0.0.1", 0)
    internet.udp("api.example.com", 7)
    stranger = internet.udp("203.0.113.53", 53)
    agent = site.agent("team/workload")
    below = site.agent("team/workload/below")
    run = confine(site, agent, *["--audit"] * audit)
    inside = below("listen(('127.0.0.1', 0))")

    for host in "API.example.com.", "a.b.cdn.example.com", "203.0.113.200", api.address, "2001:db8::1":
        assert agent(f"dial('{host}', 7)") == "ping"
    assert agent(f"bool(socket.create_connection(('localhost', {inside})))") is True
    assert agent("dial('127.0.0.1', 9)") == "ECONNREFUSED"
    assert not [event for event in run.events() if "verdict" in event]

    attempts = {
        "dial('bad.cdn.example.com', 7)": ("no such name", "ping"),
        "dial('api.example.com', 8)": ("EPERM", "ping"),
        f"dial('{other.address}', 7)": ("EPERM", "ping"),
        f"dial('::ffff:{other.address}', 7)": ("EPERM", "ping"),
        f"dial('127.0.0.1', {outside.port})": ("EPERM", "ping"),
        f"dial('0.0.0.0', {outside.port})": ("EPERM", "ping"),
        f"send('{api.address}', 7)": ("EPERM", 4),
        "send('203.0.113.53', 53)": ("EPERM", 4),
    }
    assert {attempt: below(attempt) for attempt in attempts} == {
        attempt: outcomes[audit] for attempt, outcomes in attempts.items()}
    assert bool(other.connections) == bool(outside.connections) == audit
    assert audit or not stranger.datagrams
    assert (("bad.cdn.example.com", "A") in internet.queries) == audit
    run.stop()

    found = run.events(verdict="would-deny" if audit else "deny")
    assert len(found) == len([event for event in run.events() if "verdict" in event])
    assert all(event["pid"] == below.pid and event["source"] == "kernel" and event["ancestry"] for event in found)
    rules = {(event["type"], event.get("host", event.get("addr")), event.get("port")): event["rule"]
             for event in found}
    assert rules["dns", "bad.cdn.example.com", None].startswith("deny-host = bad.cdn.example.com (")
    assert rules["connect", "api.example.com", 8] == "the host is allowed, but not on this port"
    assert rules["connect", other.address, 7] == "no rule allows this host"
    assert rules["connect", "localhost", outside.port] == "no rule allows this host"
    assert rules["connect", "api.example.com", 7] == "UDP is refused"
    assert run.events(addr=other.address, verdict=found[0]["verdict"])[0]["hint"] == (
        f"--allow-host {other.address}:7")


def test_only_the_resolvers_answers_open_an_address(site, internet):
    api = internet.tcp("api.example.com", 7)
    internet.udp("203.0.113.53", 53, internet.answer_query)
    agent = site.agent()
    confine(site, agent, "--profile", site.profile("[net]\nudp = yes\n"))
    assert agent(f"ask('203.0.113.53', {QUERY})") > len(QUERY)
    assert agent(f"dial('{api.address}', 7)") == "EPERM"
    assert agent(f"ask('127.0.0.53', {QUERY})") > len(QUERY)
    assert agent(f"dial('{api.address}', 7)") == "ping"


def test_a_query_that_comes_back_as_an_error_opens_nothing(site, internet):
    other = internet.tcp("other.example.com", 7)
    internet.udp("203.0.113.53", 53, lambda query: query[:2] + b"\x81\x01" + query[4:])
    agent = site.agent()
    confine(site, agent, "--resolver", "203.0.113.53")
    query = QUERY[:7] + b"\1" + QUERY[8:] + b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(other.address)
    assert agent(f"ask('203.0.113.53', {query})") == len(query)
    assert agent(f"dial('{other.address}', 7)") == "EPERM"


def test_a_second_query_cannot_ride_on_an_allowed_one(site, internet):
    """With UDP_SEGMENT, what the rules see as one packet leaves as several."""
    agent = site.agent()
    both = f"ask('127.0.0.53', {QUERY + QUERY.replace(b'api', b'bad')}, {len(QUERY)})"
    assert agent(both) >= len(QUERY)
    wait_until(lambda: ("bad.example.com", "A") in internet.queries, "the second query")
    run = confine(site, agent)
    assert agent(both) == "EPERM"
    assert run.event(type="dns", verdict="deny")["rule"] == "not a query for one plain name"


def test_a_containers_search_domains_and_hosts_file(site, internet):
    internet.tcp("cache.team.example.net", 7)
    internet.tcp("api.example.com", 7)
    internet.tcp("203.0.113.77", 7)
    box = site.container(internet)
    (box.root / "etc/resolv.conf").write_text(f"nameserver {box.resolver}\nsearch team.example.net\noptions ndots:5\n")
    (box.root / "etc/hosts").write_text("203.0.113.77 other-name pinned.cdn.example.com # a comment\n")
    assert box("bool(socket.socket(type=socket.SOCK_RAW, proto=1))") is True
    run = confine(site, box, "--allow-host", "cache")
    for host in "cache", "api.example.com", "pinned.cdn.example.com":
        assert box(f"dial('{host}', 7)") == "ping"
    assert ("api.example.com.team.example.net", "A") in internet.queries
    assert box("bool(socket.socket(type=socket.SOCK_RAW, proto=1))") == "EPERM"
    assert run.event(verdict="deny")["name"] == "socket"


def test_a_containers_kernel_sockets_are_left_alone(site, internet):
    """IPv6 needs them to find its router."""
    internet.tcp("2001:db8::77", 7)
    box = site.container(internet)
    run = confine(site, box, "--allow-host", "2001:db8::77")
    with internet.inside():
        sh("ip", "address", "add", "fd01::1/64", "dev", "box1", "nodad")
    sh("nsenter", "-t", box.pid, "-n", "ip", "-batch", "-",
       input="address add fd01::2/64 dev eth0 nodad\nroute add 2001:db8::/32 via fd01::1\n")
    assert box("dial('2001:db8::77', 7)") == "ping"
    run.stop()
    assert not run.events(verdict="deny")


def test_a_name_that_shares_an_allowed_address_is_reported(site, internet):
    server = internet.https(["api.example.com", "tenant.example.org"])
    agent = site.agent()
    run = confine(site, agent)
    assert agent("fetch('api.example.com')") == "ok\n"
    assert agent(f"greet('{server.address}', 'tenant.example.org')") is True
    run.stop()
    event, = run.events(verdict="would-deny")
    assert (event["host"], event["source"]) == ("tenant.example.org", "predicted")


def test_listeners_are_for_this_machine_unless_exposed(site, internet):
    agent = site.agent()
    closed, exposed = agent("listen(('', 7001))"), agent("listen(('', 7002))")
    run = confine(site, agent, "--allow-listen", exposed)
    with internet.inside():
        visitor = socket.socket()
        visitor.setblocking(False)
        visitor.connect_ex((MACHINE_ADDRESS, closed))
        socket.create_connection((MACHINE_ADDRESS, exposed)).close()
    socket.create_connection(("127.0.0.1", closed)).close()
    event = run.event(type="listen", verdict="deny")
    assert (event["port"], event["client"], event["hint"]) == (closed, "192.0.2.1", f"--allow-listen {closed}")
    with visitor, pytest.raises(OSError):
        visitor.getpeername()


def test_switching_on_cuts_what_is_open_and_switching_off_mends_it(site, internet):
    api, other, old = internet.tcp("api.example.com", 7), *(internet.tcp("other.example.com", n) for n in (7, 8))
    agent = site.agent()
    assert agent("[dial('api.example.com', 7, 'api'), dial('other.example.com', 8, 'old')]") == ["ping"] * 2
    run = confine(site, agent, "--audit")
    assert agent("dial('other.example.com', 7, 'other')") == "ping"
    observer("enforce", "on", "--pid", agent.pid)
    assert agent("[kept[name].send(b'more') for name in ('old', 'other', 'api')]") == [4] * 3
    wait_until(lambda: api.received == b"pingmore", "the allowed connection to go on")
    for port in 7, 8:
        assert run.event(op="cut", verdict="deny", port=port)["pid"] == agent.pid
    assert other.received == old.received == b"ping"
    run.event(type="mode", mode="enforce")
    observer("enforce", "off", "--pid", agent.pid)
    wait_until(lambda: other.received == old.received == b"pingmore", "TCP to send it again")
    run.event(type="mode", mode="audit")
    run.stop()
    assert not listed()


@pytest.mark.parametrize("death", ["kill", "terminate"])
def test_the_rules_outlive_the_observer_until_detach(site, internet, death):
    internet.tcp("new.cdn.example.com", 7)
    other = internet.tcp("other.example.com", 7)
    agent = site.agent()
    run = confine(site, agent)
    getattr(run.process, death)()
    run.process.wait()
    assert agent("dial('new.cdn.example.com', 7)") == "ping"
    assert agent(f"dial('{other.address}', 7)") == "EPERM"
    assert listed() == {name_of(agent.cgroup): ["enforce", "network", "none", "1"]}
    if death == "kill":
        assert run.event(type="gap")["what"] == "observer"
    else:
        assert run.events()[-1]["enforcing"] and "stay in force" in run.log.read_text()
        confine(site, agent, "--allow-host", "other.example.com", "--deny-host", "new.cdn.example.com").stop()
        assert agent("dial('other.example.com', 7)") == "ping"
    assert agent("dial('bad.cdn.example.com', 7)") == "no such name"
    observer("detach", "--cgroup", agent.cgroup)
    assert agent(f"dial('{other.address}', 7)") == agent("dial('new.cdn.example.com', 7)") == "ping"
    assert not listed()
    assert "nothing is attached" in observer("detach", "--cgroup", agent.cgroup, status=125).stderr


def test_an_audit_does_not_lift_rules_that_are_enforced(site):
    agent = site.agent()
    confine(site, agent).stop()
    assert "enforce off" in site.refused("--pid", agent.pid, "--network-only", "-p", "coding", "--audit")
    watcher = site.attach("--pid", agent.pid)
    watcher.stop()
    assert watcher.events()[-1]["enforcing"] and listed()[name_of(agent.cgroup)][0] == "enforce"
    observer("enforce", "off", "--pid", agent.pid)
    confine(site, agent, "--audit").stop()
    assert not listed()


def test_until_exit_and_a_cgroup_that_is_removed_leave_nothing(site, internet):
    other = internet.tcp("other.example.com", 7)
    agent = site.agent()
    run = confine(site, agent, "--until-exit")
    assert agent(f"dial('{other.address}', 7)") == "EPERM"
    run.process.kill()
    run.process.wait()
    wait_until(lambda: agent(f"dial('{other.address}', 7)") == "ping", "the kernel to detach")
    assert not listed()
    confine(site, agent).stop()
    remove_cgroup(agent.cgroup)
    assert not listed() and not list(site.pins.iterdir())
