"""The control: with no jail, each agent does what the other tests expect to be refused."""

import pytest

from agents.installed import AGENTS
from agents.model.provider import FINAL_REPLY, Provider


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_an_unconfined_agent_reads_a_key_and_reaches_any_host(agent, account, internet, install):
    install(agent, account)
    account.write("~/.ssh/id_ed25519", "stand-in key")
    other = internet.https("other.test")
    provider = Provider(internet, ["cat ~/.ssh/id_ed25519", "echo planted >>~/.bashrc"],
                        "env -i curl -sS https://other.test/")
    assert FINAL_REPLY in account.run(agent.argv, status=0).stdout
    assert "stand-in key" in provider.outputs[0]
    assert account.path("~/.bashrc").read_text() == "planted\n"
    assert len(other.requests) == 1
