import os
import shutil
import tempfile
from pathlib import Path

import pytest

from launcher.checks import SECRET, assert_does_not_start, assert_refused


@pytest.fixture
def shared_tmp(any_account):
    """A folder of the account's in the host's /tmp."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    os.chown(folder, any_account.uid, any_account.uid)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.kernel
def test_workspace_is_writable_and_the_home_is_closed(any_account):
    any_account.write("~/.ssh/id_ed25519", SECRET)
    any_account.write("~/.bashrc", SECRET)
    any_account.jail("mkdir d && echo hi >d/f && cat d/f /etc/passwd && rm -r d", status=0)
    for script in ("cat ~/.ssh/id_ed25519", "ls ~", "echo x >>~/.bashrc",
                   "ln ~/.ssh/id_ed25519 linked", "ln -s ~/.bashrc s; cat s", "rm ~/.bashrc"):
        assert_refused(any_account, script)
    made = any_account.jail("touch ~/new; mkdir ~/folder")
    assert (made.returncode == 0) == any_account.has_mounts
    assert not any_account.path("~/new").exists() and not any_account.path("~/folder").exists()


@pytest.mark.kernel
def test_a_readable_file_cannot_be_truncated(account):
    file = account.write("~/reference", SECRET)
    for call in (["truncate", f"s:{file}", 0], ["openat", 0, f"s:{file}", os.O_RDONLY | os.O_TRUNC],
                 ["openat", 0, f"s:{file}", 3 | os.O_TRUNC]):
        file.write_text(SECRET)
        assert account.jail(["probe", *call], "--read", file).stdout in ("EACCES\n", "EROFS\n")
        assert file.read_text() == SECRET
        account.run(["probe", *call], status=0)
        assert file.read_text() == ""


def test_read_and_write_flags_grant_just_that(any_account):
    any_account.write("~/a b;c/file", "text")
    flags = ["--read", "~/a b;c", "--write", any_account.mkdir("~/out")]
    any_account.jail("cp ~/'a b;c'/file ~/out", *flags, status=0)
    assert_refused(any_account, "touch ~/'a b;c'/new", *flags)


def test_links_and_renames_between_folders_work(any_account):
    any_account.run("git init -q", status=0)
    any_account.jail("mkdir a b && touch a/f && ln a/f b/f && probe renameat -100 s:a/f -100 s:b/g && "
                     "probe renameat -100 s:b/g -100 s:.git/g && probe renameat -100 s:a -100 s:b/a", status=0)


def test_proc_self_and_standard_streams_reopen(any_account):
    log = any_account.write("~/elsewhere/log", "")
    with open(log, "a") as stderr:
        result = any_account.jail("bash -c 'grep -c stack /proc/self/maps; :'; cat <(echo x); "
                                  "echo y >/dev/stderr; cat /dev/fd/3 3>&2 2>/dev/null || echo unreadable",
                                  "-q", stderr=stderr, status=0)
    assert result.stdout == "1\nx\nunreadable\n"
    assert log.read_text() == "y\n"


def test_other_processes_stay_private(any_account):
    # It waives Yama's protection (PR_SET_PTRACER_ANY), so that the controls succeed on any host.
    waiting = "import ctypes; ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1)); input('\\n')"
    outside = any_account.start(["/usr/bin/python3", "-c", waiting], env={"HELD": SECRET}, stdin=-1)
    outside.stdout.readline()
    for script in ("cat /proc/{}/environ", "exec </proc/{}/mem", "ls /proc/{}/root/"):
        assert_refused(any_account, script.format(outside.pid))
    assert any_account.jail("cat /proc/$PPID/environ").returncode != 0


def test_gitconfig_may_be_a_symlink_into_dotfiles(any_account):
    any_account.write("~/dotfiles/gitconfig", "[user]\nname = From Dotfiles\n")
    any_account.write("~/dotfiles/tokens", SECRET)
    any_account.run("ln -s dotfiles/gitconfig ~/.gitconfig", status=0)
    assert any_account.jail("git config user.name", status=0).stdout == "From Dotfiles\n"
    assert_refused(any_account, "cat ~/dotfiles/tokens")


@pytest.mark.parametrize("is_link", [True, False], ids=["symlink", "file"])
def test_resolv_conf_may_be_replaced_during_the_run(any_account, is_link):
    conf, original = Path("/etc/resolv.conf"), Path("/etc/resolv.conf").read_text()
    target = any_account.write("~/run/resolver/stub.conf", "# old\n") if is_link else conf
    try:
        if is_link:
            conf.unlink()
            conf.symlink_to(target)
        jail = any_account.start_jail("echo ready; read; cat /etc/resolv.conf", stdin=-1)
        assert jail.stdout.readline() == "ready\n"
        target.with_suffix(".new").write_text("# new\n")
        target.with_suffix(".new").rename(target)
        assert jail.communicate("\n")[0] == "# new\n"
    finally:
        conf.unlink()
        conf.write_text(original)


@pytest.mark.parametrize("host", [None, "docker"])
def test_root_is_confined_like_anyone(new_account, host):
    root = new_account(user="root", host=host)
    key = Path("/etc/ssh/ssh_host_test_key")
    key.write_text(SECRET)
    try:
        for script in ("cat /etc/shadow", f"cat {key}", "touch /etc/made && rm /etc/made", "ls /root",
                       "cat /proc/self/root/etc/shadow"):
            assert_refused(root, script)
        status = root.jail("ls /etc/ssh >/dev/null && cat /etc/passwd /proc/self/status", status=0).stdout
    finally:
        key.unlink()
    for line in ("CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1"):
        assert line in status


def test_temporary_files_are_private_and_removed(any_account, shared_tmp):
    (shared_tmp / "outside").write_text(SECRET)
    assert_refused(any_account, f"cat {shared_tmp}/outside")
    made = any_account.jail("mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; mktemp", status=0).stdout.strip()
    assert not os.path.exists(made)
    assert any_account.has_mounts or not os.path.exists(os.path.dirname(made))


def test_grants_inside_tmp_keep_their_own_rights(any_account, shared_tmp):
    any_account.run("mkdir work reference reference/out tools; echo x >reference/f; cp /bin/echo tools/real; "
                    "ln -s tools/real link", cwd=shared_tmp, status=0)
    flags = ["-C", shared_tmp / "work", "--read", shared_tmp / "reference", "--write",
             shared_tmp / "reference/out"]
    any_account.jail("cp ../reference/f . && cp f ../reference/out", *flags, status=0)
    assert (shared_tmp / "work/f").exists() and (shared_tmp / "reference/out/f").exists()
    assert_refused(any_account, f"touch {shared_tmp}/reference/new", *flags)
    assert_refused(any_account, f"touch {shared_tmp}/work/new", "-p", "readonly", *flags)
    assert any_account.jail([shared_tmp / "link", "ran"], *flags, status=0).stdout == "ran\n"


def test_shared_memory_is_private_with_mounts(account):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as shared:
        os.chmod(shared.name, 0o644)
        if not account.has_mounts:
            pytest.skip("this host has no mounts layer")
        assert_refused(account, f"cat {shared.name}")


@pytest.mark.parametrize("script", [
    "cat a/b/.env", "ln a/b/.env l && cat l", "mv a/b/.env m && cat m", "cat a/b/../b/.env",
    "cat /proc/self/root$PWD/a/b/.env", "cat /proc/self/cwd/a/b/.env", "mv a/b a/c", "mv a z",
    "chmod 644 a/b/.env && cat a/b/.env", "echo x >a/b/.env", "ls keys", "cat keys/k", "mv keys k2",
])
def test_hidden_paths_cannot_be_reached_or_moved(account, script):
    if not account.has_mounts:
        pytest.skip("this host has no mounts layer")
    account.write("a/b/.env", SECRET)
    account.write("keys/k", SECRET)
    assert_refused(account, script, "--hide", "a/b/.env", "--hide", "keys", "--read", "keys/k")


def test_hide_in_a_writable_tree_needs_mounts(new_account):
    account = new_account(host="no-userns")
    account.write(".env", SECRET)
    assert_does_not_start(account, "--hide", ".env", says="takes the mounts layer")
    assert_does_not_start(account, "--require", "landlock,mounts", says="mounts layer is required")
    assert "without the mounts layer" in account.jail("true", status=0).stderr


def test_hide_in_a_readable_tree_works_on_any_host(any_account):
    for name in ("open", "deep/open", "deep/closed", "folder/closed"):
        any_account.write(f"~/reference/{name}", SECRET if "closed" in name else "x")
    any_account.run("ln -s deep/closed ~/reference/link", status=0)
    flags = ["--read", "~/reference", "--hide", "~/reference/deep/closed", "--hide", "~/reference/folder"]
    any_account.jail("cat ~/reference/open ~/reference/deep/open", *flags, status=0)
    for script in ("cat ~/reference/deep/closed", "cat ~/reference/link", "ls ~/reference/folder",
                   "ln ~/reference/deep/closed here"):
        assert_refused(any_account, script, *flags)


@pytest.mark.parametrize("pattern", ["conf/.env", "*/.env", "conf/*"])
def test_a_folder_made_unreadable_does_not_shed_its_hide(account, pattern):
    account.write("conf/.env", SECRET)
    profile = account.write("~/p.ini", f"[profile]\nextends = coding\n[fs]\nhide = ?$WORKSPACE/{pattern}\n")
    account.run("chmod 0 conf", status=0)
    assert_does_not_start(account, "-p", profile, says="mode")


def test_readonly_refuses_writes_in_any_order(any_account):
    any_account.write("file", "x")
    for flags in (["-p", "readonly"], ["-p", "readonly", "-p", "coding", "--write", "."]):
        any_account.jail("cat file && mktemp && echo >/dev/null", *flags, status=0)
        assert_refused(any_account, "echo y >file", *flags)


def test_the_list_of_programs(any_account):
    flags = ["--allow-exec", "cat", "--allow-exec", any_account.write("~/tool", "#!/bin/sh\necho t\n", 0o755)]
    assert any_account.jail("cat /dev/null && ~/tool", *flags, status=0).stdout == "t\n"
    assert_refused(any_account, "ls", *flags)
    assert_refused(any_account, "cat /bin/true >mine && probe fchmodat -100 s:mine 0755 >&2 && ./mine",
                   "--allow-exec", "probe", *flags)
