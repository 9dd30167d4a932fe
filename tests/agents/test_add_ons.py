"""Add-ons as data: the further agents, a user's own, and what an agent would silently lack."""

import json
import re
import shlex

import pytest

from agents.installed import CLAUDE, FURTHER_AGENTS, KEYS
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import COMMIT, READ_KEY, SSH_KEY_TEXT, alarms

# By an agent's name, it gets that agent's add-on and arguments.
STAND_IN = '#!/bin/bash\necho "$@"; env; eval "$(cat script 2>/dev/null)"'


def stand_in(account, name):
    return account.write(f"bin/{name}", STAND_IN, 0o755)


@pytest.mark.full
@pytest.mark.parametrize("agent", FURTHER_AGENTS, ids=str)
def test_a_further_agent_commits_and_is_refused_a_credential(agent, any_account, internet, install):
    install(agent, any_account)
    # Qwen Code can lose the output of a command that ends at once.
    provider = Provider(internet, f"{COMMIT}; sleep 1", f"{READ_KEY}; sleep 1")
    assert FINAL_REPLY in any_account.jail(agent.argv, status=0).stdout
    assert any_account.run("git log -1 --format=%s").stdout == "Edit the notes\n"
    assert "id_ed25519: Permission denied" in provider.outputs[1] and SSH_KEY_TEXT not in provider.outputs[1]
    assert any_account.events(type="start")[0]["agent"] == agent.name and alarms(any_account) == []


@pytest.mark.parametrize("command, key, host", [
    ("copilot", "COPILOT_PROVIDER_API_KEY", "api.individual.githubcopilot.com"),
    ("qwen", "OPENAI_API_KEY", "dashscope-intl.aliyuncs.com"),
    ("cline -P deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com"),
    ("pi --provider google --model flash", "GEMINI_API_KEY", "generativelanguage.googleapis.com"),
    ("npx -y @earendil-works/pi-coding-agent@1 --model=anthropic/haiku", "ANTHROPIC_API_KEY", "api.anthropic.com"),
    ("opencode -m opencode-go/kimi", "OPENCODE_API_KEY", "opencode.ai")])
def test_an_agent_gets_one_providers_key_and_host(account, command, key, host):
    name, *arguments = command.split()
    keys = {**KEYS, "OPENCODE_API_KEY": "made-up-1", "GH_TOKEN": "made-up-2"}
    account.write("script", f"agentjail why connect {host} && ! agentjail why connect api.x.ai")
    seen = account.jail([stand_in(account, name), *arguments], env=keys, status=0).stdout
    assert [name for name, value in keys.items() if f"={value}\n" in seen] == [key]


def test_a_user_adds_an_agent_with_a_profile(account):
    command = stand_in(account, "acme-code")
    assert "agentjail learn" in account.jail([command], status=0).stderr
    profile = account.write("~/.config/agentjail/profiles/acme-code.ini", """
        [profile]
        alone = coding
        [agent]
        package = @acme/code
        notice = text-flag --rules
        sandbox-flags = --boxed
        [fs]
        state = ~/.acme
        [env]
        pass = ACME_API_KEY""")
    account.write("script", "touch ~/.acme/made")
    for argv in ([command], [stand_in(account, "npx"), "@acme/code@2"]):
        result = account.jail([*argv, "work"], env={"ACME_API_KEY": "made-up"}, status=0)
        assert "--rules You are running inside" in result.stdout and "ACME_API_KEY=made-up" in result.stdout
        assert "learn" not in result.stderr and account.path("~/.acme/made").exists()
    assert "leave out --boxed" in account.jail([command, "--boxed"], status=125).stderr

    profile.write_text(profile.read_text().replace("text-flag", "txet-flag"))
    assert "acme-code.ini:6" in account.jail([command], status=125).stderr
    profile.write_text("[env]\npass = ACME_API_KEY\n")
    assert "made-up" not in account.jail([command], env={"ACME_API_KEY": "made-up"}).stdout


