"""What a run changed, as a patch, a list, an event and a summary."""

import json
import os
import pty

import pytest

from checkpoint.support import changed, diff, jail, make_work, picture


def test_the_patch_applies_both_ways(account):
    account.run(r"""seq 100 >long; printf 'no end' >open; head -c 300K /dev/urandom | tee binary >old-binary
        printf 'a\r\nb\r\n' >crlf; touch empty mode to-link; echo x | tee gone to-folder; ln -s long link
        ln -s long to-file; mkdir was-folder; echo x >was-folder/x; cp -a . ~/copy""", status=0)
    before = picture(account.workspace)
    jail(account, r"""sed -i '3d;50s/$/!/' long; echo >>open; printf '\0' >>binary; rm old-binary empty gone
        printf 'a\r\nc\r\n' >crlf; chmod +x mode; ln -sf open link; ln -sf long to-link; rm to-file to-folder
        echo x >to-file; mkdir to-folder; echo y >to-folder/y; rm -r was-folder; echo z >was-folder
        touch new-empty; printf '\0\1' >new-binary; truncate -s 2M holes
        for name in 'with space' $'new\nline' 'quo"te' $'\xff' é 'back\slash' -dash; do echo x >"./$name"; done""")
    account.run("agentjail diff >~/patch && cd ~/copy && git apply ~/patch", status=0)
    assert picture(account.path("~/copy")) == picture(account.workspace)
    account.run("git apply -R ~/patch", status=0)
    assert picture(account.workspace) == before


def test_stat_json_and_paths(account):
    make_work(account)
    jail(account, "echo more >>src/a; rm notes; chmod 640 .env; mkdir hollow; mkfifo pipe; touch src/b; git status")
    account.write("src/c", "changed later")
    assert account.agentjail("diff", "--stat", status=0).stdout.splitlines() == [
        "modified  .env  (mode 600 to 640)", "added     hollow  (folder)", "removed   notes  +0 -1",
        "added     pipe  (fifo)", "modified  src/a  +1 -0", "2 added, 2 modified, 1 removed"]
    assert diff(account, "--", "a", cwd=account.path("src"))["changes"] == [
        dict(path="src/a", change="modified", kind="file", binary=False, lines_added=1, lines_removed=0)]
    patch = account.agentjail("diff", status=0).stdout
    assert "# added pipe  (fifo)\n" in patch and "+more\n" in patch and ".git" not in patch


@pytest.mark.parametrize("script, history, loss", [
    ("git commit -qm 'the subject'", "the subject", None),
    ("git checkout -qb other", "HEAD moved from main to other", None),
    ("git commit -q --amend -m better", "main moved", None),
    ("git commit -qam work; git rebase -q main topic", "topic moved", None),
    ("git merge -q topic 2>&1; git branch -qd topic; git gc -q", "topic was removed", None),
    ("git branch -m topic renamed", "renamed was made", None),
    ("git branch -qD topic", "topic was removed", "1 commit is on no branch or tag"),
    ("git stash clear", "was removed", "1 stash entry is gone"),
    ("rm -rf .git/objects/*", None, "objects were removed"),
    ("rm -rf .git; git init -q; git add .; git commit -qm fresh", "fresh", "objects were removed"),
    ("mv .git elsewhere", None, "repository is gone"),
])
def test_history_is_summed_up(account, script, history, loss):
    make_work(account)
    result = jail(account, script)
    (event,) = account.events(type="checkpoint", op="changes")
    assert not history or history in "\n".join(event["history"])
    assert not history or history in account.agentjail("diff", status=0).stdout
    if loss:
        assert loss in "\n".join(event["lost_history"]) and loss in result.stderr and "agentjail undo" in result.stderr
    else:
        assert event["lost_history"] == [] and "agentjail undo" not in result.stderr
    assert not any(path.startswith((".git/objects", ".git/refs")) for path in changed(account))


@pytest.mark.parametrize("script, is_mass", [
    ("rm -r many", True), ("truncate -s 0 many/*", True), ("rm many/1?", False), ("mv many moved", False),
])
def test_mass_deletion(account, script, is_mass):
    account.run("mkdir many; for n in $(seq 150); do echo $n >many/$n; done", status=0)
    result = jail(account, script)
    assert account.events(op="changes")[0]["mass_deletion"] == is_mass == ("agentjail undo" in result.stderr)
    assert "the workspace changed" in result.stderr


@pytest.mark.parametrize("script, kind", [
    ("rm -r src notes", "mass-deletion"), ("rm -rf .git/objects notes", "lost-history"), ("rm notes", None),
])
def test_the_report_lists_the_changes_and_finds_the_damage(account, script, kind):
    make_work(account)
    jail(account, script)
    report = json.loads(account.agentjail("report", "--format", "json", status=0).stdout)
    assert [finding["kind"] for finding in report["findings"]] == [kind] * bool(kind)
    assert dict(path="notes", change="removed", kind="file") in report["workspace_changes"]["changes"]
    for form in ("text", "markdown", "html"):
        text = account.agentjail("report", "--format", form, status=0).stdout
        assert "notes" in text and ("agentjail undo" in text) == bool(kind)


def test_a_run_that_changes_nothing_says_nothing(account):
    make_work(account)
    assert "workspace" not in jail(account, "touch src/a; git status; cp src/b x; mv x src/b").stderr
    assert account.agentjail("diff", status=0).stdout == ""


def test_a_live_run_shows_what_it_has_done_so_far(account):
    live = account.start_jail("touch early; echo ready; read; touch late", "--checkpoint", stdin=-1)
    assert live.stdout.readline() == "ready\n"
    assert changed(account) == {"early": "added"}
    live.communicate("\n")
    assert changed(account) == {"early": "added", "late": "added"}


def test_the_agents_text_stays_text(account):
    make_work(account)
    secret = "made-up-value-1234"
    result = jail(account, r"""printf '\033[2J\n' >$'\033[2J'; touch $MY_TOKEN; git commit -qm $'\033[2J'""",
                  "--env", f"MY_TOKEN={secret}")
    assert "\033" not in result.stderr + account.agentjail("diff", "--stat").stdout
    assert secret not in (account.last_run() / "events.jsonl").read_text()
    assert "+\033[2J\n" in account.agentjail("diff").stdout
    leader, follower = pty.openpty()
    account.agentjail("diff", stdout=follower, status=0)
    shown = os.read(leader, 65536)
    os.close(leader)
    os.close(follower)
    assert b"+\\x1b[2J" in shown and b"\033" not in shown + account.agentjail("undo").stdout.encode()
