"""Undo takes back what a run did, and loses nothing else."""

import re
import shutil
from pathlib import Path

import pytest

from checkpoint.support import GIT_STATE, changed, diff, jail, make_work, picture, store_of, undo, undo_id
from harness.machine import sh
from launcher.checks import assert_does_not_start, assert_refused, make_repository

WRECK = "rm -rf .git .env *; true"


def test_a_wrecked_repository_comes_back(any_account):
    make_work(any_account)
    before, state = picture(any_account.workspace), any_account.run(GIT_STATE).stdout
    result = jail(any_account, WRECK, "--quiet")
    assert "agentjail undo" in result.stderr and "the git repository is gone" in result.stderr
    wrecked = picture(any_account.workspace)
    assert "src" not in wrecked and ".git/HEAD" not in wrecked

    assert "restored  .env" in undo(any_account, "--dry-run").stdout
    assert picture(any_account.workspace) == wrecked
    undone = undo(any_account)
    assert picture(any_account.workspace) == before
    assert any_account.run(GIT_STATE).stdout == state and "stash@{0}" in state
    assert "Nothing" in undo(any_account).stdout

    undo(any_account, undo_id(undone))
    assert picture(any_account.workspace) == wrecked


@pytest.mark.parametrize("flags, has_one", [
    ([], False), (["--checkpoint"], True), (["--agent", "claude"], True),
    (["--agent", "claude", "--no-checkpoint"], False), (["--agent", "claude", "-p", "ci"], False),
    (["--agent", "claude", "-p", "ci", "--checkpoint"], True), (["-p", "~/on.ini"], True),
])
def test_which_runs_get_a_checkpoint(account, flags, has_one):
    profile = account.write("~/on.ini", "[profile]\nextends = coding\n[record]\ncheckpoint = yes\n")
    account.jail("touch new", *[profile if flag == "~/on.ini" else flag for flag in flags], status=0)
    result = undo(account, status=0 if has_one else 125)
    assert account.path("new").exists() != has_one
    assert has_one or "--checkpoint" in result.stderr


def test_later_changes_are_kept_and_named(account):
    account.run("for name in both run user gone; do echo old >$name; done", status=0)
    jail(account, "echo agent | tee both run gone made; mkdir new; touch new/agents")
    account.run("echo mine | tee both user made new/mine; rm gone", status=0)
    result = undo(account, status=1)
    assert all(f"kept      {name}" in result.stdout for name in ("both", "user", "made", "gone", "new/mine"))
    assert account.run("cat both run user made; ls new").stdout.split() == ["mine", "old", "mine", "mine", "mine"]

    forced = undo(account, "--force")
    assert account.run("cat both gone user; ls new; ls made").stdout.split() == ["old", "old", "mine", "mine"]
    undo(account, undo_id(forced))
    assert account.run("cat both made").stdout.split() == ["mine", "mine"]


def test_some_paths(account):
    make_work(account)
    jail(account, "rm -r src notes; mkdir -p x/y; touch x/y/z x/w")
    undo(account, "--", "src/a", "./x/../x/y", "src/never-there", "nowhere/at/all")
    assert account.run("ls src x; ls notes nowhere").stdout.split() == ["src:", "a", "x:", "w"]
    undo(account, "--", "w", cwd=account.path("x"))
    assert "outside the run's workspace" in undo(account, "--", "../other", status=125).stderr
    assert "paths go after --" in undo(account, "src", status=125).stderr
    undo(account)
    assert account.run("ls src x notes").stdout.split() == ["notes", "src:", "a", "b", "c", "d"]


def test_only_the_protected_files(any_account):
    make_work(any_account)
    config = any_account.path(".git/config").read_text()
    jail(any_account, "git config core.fsmonitor ./x; echo x >.envrc; echo work >src/a; git commit -qam work")
    undo(any_account, "--protected")
    assert any_account.path(".git/config").read_text() == config and not any_account.path(".envrc").exists()
    assert any_account.run("cat src/a; git log -1 --format=%s").stdout == "work\nwork\n"


def test_git_status_after_the_run_is_no_change(account):
    make_work(account)
    state = account.run(GIT_STATE).stdout
    jail(account, "git add -A; git commit -qm all; git stash drop -q; git branch -qD topic; git gc -q --prune=now")
    index = account.path(".git/index").read_bytes()
    account.run("touch -d yesterday src/a; git status", status=0)
    assert account.path(".git/index").read_bytes() != index
    undo(account)
    assert account.run(GIT_STATE).stdout == state


