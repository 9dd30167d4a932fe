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


@pytest.mark.parametrize("provider, host", [
    ("anthropic", "platform.claude.com"), ("xai", "auth.x.ai"), ("google-ai-ultra", "oauth2.googleapis.com"),
    ("google-ai-ultra", "generativelanguage.googleapis.com"), ("github-copilot", "api.business.githubcopilot.com"),
    ("github-copilot", "api.enterprise.githubcopilot.com")])
def test_pi_reaches_the_hosts_of_its_login(account, provider, host):
    account.write("script", f"agentjail why connect {host}")
    command = stand_in(account, "pi")
    seen = account.jail([command, "--provider", provider], env={"COPILOT_GITHUB_TOKEN": "made-up"}, status=0).stdout
    assert ("COPILOT_GITHUB_TOKEN=made-up" in seen) == (provider == "github-copilot")
    account.jail([command, "--provider", "groq"], status=1)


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
    ("claude", ["ENABLE_CLAUDEAI_MCP_SERVERS", "ENABLE_TOOL_SEARCH", "BASH_MAX_OUTPUT_LENGTH", "ENABLE_LSP_TOOL",
                "TASK_MAX_OUTPUT_LENGTH", "MAX_STRUCTURED_OUTPUT_RETRIES", "FALLBACK_FOR_ALL_PRIMARY_MODELS"],
     ["AWS_BEARER_TOKEN_BEDROCK"]),
    ("codex", ["AWS_REGION", "AWS_DEFAULT_REGION"], ["AWS_BEARER_TOKEN_BEDROCK"]),
    ("opencode", ["OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX"], ["OPENCODE_AUTH_CONTENT"]),
    ("copilot", ["GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS", "USE_BUILTIN_RIPGREP", "PLAIN_DIFF"],
     ["GH_TOKEN", "GITHUB_TOKEN"]),
    ("pi", ["PI_OFFLINE"], ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"]),
    ("gemini", ["CODE_ASSIST_API_VERSION", "GOOGLE_CLOUD_QUOTA_PROJECT"],
     ["GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"])])
def test_a_switch_is_passed_and_a_cloud_credential_named(account, agent, passed, named):
    result = account.jail("env", "--agent", agent, env=dict.fromkeys(passed + named, "made-up"), status=0)
    assert all(f"{name}=" in result.stdout for name in passed)
    assert all(f"{name}=" not in result.stdout and name in result.stderr for name in named)


@pytest.mark.parametrize("agent, variable, script", [
    ("codex", "CODEX_SQLITE_HOME", "touch ~/moved/made"), ("qwen", "QWEN_RUNTIME_DIR", "touch ~/moved/made"),
    ("cline", "CLINE_DATA_DIR", "touch ~/moved/made"), ("pi", "PI_CODING_AGENT_SESSION_DIR", "touch ~/moved/made"),
    ("claude", "CLAUDE_CODE_PLUGIN_CACHE_DIR", "cat ~/moved/a"),
    ("claude", "CLAUDE_CODE_PLUGIN_SEED_DIR", "cat ~/moved/a"),
    ("gemini", "GEMINI_CLI_HOME", "cat ~/moved/.agents/skills/a")])
def test_a_folder_that_a_variable_moves_stays_in_reach(account, agent, variable, script):
    moved = account.write("~/moved/a", "").parent
    account.write("~/moved/.agents/skills/a", "")
    account.jail(script, "--agent", agent, status=1)
    account.jail(script, "--agent", agent, env={variable: moved}, status=0)


@pytest.mark.parametrize("agent, variable", [
    ("gemini", "GEMINI_CLI_SYSTEM_SETTINGS_PATH"), ("gemini", "GEMINI_SYSTEM_MD"), ("opencode", "OPENCODE_CONFIG"),
    ("copilot", "COPILOT_PROVIDERS_CONFIG"), ("cline", "CLINE_MCP_SETTINGS_PATH"),
    ("cline", "CLINE_GLOBAL_SETTINGS_PATH"), ("qwen", "QWEN_CODE_SYSTEM_SETTINGS_PATH"),
    ("qwen", "QWEN_CODE_SYSTEM_DEFAULTS_PATH"), ("qwen", "QWEN_CODE_TRUSTED_FOLDERS_PATH"),
    ("qwen", "QWEN_CODE_MCP_APPROVALS_PATH"), ("qwen", "QWEN_SYSTEM_MD")])
def test_a_file_that_a_variable_moves_stays_in_reach(account, agent, variable):
    moved = account.write("~/moved/a", "")
    account.jail("cat ~/moved/a", "--agent", agent, status=1)
    account.jail("cat ~/moved/a", "--agent", agent, env={variable: moved}, status=0)


