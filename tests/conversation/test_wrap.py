"""Shims."""

import json

import pytest

from launcher.checks import SECRET

SHIMS = "~/.local/share/agentjail/bin"


@pytest.fixture
def user(any_account):
    """Has a command, `tool`, that runs its arguments."""
    any_account.write("~/.ssh/id_ed25519", SECRET)
    any_account.write("~/tools/bin/tool", '#!/bin/sh\nexec "$@"\n', 0o755)
    any_account.plain_path = f"{any_account.path('~/tools/bin')}:{any_account.env['PATH']}"
    any_account.env["PATH"] = f"{any_account.path(SHIMS)}:{any_account.plain_path}"
    return any_account


def type_in(user, script, **options):
    return user.run([*user.agentjail_argv()[:-1], "bash", "-c", script], **options)


def test_a_wrapped_command_is_jailed_until_it_is_unwrapped(user):
    user.agentjail("wrap", "tool", "--label", "note=it's $HOME", status=0)
    assert SECRET not in type_in(user, "tool cat ~/.ssh/id_ed25519", status=1).stdout
    assert user.events(type="start")[0]["labels"] == {"note": "it's $HOME"}
    assert type_in(user, "tool printf '<%s>' 'a b' '' -- --help", status=0).stdout == "<a b><><--><--help>"
    for variable in ("AGENTJAIL_RUN=made-up", "XDG_DATA_HOME=/nowhere"):
        assert SECRET not in user.run(f"{variable} tool cat ~/.ssh/id_ed25519", status=1).stdout

    user.agentjail("unwrap", "tool", status=0)
    assert type_in(user, "tool cat ~/.ssh/id_ed25519", status=0).stdout == SECRET
    assert "is not wrapped" in user.agentjail("unwrap", "tool", status=125).stderr


def test_shims_pass_through_inside_a_jail(user):
    user.agentjail("wrap", "tool", status=0)
    assert type_in(user, f"tool tool {SHIMS}/tool echo inside", status=0).stdout == "inside\n"
    assert user.jail(["tool", "echo", "inside"], status=0).stdout == "inside\n"
    assert len(list(user.runs.iterdir())) == 2


def test_doctor_says_when_a_shim_is_not_first(user):
    late = {"PATH": f"{user.plain_path}:{user.path(SHIMS)}"}
    assert "export PATH=" in user.agentjail("wrap", "tool", env=late, status=0).stderr
    assert "not first on PATH" in user.agentjail("doctor", env=late).stdout
    assert json.loads(user.agentjail("doctor", "--json").stdout)["shims"]["tool"]["in_use"]


def test_a_jail_that_can_write_around_the_shims_cannot_change_them_unseen(user):
    user.agentjail("wrap", "tool", status=0)
    result = user.jail(f"echo >>{SHIMS}/tool", "--write", "~/.local/share")
    assert result.returncode == 1 if user.has_mounts else "agentjail/bin/tool" in result.stderr


@pytest.mark.parametrize("arguments, message", [
    (["../tool"], "plain name"), (["a;b"], "plain name"), (["agentjail"], "plain name"), (["mine"], "left alone"),
    (["tool", "-p", "./team.ini"], "whole path"), (["tool", "--record", "/x"], "one run's")])
def test_what_cannot_be_wrapped(account, arguments, message):
    mine = account.write(f"{SHIMS}/mine", "my script")
    assert message in account.agentjail("wrap", *arguments, status=125).stderr
    account.agentjail("unwrap", "mine", status=125)
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "my script"
