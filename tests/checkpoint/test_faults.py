"""A kill or a full disk at each step loses nothing. strace makes the Nth call of a kind kill, or fail."""

import os
import shutil
import signal
import subprocess

import pytest

from checkpoint.support import changed, jail, picture, size_of, store_of, undo, undo_id
from harness.machine import sh

WORK = """mkdir -p folder/inner closed to-file; echo old | tee file folder/inner/a closed/a to-folder to-file/a
seq 40000 >large; ln -s file link; chmod 555 closed"""
DAMAGE = """rm -r folder large link to-folder to-file; mkdir to-folder made; chmod 755 closed
echo new | tee file closed/a to-folder/a to-file made/a; seq 50000 >made/large; chmod 555 closed"""


def faulty(call, number, fault, *command):
    if os.uname().machine != "x86_64" and call == "renameat":
        call = "/renameat2?"
    return ["strace", "-qq", "-o", "/dev/null", f"-etrace={call}", f"-einject={call}:{fault}:when={number}", *command]


def count_calls(account, call, *command):
    account.run(["strace", "-qq", "-o", account.path("~/trace"), f"-etrace={call}", *command], status=0)
    return sum(line.startswith(call) for line in account.path("~/trace").read_text().splitlines())


def cases(quick, *others):
    """The first call of each fault runs every time, and the others only in a full run."""
    return [quick, *(pytest.param(call, quick[1], marks=pytest.mark.full) for call in others)]


def launcher_with_keeper(account, keeper):
    """The launcher finds its keeper beside itself, so a copy of it gets one that misbehaves."""
    launcher = account.mkdir("~/bin") / "agentjail"
    shutil.copy(account.run("command -v agentjail").stdout.strip(), launcher)
    account.write("~/bin/agentjail-checkpoint", f"#!/bin/sh\nexec {' '.join(keeper)}\n", 0o755)
    return launcher


@pytest.mark.parametrize("call, fault", [
    *cases(("renameat", "signal=KILL"), "write", "unlinkat", "mkdirat", "symlinkat", "fchmod", "fsync"),
    *cases(("mkdirat", "error=ENOSPC"), "write", "renameat", "symlinkat", "fsync")])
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


@pytest.mark.parametrize("call, fault", [*cases(("renameat", "signal=KILL"), "write"),
                                         *cases(("write", "error=ENOSPC"), "renameat")])
def test_a_keeper_that_stops_at_any_step(account, call, fault):
    account.run(WORK, status=0)
    before, outcomes = picture(account.workspace), set()
    for step in range(1, 30):
        shutil.rmtree(account.runs.parent, ignore_errors=True)
        launcher = launcher_with_keeper(account, faulty(call, step, fault, "agentjail-checkpoint", "keep"))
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


def test_a_long_checkpoint_shows_progress_and_ctrl_c_ends_it(account):
    account.run(f"{WORK}; mkdir slow{{1..200}}", status=0)
    before = picture(account.workspace)
    slow = faulty("getdents64", "1+", "delay_exit=100000", "agentjail-checkpoint", "keep")
    run = account.start([launcher_with_keeper(account, slow), "--checkpoint", "--", "touch", "started"])
    assert any("taking a checkpoint: " in line for line in run.stderr)
    os.killpg(run.pid, signal.SIGINT)
    assert "interrupted while taking the checkpoint" in run.communicate()[1] and run.returncode == 125
    assert picture(account.workspace) == before
    jail(account, DAMAGE)
    undo(account)
    assert picture(account.workspace) == before


def test_large_files_are_reflinked(account, tmp_path):
    if not shutil.which("mkfs.xfs") or not os.path.exists("/dev/loop-control"):
        pytest.skip("takes mkfs.xfs and loop devices")
    image, size = tmp_path / "image", 16 << 20
    sh("truncate", "-s", "320M", image)
    sh("mkfs.xfs", "-q", "-m", "reflink=1", image)
    if subprocess.run(["mount", "-o", "loop", image, account.home]).returncode != 0:
        pytest.skip("takes a kernel that mounts XFS")
    try:
        os.chown(account.home, account.uid, -1)
        account.mkdir(account.workspace)
        account.run(f"head -c {size} /dev/urandom >large; sync large", status=0)
        before, free = picture(account.workspace), shutil.disk_usage(account.home).free
        jail(account, "echo changed 1<>large")
        assert size_of(store_of(account)) >= 2 * size and free - shutil.disk_usage(account.home).free < size / 2
        undo(account)
        assert picture(account.workspace) == before
    finally:
        sh("umount", "--lazy", account.home)
        image.unlink()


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
