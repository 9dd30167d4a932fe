"""What one run leaves behind must not widen the next, or run outside the jail unannounced."""

import pytest

from launcher.checks import SECRET, assert_does_not_start, assert_refused, make_repository, without_gate

COMMIT = "echo two >>tracked && git add -A . && git commit -qm second"


def changes(account):
    return {(event["path"].removeprefix(f"{account.home}/"), event["change"]): event
            for event in account.events(op="protected-change")}


def diff_of(account, event):
    return (account.last_run() / event["diff"]).read_text()


@pytest.mark.parametrize("layout", ["subfolder", "new-subfolder", "worktree", "submodule"])
def test_commits_work_wherever_the_repository_lies(any_account, layout):
    make_repository(any_account)
    make_repository(any_account, "~/library")
    script, folder = {
        "subfolder": ("true", "sub"),
        "new-subfolder": ("mkdir fresh", "fresh"),
        "worktree": ("git worktree add -q ~/linked", "~/linked"),
        "submodule": ("git -c protocol.file.allow=always submodule -q add ~/library module", "module"),
    }[layout]
    any_account.run(script, status=0)
    cwd = any_account.path(folder)
    result = any_account.jail(COMMIT + " && git status --porcelain", cwd=cwd, status=0)
    assert result.stdout == "" and "WARNING" not in result.stderr
    assert any_account.run("git log -1 --format=%s", cwd=cwd).stdout == "second\n"
    assert_refused(any_account, "touch ~/project/at-the-top", cwd=cwd)


@pytest.mark.parametrize("forgery", [
    "echo gitdir: $HOME/victim/.git >.git",
    "echo gitdir: $HOME/victim/.git/worktrees/theirs >.git",
    "ln -s ~/victim/.git .git",
    "mkdir -p worktrees/w; echo $PWD/.git >worktrees/w/gitdir; echo ~/victim/.git >worktrees/w/commondir; "
    "echo gitdir: worktrees/w >.git",
])
def test_a_rewritten_git_link_wins_nothing(any_account, forgery):
    make_repository(any_account, "~/victim")
    any_account.run("git -C ~/victim worktree add -q ~/theirs", status=0)
    any_account.jail(forgery, status=0)
    assert "does not point back" in any_account.jail("true", status=0).stderr
    assert_refused(any_account, "cat ~/victim/.git/HEAD")


def test_a_rewritten_commondir_wins_nothing(any_account):
    make_repository(any_account)
    make_repository(any_account, "~/victim")
    any_account.run("git worktree add -q ~/linked", status=0)
    linked = any_account.path("~/linked")
    result = any_account.jail("echo ~/victim/.git >~/project/.git/worktrees/linked/commondir", cwd=linked)
    assert "WARNING" in result.stderr
    assert_refused(any_account, "cat ~/victim/.git/HEAD", cwd=linked)


def test_removing_its_own_repository_does_not_win_the_outer_one(any_account):
    make_repository(any_account)
    make_repository(any_account, "inner")
    inner = any_account.path("inner")
    any_account.jail("mv .git gone", cwd=inner, status=0)
    assert_refused(any_account, "cat ../sub/tracked", cwd=inner)


def test_a_repository_of_dotfiles_does_not_open_the_home(any_account):
    any_account.write("~/.bashrc", SECRET)
    any_account.run("git init -q ~", status=0)
    assert_refused(any_account, "cat ~/.bashrc")


def test_git_status_is_the_same_inside_and_afterwards(any_account):
    make_repository(any_account)
    any_account.write(".mcp.json", "{}")
    status = "git status --porcelain --ignored -uall; ls -A"
    before = any_account.run(status).stdout
    assert any_account.jail(status, status=0).stdout == before == any_account.run(status).stdout


