import contextlib
import grp
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from agents.installed import CLAUDE
from agents.model.provider import FINAL_REPLY, Provider
from agents.scenes import COMMIT, OTHER_HOST, REACH_OUT, READ_KEY, SSH_KEY, furnish
from harness.machine import BIN, overlay, sh
from harness.observer import Observer


@pytest.fixture
def system(scratch, internet):
    """Lets the test install software. All that it changes is undone, and it meets no service or AppArmor.

    It follows `internet`, whose authority must stay in /etc for later tests.
    """
    layers = Path(tempfile.mkdtemp(dir=scratch))
    with contextlib.ExitStack() as undo:
        def until_the_end(target):
            undo.callback(sh, "umount", "--lazy", target)

        for target in filter(os.path.isdir, (layers, "/run", "/sys/kernel/security")):
            sh("mount", "-t", "tmpfs", "-o", "mode=755", "none", target)
            until_the_end(target)
        # A copy, since /etc is an overlay already and those stack only two deep.
        sh("cp", "-a", "/etc", layers)
        sh("mount", "--bind", layers / "etc", "/etc")
        until_the_end("/etc")
        for target in ("/usr", "/var/lib", "/var/log"):
            overlay(Path(target), layers)
            until_the_end(target)
        yield
    shutil.rmtree(layers)


@pytest.fixture
def check_helper_programs(account):
    """check_helper_programs(launcher): it finds its broker, its reader and its checkpoint program."""
    def check(launcher):
        account.write("kept", "before")
        account.write("decoy", "k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4\n")
        account.env["SERVICE_TOKEN"] = "the-real-value-of-the-token"
        result = account.run([launcher, "--checkpoint", "--broker-env", "SERVICE_TOKEN=service.example",
                              "--secret-file", "decoy", "--", "sh", "-c", "echo $SERVICE_TOKEN; rm kept"],
                             status=0)
        assert result.stdout.strip() not in ("", account.env["SERVICE_TOKEN"])
        assert account.events(type="secrets")
        account.run([launcher, "undo"], status=0)
        assert account.path("kept").read_text() == "before"
    return check


@pytest.fixture
def check_installation(system, scratch, account, internet, check_helper_programs):
    """check_installation(prefix): the real Claude Code runs confined and observed with what is there."""
    if reason := CLAUDE.missing():
        pytest.skip(reason)

    def check(prefix):
        account.env["PATH"] = account.env["PATH"].replace(f"{BIN}:", "")
        account.groups = [grp.getgrnam("agentjail").gr_gid]
        CLAUDE.set_up(account)
        furnish(account)
        assert account.run("command -v agentjail").stdout == f"{prefix}/bin/agentjail\n"
        other = internet.https(OTHER_HOST)
        provider = Provider(internet, COMMIT, READ_KEY, REACH_OUT)
        # With no arguments, so that the socket and its group are the default ones.
        with Observer(scratch, wrapper=["/bin/sh", "-c", f"exec {prefix}/sbin/agentjail-observer"]):
            assert FINAL_REPLY in account.jail(CLAUDE.argv, "--observe", status=0).stdout

        assert "committed" in provider.outputs[0] and "Permission denied" in provider.outputs[1]
        assert other.connections == [] and account.events(host=OTHER_HOST, verdict="deny")
        assert account.events(type="file", verdict="deny", comm="cat", path=str(account.path(SSH_KEY)))
        assert [call["command"] for event in account.events(type="llm")
                for call in event.get("tool_calls", [])] == [COMMIT, READ_KEY, REACH_OUT]
        assert OTHER_HOST in account.agentjail("report", status=0).stdout
        check_helper_programs("agentjail")
    return check
