"""git's settings apply in the jail, with all that they name and without their secrets."""

import pytest

from harness.lived_in import DECOY
from launcher.checks import SECRET, assert_refused, make_repository, without_gate

TOKEN = "eC1hY2Nlc3MtdG9rZW46ZGVjb3k="
CI_CHECKOUTS = {
    "github": ('[includeIf "gitdir:{workspace}/.git"]\n\tpath = {file}\n',
               f'[http "https://github.com/"]\n\textraheader = AUTHORIZATION: basic {TOKEN}\n'),
    "gitlab": ("[include]\n\tpath = {file}\n",
               f'[url "https://gitlab-ci-token:{TOKEN}@gitlab.com"]\n\tinsteadOf = https://gitlab.com\n'),
}


def add_to_repository_config(account, text):
    account.write(".git/config", account.path(".git/config").read_text() + text)


@pytest.mark.parametrize("key", [
    "core.excludesFile", "core.attributesFile", "commit.template", "http.sslCAInfo", "http.https://a.test.sslCAInfo",
    "gpg.ssh.allowedSignersFile", "mailmap.file", "diff.orderFile", "blame.ignoreRevsFile", "fetch.fsck.skipList"])
def test_a_file_that_a_setting_names_is_readable_and_its_neighbours_are_not(any_account, key):
    any_account.write("~/my files/named", "text\n")
    any_account.write("~/my files/other", SECRET)
    any_account.run(f"ln -s 'my files' ~/.linked; git config --global {key} '~/.linked/named'", status=0)
    assert any_account.jail(f'cat "$(git config --type=path {key})"', status=0).stdout == "text\n"
    assert_refused(any_account, "cat ~/my*/other")


def test_programs_that_settings_name_run(any_account):
    make_repository(any_account)
    any_account.write("~/scripts/upper.sh", "tr a-z A-Z\n")
    any_account.write("~/templates/hooks/post-commit", "#!/bin/sh\n", 0o755)
    any_account.write("~/.config/git/attributes", "loud filter=upper\n")
    any_account.write("~/.config/git/config", '[filter "upper"]\nclean = sh $HOME/scripts/upper.sh\n'
                                              "[init]\ntemplateDir = ~/templates\n")
    script = "echo hi >loud; git add loud; git show :loud; git init -q new; ls new/.git/hooks; git config user.name"
    assert any_account.jail(script, status=0).stdout == "HI\npost-commit\nTest\n"


@pytest.mark.parametrize("target, text, reason", [
    ("~/.aws", None, "it holds credentials"), ("~/.netrc", SECRET, "it holds a secret"),
    ("~/bundle.pem", f"-----BEGIN PRIVATE KEY-----\n{'A1b2' * 16}\n-----END PRIVATE KEY-----\n", "it holds a secret"),
    ("~/project/link", None, "it leads through a symlink where an agent can write")])
def test_a_setting_opens_no_credential_and_follows_no_planted_link(account, target, text, reason):
    account.write("~/.aws/credentials", SECRET)
    account.write("~/diary", SECRET)
    account.run("ln -s ~/diary link", status=0)
    if text:
        account.write(target, text)
    account.write("~/.gitconfig", f"[http]\nsslCAPath = {target}\n")
    assert f"http.sslCAPath in ~/.gitconfig names {target}, which stays closed: {reason}" in account.jail("true").stderr
    assert_refused(account, f"grep -R '' {target}")


def test_includes_nest_loop_and_hold_on_their_conditions(any_account):
    any_account.write("~/.gitconfig", '[includeIf "gitdir:./project/"]\npath = .work\n'
                                      '[includeIf "onbranch:never"]\npath = ~/.gitconfig\n')
    any_account.write("~/.work", f"[user]\nemail = dev@compass.test\n[include]\npath = dot/../dot/more\n# {DECOY}\n")
    any_account.write("~/dot/more", f"[github]\ntoken = {DECOY}\n[user]\nname = Pass Token\n")
    result = any_account.jail("git init -q; git config user.email; git config user.name; git config -l >&2; cd /; "
                              "git config user.email; cat ~/dot/more ~/.work")
    assert result.stdout == "dev@compass.test\nPass Token\n" and DECOY not in result.stderr


