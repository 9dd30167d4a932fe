import os
import subprocess

import pytest

from guest.qemu import Guest, leave_private_machine, why_unavailable
from guest.relay import compile_ahead, inner_pytest, replay

# What is in inside/ needs a guest's kernel, or changes the machine that it runs on.
collect_ignore = [] if "AGENTJAIL_TEST_GUEST" in os.environ else ["inside"]


def check_inner_run(status, count, output):
    # Status 1 stands for failed tests, which have been reported under their own names.
    assert status in (0, 1) and count > 0, output[-8000:]


@pytest.fixture
def suite_in_guest(request):
    """Runs a selection of the tests in a guest, and counts each of them in this run."""
    def run(kernel, *selection, systemd=False, variables=()):
        if reason := why_unavailable(kernel):
            pytest.skip(reason)
        argv, env = inner_pytest(selection, "/exchange/reports")
        env = {**compile_ahead(argv, env), **dict(variables)}
        with Guest(kernel, systemd) as guest:
            try:
                status = guest.run(argv, env, timeout=3 * 3600)
            finally:
                count = replay(request.session, guest.exchange / "reports", f"linux-{kernel}")
            check_inner_run(status, count, guest.output)
    return run


@pytest.fixture
def suite_on_host(request, tmp_path):
    """Likewise on this kernel, with every jail under the imitation of a stricter host."""
    def run(host, *selection):
        argv, env = inner_pytest(selection, tmp_path / "reports")
        result = subprocess.run(argv, env={**os.environ, **env, "AGENTJAIL_TEST_HOST": host},
                                preexec_fn=leave_private_machine, capture_output=True, errors="replace")
        count = replay(request.session, tmp_path / "reports", host)
        check_inner_run(result.returncode, count, result.stdout + result.stderr)
    return run