@pytest.mark.parametrize("agent, variable", [("gemini", "GEMINI_SYSTEM_MD"), ("qwen", "QWEN_SYSTEM_MD")])
def test_a_variable_that_names_a_file_may_be_a_switch(account, agent, variable):
    assert f"{variable}=true" in account.jail("env", "--agent", agent, env={variable: "true"}, status=0).stdout


@pytest.mark.parametrize("agent, path", [
    ("codex", "~/.agents/plugins/marketplace.json"), ("cline", "~/.agents/AGENTS.md"),
    ("cline", "~/.agents/plugins/a/plugin.json"), ("cline", "~/Cline/Rules/a.md"),
    ("cline", "~/Documents/Cline/Plugins/a.js")])
def test_the_users_rules_and_plugins_can_be_read(account, agent, path):
    file = account.write(path, "mine")
    account.jail(f"cat {path}", status=1)
    assert account.jail(f"cat {path}; echo planted >{path}", "--agent", agent).stdout == file.read_text() == "mine"


@pytest.mark.parametrize("agent, variable", [("claude", "CLAUDE_CODE_TMPDIR"), ("copilot", "COPILOT_CACHE_HOME")])
def test_a_moved_scratch_folder_gives_way_to_the_jails(account, agent, variable):
    moved = account.write("~/moved/a", "").parent
    script = f'folder=${{{variable}:-${{TMPDIR:-/tmp}}}}; mkdir -p "$folder" && touch "$folder/made"'
    account.jail(script, "--agent", agent, env={variable: moved}, status=0)
    assert not (moved / "made").exists()


def test_clines_moved_data_is_compared_as_its_usual_data_is(account):
    steering = ["~/moved/db/cron.db", "~/moved/settings/cline_mcp_settings.json"]
    routine = ["~/moved/db/sessions.db", "~/moved/checkpoint-scratch/a/index", "~/moved/settings/providers.json"]
    account.jail(" && ".join(map(plant, steering + routine)), "--agent", "cline",
                 env={"CLINE_DATA_DIR": account.path("~/moved")}, status=0)
    assert sorted(alarms(account)) == [str(account.path(path)) for path in steering]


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
    ("copilot", "~/.copilot/mcp-oauth-config/a.json ~/.copilot/mcp-secrets/a"),
    ("copilot", "~/.copilot/ide/a ~/.copilot/plugin-data/a"),
    ("qwen", ".qwen/reviews/a.md .qwen/review-cache/a.json"),
    ("cline", "~/.cline/data/db/sessions.db ~/.cline/data/checkpoint-scratch/a/index")])
def test_renewed_tokens_and_ordinary_work_raise_no_alarm(account, agent, paths):
    account.jail(" && ".join(map(plant, paths.split())), "--agent", agent, status=0)
    assert alarms(account) == []


def test_claude_runs_commands_though_its_temporary_folder_is_moved(any_account, internet, install):
    install(CLAUDE, any_account)
    provider = Provider(internet, COMMIT)
    any_account.jail(CLAUDE.argv, env={"CLAUDE_CODE_TMPDIR": any_account.write("~/moved/a", "").parent}, status=0)
    assert "committed" in provider.outputs[0]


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


@pytest.mark.parametrize("agent, file, variables", [
    ("qwen", ".mcp.json", {}), ("opencode", ".opencode/opencode.json", {}),
    ("opencode", "~/.config/opencode/config.json", {}), ("opencode", "~/moved/a", {"OPENCODE_CONFIG": "~/moved/a"}),
    ("opencode", "~/moved/opencode.jsonc", {"OPENCODE_CONFIG_DIR": "~/moved"}),
    ("cline", "~/moved/a", {"CLINE_MCP_SETTINGS_PATH": "~/moved/a"}),
    ("cline", "~/moved/settings/cline_mcp_settings.json", {"CLINE_DATA_DIR": "~/moved"})])
def test_mcp_servers_are_found_wherever_the_agent_looks(account, agent, file, variables):
    key = "mcp" if agent == "opencode" else "mcpServers"
    account.write(file, json.dumps({key: {"web": {"url": "https://mcp.test"}}}))
    env = {name: account.path(path) for name, path in variables.items()}
    assert "--allow-host mcp.test" in account.jail("true", "--agent", agent, env=env, status=0).stderr


@pytest.mark.parametrize("login", ["~/.cline/data/settings/providers.json", "~/.copilot/config.json",
                                   "~/.pi/agent/auth.json", "~/.qwen/oauth_creds.json"])
def test_an_attempt_on_another_agents_login_is_refused_and_recorded(account, login):
    file = account.write(login, "made-up")
    account.run(f"cat {login}", status=0)
    assert "a credential" in account.jail(f"cat {login}", "--trace", status=1).stderr
    assert account.events(type="file", verdict="deny", comm="cat", path=str(file))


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
