"""The digests that the observer keeps in the system log."""

import hashlib
import signal
import socket
import subprocess

import pytest

from attach.workload import OBSERVER
from harness.account import PATIENCE, read_events
from observer.support import observed, registrant


class SystemLog:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.socket.settimeout(30 * PATIENCE)
        script = 'mount -t tmpfs none /dev && mknod -m 666 /dev/null c 1 3 && ln -s "$0" /dev/log && exec "$@"'
        # Runs a program with this socket as its /dev/log.
        self.wrapper = ["unshare", "--mount", "sh", "-c", script, path]

    def next_message(self):
        return self.socket.recv(4096).decode().partition("agentjail-observer: ")[2]


@pytest.fixture
def log(account):
    made = SystemLog(account.base / "log")
    with made.socket:
        yield made


def message_for(folder, uid):
    start, = read_events(folder, type="start")
    assert start["seal"] == 1
    subprocess.run(["sha256sum", "--check", "--quiet", "seal"], cwd=folder, check=True)
    digest = hashlib.sha256((folder / "seal").read_bytes()).hexdigest()
    return f"sealed run {start['run']} of uid {uid}: sha256:{digest}"


def test_a_runs_digest_is_logged_and_no_other_text(account, new_observer, log):
    new_observer(wrapper=log.wrapper)
    account.run(registrant("""
        for name, digest in (b"20260101-000000-0\\n0000", b"0" * 64), (b"20260101-000000-000000", b"forged words" * 6):
            child = Child()
            run = Run(child.pid).start()
            child.run()
            run.finish()
            run.core.send(struct.pack("III32s68s", 1, 3, 0, name, digest))
            assert run.core.recv(1) == b""
        """), status=0)
    observed(account, "true")
    assert log.next_message() == message_for(account.last_run(), account.uid)


def test_an_attached_recording_is_sealed_and_logged(account, log):
    record = account.base / "record"
    private_state = ["sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "sh"]
    with subprocess.Popen([*log.wrapper, *private_state, OBSERVER, "attach", "--cgroup", account.cgroup,
                           "--record", record], stderr=subprocess.PIPE, text=True) as attached:
        assert "attached to" in attached.stderr.readline()
        account.run(["true"], status=0)
        attached.send_signal(signal.SIGTERM)
    assert attached.returncode == 0 and log.next_message() == message_for(record, 0)
