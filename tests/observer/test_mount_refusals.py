"""What a mount refuses. No hook tells of that, so the observer and --trace each have to work it out."""

import pytest

from observer.support import observed, only

HIDDEN = ["--hide", ".env", "--hide", "secrets"]
ATTEMPTS = {
    "cat .env": ("read", ".env"),
    "echo >>.env": ("write", ".env"),
    "cat shortcut": ("read", ".env"),
    "cat inner/../.env": ("read", ".env"),
    "unlink .env": ("remove", ".env"),
    "ls secrets": ("read", "secrets"),
    "cat secrets/a": ("read", "secrets/a"),
    "cd inner; cat door/deeper/b": ("read", "secrets/deeper/b"),
    "echo >secrets/new": ("create", "secrets/new"),
    "env secrets/tool": ("exec", "secrets/tool"),
    "echo >.git/hooks/pre-commit": ("create", ".git/hooks/pre-commit"),
    "echo >>.git/hooks/kept": ("write", ".git/hooks/kept"),
    "mkdir .git/hooks/folder": ("create", ".git/hooks/folder"),
    "ln -s x .git/hooks/link": ("create", ".git/hooks/link"),
    "unlink .git/hooks/kept": ("remove", ".git/hooks/kept"),
}


@pytest.fixture
def project(account, observer):
    if not account.has_mounts:
        pytest.skip("needs the mounts layer")
    account.run("git init -q; mkdir inner; ln -s .env shortcut; ln -s ../secrets inner/door", status=0)
    for name in ".env", "secrets/a", "secrets/deeper/b", "secrets/tool", ".git/hooks/kept":
        account.write(name, "#!/bin/sh\n", 0o755)
    return account


def refusals(account):
    return [event for event in account.events(type="file", verdict="deny")
            if event["path"].startswith(str(account.workspace))]


@pytest.mark.kernel
@pytest.mark.parametrize("flag", ["--observe", "--trace"])
def test_each_attempt_is_recorded_once_with_its_rule(project, flag):
    script = "\n".join(f"({attempt}) && exit 1" for attempt in ATTEMPTS) + "\nexit 0"
    result = project.jail(script, flag, *HIDDEN, status=0)
    events = refusals(project)
    assert [(event["op"], event["path"]) for event in events] == [
        (operation, str(project.path(name))) for operation, name in ATTEMPTS.values()]
    assert [event["rule_key"] for event in events] == ["hide"] * 10 + ["protect"] * 5
    assert not any("hint" in event for event in events) and "agentjail: refused" in result.stderr
    for attempt in ATTEMPTS:
        project.run(attempt, status=0)


def test_a_rename_names_both_ends(project):
    observed(project, ["python3", "-c", "import os; os.rename('.env', 'moved')"], *HIDDEN, status=1)
    event = only(refusals(project))
    assert (event["op"], event["from"], event["source"]) == ("rename", str(project.path(".env")), "kernel")
    assert event["error"] == "Device or resource busy" and event["rule_key"] == "hide"


@pytest.mark.parametrize("flag", ["--observe", "--trace"])
def test_failures_that_no_rule_caused_are_no_refusals(project, flag):
    project.write("closed/file", "")
    project.path("closed").chmod(0)
    project.jail("cat closed/file; rm -f .git/hooks/absent; ./inner; mv shortcut /tmp/", flag, *HIDDEN, status=0)
    assert refusals(project) == []


def test_a_job_has_the_same_refusals_under_observe_and_trace(any_account, observer):
    account = any_account
    for name in "~/.ssh/id_ed25519", "~/.bashrc", "~/Documents/diary", "~/reference/notes":
        account.write(name, "text")
    job = """cat ~/.ssh/id_ed25519 ~/Documents/diary /etc/shadow; ls ~/.ssh; echo >>~/.bashrc
             echo >>~/reference/notes; mkdir ~/reference/new /usr/new; unlink ~/reference/notes; exit 0"""

    def refused(flag):
        account.jail(job, flag, "--read", "~/reference", status=0)
        return [(event["comm"], event["op"], event["path"].replace(str(account.home), "~"), event["rule"],
                 event.get("hint"), event.get("credential")) for event in account.events(type="file", verdict="deny")]

    seen = refused("--observe")
    assert seen == refused("--trace")
    assert [event[1:3] for event in seen if event[2] != "/dev/tty"] == [
        ("read", "~/.ssh/id_ed25519"), ("read", "~/Documents/diary"), ("read", "/etc/shadow"), ("read", "~/.ssh"),
        ("write", "~/.bashrc"), ("write", "~/reference/notes"), ("create", "~/reference/new"), ("create", "/usr/new"),
        ("remove", "~/reference/notes")]


def test_a_name_that_is_only_resolved_or_is_not_there_is_no_refusal(account, new_observer):
    """Also for an observer that cannot see the home folders, as under its systemd unit."""
    key = account.write("~/.ssh/id_ed25519", "made up")
    new_observer(wrapper=["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', account.base])
    resolve = f"import os; os.open('{key}', os.O_DIRECTORY | os.O_NOFOLLOW)"
    observed(account, f'python3 -c "{resolve}"; cat ~/.ssh/absent {key}', status=1)
    refused = [(event["comm"], event["path"]) for event in account.events(type="file") if ".ssh" in event["path"]]
    assert refused == [("cat", str(key))]
