"""A real agent that was started with no jail, with its TLS inside its own stripped binary."""

import signal

import pytest

from agents.installed import CLAUDE
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import OTHER_HOST, REACH_OUT, furnish
from harness.account import PATIENCE


def test_claude_code_is_recorded_and_held_to_its_hosts(site, account, internet):
    if reason := CLAUDE.missing():
        pytest.skip(reason)
    if PATIENCE > 1:
        pytest.skip("too slow under emulation")
    CLAUDE.set_up(account)
    furnish(account)
    other = internet.https(OTHER_HOST)
    provider = Provider(internet, [REACH_OUT])
    agent = account.start(CLAUDE.argv, env={"TMPDIR": account.mkdir("~/tmp")})
    agent.send_signal(signal.SIGSTOP)
    run = site.attach("--pid", agent.pid, "--profile", "claude", "--network-only")
    agent.send_signal(signal.SIGCONT)
    assert FINAL_REPLY in agent.communicate(timeout=120)[0]
    run.stop()

    assert not other.connections and len(run.events(type="llm")) == len(provider.calls)
    call, = (call for event in run.events(type="llm") for call in event.get("tool_calls", []))
    shell, = run.events(type="exec", tool_call=call["id"])
    refusal = run.event(type="dns", verdict="deny", host=OTHER_HOST)
    assert shell["pid"] in [refusal["pid"], *(ancestor["pid"] for ancestor in refusal["ancestry"])]
    assert account.env["ANTHROPIC_API_KEY"] not in (run.record / "events.jsonl").read_text()
