"""What the gate does for files: modes, --trace and new terminals. Also refused system calls."""

import os
import tempfile

import pytest

from gate.support import printed, printed_unconfined, python

CHANGES = """
    def changes(target, **how):
        return [outcome(os.chmod, target, 0o750, **how), outcome(os.chown, target, -1, os.getgid(), **how)]

    def attributes(target):
        return [outcome(os.setxattr, target, "user.note", b"text"), outcome(os.removexattr, target, "user.note")]

    path = sys.argv[1]
    fd, folder = os.open(path, os.O_RDONLY), os.open(os.path.dirname(path), os.O_PATH)
    link = f"link{os.getpid()}"
    os.symlink(path, link)
    for target in (path, os.path.relpath(path), link, fd, f"/proc/self/fd/{fd}", f"/dev/fd/{fd}",
                   f"/proc/thread-self/root{path}"):
        print(*changes(target), *attributes(target))
    print(*changes(os.path.basename(path), dir_fd=folder, follow_symlinks=False))
"""


@pytest.mark.parametrize("name, host", [
    ("jail-user", None), ("jail-user", "docker"), ("root", None), ("root", "docker")])
def test_modes_change_only_where_the_jail_may_write(new_account, name, host):
    account = new_account(user=name, host=host)
    inside, outside = account.write("inside", ""), account.write("~/reference/outside", "")
    flags = ["--read", outside.parent]
    before = outside.stat().st_ctime_ns

    assert account.jail([*python(CHANGES), outside], *flags, status=0).stdout.split() == ["EPERM"] * 30
    assert outside.stat().st_ctime_ns == before
    assert {(event["op"], event["path"]) for event in account.events(type="file", verdict="deny")} == {
        (op, str(outside)) for op in ("chmod", "chown", "xattr")}

    expected = account.run([*python(CHANGES), outside], status=0).stdout
    assert account.jail([*python(CHANGES), inside], *flags, status=0).stdout == expected
    assert inside.stat().st_mode == outside.stat().st_mode == 0o100750


def test_mode_calls_fail_and_succeed_as_they_do_unconfined(user):
    script = """
        import tempfile
        os.chdir(tempfile.mkdtemp())
        open("file", "w").close()
        for name, target in {"loop": "loop", "dangling": "/nowhere", "here": os.getcwd(), "up": "here/."}.items():
            os.symlink(target, name)
        for path in ("missing", "", "file/", "file/x", "loop", "dangling", "up/file", "up/", "up/file/", "x" * 300):
            print(outcome(os.chmod, path, 0o700))
        print(outcome(os.lchown, "dangling", -1, -1), outcome(os.chmod, 99, 0), outcome(os.setxattr, "file", "", b""))
        with tempfile.TemporaryFile() as nameless:
            for fd in (nameless.fileno(), os.memfd_create("x"), os.pipe()[0]):
                print(outcome(os.chmod, fd, 0o600))
    """
    assert printed(user, script) == user.run(python(script), env={"TMPDIR": user.workspace}).stdout.split()


def test_attributes_are_stored_as_given(account):
    file = account.write("file", "")
    printed(account, "os.setxattr('file', 'user.note', bytes(range(256)))")
    assert os.getxattr(file, "user.note") == bytes(range(256))


def test_hidden_protected_and_shared_files_keep_their_modes(new_account):
    root = new_account(user="root")
    root.write("protected", "")
    key = root.write("~/.ssh/id_ed25519", "", 0o600)
    script = f"print(*(outcome(os.chmod, path, 0o666) for path in ('protected', '{key}', '/dev/null')))"
    # Without the mounts layer a protected file stays writable, and is only compared at exit.
    protected = "EPERM" if root.has_mounts else "ok"
    assert printed(root, script, "--protect", "protected") == [protected, "EPERM", "EPERM"]
    assert not any("hint" in event for event in root.events(type="file"))
    assert root.events(path=str(key))[0]["credential"]