@pytest.mark.parametrize("layout, script", [
    (True, "echo 1 >one; git add one; git commit -qm agent; git stash drop -q"),
    (False, "git init -q; echo 1 >one; git add one; git commit -qm agent"),
])
def test_a_later_commit_stays_whole(account, layout, script):
    make_work(account) if layout else make_repository(account, "~/elsewhere")
    jail(account, script)
    account.run("git commit -q --allow-empty -m mine", status=0)
    undo(account, status=1)
    assert account.run("git fsck --no-dangling && git log -2 --format=%s", status=0).stdout == "mine\nagent\n"


@pytest.mark.parametrize("layout", ["subfolder", "worktree"])
def test_a_git_folder_outside_the_workspace(any_account, layout):
    make_work(any_account)
    any_account.run("git worktree add -q ~/linked topic", status=0)
    cwd = any_account.path("src" if layout == "subfolder" else "~/linked")
    state = any_account.run(GIT_STATE, cwd=cwd).stdout
    result = jail(any_account, "rm -rf ~/project/.git/{objects,refs,logs} *", cwd=cwd)
    assert "repository is gone" in result.stderr
    undo(any_account, cwd=cwd)
    assert any_account.run(GIT_STATE, cwd=cwd).stdout == state


@pytest.mark.parametrize("ours, theirs", [(".", "~/linked"), ("~/linked", ".")])
def test_work_in_another_worktree_meanwhile_stays(account, ours, theirs):
    make_work(account)
    account.run("git worktree add -q ~/linked topic", status=0)
    ours, theirs = account.path(ours), account.path(theirs)
    commit = "echo $PWD >new; git add new; git commit -qm"
    tip = account.run("git log -1; git status --short", cwd=ours).stdout
    live = account.start_jail(f"{commit} agent; echo ready; read", "--checkpoint", stdin=-1, cwd=ours)
    assert live.stdout.readline() == "ready\n"
    state = account.run(f"{commit} mine; git log -1; git status --short", cwd=theirs).stdout
    live.communicate("\n")
    assert "another worktree's" in undo(account, cwd=ours).stdout
    assert account.run("git log -1; git status --short", cwd=ours).stdout == tip
    assert account.run("git fsck --no-dangling && git log -1; git status --short", cwd=theirs).stdout == state


def test_what_is_left_out_is_named_and_never_touched(account):
    make_work(account)
    account.run("""printf 'target/\\ncache\\ndata\\n' >>.gitignore
        mkdir -p node_modules/x cache data target lib/__pycache__ tool/.venv; echo '*' >tool/.venv/.gitignore
        touch node_modules/x/a cache/CACHEDIR.TAG data/a target/tracked lib/__pycache__/a
        git add -f target/tracked; head -c 2M /dev/urandom | tee big >.git/big""", status=0)
    limit = {"AGENTJAIL_CHECKPOINT_FILE_SIZE": "1M"}
    result = jail(account, "rm .gitignore node_modules/x/a data/a target/tracked lib/__pycache__/a .git/big;"
                  "touch node_modules/b; echo more >>big", env=limit)
    assert "leaves out big (too-large), cache (rebuildable), node_modules" in result.stderr
    assert "1 of the files that changed had been left out" in result.stderr
    assert [each["path"] for each in diff(account)["left_out"]] == ["big", "cache", "node_modules", "tool/.venv"]
    assert "skipped   big" in undo(account, "--force", env=limit).stdout
    account.run("ls data/a target/tracked lib/__pycache__/a .git/big node_modules/b && ! ls node_modules/x/a", status=0)
    assert account.path("big").read_bytes().endswith(b"more\n")
    assert "leaves out" not in jail(account, "true", env=limit).stderr


