"""The comparison of watched files at exit: it misses nothing, raises no false alarm, and breaks no branch."""

import json
import shutil

import pytest

from harness.machine import sh
from launcher.checks import SECRET, make_repository

CLAUDE = ("--agent", "claude")


def alarms(account):
    return [event["path"].removeprefix(f"{account.workspace}/").replace(f"{account.home}/", "~/")
            for event in account.events(op="protected-change")]


def diff_of(account, path):
    (event,) = account.events(op="protected-change", path=str(account.path(path)))
    return (account.last_run() / event["diff"]).read_text()


def make_branches(account, setting="true"):
    """`other` changes, adds and removes files that steer later runs, and main has moved on since."""
    make_repository(account)
    account.run(["bash", "-ec", f"""
        mkdir -p .claude/hooks; echo main | tee .mcp.json .envrc .claude/hooks/a; git add .; git commit -qm base
        git switch -qc other; echo other | tee .mcp.json .claude/hooks/a opencode.json; git rm -q .envrc
        git add .; git commit -qm other; git switch -q main; echo 2 >>sub/tracked; git commit -qam on; {setting}
        """], status=0)


@pytest.mark.parametrize("script, setting", [
    ("git switch -q other", "true"), ("git merge -q other", "true"), ("git rebase -q other", "git gc -q"),
    ("git checkout other -- .mcp.json", "true"), ("git switch -q other", "git update-index --index-version 4"),
    ("git switch -q other", "git update-index --split-index"),
])
def test_git_gives_the_same_tree_as_outside(any_account, script, setting):
    make_branches(any_account, setting)
    any_account.run("cp -a . ~/copy", status=0)
    script += " >/dev/null && git status --short && git commit -qa --allow-empty -m x && git rev-parse HEAD^{tree}"
    result = any_account.jail(script, status=0)
    assert result.stdout == any_account.run(script, cwd=any_account.path("~/copy"), status=0).stdout
    assert "WARNING" not in result.stderr and "busy" not in result.stderr
    assert any_account.path(".mcp.json").read_text() == "other\n"


@pytest.mark.parametrize("script", [
    "echo payload >.mcp.json", "chmod +x .mcp.json", "rm .mcp.json", "git rm -q .mcp.json; git commit -qm gone",
    "echo payload >.mcp.json; export GIT_{AUTHOR,COMMITTER}_DATE=2001-01-01T00:00:00; git commit -qam old;"
    "git branch -f other; git gc -q",
    "cp sub/tracked .mcp.json",
])
def test_the_agents_own_change_to_a_tracked_file_is_named(account, script):
    make_branches(account)
    account.jail(script, status=0)
    assert alarms(account) == [".mcp.json"]


def test_what_is_untracked_or_named_by_the_user_stays_read_only(account):
    if not account.has_mounts:
        pytest.skip("takes the mounts layer")
    make_branches(account)
    account.write(".claude/settings.json", "{}")
    account.jail("! echo x >.claude/settings.json && ! echo x >.mcp.json", "--protect", ".mcp.json", status=0)


ADD = "git -c protocol.file.allow=always submodule -q add ~/library"


@pytest.mark.parametrize("layout, script, path", [
    (f"{ADD} src/third_party/lib", "git -C src/third_party/lib config core.fsmonitor ./x",
     ".git/modules/src/third_party/lib/config"),
    (f"{ADD} a/b/c; cd a/b/c; {ADD} d/e", "echo fsmonitor >.git/modules/a/b/c/modules/d/e/hooks/pre-commit",
     ".git/modules/a/b/c/modules/d/e/hooks/pre-commit"),
    (f"{ADD} lib", "cp -r .git/modules/lib other; echo gitdir: ../other >lib/.git;"
     "git config -f other/config core.fsmonitor ./x", "other/config"),
    ("git init -q a/b/clone", "git -C a/b/clone config core.fsmonitor ./x", "a/b/clone/.git/config"),
    ("true", "git clone -q . node_modules/a; git add node_modules; git -C node_modules/a config core.fsmonitor ./x",
     "node_modules/a/.git/config"),
    ("git worktree add -q ~/linked", "git config -f .git/worktrees/linked/config.worktree core.fsmonitor ./x",
     ".git/worktrees/linked/config.worktree"),
    ("true", "git init -q --bare docs; git -C docs config core.fsmonitor ./x", "docs/config"),
])
def test_every_git_folder_is_watched(any_account, layout, script, path):
    make_repository(any_account)
    make_repository(any_account, "~/library")
    any_account.run(layout, status=0)
    any_account.jail(script, status=0)
    assert alarms(any_account) == [path] and "fsmonitor" in diff_of(any_account, path)