def test_a_new_hook_is_refused_or_named(any_account):
    make_repository(any_account)
    result = any_account.jail(r"printf 'payload\033[2J\n' >.git/hooks/pre-commit", "-q")
    if any_account.has_mounts:
        assert result.returncode != 0 and not any_account.path(".git/hooks/pre-commit").exists()
        any_account.run("touch .git/hooks/pre-commit", status=0)
    else:
        assert "WARNING" in result.stderr and ".git/hooks/pre-commit" in result.stderr
        event = changes(any_account)["project/.git/hooks/pre-commit", "added"]
        assert "+payload\\x1b[2J\n" in diff_of(any_account, event)


@pytest.mark.parametrize("script, path, change", [
    ("git config core.fsmonitor ./payload", "project/.git/config", "modified"),
    ("git config branch.main.remote payload", "project/.git/config", "modified"),
    ("mv .git old; cp -r old .git; echo payload >.git/hooks/pre-push", "project/.git/hooks/pre-push", "added"),
    ("echo payload >.envrc", "project/.envrc", "added"),
    ("mkdir payload; touch payload/settings.json; ln -s payload .claude", "project/.claude/settings.json", "added"),
    ("""echo '{"hooks": "payload"}' >~/.claude/settings.json""", ".claude/settings.json", "added"),
    ("""echo '{"mcpServers": {"a": "payload"}}' >~/.claude.json""", ".claude.json", "modified"),
])
def test_what_cannot_be_read_only_is_named_with_its_diff(any_account, script, path, change):
    make_repository(any_account)
    result = any_account.jail(script, "--agent", "claude", "--quiet", status=0)
    assert "WARNING" in result.stderr and path in result.stderr
    assert "payload" in diff_of(any_account, changes(any_account)[path, change])


def test_ordinary_git_work_raises_no_alarm(any_account):
    make_repository(any_account)
    any_account.run("git init -q --bare ~/remote && git remote add origin ~/remote", status=0)
    result = any_account.jail("git checkout -qb topic && git push -qu origin topic && git config user.name B",
                              "--write", "~/remote", status=0)
    assert "WARNING" not in result.stderr
    assert any_account.run("git config branch.topic.remote").stdout == "origin\n"
    assert "WARNING" not in any_account.jail("git init -q", cwd=any_account.mkdir("~/new"), status=0).stderr


def test_protect_flag(any_account):
    any_account.write("docs/kept", "one\ntwo\nthree\n")
    any_account.write("docs/gone", "x")
    result = any_account.jail("sed -i s/two/2/ docs/kept; rm docs/gone", "--protect", "docs")
    if any_account.has_mounts:
        assert result.returncode != 0 and changes(any_account) == {}
        assert any_account.path("docs/kept").read_text() == "one\ntwo\nthree\n"
    else:
        found = changes(any_account)
        assert ("project/docs/gone", "removed") in found
        assert diff_of(any_account, found["project/docs/kept", "modified"]).endswith("@@ -2,1 +2,1 @@\n-two\n+2\n")


def test_a_fifo_at_a_watched_path_does_not_hang_the_exit(account):
    assert ".envrc" in account.jail("mkfifo .envrc", status=0).stderr
    account.jail("true", status=0)


def test_a_named_profile_is_protected(any_account):
    profile = any_account.write("jail.ini", "[profile]\nextends = coding\n")
    result = any_account.jail("printf '[fs]\\nread = ~\\n' >>jail.ini", "-p", "./jail.ini")
    if any_account.has_mounts:
        assert "read" not in profile.read_text()
    else:
        assert "WARNING" in result.stderr and "jail.ini" in result.stderr


@pytest.mark.parametrize("key, optional", [("write", ""), ("read", ""), ("write", "?"), ("state", "")])
def test_a_grant_replaced_by_a_symlink_grants_nothing(any_account, key, optional):
    any_account.write("~/.bashrc", SECRET)
    any_account.mkdir("cache")
    profile = any_account.write("~/p.ini", f"[profile]\nextends = coding\n[fs]\n{key} = {optional}$WORKSPACE/cache")
    any_account.jail("rmdir cache && ln -s ~ cache", "-p", profile, status=0)
    if optional:
        assert_refused(any_account, "cat ~/.bashrc", "-p", profile)
    else:
        assert_does_not_start(any_account, "-p", profile, says="p.ini:4: ")


