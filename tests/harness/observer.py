"""A running agentjail-observer. It sees only the runs that register with it."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.account import PATIENCE, Account
from harness.machine import BIN, wait_until


def status_of(pid):
    """The fields of /proc/PID/status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def needs_admin(core):
    """Whether that core defines its uprobes in tracefs, on a kernel that then asks for CAP_SYS_ADMIN."""
    has_tracefs = any(Path(link, "uprobe_events").exists() for link in Path(f"/proc/{core}/fd").iterdir())
    return has_tracefs and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2


def children_of(pid):
    found = subprocess.run(["pgrep", "-P", str(pid)], stdout=subprocess.PIPE, text=True)
    return [int(child) for child in found.stdout.split()]


class Observer:
    def __init__(self, scratch, *options, wrapper=(), **popen_options):
        """Unless `options` name a group, any test account may use the socket."""
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.folder.chmod(0o755)
        self.socket = self.folder / "observer.sock"
        self.log = self.folder / "log"
        with self.log.open("w") as log:
            argv = [*wrapper, BIN / "agentjail-observer", "--socket", self.socket, *options]
            self.process = subprocess.Popen(argv, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            **popen_options)
        self.pid = self.process.pid
        wait_until(self._is_listening, "the observer to start", 60 * PATIENCE)
        self.spawner, = children_of(self.pid)
        if "--group" not in options and self.socket.exists():
            self.socket.chmod(0o666)

    def _is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return "listening on" in self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.terminate()
        self.process.wait()

    @contextlib.contextmanager
    def in_use(self):
        """Makes it the observer that every account's `--observe` finds."""
        Account.shared_env["AGENTJAIL_OBSERVER"] = str(self.socket)
        try:
            yield self
        finally:
            del Account.shared_env["AGENTJAIL_OBSERVER"]

    def workers(self):
        return children_of(self.spawner)

    def wait_for_no_workers(self):
        wait_until(lambda: not self.workers(), "the workers to end", 30 * PATIENCE)

    @contextlib.contextmanager
    def paused(self, worker):
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: status_of(worker)["State"].startswith("T"), "the worker to stop")
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGCONT)

    def descriptors(self):
        """What the core has open, as the targets of the links in /proc/PID/fd."""
        targets = []
        for link in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                targets.append(os.readlink(link))
        return sorted(targets)

    def probes(self):
        """How many programs and uprobes it has attached."""
        return sum("bpf_link" in target or "perf_event" in target for target in self.descriptors())
