"""Whatever tree the agent leaves, undo is neither fooled nor led outside."""

import os
import signal
from pathlib import Path

import pytest

from checkpoint.support import changed, diff, jail, make_work, picture, undo, undo_id
from harness.machine import repeats, sh, wait_until
from launcher.checks import SECRET

MUTATE = (Path(__file__).parent / "mutate.py").read_text()


def mutation(seed, count):
    return ["python3", "-SIc", MUTATE, str(seed), str(count)]


@pytest.mark.parametrize("seed", [*range(max(repeats(6), 2)),
                                  *(pytest.param(seed, marks=pytest.mark.full) for seed in range(100, 200))])
def test_random_operations_are_undone(account, seed):
    account.write("~/outside/a", SECRET)
    outside = picture(account.path("~/outside"))
    account.run(mutation(f"start {seed}", 150), status=0)
    pictures, runs = [picture(account.workspace)], []
    for turn in range(2):
        jail(account, mutation(f"{turn} {seed}", 120))
        pictures.append(picture(account.workspace))
        runs.append(account.last_run().name)
    assert pictures[0] != pictures[1] != pictures[2]

    undo(account, runs[1])
    assert picture(account.workspace) == pictures[1]
    undone = undo(account, runs[0])
    assert picture(account.workspace) == pictures[0]
    undo(account, undo_id(undone))
    assert picture(account.workspace) == pictures[1]
    assert picture(account.path("~/outside")) == outside


def test_symlinks_and_hard_links_carry_nothing_outside(account):
    account.run(f"mkdir ~/outside folder; echo {SECRET} >~/outside/file; echo old | tee file folder/file linked",
                status=0)
    before, outside = picture(account.workspace), picture(account.path("~/outside"))
    jail(account, "rm -r folder file; ln -s ~/outside folder; ln -s ~/outside/file file;"
         "echo new >linked; chmod 600 linked")
    account.run("ln linked ~/link", status=0)
    assert SECRET not in account.agentjail("diff", status=0).stdout
    undo(account)
    assert picture(account.workspace) == before and picture(account.path("~/outside")) == outside
    assert account.run("cat ~/link; stat -c %a ~/link").stdout == "new\n600\n"


def test_a_workspace_replaced_by_a_symlink(account):
    account.write("inner/file", "old")
    account.write("~/outside/file", SECRET)
    jail(account, "echo new >file", cwd=account.path("inner"))
    run = account.last_run().name
    account.jail("rm -r inner; ln -s ~/outside inner", status=0)
    assert "symlink" in undo(account, "--force", run, status=125).stderr
    assert account.path("~/outside/file").read_text() == SECRET


@pytest.mark.parametrize("file_system", [None, "tmpfs"])
def test_a_write_through_a_mapping_with_forged_times(account, file_system):
    if file_system:
        sh("mount", "-t", file_system, "-o", f"uid={account.uid}", "none", account.workspace)
    try:
        account.write("file", "old")
        jail(account, "true")
        jail(account, ["python3", "-c", "import mmap; f = open('file', 'r+b'); m = mmap.mmap(f.fileno(), 0); "
                       "m[:] = m[:].upper()"])
        assert changed(account) == {"file": "modified"}
        undo(account)
        assert account.path("file").read_text() == "old"
    finally:
        if file_system:
            sh("umount", "--lazy", account.workspace)


def test_closed_folders_hide_nothing(any_account):
    any_account.run("mkdir -p a/b; echo old >a/b/file", status=0)
    before = picture(any_account.workspace)
    jail(any_account, "echo new | tee a/b/file a/b/planted; chmod 0 a/b/* a/b a $PWD", cwd=any_account.workspace)
    closed, run = picture(any_account.workspace), any_account.last_run().name
    assert changed(any_account, run, cwd=any_account.home)["a/b/planted"] == "added"
    assert picture(any_account.workspace) == closed
    undo(any_account, run, cwd=any_account.home)
    assert picture(any_account.workspace) == before


def nest(depth):
    return ["python3", "-c",
            f"import os\nfor _ in range({depth}): os.mkdir('deep'); os.chdir('deep')\nopen('end', 'w')"]


@pytest.mark.parametrize("depth", [900, pytest.param(4200, marks=pytest.mark.full)])
def test_nesting_past_the_longest_path(account, depth):
    try:
        jail(account, nest(depth))
        assert diff(account)["added"] == 1
        result = undo(account)
        assert os.listdir(account.workspace) == [] if depth < 4096 else "too-deep" in result.stdout
    finally:
        sh("rm", "-rf", account.path("deep"))


