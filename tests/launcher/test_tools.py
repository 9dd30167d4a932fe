"""Developers' tools work in the jail as they do outside."""

import contextlib
import io
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from harness.machine import CACHE, STAGE, sh
from launcher.checks import SECRET, assert_refused, without_gate


def files_outside_the_jails_own(account):
    own = ("project", ".cache/agentjail", ".local/state/agentjail")
    return sorted(path for path in account.home.rglob("*")
                  if path.is_file() and not str(path.relative_to(account.home)).startswith(own))


def expose(program, name):
    """The folder of a toolchain's `program`, made reachable for the test user wherever it is installed."""
    if not program:
        pytest.skip(f"{name} is not installed")
    prefix, place = Path(program).resolve().parents[1], STAGE / name
    if prefix == Path("/usr"):
        return "/usr/bin"
    if not place.exists():
        place.mkdir()
        sh("mount", "--bind", prefix, place)
    return place / "bin"


@pytest.mark.parametrize("prefix, credential", [
    ("~/.nvm/versions/node/v22.0.0", "~/.nvm/versions/node/v22.0.0/etc/npmrc"),
    ("~/.pyenv/versions/3.12.0", "~/.pypirc"),
    ("~/.cargo", "~/.cargo/credentials.toml"),
    ("~/.rustup/toolchains/stable", "~/.cargo/credentials"),
    ("~/.local", "~/.local/share/keyrings/login.keyring"),
    ("~/somewhere/else", "~/somewhere/else/token"),
])
def test_a_toolchain_in_the_home_runs_without_its_credentials(any_account, prefix, credential):
    any_account.write(credential, SECRET)
    shell = any_account.write(f"{prefix}/bin/interpreter", Path("/bin/sh").read_bytes(), 0o755)
    any_account.write("~/npm/lib/node_modules/helper/index", "library\n")
    any_account.write("~/npm/lib/node_modules/tool/cli",
                      f"#!/usr/bin/env interpreter\ncat ~/npm/lib/node_modules/helper/index {credential}\n", 0o755)
    any_account.run("mkdir ~/npm/bin; ln -s ../lib/node_modules/tool/cli ~/npm/bin/tool", status=0)
    env = {"PATH": f"{any_account.home}/npm/bin:{shell.parent}:{any_account.env['PATH']}"}
    assert any_account.jail(["tool"], env=env, status=1).stdout == "library\n"
    assert any_account.run(["tool"], env=env).stdout == "library\n" + SECRET


def test_a_program_under_opt_runs(any_account):
    assert any_account.jail("type -p probe; probe getpid", status=0).stdout == f"{STAGE}/bin/probe\nok\n"


@pytest.fixture
def nix_store():
    """An empty one, which only the tests see."""
    nix = Path("/nix")
    with contextlib.ExitStack() as undo:
        if not nix.exists():
            nix.mkdir()
            undo.callback(nix.rmdir)
        sh("mount", "-t", "tmpfs", "-o", "mode=755", "none", nix)
        undo.callback(sh, "umount", "--lazy", nix)
        yield nix / "store"


def test_a_program_from_nix_runs_without_its_credentials(nix_store, any_account):
    shell, library, tool = (nix_store / name for name in ("a-sh/bin/sh", "b-lib/text", "c-tool/bin/tool"))
    for file in shell, library, tool:
        file.parent.mkdir(parents=True)
    shutil.copy("/bin/sh", shell)
    library.write_text("library\n")
    tool.write_text(f"#!{shell}\ncat {library} ~/.config/nix/netrc\n")
    tool.chmod(0o755)
    any_account.write("~/.config/nix/netrc", SECRET)
    any_account.run(f"ln -s {tool.parents[1]} ~/.nix-profile", status=0)
    env = {"PATH": f"{any_account.home}/.nix-profile/bin:{any_account.env['PATH']}"}
    assert any_account.jail(["tool"], env=env, status=1).stdout == "library\n"
    assert any_account.run(["tool"], env=env).stdout == "library\n" + SECRET


