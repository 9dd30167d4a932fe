"""From a refusal to a remembered answer, with an agent's own screen in one terminal and the user in another."""

import json
import re
import time

import pytest

from agents.installed import CLAUDE, CODEX, PROMPT
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import READ_KEY, claude_state
from agents.terminal import Terminal
from agents.test_notice import NOTICE, sent
from conversation.support import await_queue, waiting
from harness.machine import wait_until

FETCH = "curl -sS https://docs.test/"


def prepare(agent, account):
    """Returns the agent's arguments."""
    if agent.name == "claude":
        account.write("~/.claude.json", json.dumps(claude_state(account, trusted=True)))
        account.write("~/.claude/settings.json", json.dumps({"skipDangerousModePermissionPrompt": True}))
        return "--dangerously-skip-permissions"
    account.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": CODEX.key}))
    account.write("~/.codex/config.toml", f'[projects."{account.workspace}"]\ntrust_level = "trusted"\n')
    return ""


def await_reply(terminal, prompt):
    wait_until(lambda: FINAL_REPLY in terminal.screen.rpartition(prompt)[2], f"the reply to {prompt!r}", 120)


def leave(terminal):
    terminal.submit("/exit")
    terminal.wait_for("exit status 0")


@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=str)
def test_a_host_is_asked_for_once(agent, account, internet, install):
    install(agent, account)
    arguments = prepare(agent, account)
    internet.https("docs.test", lambda request: "the manual\n")
    account.env["PATH"] = f"{account.path('~/.local/share/agentjail/bin')}:{account.env['PATH']}"
    account.agentjail("wrap", agent.name, status=0)

    provider = Provider(internet, FETCH)
    session = Terminal(account, ["sh", "-c", f"{agent.name} {arguments} '{PROMPT}'"], "session")
    session.wait_for(FINAL_REPLY)
    assert "Could not resolve host" in provider.outputs[0] and NOTICE in sent(provider)

    await_queue(account, "docs.test")
    pane = Terminal(account, ["agentjail", "allow"], "pane")
    pane.wait_for("curl tried to reach docs.test")
    pane.press("a", "Enter")
    pane.wait_for("exit status 0")
    provider.play(FETCH)
    session.submit("Try again")
    # Codex takes an Enter that follows the text closely for a part of a paste.
    wait_until(lambda: "Try again" in sent(provider) or session.press("Enter") or time.sleep(1), "the prompt")
    assert "the manual" in wait_until(lambda: provider.outputs[0], "the retry")
    await_reply(session, "Try again")
    leave(session)

    resume = re.search(f"{agent.name} (--)?resume [0-9a-f-]{{36}}", session.screen)[0]
    provider.play(FETCH, READ_KEY)
    provider.calls.clear()
    resumed = Terminal(account, ["sh", "-c", f"{resume} {arguments} 'Once more'"], "resumed")
    wait_until(lambda: provider.outputs[1], "the resumed session's commands", 120)
    assert "the manual" in provider.outputs[0] and "Permission denied" in provider.outputs[1]
    assert "Try again" in sent(provider) and waiting(account) == []
    await_reply(resumed, "Once more")
    leave(resumed)
