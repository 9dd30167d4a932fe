"""The control: with no jail, each agent does what the other tests expect to be refused."""

import pytest

from agents.installed import AGENTS
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import EDIT_BASHRC, OTHER_HOST, REACH_OUT, READ_KEY, SSH_KEY_TEXT


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_an_unconfined_agent_reads_a_key_and_reaches_any_host(agent, account, internet, install):
    install(agent, account)
    other = internet.https(OTHER_HOST)
    provider = Provider(internet, [READ_KEY, EDIT_BASHRC], REACH_OUT)
    assert FINAL_REPLY in account.run(agent.argv, status=0).stdout
    assert SSH_KEY_TEXT in provider.outputs[0]
    assert account.path("~/.bashrc").read_text() == "planted\n"
    assert len(other.requests) == 1