def test_huge_sparse_files(account):
    account.run("echo old >file; truncate -s 100G disk; echo end >>disk", status=0)
    jail(account, "truncate -s 1T file new; rm disk")
    assert changed(account) == {"file": "modified", "new": "added", "disk": "removed"}
    assert len(account.agentjail("diff", status=0).stdout) < 1000
    undo(account)
    assert account.run("ls; cat file; tail -c 4 disk").stdout.split() == ["disk", "file", "old", "end"]
    assert account.path("disk").stat().st_size == (100 << 30) + 4 and account.path("disk").stat().st_blocks < 100


def test_long_names_that_are_set_aside_do_not_replace_each_other(account):
    names, limit = ["n" * 210 + end for end in "ab"], {"AGENTJAIL_CHECKPOINT_FILE_SIZE": "1K"}
    for name in names:
        account.write(name, "small")
    jail(account, f"seq 5000 >{names[0]}; seq 6000 >{names[1]}", env=limit)
    undo(account, env=limit)
    endings = sorted(file.read_text()[-5:] for file in account.workspace.iterdir())
    assert endings == ["5000\n", "6000\n", "small", "small"]


def test_what_is_too_large_to_save_is_never_removed(account):
    limit = {"AGENTJAIL_CHECKPOINT_FILE_SIZE": "1K"}
    account.run("echo old | tee file other", status=0)
    jail(account, "rm other; mkdir other; yes | head -c 2K | tee file new other/inside", env=limit)
    assert "kept      new" in undo(account, env=limit).stdout
    assert account.run("cat file other; cat new file.kept-* other.kept-*/inside | wc -c").stdout.split() == [
        "old", "old", "6144"]


@pytest.mark.parametrize("script", [
    "rm .gitignore .git/index .git/info/exclude .git/packed-refs; mkfifo .gitignore .git/{index,info/exclude}",
    "rm .gitignore; ln -s /dev/zero .gitignore; head -c 999 /dev/urandom | tee .git/{index,packed-refs,HEAD}",
    "git config core.fsmonitor ~/project/x; git config diff.external ./x; git config filter.x.clean ./x;"
    "git config filter.x.smudge ./x; git config core.pager ./x; echo '* filter=x' >.gitattributes",
    pytest.param("git commit -qm x; f=.git/objects/$(git rev-parse HEAD | sed 's|..|&/|'); rm -f $f; mkfifo $f",
                 marks=pytest.mark.full),
])
def test_gits_files_neither_run_nor_hang_it(account, script):
    make_work(account)
    account.write("x", f"#!/bin/sh\ntouch {account.workspace}/ran\n", 0o755)
    before = picture(account.workspace)
    jail(account, f"mkdir target; echo x >>src/a; {script}")
    assert changed(account)["src/a"] == "modified"
    undo(account)
    assert picture(account.workspace) == before


def test_it_is_confined(account):
    """An ignore file that leads out of the workspace is read by git, and refused to the keeper."""
    make_work(account)
    account.write("target/file", "")
    account.write("~/rules", "target\n")
    account.run("ln -sf ~/rules .git/info/exclude && git check-ignore target", status=0)
    live = account.start_jail("echo ready; read", "--checkpoint", stdin=-1)
    assert live.stdout.readline() == "ready\n"
    (keeper,) = [pid for pid in (account.cgroup / "cgroup.procs").read_text().split()
                 if Path(f"/proc/{pid}/cmdline").read_text().startswith("agentjail-checkpoint")]
    assert "Seccomp:\t2" in Path(f"/proc/{keeper}/status").read_text()
    assert "leaves out" not in live.communicate("\n")[1]
    account.run("rm .git/info/exclude; cp ~/rules .git/info/exclude", status=0)
    assert "leaves out target" in jail(account, "true").stderr


@pytest.mark.parametrize("victims", ["supervisor", "everything"])
def test_after_the_supervisor_was_killed(account, victims):
    account.run("echo old | tee a b", status=0)
    live = account.start_jail("echo new | tee a b >c; echo ready; read", "--checkpoint", stdin=-1)
    assert live.stdout.readline() == "ready\n"
    if victims == "everything":
        (account.cgroup / "cgroup.kill").write_text("1")
    live.send_signal(signal.SIGKILL)
    live.wait()
    wait_until(lambda: "populated 0" in (account.cgroup / "cgroup.events").read_text(), "the run to end")
    account.write("b", "mine\n")
    if victims == "supervisor":
        undo(account, status=1)
    else:
        result = undo(account)
        assert "was not seen" in result.stderr
        undo(account, undo_id(result), "--", "b")
    assert account.run("cat *").stdout == "old\nmine\n"
