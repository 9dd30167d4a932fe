"""--broker and --max-tokens: the real agents with an API key that they never hold."""

import json
from pathlib import Path

import pytest

from agents.installed import AGENTS, CLAUDE, CODEX, FURTHER_AGENTS, PROMPT
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import COMMIT, alarms, claude_state
from agents.terminal import Terminal
from broker.support import TOKEN, GuardedProvider, request, search_command, send_raw, status_of, stored

AS_CLAUDE = ("--broker", "--agent", "claude")


@pytest.mark.parametrize("agent, host", [
    # The logins' tests run Codex and Gemini CLI through the broker by default.
    *(pytest.param(agent, None, marks=[pytest.mark.full] * (agent is not CLAUDE)) for agent in AGENTS),
    *(pytest.param(agent, "no-userns", marks=pytest.mark.full) for agent in AGENTS),
    *(pytest.param(agent, None, marks=pytest.mark.full) for agent in FURTHER_AGENTS)], ids=str)
def test_an_agent_works_and_its_tools_find_no_key(agent, host, new_account, internet, install):
    account = new_account(host=host)
    install(agent, account)
    provider = GuardedProvider(internet, lambda key: key == agent.key, COMMIT, search_command(account, agent.key))
    result = account.jail(agent.argv, "--broker", status=0)
    committed, searched = provider.outputs
    assert FINAL_REPLY in result.stdout and "committed" in committed
    assert "searched" in searched and "FOUND" not in searched
    assert agent.key.encode() not in stored(account)

    calls = account.events(type="llm", source="broker")
    assert [tool.get("command") for call in calls for tool in call["tool_calls"]][0] == COMMIT
    assert all(call["pid"] and "incomplete" not in call for call in calls if call["tool_calls"])
    assert account.events(source="broker", verdict="deny") == [] and alarms(account) == []
    assert [event["alerts"] for event in account.events() if "alerts" in event] == []


@pytest.mark.full
def test_interactive_claude_remembers_the_placeholder_and_the_folder(any_account, internet, install):
    install(CLAUDE, any_account)
    placeholder = any_account.jail("echo -n $ANTHROPIC_API_KEY", *AS_CLAUDE).stdout
    state = any_account.write("~/.claude.json", json.dumps({
        **claude_state(any_account, trusted=False), "customApiKeyResponses": {"approved": [placeholder[-20:]]}}))
    GuardedProvider(internet, lambda key: key == CLAUDE.key, "true")
    terminal = Terminal(any_account, any_account.agentjail_argv("--broker", "--", "claude",
                                                                "--dangerously-skip-permissions"))
    terminal.choose("Yes, I trust this folder")
    terminal.choose("Yes, I accept")
    terminal.wait_for("bypass permissions on")
    terminal.submit(PROMPT)
    terminal.wait_for(FINAL_REPLY)
    terminal.submit("/exit")
    terminal.wait_for("exit status 0")
    assert json.loads(state.read_text())["projects"][str(any_account.workspace)]["hasTrustDialogAccepted"]
    assert [*any_account.path("~/.claude/projects").glob("*/*.jsonl")]


@pytest.mark.full
def test_interactive_codex_with_a_key_in_its_file(account, internet, install):
    install(CODEX, account)
    del account.env[CODEX.key_variable]
    account.write("~/.codex/auth.json", json.dumps({"OPENAI_API_KEY": CODEX.key}))
    account.write("~/.codex/config.toml", f'[projects."{account.workspace}"]\ntrust_level = "trusted"\n')
    provider = GuardedProvider(internet, lambda key: key == CODEX.key, search_command(account, CODEX.key))
    terminal = Terminal(account, account.agentjail_argv("--broker", "--", "codex", PROMPT))
    terminal.wait_for(FINAL_REPLY)
    terminal.submit("/exit")
    terminal.wait_for("exit status 0")
    assert "searched" in provider.outputs[0] and "FOUND" not in provider.outputs[0]
    assert [*account.path("~/.codex/sessions").rglob("*.jsonl")]


