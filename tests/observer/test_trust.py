"""What a caller, or a worker that has been taken over, cannot get from the observer."""

import errno
import os
import shutil
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness.account import read_events
from harness.machine import BIN, USERS, cgroup_root, check_call, libc, wait_until
from harness.observer import needs_admin, status_of
from observer.support import Stepped, observed, only, python, registrant

CAPABILITIES = {"dac_override": 1, "setgid": 6, "setuid": 7, "sys_ptrace": 19, "perfmon": 38, "bpf": 39,
                "sys_admin": 21, "checkpoint_restore": 40}


def mask(*names):
    return f"{sum(1 << CAPABILITIES[name] for name in names):016x}"


def refusal(account, source, *arguments):
    result = account.run(registrant(source, *arguments), status=1)
    assert result.stderr.startswith("refused: "), result.stderr
    return result.stderr


def confined_sleeper(account):
    process = account.start(["setpriv", "--no-new-privs", "sleep", "600"])
    wait_until(lambda: status_of(process.pid)["Name"] == "sleep", "it to start")
    return process


def test_a_caller_can_register_its_own_confined_child(account, observer):
    cgroup = account.run(registrant("""
        child = Child("/bin/true seen")
        run = Run(child.pid).start()
        child.run()
        run.finish()
        print(run.cgroup)
        """), status=0).stdout.strip()
    assert read_events(account.path("record"), type="exec")[-1]["argv"] == ["/bin/true", "seen"]
    made = cgroup_root() / cgroup[1:]
    assert made.parent == account.cgroup
    wait_until(lambda: not made.exists(), "the observer to remove its cgroup")


@pytest.mark.parametrize("user", ["jail-other", "root"])
def test_another_users_process_is_refused(account, new_account, observer, user):
    other = new_account(user=user)
    victim = confined_sleeper(other)
    assert "user and group ids" in refusal(account, "Run(int(sys.argv[1]))", victim.pid)
    assert (other.cgroup / "cgroup.procs").read_text() == f"{victim.pid}\n"


def test_a_process_of_the_same_user_that_is_not_the_callers_child_is_refused(account, observer):
    assert "not a child" in refusal(account, "Run(int(sys.argv[1]))", confined_sleeper(account).pid)


def test_a_process_with_capabilities_is_refused(new_account, observer):
    assert "capabilities" in refusal(new_account(user="root"), "child = Child(); Run(child.pid)")


@pytest.mark.parametrize("source, reason", [
    ("child = Child(no_new_privs=False); Run(child.pid)", "no_new_privs"),
    ("Run(child.pid, flags=0)", "not alone in its cgroup"),
    ("first = Run(child.pid); Run(child.pid, flags=0)", "observed already"),
    ("first = Run(child.pid); Run(child.pid)", "observed already"),
    ("Run(child.pid, fds=[])", "no pidfd"),
    ("Run(child.pid, fds=[0])", "no pidfd"),
    ("pidfd = os.pidfd_open(child.pid); child.run(); Run(0, fds=[pidfd])", "no pidfd of a live process"),
    ("Run(child.pid, fds=[0, 0, 0])", "not one that"),
    ("Run(child.pid, protocol=99)", "not one that"),
    ("Run(child.pid, flags=1 << 20)", "not one that"),
    ("Run(child.pid, padding=bytes(5000))", "not one that"),
    ("Run(child.pid).start(settings=b'?')", "settings"),
    ("Run(child.pid).start(settings=b'hunfinished')", "settings"),
])
def test_a_bad_registration_is_refused_with_its_reason(account, observer, source, reason):
    assert reason in refusal(account, "child = Child()\n" + source)
    assert observer.process.poll() is None


@pytest.mark.parametrize("events", [
    "os.open('target/events.jsonl', os.O_RDONLY | os.O_APPEND)",
    "os.open('target/events.jsonl', os.O_PATH)",
    "os.open('mine', os.O_WRONLY | os.O_CREAT | os.O_APPEND)",
])
def test_a_folder_that_the_caller_cannot_write_to_is_refused(account, observer, events):
    target = account.path("target")
    target.mkdir()
    (target / "events.jsonl").touch()
    assert "open for appending" in refusal(account, f"child = Child(); Run(child.pid).start('target', {events})")
    assert [file.stat().st_size for file in target.iterdir()] == [0]