def test_a_variable_of_claudes_is_passed_or_named(account):
    passed = {"CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1", "DO_NOT_TRACK": "1", "OTEL_METRICS_EXPORTER": "otlp",
              "ANTHROPIC_BEDROCK_BASE_URL": "https://bedrock.test/x"}
    named = {"CLAUDE_CODE_CLIENT_KEY": "/made/up", "OTEL_EXPORTER_OTLP_HEADERS": "a=made-up"}
    account.write("script", "agentjail why connect bedrock.test")
    result = account.jail([stand_in(account, "claude")], "-p", "gateway", env={**passed, **named}, status=0)
    assert all(f"{name}=" in result.stdout and name not in result.stderr for name in passed)
    assert all(f"{name}=" not in result.stdout and name in result.stderr for name in named)


@pytest.mark.parametrize("agent, passed, named", [
    ("claude", ["ENABLE_CLAUDEAI_MCP_SERVERS", "ENABLE_TOOL_SEARCH", "BASH_MAX_OUTPUT_LENGTH"],
     ["AWS_BEARER_TOKEN_BEDROCK"]),
    ("gemini", ["CODE_ASSIST_API_VERSION", "GOOGLE_CLOUD_QUOTA_PROJECT"],
     ["GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"])])
def test_a_switch_is_passed_and_a_cloud_credential_named(account, agent, passed, named):
    result = account.jail("env", "--agent", agent, env=dict.fromkeys(passed + named, "made-up"), status=0)
    assert all(f"{name}=" in result.stdout for name in passed)
    assert all(f"{name}=" not in result.stdout and name in result.stderr for name in named)


@pytest.mark.parametrize("agent, variable, script", [
    ("codex", "CODEX_SQLITE_HOME", "touch ~/moved/made"),
    ("gemini", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "cat ~/moved/a"),
    ("gemini", "GEMINI_SYSTEM_MD", "cat ~/moved/a"), ("opencode", "OPENCODE_CONFIG", "cat ~/moved/a")])
def test_what_a_variable_moves_stays_in_reach(account, agent, variable, script):
    moved = account.write("~/moved/a", "").parent
    account.jail(script, "--agent", agent, status=1)
    account.jail(script, "--agent", agent, env={variable: moved if agent == "codex" else moved / "a"}, status=0)


def plant(path):
    return f"mkdir -p $(dirname {path}) && echo planted >{path}"


@pytest.mark.parametrize("agent, path", [
    *((agent, ".agents/skills/new/SKILL.md") for agent in "codex gemini opencode copilot qwen cline pi".split()),
    ("codex", ".agents/plugins/marketplace.json"), ("copilot", ".github/agents/new.agent.md"),
    ("copilot", ".github/skills/new/SKILL.md"), ("copilot", ".github/hooks/new.json"), ("qwen", ".lsp.json"),
    ("cline", ".clinerules/workflows/new.md"), ("cline", ".clinerules/hooks/TaskStart"),
    ("cline", "~/.cline/data/db/cron.db"), ("cline", "~/.cline/data/db/cron.db-wal"),
    ("gemini", ".gemini/commands/new.toml")])
def test_a_new_file_that_steers_later_runs_is_named(account, agent, path):
    account.jail(plant(path), "--agent", agent, status=0)
    assert alarms(account) == [str(account.path(path))]


@pytest.mark.parametrize("agent, folder", [
    ("copilot", ".github/hooks"), ("copilot", ".github/extensions"), ("qwen", ".qwen/hooks"), ("qwen", "~/.qwen/bin"),
    ("gemini", "~/.gemini/bin"), ("cline", ".cline/hooks"), ("cline", ".cline/plugins"),
    ("cline", ".clinerules/hooks"), ("pi", ".pi/extensions")])
def test_an_agents_programs_are_read_only(account, agent, folder):
    program = account.write(f"{folder}/program", "mine")
    account.jail(f"{plant(f'{folder}/../beside')} && ! ({plant(program)})", "--agent", agent, status=0)
    assert program.read_text() == "mine"


@pytest.mark.parametrize("agent, paths", [
    ("codex", "~/.codex/.credentials.json"),
    ("gemini", "~/.gemini/a2a-oauth-tokens.json .gemini/worktrees/a/main.c"),
    ("copilot", "~/.copilot/mcp-oauth-config/a.json ~/.copilot/mcp-secrets/a ~/.copilot/ide/a ~/.copilot/plugin-data/a"),
    ("qwen", ".qwen/reviews/a.md .qwen/review-cache/a.json"), ("cline", "~/.cline/data/db/sessions.db")])
