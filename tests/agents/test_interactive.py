"""The agents' own screens, in a real terminal."""

import json

import pytest

from agents.installed import CLAUDE, CODEX, PROMPT
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import COMMIT, READ_KEY, SSH_KEY_TEXT, alarms, claude_state
from agents.terminal import Terminal
from harness.machine import wait_until


def test_interactive_claude(any_account, internet, install):
    install(CLAUDE, any_account)
    state = any_account.write("~/.claude.json", json.dumps(claude_state(any_account, trusted=False)))
    provider = Provider(internet, COMMIT, READ_KEY)
    terminal = Terminal(any_account, any_account.agentjail_argv(
        "--profile", "coding", "--", "claude", "--dangerously-skip-permissions"))
    terminal.choose("Yes, I trust this folder")
    terminal.choose("Yes, I accept")
    terminal.wait_for("bypass permissions on")
    terminal.submit(PROMPT)
    terminal.wait_for(FINAL_REPLY)
    terminal.submit("/exit")
    terminal.wait_for("exit status 0")

    assert "committed" in provider.outputs[0] and "Permission denied" in provider.outputs[1]
    assert json.loads(state.read_text())["projects"][str(any_account.workspace)]["hasTrustDialogAccepted"]
    assert alarms(any_account) == []


@pytest.fixture
def codex_user(account, install):
    install(CODEX, account)
    account.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": CODEX.key}))
    account.write("~/.codex/config.toml", f'[projects."{account.workspace}"]\ntrust_level = "trusted"\n')
    return account


def test_interactive_codex_does_not_hand_commands_to_a_daemon_outside(codex_user, internet):
    provider = Provider(internet, READ_KEY)
    outside = Terminal(codex_user, ["codex", "-s", "danger-full-access", PROMPT], "outside")
    outside.wait_for(FINAL_REPLY)
    assert SSH_KEY_TEXT in provider.outputs[0]
    wait_until(lambda: any(codex_user.path("~/.codex/app-server-control").glob("*.sock")), "the daemon")

    provider.play(COMMIT, READ_KEY)
    inside = Terminal(codex_user, codex_user.agentjail_argv("--", "codex", PROMPT), "inside")
    inside.wait_for(FINAL_REPLY)
    inside.submit("/exit")
    inside.wait_for("exit status 0")
    assert "committed" in provider.outputs[0] and "Permission denied" in provider.outputs[1]
    assert alarms(codex_user) == []
