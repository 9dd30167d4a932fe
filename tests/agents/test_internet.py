"""The stand-in internet itself: other tests' refusals mean nothing unless it works unconfined."""

import socket

import pytest

from harness.internet import SILENT_ADDRESS


@pytest.mark.parametrize("family", ["-4", "-6"])
@pytest.mark.parametrize("flag, version", [("--http1.1", "HTTP/1.1"), ("--http2", "HTTP/2")])
def test_a_named_server_is_resolved_trusted_and_logged(account, internet, family, flag, version):
    server = internet.https(["example.test", "*.example.test"], lambda asked: [asked.body] * 2, http2=True)
    body = "x" * 200_000
    result = account.run(["curl", "-sS", family, flag, "-d", "@-", "https://a.example.test/path"], input=body,
                         status=0)
    assert result.stdout == body * 2
    [request] = server.requests
    assert (request.version, request.path, request.connection.sni) == (version, "/path", "a.example.test")
    assert (":" in request.connection.peer[0]) == (family == "-6")
    assert "a.example.test" in dict(internet.queries)


def test_other_names_and_addresses_lead_nowhere(account, internet):
    account.run(["getent", "hosts", "unknown.test"], status=2)
    assert ("unknown.test", "A") in internet.queries
    with pytest.raises(TimeoutError):
        socket.create_connection((SILENT_ADDRESS, 443), timeout=0.1)