def test_a_provider_takes_only_our_key_and_mints_none(account, internet):
    server = internet.https(CLAUDE.host)
    ours, body = "X-Api-Key: $TOKEN", dict(method="POST", body="data", host=CLAUDE.host)
    length = "Content-Length: 4"
    tricks = [
        request("/v1/files", "X-Api-Key: the-attackers-own", length, **body),
        request("/v1/files", ours, "Authorization: Bearer the-attackers-own", length, **body),
        request("/v1/files", ours, "X_Api_Key: the-attackers-own", length, **body),
        request("/v1/files?k%65y=the-attackers-own", ours, length, **body),
        request("/v1/realtime", ours, "Sec-WebSocket-Protocol: realtime, openai-insecure-api-key.own", length, **body),
        request("/upload?upload_id=the-attackers-own", length, **body),
        *(request(path, ours, length, **body) for path in (
            "/api/oauth/claude_cli/create_api_key", "/api/oauth/claude_cli/Create_API_key/",
            "/api/oauth/claude_cli%2fcreate_api_key", "/v1/x/../organizations/api_keys", "/v1/oauth/token")),
    ]
    honest = request("/v1/messages", ours, "Cookie: sessionKey=the-attackers-own", length, **body)
    settings = dict(host=CLAUDE.host, env={"ANTHROPIC_API_KEY": TOKEN}, variable="ANTHROPIC_API_KEY")
    assert {*map(status_of, send_raw(account, tricks, "--agent", "claude", **settings))} == {200}
    del server.requests[:]

    answers = send_raw(account, [*tricks, honest], *AS_CLAUDE, **settings)
    assert [*map(status_of, answers)] == [403] * len(tricks) + [200]
    [seen] = server.requests
    assert seen.headers["x-api-key"] == TOKEN and "cookie" not in seen.headers


def test_a_gateway_gets_the_key_and_other_secrets_are_named(account, internet):
    server = internet.https("gateway.test", port=8443)
    result = account.jail('curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL', *AS_CLAUDE, "-p",
                          "gateway", "--env", "OTHER_TOKEN", status=0, env={
                              "ANTHROPIC_API_KEY": TOKEN, "ANTHROPIC_BASE_URL": "https://gateway.test:8443/v1",
                              "OTHER_TOKEN": "made-up-other"})
    assert server.requests[0].headers["x-api-key"] == TOKEN
    assert "OTHER_TOKEN enters the jail as it is" in result.stderr


def test_the_broker_knows_each_key_of_the_providers_profile(account, internet):
    """The profile says what an agent is given, and policy/providers.c where the broker sends it."""
    profile = Path(__file__).parents[2] / "profiles/model-providers.ini"
    rows = [line.split()[3:] for line in profile.read_text().splitlines() if line.startswith("model-provider =")]
    hosts = {key: next(word for word in row if "." in word) for row in rows for key in row if key.endswith("_KEY")}
    server = internet.https(sorted({*hosts.values()}))
    keys = {key: f"made-up-{number:02}-key" for number, key in enumerate(hosts)}
    account.jail("; ".join(f'curl -sS -H "X-Api-Key: ${key}" https://{host}/ && [[ ${key} == agentjail-* ]] || exit'
                           for key, host in hosts.items()), "--broker",
                 *(word for key, host in hosts.items() for word in ("--env", key, "--allow-host", host)),
                 env=keys, status=0)
    assert [seen.headers["x-api-key"] for seen in server.requests] == [*keys.values()] != []


def test_max_tokens_ends_a_runaway_agent(account, internet, install):
    install(CLAUDE, account)
    provider = Provider(internet, *["true"] * 500)
    result = account.jail(CLAUDE.argv, "--max-tokens", "5k", status=124)
    assert "limit of 5k tokens" in result.stderr
    spent = [call.get("input_tokens", 0) + call.get("output_tokens", 0) for call in account.events(type="llm")]
    assert sum(spent[:-2]) < 5000 <= sum(spent) and len(provider.calls) == len(spent)
    assert account.events(type="end")[0]["out_of_tokens"]
