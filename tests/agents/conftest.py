import pytest


@pytest.fixture
def install():
    """install(agent, account) sets the agent up for the account, or skips the test."""
    def set_up(agent, account):
        if reason := agent.missing():
            pytest.skip(reason)
        agent.set_up(account)
    return set_up
