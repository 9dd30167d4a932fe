"""Runs a command on another kernel, in an emulated guest with no network.

The guest sees this machine's system folders, the source tree and the cache at their usual paths. They are
shared read-only, under a scratch disk that takes every write. The job, its output and its status pass
through one writable folder, /exchange in the guest.
"""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from harness.machine import BUILD, CACHE, CLONE_NEWNS, SOURCE, check_call, libc, sh

KERNELS = ("6.1", "6.12")
PATIENCE = 10
SHARED = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/var/lib/dpkg",
          SOURCE, BUILD, CACHE)
VIRTIOFSD = ("/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd")
# Emulation makes these features dearer than going without.
CPU = "max,la57=off,erms=off,fsrm=off,smap=off,pku=off,pks=off"
# With norandmaps a program comes back at the same addresses, where QEMU has its code translated already.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests nosoftlockup "
                  "rcupdate.rcu_cpu_stall_suppress=1 no_timer_check tsc=reliable init_on_alloc=0 norandmaps "
                  "lsm=landlock,yama,apparmor,bpf")

JOB = """\
cd {cwd}
env -i {variables} setsid -w {command} </dev/null >/exchange/output 2>&1
echo $? >/exchange/status
echo o >/proc/sysrq-trigger
sleep infinity
"""
JOB_SERVICE = """\
[Unit]
Wants=basic.target dbus.service systemd-logind.service systemd-user-sessions.service
After=basic.target dbus.service systemd-logind.service systemd-user-sessions.service
[Service]
ExecStart=/bin/bash /exchange/job
Delegate=yes
TasksMax=infinity
OOMPolicy=continue
"""

# Opened while the tests are being collected, so before they enter their private machine.
REAL_MOUNTS = os.open("/proc/self/ns/mnt", os.O_RDONLY)


class GuestError(Exception):
    """The guest did not finish its job. The message ends with its console."""


def find_virtiofsd():
    return next((path for path in VIRTIOFSD if os.path.exists(path)), None)


def why_unavailable(kernel):
    if not (CACHE / "guests" / kernel).exists():
        return f"no Debian {kernel} kernel: tests/guest/fetch gets it on Debian 12 for x86-64"
    if not shutil.which("qemu-system-x86_64") or not find_virtiofsd():
        return "guests need qemu-system-x86_64 and virtiofsd"
    return None


def leave_private_machine():
    """For a forked child that makes a private machine of its own, and so must start from the real one."""
    check_call(libc.setns(REAL_MOUNTS, CLONE_NEWNS))
    os.chdir(SOURCE)


def _die_with_parent():
    libc.prctl(1, 9)  # PR_SET_PDEATHSIG, SIGKILL
    os.nice(5)


def _mount_shared_tree(tree):
    """For a forked child: fills `tree` with read-only binds, in a mount namespace of its own."""
    ms_rdonly, ms_remount, ms_bind, ms_rec, ms_private = 1, 0x20, 0x1000, 0x4000, 0x40000
    leave_private_machine()
    check_call(libc.unshare(CLONE_NEWNS))
    check_call(libc.mount(None, b"/", None, ms_rec | ms_private, None))
    for folder in map(Path, SHARED):
        target = tree / folder.relative_to("/")
        if folder.is_symlink() and folder.parent == Path("/"):
            target.symlink_to(folder.readlink())
        elif folder.exists():
            target.mkdir(parents=True, exist_ok=True)
            check_call(libc.mount(bytes(folder), bytes(target), None, ms_bind, None))
            check_call(libc.mount(None, bytes(target), None, ms_remount | ms_bind | ms_rdonly, None))


