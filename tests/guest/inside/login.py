"""An ordinary user of a machine that runs systemd, logged in through PAM and logind."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from guest.qemu import leave_private_machine
from harness.account import PATIENCE, read_events

# The folder of the Debian packages, if those are what the guest is to install.
PACKAGES = os.environ.get("AGENTJAIL_TEST_PACKAGES")
needs_systemd = pytest.mark.skipif(not os.path.exists("/run/systemd/system"), reason="needs systemd")


def as_root(script, status=0, **options):
    """Runs a shell script on the guest itself, which is what its services see."""
    result = subprocess.run(["bash", "-c", script], preexec_fn=leave_private_machine, capture_output=True,
                            errors="replace", stdin=subprocess.DEVNULL, timeout=60 * PATIENCE, **options)
    assert status in (None, result.returncode), f"{script}\n{result.stdout}\n{result.stderr}"
    return result


class Login:
    def __init__(self, name, groups=""):
        self.name, self.home = name, Path("/home", name)
        # Lingering keeps the user's manager up from one session to the next, which saves starting it.
        as_root(f"useradd -m -s /bin/bash -G '{groups}' {name} && loginctl enable-linger {name}")
        self.run("mkdir project")

    def run(self, script, status=0):
        """Runs a shell script in a new session, in ~/project."""
        return as_root(shlex.join(["runuser", "-l", self.name, "-c", f"cd project 2>/dev/null; {script}"]),
                       status)

    def last_run(self):
        return max(self.home.glob(".local/state/agentjail/runs/*"), key=lambda run: run.stat().st_mtime_ns)

    def events(self, **wanted):
        return read_events(self.last_run(), **wanted)