def test_a_setuid_program_in_the_cgroup_leaves_no_trace(account, observer):
    other = USERS["jail-other"]
    drop = account.base / "drop"
    drop.mkdir()
    drop.chmod(0o777)
    program = Path(shutil.copy("/usr/bin/touch", account.base / "setuid-touch"))
    os.chown(program, other, other)
    program.chmod(0o4755)
    account.run(registrant("""
        import subprocess
        cgroup, program, drop = sys.argv[1:]
        def join(pid=0):
            with open(f"{cgroup}/cgroup.procs", "w") as members:
                members.write(str(pid))
        os.mkdir(cgroup)
        child = Child(f"{program} {drop}/confined")
        join(child.pid)
        run = Run(child.pid, flags=0).start()
        subprocess.run([program, f"{drop}/hidden-setuid"], preexec_fn=join, check=True)
        subprocess.run(["touch", f"{drop}/hidden-unconfined"], preexec_fn=join, check=True)
        child.run()
        run.finish()
        """, account.cgroup / "own", program, drop), status=0)
    assert (drop / "hidden-setuid").stat().st_uid == other
    assert only(read_events(account.path("record"), op="create"))["path"] == f"{drop}/confined"
    assert "hidden" not in account.path("record/events.jsonl").read_text()


def test_a_run_covers_the_cgroups_below_its_own(account, observer):
    account.run(registrant("""
        cgroup = sys.argv[1]
        os.mkdir(cgroup)
        child = Child(f"mkdir -p {cgroup}/a/b; echo 0 >{cgroup}/a/b/cgroup.procs; /bin/true below")
        with open(f"{cgroup}/cgroup.procs", "w") as members:
            members.write(str(child.pid))
        run = Run(child.pid, flags=0).start()
        child.run()
        run.finish()
        """, account.cgroup / "own"), status=0)
    assert read_events(account.path("record"), type="exec")[-1]["argv"] == ["/bin/true", "below"]


def test_the_same_client_outside_the_jail_is_neither_recorded_nor_probed(account, internet, observer):
    """A breakpoint is written into a private copy of its page, which shows as dirty."""
    server = internet.https("secure.test", lambda request: "answer")
    account.write("client.py", """import re, sys, urllib.request
urllib.request.urlopen("https://secure.test/" + sys.argv[1]).read()
code = re.search(r"r-xp [^\\n]*libssl.*?Anonymous: +(\\d+)", open("/proc/self/smaps").read(), re.S)
print(code[1], flush=True)
sys.stdin.read(int(sys.argv[2]))
""")
    jail = Stepped(account, observer, "--allow-host", "secure.test")
    patched_inside = jail.run("exec 4< <(sleep 600 | python3 client.py inside 1); head -1 <&4")
    patched_outside = account.run(["python3", "client.py", "outside", "0"], status=0).stdout
    jail.end()
    assert int(patched_inside) > 0 and int(patched_outside) == 0
    assert [request.path for request in server.requests] == ["/inside", "/outside"]
    assert only(jail.events(type="http"))["path"] == "/inside"
    assert "outside" not in str([event for event in jail.events() if event["type"] != "start"])


def test_two_users_runs_stay_apart(account, new_account, observer):
    jails = {name: Stepped(owner, observer)
             for name, owner in (("first", account), ("second", new_account(user="jail-other")))}
    for name, jail in jails.items():
        jail.run(f"/bin/true {name}")
    for name, jail in jails.items():
        jail.end()
        assert [event["argv"][1:] for event in jail.events(type="exec", comm="true")] == [[name]]


@pytest.mark.parametrize("user", ["jail-user", "root"])
def test_each_process_keeps_only_the_privilege_that_it_needs(new_account, observer, user):
    account = new_account(user=user)
    jail = Stepped(account, observer)
    core, spawner, worker = map(status_of, (observer.pid, observer.spawner, jail.worker))
    assert core["CapPrm"] == mask("dac_override", "sys_ptrace", "perfmon", "bpf", "checkpoint_restore",
                                  *["sys_admin"] * needs_admin(observer.pid))
    assert spawner["CapPrm"] == mask("setuid", "setgid")
    assert (worker["CapPrm"], worker["Seccomp"], worker["Groups"]) == (mask(), "2", "")
    assert worker["Uid"].split() == worker["Gid"].split() == [str(account.uid)] * 4
    assert all((status["CapBnd"], status["NoNewPrivs"]) == (mask(), "1") for status in (core, spawner, worker))
    inherited = int(status_of(os.getpid())["Seccomp_filters"])
    assert [int(status["Seccomp_filters"]) - inherited for status in (core, spawner, worker)] == [1, 1, 2]
    assert os.readlink(f"/proc/{jail.worker}/exe") == str(BIN / "agentjail-worker")
    assert Path(f"/proc/{jail.worker}/mem").stat().st_uid == 0, "it must not be dumpable"
    assert not any(str(account.base) in target for target in observer.descriptors())
    jail.end()


