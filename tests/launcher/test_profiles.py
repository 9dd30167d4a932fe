import json
import shutil

import pytest

from harness.machine import BIN, SOURCE
from launcher.checks import SECRET, assert_does_not_start, assert_refused, make_repository

CLEAN = """[profile]
extends = coding
[fs]
read = ~/my docs;v2
[net]
port = 8443
deny-host = example.org
[limits]
timeout = 1h
"""


def shown(account, *flags, **options):
    return json.loads(account.agentjail("show", "--json", *flags, status=0, **options).stdout)["policy"]


def settings(account, *flags, **options):
    """Without the mounts layer each run has a temporary folder of its own, which is left out."""
    return {(rule["key"], rule["value"]) for rule in shown(account, *flags, **options)["rules"]
            if not rule["value"].startswith("/tmp/agentjail-")}


@pytest.mark.parametrize("text", [
    CLEAN.replace("\n", "\r\n"), CLEAN.replace("\n", "\r"), "\ufeff" + CLEAN, CLEAN.rstrip(),
    CLEAN.replace("\n", "\n\t  "), CLEAN.replace("[fs]\nread", "[ FS ] ; files\nRead").replace("deny-", "DENY_"),
    CLEAN.replace("~/my docs;v2", '"~/my docs;v2" # quoted').replace("8443", "'8443'"),
    CLEAN.replace("~/", "~/" + "./" * 1500), "#" + "x" * 5000 + " read = /\n" + CLEAN,
    CLEAN.replace("8443", "8443 ; tls").replace(" = ", ": "), CLEAN.replace("example.org", "Example.ORG."),
], ids=["crlf", "cr", "bom", "no-newline", "indented", "case", "quotes", "long", "long-comment", "colons", "host"])
def test_spelling_does_not_change_the_policy(account, text):
    account.mkdir("~/my docs;v2")
    expected = settings(account, "-p", account.write("~/p.ini", CLEAN))
    assert ("read", f"{account.home}/my docs;v2") in expected
    assert settings(account, "-p", account.write("~/p.ini", text)) == expected


@pytest.mark.parametrize("text, line, says", [
    ("[fs]\nreed = /usr", 2, "unknown key 'reed'"), ("[net]\n\nread = /usr", 3, "belongs in [fs]"),
    ("read = /usr", 1, "outside any section"), ("[files]\nx = y", 2, "none of"),
    ("[fs]\nread /usr", 2, "expected"), ("[fs] read = /usr", 1, "expected"), ("[fs\n", 1, "expected"),
    ("[fs]\nread =", 2, "empty"), ("[fs]\nread = docs", 2, "starts with /"),
    ("[fs]\nread = /no/such/path", 2, "No such file"), ("[fs]\nhide = /no/*/path", 2, "nothing matches"),
    ("[fs]\nwrite = $UNSET/usr", 2, "$UNSET is not set"), ("[fs]\nwrite = ${EMPTY}/usr", 2, "$EMPTY is not set"),
    ("[fs]\nhide = ?/usr ; why", 2, "quote the value"), ('[fs]\nread = "/usr', 2, "closing quote"),
    ("[fs]\nreadonly = maybe", 2, "yes or no"), ("[net]\nport = 80, 443", 2, "port from 1"),
    ("[net]\nport = 65536", 2, "port from 1"), ("[net]\nhost = https://a.org", 2, "not a URL"),
    ("[net]\nhost = a.*.org", 2, "not a name"), ("[limits]\nmemory = lots", 2, "size"),
    ("[limits]\ntimeout = 0", 2, "duration"), ("[env]\nset = NAME", 2, "NAME=VALUE"),
    ("[profile]\nextends = nothing", 2, "no profile is named"), ("[profile]\nextends = ./p.ini", 2, "cycle"),
    ("[fs]\n".encode("utf-16"), 1, "UTF-8"), ("# comment\n" * 104858, 104858, "1 MiB"),
], ids=lambda value: str(value)[:30])
def test_bad_profiles_name_the_file_and_line(account, text, line, says):
    profile = account.write("~/p.ini", text)
    for expected in (f"{profile}:{line}: ", says):
        assert_does_not_start(account, "-p", profile, says=expected, env={"EMPTY": ""})


