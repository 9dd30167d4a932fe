"""A user with a scratch home, a workspace and a delegated cgroup, who runs commands in and out of jails."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from harness.machine import BIN, PATIENCE, USERS, cgroup_root, remove_cgroup, sh


def read_events(run_folder, **wanted):
    """The events of a run whose fields equal `wanted`, in order of time."""
    lines = (Path(run_folder) / "events.jsonl").read_text(encoding="utf-8").split("\n")[:-1]
    events = sorted(map(json.loads, lines), key=lambda event: event["time"])
    return [event for event in events if all(event.get(key) == value for key, value in wanted.items())]


def words(command):
    """A string is a shell script; anything else is an argument list."""
    return ["bash", "-c", command] if isinstance(command, str) else [str(word) for word in command]


class Account:
    # Variables that every account has, such as where the observer is.
    shared_env = {}

    def __init__(self, scratch, user="jail-user", host=None):
        """`host` is a stricter host for tests/programs/imitate.c to imitate around each jail."""
        self.user, self.uid, self.groups = user, USERS[user], []
        self.host = host or os.environ.get("AGENTJAIL_TEST_HOST")
        self.base = Path(tempfile.mkdtemp(dir=scratch))
        self.base.chmod(0o755)
        os.chown(self.base, self.uid, self.uid)
        self.home = self.mkdir(self.base / "home")
        self.workspace = self.mkdir(self.home / "project")
        self.runs = self.home / ".local/state/agentjail/runs"
        self.env = {"HOME": str(self.home), "USER": user, "LANG": "C.UTF-8",
                    "PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin"}
        self.cgroup = Path(tempfile.mkdtemp(prefix="agentjail-test-", dir=cgroup_root()))
        self.cgroup.chmod(0o755)
        for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
            os.chown(self.cgroup / name, self.uid, self.uid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Ends everything that the account started."""
        remove_cgroup(self.cgroup)
        shutil.rmtree(self.base, ignore_errors=True)

    @property
    def has_mounts(self):
        return self.host is None

    def path(self, name):
        """'~/x' is in the home; any other relative name is in the workspace."""
        name = str(name)
        return self.home / name[2:] if name.startswith("~/") else self.workspace / name

    def mkdir(self, name):
        folder = name if isinstance(name, Path) else self.path(name)
        if not folder.exists():
            self.mkdir(folder.parent)
            folder.mkdir()
            os.chown(folder, self.uid, self.uid)
        return folder

    def write(self, name, content, mode=0o644):
        file = self.path(name)
        self.mkdir(file.parent)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chown(file, self.uid, self.uid)
        file.chmod(mode)
        return file

    @contextlib.contextmanager
    def on_tmpfs(self, folder):
        sh("mount", "-t", "tmpfs", "-o", f"uid={self.uid},gid={self.uid},mode=755", "none", folder)
        try:
            yield
        finally:
            sh("umount", "--lazy", folder)

    def become(self):
        """For a forked child: joins the account's cgroup and takes its ids."""
        (self.cgroup / "cgroup.procs").write_text("0")
        # Ignored if the tests were started in the background, and then a shell cannot trap them.
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.setgroups(self.groups)
        os.setgid(self.uid)
        os.setuid(self.uid)

    def start(self, command, env=None, cwd=None, **options):
        """Starts a command unconfined, with only the account's variables. None in `env` unsets one."""
        wanted = {**self.shared_env, **self.env, **(env or {})}
        variables = {name: str(value) for name, value in wanted.items() if value is not None}
        defaults = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                        encoding="utf-8", errors="backslashreplace", start_new_session=True)
        return subprocess.Popen(words(command), env=variables, cwd=cwd or self.workspace,
                                preexec_fn=self.become, **{**defaults, **options})

    def run(self, command, status=None, input=None, timeout=180, **options):
        """Runs a command unconfined to its end, and checks its exit status if `status` is given."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.start(command, **options)
        stdout, stderr = process.communicate(input, timeout * PATIENCE)
        result = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        assert status in (None, result.returncode), f"{result.args}: {result.returncode}\n{stdout}\n{stderr}"
        return result

    def agentjail_argv(self, *arguments):
        return [*(["imitate", self.host] if self.host else []), "agentjail", *map(str, arguments)]

    def agentjail(self, *arguments, **options):
        return self.run(self.agentjail_argv(*arguments), **options)

    def jail(self, command, *flags, **options):
        """Like run(), in a jail: account.jail("make", "-p", "offline", status=0)."""
        return self.agentjail(*flags, "--", *words(command), **options)

    def start_jail(self, command, *flags, **options):
        return self.start(self.agentjail_argv(*flags, "--", *words(command)), **options)

    def last_run(self):
        return max(self.runs.iterdir(), key=lambda folder: read_events(folder)[0]["time"])

    def events(self, **wanted):
        return read_events(self.last_run(), **wanted)
