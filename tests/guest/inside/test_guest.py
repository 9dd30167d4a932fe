"""A guest has what the tests on it rely on."""

import os
from pathlib import Path

import pytest

from harness.machine import cgroup_root, landlock_abi

pytestmark = pytest.mark.kernel


def test_kernel_is_the_one_asked_for():
    series = os.environ["AGENTJAIL_TEST_GUEST"]
    assert os.uname().release.startswith(series + ".")
    assert landlock_abi() == {"6.1": 2, "6.12": 6}[series]


def test_yama_bpf_lsm_and_the_controllers_are_on():
    assert Path("/proc/sys/kernel/yama/ptrace_scope").read_text() == "1\n"
    assert "bpf" in Path("/sys/kernel/security/lsm").read_text().split(",")
    assert {"cpu", "memory", "pids"} <= set((cgroup_root() / "cgroup.controllers").read_text().split())
