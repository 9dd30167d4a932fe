import os
import platform
import re
import socket
import subprocess
from pathlib import Path

import pytest

from harness.machine import landlock_abi, wait_until
from launcher.checks import assert_refused, needs_abi, without_gate

# Each works unconfined, or fails there for another reason than in the jail.
CALLS = {
    "user namespace": ("unshare 0x10000000", "EPERM"),
    "user namespace, with stray high bits": ("clone 0xff10000011", "EPERM"),
    "clone3": ("clone3 z: 0", "ENOSYS"),
    "io_uring": ("io_uring_setup 1 z:", "ENOSYS"),
    "keyring": ("keyctl 0 -4 1", "EPERM"),
    "System V memory": ("shmget 0x7a11 0 0", "EPERM"),
    "ptrace": ("ptrace 3 0x7fffffff", "EPERM"),
    "a call that no table allows": ("process_madvise -1", "ENOSYS"),
    "MPTCP": ("socket 2 1 262", "EPROTONOSUPPORT"),
    "netlink diagnostics": ("socket 16 3 4", "EPROTONOSUPPORT"),
    "packet sockets": ("socket 17 2 0", "EAFNOSUPPORT"),
    "Fast Open": ("sendto k:2,1 z: 1 0x20000000 x:020000017f000001 16", "EOPNOTSUPP"),
    "source routes": ("setsockopt k:2,1 0 4 x:01010101 4", "EPERM"),
    "inode flags": ("ioctl r:. 0x40086602 0", "EOPNOTSUPP"),
    "a btrfs snapshot": ("ioctl r:. 0x50009417 0", "EPERM"),
    "inode flags, with stray high bits": ("ioctl r:. 0xff40086602 0", "EOPNOTSUPP"),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("gate", [True, False], ids=["gate", "no-gate"])
def test_dangerous_calls_are_refused(account, name, gate):
    call, error = CALLS[name]
    if account.run(f"probe {call}").stdout.strip() == error:
        pytest.skip("this kernel gives the same error unconfined")
    assert account.jail(f"probe {call}", *([] if gate else without_gate())).stdout.strip() == error


@pytest.mark.kernel
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_foreign_architectures_get_enosys(account):
    if account.run("probe i386").stdout != "ok\n":
        pytest.skip("this kernel has no 32-bit entry")
    assert account.jail("probe i386; probe 0x40000027; probe 1000").stdout == "ENOSYS\n" * 3


EXIT_32_BIT = ".globl _start\n_start: mov $1, %eax\nmov $7, %ebx\nint $0x80\nhlt\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 machine")
def test_a_32_bit_program_is_named_as_refused(any_account):
    any_account.write("old.s", EXIT_32_BIT)
    any_account.run("as --32 -o old.o old.s && ld -m elf_i386 -o old old.o", status=0)
    if any_account.run("./old").returncode != 7:
        pytest.skip("this kernel runs no 32-bit programs")
    result = any_account.jail(["./old"], status=139)
    assert "32-bit program" in result.stderr and "only 64-bit programs" in result.stderr
    assert [event["comm"] for event in any_account.events(type="syscall", verdict="deny")] == ["old"]


