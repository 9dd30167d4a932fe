"""`top` in a real terminal, and `report --follow`, on real jails."""

import json
import re
import subprocess

from agents.terminal import Terminal
from harness.account import PATIENCE
from harness.machine import wait_until

# Each line of input is a host to fetch from.
FETCHER = "echo $AGENTJAIL_RUN; while read -r host; do curl -s https://$host/ || echo refused; done"


class Fetcher:
    def __init__(self, account, *flags, script=FETCHER):
        self.process = account.start_jail(script, *flags, stdin=subprocess.PIPE)
        self.id = self.process.stdout.readline().strip()

    def fetch(self, host):
        print(host, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def end(self):
        self.process.communicate(timeout=30 * PATIENCE)


def row(terminal, run):
    """The cells of a run's row: time, CPU, memory, processes, hosts, refusals, tokens and command."""
    found = re.search(f"^{run.id[-6:]}  +(.*)", terminal.screen, re.MULTILINE)
    return re.split("  +", found[1].strip()) if found else [""] * 8


def test_top_lists_the_live_runs_as_they_come_and_go(account, internet):
    internet.https("allowed.test")
    top = Terminal(account, ["agentjail", "top"])
    top.wait_for("0 live runs")
    quiet = Fetcher(account, "--allow-host", "allowed.test", "--record", account.path("~/elsewhere"))
    busy = Fetcher(account, script="echo $AGENTJAIL_RUN; while :; do :; done & read -r")
    top.wait_for("2 live runs")
    wait_until(lambda: row(top, busy)[1] not in ("", "0%"), "the busy run's CPU")
    assert re.fullmatch(r"[\d.]+ MiB", row(top, busy)[2]) and row(top, busy)[3] == "2"
    busy.end()
    top.wait_for("1 live run")
    assert (quiet.fetch("allowed.test"), quiet.fetch("other.test")) == ("ok", "refused")
    wait_until(lambda: row(top, quiet)[4:7] == ["1", "1", "-"], "a host and a refusal")
    top.wait_for("Tried to reach other.test")
    top.press("q")
    top.wait_for("exit status 0")


def test_a_key_allows_the_chosen_host_and_no_other(account, internet):
    internet.https("first.test"), internet.https("second.test")
    run = Fetcher(account)
    assert run.fetch("first.test") == run.fetch("second.test") == "refused"
    top = Terminal(account, ["agentjail", "top"])
    top.wait_for("second.test")
    top.press("Enter", "a")
    top.wait_for("Allow first.test for the rest of this run? y/n")
    top.press("n", "Down", "a")
    top.wait_for("Allow second.test for")
    top.press("y")
    top.wait_for("second.test (now allowed)")
    assert (run.fetch("first.test"), run.fetch("second.test")) == ("refused", "ok")
    top.wait_for("curl connected to second.test")
    run.end()
    top.wait_for("agentjail ended: exit")
    top.press("Left")
    top.wait_for("0 live runs")


def test_top_says_when_the_policy_forbids_the_host(account, internet):
    internet.https("banned.test")
    run = Fetcher(account, "--deny-host", "banned.test")
    run.fetch("banned.test")
    top = Terminal(account, ["agentjail", "top"])
    top.wait_for("Tried to reach banned.test")
    top.press("Enter", "a", "y")
    top.wait_for("Not allowed: ")
    assert run.fetch("banned.test") == "refused"


def test_top_counts_tokens_and_shows_escapes_as_text(account, internet, observer):
    answer = {"model": "m", "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}],
              "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}
    internet.https("model.test", lambda request: json.dumps(answer))
    account.write("request", json.dumps({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}))
    account.write("ask", "echo $AGENTJAIL_RUN; curl -so answer --json @request "
                  "https://model.test/v1/chat/completions; read -r")
    run = Fetcher(account, "--observe", "--allow-host", "model.test", script=["bash", "ask", "\x1b[2J"])
    top = Terminal(account, ["agentjail", "top"])
    wait_until(lambda: row(top, run)[6] == "1,234", "the tokens")
    assert "\\x1b[2J" in row(top, run)[7]
    run.end()


def test_follow_streams_the_latest_run_to_its_end(account, internet):
    run = Fetcher(account)
    follower = account.start(["agentjail", "report", "--follow"])
    assert "agentjail started bash" in follower.stdout.readline()
    run.fetch("other.test")
    assert any("curl tried to look up other.test: refused" in line for line in follower.stdout)
    run.end()
    assert "agentjail ended: exit" in follower.stdout.read() and follower.wait() == 0


def test_followed_lines_carry_the_run_its_labels_and_the_severity(account, internet):
    run = Fetcher(account, "--label", "team=search")
    follower = account.start(["agentjail", "report", "--follow", "--json"])
    follower.stdout.readline()
    run.fetch("other.test")
    run.end()
    lines = [json.loads(line) for line in follower.stdout]
    assert {(line["run"], line["labels"]["team"]) for line in lines} == {(run.id, "search")}
    assert {line["type"]: line["severity"] for line in lines}.items() >= {"dns": "medium", "end": None}.items()


def test_fail_on_acts_while_following(account, internet):
    run = Fetcher(account)
    failing, patient = (account.start(["agentjail", "report", "--follow", "--fail-on", what])
                        for what in ("deny,gap", "alert,gap"))
    failing.stdout.readline(), patient.stdout.readline()
    run.fetch("other.test")
    output, errors = failing.communicate(timeout=30 * PATIENCE)
    assert failing.returncode == 1 and "other.test" in output
    assert "--fail-on deny" in errors and "--fail-on gap" not in errors and run.process.poll() is None
    run.end()
    assert patient.wait() == 0
