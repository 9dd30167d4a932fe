"""Host rules around the real agents, whose providers keep their real names."""

import pytest

from agents.installed import AGENTS, CLAUDE, GEMINI, OPENCODE
from agents.model.provider import Provider
from agents.scenes import OTHER_HOST, REACH_OUT


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_another_host_is_refused_and_the_record_names_curl(agent, account, internet, install):
    install(agent, account)
    other = internet.https(OTHER_HOST)
    provider = Provider(internet, REACH_OUT)
    result = account.jail(agent.argv, status=0)

    assert "Could not resolve host" in provider.outputs[0]
    assert other.connections == [] and OTHER_HOST not in dict(internet.queries)
    assert f"--allow-host {OTHER_HOST}" in result.stderr
    assert account.events(type="connect", host=agent.host, verdict="allow")
    refusal = account.events(host=OTHER_HOST, verdict="deny")[0]
    assert (refusal["comm"], refusal["exe"]) == ("curl", "/usr/bin/curl")
    callers = {event["pid"] for event in account.events(type="connect", host=agent.host)}
    assert callers & {ancestor["pid"] for ancestor in refusal["ancestry"]}


@pytest.mark.parametrize("agent, variable, path", [
    (CLAUDE, "ANTHROPIC_BASE_URL", ""), (GEMINI, "GOOGLE_GEMINI_BASE_URL", ""),
    (OPENCODE, "ANTHROPIC_BASE_URL", "/v1")], ids=str)
def test_a_gateway_is_named_by_the_base_url_variable(agent, variable, path, account, internet, install):
    install(agent, account)
    account.write("~/.gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}')
    provider = Provider(internet, f"curl -sS https://{agent.host}/", hosts=["gateway.test", agent.host])
    account.jail(agent.argv, "-p", "gateway", env={variable: f"https://gateway.test{path}"}, status=0)
    assert "Could not resolve host" in provider.outputs[0]
    assert provider.servers[agent.host].connections == []