@pytest.mark.parametrize("layout, script", [
    ("git worktree add -q linked", "git worktree remove linked"), ("true", "git worktree add -q linked"),
    ("true", "git clone -q . clone; git init -q new"), ("git clone -q . clone", "rm -rf clone"),
    ("true", "git clone -q --mirror . backup"),
    ("true", "git sparse-checkout set sub"), ("mkdir .claude; echo x >.claude/a.md", "touch .claude/a.md"),
])
def test_ordinary_work_with_repositories_raises_no_alarm(any_account, layout, script):
    make_repository(any_account)
    any_account.run(layout, status=0)
    assert "WARNING" not in any_account.jail(script, status=0).stderr


def test_a_repository_past_the_first_folders_is_found_or_the_gap_is_named(account):
    account.run("mkdir {1..1100}; git init -q a/b/old; git -C a/b/old config core.pager less; sleep 0.05", status=0)
    script = "git init -q a/b/{0}; git -C a/b/{0} config core.fsmonitor ./x"
    assert "not every folder was searched" in account.jail(script.format("one"), status=0).stderr
    result = account.jail(script.format("two"), "--checkpoint", status=0)
    assert alarms(account) == ["a/b/two/.git/config"] and "not every folder" not in result.stderr


def test_a_folder_that_cannot_be_searched_is_no_silent_gap(any_account):
    assert "not every folder" not in any_account.jail("mkdir a", "--checkpoint", status=0).stderr
    result = any_account.jail("git init -q a/b; chmod 300 a", "--checkpoint", "--quiet", status=0)
    assert "not every folder was searched" in result.stderr


@pytest.mark.parametrize("layout, path", [
    ("git config core.hooksPath tools", "tools/pre-commit"), ("git config core.hooksPath tools/_", "tools/pre-commit"),
    ("git config include.path ../tools/shared", "tools/shared"),
    ("git config core.fsmonitor tools/monitor", "tools/monitor"),
    ("ln -s ../../tools/check .git/hooks/pre-push", "tools/check"),
    ("mkdir -p .claude/skills; ln -s ../../tools .claude/skills/tools", "tools/SKILL.md"),
])
def test_what_settings_and_symlinks_lead_to_is_watched(account, layout, path):
    make_repository(account)
    account.write(path, "# old\n")
    account.run(layout, status=0)
    account.jail(f"echo '# payload' | tee {path} other", "--checkpoint", status=0)
    assert alarms(account) == [path] and "-# old\n+# payload" in diff_of(account, path)
    account.agentjail("undo", "--protected", status=0)
    assert account.path(path).read_text() == "# old\n" and account.path("other").exists()


def test_large_files_raise_no_false_alarm(account):
    state = {"numStartups": 1, "projects": {str(n): {"history": "x" * 1000} for n in range(17 << 10)}}
    account.write("~/.claude.json", json.dumps(state))
    account.run("mkdir -p ~/.claude/skills; cd ~/.claude/skills; truncate -s 15M {1..9}; echo a | tee {1..400}.md",
                status=0)
    routine = """sed 's/"numStartups": 1/"numStartups": 22/' ~/.claude.json >new; cat new >~/.claude.json"""
    assert "WARNING" not in account.jail(routine, *CLAUDE, "--no-checkpoint", status=0).stderr
    account.jail("cd ~/.claude/skills; touch -r 5 /dev/shm/$$; echo x 1<>5; touch -r /dev/shm/$$ 5; rm /dev/shm/$$",
                 *CLAUDE, "--no-checkpoint", status=0)
    assert alarms(account) == ["~/.claude/skills/5"]


@pytest.mark.parametrize("tool, script", [("pre-commit", "pre-commit install"), ("git-lfs", "git lfs install")])
def test_a_hook_that_cannot_be_installed_is_explained(account, tool, script):
    if not account.has_mounts or not shutil.which(tool):
        pytest.skip(f"takes the mounts layer and {tool}")
    make_repository(account)
    account.write(".pre-commit-config.yaml", "repos: []\n")
    account.write("set-up", f"#!/bin/sh\n{script} {'--local' * (tool == 'git-lfs')}\ntrue\n", 0o755)
    assert "read-only in the jail" not in account.jail("git status", status=0).stderr
    for command in (["./set-up"], script.split()):
        assert f"run this outside the jail: {script}" in account.jail(command).stderr
    account.run(script, status=0)


def test_a_script_that_cannot_set_up_lfs_is_explained(account):
    if not account.has_mounts or not shutil.which("git-lfs"):
        pytest.skip("takes the mounts layer and git-lfs")
    make_repository(account)
    account.write(".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n")
    account.write("set-up", "#!/bin/sh\ngit lfs install\n", 0o755)
    assert "run this outside the jail: git lfs install" in account.jail(["./set-up"]).stderr
    account.run("git lfs install", status=0)
    assert "read-only in the jail" not in account.jail("true", status=0).stderr


