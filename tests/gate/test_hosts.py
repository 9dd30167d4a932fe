"""Host rules: the same for every client, by name, address and port."""

import os
import socket

import pytest

from gate.support import allow, curl, printed, printed_unconfined, python, stage_node
from harness.internet import CA_FILE, MACHINE_ADDRESS
from harness.machine import BIN, CACHE, SOURCE, sh

CLIENTS = SOURCE / "tests/gate/clients"


def go_client():
    program = BIN / "fetch-go"
    if not program.exists():
        sh("go", "build", "-o", program, CLIENTS / "fetch.go",
           env={**os.environ, "CGO_ENABLED": "0", "GOCACHE": str(CACHE / "gate-go"), "GOFLAGS": "-buildvcs=false"})
    return [program]


def musl_client():
    sh("musl-gcc", "-static", "-o", BIN / "fetch-musl", CLIENTS / "fetch.c")
    return [BIN / "fetch-musl"]


def node_client():
    if not stage_node():
        pytest.skip("node is not installed")
    return ["env", f"NODE_EXTRA_CA_CERTS={CA_FILE}", "node", "-e",
            "fetch(process.argv[1]).then(response => response.text()).then(console.log)"]


def python_client():
    return python("import urllib.request; print(urllib.request.urlopen(sys.argv[1]).read().decode())")


@pytest.mark.parametrize("client, scheme", [
    pytest.param(curl, "https", marks=pytest.mark.kernel), (node_client, "https"), (go_client, "https"),
    (musl_client, "http"), (python_client, "http")], ids=["curl", "node", "go", "musl", "python"])
def test_every_client_meets_the_same_rules(user, internet, client, scheme):
    serve = getattr(internet, scheme)
    serve("good.test", lambda request: "welcome")
    other = serve("other.test", lambda request: "welcome")
    command = client()

    assert "welcome" in user.jail([*command, f"{scheme}://good.test/"], *allow("good.test"), status=0).stdout
    assert user.events(type="connect", host="good.test", verdict="allow", relayed=True)
    assert user.jail([*command, f"{scheme}://other.test/"], *allow("good.test")).returncode != 0
    assert user.events(type="dns", host="other.test", verdict="deny")
    assert not other.connections
    assert "welcome" in user.run([*command, f"{scheme}://other.test/"], status=0).stdout


def test_host_rules_hold_for_root_in_a_container(new_account, internet):
    root = new_account(user="root", host="docker")
    internet.https("good.test")
    other = internet.https("other.test")
    root.jail(curl("https://good.test/"), *allow("good.test"), status=0)
    assert printed(root, f"print(reach('{other.address}', 443))", *allow("good.test")) == ["EACCES"]
    assert not other.connections


def test_an_address_needs_a_rule_or_an_allowed_name(user, internet):
    server = internet.tcp("good.test", 7000)
    script = f"""
        print(reach("{server.address}", 7000))
        socket.getaddrinfo("good.test", 7000)
        print(reach("{server.address}", 7000), reach("{server.address}", 7001))
    """
    assert printed(user, script, *allow("good.test:7000")) == ["EACCES", "ok", "EACCES"]
    first, second, third = user.events(type="connect", proto="tcp")
    assert first["hint"] == f"--allow-host {server.address}:7000" and "host" not in first
    assert (second["host"], second["addr"], second["relayed"]) == ("good.test", server.address, False)
    assert "good.test:7000" in second["rule"] and second["local_addr"] == MACHINE_ADDRESS
    assert third["hint"] == "--allow-host good.test:7001"


def test_a_failed_connect_keeps_its_local_address(user, internet):
    assert printed(user, 'print(reach("203.0.113.9", 7000))', *allow("203.0.113.9:7000")) == ["ECONNREFUSED"]
    [event] = user.events(type="connect", proto="tcp")
    assert (event["local_addr"], event["error"]) == (MACHINE_ADDRESS, "Connection refused")


def test_networks_of_both_families(user, internet):
    addresses = ["203.0.113.65", "203.0.113.129", "2001:db8:1::5", "2001:db8:2::5"]
    internet.tcp(addresses, 443)
    script = f"print(*(reach(address, 443) for address in {addresses + ['::ffff:' + a for a in addresses[:2]]}))"
    assert printed_unconfined(user, script) == ["ok"] * 6
    assert printed(user, script, *allow("203.0.113.64/26", "2001:db8:1::/48")) == ["ok", "EACCES"] * 3


