"""CPython's own tests give the same results in the jail as outside, but for what the jail means to refuse."""

import fnmatch
import re
from pathlib import Path

import pytest

PYTHON = "/usr/bin/python3"
MODULES = ["socket", "asyncio", "os", "subprocess", "posix", "ssl", "multiprocessing_fork",
           "multiprocessing_forkserver", "multiprocessing_spawn"]

TEST_ID = r"\w+ \((test\.[\w.]+)\)"

# The tests that pass outside and not inside, and why.
INTENDED = {
    "*UDPLITE*": "the jail has no IP protocol but TCP and UDP",
    "*SCTP*": "the jail has no IP protocol but TCP and UDP",
    "test.test_socket.*CAN*": "the jail has only unix, IP and routing sockets",
    "test.test_socket.*RDS*": "the jail has only unix, IP and routing sockets",
    "test.test_socket.LinuxKernelCryptoAPI.*": "the jail has only unix, IP and routing sockets",
    "test.test_os.Pep383Tests.test_listdir": "the root folder cannot be listed",
}


def run_module(account, module, jailed, *options):
    """Each test's outcome, by its id. A test that hangs ends the run before its totals are printed."""
    # A VSOCK test would leave the private machine.
    command = [PYTHON, "-m", "test", "-v", "--timeout", 900, "--ignore", "*VSOCK*", *options, f"test_{module}"]
    result = (account.jail if jailed else account.run)(command, timeout=1000)
    assert re.search(r"^Ran \d+ tests? in", result.stdout, re.M), result.stdout[-3000:] + result.stderr[-3000:]
    outcomes = dict.fromkeys(re.findall(rf"^{TEST_ID}", result.stdout, re.M), "ok")
    outcomes.update(re.findall(rf"^{TEST_ID}(?:\n(?!test).*)? \.\.\. (skipped.*)", result.stdout, re.M))
    outcomes.update(re.findall(rf"^(?:ERROR|FAIL): {TEST_ID}(.*?)(?=^=====|^Ran )", result.stdout, re.M | re.S))
    return outcomes


def unintended(passing, inside):
    return {name: inside.get(name, "not run") for name in passing
            if inside.get(name) != "ok" and not any(fnmatch.fnmatchcase(name, pattern) for pattern in INTENDED)}


@pytest.mark.full
@pytest.mark.skipif(not any(Path("/usr/lib").glob("python3*/test/test_socket.py")),
                    reason="CPython's test suite is not installed")
@pytest.mark.parametrize("module", MODULES)
def test_same_results_as_outside(any_account, module):
    account = any_account
    passing = [name for name, outcome in run_module(account, module, False).items() if outcome == "ok"]
    assert len(passing) > 100
    differences = unintended(passing, run_module(account, module, True))
    if 0 < len(differences) <= 5:
        # Some of these tests measure time, and can fail anywhere on a busy machine.
        again = [word for name in differences for word in ("--match", name)]
        differences = unintended(differences, run_module(account, module, True, *again))
    assert not differences, "\n".join(f"{name}: {outcome}" for name, outcome in differences.items())
