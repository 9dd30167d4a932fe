"""What the built-in profiles let a jail reach."""

import subprocess

import pytest

from gate.support import allow
from harness.machine import sh, wait_until
from launcher.checks import assert_refused, make_repository

PROVIDER, OTHER_PROVIDER, BASE_URL = "api.anthropic.com", "api.openai.com", "gateway.test"
LISTED = ["github.com", "gitlab.com", "registry.npmjs.org", "pypi.org", "index.crates.io", "proxy.golang.org"]
HOSTS = [PROVIDER, OTHER_PROVIDER, BASE_URL, *LISTED, "gist.github.com", "other.test"]


@pytest.mark.parametrize("flags, reached", [
    (["-p", "coding"], [PROVIDER, BASE_URL, *LISTED]), (["-p", "ci"], [PROVIDER, BASE_URL, *LISTED]),
    (["-p", "gateway"], [BASE_URL]), (allow("*"), HOSTS)], ids=["coding", "ci", "gateway", "any-host"])
def test_a_profile_reaches_its_hosts_and_no_others(account, internet, flags, reached):
    internet.http(HOSTS, lambda request: request.headers["host"] + "\n")
    result = account.jail(["curl", "-s", *(f"http://{host}/" for host in HOSTS)], "--agent", "claude", *flags,
                          env={"ANTHROPIC_BASE_URL": f"http://{BASE_URL}/v1"})
    assert result.stdout.split() == reached


@pytest.fixture
def code_host(account, new_account, internet, edit_etc):
    """An ssh server at github.com, with one repository. Only the account's ssh-agent has its key."""
    owner = new_account(user="jail-other")
    make_repository(owner)
    edit_etc("passwd", f"git:x:{owner.uid}:{owner.uid}::{owner.home}:/bin/bash")
    host_key = sh("dropbearkey", "-t", "ed25519", "-f", owner.base / "host-key", stderr=subprocess.DEVNULL)
    account.write("~/.ssh/known_hosts", f"github.com {host_key[host_key.index('ssh-ed25519'):].splitlines()[0]}\n")

    account.env["SSH_AUTH_SOCK"] = str(agent := account.path("~/agent.sock"))
    account.start(["ssh-agent", "-D", "-a", agent])
    wait_until(agent.exists, "ssh-agent")
    account.run("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519 && ssh-add ~/.ssh/id_ed25519", status=0)
    owner.write("~/.ssh/authorized_keys", account.path("~/.ssh/id_ed25519.pub").read_text())
    internet.tcp("github.com", 22, lambda connection: subprocess.run(
        ["/usr/sbin/dropbear", "-i", "-s", "-r", owner.base / "host-key"], stdin=connection.socket,
        stdout=connection.socket, stderr=subprocess.DEVNULL))


def test_git_works_over_ssh_agent_and_the_key_stays_unreadable(account, code_host):
    # ssh takes the home folder from passwd, where a test account has none.
    clone = ("GIT_SSH_COMMAND='ssh -o BatchMode=yes -o UserKnownHostsFile=$HOME/.ssh/known_hosts' "
             "git clone -q git@github.com:project $$ && cat $$/sub/tracked")
    assert account.jail(clone, "-p", "git-ssh", status=0).stdout == "one\n"
    assert_refused(account, "cat ~/.ssh/id_ed25519", "-p", "git-ssh")
    assert_refused(account, clone)
