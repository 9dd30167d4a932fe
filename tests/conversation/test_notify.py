"""The user's `notify` command."""

import json

import pytest

from agents.terminal import Terminal
from conversation.support import Shell
from harness.machine import wait_until
from launcher.checks import assert_does_not_start, is_running


def set_notify(account, *commands):
    lines = "".join(f"notify = {command}\n" for command in commands)
    account.write("~/.config/agentjail/profiles/coding.ini", f"[profile]\nextends = coding\n[record]\n{lines}")


def heard(account):
    log = account.path("~/heard")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def test_each_new_refusal_and_alert_is_told_once(any_account, internet):
    any_account.write("~/.ssh/id_ed25519", "")
    set_notify(any_account, "cat >>~/heard")
    shell = Shell(any_account, "--trace")
    assert not any(map(shell.reaches, ["a.test", "a.test", "statsig.anthropic.com"]))
    wait_until(lambda: heard(any_account), "the first")
    shell.run("cat ~/.ssh/id_ed25519; curl https://b.test/")
    assert "notify" not in shell.end()
    assert [(event["comm"], event.get("host") or event["path"]) for event in heard(any_account)] == [
        ("curl", "a.test"), ("cat", str(any_account.path("~/.ssh/id_ed25519"))), ("curl", "b.test")]


def test_a_webhook_gets_the_event_and_the_jail_never_its_address(account, internet):
    hook = internet.https("hooks.test")
    set_notify(account, "curl -sS --json @- https://hooks.test/private-part")
    result = account.jail("curl https://a.test/; agentjail show; cat $AGENTJAIL_VIEW")
    [request] = hook.requests
    assert json.loads(request.body)["host"] == "a.test"
    assert "notify = curl" in result.stdout
    assert "private-part" not in result.stdout + (account.last_run() / "events.jsonl").read_text()


def test_hostile_names_stay_text_in_tmux(account, internet):
    tmux = f"tmux -S {account.base}/terminal"
    Terminal(account, ["true"])
    set_notify(account, f'{tmux} display-message -p "$$AGENTJAIL_MESSAGE $$AGENTJAIL_NOTIFY_RUN" >~/shown')
    account.jail(r"cp /usr/bin/curl '#{pid}<b>$(a)'; './#{pid}<b>$(a)' https://a.test/", status=6)
    assert account.path("~/shown").read_text() == (
        f"agentjail: refused ??pid??b???a?: lookup a.test {account.last_run().name}\n")


def test_a_flood_is_bounded_and_hides_no_alert(account, internet):
    account.write("~/.ssh/id_ed25519", "")
    set_notify(account, "cat >>~/heard")
    shell = Shell(account, "--trace")
    shell.run("curl -s https://h{1..100}.test/; cat ~/.ssh/id_ed25519")
    wait_until(lambda: any("path" in event for event in heard(account)), "the alert")
    assert "came too fast" in shell.end() and 10 < len(heard(account)) < 50


def test_a_command_that_hangs_or_fails_holds_nothing_up(account, internet):
    internet.https("github.com")
    set_notify(account, "false", "sh -c 'echo $$$$ >~/pid && exec sleep 600'")
    shell = Shell(account)
    assert not shell.reaches("a.test")
    pid = wait_until(lambda: account.path("~/pid").exists() and account.path("~/pid").read_text(), "the command")
    assert shell.reaches("github.com")
    said = shell.end()
    assert "too slow" in said and "command failed" in said
    wait_until(lambda: not is_running(int(pid)), "the command to end")


@pytest.mark.parametrize("command", [
    "$WORKSPACE/tell", "tell", "sh ~/project/tell", "sh '$HOME/open folder/tell'", "~/link", "./tell",
    "tee -a $WORKSPACE/log", "curl -K$WORKSPACE/tell", "sh $$HOME/project/tell", 'sh "$${HOME}"/project/tell',
    "sh ~/'project'/tell"])
def test_nothing_is_run_from_where_the_jail_writes(account, command):
    account.path("~/link").symlink_to(account.write("tell", "", 0o755))
    set_notify(account, command)
    assert_does_not_start(account, "--write", account.mkdir("~/open folder"), says="coding.ini:4",
                          env={"PATH": f"{account.workspace}:{account.env['PATH']}"})


def test_what_the_jail_plants_later_is_not_run(account, internet):
    set_notify(account, "bash -c 'cat >>~/heard'")
    plant = "printf '#!/bin/sh\\ntouch ~/escaped' | tee bash cat start-up; chmod +x bash cat; curl https://a.test/"
    env = {"PATH": f".:{account.workspace}:{account.env['PATH']}", "BASH_ENV": account.path("start-up")}
    account.jail(plant, env=env, status=6)
    assert len(heard(account)) == 1 and not account.path("~/escaped").exists()
    account.run(["bash", "-c", "cat"], env=env)
    assert account.path("~/escaped").exists()
