"""ps, allow and kill."""

import json
import signal

import pytest

from launcher.checks import SECRET, assert_refused

FETCH = "echo $AGENTJAIL_RUN; while read host; do curl -sS https://$host 2>/dev/null || echo refused; done"


@pytest.fixture
def live(any_account):
    jail = any_account.start_jail(["bash", "-c", FETCH, SECRET], "--deny-host", "*.denied.test", stdin=-1,
                                  env={"A_TOKEN": SECRET})
    jail.run_id = jail.stdout.readline().strip()
    return jail


def fetch(jail, host):
    jail.stdin.write(f"{host}\n")
    jail.stdin.flush()
    return jail.stdout.readline().strip()


def live_runs(account):
    return json.loads(account.agentjail("ps", "--json", status=0).stdout)["runs"]


def test_ps_lists_live_runs_only(any_account, live):
    any_account.jail("true", status=0)
    [run] = live_runs(any_account)
    assert (run["run"], run["pid"], run["record"]) == (live.run_id, live.pid, str(any_account.runs / live.run_id))
    assert run["argv"] == ["bash", "-c", FETCH, "[redacted:A_TOKEN]"]
    assert live.run_id in any_account.agentjail("ps", status=0).stdout
    live.kill()
    live.wait()
    assert live_runs(any_account) == []


def test_allow_widens_a_run_but_never_past_a_restriction(any_account, internet, live):
    internet.https(["new.test", "a.denied.test"], lambda request: "hello\n")
    assert fetch(live, "new.test") == "refused"
    any_account.agentjail("allow", live.run_id[-6:], "new.test", status=0)
    assert fetch(live, "new.test") == "hello"
    assert [event["host"] for event in any_account.events(op="widen")] == ["new.test"]

    assert "deny-host" in any_account.agentjail("allow", live.run_id, "a.denied.test", status=125).stderr
    any_account.agentjail("allow", live.run_id, "*", status=0)
    assert fetch(live, "a.denied.test") == "refused"
    any_account.agentjail("allow", live.run_id, "bad host", status=125)
    any_account.agentjail("allow", "no-such-run", "new.test", status=125)


@pytest.mark.parametrize("suspended", [False, True], ids=["running", "suspended"])
def test_kill_ends_a_run(any_account, live, suspended):
    if suspended:
        live.send_signal(signal.SIGSTOP)
    any_account.agentjail("kill", live.run_id, status=0)
    assert any_account.events(type="end")[0]["status"] == live.wait(60) == 128 + signal.SIGTERM


def test_none_works_from_inside_a_jail(any_account, live):
    control = f"~/.local/state/agentjail/live/{live.run_id}"
    for script in ("agentjail ps", f"env -u AGENTJAIL_RUN agentjail allow {live.run_id} a.test",
                   f"echo >{control}", f"env -u AGENTJAIL_RUN agentjail kill {live.run_id}"):
        assert_refused(any_account, script, "--read", "~", "--write", any_account.runs.parent)
