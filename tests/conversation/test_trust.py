""".agentjail.ini and `agentjail trust`."""

import json

import pytest

from agents.terminal import Terminal
from conversation.support import reaches
from launcher.checks import SECRET, make_repository

RULES = "[net]\nhost = team.test\ndeny-host = github.com\n"


@pytest.fixture
def project(account, internet):
    internet.https(["team.test", "added.test", "github.com"])
    account.write(".agentjail.ini", RULES)
    return account


def test_the_file_counts_only_while_it_is_trusted(project):
    assert "is not trusted" in project.jail("true", "-q", status=0).stderr
    assert not reaches(project, "team.test") and reaches(project, "github.com")
    unasked = project.agentjail("trust", status=125)
    assert "It grants:\n  [net] host = team.test" in unasked.stdout and not reaches(project, "team.test")

    for key, status, works in (("Enter", 1, False), ("y", 0, True)):
        terminal = Terminal(project, ["agentjail", "trust"], key)
        terminal.wait_for("Trust it?")
        terminal.press(key, "Enter")
        terminal.wait_for(f"exit status {status}")
        assert reaches(project, "team.test") == works
    assert not reaches(project, "github.com") and ".agentjail.ini" not in project.jail("true").stderr
    assert f"{project.workspace}/.agentjail.ini:2" in project.agentjail("show").stdout

    clone = project.write("~/clone/.agentjail.ini", RULES).parent
    assert not reaches(project, "team.test", cwd=clone)
    project.agentjail("trust", "--revoke", status=0)
    assert not reaches(project, "team.test") and reaches(project, "github.com")


@pytest.mark.parametrize("change", [
    r"printf '[net]\nhost = team.test\nhost = added.test\n' >.agentjail.ini", "rm .agentjail.ini",
    "echo nonsense >.agentjail.ini", "chmod 0 .agentjail.ini", "rm .agentjail.ini; mkfifo .agentjail.ini"])
def test_a_change_loses_the_grants_and_keeps_the_restrictions(project, change):
    project.agentjail("trust", "--yes", status=0)
    project.jail(change, status=0)
    assert "since it was trusted" in project.jail("true", "-q", status=0).stderr
    assert not any(reaches(project, host) for host in ("team.test", "added.test", "github.com"))


def test_what_is_trusted_is_what_was_shown(project):
    terminal = Terminal(project, ["agentjail", "trust"])
    terminal.wait_for("Trust it?")
    project.write(".agentjail.ini", RULES + "host = added.test\n")
    terminal.press("y", "Enter")
    terminal.wait_for("exit status 0")
    assert not reaches(project, "added.test")


def test_it_adds_to_the_profile_in_use_but_never_under_ci(project):
    project.write(".agentjail.ini", "[profile]\nextends = debug\n[net]\nhost = team.test:443\n")
    assert "ptrace = yes" in project.agentjail("trust", "--yes", status=0).stdout
    assert reaches(project, "team.test", "-p", "workspace") and not reaches(project, "github.com", "-p", "workspace")
    assert not reaches(project, "team.test", "-p", "ci")
    assert "is not used" in project.jail("true", "-p", "ci").stderr


def test_a_run_in_a_subfolder_gets_the_repositorys_file(project):
    make_repository(project)
    project.write("secret", SECRET)
    project.write(".agentjail.ini", RULES + "[fs]\nhide = $WORKSPACE/secret\n")
    sub = project.path("sub")
    assert project.jail("cat ../secret", cwd=sub).stdout == SECRET
    project.agentjail("trust", "--yes", cwd=sub, status=0)
    project.write("sub/.agentjail.ini", "")
    assert reaches(project, "team.test", cwd=sub) and project.jail("cat ../secret", cwd=sub, status=1).stdout == ""


def test_a_new_repository_in_a_subfolder_sheds_no_restriction(project):
    make_repository(project)
    project.agentjail("trust", "--yes", status=0)
    sub = project.mkdir("inner")
    project.jail("git init -q", cwd=sub, status=0)
    assert not reaches(project, "github.com", cwd=sub) and not reaches(project, "team.test", cwd=sub)
    project.agentjail("trust", "--revoke", status=0)
    assert reaches(project, "github.com", cwd=sub)


def test_a_change_keeps_the_safeguards_that_refuse_nothing_outright(account):
    account.write("keys", SECRET)
    account.write(".agentjail.ini", "[record]\ncheckpoint = yes\nsecret-file = $WORKSPACE/keys\n"
                  "[net]\ngit = https://code.test/team/app.git\nhost = team.test\n")
    account.agentjail("trust", "--yes", status=0)
    account.write(".agentjail.ini", "")
    rules = json.loads(account.agentjail("show", "--json", status=0).stdout)["policy"]["rules"]
    kept = {rule["key"] for rule in rules if ".agentjail.ini:" in rule["origin"]}
    assert kept >= {"checkpoint", "secret-file", "git"} and "team.test" not in [rule["value"] for rule in rules]


@pytest.mark.parametrize("text, message", [
    ("[profile]\nextends = ./more.ini", "only by name"), ("[profile]\nextends = $MORE", "only by name"),
    ("[record]\nnotify = true", "outside the jail"), ("[agent]\nnotice = text-flag -x", "an agent"),
    ("[net]\nhots = a.test", ".agentjail.ini:2")])
def test_what_trust_cannot_cover_is_refused(account, text, message):
    account.write("more.ini", "[net]\nhost = *\n")
    account.write(".agentjail.ini", text)
    assert message in account.agentjail("trust", "--yes", env={"MORE": "./more.ini"}, status=125).stderr
    assert "is not trusted" in account.jail("true", status=0).stderr


def test_dangers_are_named_and_hostile_text_stays_text(account):
    account.write(".agentjail.ini", "\ufeff[fs]\r\nread = $WORKSPACE/../.ssh\r\nread = ?/\x1b[2K\u202e\r\n"
                  "[net]\r\nhost = *\r\n[env]\r\npass = ?$LATER\r\n")
    shown = account.agentjail("trust", "--yes", status=0).stdout
    assert "is a credential" in shown and "opens every host" in shown and "pass = $LATER" in shown
    assert r"\x1b[2K\u202e" in shown and "\x1b" not in shown
