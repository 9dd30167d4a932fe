"""Homes, workspaces and environments that are unusual, but that people have."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from launcher.checks import SECRET, assert_refused, make_repository

WORK = ("echo x >>sub/tracked && git commit -qam second && touch $XDG_CACHE_HOME/c ~/.claude/history.jsonl && "
        "mkdir ~/.claude.lock && rmdir ~/.claude.lock")


def assert_works_and_confines(account, **options):
    """In a repository, with an agent's add-on."""
    account.write("~/.bashrc", SECRET)
    assert "WARNING" not in account.jail(WORK, "--agent", "claude", status=0, **options).stderr
    assert account.path("~/.claude/history.jsonl").exists()
    assert_refused(account, "cat ~/.bashrc", "--agent", "claude", **options)
    assert_refused(account, "ls ${XDG_STATE_HOME:-~/.local/state}/agentjail/runs", "--read", "~", **options)
    result = account.jail("touch .git/hooks/pre-commit", **options)
    assert result.returncode != 0 or "pre-commit" in result.stderr


def test_the_home_and_its_folders_are_symlinks(any_account):
    make_repository(any_account)
    any_account.run("cd; ln -s home ../link; mkdir -p ../disk/{cache,local,config,claude}; "
                    "for name in cache local config claude; do ln -s ../disk/$name .$name; done", status=0)
    assert_works_and_confines(any_account, env={"HOME": f"{any_account.base}/link/"})


def test_the_xdg_folders_are_elsewhere_or_relative(any_account):
    make_repository(any_account)
    assert_works_and_confines(any_account, env={
        "XDG_STATE_HOME": f"{any_account.base}//state/", "XDG_CACHE_HOME": f"{any_account.home}/../cache",
        "XDG_CONFIG_HOME": "relative", "XDG_DATA_HOME": ""})


def test_the_home_is_in_tmp(any_account):
    any_account.home = Path(tempfile.mkdtemp(dir="/tmp"))
    try:
        os.chown(any_account.home, any_account.uid, any_account.uid)
        any_account.env["HOME"] = str(any_account.home)
        any_account.workspace = any_account.mkdir("~/project")
        make_repository(any_account)
        assert_works_and_confines(any_account)
    finally:
        shutil.rmtree(any_account.home)


def test_the_workspace_has_an_odd_name(any_account):
    any_account.workspace = any_account.mkdir("~/a *[b]?\\ $HOME;#'\"\n\udcff (deleted)")
    make_repository(any_account)
    assert_works_and_confines(any_account)


def test_a_big_environment(account):
    env = {f"APP_{number}": "x" * 100 for number in range(3000)}
    env |= {f"BIG_{number}_TOKEN": f"{number}{SECRET}" * 4000 for number in range(8)}
    result = account.jail("env | grep -c ^APP_", "--env", "APP_*", "--env", "BIG_0_TOKEN", env=env, status=0)
    assert result.stdout == "3000\n"
    assert SECRET not in (account.last_run() / "events.jsonl").read_text()


def test_files_that_gitconfig_includes_are_read(any_account):
    any_account.write("~/.gitconfig", '[includeIf "gitdir:~/"]\n\tPath = "~/git files/work" # office\n')
    any_account.write("~/git files/work", "[include]\npath = name ; relative\npath = missing\n")
    any_account.write("~/git files/name", "[user]\nname = Included\n")
    any_account.write("~/git files/other", SECRET)
    assert any_account.jail("git init -q && git config user.name", status=0).stdout == "Included\n"
    assert_refused(any_account, "cat ~/git*files/other")


def test_an_included_credential_takes_a_flag(account):
    name = "~/.aws/credentials"
    account.write("~/.gitconfig", f"[include]\npath = {name}\n")
    file = account.write(name, "[user]\nname = Included\n")
    assert f"--read {file}" in account.jail("git config user.name", status=128).stderr
    assert account.jail("git config user.name", "--read", name).stdout == "Included\n"


def test_an_included_file_in_the_workspace_wins_no_grant(account):
    account.write("~/.gitconfig", "[include]\npath = project/settings\n")
    account.write("settings", "[include]\npath = ~/diary\n")
    account.write("~/diary", SECRET)
    assert_refused(account, "cat ~/diary")


def test_hide_beside_a_protected_path_leaves_that_read_only(account):
    if not account.has_mounts:
        pytest.skip("this host has no mounts layer")
    account.write("conf/kept", "")
    account.write("conf/.env", SECRET)
    for script in ("echo x >conf/kept", "cat conf/.env"):
        assert_refused(account, script, "--protect", "conf/kept", "--hide", "conf/.env")
