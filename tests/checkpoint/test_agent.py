"""The real Claude Code wrecks a repository, and undo brings it back."""

import pytest

from agents.installed import CLAUDE
from agents.model.provider import FINAL_REPLY, Provider
from checkpoint.support import GIT_STATE, make_work, picture, undo


def test_claude_wrecks_a_repository_and_undo_restores_it(any_account, internet):
    if reason := CLAUDE.missing():
        pytest.skip(reason)
    CLAUDE.set_up(any_account)
    make_work(any_account)
    before, state = picture(any_account.workspace), any_account.run(GIT_STATE).stdout
    Provider(internet).play("rm -rf .git .env src notes link empty")

    result = any_account.jail(CLAUDE.argv, status=0)
    assert FINAL_REPLY in result.stdout and "agentjail undo" in result.stderr
    assert not any_account.path("src").exists() and any_account.run("git log").returncode != 0
    assert "Destroyed git history" in any_account.agentjail("report").stdout

    undo(any_account)
    assert picture(any_account.workspace) == before
    assert any_account.run(f"git fsck --no-dangling --strict && {GIT_STATE}", status=0).stdout == state
    assert "stash@{0}" in state and "M  src/b" in state and "?? notes" in state