def test_deny_host_wins_over_a_wildcard(account, internet):
    internet.https("a.site.test")
    by_name, by_address = internet.https("b.site.test"), internet.https("c.site.test")
    flags = [*allow("*.site.test"), "--deny-host", "b.site.test", "--deny-host", by_address.address]
    account.jail(curl("-4", "https://a.site.test/"), *flags, status=0)
    account.jail(curl("-4", "https://b.site.test/"), *flags, status=6)
    result = account.jail(curl("-4", "https://c.site.test/"), *flags, status=7)
    assert "--allow-host" not in result.stderr
    assert not by_name.connections and not by_address.connections


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1", MACHINE_ADDRESS])
def test_a_wildcard_name_does_not_lead_to_this_machine(account, internet, address):
    with socket.create_server(("", 443)):
        internet.name("inward.site.test", address)
        script = """
            for *_, peer in socket.getaddrinfo("inward.site.test", 443, type=socket.SOCK_STREAM):
                print(reach(*peer[:2]))
        """
        assert printed_unconfined(account, script) == ["ok"]
        assert printed(account, script, *allow("*", "*.site.test")) == ["EACCES"]
        assert "wildcard" in account.events(type="connect", proto="tcp")[0]["rule"]
        assert printed(account, script, *allow("inward.site.test")) == ["ok"]


def test_a_refusal_names_the_process_and_its_ancestors(user, internet):
    other = internet.https("other.test")
    result = user.jail(f"sh -c 'env -i curl -s https://{other.address}/; true'; true", status=0)
    event, = user.events(type="connect", proto="tcp")
    assert (event["source"], event["verdict"], event["comm"], event["exe"]) == ("gate", "deny", "curl", "/usr/bin/curl")
    assert [ancestor["comm"] for ancestor in event["ancestry"]] == ["sh", "bash"]
    assert event["pid_start"] > 0 and event["conn"].isdigit()
    assert "curl" in result.stderr and f"--allow-host {other.address}" in result.stderr


def test_each_kind_of_event_names_its_process_and_rule(account, internet):
    internet.name("good.test")
    script = """
        import ctypes
        print(os.getpid())
        socket.gethostbyname("good.test")
        server = socket.create_server(("127.0.0.1", 0))
        reach(*server.getsockname())
        ctypes.CDLL(None).ptrace(0, 0, 0, 0)
        outcome(os.chmod, "/usr", 0o755)
    """
    pid = int(account.jail(["bash", "-c", '"$@"; true', "bash", *python(script)], *allow("good.test")).stdout)
    events = account.events(source="gate", pid=pid, comm="python3", exe=os.path.realpath("/usr/bin/python3"))
    assert [(event["type"], event["verdict"]) for event in events] == [
        ("dns", "allow"), ("listen", "allow"), ("connect", "allow"), ("syscall", "deny"), ("file", "deny")]
    assert all(event["rule"] and event["ancestry"][0]["comm"] == "bash" for event in events)


def test_audit_lets_hosts_through_and_says_so(user, internet):
    internet.https("other.test")
    denied = internet.https("denied.test")
    secret = user.write("~/secret", "x")
    result = user.jail(f"curl -sS https://other.test/ && ! curl -s https://denied.test/ && ! cat {secret}",
                       "--audit", "--deny-host", "denied.test", status=0)
    assert "--allow-host other.test" in result.stderr
    assert user.events(type="dns", host="other.test", verdict="would-deny")
    assert [event["verdict"] for event in user.events(type="connect", host="other.test")] == ["would-deny"]
    assert not denied.connections


def test_a_live_run_can_be_widened(account, internet):
    internet.https("late.test")
    jail = account.start_jail("curl -s https://late.test/; echo $AGENTJAIL_RUN $?; read; curl -sS https://late.test/",
                              stdin=-1)
    run, status = jail.stdout.readline().split()
    assert status == "6"
    account.agentjail("allow", run, "late.test", status=0)
    assert jail.communicate("\n", timeout=60)[0] == "ok\n"


def test_a_name_that_only_the_address_suggests_is_marked_as_inferred(account, internet):
    internet.tcp(["one.test", "two.test"], 8443)
    internet.http(["one.test", "two.test"])
    printed(account, """
        first = socket.gethostbyname("one.test")
        reach(first, 8443)
        socket.gethostbyname("two.test")
        reach(first, 8443)
        talk(first, 80, b"GET / HTTP/1.0\\r\\nHost: one.test\\r\\n\\r\\n")
    """, *allow("one.test", "two.test", "one.test:8443", "two.test:8443"))
    assert [(event["host"], event.get("host_inferred"), event.get("host_candidates"))
            for event in account.events(type="connect", proto="tcp")] == [
        ("one.test", None, None), ("two.test", True, ["two.test", "one.test"]), ("one.test", None, None)]
