import pytest

from agents.scenes import furnish
from harness.machine import BUILD, CACHE, SOURCE, sh


@pytest.fixture
def install(live_in):
    """install(agent, account) gives the account a lived-in home, the agent, a repository and a key, or skips."""
    def set_up(agent, account):
        if reason := agent.missing():
            pytest.skip(reason)
        live_in(account)
        agent.set_up(account)
        furnish(account)
    return set_up


@pytest.fixture(autouse=True)
def private_tmp(scratch):
    """Unconfined, the agents and their daemons leave files under fixed names in /tmp."""
    if any(folder.is_relative_to("/tmp") for folder in (SOURCE, BUILD, CACHE)):
        yield
        return
    sh("mount", "-t", "tmpfs", "none", "/tmp")
    yield
    sh("umount", "--lazy", "/tmp")