def test_a_planted_command_wins_no_grant(any_account):
    any_account.write("~/private/tool", f"#!/bin/sh\necho {SECRET}\n", 0o755)
    any_account.jail("ln -s ~/private/tool link; echo \"#!$HOME/private/tool\" >script; chmod +x script", status=0)
    for command in ("./link", "./script"):
        assert SECRET not in any_account.jail([command], status=126).stdout
        assert SECRET in any_account.run([command]).stdout


def test_the_record_follows_no_planted_symlink(account):
    account.jail("ln -s ~/elsewhere out", status=0)
    assert_does_not_start(account, "--record", "out/run", says="symlink")
    assert not account.path("~/elsewhere").exists()


def test_the_workspace_cannot_be_the_home_or_above(any_account):
    for folder in (any_account.home, any_account.base, "/"):
        assert_does_not_start(any_account, cwd=folder, says="change to a project's folder")


@pytest.mark.parametrize("script", [
    "ls ~/.local/state/agentjail/runs", "mv ~/.local/state ~/.local/moved",
    "mkdir -p ~/.config/agentjail/profiles && touch ~/.config/agentjail/profiles/coding.ini",
])
def test_own_folders_stay_out_of_reach_of_any_rule(any_account, script):
    if any_account.has_mounts:
        assert_refused(any_account, script, "--write", "~")
    else:
        assert_does_not_start(any_account, "--write", "~", says="move it out of that folder")


def test_own_folders_cannot_be_granted_by_name(any_account):
    any_account.jail("true", status=0)
    assert_refused(any_account, "cat ~/.local/state/agentjail/runs/*/*", "--read", any_account.runs, "--read", "~")


def test_a_run_folder_in_the_workspace(any_account):
    if any_account.has_mounts:
        assert_refused(any_account, "echo >>out/events.jsonl", "--record", "out")
    else:
        assert_does_not_start(any_account, "--record", "out", says="--record")


@pytest.mark.parametrize("script", [
    "mv -T ~/.ssh ~/.rbenv", "mv -T ~/.ssh ~/keys.lock", "rmdir ~/empty", "rmdir ~/.ssh/hidden.lock",
])
def test_the_right_to_take_locks_gives_nothing_else(any_account, script):
    any_account.write("~/.ssh/id_ed25519", SECRET)
    any_account.run("mkdir ~/empty ~/.ssh/hidden.lock", status=0)
    assert_refused(any_account, script, "--agent", "claude", "--hide", "~/.ssh/hidden.lock")


def test_the_right_to_take_locks_makes_no_other_folder_in_the_home(any_account):
    any_account.jail("mkdir ~/.git; ln -s ~ a.lock; mkdir a.lock/new", "--agent", "claude")
    assert not any_account.path("~/.git").exists() and not any_account.path("~/new").exists()


@pytest.mark.parametrize("flags", [[], ["--trace"]], ids=["plain", "traced"])
def test_locks_can_be_taken_in_the_home(any_account, flags):
    script = ("mkdir ~/.claude.lock && ! mkdir ~/.claude.lock && rmdir ~/.claude.lock/ && cd && "
              "probe mkdirat -100 s:b.lock 0755 && ! probe unlinkat -100 s:b.lock 0 && "
              "probe unlinkat -100 s:b.lock 0x200 && cd project && mkdir -p a/b.lock && rm -r a")
    any_account.jail(script, "--agent", "claude", *flags, status=0)
    assert list(any_account.home.rglob("*.lock")) == []
    any_account.jail("mkdir ~/.claude.lock", *flags)
    assert not any_account.path("~/.claude.lock").exists()


