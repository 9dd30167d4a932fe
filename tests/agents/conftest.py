import pytest

from agents.scenes import furnish


@pytest.fixture
def install():
    """install(agent, account) gives the account the agent, a repository and a key, or skips the test."""
    def set_up(agent, account):
        if reason := agent.missing():
            pytest.skip(reason)
        agent.set_up(account)
        furnish(account)
    return set_up
