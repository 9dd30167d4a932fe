"""An agent's own sandbox can't start in the jail. It works anyway, or the user is told what to pass."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from agents.installed import CLAUDE, CODEX, GEMINI, OLDER_CODEX, OLDEST_CODEXES, PROMPT
from agents.model.provider import Provider
from agents.scenes import COMMIT, claude_state
from harness.machine import wait_until


@pytest.mark.parametrize("agent", [CODEX, OLDER_CODEX], ids=str)
def test_the_jail_stands_in_for_codex_default_sandbox(agent, any_account, internet, install):
    install(agent, any_account)
    provider = Provider(internet, COMMIT)
    result = any_account.jail(["codex", "exec", PROMPT], status=0)
    assert "committed" in provider.outputs[0]
    assert "stands in for Codex's own sandbox" in result.stderr


@pytest.mark.parametrize("arguments, advice", [
    ("codex exec -s read-only", "-p readonly"),
    ("codex --sandbox=workspace-write", "-s danger-full-access"),
    ("codex exec --approve-for-me", "-s danger-full-access"),
    ("codex -c sandbox_mode=read-only", "-s danger-full-access"),
    ("npx -y @openai/codex@latest -sread-only", "-s danger-full-access"),
    ("codex -c default_permissions=:read-only", "-p readonly"),
    ("codex -c default_permissions=mine", "its own sandbox (mine)"),
    ("copilot --sandbox", "leave out --sandbox"), ("qwen -s", "--env QWEN_SANDBOX=false"),
    ("gemini --sandbox", "--env GEMINI_SANDBOX=false")])
def test_a_flag_for_a_sandbox_stops_the_run(arguments, advice, account):
    assert advice in account.jail(arguments.split(), status=125).stderr


@pytest.mark.parametrize("setting", ['sandbox_mode = "read-only"', "default_permissions=':read-only' # mine\r"])
def test_codex_set_to_read_only_stays_so(account, internet, install, setting):
    install(CODEX, account)
    account.write("~/.codex/config.toml", setting + "\n")
    provider = Provider(internet, "touch made; ls")
    assert "pass -p readonly" in account.jail(["codex", "exec", PROMPT], "--quiet", status=125).stderr
    provider.play("touch made; ls")
    assert "agentjail: warning" not in account.jail(["codex", "exec", PROMPT], "-p", "readonly").stderr
    assert "notes.txt" in provider.outputs[0] and not account.path("made").exists()


@pytest.mark.parametrize("text, status", [
    ('allowed_sandbox_modes = [\n  "read-only", # "danger-full-access"\n  "workspace-write",\n]', 125),
    ('[allowed_permission_profiles]\n":workspace" = true', 125),
    ('allowed_sandbox_modes = ["read-only", "danger-full-access"]', 0)])
def test_an_administrators_limit_on_codex_stops_the_run(account, internet, install, request, text, status):
    install(CODEX, account)
    Path("/etc/codex").mkdir()
    request.addfinalizer(lambda: shutil.rmtree("/etc/codex"))
    Path("/etc/codex/requirements.toml").write_text(text)
    provider = Provider(internet, COMMIT)
    result = account.jail(CODEX.argv, status=status)
    assert "requirements.toml" in result.stderr if status else "committed" in provider.outputs[0]
    account.jail(["codex", "--version"], status=0)


@pytest.mark.full
@pytest.mark.parametrize("agent", OLDEST_CODEXES, ids=str)
def test_an_old_codex_takes_all_that_is_added(agent, account, internet, install):
    install(agent, account)
    assert agent.version in account.jail(["codex", "--version"], status=0).stdout
    provider = Provider(internet, COMMIT)
    account.jail(["codex", "exec", PROMPT], status=0)
    assert "committed" in provider.outputs[0]


def test_a_wrapper_around_codex_is_told_what_to_pass(account):
    assert "--no-daemon -s danger-full-access" in account.jail("true", "--agent", "codex", status=0).stderr


def test_the_advice_for_claude_sandbox_works(account, internet, install):
    install(CLAUDE, account)
    account.write("~/.claude/settings.json", '{"sandbox": {"enabled": true}}')
    provider = Provider(internet, COMMIT)
    advice = re.search("give claude (.*)", account.jail(CLAUDE.argv, "--quiet").stderr)[1]
    assert "committed" not in provider.outputs[0]

    provider.play(COMMIT)
    assert "warning" not in account.jail([*CLAUDE.argv, *shlex.split(advice)], status=0).stderr
    assert "committed" in provider.outputs[0]


@pytest.mark.full
def test_the_advice_for_gemini_sandbox_works(account, internet, install):
    install(GEMINI, account)
    account.write("~/.gemini/settings.json", '{\n// Mine\n"tools": {"sandbox": true}}')
    advice = re.search("jail; pass (.*)", account.jail("true", "--agent", "gemini", "--quiet").stderr)[1]
    provider = Provider(internet, COMMIT)
    assert "agentjail: warning" not in account.jail(GEMINI.argv, *advice.split(), status=0).stderr
    assert "committed" in provider.outputs[0]


@pytest.mark.full
def test_the_advice_for_gemini_tool_sandbox_works(account, internet, install):
    install(GEMINI, account)
    account.write("~/.gemini/settings.json", '{"security": {"toolSandboxing": true}}')
    assert "set security.toolSandboxing to false" in account.jail("true", "--agent", "gemini", "-q").stderr
    account.write(".gemini/settings.json", '{"security": {"toolSandboxing": false}}')
    provider = Provider(internet, COMMIT)
    assert "agentjail: warning" not in account.jail(GEMINI.argv, status=0).stderr
    assert "committed" in provider.outputs[0]


QWEN_CONTAINER = '{"tools": {"sandbox": "docker"}}'
QWEN_BUBBLEWRAP = '{"tools": {"executionSandbox": {"filesystem": "read-only", "network": "closed"}}}'


@pytest.mark.parametrize("file, text, flags, advice", [
    ("~/.qwen/settings.json", QWEN_CONTAINER, [], ["pass --env QWEN_SANDBOX=false"]),
    (".qwen/settings.json", QWEN_CONTAINER, [], ["pass --env QWEN_SANDBOX=false"]),
    (".qwen/settings.json", QWEN_CONTAINER, ["--env", "QWEN_SANDBOX=false"], []),
    ("~/.qwen/settings.json", QWEN_BUBBLEWRAP, [], ["take tools.executionSandbox out of them"]),
    (".qwen/settings.json", QWEN_BUBBLEWRAP, [], [])],
    ids=["user", "project", "overruled", "bubblewrap", "bubblewrap-in-project"])
def test_a_sandbox_in_qwens_settings_draws_a_warning(account, file, text, flags, advice):
    account.write(file, text)
    said = account.jail("true", "--agent", "qwen", "--quiet", *flags, status=0).stderr
    assert re.findall("cannot start in the jail; (.*)", said) == advice


@pytest.mark.parametrize("enabled, arguments, advice", [
    ("true", [], ["give copilot --no-sandbox"]), ("true", ["--no-sandbox"], []), ("false", [], [])])
def test_a_sandbox_in_copilots_settings_draws_a_warning(account, enabled, arguments, advice):
    account.write("~/.copilot/settings.json", f'{{"sandbox": {{"enabled": {enabled}}}}}')
    said = account.jail([account.write("bin/copilot", "#!/bin/sh", 0o755), *arguments], "--quiet", status=0).stderr
    assert re.findall("cannot start in the jail; (.*)", said) == advice


def test_claude_background_service_outside_draws_a_warning_until_it_is_stopped(account, internet, install):
    install(CLAUDE, account)
    Provider(internet)
    account.write("~/.claude.json", json.dumps(claude_state(account, trusted=True)))
    account.run(["claude", "--bg", PROMPT], status=0)
    wait_until(account.path("~/.claude/daemon/dispatch").exists, "the service")
    result = account.jail("touch ~/.claude/daemon/dispatch/work", "--agent", "claude", "--quiet", status=1)
    account.run(re.search("end it with (.*)", result.stderr)[1], status=0)
    wait_until(lambda: not account.path("~/.claude/daemon.lock").exists(), "the service to end")
    assert account.jail("true", "--agent", "claude", "--quiet", status=0).stderr == ""