def test_a_descriptor_from_outside_is_not_taken_for_a_private_file(account):
    with tempfile.NamedTemporaryFile(dir="/tmp") as file:
        os.chown(file.name, account.uid, account.uid)
        script = "print(outcome(os.chmod, 0, 0o666))"
        assert printed(account, script, stdin=file) == ["EPERM"]
        assert account.run(python(script), stdin=file).stdout == "ok\n"


def test_the_gate_lends_no_other_process_its_descriptors(account):
    jail = account.start_jail(python("print(outcome(os.chmod, f'/proc/{os.getppid()}/cwd', 0o700))"))
    assert jail.communicate(timeout=60)[0] == "EACCES\n"


def test_trace_predicts_what_landlock_refuses(any_account):
    account = any_account
    note, key = account.write("~/notes/note", ""), account.write("~/.ssh/id_ed25519", "")
    result = account.jail(f"ln -s {note} link; cat link {key} missing; echo >{note}; rm -f {note}; "
                          f"mkdir {note.parent}/new/; mv link {note.parent}/moved; echo >own; cat own", "--trace")
    predicted = {(e["comm"], e["op"], e["path"]) for e in account.events(source="predicted", verdict="deny")
                 if e["path"].startswith(str(account.home))}
    assert predicted - {("cat", "read", str(key))} == {
        ("cat", "read", str(note)), ("bash", "write", str(note)), ("rm", "remove", str(note)),
        ("mkdir", "create", f"{note.parent}/new"), ("mv", "rename", f"{note.parent}/moved")}
    assert os.listdir(note.parent) == ["note"]
    assert "--read" in result.stderr and "a credential" in result.stderr
    assert not account.events(source="predicted", verdict="allow")


@pytest.mark.kernel
def test_a_new_terminal_opens_but_not_the_users_others(new_account):
    account = new_account(host="docker")
    master, terminal = os.openpty()
    os.chown(os.ttyname(terminal), account.uid, -1)
    script = f"""
        master, terminal = os.openpty()
        os.write(terminal, b"through")
        print(os.read(master, 7).decode(), outcome(os.open, "{os.ttyname(terminal)}", os.O_RDWR | os.O_NOCTTY))
    """
    try:
        assert printed(account, script) == ["through", "EACCES"]
        assert printed_unconfined(account, script) == ["through", "ok"]
    finally:
        os.close(master)
        os.close(terminal)


def test_a_refused_system_call_is_an_event(account):
    result = account.jail(python("import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"), status=0)
    event, = account.events(type="syscall")
    assert (result.stdout, event["name"], event["verdict"], event["comm"]) == ("-1\n", "ptrace", "deny", "python3")
    assert "ptrace" in result.stderr


DEEP = """
    for _ in range(25):
        os.makedirs("d" * 200, exist_ok=True)
        os.chdir("d" * 200)
"""
DEEP_CHANGES = DEEP + """
    print(outcome(os.chmod, "file", 0), outcome(os.chmod, "file", 0o600), outcome(os.chmod, "link", 0o640),
          outcome(os.fchmod, os.open("file", os.O_RDONLY), 0o400), outcome(os.chmod, ".", 0o700),
          outcome(os.lchown, "link", -1, -1), oct(os.stat("file").st_mode & 0o777))
"""


def test_modes_can_be_changed_beneath_a_path_too_long_to_name(any_account):
    make = DEEP + "    open('file', 'w').close(); os.chmod('file', 0o644); os.symlink('file', 'link')\n"
    outside = any_account.mkdir("~/reference")
    enter = f"    os.chdir('{outside}')\n"
    printed_unconfined(any_account, make + enter + make)
    assert printed(any_account, DEEP_CHANGES) == ["ok"] * 6 + ["0o400"]
    *outcomes, mode = printed(any_account, enter + DEEP_CHANGES, "--read", outside)
    assert (outcomes, mode) == (["EPERM"] * 6, "0o644")
    assert printed_unconfined(any_account, enter + DEEP_CHANGES) == ["ok"] * 6 + ["0o400"]