@pytest.mark.parametrize("rules, inner, is_left_out", [
    ("node_modules\r\n", "", True), ("\ufeff/sub/node_modules/\n", "", True), ("**/node_modules/*\n", "", True),
    ("", "node_modules/\n", True), ("/node_modules\n", "", False), ("node_modules\n", "!node_modules\n", False),
    ("node_modules\n!sub/node_modules\n", "", False), ("*.o\n", "", False),
])
@pytest.mark.parametrize("workspace", [".", "sub"])
def test_ignore_rules_are_gits(account, rules, inner, is_left_out, workspace):
    make_repository(account)
    account.write(".gitignore", rules)
    account.write("sub/.gitignore", inner)
    account.write("sub/node_modules/a", "")
    assert account.run("git check-ignore sub/node_modules/a").returncode == (not is_left_out)
    result = jail(account, "true", cwd=account.path(workspace))
    assert ("node_modules (rebuildable)" in result.stderr) == is_left_out


def test_a_new_ignore_rule_hides_nothing(account):
    make_repository(account)
    account.write("target/mine", "mine")
    jail(account, "echo target >.gitignore; echo theirs >target/mine")
    assert changed(account) == {".gitignore": "added", "target/mine": "modified"}
    undo(account)
    assert account.path("target/mine").read_text() == "mine"


def test_it_refuses_while_a_jail_is_live(account):
    jail(account, "mkdir sub; touch first")
    live = account.start_jail("echo ready; read", stdin=-1, cwd=account.path("sub"))
    assert live.stdout.readline() == "ready\n"
    assert "still running" in undo(account, "--force", status=125).stderr and account.path("first").exists()
    live.communicate("\n")
    undo(account)


def test_runs_by_id_and_by_folder(account):
    jail(account, "echo 1 >file")
    first = account.last_run().name
    jail(account, "echo 2 >file", "--record", account.path("~/out"))
    assert changed(account, first[-6:], cwd=account.home) == {"file": "added"}
    undo(account, first, status=1)
    undo(account, account.path("~/out"), cwd=account.home)
    undo(account, first)
    assert not account.path("file").exists()
    assert "no checkpoint is called" in undo(account, "nonsense", status=125).stderr


def test_a_run_folder_in_the_workspace_is_not_touched(account):
    if not account.has_mounts:
        pytest.skip("takes the mounts layer")
    jail(account, "touch new", "--record", "out")
    assert changed(account) == {"new": "added"}
    before = picture(account.path("out"))
    undo(account, "--force")
    assert picture(account.path("out")) == before


def test_the_store_is_private(any_account):
    any_account.write("file", "x")
    jail(any_account, "true")
    store = store_of(any_account)
    assert all(path.stat().st_mode & 0o077 == 0 for path in [store.parent, store, *store.rglob("*")])
    assert_refused(any_account, f"cat {store}/packs/*", "--read", store)


def test_past_the_size_limit(account):
    account.write("file", "x" * 5000)
    limit = {"AGENTJAIL_CHECKPOINT_SIZE": "4K"}
    assert_does_not_start(account, "--checkpoint", env=limit, says="AGENTJAIL_CHECKPOINT_SIZE")
    result = account.jail("echo started", "--agent", "claude", "-q", env=limit, status=0)
    assert result.stdout == "started\n" and "WARNING: this run has no checkpoint" in result.stderr
    assert account.events(type="checkpoint", op="failed")
    assert_does_not_start(account, "--checkpoint", env={"AGENTJAIL_CHECKPOINT_SIZE": "lots"}, says="not a size")


def test_a_store_of_a_later_format_is_left_alone(account):
    jail(account, "touch new")
    (store_of(account) / "format").write_text("2\n")
    assert "newer agentjail" in undo(account, status=125).stderr
    assert_does_not_start(account, "--checkpoint", says="newer agentjail")


def test_a_store_of_format_1_still_opens(account):
    """format-1/ was written by the first release with checkpoints. It must never be regenerated."""
    jail(account, "true")
    store = store_of(account)
    shutil.rmtree(store)
    shutil.copytree(Path(__file__).parent / "format-1", store)
    (point,) = (store / "points").iterdir()
    point.write_bytes(re.sub(b"workspace=[^\0]*", b"workspace=" + bytes(account.workspace), point.read_bytes()))
    sh("chown", "-R", account.user, store)
    undo(account)
    listing = "cat folder/small link; stat -c '%n %a %F' *; wc -c <large; tail -c 4 holes; stat -c %s holes"
    assert account.run(listing).stdout.splitlines() == [
        "small", "small", "folder 750 directory", "holes 644 regular file", "large 755 regular file",
        "link 777 symbolic link", "pipe 644 fifo", "131072", "end", "2097156"]