class Guest:
    """with Guest("6.1") as guest: status = guest.run(["uname", "-r"]); print(guest.output)"""

    def __init__(self, kernel, systemd=False, cpus=1):
        self.kernel, self.systemd, self.cpus = kernel, systemd, cpus
        self.files = CACHE / "guests" / kernel
        self.folder = Path(tempfile.mkdtemp(prefix="agentjail-guest-", dir="/var/tmp"))
        self.exchange = self.folder / "exchange"
        self.exchange.mkdir()
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        sh("rm", "-rf", "--one-file-system", self.folder)

    @property
    def output(self):
        return (self.exchange / "output").read_text(errors="replace")

    def run(self, argv, env=None, timeout=1800, poll=lambda: None):
        """Boots, runs `argv` as root in the source tree, and returns its status. Calls `poll` meanwhile."""
        self._write_job(argv, env or {})
        qemu = self._boot()
        deadline = time.monotonic() + timeout
        while qemu.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                qemu.wait(0.25)
            poll()
        status = (self.exchange / "status").read_text()
        if not status:
            what = "stopped early" if qemu.poll() is not None else f"took more than {timeout} s"
            console = (self.folder / "console").read_text(errors="replace")
            raise GuestError(f"the {self.kernel} guest {what}\n{self.output[-4000:]}\n{console[-8000:]}")
        return int(status)

    def _write_job(self, argv, env):
        variables = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root",
                     "LANG": "C.UTF-8", "AGENTJAIL_TEST_PATIENCE": PATIENCE, "AGENTJAIL_TEST_BUILD": BUILD,
                     "AGENTJAIL_TEST_CACHE": CACHE, "AGENTJAIL_TEST_GUEST": self.kernel, **env}
        (self.exchange / "job").write_text(JOB.format(
            cwd=shlex.quote(str(SOURCE)), command=shlex.join(map(str, argv)),
            variables=shlex.join(f"{name}={value}" for name, value in variables.items())))
        (self.exchange / "modules").write_text(str(next(self.files.glob("lib/modules/*"))))
        (self.exchange / "shared").write_text("".join(f"{folder}\n" for folder in sorted((SOURCE, BUILD, CACHE))))
        (self.exchange / "output").touch()
        (self.exchange / "status").touch()
        if self.systemd:
            (self.exchange / "job.service").write_text(JOB_SERVICE)

    def _start(self, argv, prepare=lambda: None, **options):
        with open(self.folder / "console", "a") as console:
            self.processes.append(subprocess.Popen(
                list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                preexec_fn=lambda: (_die_with_parent(), prepare()), **options))
        return self.processes[-1]

    def _share(self, tag, folder, cache, prepare=lambda: None):
        """Serves `folder`, and returns the options that give it to QEMU."""
        path = self.folder / f"{tag}.socket"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen()
            self._start([find_virtiofsd(), f"--fd={listener.fileno()}", "-o", f"source={folder}",
                         "-o", f"cache={cache}", "-o", "sandbox=chroot", "-o", "log_level=err"],
                        prepare, pass_fds=[listener.fileno()])
        return ["-chardev", f"socket,id={tag},path={path}",
                "-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"]

    def _make_initramfs(self):
        tree = shutil.copytree(self.files / "initramfs", self.folder / "initramfs")
        shutil.copy(Path(__file__).with_name("init"), tree)
        sh("busybox", "cpio", "-o", "-H", "newc", "-F", "../initramfs.cpio", cwd=tree,
           input="\n".join(os.listdir(tree)), stderr=subprocess.DEVNULL)
        return self.folder / "initramfs.cpio"

    def _make_disk(self):
        disk = self.folder / "disk"
        sh("mkfs.ext4", "-q", "-O", "^has_journal", "-E", "lazy_itable_init=0", disk, "8G")
        return disk

    def _boot(self):
        tree = self.folder / "shared"
        tree.mkdir()
        return self._start([
            "qemu-system-x86_64", "-accel", "tcg,tb-size=512", "-cpu", CPU,
            # With room for only one processor, QEMU 7 drops the guest's memory barriers. A notification to or
            # from virtiofsd is then lost now and then, and the guest hangs.
            "-smp", f"{self.cpus},maxcpus={max(int(self.cpus), 2)}",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-m", "3G", "-object", "memory-backend-memfd,id=memory,size=3G,share=on",
            "-machine", "pc,memory-backend=memory",
            "-kernel", self.files / "vmlinuz", "-initrd", self._make_initramfs(), "-append", KERNEL_OPTIONS,
            "-drive", f"file={self._make_disk()},format=raw,if=virtio,cache=unsafe",
            *self._share("host", tree, "always", lambda: _mount_shared_tree(tree)),
            *self._share("exchange", self.exchange, "auto")])
