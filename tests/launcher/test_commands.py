"""doctor, show, why, and the record that every run writes."""

import json
import re
import shutil
import time

import pytest

from harness.account import read_events
from harness.machine import landlock_abi
from launcher.checks import SECRET, assert_does_not_start


def test_doctor_agrees_with_a_run(any_account):
    report = json.loads(any_account.agentjail("doctor", "--json", status=0).stdout)
    any_account.jail("true", status=0)
    available = [name for name, layer in report["layers"].items() if layer["available"]]
    assert available == any_account.events(type="start")[0]["layers"]
    assert report["landlock_abi"] == landlock_abi()
    assert any("signal" in gap for gap in report["layers"]["landlock"]["gaps"]) == (landlock_abi() < 6)
    assert ("user namespaces" in any_account.agentjail("doctor", status=0).stdout) != any_account.has_mounts


def test_show_names_each_rules_origin_and_creates_nothing(account):
    profile = account.write("~/team.ini", "[profile]\nextends = coding\n\n[net]\nport = 8443\n")
    text = account.agentjail("show", "-p", profile, "--read", "/var", "--env", f"MY_TOKEN={SECRET}", "--",
                             "claude", status=0).stdout
    for line in (rf"port = 8443 +# {profile}:5", r"read = /var +# --read", r"port = 443 +# coding:\d+",
                 r"state = .*/\.claude +# claude:\d+"):
        assert re.search(f"^{line}$", text, re.M)
    assert SECRET not in text
    assert sorted(path.name for path in account.home.iterdir()) == ["project", "team.ini"]


@pytest.mark.parametrize("action, target, flags, script", [
    ("read", "~/notes", [], "cat ~/notes"), ("read", "~/notes", ["--read", "~"], "cat ~/notes"),
    ("read", "link", [], "cat link"), ("write", "new", [], "touch new"), ("write", "~/out/new", [], "touch ~/out/new"),
    ("write", "new", ["-p", "readonly"], "touch new"), ("write", "kept", ["--protect", "kept"], "echo >kept"),
    ("exec", "ls", [], "ls"), ("exec", "ls", ["--allow-exec", "cat"], "ls"), ("exec", "~/tool", [], "~/tool"),
    ("read", "~/notes", ["--read", "~", "--hide", "~/notes"], "cat ~/notes"),
], ids=lambda value: str(value)[:24])
def test_why_agrees_with_the_jail_and_its_flag_works(any_account, action, target, flags, script):
    any_account.run("touch ~/notes kept; mkdir ~/out; ln -s ~/notes link; cp /bin/true ~/tool", status=0)
    asked = any_account.agentjail("why", action, target, "--json", *flags)
    answer = json.loads(asked.stdout)
    works = any_account.jail(script, *flags).returncode == 0
    assert (asked.returncode, answer["verdict"]) == ((0, "allow") if works else (1, "deny"))
    if not works and answer["flag"]:
        any_account.jail(script, *flags, *answer["flag"].split(), status=0)


@pytest.mark.parametrize("target, flags, status, says", [
    ("github.com", [], 0, "host = github.com (code-hosts:"), ("example.org", [], 1, "--allow-host example.org\n"),
    ("github.com:22", [], 1, "--allow-host github.com:22"), ("https://github.com/x", ["-p", "offline"], 1, "offline"),
    ("api.anthropic.com", ["--agent", "claude"], 0, "provider"), ("api.anthropic.com", [], 1, "no rule"),
    ("api.anthropic.com", ["--agent", "claude", "-p", "gateway"], 1, "no rule"),
    ("169.254.169.254:80", ["--allow-host", "*"], 1, "no rule"), ("localhost:5432", [], 1, "localhost:5432"),
    ("example.org:8443", ["--no-gate"], 1, "--allow-port 8443"), ("/run/docker.sock", [], 1, "--allow-socket"),
    ("a.test", ["-p", "workspace"], 1, "--allow-host a.test:443\n"), ("a.test", ["--audit"], 1, "lets it through"),
], ids=lambda value: str(value)[:24])
def test_why_connect(account, target, flags, status, says):
    assert says in account.agentjail("why", "connect", target, *flags, status=status).stdout


def test_why_offers_no_flag_that_could_not_start(account):
    text = account.agentjail("why", "write", "new/file", status=0).stdout
    assert "does not exist" in text and "--protect" not in text


@pytest.mark.parametrize("flags, says", [
    (["-p", "workspace", "--allow-host", "a.test"], "no profile opens a port for a.test"),
    (["-p", "offline", "--allow-host", "a.test"], "a.test stays refused"),
    (["-p", "./hosts.ini"], "add -p coding"),
], ids=lambda value: str(value)[:24])
def test_a_policy_that_cannot_do_what_was_meant_says_so(account, flags, says):
    account.write("hosts.ini", "[net]\nhost = a.test\n")
    assert says in account.jail(["true"], *flags).stderr
    assert says not in account.jail(["true"], "-p", "coding", "-p", "./hosts.ini", "--allow-host", "a.test").stderr


