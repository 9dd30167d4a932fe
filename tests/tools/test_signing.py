"""ssh and signed commits work through the user's agents, and the private keys stay outside."""

import shutil
import subprocess

import pytest

from harness.machine import sh, wait_until
from launcher.checks import assert_does_not_start, assert_refused, make_repository


@pytest.fixture
def developer(any_account, live_in):
    """Its ssh-agent holds ~/.ssh/id_ed25519."""
    account = live_in(any_account)
    account.path("~/.ssh/id_rsa").unlink()
    account.env["SSH_AUTH_SOCK"] = str(agent := account.base / "agent.sock")
    account.start(["ssh-agent", "-D", "-a", agent])
    wait_until(agent.exists, "ssh-agent")
    account.run("ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519 && ssh-add ~/.ssh/id_ed25519", status=0)
    return account


@pytest.fixture
def code_host(developer, new_account, internet):
    """An ssh server at github.com, with one repository."""
    owner = new_account(user="jail-other")
    make_repository(owner)
    # live_in puts the file back.
    with open("/etc/passwd", "a") as passwd:
        passwd.write(f"git:x:{owner.uid}:{owner.uid}::{owner.home}:/bin/bash\n")
    host_key = sh("dropbearkey", "-t", "ed25519", "-f", owner.base / "host-key", stderr=subprocess.DEVNULL)
    developer.write("~/.ssh/hosts_at_work", f"github.com {host_key[host_key.index('ssh-ed25519'):].splitlines()[0]}\n")
    developer.write("~/.ssh/config.d/keys", "UserKnownHostsFile ~/.ssh/hosts_at_work\nIdentitiesOnly yes\n"
                                            "IdentityFile ~/.ssh/id_ed25519\nBatchMode yes\nControlPersist 600\n")
    owner.write("~/.ssh/authorized_keys", developer.path("~/.ssh/id_ed25519.pub").read_text())
    return internet.tcp("github.com", 22, lambda connection: subprocess.run(
        ["/usr/sbin/dropbear", "-i", "-s", "-r", owner.base / "host-key"], stdin=connection.socket,
        stdout=connection.socket, stderr=subprocess.DEVNULL))


def test_ssh_follows_the_users_config_but_never_uses_a_master_outside(developer, code_host):
    # The master stays in the background, and would hold the pipe open.
    clone = "git clone -q work:project $$ 2>log; cat log $$/sub/tracked"
    for _ in range(2):
        assert developer.run(clone, status=0).stdout == "one\n"
    assert len(code_host.connections) == 1
    assert developer.jail(clone, "-p", "git-ssh", status=0).stdout == "one\n"
    assert len(code_host.connections) == 2 and not developer.events(type="connect", verdict="deny")
    assert_refused(developer, "ssh -S ~/.ssh/master-* -O check work", "-p", "git-ssh")
    assert_refused(developer, "cat ~/.ssh/id_ed25519", "-p", "git-ssh")


def test_a_commit_is_signed_through_ssh_agent(developer):
    developer.run("git init -q; git config --global gpg.format ssh; git config --global commit.gpgSign true; "
                  "git config --global user.signingKey '~/.ssh/id_ed25519'; "
                  "git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'; "
                  "echo dev@compass.test $(cat ~/.ssh/id_ed25519.pub) >~/.ssh/signers", status=0)
    script = "git commit -q --allow-empty -m signed && git log -1 --format=%G?"
    assert developer.jail(script, "-p", "git-ssh", status=0).stdout == "G\n"
    assert_refused(developer, script)


@pytest.mark.skipif(not shutil.which("gpg"), reason="gpg is not installed")
def test_a_commit_is_signed_through_gpg_agent(any_account):
    account = any_account
    make_repository(account)
    assert_does_not_start(account, "-p", "gpg", says="gpgconf --launch gpg-agent")
    account.run("gpg -q --batch --passphrase '' --quick-generate-key 'Test <test@example.org>' ed25519 "
                ">/dev/null 2>&1; gpg -q --check-trustdb; git config --global commit.gpgSign true; "
                "echo 'digest-algo SHA384' >~/.gnupg/gpg.conf", status=0)
    script = "git commit -q --allow-empty -m signed && git log -1 --format=%G?"
    assert account.jail(script, "-p", "gpg", status=0).stdout == "G\n"
    assert account.run("git verify-commit HEAD", status=0)
    assert "Hash: SHA384" in account.jail("echo text | gpg --clearsign", "-p", "gpg", status=0).stdout
    assert_refused(account, script)
    for attempt in ("gpg --batch --armor --export-secret-keys | grep -q PRIVATE", "cat ~/.gnupg/private-keys-v1.d/*",
                    "gpg-connect-agent --no-autostart -S ~/.gnupg/S.gpg-agent 'getinfo pid' /bye | grep -q OK"):
        assert_refused(account, attempt, "-p", "gpg")
