"""A package that was installed outside by hard links gives the jail no way into the store."""

import fcntl
import os
import shutil
import signal
import subprocess
import time

import pytest

from harness.machine import sh
from harness.registries import Registries

NOTE = "replacing the hard links"
PNPM_ADD = "pnpm add --package-import-method=hardlink ~/{}.tgz"
KEEP = "[profile]\nextends = coding\n[fs]\nkeep-hard-links = yes\n"


def pack(account, *names):
    """pnpm copies a package that has an install script, as the registry's does."""
    for name in names:
        account.write("~/package/package.json", f'{{"name": "{name}", "version": "1.0.0"}}')
        account.write("~/package/index.js", f"console.log('{name}')\n")
        account.run(f"tar czf ~/{name}.tgz -C ~ package", status=0)


def need(account, tool):
    if not shutil.which(tool, path=account.env["PATH"]):
        pytest.skip(f"{tool} is not installed: run tests/tools/fetch")


def link(account, name, text="original\n", mode=0o644):
    """Installs one file as a package manager would, and returns the store's."""
    stored = account.write(f"~/.store/{name.replace('/', '-')}", text, mode)
    account.mkdir(account.path(name).parent)
    os.link(stored, account.path(name))
    return stored


def settle(account):
    """Until a run has found nothing to do, and has noted that."""
    for _ in range(2):
        time.sleep(0.02)
        account.jail("true", status=0)


@pytest.mark.parametrize("tool, install, file, use", [
    ("pnpm", "echo {} >package.json; " + PNPM_ADD.format("plain"), "node_modules/plain/index.js",
     "node -r plain -e ''"),
    ("uv", "uv venv --python /usr/bin/python3; UV_LINK_MODE=hardlink uv pip install greet",
     ".venv/lib/*/site-packages/greet.py", ".venv/bin/python -B -m greet")], ids=["pnpm", "uv"])
def test_an_edit_of_a_package_stays_in_the_workspace(any_account, live_in, internet, tool, install, file, use):
    account = live_in(any_account)
    need(account, tool)
    Registries(internet)
    pack(account, "plain")
    account.run(install, status=0)
    in_store = "grep -rl 'edited in' ~/.local/share/pnpm ~/.cache/uv"
    output = account.run(use, status=0).stdout

    result = account.jail(f"{use}; echo >>{file} 'edited in the jail'", status=0)
    assert result.stdout == output and NOTE in result.stderr
    assert account.run(in_store).stdout == "" and "edited in the jail" in account.run(f"cat {file}").stdout
    assert NOTE not in account.jail("true", status=0).stderr

    account.run(f"rm -r {file.partition('/')[0]}; {install}; echo >>{file} 'edited in no jail'", status=0)
    assert account.run(in_store).stdout != ""


def test_a_package_that_is_added_later_is_separated_too(account, live_in):
    need(live_in(account), "pnpm")
    pack(account, "first", "second")
    account.run("echo {} >package.json; " + PNPM_ADD.format("first"), status=0)
    settle(account)
    account.run(PNPM_ADD.format("second"), status=0)
    linked = "find . -type f -links +1"
    assert "second/index.js" in account.run(linked).stdout
    assert account.jail(linked, status=0).stdout == ""


def test_what_the_jail_installs_needs_no_copy(any_account, live_in):
    need(live_in(any_account), "pnpm")
    pack(any_account, "plain")
    any_account.run("echo {} >package.json; mv ~/plain.tgz .", status=0)
    any_account.jail("pnpm add ./plain.tgz", status=0)
    assert NOTE not in any_account.jail("node -r plain -e ''", status=0).stderr


@pytest.mark.parametrize("marker, file, later", [
    (None, "web/node_modules/@scope/a/index.js", "web/node_modules/@scope/b/index.js"),
    (None, "node_modules/@scope/a/node_modules/b/1.js", "node_modules/@scope/a/node_modules/c/1.js"),
    ("api/env/pyvenv.cfg", "api/env/bin/ruff", "api/env/lib/python3.11/site-packages/b/b.py"),
    ("api/env/conda-meta/history", "api/env/bin/python", "api/env/lib/python3.11/site-packages/b/b.py"),
    (".pixi/envs/default/conda-meta/history", ".pixi/envs/default/lib/libz.so",
     ".pixi/envs/default/conda-meta/b.json")], ids=["node", "nested", "venv", "uv-in-conda", "conda"])
def test_installs_are_found_anywhere_and_keep_their_modes_and_times(any_account, marker, file, later):
    account = any_account
    account.write(marker or "web/package.json", "")
    account.mkdir("api/env/lib/python3.11/site-packages")
    stored = link(account, file, mode=0o555)
    os.utime(stored, ns=(1, 1_500_000_000_123_456_789))
    account.jail("true", status=0)
    copy = account.path(file).stat()
    assert (copy.st_nlink, copy.st_mode & 0o777, copy.st_mtime_ns) == (1, 0o555, 1_500_000_000_123_456_789)
    assert os.listdir(account.path(file).parent) == [account.path(file).name]

    settle(account)
    stored_later = link(account, later)
    account.jail(f"set -e; chmod +w {file}; echo edited | tee -a {file} {later}", status=0)
    assert stored.read_text() == stored_later.read_text() == "original\n"
    assert account.path(file).read_text() == "original\nedited\n"