@pytest.mark.parametrize("flags, says", [
    (["--rea", "/usr"], "unknown option --rea"), (["--read", "missing"], "--read: "), (["--read"], "needs a value"),
    (["--hide", "missing"], "--hide: "), (["--protect", "missing"], "--protect: "), (["--pids", "-1"], "--pids: "),
    (["--quiet=no"], "takes no value"), (["--label", "team"], "KEY=VALUE"), (["--require", "magic"], "one of"),
    (["-C", "missing"], "not a folder"), (["--agent", "nobody"], "--agent: "), (["-p", "./missing"], "cannot read"),
    (["docter"], "unknown command"), (["--allow-host", "a b"], "--allow-host: "),
    (["--record", "."], "new or empty folder"),
], ids=lambda value: str(value)[:30])
def test_bad_flags(account, flags, says):
    assert_does_not_start(account, *flags, says=says)
    assert not account.runs.exists()


@pytest.mark.parametrize("text, says", [("", ":1: the profile is empty"),
                                        ("[profile]\nextends =\n", ":2: extends: the value is empty")])
def test_nothing_is_not_taken_for_a_profile(account, text, says):
    assert_does_not_start(account, "-p", "coding", "-p", account.write("~/p.ini", text), says=says)


def test_a_cycle_names_its_members(account):
    account.write("~/a.ini", "[profile]\nextends = sub/b.ini\n")
    account.write("~/sub/b.ini", "[profile]\nextends = ../a.ini\n")
    assert_does_not_start(account, "-p", "~/a.ini",
                          says="{0}/a.ini -> {0}/sub/b.ini -> {0}/a.ini".format(account.home))


def test_names_are_looked_up_outside_the_workspace(account):
    account.write("coding.ini", "[net]\nport = 1\n")
    account.write("~/.config/agentjail/profiles/coding.ini", "[profile]\nextends = coding\n[net]\nport = 2\n")
    assert {value for key, value in settings(account) if key == "port"} == {"2", "80", "443"}


def test_an_addon_brings_coding_only_when_alone(account):
    extending = account.write("~/p.ini", "[profile]\nextends = readonly\n")
    for flags in (["-p", "offline"], ["-p", "offline", "-p", "readonly"], ["-p", extending]):
        assert "coding" in shown(account, *flags)["profiles"]
    for flags in (["-p", "readonly", "-p", "gateway"], ["-p", "base", "--agent", "claude"]):
        assert "coding" not in shown(account, *flags)["profiles"]


def test_every_profile_is_built_in_to_a_copied_binary(account):
    shutil.copy(BIN / "agentjail", account.path("~/copy"))
    for file in SOURCE.glob("profiles/*.ini"):
        result = account.run(["../copy", "show", "-p", file.stem], status=0, env={"SSH_AUTH_SOCK": "/dev/null"})
        assert f"# {file.stem}:" in result.stdout


def test_variables_pass_by_allowlist(account):
    outside = {"AWS_SECRET_ACCESS_KEY": SECRET, "LD_BIND_NOW": "1", "OTHER": "1", "TERM": "xterm", "APP_A": "a",
               "APP_TOKEN": SECRET, "ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": SECRET, "GOPATH": "/mine"}
    result = account.jail(["env"], "--env", "APP_*", "--env", "SET=a=b", "--env", "GOPATH", "--agent", "claude",
                          env=outside, status=0)
    inside = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert set(inside) & set(outside) == {"TERM", "APP_A", "ANTHROPIC_API_KEY", "GOPATH"}
    assert (inside["SET"], inside["GOPATH"]) == ("a=b", "/mine")


def test_ci_has_the_runners_facts_but_not_its_levers(any_account):
    make_repository(any_account)
    any_account.run("git config http.https://github.com/.extraheader 'AUTHORIZATION: basic eDp5'", status=0)
    env = {"CI": "true", "GITHUB_SHA": "abc", "GITHUB_TOKEN": SECRET, "ACTIONS_RUNTIME_TOKEN": SECRET,
           "CI_JOB_TOKEN": SECRET, "CI_REPOSITORY_URL": f"https://ci:{SECRET}@example.org/r",
           "RUNNER_TOOL_CACHE": any_account.write("~/tools/node", "cached\n").parent,
           "GITHUB_ENV": any_account.write("~/commands/env", ""),
           "GITHUB_PATH": any_account.write("~/commands/path", "")}
    result = any_account.jail("cat $RUNNER_TOOL_CACHE/node; mktemp -p /tmp; env", "-p", "ci", env=env, status=0)
    cached, made, *variables = result.stdout.splitlines()
    any_account.run(["rm", made], status=0)
    assert cached == "cached" and "GITHUB_SHA=abc" in variables and "CI=true" in variables
    assert SECRET not in result.stdout and "GITHUB_ENV" not in result.stdout
    assert "holds a token" in result.stderr
    assert "holds a token" in any_account.jail("true", "-q", status=0).stderr
    for target in ("~/commands/env", "~/commands/path", "~/tools/node"):
        assert_refused(any_account, f"echo x >>{target}", "-p", "ci", env=env)