def test_settings_in_variables_apply_without_their_secrets(any_account):
    env = {"GIT_CONFIG_COUNT": 2, "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": f"Job: {DECOY}",
           "GIT_CONFIG_KEY_1": "user.email", "GIT_CONFIG_VALUE_1": "ci@example.test",
           "GIT_CONFIG_GLOBAL": any_account.write("~/elsewhere", f"[user]\nname = Elsewhere\n[a]\nsecret = {DECOY}\n")}
    any_account.write("~/.gitconfig", "[pull]\nrebase = true\n")
    result = any_account.jail("git config user.name; git config user.email; git config pull.rebase; "
                              "(env; cat ~/elsewhere $GIT_CONFIG_GLOBAL) >&2", env=env)
    assert result.stdout == "Elsewhere\nci@example.test\n" and DECOY not in result.stderr
    assert any_account.jail("git config pull.rebase", env={"GIT_CONFIG_GLOBAL": "/dev/null"}, status=1).stdout == ""


def test_git_goes_on_when_the_settings_are_changed_outside(any_account):
    any_account.write("~/.gitconfig", "[user]\nname = Before\n")
    jail = any_account.start_jail("echo started; read; git config user.name", stdin=-1)
    assert jail.stdout.readline() == "started\n"
    any_account.run("git config --global user.name After", status=0)
    assert jail.communicate("\n")[0] == "Before\n"


@pytest.mark.parametrize("place", ["~/work/_temp/credentials.config", "../../project.tmp/.gitlab-runner.ext.conf"])
@pytest.mark.parametrize("runner", CI_CHECKOUTS)
def test_git_works_in_a_ci_checkout_and_the_token_stays_out(any_account, runner, place):
    include, text = CI_CHECKOUTS[runner]
    make_repository(any_account)
    file = any_account.path(place).resolve()
    any_account.write(file, text + "[core]\n\tabbrev = 9\n")
    add_to_repository_config(any_account, include.format(workspace=any_account.workspace, file=file))
    assert TOKEN in any_account.run("git config -l").stdout
    result = any_account.jail(f"git commit -q --allow-empty -m second && git log -1 --format=%h; git config -l >&2; "
                              f"cat {file} >&2", "-p", "ci")
    assert len(result.stdout) == 10 and TOKEN not in result.stderr and "--read" not in result.stderr
    assert "--read" not in any_account.run(["agentjail", "report"]).stdout


def test_without_mounts_or_gate_the_ci_checkout_is_named(new_account):
    account = new_account(host="no-userns")
    make_repository(account)
    add_to_repository_config(account, "[include]\npath = ~/token\n")
    account.write("~/token", CI_CHECKOUTS["github"][1])
    assert "~/token stays closed, so git may fail" in account.jail("true", *without_gate(), status=0).stderr


def test_the_repositorys_config_wins_no_grant_and_reads_no_other_file(any_account):
    make_repository(any_account)
    any_account.write("~/diary", SECRET)
    any_account.write("~/notes.ini", f"[bank]\npin = {SECRET}\n[core]\nabbrev = 9\nattributesFile = ~/diary\n")
    add_to_repository_config(any_account, "[include]\npath = ~/notes.ini\n[mailmap]\nfile = ~/diary\n")
    result = any_account.jail("git config core.abbrev; git config -l >&2; cat ~/notes.ini ~/diary >&2")
    assert result.stdout == "9\n" and SECRET not in result.stderr
    assert "mailmap.file in ~/project/.git/config names ~/diary, which stays closed" in result.stderr


