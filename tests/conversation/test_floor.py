"""/etc/agentjail/floor.ini."""

from pathlib import Path

import pytest

from conversation.support import Shell, reaches
from harness.lived_in import home_in_passwd
from launcher.checks import SECRET, assert_does_not_start, without_gate

FLOOR = Path("/etc/agentjail/floor.ini")


@pytest.fixture
def floor():
    """The tests have an /etc of their own."""
    FLOOR.parent.mkdir(exist_ok=True)
    yield FLOOR
    FLOOR.unlink(missing_ok=True)


@pytest.mark.parametrize("rule", ["deny-host = out.test", "only-host = *.corp.test"])
def test_no_flag_lifts_a_limit_on_hosts(account, internet, floor, rule):
    outside = internet.https("out.test")
    internet.https("a.corp.test")
    assert reaches(account, "out.test", "--audit")
    floor.write_text(f"[net]\n{rule}\n")
    assert not reaches(account, "a.corp.test") and reaches(account, "a.corp.test", "--allow-host", "*")
    for flags in (["--allow-host", "out.test"], ["--allow-host", "*"], ["--audit"], ["learn"]):
        assert "ok" not in account.jail("curl -sS https://out.test/", *flags, status=6).stderr.split("\n")
    assert "floor.ini:2" in account.agentjail("allow", Shell(account).run_id, "out.test", status=125).stderr
    assert_does_not_start(account, *without_gate(), says="floor.ini:2")
    assert_does_not_start(account, "-p", account.write("~/udp.ini", "[profile]\nextends = coding\n[net]\nudp = yes"),
                          says="floor.ini:2")
    assert len(outside.requests) == 1


def test_an_address_rule_is_no_way_past_the_ceiling(account, internet, floor):
    server = internet.https(["a.corp.test", "out.test"])
    address = internet.name("a.corp.test")[0]
    script = f"curl -4sS https://a.corp.test/; curl -sS --resolve out.test:443:{address} https://out.test/"
    flags = ["--allow-host", "a.corp.test", "--allow-host", address]
    assert account.jail(script, *flags).stdout == "ok\nok\n"
    floor.write_text("[net]\nonly-host = *.corp.test\n")
    assert account.jail(script, *flags).stdout == account.jail(script, *flags, "--audit").stdout == "ok\n"
    assert len(server.requests) == 4
    wider = account.write("~/wider.ini", "[profile]\nextends = coding\n[net]\nonly-host = *")
    assert_does_not_start(account, "-p", wider, says="belongs in /etc/agentjail/floor.ini")


def test_paths_limits_and_labels_join_every_run(account, floor):
    account.write("~/payroll/list", SECRET)
    floor.write_bytes(b"\xef\xbb\xbf[FS]\r\nhide = ?~/payroll\r\n[limits]\r\ntimeout = 2s\r\n"
                      b"[record]\r\nlabel = org=acme\r\n")
    for flags in (["--read", "~/payroll"], ["learn"]):
        result = account.jail("cat ~/payroll/list", *flags, status=1)
        assert SECRET not in result.stdout + result.stderr
    account.jail("sleep 600", "--timeout", "1h", "--label", "org=mine", "--label", "job=7", status=124)
    assert account.events(type="start")[0]["labels"] == {"org": "acme", "job": "7"}
    assert str(FLOOR) in account.agentjail("doctor").stdout


@pytest.mark.parametrize("path, variable", [
    ("~/.config/pay*", "HOME"), ("$XDG_CONFIG_HOME/payroll", "XDG_CONFIG_HOME")])
def test_another_home_does_not_uncover_a_hidden_path(account, floor, path, variable):
    file = account.write("~/.config/payroll/list", SECRET)
    env = {variable: account.mkdir("~/elsewhere")}
    assert account.jail(["cat", file], "--read", file.parent, env=env).stdout == SECRET
    floor.write_text(f"[fs]\nhide = ?{path}\n")
    with home_in_passwd(account):
        assert account.jail(["cat", file], "--read", file.parent, env=env, status=1).stdout == ""


def test_it_can_require_a_layer(new_account, floor):
    floor.write_text("[profile]\nrequire = mounts\n")
    assert_does_not_start(new_account(host="no-userns"), says="floor.ini:2")


def test_it_can_require_the_observer(account, floor, observer):
    floor.write_text("[record]\nobserve = yes\n")
    account.jail("/bin/true", status=0)
    assert account.events(type="start")[0]["observe"] and account.events(type="exec")
    assert_does_not_start(account, says="observer", env={"AGENTJAIL_OBSERVER": "/nonexistent"})


@pytest.mark.parametrize("text, message", [
    ("[net]\nhost = a.test", "write only-host"), ("[fs]\nread = /srv", "only restrictions"),
    ("[fs]\nexec = /usr", "only restrictions"), ("[profile]\nextends = offline", "only restrictions"),
    ("[net", "floor.ini:1"), (None, "cannot read")])
def test_a_floor_that_is_wrong_or_unreadable_stops_every_run(account, floor, text, message):
    floor.write_text(text or "")
    floor.chmod(0o644 if text else 0o600)
    assert_does_not_start(account, says=message)