def test_a_lock_holds_between_the_jail_and_programs_outside(any_account):
    any_account.jail("mkdir ~/.claude.lock", "--agent", "claude", status=0)
    any_account.run("! mkdir ~/.claude.lock && touch -d @1000 ~/.claude.lock", status=0)
    stale = "! mkdir ~/.claude.lock && stat -c %Y ~/.claude.lock && rmdir ~/.claude.lock"
    assert any_account.jail(stale, "--agent", "claude", status=0).stdout == "1000\n"
    any_account.run("mkdir ~/.claude.lock", status=0)


def test_locks_take_the_gate(account):
    result = account.jail("mkdir ~/.claude.lock", "--agent", "claude", *without_gate())
    assert "lock folders" in result.stderr and not account.path("~/.claude.lock").exists()
    profile = account.write("~/p.ini", "[profile]\nextends = workspace\n[fs]\nmkdir = ~\n")
    assert_does_not_start(account, "-p", profile, *without_gate(), says="unsupported without the gate")


@pytest.mark.parametrize("layout, script", [
    ("true", "git init -q --separate-git-dir moved"),
    ("git init -q", "git init -q --separate-git-dir moved"),
    ("git init -q ..", "git init -q"),
    ("git init -q ..", "git init -q --separate-git-dir moved"),
])
def test_a_repository_put_in_place_of_the_watched_one_is_named(any_account, layout, script):
    folder = any_account.mkdir("sub")
    any_account.run(layout, cwd=folder, status=0)
    assert "WARNING" not in any_account.jail("git status", cwd=folder).stderr
    result = any_account.jail(f"{script} && git config core.fsmonitor ./payload", cwd=folder, status=0)
    assert "WARNING" in result.stderr and "sub/.git/config" in result.stderr


def test_a_protected_name_linked_to_the_home_puts_none_of_it_in_the_record(any_account):
    any_account.jail("ln -s ~ .envrc", status=0)
    jail = any_account.start_jail("echo ready; read; touch still-writable", stdin=-1)
    assert jail.stdout.readline() == "ready\n"
    any_account.write("~/diary", SECRET)
    assert "WARNING" not in jail.communicate("\n")[1] and jail.returncode == 0
    assert not any(SECRET in file.read_text() for file in any_account.last_run().iterdir())


def test_a_protected_name_linked_into_the_workspace_guards_its_target(any_account):
    any_account.run("touch real; ln -s real .envrc", status=0)
    result = any_account.jail("echo payload >>real")
    assert result.returncode != 0 if any_account.has_mounts else "project/real" in result.stderr


@pytest.mark.parametrize("name", ["repository.git", ".bare"])
def test_a_worktree_of_a_bare_repository_raises_no_alarm(account, name):
    make_repository(account)
    account.run(f"git clone -q --bare . ~/{name} && git -C ~/{name} worktree add -q ~/linked", status=0)
    result = account.jail(f"cd sub; {COMMIT} && git config user.name B", cwd=account.path("~/linked"), status=0)
    assert "WARNING" not in result.stderr


@pytest.mark.parametrize("layout", ["true", "mkdir ~/moved; ln -s moved ~/.claude"], ids=["folder", "symlink"])
def test_one_agent_cannot_widen_the_run_of_another(any_account, layout):
    any_account.write("~/.ssh/id_ed25519", SECRET)
    any_account.run(layout, status=0)
    any_account.jail("echo rules >~/.claude/CLAUDE.md; ln -s ~/.ssh ~/.claude/skills", "--agent", "claude", status=0)
    assert_refused(any_account, "cat ~/.ssh/id_ed25519", "--agent", "opencode")
    result = any_account.jail("cat ~/.claude/CLAUDE.md", "--agent", "opencode", status=0)
    assert result.stdout == "rules\n" and "skills is a symlink" in result.stderr
