"""What the jail, the observer and the broker add to a run of the real Claude Code.

A mock model asks for five shell commands over five calls. Bare, jailed, observed and brokered runs take turns, and
the figures are their medians: once with a delay before each answer, and once with none. Each jailed run takes a
checkpoint, as an agent's does by default.
"""

from agents.installed import CLAUDE
from agents.model.provider import Provider
from agents.scenes import furnish
from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.internet import Internet
from harness.machine import private_machine
from harness.observer import Observer

SCRIPT = ("git status", ["cat notes.txt", "ls -l"], "git log --oneline", "echo edited >notes.txt")
# A hosted model takes longer than this for all but the shortest answers.
REALISTIC_DELAY = 1.5


def compare(account, provider, rounds, at_most=None):
    def timed(run, *flags):
        def measure():
            provider.play(*SCRIPT)
            provider.calls.clear()
            spent = seconds(lambda: run(CLAUDE.argv, *flags, status=0))
            assert None not in provider.outputs
            if "--observe" in flags:
                assert len(account.events(type="llm")) == len(provider.calls)
            return spent
        return measure

    times = side_by_side(rounds, bare=timed(account.run), jailed=timed(account.jail),
                         observed=timed(account.jail, "--observe"),
                         everything=timed(account.jail, "--observe", "--broker"))
    for name, value in times.items():
        figure(name, value, "s")
    figure("jailed / bare", times["jailed"] / times["bare"])
    figure("observed / jailed", times["observed"] / times["jailed"], at_most=at_most)
    figure("with checkpoint, observer and broker / bare", times["everything"] / times["bare"], at_most=at_most)


def main():
    with private_machine() as scratch, Observer(scratch) as observer, observer.in_use():
        for delay, rounds, at_most in ((REALISTIC_DELAY, 5, 1.02), (0, 15, None)):
            with Internet(scratch) as internet, Account(scratch) as account:
                CLAUDE.set_up(account)
                furnish(account)
                heading(f"Claude Code {CLAUDE.version}, {len(SCRIPT) + 1} model calls of {delay} s each")
                compare(account, Provider(internet, delay=delay), rounds, at_most)


if __name__ == "__main__":
    main()