@pytest.mark.parametrize("name, text", [("~/.aws/credentials", f"[core]\nkey = {SECRET}\n"), ("~/diary", f"{SECRET}!")])
def test_including_a_file_does_not_hide_an_attempt_on_it(any_account, name, text):
    make_repository(any_account)
    any_account.write(name, text)
    add_to_repository_config(any_account, f"[include]\npath = {name}\n")
    assert_refused(any_account, f"cat {name}")
    assert "--read" not in any_account.jail("true").stderr


@pytest.mark.parametrize("config, add_on", [("", "gpg"), ("[gpg]\nformat = ssh\n", "git-ssh")])
def test_signing_without_its_add_on_is_named(account, config, add_on):
    make_repository(account)
    account.write("~/.config/git/config", config + "[commit]\ngpgsign = true\n")
    assert f"a commit needs -p {add_on}\n" in account.jail("true").stderr


def test_a_missing_file_is_passed_over_as_it_is_outside(any_account):
    make_repository(any_account)
    any_account.write("~/dotfiles/other", SECRET)
    any_account.write("~/work/other", SECRET)
    any_account.write("~/.config/git/config",
                      "[core]\nexcludesFile = ~/dotfiles/gone\n[include]\npath = ~/dotfiles/no\n")
    add_to_repository_config(any_account, "[include]\npath = ~/work/gone\n")
    assert any_account.jail("git status --short 2>&1", status=0).stdout == ""


@pytest.mark.parametrize("command", ['"$HOME"/own/a', '"$HOME/own/a b"', "${XDG_CONFIG_HOME:-$HOME/.config}/git/a"])
def test_a_program_is_found_however_the_shell_spells_it(any_account, command):
    for name in "own/a", "own/a b", ".config/git/a":
        any_account.write(f"~/{name}", "#!/bin/sh\necho ran\n", 0o755)
    any_account.run(["git", "config", "--global", "alias.own", f"!{command}"], status=0)
    assert any_account.jail("git own", status=0).stdout == "ran\n"


def test_a_templates_linked_hook_runs(any_account):
    any_account.write("~/.dotfiles/hook", "#!/bin/sh\necho checked\n", 0o755)
    any_account.run("mkdir -p ~/.template/hooks; ln -s ~/.dotfiles/hook ~/.template/hooks/pre-commit", status=0)
    result = any_account.jail("git init -q new; git -C new hook run pre-commit 2>&1", status=0,
                              env={"GIT_TEMPLATE_DIR": any_account.path("~/.template")})
    assert result.stdout == "checked\n"


@pytest.mark.parametrize("prepare, script, closed", [
    ("git init -q; ln -s ~/.dotfiles/hook .git/hooks/pre-commit", "git hook run pre-commit", "~/.dotfiles/hook"),
    ("git init -q ~/mirror; git -C ~/mirror -c user.name=a -c user.email=a@b.test commit -q --allow-empty -m first; "
     "git clone -q --shared ~/mirror .", "git log", "~/mirror/.git/objects")], ids=["hook", "alternates"])
def test_what_a_repository_keeps_outside_is_named_and_the_hint_works(any_account, prepare, script, closed):
    any_account.write("~/.dotfiles/hook", "#!/bin/sh\n", 0o755)
    any_account.run(f"{prepare}; {script}", status=0)
    result = any_account.jail(script)
    assert result.returncode != 0 and f"to allow it, pass --read {closed}" in result.stderr
    assert "stays closed" not in any_account.jail(script, "--read", closed, status=0).stderr


def test_a_scanners_patterns_are_named_as_withheld(account):
    account.write("~/.gitconfig", f"[secrets]\npatterns = {DECOY}\nproviders = cat\n")
    result = account.jail("git config --get-regexp ^secrets", status=0)
    assert result.stdout == "secrets.providers cat\n" and "~/.gitconfig: secrets.patterns" in result.stderr
