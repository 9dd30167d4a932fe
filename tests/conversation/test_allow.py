"""The queue of refusals, and the three answers."""

import json
import re
from pathlib import Path

import pytest

from agents.terminal import Terminal
from conversation.support import Shell, await_queue, reaches, waiting
from launcher.checks import SECRET, without_gate

HOSTS = ["once.test", "always.test", "never.test", "later.test"]


def saved_file(account):
    return Path(re.search(r"# (/\S+/saved/\w+\.ini):\d", account.agentjail("show", status=0).stdout)[1])


def test_each_answer_on_a_terminal(any_account, internet):
    internet.https(HOSTS)
    shell = Shell(any_account)
    assert not any(map(shell.reaches, HOSTS))
    await_queue(any_account, *HOSTS)
    assert re.search(f"{shell.run_id} +curl +reach once.test", any_account.agentjail("allow", status=0).stdout)

    terminal = Terminal(any_account, ["agentjail", "allow"])
    for host, keys in zip(HOSTS, (["what", "Enter", "r"], ["A"], ["no"], [])):
        terminal.wait_for(f"curl tried to reach {host}")
        terminal.press(*keys, "Enter")
    terminal.wait_for("exit status 0")
    assert [shell.reaches(host) for host in HOSTS] == [True, True, False, False]
    await_queue(any_account, "later.test")
    shell.end()
    assert waiting(any_account) == []
    assert [reaches(any_account, host) for host in HOSTS] == [False, True, False, False]


def test_top_asks_the_same(account, internet):
    internet.https(HOSTS)
    file = account.write("~/notes", SECRET)
    shell = Shell(account, "--trace")
    assert not any(map(shell.reaches, HOSTS[:3])) and SECRET not in shell.run("cat ~/notes")
    top = Terminal(account, ["agentjail", "top"])
    for count, subject, key in zip((4, 3, 2, 1), (*HOSTS[:3], "notes"), "yany"):
        top.wait_for(f"{count} waiting for an answer")
        top.press("a")
        top.wait_for(f"{subject} for the rest" if count > 1 else "Let later runs here read")
        top.press(key)
    await_queue(account)
    assert [shell.reaches(host) for host in HOSTS[:3]] == [True, True, False]
    assert [reaches(account, host) for host in HOSTS[:3]] == [False, True, False]
    assert account.jail(["cat", file]).stdout == SECRET


def test_the_command_that_ends_a_run_allows_what_it_was_refused(account, internet):
    internet.https(HOSTS)
    said = account.jail("curl -s https://once.test/ https://always.test/", "--label", "a=it's", status=6).stderr
    assert account.run(re.search("agentjail --label .*", said)[0], status=0).stdout == "ok\nok\n"


def test_a_saved_host_holds_in_its_workspace_until_it_is_taken_back(account, internet):
    internet.https(["a.test", "b.test"])
    other = account.mkdir("~/other")
    here, there = Shell(account), Shell(account, cwd=other)
    account.agentjail("allow", "--save", here.run_id, "A.Test.", cwd=other, status=0)
    for _ in range(2):
        account.agentjail("allow", "--save", "b.test", status=0)
    assert here.reaches("a.test") and here.reaches("b.test") and not there.reaches("b.test")
    assert reaches(account, "a.test") and not reaches(account, "a.test", cwd=other)
    assert not reaches(account, "a.test", "-p", "offline")
    account.jail("true", *without_gate(), status=0)
    assert saved_file(account).read_text().count("b.test") == 1

    account.agentjail("allow", "--revoke", "a.test", status=0)
    assert not reaches(account, "a.test") and reaches(account, "b.test")
    assert "is not saved" in account.agentjail("allow", "--revoke", "a.test", status=125).stderr


def test_saves_at_the_same_time_are_all_kept(account):
    savers = [account.start(["agentjail", "allow", "--save", f"h{number}.test"]) for number in range(12)]
    assert [saver.wait() for saver in savers] == [0] * 12
    assert len(re.findall(r"host = h\d+\.test", account.agentjail("show").stdout)) == 12


