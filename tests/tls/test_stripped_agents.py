"""The stacks that only real programs have: BoringSSL in Bun, and rustls on AWS-LC."""

import shutil
import ssl
import subprocess
from pathlib import Path

import pytest

from agents.installed import CLAUDE, CODEX, OLDER_CLAUDE, OLDER_CODEX, OPENCODE, on_rustls
from agents.model.provider import Provider
from harness import authority
from harness.machine import BIN
from harness.servers import Response
from tls.stacks import client


@pytest.fixture
def tls_version(request, monkeypatch):
    """The newest version that the test's servers speak."""
    make_context = authority.server_context

    def limited(*arguments):
        context = make_context(*arguments)
        context.maximum_version = ssl.TLSVersion[request.param]
        return context

    monkeypatch.setattr(authority, "server_context", limited)


@pytest.mark.parametrize("agent, transport, tls_version, stack, binding", [
    (CLAUDE, "HTTP/1.1", "TLSv1_3", "boringssl", "inferred"),
    (OLDER_CLAUDE, "HTTP/1.1", "TLSv1_2", "boringssl", "exact"),
    pytest.param(OPENCODE, "HTTP/1.1", "TLSv1_3", "boringssl", "inferred", marks=pytest.mark.full),
    (CODEX, "WebSocket", "TLSv1_3", "rustls", "inferred"),
    (CODEX, "WebSocket", "TLSv1_2", "rustls", "inferred"),
    (on_rustls(CODEX), "HTTP/2", "TLSv1_3", "rustls", "inferred"),
    (CODEX, "HTTP/1.1", "TLSv1_3", "openssl", "exact"),
    (OLDER_CODEX, "HTTP/1.1", "TLSv1_3", "openssl", "exact"),
], indirect=["tls_version"], ids=str)
def test_every_connection_of_an_agent_is_decoded(account, internet, observer, agent, transport, tls_version,
                                                 stack, binding):
    if reason := agent.missing():
        pytest.skip(reason)
    agent.set_up(account)
    provider = Provider(internet, "true", transport=transport)
    account.jail(agent.argv, "--observe", status=0)

    run, sessions = account.last_run(), account.events(type="tls", host=agent.host, decoded=True)
    used = [connection for connection in provider.servers[agent.host].connections if connection.received]
    assert len(sessions) == len(used) and not account.events(type="gap")
    calls = account.events(type="llm")
    assert {(session["stack"], session["binding"]) for session in sessions
            if session["conn"] in {call["conn"] for call in calls}} == {(stack, binding)}
    recorded = [(run / event[field]).read_bytes() if field in event else event["text"].encode()
                for kind, field in (("http", "request_body"), ("ws", "body"))
                for event in account.events(type=kind) if field in event or "text" in event]
    assert provider.calls and all(call.request_body in recorded for call in provider.calls)


@pytest.mark.parametrize("mode", ["fetch", "https"])
def test_bun_keeps_connections_apart_at_once_and_when_it_reuses_their_memory(new_scene, mode):
    if reason := OPENCODE.missing():
        pytest.skip(reason)
    scene = new_scene(250_000)
    OPENCODE.set_up(scene.account)
    hosts = [f"host{number}.tls.test" for number in range(24)]
    scene.observe(["env", "BUN_BE_BUN=1", "opencode", client("node")[-1], mode, "upload", *hosts],
                  stdout=subprocess.DEVNULL)
    scene.check(dict.fromkeys(hosts, "boringssl"))


@pytest.mark.parametrize("tls_version", ["TLSv1_3", "TLSv1_2"], indirect=True)
def test_rustls_on_aws_lc_is_captured_by_its_symbols(account, internet, observer, tls_version):
    rustup = shutil.which("rustup") or Path.home() / ".cargo/bin/rustup"
    located = subprocess.run([BIN / "agentjail-observer", "locate", rustup], capture_output=True)
    if b" seal " not in located.stdout:
        pytest.skip("no rustup that is built on AWS-LC")
    shutil.copy(rustup, account.path("rustup"))
    answer = b"not a manifest\n" * 5000
    server = internet.https("rust.test", lambda request: Response(answer))
    account.jail("RUSTUP_HOME=$PWD/state RUSTUP_DIST_SERVER=https://rust.test ./rustup install stable",
                 "--observe", "--allow-host", "rust.test")
    exchanges = account.events(type="http")
    assert [event["path"] for event in exchanges] == [request.path for request in server.requests]
    assert (account.last_run() / exchanges[0]["response_body"]).read_bytes() == answer
    assert {session["stack"] for session in account.events(type="tls")} == {"rustls"}
