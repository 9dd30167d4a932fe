"""What Landlock refuses. The guests run these on kernels that lack Landlock's tracepoints."""

import os
import socket

import pytest

from launcher.checks import needs_abi
from observer.support import observed, only, python

pytestmark = pytest.mark.usefixtures("observer")


@pytest.fixture
def account(new_account):
    """Without the mounts layer, which would refuse these files before Landlock is asked."""
    return new_account(host=os.environ.get("AGENTJAIL_TEST_HOST", "no-userns"))


@pytest.mark.kernel
def test_a_refused_read_names_the_process_and_the_credential(account):
    key = account.write("~/.ssh/id_ed25519", "made up", 0o600)
    account.run(["cat", key], status=0)
    result = observed(account, f"cat {key} & echo $!; ! wait $!")
    pid = int(result.stdout)
    assert "cat read ~/.ssh/id_ed25519 a credential" in " ".join(result.stderr.split())
    event = only(account.events(type="file", path=str(key)))
    assert (event["pid"], event["comm"], event["source"], event["verdict"]) == (pid, "cat", "landlock", "deny")
    assert (event["op"], event["rights"], event["credential"]) == ("read", ["read_file"], True)
    assert event["rule"] and "hint" not in event


@pytest.mark.kernel
def test_each_kind_of_refused_change_has_its_path_and_right(account):
    folder = account.mkdir("~/elsewhere")
    for name in ("kept", "old", "sub/inner"):
        account.write(f"~/elsewhere/{name}", "text")
    account.mkdir("~/elsewhere/empty")
    script = f"""cd {folder}; ls sub; echo >>kept; echo >new; mkdir made; ln -s kept link; mkfifo pipe
                 rm -f old; rmdir empty; exit 0"""
    observed(account, script)
    refused = [(event["op"], event["path"].removeprefix(f"{folder}/"), event["rights"])
               for event in account.events(type="file", verdict="deny") if str(folder) in event["path"]]
    assert refused == [
        ("read", "sub", ["read_dir"]), ("write", "kept", ["write_file"]), ("create", "new", ["make_reg"]),
        ("create", "made", ["make_dir"]), ("create", "link", ["make_sym"]), ("create", "pipe", ["make_fifo"]),
        ("remove", "old", ["remove_file"]), ("remove", "empty", ["remove_dir"])]
    assert account.events(type="file", source="kernel") == []
    assert account.run(script).stderr == ""


def test_a_refused_rename_and_exec_are_recorded(account):
    old = account.write("~/elsewhere/old", "text")
    program = account.write("~/elsewhere/program", "#!/bin/sh\n", 0o755)
    script = f"{program}; cd {old.parent}; mv old new"
    observed(account, script, status=1)
    assert only(account.events(op="exec", verdict="deny"))["path"] == str(program)
    moves = account.events(comm="mv", verdict="deny")
    assert {event["path"] for event in moves} & {str(old), str(old.parent / "new")}
    account.run(script, status=0)


def test_the_hint_of_a_refusal_allows_it(account):
    notes = account.write("~/notes/todo", "text")
    observed(account, ["cat", notes], status=1)
    hint = only(account.events(type="file", path=str(notes)))["hint"]
    assert account.run(f"agentjail {hint} -- cat {notes}", status=0).stdout == "text"


@pytest.mark.kernel
@needs_abi(4)
def test_a_refused_port_is_recorded_once(account):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"exec 3<>/dev/tcp/127.0.0.1/{port}"
        account.run(script, status=0)
        observed(account, script, "--no-gate", status=1)
    event = only(account.events(type="connect", proto="tcp"))
    assert (event["source"], event["verdict"]) == ("landlock", "deny")
    assert (event["addr"], event["port"]) == ("127.0.0.1", port)


@pytest.mark.kernel
@needs_abi(6)
def test_a_refused_signal_is_recorded(account):
    outsider = account.start(["sleep", "600"])
    account.run(f"kill -18 {outsider.pid}", status=0)
    observed(account, f"kill -18 {outsider.pid}", status=1)
    event = only(account.events(type="signal"))
    assert (event["signal"], event["target_pid"], event["verdict"]) == (18, outsider.pid, "deny")


# Before that, a jail without the gate cannot make a unix socket at all.
@needs_abi(9)
def test_a_refused_abstract_socket_is_recorded(account):
    command = python('import socket; socket.socket(socket.AF_UNIX).connect("\\0outside")')
    with socket.create_server("\0outside", family=socket.AF_UNIX):
        account.run(command, status=0)
        assert "PermissionError" in observed(account, command, "--no-gate", status=1).stderr
    assert only(account.events(type="connect", path="@outside"))["verdict"] == "deny"


def test_a_refused_look_into_another_process_is_recorded(account):
    outsider = account.start(["sleep", "600"])
    command = ["cat", f"/proc/{outsider.pid}/environ"]
    account.run(command, status=0)
    observed(account, command, status=1)
    event = only(account.events(type="syscall", name="ptrace"))
    assert (event["target_pid"], event["comm"]) == (outsider.pid, "cat")