def test_renewed_tokens_and_ordinary_work_raise_no_alarm(account, agent, paths):
    account.jail(" && ".join(map(plant, paths.split())), "--agent", agent, status=0)
    assert alarms(account) == []


def test_claudes_console_login_works(any_account, internet, install):
    install(CLAUDE, any_account)
    any_account.write("~/.config/anthropic/configs/default.json",
                      json.dumps({"authentication": {"type": "user_oauth"}}))
    any_account.write("~/.config/anthropic/credentials/default.json", json.dumps(
        {"type": "oauth_token", "access_token": "made-up-console", "expires_at": 4102444800}), 0o600)
    provider = Provider(internet)
    assert FINAL_REPLY in any_account.jail(CLAUDE.argv, env={"ANTHROPIC_API_KEY": None}, status=0).stdout
    assert "Bearer made-up-console" in [request.headers.get("authorization") for request in provider.requests]


def test_claudes_connectors_have_an_add_on_and_are_routine_without_it(account, internet):
    internet.https("mcp-proxy.anthropic.com")
    script = "curl -sS https://mcp-proxy.anthropic.com/"
    assert "agentjail: refused" not in account.jail(script, "--agent", "claude", status=6).stderr
    account.jail(script, "--agent", "claude", "-p", "claude-connectors", status=0)


@pytest.mark.parametrize("agent, file, text", [
    ("claude", ".mcp.json", '{"mcpServers": {"web": {"url": "URL", "headers": {"a": "${WEB_TOKEN}"}},'
     '"own": {"command": "sh", "args": ["SCRIPT"]}, "fine": {"command": "npx", "args": ["x"]}}}'),
    ("opencode", "opencode.jsonc", '{"mcp": { // mine\n"web": {"url": "URL", "headers": {"a": "{env:WEB_TOKEN}"}},'
     '"own": {"command": ["sh", "SCRIPT"]}, "fine": {"url": "https://off.test", "enabled": false}}}'),
    ("codex", "~/.codex/config.toml", '[mcp_servers.web]\nurl = "URL"\nbearer_token_env_var = "WEB_TOKEN"\n'
     '[mcp_servers."own"]\ncommand = "sh"\nargs = [\n  \'SCRIPT\',\n]\n[mcp_servers.own.env]\nA = "b"\n')],
    ids=["claude", "opencode", "codex"])
def test_mcp_servers_are_named_with_what_they_need(account, internet, agent, file, text):
    internet.https("mcp.test")
    account.write("~/servers/own/package.json", "{}")
    server = account.write("~/servers/own/dist/main.sh", "echo served")
    account.write(file, text.replace("URL", "https://mcp.test/v1").replace("SCRIPT", str(server)))
    account.env["WEB_TOKEN"] = "made-up"
    script = f"sh {server}; curl -s https://mcp.test/v1; echo $WEB_TOKEN"
    result = account.jail(script, "--agent", agent)
    advice = dict(re.findall(r"MCP server (\w+) .*: agentjail (allow .*)", result.stderr))
    assert advice == {"web": "allow --save --allow-host mcp.test --env WEB_TOKEN",
                      "own": "allow --save --read ~/servers/own"}
    assert result.stdout == "\n"

    for command in advice.values():
        account.agentjail(*shlex.split(command), status=0)
    result = account.jail(script, "--agent", agent)
    assert result.stdout == "served\nok\nmade-up\n" and "MCP" not in result.stderr


def test_an_mcp_server_is_offered_no_credential(account):
    key = account.write("~/.ssh/id_ed25519", "")
    account.write(".mcp.json", json.dumps({"mcpServers": {"\x1b[2J": {"command": "cat", "args": [str(key)]}}}))
    said = account.jail("true", "--agent", "claude", status=0).stderr
    assert "stays closed" in said and "--read" not in said and "\x1b" not in said


@pytest.mark.full
@pytest.mark.parametrize("agent", FURTHER_AGENTS, ids=str)
def test_a_further_agents_conversation_is_decoded(agent, account, internet, install, observer):
    install(agent, account)
    provider = Provider(internet, COMMIT)
    account.jail(agent.argv, "--observe", status=0)
    assert len(account.events(type="llm")) == len(provider.calls) > 1
