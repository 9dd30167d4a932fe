"""Checks that several files share."""

import os

import pytest

from harness.machine import landlock_abi

SECRET = "the-secret-text"
GIT_CONFIG = "[user]\n\tname = Test\n\temail = test@example.org\n[init]\n\tdefaultBranch = main\n"


def needs_abi(version):
    return pytest.mark.skipif(landlock_abi() < version, reason=f"needs Landlock ABI {version}")


def without_gate():
    """Flags for a run with no gate, which on a kernel without port rules must leave TCP open."""
    return ["--no-gate"] + (["--allow-port", "*"] if landlock_abi() < 4 else [])


def assert_refused(account, script, *flags, **options):
    """The script fails in the jail, having started, and then works outside it."""
    result = account.jail(f"echo started; {script}", *flags, **options)
    assert result.stdout.startswith("started"), result.stderr
    assert result.returncode != 0 and SECRET not in result.stdout
    account.run(script, status=0, **options)


def assert_does_not_start(account, *flags, says, **options):
    result = account.jail("echo started", *flags, status=125, **options)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1 and says in result.stderr, result.stderr


def make_repository(account, name="."):
    account.write("~/.gitconfig", GIT_CONFIG)
    account.write(f"{name}/sub/tracked", "one\n")
    account.run("git init -q && git add . && git commit -qm first", cwd=account.path(name), status=0)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def child_cgroups(account):
    return [name for name in os.listdir(account.cgroup) if name.startswith("agentjail")]