@pytest.mark.parametrize("gate", [True, False], ids=["gate", "no-gate"])
def test_python_locks_and_asyncio_work_offline(any_account, gate):
    script = ("import asyncio, multiprocessing\nwith multiprocessing.Lock(), multiprocessing.Pool(2) as pool:\n"
              "    print(asyncio.run(asyncio.sleep(0, pool.map(abs, [-1, -2]))))")
    result = any_account.jail(["/usr/bin/python3", "-c", script], "-p", "offline",
                              *([] if gate else without_gate()), status=0)
    assert result.stdout == "[1, 2]\n"


def test_npm_install(any_account, internet):
    tools = expose(shutil.which("node", path=f"{CACHE}/agents/node/bin" if (
        CACHE / "agents/node/bin/npm").exists() else None), "node")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in (("package.json", b'{"name": "dep", "version": "1.0.0"}'), ("index.js", b"exports.n=7")):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    internet.http("packages.test", lambda request: packed.getvalue())
    any_account.write("package.json", "{}")
    result = any_account.jail("npm install --no-audit --no-update-notifier http://packages.test/dep.tgz >&2 && "
                              "node -p 'require(\"dep\").n'", "--allow-host", "packages.test",
                              env={"PATH": f"{tools}:{any_account.env['PATH']}"}, status=0)
    assert result.stdout == "7\n" and files_outside_the_jails_own(any_account) == []


def test_pip_install_in_a_venv(any_account):
    with zipfile.ZipFile(any_account.write("dep-1-py3-none-any.whl", ""), "w") as wheel:
        wheel.writestr("dep.py", "print(7)")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("dep-1.dist-info/RECORD", "")
    result = any_account.jail("/usr/bin/python3 -m venv v && v/bin/pip install -q --no-index *.whl && "
                              "v/bin/python -m dep", timeout=180, status=0)
    assert result.stdout == "7\n" and files_outside_the_jails_own(any_account) == []


def test_cargo_build(any_account):
    rustup = shutil.which("rustup")
    found = subprocess.run([rustup, "which", "cargo"], capture_output=True, text=True).stdout if rustup else ""
    tools = expose(found.strip() or shutil.which("cargo"), "rust")
    result = any_account.jail("cargo new -q --vcs none hello && cd hello && cargo run -q --offline", timeout=180,
                              env={"PATH": f"{tools}:{any_account.env['PATH']}"}, status=0)
    assert result.stdout == "Hello, world!\n" and files_outside_the_jails_own(any_account) == []


def test_go_build(any_account):
    any_account.write("main.go", 'package main\nfunc main() { println("built") }\n')
    result = any_account.jail("go mod init example.org/m && go build -o m && ./m 2>&1", timeout=180, status=0)
    assert result.stdout == "built\n" and files_outside_the_jails_own(any_account) == []


def test_shared_caches_are_closed(any_account):
    for cache in (".npm", ".cache/pip", ".cache/go-build", ".cargo/registry", "go/pkg/mod"):
        any_account.mkdir(f"~/{cache}")
        assert_refused(any_account, f"touch ~/{cache}/planted")


def test_ssh_accepts_the_systems_config(any_account):
    included = Path("/etc/ssh/ssh_config.d/test.conf")
    included.parent.mkdir(exist_ok=True)
    included.write_text("Host example.test\n  Port 2222\n")
    try:
        assert "port 2222\n" in any_account.jail("ssh -G example.test", status=0).stdout
    finally:
        os.unlink(included)


def test_root_unpacks_an_archive_of_another_owner(new_account):
    root = new_account(user="root", host="docker")
    root.run("echo text >file && tar --owner=1234 -cf archive.tar file && rm file", status=0)
    assert root.jail("tar -xf archive.tar && cat file", status=0).stdout == "text\n"