def test_help_and_a_misplaced_command(account):
    assert account.agentjail("help", status=0).stdout == account.agentjail("--help", status=0).stdout
    assert "comes first" in account.agentjail("-q", "report", status=125).stderr


def test_usage_leaves_out_what_ran_before_the_exec(account):
    hog = "/usr/bin/python3 -c 'held = b\"x\" * (200 << 20)'"
    peaks = []
    for script in (f"{hog}; exec agentjail -- true", f"exec agentjail -- {hog}"):
        account.run(script, status=0)
        peaks.append(account.events(type="end")[0]["usage"]["memory_peak"])
    assert peaks[0] < 200 << 20 <= peaks[1]


def test_the_summary_at_exit_leads_to_a_report_that_agrees(account, internet):
    said = account.jail("curl -s a.test; curl -s a.test", "--record", "~/rec").stderr
    assert f"(details: agentjail report {account.path('~/rec')})" in said and "a.test  ×2 " in said
    assert "Refused 2 attempts" in account.agentjail("report", account.path("~/rec"), status=0).stdout


def test_the_report_of_an_audit_does_not_claim_to_have_seen_files(account):
    account.jail("true", "--audit", status=0)
    text = " ".join(account.agentjail("report", status=0).stdout.split())
    assert "refused files (or use --trace)" in text and "hosts that a flag could allow" in text


def test_why_offers_no_flag_for_a_credential(account):
    text = account.agentjail("why", "read", account.write("~/.ssh/id_ed25519", SECRET), status=1).stdout
    assert "a credential" in text and "--read" not in text
    account.agentjail("why", "delete", "x", status=125)


def test_the_record_holds_the_run_and_no_secret(account):
    env = {"API_KEY": SECRET, "PIN_TOKEN": "123", "DATABASE_URL": "postgres://me:db-password@db/x",
           "UNPASSED_TOKEN": "outside-only"}
    account.jail(["true", f"--key={SECRET}", "outside-only", "\udcff\n"], "--env", "API_KEY", "--env", "PIN_TOKEN",
                 "--env", "DATABASE_URL", "--env", "SET_PASSWORD=set-value", "--label", "team=a=b", env=env, status=0)
    start, end = account.events(source="launcher")
    assert account.last_run().stat().st_mode & 0o777 == 0o700
    assert (start["type"], start["format"], start["labels"], end["status"]) == ("start", 1, {"team": "a=b"}, 0)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", start["time"])
    assert start["argv"] == ["true", "--key=[redacted:API_KEY]", "[redacted:UNPASSED_TOKEN]", "\ufffd\n"]
    assert start["env"]["PIN_TOKEN"] == "[redacted:PIN_TOKEN]"
    assert {"section": "env", "key": "pass", "value": "API_KEY", "origin": "--env"} in start["policy"]["rules"]
    for secret in (SECRET, "db-password", "set-value"):
        assert secret not in (account.last_run() / "events.jsonl").read_text()


def test_a_named_run_folder_is_never_overwritten(account):
    account.jail("true", "--record", "~/records/one", status=0)
    assert_does_not_start(account, "--record", "~/records/one", says="not empty")
    assert len(read_events(account.path("~/records/one"), source="launcher")) == 2


COUNTING_RANDOM = """
#include <string.h>
long getrandom(void *bytes, size_t size, unsigned flags)
{
    static int calls;
    /* Only a run id is drawn as four bytes. */
    memset(bytes, size == 4 ? ++calls : 0x55, size);
    return size;
}
"""


@pytest.mark.parametrize("folder", ["runs", "live"])
def test_a_run_does_not_take_the_id_of_another(account, folder):
    account.run(["cc", "-shared", "-fPIC", "-o", "random.so", account.write("random.c", COUNTING_RANDOM)], status=0)

    def drawn():
        result = account.jail("echo $AGENTJAIL_RUN", env={"LD_PRELOAD": str(account.path("random.so"))}, status=0)
        return result.stdout.strip().split("-")[-1]

    assert drawn() == "010101"
    shutil.rmtree(account.last_run())
    now = time.time()
    for second in range(300):
        started = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now - 1 + second))
        (account.runs.parent / folder / f"{started}-010101").mkdir(exist_ok=True)
    assert drawn() == "020202"


def test_no_run_without_a_record(account):
    assert_does_not_start(account, says="XDG_STATE_HOME", env={"XDG_STATE_HOME": "/usr/share"})
