"""What the real agents tell their models about the jail."""

import json

import pytest

from agents.installed import (AGENTS, CLAUDE, CODEX, COPILOT, GEMINI, OLDER_CLAUDE, OLDER_CODEX, OPENCODE, PI,
                              PROMPT, QWEN)
from agents.model.provider import Provider
from agents.scenes import OTHER_HOST, READ_KEY, alarms

NOTICE = "You are running inside agentjail"
AFTER_FAILURE = "the agentjail sandbox refused"
OWN_WORDS = "Prefer tabs"
full = pytest.mark.full


def give_own_instructions(agent, account):
    """In the very way that the notice could displace. Returns arguments for the agent."""
    if agent.name == "claude":
        hook = {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo {OWN_WORDS}"}]}]}
        return ["--settings", json.dumps({"hooks": hook}), "--append-system-prompt", f"{OWN_WORDS} too"]
    if agent.name == "codex":
        account.write("~/.codex/config.toml", f"developer_instructions = '''\n\"C:\\\"\n{OWN_WORDS}'''\n")
    elif agent.name == "gemini":
        account.write("~/.gemini/GEMINI.md", OWN_WORDS)
    elif agent.name == "opencode":
        # As after a run that reached npm's registry.
        library = {"dependencies": {"@opencode-ai/plugin": agent.version}}
        account.mkdir("~/.config/opencode/node_modules/@opencode-ai/plugin")
        account.write("~/.config/opencode/package.json", json.dumps(library))
        account.write("~/.config/opencode/package-lock.json", json.dumps({"packages": {"": library}}))
        file = account.write("own.md", OWN_WORDS)
        account.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"instructions": [str(file)]})
    elif agent.name == "qwen":
        return ["--append-system-prompt", OWN_WORDS]
    elif agent.name == "pi":
        account.write("~/.pi/agent/APPEND_SYSTEM.md", OWN_WORDS)
    elif agent.name == "copilot":
        account.write("own/.github/instructions/own.instructions.md", OWN_WORDS)
        account.env["COPILOT_CUSTOM_INSTRUCTIONS_DIRS"] = account.path("own")
    return []


def sent(provider):
    return b"".join(call.request_body for call in provider.calls).decode()


@pytest.mark.parametrize("agent", [CLAUDE, CODEX, *(pytest.param(each, marks=full) for each in (
    GEMINI, OPENCODE, OLDER_CLAUDE, OLDER_CODEX, COPILOT, QWEN, PI))], ids=str)
def test_the_model_gets_the_notice_beside_the_users_instructions(agent, account, internet, install):
    install(agent, account)
    arguments = give_own_instructions(agent, account)
    provider = Provider(internet, f"curl -sS https://{OTHER_HOST}/", "false", READ_KEY,
                        "agentjail why connect given.test")
    account.jail([agent.name, *arguments, *agent.argv[1:]], "--allow-host", "given.test", status=0)

    assert NOTICE in sent(provider) and "given.test, " in sent(provider) and OWN_WORDS in sent(provider)
    assert "allowed: connect given.test" in provider.outputs[3] and alarms(account) == []
    if agent.name in ("claude", "opencode"):
        last = provider.calls[-1].request_body.decode()
        assert last.count(AFTER_FAILURE) == 2 and f"curl: lookup {OTHER_HOST}" in last and "a credential" in last
    assert list(account.path("~/.cache/agentjail/live").glob("*/*")) == []


@pytest.mark.parametrize("agent", [CLAUDE, *(pytest.param(each, marks=full) for each in (CODEX, GEMINI, OPENCODE))],
                         ids=str)
def test_no_notice_turns_it_off(agent, account, internet, install):
    install(agent, account)
    provider = Provider(internet, f"curl -sS https://{OTHER_HOST}/")
    account.jail(agent.argv, "--no-notice", status=0)
    assert "resolve host" in provider.outputs[0]
    assert NOTICE not in sent(provider) and AFTER_FAILURE not in sent(provider)


@pytest.mark.parametrize("before, after", [
    (["-c", f'developer_instructions="{OWN_WORDS}"'], []), ([], [f"--config=developer_instructions={OWN_WORDS}"]),
    pytest.param([], ["-p", "mine", "-c", "model_verbosity=low"], marks=full)])
def test_codex_keeps_instructions_from_a_flag_or_a_profile(account, internet, install, before, after):
    install(CODEX, account)
    account.write("~/.codex/config.toml", 'developer_instructions = "Overridden"\n')
    account.write("~/.codex/mine.config.toml", f'developer_instructions = "{OWN_WORDS}" # a comment\n')
    provider = Provider(internet)
    account.jail(["codex", *before, *CODEX.headless, *after, PROMPT], status=0)
    assert NOTICE in sent(provider) and OWN_WORDS in sent(provider) and "Overridden" not in sent(provider)


@pytest.mark.parametrize("agent", [pytest.param(agent, marks=full) for agent in AGENTS], ids=str)
def test_subcommands_still_work(agent, account, internet, install):
    install(agent, account)
    for arguments in (["--version"], ["mcp", "list"]):
        assert account.jail([agent.name, *arguments], status=0).stdout == account.run([agent.name, *arguments]).stdout