def test_the_saved_file_may_be_edited_and_has_a_version(account):
    account.agentjail("allow", "--save", "a.test", status=0)
    file = saved_file(account)
    stored = f"# agentjail format 1\n# workspace: {account.workspace}\n[net]\nhost = a.test\n"
    assert file.read_text() == stored
    file.write_bytes(b"\xef\xbb\xbf" + (stored + "  Host=b.test ; mine").replace("\n", "\r\n").encode())
    account.agentjail("allow", "--save", "c.test", status=0)
    account.agentjail("allow", "--revoke", "a.test", status=0)
    assert re.findall(r"host = (\w)\.test", account.agentjail("show").stdout) == ["b", "c"]
    assert "; mine" in file.read_text()

    newer = stored.replace("format 1", "format 12")
    file.write_text(newer)
    assert "newer agentjail" in account.jail("true", status=125).stderr
    account.agentjail("allow", "--save", "d.test", status=125)
    assert file.read_text() == newer


def test_a_refused_file_can_be_saved_for_the_next_run(any_account):
    name = "~/notes $x; 'a'/todo"
    file = any_account.write(name, SECRET)
    any_account.write("~/.ssh/id_ed25519", SECRET)
    shell = Shell(any_account, "--trace")
    assert SECRET not in shell.run("cat ~/.ssh/id_ed25519; cat ~/notes\\ \\$x\\;\\ \\'a\\'/todo")
    await_queue(any_account, str(file))
    terminal = Terminal(any_account, ["agentjail", "allow"])
    terminal.wait_for("Allow it from the next run?")
    terminal.press("a", "Enter")
    terminal.wait_for("exit status 0")
    assert waiting(any_account) == []
    assert any_account.jail(["cat", file], status=0).stdout == SECRET

    any_account.agentjail("allow", "--revoke", "--read", file, status=0)
    any_account.jail(["cat", file], status=1)
    any_account.agentjail("allow", "--save", "--read", file.parent, status=0)
    assert any_account.jail(["cat", file], status=0).stdout == SECRET
    file.unlink(), file.parent.rmdir()
    any_account.jail("true", status=0)


@pytest.mark.parametrize("flags, host, reason", [
    (["-p", "workspace"], "a.test", "no profile opens a port"), (["-p", "offline"], "a.test", "offline"),
    (["--deny-host", "a.test:443", "--deny-host", "a.test:80"], "a.test", "deny-host"),
    (["--deny-host", "198.51.100.0/24"], "198.51.100.0/28", "deny-host"), (None, "a.test", "no gate")])
def test_an_allow_that_would_open_nothing_fails_and_saves_nothing(account, flags, host, reason):
    shell = Shell(account, *(flags or without_gate()))
    assert reason in account.agentjail("allow", "--save", shell.run_id, host, status=125).stderr
    assert account.events(op="widen") == [] and "/saved/" not in account.agentjail("show").stdout


def test_the_queue_names_the_port_where_one_is_needed(account, internet):
    internet.https("a.test"), internet.https("a.test", port=8443)
    shell = Shell(account, "-p", "workspace")
    for host, question in (("a.test", "a.test:443"), ("a.test:8443", "a.test:8443")):
        assert not shell.reaches(host)
        await_queue(account, question)
        account.agentjail("allow", question, status=0)
        assert shell.reaches(host) and waiting(account) == []


def test_what_no_answer_could_change_and_what_is_routine_is_not_asked(account, internet):
    shell = Shell(account, "--deny-host", "banned.test")
    assert not any(map(shell.reaches, ["banned.test", "statsig.anthropic.com", "asked.test"]))
    await_queue(account, "asked.test")


def test_hostile_names_stay_text(account, internet):
    account.write("~/\x1b[2J\x1b]0;x\x07\u202e", "")
    shell = Shell(account, "--trace")
    shell.run(r"""cp /usr/bin/curl $'\e[2J\nAllow'; ./$'\e[2J\nAllow' https://a.test/; getent hosts '*' '*.test'
                  cat ~/$'\e[2J\e]0;x\a\u202e'""")
    await_queue(account, "a.test", str(account.path("~/\x1b[2J\x1b]0;x\x07\u202e")))
    listing = account.agentjail("allow", status=0).stdout
    assert listing.isascii() and "\x1b" not in listing and listing.count("\n") == 3
    terminal = Terminal(account, ["agentjail", "allow"])
    terminal.wait_for(r"\x1b[2J\x0aAllow tried to reach a.test")
    terminal.press("Enter")
    terminal.wait_for(r"cat tried to read")
    terminal.press("a", "Enter")
    terminal.wait_for("cannot be written in a profile")
    assert "RUN" in terminal.screen


