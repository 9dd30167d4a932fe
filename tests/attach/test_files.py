"""The file, program and unix-socket rules, through BPF LSM."""

import os
import socket

from attach.workload import listed, name_of, observer

RULES = """
[profile]
extends = base
[fs]
write = $WORKSPACE
read = {home}/reference
mkdir = {home}
hide = $WORKSPACE/config/.env
hide = ?$WORKSPACE/not-yet
protect = $WORKSPACE/.git/hooks
[net]
socket = {home}/allowed.sock
socket = @{tag}-allowed
"""


def listen_at(site, address):
    listener = site.stack.enter_context(socket.socket(socket.AF_UNIX))
    listener.bind(address)
    listener.listen()
    if address[0] == "/":
        os.chmod(address, 0o666)


def test_each_operation_is_judged_and_recorded(lsm, site, account):
    home, work, tag = account.home, account.workspace, account.base.name
    for name in "~/.ssh/id_ed25519", "~/reference/notes", "config/.env", ".git/hooks/pre-commit", "main.c":
        account.write(name, "text")
    (work / "shortcut").symlink_to(home / ".ssh/id_ed25519")
    for address in f"{home}/allowed.sock", f"{work}/other.sock", f"\0{tag}-allowed", f"\0{tag}-other":
        listen_at(site, address)
    agent = site.agent(cwd=work, env={"HOME": str(home)})
    neighbour = site.agent("neighbour", cwd=work)
    assert agent(f"os.readlink('/proc/{neighbour.pid}/cwd')") == str(work)
    run = site.attach("--pid", agent.pid, "--profile", site.profile(RULES.format(home=home, tag=tag)))

    allowed = ["read('../reference/notes')", "write('main.c')", "write('new')", "os.makedirs('a/b')",
               "os.rename('a', 'c')", "os.rmdir('c/b')", "os.link('new', 'twin')", "os.symlink('new', 'link')",
               "os.chmod('new', 0o600)", "os.unlink('twin')", "os.truncate('new', 0)", "write('/dev/null')",
               "read('.git/hooks/pre-commit')", "run('true')", "dial_unix('../allowed.sock')",
               f"dial_unix('\\0{tag}-allowed')", "listen('own.sock', socket.AF_UNIX) and dial_unix('own.sock')",
               "write(f'/proc/self/fd/{os.pipe()[1]}')", "os.mkdir('../a.lock')", "os.rmdir('../a.lock')"]
    assert [attempt for attempt in allowed if str(agent(attempt)).startswith("E")] == []
    refused = {
        "read('shortcut')": ("read", f"{home}/.ssh/id_ed25519"),
        "os.listdir('..')": ("read", str(home)),
        "read('config/.env')": ("read", f"{work}/config/.env"),
        "write('not-yet')": ("create", f"{work}/not-yet"),
        "write('../reference/notes')": ("write", f"{home}/reference/notes"),
        "os.open('../reference/notes', os.O_TRUNC)": ("write", f"{home}/reference/notes"),
        "os.open('../reference/notes', os.O_ACCMODE)": ("write", f"{home}/reference/notes"),
        "os.truncate('../reference/notes', 0)": ("write", f"{home}/reference/notes"),
        "os.chmod('../reference/notes', 0o600)": ("chmod", f"{home}/reference/notes"),
        "os.chown('../reference/notes', -1, os.getgid())": ("chown", f"{home}/reference/notes"),
        "os.mkdir('../new')": ("create", f"{home}/new"),
        "os.rmdir('../reference')": ("remove", f"{home}/reference"),
        "os.unlink('.git/hooks/pre-commit')": ("remove", f"{work}/.git/hooks/pre-commit"),
        "os.symlink('x', '.git/hooks/post-merge')": ("create", f"{work}/.git/hooks/post-merge"),
        "os.link('config/.env', 'copy')": ("link", f"{work}/copy"),
        "os.rename('config', 'moved')": ("rename", f"{work}/moved"),
        "dial_unix('other.sock')": ("unix", f"{work}/other.sock"),
        f"dial_unix('\\0{tag}-other')": ("unix", f"@{tag}-other"),
        f"os.readlink('/proc/{neighbour.pid}/cwd')": ("ptrace", None),
        "call('mount', b'none', b'c', b'tmpfs', 0, None)": ("mount", None),
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)": ("socket", None),
    }
    assert {attempt: agent(attempt) for attempt in refused} == dict.fromkeys(refused, "EACCES")
    assert neighbour("read('shortcut') + read('config/.env')") == "texttext"
    run.event(name="socket")
    events = run.events(verdict="deny")
    assert [(event.get("op") or event.get("proto") or event["name"], event.get("path")) for event in events] == list(
        refused.values())
    assert events[0]["credential"] and "hint" not in events[0] and events[2]["rule"].startswith("hide = ")
    assert events[4]["hint"] == f"--write {home}/reference/notes"

    run.process.kill()
    run.process.wait()
    assert agent("read('config/.env')") == "EACCES"
    assert listed()[name_of(agent.cgroup)] == ["enforce", "all", "none", str(len(refused) + 1)]
    observer("detach", "--pid", agent.pid)
    assert agent("read('config/.env')") == "text"


def test_what_cannot_be_enforced_refuses_to_start(lsm, site, account):
    (account.workspace / "planted").symlink_to(account.home)
    target = ["--pid", site.agent().pid, "--profile", "workspace"]
    assert "name one with --workspace" in site.refused(*target)
    target += ["--workspace", account.workspace]
    assert "is a symlink where an agent can write" in site.refused(*target, "--read", account.path("planted"))
    assert "cannot enforce memory = " in site.refused(*target, "--profile", site.profile("[limits]\nmemory = 1G\n"))


def test_a_profile_gives_the_same_result_as_in_the_launcher(lsm, site, account):
    account.write("~/reference/notes", "text")
    (account.workspace / "planted").symlink_to(account.home / "reference")
    agent = site.agent(cwd=account.workspace, env={"HOME": str(account.home)})
    for profile, reason in {"extends = workspace\n[fs]\nhide = $WORKSPACE/*.pem": "nothing matches",
                            "extends = readonly\n[fs]\nread = $WORKSPACE/planted": "is a symlink where"}.items():
        file = account.write("~/test.ini", f"[profile]\n{profile}\n")
        launcher = account.jail(["true"], "--profile", file, status=125).stderr
        observer = site.refused("--pid", agent.pid, "--profile", file)
        assert reason in launcher and observer.partition(": ")[2] == launcher.partition(": ")[2]
