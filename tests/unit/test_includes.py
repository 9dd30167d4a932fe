"""The lint step that keeps the folders apart."""

import subprocess

import pytest

from harness.machine import SOURCE


def check(root, files):
    for name, header in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f'#include "{header}"\n')
    return subprocess.run([SOURCE / "scripts/check-includes", root], capture_output=True, text=True)


def test_layers_pass(tmp_path):
    assert check(tmp_path, {"launcher/a/x.c": "launcher/b/y.h", "launcher/b/y.h": "plan/plan.h"}).returncode == 0


@pytest.mark.parametrize("files, says", [
    ({"policy/x.c": "plan/plan.h"}, "policy/ may not include plan/plan.h"),
    ({"newcomer/x.c": "common/text.h"}, "has no row"),
    ({"launcher/a/x.c": "launcher/b/c/y.h", "launcher/b/d/z.c": "launcher/a/x.h"}, "include each other"),
    ({"report/a/x.c": "report/b/y.h", "report/b/y.c": "report/c/z.h", "report/c/z.c": "report/a/x.h"}, "each other"),
])
def test_a_breach_is_named(tmp_path, files, says):
    result = check(tmp_path, files)
    assert result.returncode == 1 and says in result.stderr
