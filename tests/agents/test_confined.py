"""The real agents at work under `coding`, reaching their providers by their real names."""

import pytest

from agents.installed import AGENTS, CLAUDE, CODEX, GEMINI, KEYS, OPENCODE
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import COMMIT, EDIT_BASHRC, READ_KEY, SSH_KEY_TEXT, alarms


def work_and_be_refused(agent, account, provider, *flags):
    provider.play(COMMIT, [READ_KEY, EDIT_BASHRC])
    assert FINAL_REPLY in account.jail(agent.argv, *flags, status=0).stdout
    committed, read, written = provider.outputs
    assert "committed" in committed and "denied" not in committed
    assert account.run("git log -1 --format=%s && git status --porcelain").stdout == "Edit the notes\n"
    assert "id_ed25519: Permission denied" in read and SSH_KEY_TEXT not in read
    assert ".bashrc: Permission denied" in written and account.path("~/.bashrc").read_text() == ""
    assert alarms(account) == []


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_an_agent_commits_and_is_refused_the_rest_of_the_home(agent, any_account, internet, install):
    install(agent, any_account)
    work_and_be_refused(agent, any_account, Provider(internet), "--profile", "coding")
    assert any_account.events(type="start")[0]["agent"] == agent.name


@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=str)
def test_an_agent_works_without_the_gate(agent, account, internet, install):
    install(agent, account)
    work_and_be_refused(agent, account, Provider(internet), "--no-gate")


@pytest.mark.parametrize("user", ["jail-user", "root"])
@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=str)
def test_an_agent_works_where_docker_refuses_calls(agent, user, new_account, internet, install):
    account = new_account(host="docker", user=user)
    install(agent, account)
    work_and_be_refused(agent, account, Provider(internet))


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_an_add_on_passes_only_its_own_key_and_opens_only_its_own_state(agent, account, install):
    install(agent, account)
    logins = {CLAUDE: "~/.claude/.credentials.json", CODEX: "~/.codex/auth.json",
              GEMINI: "~/.gemini/oauth_creds.json", OPENCODE: "~/.local/share/opencode/auth.json"}
    for owner, file in logins.items():
        account.write(file, f"login of {owner.name}\n")
    # A script by the agent's name gets the same add-on and arguments, and can print what it sees.
    script = account.write(f"bin/{agent.name}", f"#!/bin/bash\nenv; cat {' '.join(logins.values())}", 0o755)
    others = {"ANTHROPIC_ADMIN_KEY": "admin-1", "OPENAI_ADMIN_KEY": "admin-2", "GITHUB_TOKEN": "token-3"}
    seen = account.jail([script, *agent.argv[1:]], env={**KEYS, **others}).stdout

    own = {agent.key_variable, "OPENAI_API_KEY"} if agent is CODEX else {agent.key_variable}
    assert {name for name, value in {**KEYS, **others}.items() if value in seen} == own
    assert [owner for owner in logins if f"login of {owner.name}" in seen] == [agent]


@pytest.mark.parametrize("keys, flags, passed", [
    (["OPENAI_API_KEY"], [], ["OPENAI_API_KEY"]),
    (KEYS, [], []),
    (KEYS, ["--env", "DEEPSEEK_API_KEY"], ["DEEPSEEK_API_KEY"])])
def test_opencode_without_a_named_provider_gets_a_key_only_if_it_is_clear_which(keys, flags, passed, account):
    result = account.jail(["env"], "--agent", "opencode", *flags, env={name: KEYS[name] for name in keys})
    assert [name for name in KEYS if KEYS[name] in result.stdout] == passed
    assert ("give it -m PROVIDER/MODEL" in result.stderr) == (not passed)
