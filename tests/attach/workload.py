"""Workloads that run before the observer does, and the observer's commands for them."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness.account import PATIENCE, read_events
from harness.machine import BIN, USERS, cgroup_root, remove_cgroup, sh, wait_until

OBSERVER = BIN / "agentjail-observer"
AGENT = Path(__file__).with_name("agent.py")
LIBSSL = Path(f"/usr/lib/{os.uname().machine}-linux-gnu/libssl.so.3")
KEY = "made-up-key-7f3a9c1e5b"

# As a runtime would: an overlay on the machine's root, with copies of what is to be the container's own.
ENTER_CONTAINER = """
set -e
cd "$1"; libssl=$2; shift 2
mount -t tmpfs none .
mkdir upper work root
mount -t overlay -o lowerdir=/,upperdir=upper,workdir=work none root
cd root
mkdir -p old app srv/secrets home/agent private
cp "$libssl" private/
cp --remove-destination /etc/resolv.conf etc/
cp /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/
echo hush > srv/secrets/token
mount -t proc proc proc
mount --rbind /dev dev
mount -t tmpfs none tmp
pivot_root . old
umount -l /old
cd /app
exec env -i PATH=/usr/bin HOME=/home/agent LD_LIBRARY_PATH=/private ACME_TOKEN=$ACME_TOKEN "$@"
"""


def observer(*arguments, status=0, **options):
    result = subprocess.run([OBSERVER, *map(str, arguments)], env={}, capture_output=True, text=True,
                            timeout=120 * PATIENCE, **options)
    assert result.returncode == status, result.stderr
    return result


class Agent:
    """A Python process in a cgroup, which runs what it is sent. See agent.py."""

    def __init__(self, cgroup, wrapper=(), user="jail-user", env=None, cwd="/"):
        def join():
            (cgroup / "cgroup.procs").write_text("0")
            if not wrapper:
                os.setgroups([])
                os.setgid(USERS[user])
                os.setuid(USERS[user])

        self.cgroup = cgroup
        self.process = subprocess.Popen(
            [*wrapper, "/usr/bin/python3", "-S", "-c", AGENT.read_text()], preexec_fn=join, cwd=cwd, text=True,
            env={"PATH": "/usr/sbin:/usr/bin", "ACME_TOKEN": KEY, **(env or {})}, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE)
        assert self("1 + 1") == 2
        self.pid = int(sh("pgrep", "-P", self.process.pid)) if wrapper else self.process.pid

    def __call__(self, expression):
        """The value, or the name of the error."""
        print(json.dumps(expression), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


class Attachment:
    def __init__(self, folder, *arguments):
        self.record, self.log = folder / "record", folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen([OBSERVER, "attach", "--record", self.record, *map(str, arguments)],
                                            env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_attached(self):
        def is_attached():
            assert self.process.poll() is None, self.log.read_text()
            return "attached to" in self.log.read_text()
        wait_until(is_attached, "the observer to attach", 60 * PATIENCE)
        return self

    def events(self, **wanted):
        return read_events(self.record, **wanted)

    def event(self, **wanted):
        """The first such, once it is there."""
        return wait_until(lambda: self.events(**wanted), f"an event with {wanted}", 15 * PATIENCE)[0]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60 * PATIENCE) == 0, self.log.read_text()


class Site:
    """One test's cgroups, workloads and observers. It has its own /run and /sys/fs/bpf, so it meets no
    other observer's state, and its rules end with it."""

    def __init__(self, scratch):
        self.stack = contextlib.ExitStack()
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.folder.chmod(0o755)
        self.mount("tmpfs", "/run")
        self.mount("bpf", "/sys/fs/bpf")
        self.top = Path(tempfile.mkdtemp(prefix="agentjail-test-", dir=cgroup_root()))
        self.stack.callback(remove_cgroup, self.top)
        self.uplinks = 0
        self.pins = Path("/sys/fs/bpf/agentjail")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()
        shutil.rmtree(self.folder)

    def mount(self, kind, target):
        sh("mount", "-t", kind, "none", target)
        self.stack.callback(subprocess.run, ["umount", "--lazy", target], stderr=subprocess.DEVNULL)

    def cgroup(self, name):
        (self.top / name).mkdir(parents=True, exist_ok=True)
        return self.top / name

    def _end_with_test(self, process):
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)

    def agent(self, name="workload", **options):
        agent = Agent(self.cgroup(name), **options)
        self._end_with_test(agent.process)
        return agent

    def container(self, internet, parent="."):
        """An agent in its own mount, pid and network namespaces, on an overlay root, in a cgroup that is
        named as Docker would. Its resolver is the returned agent's `resolver`."""
        identity, root = secrets.token_hex(32), Path(tempfile.mkdtemp(dir=self.folder))
        agent = self.agent(f"{parent}/docker-{identity}.scope", wrapper=[
            "unshare", "--mount", "--pid", "--net", "--fork", "--kill-child", "bash", "-c", ENTER_CONTAINER,
            "-", root, LIBSSL])
        agent.id, agent.root, agent.resolver = identity, Path(f"/proc/{agent.pid}/root"), "203.0.113.53"
        self._connect(agent, internet)
        return agent

    def _connect(self, agent, internet):
        self.uplinks += 1
        link = f"box{self.uplinks}"
        far, near = (f"198.51.100.{4 * self.uplinks + end}" for end in (1, 2))
        with internet.inside():
            sh("ip", "-batch", "-", input=f"link add {link} type veth peer name eth0 netns {agent.pid}\n"
               f"address add {far}/30 dev {link}\nlink set {link} up\n")
        sh("nsenter", "-t", agent.pid, "-n", "ip", "-batch", "-",
           input=f"link set lo up\naddress add {near}/30 dev eth0\nlink set eth0 up\nroute add default via {far}\n")
        if self.uplinks == 1:
            internet.udp(agent.resolver, 53, internet.answer_query)
        (agent.root / "etc/resolv.conf").write_text(f"nameserver {agent.resolver}\n")
        agent.address = near

    def profile(self, text):
        with tempfile.NamedTemporaryFile("w", suffix=".ini", dir=self.folder, delete=False) as file:
            file.write(text)
        return file.name

    def attach(self, *arguments):
        attachment = Attachment(Path(tempfile.mkdtemp(dir=self.folder)), *arguments)
        self._end_with_test(attachment.process)
        return attachment.wait_until_attached()

    def refused(self, *arguments, **options):
        """Why the observer does not start. It leaves no record and no rules."""
        record = Path(tempfile.mkdtemp(dir=self.folder))
        pins = set(Path("/sys/fs/bpf").glob("agentjail/*"))
        message = observer("attach", "--record", record, *arguments, status=125, **options).stderr
        assert not list(record.iterdir()) and set(Path("/sys/fs/bpf").glob("agentjail/*")) == pins
        return message


def name_of(cgroup):
    return f"/{cgroup.relative_to(cgroup_root())}"


def listed():
    """The rows of `list`, by cgroup."""
    return {row.split()[-1]: row.split()[:-1] for row in observer("list").stdout.splitlines()[1:]}
