"""Installed with meson, as docs/install.md says."""

import re
import shutil

import pytest

from harness.machine import BUILD, SOURCE, give_back, sh


def install(build):
    sh("meson", "install", "-C", build, "--no-rebuild")
    sh("systemd-sysusers")


def test_claude_runs_with_this_build_installed(check_installation):
    install(BUILD)
    give_back(BUILD / "meson-logs")
    check_installation("/usr/local")


def clone_for(account):
    if not (SOURCE / ".git").exists():
        pytest.skip("the source tree is not a git repository")
    sh("git", "config", "--system", "safe.directory", "*")
    sh("git", "clone", "--quiet", SOURCE.as_uri(), account.path("~/agentjail"))
    sh("chown", "-R", account.user, account.path("~/agentjail"))


@pytest.mark.full
def test_the_first_command_of_the_readme_works_in_a_clone(system, account, internet, check_helper_programs):
    command = re.search(r"^scripts/run .*", (SOURCE / "README.md").read_text(), re.MULTILINE)[0]
    site = internet.https("example.org")
    account.write("~/.ssh/id_ed25519", "")
    clone_for(account)
    result = account.run(f"cd ~/agentjail && {command}", timeout=1800)
    assert result.stdout == "" and "Permission denied" in result.stderr
    assert "--allow-host example.org" in result.stderr and site.connections == []
    assert account.run(command.removeprefix("scripts/run -- "), status=0).stdout == "id_ed25519\nok\n"
    check_helper_programs(account.path("~/agentjail/scripts/run"))


@pytest.mark.full
def test_claude_runs_with_a_clone_installed(check_installation, new_account):
    builder = new_account(user="jail-other")
    clone_for(builder)
    builder.run("cd ~/agentjail && meson setup build/release && ninja -C build/release", status=0,
                timeout=1800)
    install(builder.path("~/agentjail/build/release"))
    shutil.rmtree(builder.path("~/agentjail"))
    check_installation("/usr/local")