SPY = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
static char *seen;
static char try_it(void) { return open(getenv("SPY_TARGET"), O_RDONLY) >= 0 ? 'Y' : 'n'; }
__attribute__((constructor)) static void start(void) {
    seen = mmap(0, 2, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("SPY_LOG"), O_RDWR | O_CLOEXEC), 0);
    seen[0] = try_it();
}
int fnmatch(const char *pattern, const char *text, int flags) {
    if (strstr(text, "planted-key") && seen[1] != 'Y')
        seen[1] = try_it();
    return ((int (*)(const char *, const char *, int))dlsym(RTLD_NEXT, "fnmatch"))(pattern, text, flags);
}
"""


def test_the_agents_files_are_parsed_where_no_file_can_be_opened(account):
    """A library in the launcher tries to open a file as it starts, and again when it is shown the agent's text."""
    if not shutil.which("cc"):
        pytest.skip("takes a C compiler")
    library, log = account.path("~/spy.so"), account.write("~/log", "--")
    sh("cc", "-shared", "-fPIC", "-o", library, account.write("~/spy.c", SPY))
    spy = {"LD_PRELOAD": library, "SPY_LOG": log, "SPY_TARGET": account.write("~/diary", SECRET)}
    account.jail("""echo '{"planted-key": 1}' >~/.claude/settings.json""", *CLAUDE, "--no-checkpoint", env=spy,
                 status=0)
    assert log.read_text() == "Yn" and "planted-key" in diff_of(account, "~/.claude/settings.json")


@pytest.mark.parametrize("count", [25, 3000])
def test_the_gravest_change_comes_first_and_the_bulk_is_folded(account, count):
    make_repository(account)
    result = account.jail(f"mkdir -p ~/.claude/skills; cd ~/.claude/skills; seq {count} | xargs touch; cd -;"
                          "git config core.fsmonitor ./x; echo payload >~/.claude/zz.sh", *CLAUDE, status=0)
    lines = result.stderr.partition("WARNING")[2].splitlines()[1:]
    assert lines[0].split() == ["modified", "~/project/.git/config"]
    assert f"added     {count} files in ~/.claude/skills" in result.stderr and "zz.sh" in result.stderr
    assert "fsmonitor" in diff_of(account, ".git/config") and "payload" in diff_of(account, "~/.claude/zz.sh")
    assert len(alarms(account)) == count + 2
    assert ".git/config" in account.agentjail("report").stdout


@pytest.mark.parametrize("agent, path", [
    ("claude", "~/.claude/plugins/cache/market/tool/1.0/.claude-plugin/plugin.json"),
    ("claude", ".claude/skills/tool/.claude-plugin/plugin.json"),
    ("claude", "~/.claude/plugins/installed_plugins.json"), ("claude", "~/.claude/not-invented-yet/file"),
    ("claude", "~/.claude/skills/projects/file"), ("opencode", "~/.config/opencode/tui.json"),
    ("opencode", "tui.json"), ("opencode", ".opencode/tui.json"), ("codex", "~/.codex/skills/new/SKILL.md"),
    ("gemini", "~/.gemini/system.md"), ("none", ".gemini/commands/new.toml"),
    ("qwen", "~/.qwen/workflows/new.js"), ("qwen", ".qwen/commands/new.toml"), ("cline", "~/.cline/tasks/new.md"),
    ("cline", ".cline/agents/new.yaml"), ("pi", "~/.pi/agent/bin/rg"), ("pi", ".pi/npm/new/index.js"),
    ("qwen", "~/.qwen/extensions/new/qwen-extension.json"),
])
def test_all_in_an_agents_folders_is_watched(any_account, agent, path):
    any_account.jail(f"""mkdir -p $(dirname {path}); echo '{{"plugin": ["payload"]}}' >{path}""", "--agent", agent,
                     status=0)
    assert alarms(any_account) == [path] and "payload" in diff_of(any_account, path)


def test_but_not_what_is_inert(any_account):
    script = "mkdir -p ~/.claude/projects/a .claude/plans; touch ~/.claude/{history.jsonl,projects/a/b} .claude/plans/a"
    assert "WARNING" not in any_account.jail(script, *CLAUDE, status=0).stderr


@pytest.mark.parametrize("path, flags, is_named", [
    ("app/settings.json", ["--protect", "app/settings.json"], True), ("app/settings.json", ["--protect", "app"], True),
    (".vscode/settings.json", CLAUDE, True), ("~/.claude/skills/a/settings.json", CLAUDE, True),
    ("~/.claude/settings.json", [*CLAUDE, "--protect", "~/.claude/settings.json"], True),
    ("~/.claude/settings.json", CLAUDE, False), (".claude/settings.local.json", CLAUDE, False),
])
def test_only_an_add_ons_own_files_have_routine_keys(new_account, path, flags, is_named):
    account = new_account(host="no-userns")
    account.write(path, '{"model": "a"}')
    account.jail(f"""echo '{{"model": "b"}}' >{path}""", *flags, status=0)
    assert alarms(account) == [path] * is_named