def test_hostile_names_stay_text_in_top(account):
    account.write("~/\x1b[2J\x1b]0;x\x07\u202e", "")
    shell = Shell(account, "--trace")
    shell.run(r"cat ~/$'\e[2J\e]0;x\a\u202e'")
    top = Terminal(account, ["agentjail", "top"])
    top.wait_for("1 waiting for an answer")
    top.press("a")
    top.wait_for("Let later runs here read")
    [prompt] = [line for line in top.screen.splitlines() if "Let later runs here read" in line]
    assert r"\x1b]0;x\x07\u202e" in prompt and "\u202e" not in top.screen


@pytest.mark.parametrize("arguments, message", [
    (["a.test"], "no run is live"), (["--save"], "with a host"), (["--save", "--revoke", "a.test"], "one of"),
    (["--read", "/etc"], "add --save"), (["--save", "--read", "missing"], "No such file"),
    (["--save", "bad host"], "bad host"), (["--save", "--env", "A=b"], "not saved"),
    (["--save", "nobody", "a.test"], "no live run")])
def test_a_bad_request_gets_a_reason(account, arguments, message):
    assert message in account.agentjail("allow", *arguments, status=125).stderr


def test_why_and_show_in_a_jail_follow_its_live_policy(any_account, internet):
    reference = any_account.write("~/reference/a", "").parent
    shell = Shell(any_account, "--read", reference, "--allow-host", "given.test", "--deny-host", "github.com",
                  "--env", f"MY_TOKEN={SECRET}")
    assert "--allow-host" in shell.run("cd /; agentjail why connect given.test") and shell.status == 0
    assert "--deny-host" in shell.run("agentjail why connect github.com") and shell.status == 1
    assert "allowed" in shell.run("agentjail why read ~/reference/a")
    assert "to allow it: --write" in shell.run("agentjail why write ~/reference/a")
    assert "refused" in shell.run("agentjail why connect new.test")
    any_account.agentjail("allow", "new.test", status=0)
    assert "(agentjail allow)" in shell.run("agentjail why connect new.test") and shell.status == 0

    shown = shell.run("agentjail show --json")
    recorded = any_account.events(type="start")[0]["policy"]["rules"]
    assert json.loads(shown)["policy"]["rules"][:-1] == recorded and SECRET not in shown
    view = Path(shell.run("echo -n $AGENTJAIL_VIEW"))
    for change in ("chmod u+w $AGENTJAIL_VIEW", "echo >>$AGENTJAIL_VIEW", "rm -f $AGENTJAIL_VIEW"):
        shell.run(change)
        assert shell.status != 0
    shell.end()
    assert not view.exists()


def test_why_works_in_a_jail_without_the_gate(account):
    result = account.jail("agentjail why connect 8443", *without_gate(), "--allow-port", "8443", status=0)
    assert "--allow-port" in result.stdout


def test_a_jail_cannot_answer_trust_save_or_wrap_for_itself(any_account, internet):
    internet.https("a.test")
    any_account.write(".agentjail.ini", "[net]\nhost = a.test\n")
    shell = Shell(any_account)
    assert not shell.reaches("a.test")
    commands = [f"allow {shell.run_id} a.test", "allow --save a.test", "trust --yes", "wrap cat"]
    for command in commands:
        assert "inside a jail" in shell.run(f"agentjail {command}") and shell.status == 125
        shell.run(f"env -i HOME=$HOME PATH=$PATH agentjail {command}")
    assert not shell.reaches("a.test") and not reaches(any_account, "a.test")
    assert not any_account.path("~/.local/share/agentjail/bin/cat").exists()
    for command in commands:
        any_account.run(f"agentjail {command}", status=0)
    assert shell.reaches("a.test") and reaches(any_account, "a.test")
