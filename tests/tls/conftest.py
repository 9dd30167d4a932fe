import random

import pytest

DOMAIN = "tls.test"


class Scene:
    """A server for *.tls.test that answers each host differently, and a file for clients to post to it."""

    def __init__(self, account, internet, size, http2):
        self.account = account
        self.upload = random.Random(size).randbytes(size)
        account.write("upload", self.upload)
        self.server = internet.https(f"*.{DOMAIN}", lambda request: self.answer(request.connection.sni),
                                     http2=http2)

    def answer(self, host):
        return random.Random(host).randbytes(len(self.upload))

    def observe(self, command, *flags, **options):
        return self.account.jail(command, "--observe", "--allow-host", f"*.{DOMAIN}", *flags, status=0,
                                 **options)

    def body(self, event, direction):
        return (self.account.last_run() / event[f"{direction}_body"]).read_bytes()

    def check(self, stacks, binding=None):
        """Each host of `stacks` got one request. It is recorded exactly, on the connection that named it."""
        assert sorted(request.connection.sni for request in self.server.requests) == sorted(stacks)
        assert not self.account.events(type="gap")
        exchanges = self.account.events(type="http")
        sessions = {event["conn"]: event for event in self.account.events(type="tls")}
        connects = {event["conn"]: event for event in self.account.events(type="connect", source="gate")}
        assert sorted(event["host"] for event in exchanges) == sorted(stacks), sessions
        for event in exchanges:
            host, session = event["host"], sessions[event["conn"]]
            assert (session["host"], session["stack"], session["decoded"]) == (host, stacks[host], True)
            assert binding in (None, session["binding"]) and not session.get("late")
            assert connects[event["conn"]]["pid"] == event["pid"]
            assert "incomplete" not in event
            # As a list, so that a failure does not print megabytes.
            assert [self.body(event, "request") == self.upload,
                    self.body(event, "response") == self.answer(host)] == [True, True]


@pytest.fixture
def new_scene(account, internet, observer):
    return lambda size=100_000, http2=False: Scene(account, internet, size, http2)
