import os
import socket

from launcher.checks import SECRET, assert_refused


def rules(profile):
    return [line for line in profile.splitlines() if " = " in line and not line.startswith("#")]


def test_the_learned_profile_is_small_and_enough(any_account, internet):
    internet.https("used.test", lambda request: "reply\n")
    internet.https("unused.test")
    for name in [f"library/{n}" for n in range(6)] + ["one $x;y/file", "out/old", "unread/file", "log"]:
        any_account.write(f"~/{name}", "")
    script = ("set -e; cat ~/library/* ~/'one $x;y/file' /etc/passwd >/dev/null; echo a >>~/log; rm -rf ~/out/new; "
              "mkdir ~/out/new; date >~/out/new/f; cat $(mktemp); touch here; curl -sS https://used.test")
    learned = any_account.agentjail("learn", "--env", "A=b", "--", "bash", "-c", script, status=0)
    assert "reply" in learned.stderr and "WARNING" not in learned.stdout
    assert rules(learned.stdout) == [
        "extends = workspace", "read = ~/library", 'read = "~/one $$x;y/file"', "write = ~/log", "write = ~/out",
        "host = used.test:443", "set = A=b"]

    profile = any_account.write("~/learned.ini", learned.stdout)
    assert any_account.jail(script, "-p", profile, status=0).stdout == "reply\n"
    assert any_account.jail(script).returncode != 0
    for other in ("cat ~/unread/file", "curl -sS https://unused.test"):
        assert_refused(any_account, other, "-p", profile)


def test_credentials_and_the_whole_home_come_with_warnings(any_account):
    any_account.write("~/.ssh/id_ed25519", SECRET)
    for script, warning in (("cat ~/.ssh/id_ed25519 >/dev/null", "~/.ssh/id_ed25519 is a credential"),
                            ("ls ~", "~ opens all of your home folder")):
        result = any_account.agentjail("learn", "-q", "--", "bash", "-c", script, status=0)
        assert f"# WARNING: {warning}" in result.stdout and warning in result.stderr


def test_files_beside_a_credential_are_named_one_by_one(account):
    for name in "abcde":
        account.write(f"~/service/{name}", "")
    account.write("~/service/.env", SECRET)
    result = account.agentjail("learn", "--", "bash", "-c", "cat ~/service/{a,b,c,d,e}", status=0)
    assert rules(result.stdout)[1:] == [f"read = ~/service/{name}" for name in "abcde"]


def test_local_servers_and_sockets_are_learned(account, internet):
    server = internet.http("127.0.0.1", port=0)
    path = account.mkdir("~/run") / "service"
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(str(path))
        service.listen()
        path.chmod(0o777)
        os.utime(path, (0, 0))
        script = f"curl -sS 127.0.0.1:{server.port} && socat -u /dev/null unix-connect:{path}"
        result = account.agentjail("learn", "--", "bash", "-c", script, status=0)
        assert rules(result.stdout)[1:] == [f"host = localhost:{server.port}", "socket = ~/run/service"]
        account.jail(script, "-p", account.write("~/learned.ini", result.stdout), status=0)


def test_output_file_and_a_failing_command(account):
    account.agentjail("learn", "-o", "p.ini", "-p", "coding", "--", "false", status=1)
    text = account.path("p.ini").read_text()
    assert "failed" in text and rules(text) == ["extends = coding"]
    assert "exists" in account.agentjail("learn", "-o", "p.ini", "--", "true", status=125).stderr
    assert account.path("p.ini").read_text() == text


def test_a_command_that_is_not_found_leaves_no_profile(account):
    account.agentjail("learn", "-o", "p.ini", "--", "no-such-program", status=127)
    assert not account.path("p.ini").exists()


def test_a_folder_that_the_command_made_may_be_gone_next_time(account):
    account.mkdir("~/.cache")
    script = "mkdir -p ~/.cache/tool; echo x >~/.cache/tool/f"
    learned = account.agentjail("learn", "--", "bash", "-c", script, status=0).stdout
    assert rules(learned)[1:] == ["state = ~/.cache/tool"]
    account.run("rm -r ~/.cache/tool", status=0)
    account.jail(script, "-p", account.write("~/learned.ini", learned), status=0)
