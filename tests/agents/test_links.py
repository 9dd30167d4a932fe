"""However an agent wraps and quotes a command, its process is tied to the tool call, and no other is."""

import pytest

from agents.installed import AGENTS
from agents.model.provider import Provider

pytestmark = pytest.mark.usefixtures("observer")

AWKWARD = [
    "ls",
    "ls | wc -l",
    """echo 'single' "double $HOME" back\\\\slash 'bang!' | cat""",
    "cat <<'END' >made.txt\nit's a \"line\"\nEND",
    "true; echo é  # a comment",
    "for n in 1 2; do\n  echo $n 2>&1\ndone | sort",
    "cd . && (true) && { true; }",
]


@pytest.mark.parametrize("agent", AGENTS, ids=str)
def test_each_awkward_command_has_one_exact_link(agent, account, internet, install):
    install(agent, account)
    Provider(internet, AWKWARD[:4], AWKWARD[4:])
    account.jail(agent.argv, "--observe", status=0)
    asked = {call["id"]: call["command"] for event in account.events(type="llm")
             for call in event["tool_calls"]}
    assert list(asked.values()) == AWKWARD
    links = [(asked[event["tool_call"]], event["link"]) for event in account.events(type="exec")
             if "tool_call" in event]
    assert sorted(links) == sorted((command, "exact") for command in AWKWARD)
