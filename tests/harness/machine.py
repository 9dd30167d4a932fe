"""A private view of this machine for one test process.

The process moves into mount and network namespaces of its own. There it has a loopback interface and
nothing else, and overlays on /etc and /opt, so that tests can add users, names and programs without
changing the machine or reaching anything beyond it.
"""

import contextlib
import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("AGENTJAIL_TEST_BUILD", SOURCE / "build/test"))
SANITIZED_BUILD = SOURCE / "build/sanitize"
# Downloads that outlive a run, such as npm packages and guest kernels.
CACHE = Path(os.environ.get("AGENTJAIL_TEST_CACHE", "/var/cache/agentjail-tests"))
# Readable by the test users and, like all of /opt, inside a jail.
STAGE = Path("/opt/agentjail-test")
BIN = STAGE / "bin"
USERS = {"root": 0, "jail-user": 61001, "jail-other": 61002}
# Emulated guests set this, since everything there takes longer.
PATIENCE = float(os.environ.get("AGENTJAIL_TEST_PATIENCE", 1))

CLONE_NEWNS = 0x20000
CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


def check_call(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def sh(*argv, **options):
    """Runs a set-up command as root, and returns what it printed."""
    return subprocess.run([str(a) for a in argv], check=True, text=True, stdout=subprocess.PIPE,
                          **options).stdout


def repeats(count):
    """How often to repeat something that only needs many tries: a tenth as often under emulation."""
    return count // 10 if "AGENTJAIL_TEST_GUEST" in os.environ else count


def wait_until(condition, what, seconds=30 * PATIENCE):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def give_back(folder):
    """The tests run as root, but what they build in the checkout is its owner's to delete."""
    sh("chown", "-R", f"--reference={SOURCE}", folder)


def landlock_abi():
    return max(libc.syscall(444, None, 0, 1), 0)


@functools.cache
def cgroup_root():
    return Path(sh("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").splitlines()[0])


def remove_cgroup(cgroup):
    (cgroup / "cgroup.kill").write_text("1")
    wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), f"{cgroup} to empty")
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


def overlay(target, scratch):
    upper, work = scratch / f"upper-{target.name}", scratch / f"work-{target.name}"
    upper.mkdir()
    work.mkdir()
    sh("mount", "-t", "overlay", "-o", f"lowerdir={target},upperdir={upper},workdir={work}", "none", target)


def _add_users():
    with open("/etc/passwd", "a") as passwd, open("/etc/group", "a") as group:
        for name, number in USERS.items():
            if number:
                passwd.write(f"{name}:x:{number}:{number}::/nonexistent:/bin/bash\n")
                group.write(f"{name}:x:{number}:\n")


def _stage_programs():
    BIN.mkdir(parents=True)
    for folder in ("checkpoint", "launcher", "broker", "observer", "report", "tests"):
        for program in (BUILD / folder).glob("*"):
            if program.is_file() and os.access(program, os.X_OK) and not program.name.startswith("test_"):
                shutil.copy(program, BIN)


@contextlib.contextmanager
def private_machine():
    """Enters the namespaces for good, and yields a scratch folder that every user can reach."""
    if os.geteuid() != 0:
        raise SystemExit("the tests make namespaces and cgroups, so they start as root: use scripts/test")
    os.umask(0o022)
    check_call(libc.unshare(CLONE_NEWNS | CLONE_NEWNET))
    sh("mount", "--make-rprivate", "/")
    sh("ip", "link", "set", "lo", "up")
    scratch = Path(tempfile.mkdtemp(prefix="agentjail-test-", dir="/var/tmp"))
    scratch.chmod(0o755)
    layers = scratch / "layers"
    layers.mkdir()
    sh("mount", "-t", "tmpfs", "none", layers)
    try:
        for target in ("/etc", "/opt"):
            overlay(Path(target), layers)
        Path("/etc/resolv.conf").unlink(missing_ok=True)
        Path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\noptions timeout:20 attempts:1\n")
        if os.path.exists("/dev/log"):  # The observer would write to this machine's log.
            sh("mount", "--bind", "/dev/null", "/dev/log")
        # A registry named there would be allowed in every jail.
        for name in "pip.conf", "xdg/pip/pip.conf", "uv/uv.toml":
            Path("/etc", name).unlink(missing_ok=True)
        _add_users()
        _stage_programs()
        yield scratch
    finally:
        sh("umount", "--lazy", layers)
        sh("rm", "-rf", "--one-file-system", scratch)