def test_a_package_of_the_project_itself_stays_linked(account, live_in):
    need(live_in(account), "pnpm")
    pack(account, "plain")
    account.write("lib/package.json", '{"name": "lib", "version": "1.0.0"}')
    account.write("lib/index.js", "console.log('old')\n")
    account.run(f"echo {{}} >package.json; {PNPM_ADD.format('plain')} file:./lib", status=0)
    result = account.jail("echo 'console.log(2)' >lib/index.js; node -r lib -e ''; stat -c %h node_modules/plain/*.js")
    assert result.stdout == "2\n1\n"


def test_a_symlink_to_the_packages_is_followed_and_a_killed_copy_is_cleared(account):
    link(account, "deps/all/a/index.js")
    account.write("deps/all/a/.agentjail-copy", "half", 0o400)
    result = account.run("ln -s deps/all node_modules; agentjail -- sh -c 'ls -A deps/all/a; stat -c %h deps/all/a/*'")
    assert result.stdout == "index.js\n1\n"


def test_a_run_waits_for_the_copies_of_another(account):
    link(account, "node_modules/a/index.js")
    account.jail("true", status=0)
    [file] = account.path("~/.local/state/agentjail/homes").glob("*/separate")
    with file.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        jail = account.start_jail("true")
        with pytest.raises(subprocess.TimeoutExpired):
            jail.wait(0.5)
    jail.communicate()
    assert jail.returncode == 0


def test_an_install_that_has_not_changed_is_not_searched_again(account):
    account.write("node_modules/a/lib/index.js", "")
    settle(account)
    account.path("node_modules/a/lib").chmod(0)
    account.write("node_modules/.cache/built", "")
    account.jail("true", status=0)
    account.write("node_modules/b/index.js", "")
    assert "node_modules/a/lib: Permission denied" in account.jail("true", status=125).stderr


def test_links_within_an_install_and_links_of_ones_own_stay(account):
    os.link(account.write("node_modules/a/program", ""), account.path("node_modules/a/same"))
    link(account, "notes.txt")
    result = account.jail("stat -c %h node_modules/a/same notes.txt", status=0)
    assert result.stdout == "2\n2\n" and NOTE not in result.stderr


@pytest.mark.parametrize("flags", [("-p", "readonly"), ("--protect", "node_modules"), ("--hide", "node_modules"),
                                   ("--hide", "node_modules/a/index.js"), ("--protect", "node_modules/a/index.js")],
                         ids=" ".join)
def test_what_the_jail_cannot_write_is_left_for_a_run_that_can(account, flags):
    stored = link(account, "node_modules/a/index.js")
    time.sleep(0.02)
    assert account.jail("echo edited >node_modules/a/index.js", *flags).returncode == 1
    assert stored.stat().st_nlink == 2
    account.jail("echo edited >node_modules/a/index.js", status=0)
    assert stored.read_text() == "original\n"


def test_a_run_that_cannot_copy_does_not_start_and_the_way_out_works(account):
    stored = link(account, "node_modules/a/index.js")
    account.path("node_modules/a").chmod(0o555)
    edit = "echo edited >node_modules/a/index.js"
    refusal = account.jail(edit, status=125).stderr
    assert "node_modules/a/index.js: Permission denied" in refusal and "keep-hard-links = yes" in refusal
    assert stored.read_text() == "original\n"
    account.jail(edit, "-p", str(account.write("~/keep.ini", KEEP)), status=0)
    assert stored.read_text() == "edited\n"


def test_a_disk_that_is_too_small_is_not_filled(account):
    disk = account.mkdir("~/disk")
    with account.on_tmpfs(disk):
        sh("mount", "-o", "remount,size=8m", disk)
        account.run("mkdir -p app/node_modules; head -c 5M /dev/zero >stored; ln stored app/node_modules/big",
                    cwd=disk, status=0)
        refusal = account.jail("true", cwd=disk / "app", status=125).stderr
        assert "6 MiB are needed: No space left" in refusal and os.listdir(disk / "app/node_modules") == ["big"]


def test_an_interrupted_copy_leaves_every_file_whole(account):
    stored = link(account, "node_modules/a/0.js")
    names = [f"{number}.js" for number in range(20_000)]
    for name in names[1:]:
        os.link(stored, account.path(f"node_modules/a/{name}"))
    jail = account.start_jail("touch started")
    assert NOTE in jail.stderr.readline()
    jail.send_signal(signal.SIGINT)
    assert "interrupted while copying" in jail.communicate()[1] and not account.path("started").exists()
    assert sorted(os.listdir(account.path("node_modules/a"))) == sorted(names)
    assert account.run("cat node_modules/a/*").stdout == "original\n" * len(names)