def test_roots_program_holds_no_decoder_and_no_reader_of_binaries():
    """libbpf loads libelf, for the observer's own programs. Root's code calls none of it."""
    def parsers_in(program):
        listed = subprocess.check_output(["readelf", "--wide", "--dynamic", "--syms", BIN / program], text=True)
        return {name for name in parsers if name in listed}
    parsers = {"decoder_new", "locate_tls", "view_get", "dns_answer_parse", "client_hello_", "elf_begin",
               "profile_find", "libcapstone", "libnghttp2", "libhttp_parser", "libbrotlidec", "libzstd"}
    assert parsers_in("agentjail-worker") == parsers
    assert parsers_in("agentjail-observer") == set()


def test_an_observer_without_its_worker_says_so_at_once(scratch):
    alone = shutil.copy(BIN / "agentjail-observer", tempfile.mkdtemp(dir=scratch))
    hidden = 'for folder in /usr/libexec /usr/local; do mount -t tmpfs none $folder; done; exec "$0" --socket "$0.sock"'
    result = subprocess.run(["unshare", "--mount", "sh", "-c", hidden, alone], capture_output=True, text=True)
    assert result.returncode == 125 and "agentjail/agentjail-worker: No such file" in result.stderr


@pytest.mark.kernel
def test_a_worker_can_add_to_its_run_folder_and_do_nothing_else(account):
    def succeeding(mode):
        folder = account.mkdir(mode)
        return set(account.run(["worker_powers", mode, folder, account.write("other", "")], status=0).stdout.split())
    assert succeeding("confined") == {"write-inside"}
    assert succeeding("reading") == {"read"}, "as the surveyor and `locate` are confined"
    assert succeeding("free") == {"write-inside", "overwrite-inside", "make-setuid", "read", "write", "truncate",
                                  "chmod", "socket", "signal", "fork", "map-code"}


def test_the_core_serves_a_worker_only_about_its_own_run(account, new_account, observer):
    jail, neighbour = Stepped(account, observer), Stepped(account, observer)
    outsiders = [neighbour.pid, jail.process.pid, confined_sleeper(new_account(user="jail-other")).pid, observer.pid]
    with observer.paused(jail.worker):
        pidfd = os.pidfd_open(jail.worker)
        # The first descriptor that a worker gets is its socket to the core.
        with socket.socket(fileno=check_call(libc.syscall(438, pidfd, 3, 0))) as core:
            def ask(kind, pid, mapping=None, points=0):
                first = Path(f"/proc/{pid}/maps").read_text().split()[0]
                start, end = mapping or (int(bound, 16) for bound in first.split("-"))
                core.send(struct.pack("IiQQQ", kind, pid, start, end, points) + bytes(64 * 16))
                answer, fds, _, _ = socket.recv_fds(core, 4, 1)
                for fd in fds:
                    os.close(fd)
                return -struct.unpack("i", answer)[0], len(fds)
            assert ask(0, jail.pid) == ask(1, jail.pid) == (0, 1)
            assert {ask(kind, pid) for kind in range(3) for pid in outsiders} == {(errno.EPERM, 0)}
            assert ask(2, jail.pid, mapping=(4096, 8192), points=1) == (errno.ENOENT, 0)
            assert ask(2, jail.pid, points=1 << 40) == (errno.EINVAL, 0)
        os.close(pidfd)
    jail.end()


def test_the_socket_is_limited_to_its_group(account, new_account, new_observer):
    new_observer("--group", "jail-user")
    observed(account, "true")
    result = observed(new_account(user="jail-other"), "echo ran", status=125)
    assert "group" in result.stderr and result.stdout == ""


def test_the_launcher_gives_nothing_to_a_socket_that_is_not_roots(account):
    impostor = account.start(python("""
        import socket, time
        listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        listener.bind("fake.sock")
        listener.listen()
        print(flush=True)
        time.sleep(600)
        """))
    impostor.stdout.readline()
    result = observed(account, "echo ran", env={"AGENTJAIL_OBSERVER": account.path("fake.sock")}, status=125)
    assert "not root's" in result.stderr and result.stdout == ""


def test_one_users_runs_do_not_use_up_anothers(account, new_account, new_observer):
    observer = new_observer("--runs-per-user", "1")
    jail = Stepped(account, observer)
    assert "--runs-per-user" in observed(account, "true", status=125).stderr
    observed(new_account(user="jail-other"), "true")
    jail.end()
    wait_until(lambda: observed(account, "true", status=None).returncode == 0, "the run's place to be free")


def test_the_observer_replaces_only_a_dead_socket(account, observer):
    precious = account.write("precious", "text")
    for path, reason in ((precious, "not a socket"), (observer.socket, "already")):
        result = subprocess.run([BIN / "agentjail-observer", "--socket", path], capture_output=True, text=True)
        assert result.returncode == 125 and reason in result.stderr
    assert precious.read_text() == "text"
    observed(account, "true")
