"""A run can be ended while one of its trapped calls waits for a file system that does not answer."""

import ctypes
import os
from pathlib import Path

import pytest

from harness.machine import check_call, sh, wait_until

pytestmark = pytest.mark.skipif(not Path("/dev/fuse").exists(), reason="this kernel has no FUSE")


@pytest.fixture
def stuck_jail(any_account):
    """Starts a jail whose chmod waits for a FUSE server that never speaks. Returns it, and a process of its."""
    device, folder = os.open("/dev/fuse", os.O_RDWR), any_account.mkdir(any_account.base / "remote")
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    check_call(ctypes.CDLL(None, use_errno=True).mount(b"silent", bytes(folder), b"fuse", 0, options.encode()))

    def start(*flags):
        script = f"setsid sleep 600 & echo $!; /usr/bin/python3 -c 'import os; os.chmod(\"{folder}/file\", 0)'"
        jail = any_account.start_jail(script, *flags)
        return jail, int(jail.stdout.readline())

    yield start
    os.close(device)
    sh("umount", "--lazy", folder)


def check_ended(account, jail, daemon, status):
    assert "does not answer" in jail.communicate(timeout=60)[1]
    assert jail.returncode == account.events(type="end")[0]["status"] == status
    assert not Path(f"/proc/{daemon}").exists()


def test_the_timeout_acts(any_account, stuck_jail):
    check_ended(any_account, *stuck_jail("--timeout", "4s"), 124)


def test_kill_acts(any_account, stuck_jail):
    jail, daemon = stuck_jail()
    wait_until(lambda: "fuse" in Path(f"/proc/{jail.pid}/wchan").read_text(), "the gate to wait")
    any_account.agentjail("kill", any_account.events(type="start")[0]["run"], status=0)
    check_ended(any_account, jail, daemon, 137)
