"""The verdicts of the kernel's tables, held against the evaluator's for seeded random policies."""

import subprocess

from harness.account import PATIENCE
from harness.machine import BIN, BUILD


def test_the_tables_say_what_the_evaluator_does(site):
    policies = 500 if PATIENCE == 1 else 20
    mount = site.folder / "mounted"
    mount.mkdir()
    site.mount("tmpfs", mount)
    argv = [BIN / "hold_tables", BUILD / "tests/hold_tables.bpf.o", mount, "7", str(policies)]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr[-4000:]
    # Peers, lookups, listeners and paths: each is often allowed and often refused.
    counts = list(map(int, result.stdout.split()))
    assert len(counts) == 8 and min(counts) > 5 * policies
