"""The process that parses what the jail sends: what it holds, and what happens when it fails."""

import contextlib
import ctypes
import os
import platform
import signal
import socket
import struct
from pathlib import Path

import pytest

from gate.support import allow, client_hello, python
from harness.machine import BIN, check_call, sh, wait_until

SECRET = "made-up-secret-4f1c9a77e2"
PIDFD_GETFD = 438
# Makes a request for each line of its input, and prints how that went.
CLIENT = """
    print("ready")
    for line in sys.stdin:
        reply = talk("good.test", 80, b"GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n" % line.strip().encode(), pause=0)
        print("served" if isinstance(reply, bytes) and reply else "refused")
"""


class Run:
    def __init__(self, account, *flags, script=CLIENT):
        self.jail = account.start_jail(python(script), *allow("good.test"), *flags, stdin=-1,
                                       env={"SERVICE_TOKEN": SECRET})
        assert self.jail.stdout.readline() == "ready\n"
        self.supervisor = account.events(type="start")[0]["pid"]

    def parsers(self):
        found = []
        for pid in Path(f"/proc/{self.supervisor}/task/{self.supervisor}/children").read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text() == "agentjail-parser\0":
                    found.append(int(pid))
        return found

    def ask(self, host="good.test"):
        print(host, file=self.jail.stdin, flush=True)

    def outcome(self):
        return self.jail.stdout.readline().strip()

    def fetch(self):
        self.ask()
        return self.outcome()

    def idle_parser(self):
        assert self.fetch() == "served"
        parser, = self.parsers()
        wait_until(lambda: state_of(parser) == "S", "the parser to wait")
        return parser

    @contextlib.contextmanager
    def playing_the_parser(self):
        """Stops the parser, and gives its pid and its end of the channel."""
        parser = self.idle_parser()
        os.kill(parser, signal.SIGSTOP)
        wait_until(lambda: state_of(parser) == "T", "the parser to stop")
        handle = os.pidfd_open(parser)
        copy = ctypes.CDLL(None, use_errno=True).syscall(PIDFD_GETFD, handle, 0, 0)
        check_call(min(copy, 0))
        os.close(handle)
        with socket.socket(fileno=copy) as channel:
            yield parser, channel


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


def memory_holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(number, 16) for number in line.split()[0].split("-"))
            if line.split()[1].startswith("rw") and end - start < 1 << 28:
                if text.encode() in os.pread(memory.fileno(), end - start, start):
                    return True
    return False


def head_answer(host, length, body_length=0):
    """A struct parsed that holds a struct request_head."""
    return struct.pack("=i4x256sH3B3xQ", length, host, 0, 0, 0, 0, body_length)


@pytest.fixture
def server(internet, edit_etc):
    """Its name is in /etc/hosts, so each request is one question to the parser."""
    server = internet.http(["good.test", "other.test"])
    edit_etc("hosts", f"{server.address} good.test other.test")
    return server


def test_it_starts_on_first_need_and_ends_with_the_run(user, server):
    run = Run(user)
    assert run.parsers() == []
    parser = run.idle_parser()
    assert run.idle_parser() == parser
    run.jail.communicate("", timeout=60)
    assert not Path(f"/proc/{parser}").exists()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="open_as is written for x86-64")
def test_it_is_refused_a_file_of_the_users(user, server):
    notes = user.write("~/notes.txt", "mine")
    run = Run(user)
    parser = run.idle_parser()
    wait_until(lambda: state_of(run.supervisor) == "S", "the supervisor to wait")
    assert sh(BIN / "open_as", parser, notes).strip() == "EPERM"
    assert sh(BIN / "open_as", run.supervisor, notes).strip() == "ok"
    assert run.idle_parser() == parser


def test_it_holds_nothing_of_the_supervisors(account, server):
    run = Run(account)
    parser = run.idle_parser()
    assert os.listdir(f"/proc/{parser}/fd") == ["0"]
    assert memory_holds(run.supervisor, SECRET)
    assert not memory_holds(parser, SECRET) and not memory_holds(parser, str(account.path("~/")))


@pytest.mark.parametrize("flags", [[], ["--audit"]], ids=["enforcing", "audit"])
def test_its_death_refuses_what_it_was_reading(account, server, flags):
    run = Run(account, *flags)
    with run.playing_the_parser() as (parser, channel):
        run.ask()
        assert b"Host: good.test" in channel.recv(4096)
        os.kill(parser, signal.SIGKILL)
    assert run.outcome() == "refused" and len(server.requests) == 1
    wait_until(lambda: run.fetch() == "served", "a new parser")
    assert "parser failed" in run.jail.communicate("", timeout=60)[1]
    assert "parser failed" in account.events(type="connect", verdict="deny")[0]["rule"]


def test_one_that_dies_while_idle_is_replaced(account, server):
    run = Run(account)
    first = run.idle_parser()
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{first}").exists(), "the parser to end")
    assert run.idle_parser() != first
    run.ask("other.test")
    assert run.outcome() == "refused"


def test_one_that_hangs_is_ended(account, server):
    run = Run(account)
    with run.playing_the_parser() as (parser, _):
        assert run.fetch() == "refused"
    assert parser not in run.parsers()


@pytest.mark.parametrize("answer, outcome", [
    (head_answer(b"good.test", 35), "served"),
    (head_answer(b"other.test", 35), "refused"),
    (head_answer(b"good.test", 36), "refused"),
    (head_answer(b"good.test", 0), "refused"),
    (head_answer(b"good.test", 35, 1 << 63), "refused"),
    (head_answer(b"a" * 256, 35), "refused"),
    (head_answer(b"good.test", 35)[:-1], "refused"),
], ids=["true", "refused-host", "too-long", "empty", "huge-body", "unterminated", "short"])
def test_its_answers_are_checked_and_judged(account, server, answer, outcome):
    run = Run(account)
    with run.playing_the_parser() as (_, channel):
        run.ask()
        channel.recv(4096)
        channel.send(answer)
        assert run.outcome() == outcome
    assert len(server.requests) == 1 + (outcome == "served")


def test_lookups_and_client_hellos_go_to_it(account, internet, server):
    run = Run(account, script=CLIENT.replace("reply = ", f"""\
line == "hello\\n" and talk("good.test", 80, {client_hello("hello.test")!r})
        line == "lookup\\n" and outcome(socket.gethostbyname, "lookup.test")
        reply = """))
    for word in ("hello", "lookup"):
        wait_until(lambda: run.fetch() == "served", "a parser")
        with run.playing_the_parser() as (parser, channel):
            run.ask(word)
            assert word.encode() in channel.recv(4096)
            os.kill(parser, signal.SIGKILL)
        assert run.outcome() == "refused"
    assert internet.queries == []
