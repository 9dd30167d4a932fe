"""Replays each fuzz target's kept inputs, then a short seeded search. scripts/fuzz searches longer."""

import os
import subprocess

import pytest

from harness.machine import SANITIZED_BUILD, SOURCE


@pytest.mark.parametrize("name", sorted(file.stem[5:] for file in SOURCE.glob("tests/fuzz/fuzz_*.c")))
def test_fuzz_target(name, tmp_path):
    kept = SOURCE / "tests/fuzz/corpus" / name
    assert any(kept.iterdir())
    result = subprocess.run(
        [SANITIZED_BUILD / "tests" / f"fuzz_{name}", "-seed=1", "-runs=20000", "-max_total_time=5",
         "-timeout=20", tmp_path, kept],
        cwd=tmp_path, capture_output=True, errors="replace",
        env={**os.environ, "UBSAN_OPTIONS": "halt_on_error=1"})
    assert result.returncode == 0, result.stderr[-5000:]
