"""Everything builds for arm64 without a warning, and the unit tests pass there under emulation."""

import os
import subprocess

import pytest

from arm64.sysroot import SYSROOT
from harness.machine import SOURCE

pytestmark = pytest.mark.full


def emulate(*argv):
    result = subprocess.run(["qemu-aarch64", "-L", SYSROOT, *argv], cwd=SOURCE, capture_output=True,
                            errors="replace", timeout=600, env={"PATH": os.environ["PATH"]})
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("program", ["launcher/agentjail", "observer/agentjail-observer",
                                     "report/agentjail-report"])
def test_program_starts(build, program):
    assert "agentjail" in emulate(build / program, "--help").stdout


# qemu-user loses MSG_CTRUNC, which test_worker depends on, so test_capture.py runs that one on a real kernel.
@pytest.mark.parametrize("name", sorted({file.stem for file in SOURCE.glob("tests/unit/test_*.c")} - {"test_worker"}))
def test_unit(build, name):
    assert "PASSED" in emulate(build / "tests" / name).stderr
