"""Runs each C unit test as built for use, and again under ASan and UBSan."""

import os
import subprocess

import pytest

from harness.machine import BUILD, SANITIZED_BUILD, SOURCE


@pytest.mark.parametrize("build", [BUILD, SANITIZED_BUILD], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", sorted(file.stem for file in SOURCE.glob("tests/unit/test_*.c")))
def test_unit(name, build):
    result = subprocess.run([build / "tests" / name], cwd=SOURCE, capture_output=True, timeout=300,
                            errors="replace", env={**os.environ, "UBSAN_OPTIONS": "halt_on_error=1"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASSED" in result.stderr
