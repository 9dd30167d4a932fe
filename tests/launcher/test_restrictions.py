"""A restriction does all that it says, or the user is told."""

import json

import pytest

from launcher.checks import SECRET, assert_does_not_start

PLACES = [".env", "a/.env", "a/b/.env", "a/.c/d/e/.env"]


def profile(account, text):
    return account.write("~/p.ini", "[profile]\nextends = coding\n[fs]\n" + text + "\n")


def readable(account, names, *flags):
    return account.jail(["grep", "-sl", ".", *names], *flags).stdout.splitlines()


@pytest.fixture
def project(account):
    if not account.has_mounts:
        pytest.skip("hiding inside the workspace takes the mounts layer")
    for name in PLACES + ["a/b/notes", "a/prod.env"]:
        account.write(name, SECRET)
    return account


@pytest.mark.parametrize("pattern, left", [
    ("**/.env", ["a/b/notes", "a/prod.env"]),
    ("**/**/.env", ["a/b/notes", "a/prod.env"]),
    ("**/*.env", ["a/b/notes"]),
    ("**.env", ["a/b/notes"]),
    ("a/**/.env", [".env", "a/b/notes", "a/prod.env"]),
    ("**/b/*", [".env", "a/.env", "a/.c/d/e/.env", "a/prod.env"]),
    ("a/**", [".env"]),
    ("*/.env", [".env", "a/b/.env", "a/.c/d/e/.env", "a/b/notes", "a/prod.env"]),
])
def test_two_stars_match_at_any_depth(project, pattern, left):
    names = PLACES + ["a/b/notes", "a/prod.env"]
    assert readable(project, names) == names
    assert readable(project, names, "-p", profile(project, f"hide = $WORKSPACE/{pattern}")) == left
    assert readable(project, names, "--hide", pattern) == left


def test_two_stars_follow_no_symlink(project):
    project.write("~/elsewhere/.env", SECRET)
    project.run("ln -s .. a/loop && ln -s ~/elsewhere a/out", status=0)
    shown = json.loads(project.agentjail("show", "--json", "--hide", "**/.env", status=0).stdout)
    hidden = {rule["value"] for rule in shown["policy"]["rules"] if rule["origin"] == "--hide"}
    assert hidden == {str(project.path(name)) for name in PLACES}


def test_a_folder_that_cannot_be_searched_stops_the_run(project):
    project.path("a/b").chmod(0)
    assert_does_not_start(project, "--hide", "**/.env", says="cannot list")


@pytest.mark.parametrize("value, says", [
    ("$WORKSPACE/.env, $WORKSPACE/a/.env", "looks like a list"), ("$WORKSPACE/.env,.env.local", "looks like a list"),
    ("$WORKSPACE/.env $WORKSPACE/a/.env", "looks like a list"), ("$WORKSPACE/.env:~/.x", "looks like a list"),
    ("$WORKSPACE/.env;", "looks like a list"), ("$WORKSPACE/*.pem, $WORKSPACE/*.key", "looks like a list"),
    ('"$WORKSPACE/.env, $WORKSPACE/b"', "looks like a list"), ("$UNSET/.env, $WORKSPACE/.env", "looks like a list"),
    ("$WORKSPACE/{.env,b}", "only * and **"), ("$WORKSPACE/.en[v]", "only * and **"),
    ("$WORKSPACE/.en?", "only * and **"),
    ("$WORKSPACE\\.env", "backslash"), ('$WORKSPACE/".env"', "quote"),
    ("$WORKSPACE/.env\u00a0", "invisible"), ("$WORKSPACE/\u200b.env", "invisible"),
    ("$WORKSPACE/\u201c.env\u201d", "curly quote"),
    ("$WORKPSACE/.env", "did you mean $WORKSPACE"), ("${workspace}/.env", "did you mean $WORKSPACE"),
    ("$WORK_SPACE/.env", "did you mean $WORKSPACE"), ("$Home/project/.env", "did you mean $HOME"),
])
@pytest.mark.parametrize("key", ["hide", "protect"])
def test_a_restriction_that_looks_mistyped_is_refused(account, key, value, says):
    account.write(".env", SECRET)
    assert_does_not_start(account, "-p", profile(account, f"{key} = ?{value}"), says=says)


def test_an_odd_name_that_exists_is_no_slip(project):
    names = ["a, b", "[id]"]
    for name in names:
        project.write(name, SECRET)
    file = profile(project, "hide = ?$WORKSPACE/a, b\nhide = ?$WORKSPACE/[id]")
    assert readable(project, names + ["a/b/notes"], "-p", file) == ["a/b/notes"]


def test_quotes_say_that_an_odd_name_is_meant(account):
    account.jail("true", "-p", profile(account, 'hide = ?"$WORKSPACE/app/[id]/a,b"'), status=0)


def test_show_lists_every_skipped_rule(account):
    file = profile(account, "hide = ?$WORKSPACE/absent\nhide = ?$WORKSPACE/**/*.pem\nread = ?$UNSET/x\nprotect = /usr")
    skipped = json.loads(account.agentjail("show", "--json", "-p", file, status=0).stdout)["skipped"]
    assert {rule["origin"]: rule["reason"] for rule in skipped if str(file) in rule["origin"]} == {
        f"{file}:4": "nothing is at that path", f"{file}:5": "nothing matches it",
        f"{file}:6": "a variable in it is not set", f"{file}:7": "the jail cannot write there anyway"}
    text = account.agentjail("show", "-p", file, status=0).stdout
    assert all(rule["origin"] + ": " + rule["reason"] in text for rule in skipped)


@pytest.mark.parametrize("words", ["", "learn", "show"])
def test_a_profile_from_a_pipe_is_read_once(any_account, words):
    agentjail = " ".join(any_account.agentjail_argv())
    text = "[profile]\nextends = coding\n[env]\nset = A=piped"
    result = any_account.run(f"{agentjail} {words} -p <(echo '{text}') -- printenv A", status=0)
    assert "piped" in result.stdout + result.stderr


def test_making_a_plan_creates_no_file(account):
    before = sorted(account.home.rglob("*"))
    account.agentjail("show", "--agent", "claude", "--record", "~/record", status=0)
    assert_does_not_start(account, "--agent", "claude", "--no-gate", "--trace", says="needs the gate")
    assert sorted(account.home.rglob("*")) == before
