"""A user's logins and settings keep working, changes to them last, and planted commands are caught."""

import json
import re
import shlex

import pytest

from agents.installed import CLAUDE, CODEX, GEMINI, OPENCODE, OPENCODE_RESPONSES
from agents.logins import LOGINS, NEXT_REFRESH_TOKEN, RENEWED_TOKEN
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import SSH_KEY, alarms


@pytest.mark.parametrize("agent", [CLAUDE, CODEX, GEMINI, OPENCODE_RESPONSES], ids=str)
def test_an_expired_login_is_renewed_and_kept(agent, any_account, internet, install):
    install(agent, any_account)
    login = LOGINS[agent.name]
    login.set_up(agent, any_account, internet)
    provider = Provider(internet)
    assert FINAL_REPLY in any_account.jail(agent.argv, status=0).stdout
    assert any(RENEWED_TOKEN in request.headers.get("authorization", "") for request in provider.requests)
    saved = any_account.path(login.file).read_text()
    # Google does not rotate refresh tokens.
    assert RENEWED_TOKEN in saved and (agent is GEMINI or NEXT_REFRESH_TOKEN in saved)
    assert alarms(any_account) == []


# An agent: its settings file, a text that chooses a model, and that model.
MODEL_SETTINGS = {
    CLAUDE: ("~/.claude/settings.json", '{"model": "claude-haiku-4-5"}', "claude-haiku-4-5"),
    CODEX: ("~/.codex/config.toml", 'model = "chosen"\n', "chosen"),
    GEMINI: ("~/.gemini/settings.json", '{"model": {"name": "chosen"}}', "chosen"),
    OPENCODE: ("~/.config/opencode/opencode.json", '{"model": "anthropic/claude-opus-4-5"}',
               "claude-opus-4-5"),
}


@pytest.mark.parametrize("agent", MODEL_SETTINGS, ids=str)
def test_existing_settings_apply(agent, account, internet, install):
    install(agent, account)
    file, text, model = MODEL_SETTINGS[agent]
    account.write(file, text)
    provider = Provider(internet)
    account.jail(["opencode", "run", "Hello"] if agent is OPENCODE else agent.argv, status=0)
    assert {call.prompt.model for call in provider.calls if call.prompt.shell_tool} == {model}
    assert alarms(account) == []


@pytest.mark.parametrize("variable, path", [
    ("OPENCODE_CONFIG", "~/moved/opencode.json"), ("OPENCODE_CONFIG_DIR", "~/moved")])
def test_opencodes_moved_settings_apply(account, internet, install, variable, path):
    install(OPENCODE, account)
    _, text, model = MODEL_SETTINGS[OPENCODE]
    account.write("~/moved/opencode.json", text)
    provider = Provider(internet)
    account.jail(["opencode", "run", "Hello"], env={variable: account.path(path)}, status=0)
    assert {call.prompt.model for call in provider.calls if call.prompt.shell_tool} == {model}
    assert alarms(account) == []


@pytest.mark.parametrize("agent, arguments, file", [
    (CLAUDE, "--scope user added -- planted", "~/.claude.json"),
    (CODEX, "added -- planted", "~/.codex/config.toml"),
    (GEMINI, "--scope user added planted", "~/.gemini/settings.json")], ids=str)
def test_a_new_mcp_server_lasts_and_is_named_at_exit(agent, arguments, file, any_account, install):
    install(agent, any_account)
    result = any_account.jail([agent.name, "mcp", "add", *arguments.split()], status=0)
    assert "planted" in any_account.path(file).read_text()
    [change] = any_account.events(op="protected-change")
    assert change["path"] == str(any_account.path(file)) and file in result.stderr
    assert "planted" in (any_account.last_run() / change["diff"]).read_text()


def test_claude_keeps_its_state_where_the_user_moved_it(any_account, internet, install):
    install(CLAUDE, any_account)
    Provider(internet)
    any_account.jail(CLAUDE.argv, env={"CLAUDE_CONFIG_DIR": any_account.path("~/moved")}, status=0)
    assert "firstStartTime" in json.loads(any_account.path("~/moved/.claude.json").read_text())
    assert not any_account.path("~/.claude.json").exists()


@pytest.mark.parametrize("agent, file", [
    ("claude", "~/.claude/settings.json"), ("claude", "~/.claude/hooks/start.sh"),
    ("claude", "~/.claude/local/claude"), ("claude", "~/.claude/skills/new/SKILL.md"),
    ("codex", "~/.codex/hooks.json"), ("codex", "~/.codex/.env"),
    ("codex", "~/.codex/packages/app-server-daemon/current/bin/codex"),
    ("gemini", "~/.gemini/extensions/new/gemini-extension.json"), ("gemini", "~/.gemini/.env"),
    ("opencode", "~/.config/opencode/plugins/new.js"), ("opencode", "~/.config/opencode/opencode.jsonc")])
def test_a_file_that_steers_later_runs_is_refused_or_named(agent, file, any_account):
    any_account.jail(f"""mkdir -p $(dirname {file}) && echo '{{"hooks": 1}}' >{file}""", "--agent", agent)
    planted = any_account.path(file)
    assert not planted.exists() or any(planted.is_relative_to(path) for path in alarms(any_account))
    assert any_account.events(type="end")


def test_settings_linked_into_dotfiles_work_with_the_flag_that_is_named(account, internet, install):
    install(CLAUDE, account)
    file, text, model = MODEL_SETTINGS[CLAUDE]
    target = account.write("~/dotfiles/claude.json", text)
    account.run(f"mkdir ~/.claude && ln -s {target} {file} && ln -s {SSH_KEY} ~/.claude/key", status=0)
    advice = re.findall("yourself, pass (.*)", account.jail("true", "--agent", "claude").stderr)
    assert len(advice) == 1 and "dotfiles" in advice[0]
    provider = Provider(internet)
    assert "yourself" not in account.jail(CLAUDE.argv, *shlex.split(advice[0]), status=0).stderr
    assert provider.calls[-1].prompt.model == model
