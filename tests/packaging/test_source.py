"""Installed with meson, as docs/install.md says."""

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


@pytest.mark.full
def test_claude_runs_with_a_clone_installed(check_installation, new_account):
    if not (SOURCE / ".git").exists():
        pytest.skip("the source tree is not a git repository")
    builder = new_account(user="jail-other")
    sh("git", "config", "--system", "safe.directory", "*")
    sh("git", "clone", "--quiet", SOURCE.as_uri(), builder.path("agentjail"))
    sh("chown", "-R", builder.user, builder.workspace)
    builder.run("cd agentjail && meson setup build/release && ninja -C build/release", status=0, timeout=1800)
    install(builder.path("agentjail/build/release"))
    shutil.rmtree(builder.workspace)
    check_installation("/usr/local")
