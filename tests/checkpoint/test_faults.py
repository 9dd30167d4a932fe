"""A kill or a full disk at each step loses nothing. strace makes the Nth call of a kind kill, or fail."""

import itertools
import os
import shutil

import pytest

from checkpoint.support import changed, jail, picture, size_of, store_of, undo, undo_id
from harness.machine import sh

WORK = """mkdir -p folder/inner closed to-file; echo old | tee file folder/inner/a closed/a to-folder to-file/a
seq 40000 >large; ln -s file link; chmod 555 closed"""
DAMAGE = """rm -r folder large link to-folder to-file; mkdir to-folder made; chmod 755 closed
echo new | tee file closed/a to-folder/a to-file made/a; seq 50000 >made/large; chmod 555 closed"""
CALLS = ["write", "renameat", "unlinkat", "mkdirat", "symlinkat", "fchmod", "fsync"]


def faulty(call, number, fault, *command):
    if os.uname().machine != "x86_64" and call == "renameat":
        call = "/renameat2?"
    return ["strace", "-qq", "-o", "/dev/null", f"-etrace={call}", f"-einject={call}:{fault}:when={number}", *command]


def count_calls(account, call, *command):
    account.run(["strace", "-qq", "-o", account.path("~/trace"), f"-etrace={call}", *command], status=0)
    return sum(line.startswith(call) for line in account.path("~/trace").read_text().splitlines())


@pytest.mark.parametrize("call, fault", [
    *((call, "signal=KILL") for call in CALLS),
    *((call, "error=ENOSPC") for call in ("write", "renameat", "mkdirat", "symlinkat", "fsync"))])
def test_an_undo_that_stops_at_any_step_finishes_when_run_again(account, call, fault):
    account.run(WORK, status=0)
    before = picture(account.workspace)
    jail(account, DAMAGE)
    after, run, store = picture(account.workspace), account.last_run().name, store_of(account)
    sh("cp", "-a", account.workspace, store, account.mkdir("~/saved"))

    def reset():
        for folder in (account.workspace, store):
            shutil.rmtree(folder)
            sh("cp", "-a", account.path("~/saved") / folder.name, folder)

    reset()
    steps = count_calls(account, call, "agentjail-checkpoint", "undo")
    assert steps > 0
    for step in range(1, steps + 1):
        reset()
        account.run(faulty(call, step, fault, "agentjail-checkpoint", "undo"))
        undo(account)
        assert picture(account.workspace) == before, f"step {step}"
        undo(account, min((point for point in (store / "points").iterdir() if point.name != run),
                          key=lambda point: point.read_bytes().split(b"\0")[0]).name)
        assert picture(account.workspace) == after, f"step {step}"


@pytest.mark.parametrize("call, fault", itertools.product(["write", "renameat"], ["signal=KILL", "error=ENOSPC"]))
def test_a_keeper_that_stops_at_any_step(account, call, fault):
    """The launcher finds its keeper beside itself, so a copy of it gets one that fails."""
    account.run(WORK, status=0)
    before, outcomes = picture(account.workspace), set()
    launcher = account.mkdir("~/bin") / "agentjail"
    shutil.copy(account.run("command -v agentjail").stdout.strip(), launcher)
    for step in range(1, 30):
        shutil.rmtree(account.runs.parent, ignore_errors=True)
        words = " ".join(faulty(call, step, fault, "agentjail-checkpoint", "keep"))
        account.write("~/bin/agentjail-checkpoint", f"#!/bin/sh\nexec {words}\n", 0o755)
        result = account.run([launcher, "--checkpoint", "--", "bash", "-c", DAMAGE])
        outcomes.add((result.returncode, "is not known" in result.stderr))
        if result.returncode == 125:
            assert picture(account.workspace) == before
            jail(account, DAMAGE)
        undo(account)
        assert picture(account.workspace) == before, f"step {step}"
        if {(0, True), (0, False)} <= outcomes and "is not known" not in result.stderr:
            break
    assert outcomes == {(125, False), (0, True), (0, False)}


def test_a_disk_that_is_really_full(account):
    sh("mount", "-t", "tmpfs", "-o", f"size=4M,uid={account.uid}", "none", account.home)
    try:
        account.mkdir(account.workspace)
        account.run(WORK, status=0)
        before = picture(account.workspace)
        result = jail(account, f"{DAMAGE}; cat /dev/urandom >junk", status=1)
        assert "No space left" in result.stderr
        full = picture(account.workspace)
        assert "nothing was changed" in undo(account, status=125).stderr and picture(account.workspace) == full
        account.path("junk").unlink()
        undo(account)
        assert picture(account.workspace) == before
    finally:
        sh("umount", "--lazy", account.home)


@pytest.mark.parametrize("name", ["small", "large"])
def test_a_damaged_copy_is_never_restored(account, name):
    account.run("echo unique-content >small; yes unique-content | head -c 200K >large; echo fine >other", status=0)
    jail(account, "echo new | tee small large other")
    for file in (store_of(account) / ("large" if name == "large" else "packs")).iterdir():
        file.write_bytes(file.read_bytes().replace(b"unique-content", b"UNIQUE-content", 1))
    assert f"FAILED    {name}" in undo(account, status=1).stdout
    assert account.run(f"cat {name} other").stdout == "new\nfine\n"


def test_runs_share_content_and_pruning_keeps_what_is_used(account):
    account.run("head -c 1M /dev/urandom >kept; for n in $(seq 100); do head -c 9K /dev/urandom >$n; done", status=0)
    jail(account, "true")
    jail(account, "true")
    size = size_of(store_of(account))
    jail(account, "true")
    assert size_of(store_of(account)) < size * 1.01

    jail(account, "rm [0-9]?; head -c 1M /dev/urandom >passing")
    account.run("rm passing", status=0)
    before = picture(account.workspace)
    jail(account, "rm *")
    small = {"AGENTJAIL_CHECKPOINT_KEEP_SIZE": "1K"}
    assert "Would remove 4 checkpoints" in account.agentjail("prune", "-n", env=small, status=0).stdout
    assert "Removed 4 checkpoints, leaving 1" in account.agentjail("prune", env=small, status=0).stdout
    assert size_of(store_of(account)) < size * 0.6
    undo(account, undo_id(undo(account)))
    undo(account)
    assert picture(account.workspace) == before

    account.agentjail("prune", "--older-than", "0s", status=0)
    assert size_of(store_of(account)) < 100
    jail(account, "rm kept")
    assert changed(account) == {"kept": "removed"}
    undo(account)
    assert picture(account.workspace) == before