def test_the_processes_outside_the_jail_have_filters_too(any_account):
    jail = any_account.start_jail("getent hosts example.test; echo; read", stdin=subprocess.PIPE)
    jail.stdout.readline()
    command = any_account.events(type="start")[0]["command_pid"]

    def filters(pid):
        return int(re.search(r"Seccomp_filters:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

    inherited = filters(command) - 1
    outside = {jail.pid, *map(int, Path(f"/proc/{jail.pid}/task/{jail.pid}/children").read_text().split())} - {command}
    assert len(outside) >= 2
    threads = [task.name for pid in outside for task in Path(f"/proc/{pid}/task").iterdir()]
    wait_until(lambda: all(filters(thread) > inherited for thread in threads), "every thread to have a filter")
    jail.communicate("\n")


def test_debug_addon_allows_tracing_inside_only(account):
    assert account.jail("(probe ptrace 0; :)", "-p", "debug").stdout == "ok\n"
    assert account.jail("probe ptrace 0x4206 $PPID", "-p", "debug").stdout == "EPERM\n"


@pytest.mark.kernel
def test_it_cannot_leave_its_cgroup_or_lower_the_supervisors_limits(any_account):
    assert_refused(any_account, f"echo $$ >{any_account.cgroup}/cgroup.procs", "--write", any_account.cgroup)
    assert_refused(any_account, "sleep 9 & probe prlimit64 $! 4 z: 0 && kill $!")
    assert any_account.jail("probe prlimit64 $PPID 4 z: 0; ulimit -c 0", status=0).stdout == "EPERM\n"


@needs_abi(6)
def test_it_cannot_signal_outside(any_account):
    outside = any_account.start(["sleep", "600"])
    assert_refused(any_account, f"kill -0 {outside.pid}")
    assert any_account.jail("kill -KILL $PPID").returncode == 1


def listener(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    return server


@needs_abi(4)
def test_without_the_gate_tcp_is_limited_by_port(any_account):
    with listener(socket.AF_INET, ("127.0.0.1", 443)), listener(socket.AF_INET, ("127.0.0.1", 8443)):
        any_account.jail("exec 3<>/dev/tcp/127.0.0.1/443", "--no-gate", status=0)
        assert_refused(any_account, "exec 3<>/dev/tcp/127.0.0.1/8443", "--no-gate")
        any_account.jail("exec 3<>/dev/tcp/127.0.0.1/8443", "--no-gate", "--allow-port", 8443, status=0)
    bind = "probe bind k:2,1 x:02001f907f000001 16"
    assert_refused(any_account, bind, "--no-gate")
    any_account.jail(bind, "--no-gate", "--allow-listen", 8080, status=0)


def test_without_the_gate_host_rules_refuse_to_start(account):
    for flags in (["--allow-host", "example.org"], ["--deny-host", "github.com"], ["-p", "gateway"], ["--audit"]):
        assert "gate" in account.jail("true", *without_gate(), *flags, status=125).stderr
    assert "no gate" in account.jail("true", *without_gate(), status=0).stderr


def test_port_limits_refuse_to_start_where_the_kernel_has_none(account):
    account.jail("true", "--no-gate", status=0 if landlock_abi() >= 4 else 125)


@pytest.mark.kernel
def test_without_the_gate_outside_unix_sockets_are_refused(any_account):
    path = any_account.path("service")
    connect = "/usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{}\")'"
    with listener(socket.AF_UNIX, str(path)), listener(socket.AF_UNIX, f"\0agentjail-{os.getpid()}"):
        path.chmod(0o777)
        assert_refused(any_account, connect.format(path), *without_gate())
        assert_refused(any_account, connect.format(f"\\0agentjail-{os.getpid()}"), *without_gate())
        any_account.jail(connect.format(path), *without_gate(), "--allow-socket", path,
                         status=0 if landlock_abi() >= 9 else 125)
    pairs = any_account.jail("probe socketpair 1 1 0 z:; probe socketpair 1 2 0 z:", *without_gate()).stdout
    assert pairs == ("ok\nok\n" if landlock_abi() >= 9 else "ok\nEACCES\n")


@pytest.mark.parametrize("flags", [
    ["-p", "coding", "-p", "offline"], ["-p", "offline", "-p", "coding"], ["-p", "offline", "--no-gate"],
], ids=" ".join)
def test_offline_wins_in_any_order(any_account, internet, flags):
    server, datagrams = internet.https("api.anthropic.com"), internet.udp("203.0.113.9", 53)
    flags = [*flags, "--agent", "claude", "--allow-host", server.address, "--allow-port", "*"]
    any_account.jail(f"echo x >/dev/udp/203.0.113.9/53; exec 3<>/dev/tcp/{server.address}/443", *flags, status=1)
    assert server.connections == [] and datagrams.datagrams == [] and internet.queries == []
    assert_refused(any_account, "curl -sS https://api.anthropic.com", *flags)


def test_system_v_ipc_is_off_or_the_jails_own(any_account):
    segment = any_account.run("ipcmk -M 4096", status=0).stdout.split()[-1]
    try:
        assert "-p ipc" in any_account.jail("ipcmk -M 4096", status=1).stderr
        result = any_account.jail(f"! ipcrm -m {segment} && ipcmk -M 4096", "-p", "ipc")
        assert result.returncode == (0 if any_account.has_mounts else 125), result.stderr
    finally:
        any_account.run(f"ipcrm -m {segment}", status=0)
