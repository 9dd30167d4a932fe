"""What it costs to start a jail, beside bubblewrap; and to compile this project in one, beside bare.

Launches take turns in batches, and the figures are medians. For the compile, a bare shell and a jailed one take
turns at each of the build's commands, so that drift touches both alike, and the figures are the sums.
"""

import json
import subprocess

from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.machine import SOURCE, private_machine, sh

LAUNCH_ROUNDS = 60
COMPILE_ROUNDS = 3


def launch_seconds(account, command):
    """The median of a batch. hyperfine starts the command itself, so Python's overhead stays out."""
    account.run(["hyperfine", "-N", "--warmup", 3, "--runs", 40, "--export-json", "../times.json", command],
                status=0)
    return json.loads(account.path("~/times.json").read_text())["results"][0]["median"]


def launch(account):
    account.run("git init -q && agentjail --require landlock,seccomp,gate,cgroup,mounts -- true", status=0)
    folder = account.workspace
    commands = {
        "bare": "/bin/true",
        "agentjail": "agentjail -- /bin/true",
        "bubblewrap": f"bwrap --ro-bind / / --dev /dev --proc /proc --bind {folder} {folder} --unshare-all "
                      "--die-with-parent /bin/true",
    }
    times = side_by_side(LAUNCH_ROUNDS, **{
        name: lambda command=command: launch_seconds(account, command) for name, command in commands.items()})
    heading("Starting /bin/true in a git repository, with every layer on")
    for name, value in times.items():
        figure(name, value * 1000, "ms")
    figure("agentjail / bubblewrap", times["agentjail"] / times["bubblewrap"], at_most=0.75)


def compile_project(account):
    for name in sh("git", "-C", SOURCE, "ls-files").splitlines():
        account.write(name, (SOURCE / name).read_bytes(), (SOURCE / name).stat().st_mode & 0o777)
    account.run("CC=cc meson setup build -Dobserver=disabled -Dreport=disabled", status=0)
    steps = account.run("ninja -C build -t commands launcher/agentjail", status=0).stdout.splitlines()
    account.run("ninja -C build launcher/agentjail", status=0)
    script = 'cd build; while read -r step; do sh -c "$step" >&2 || exit; echo; done'
    shells = {"bare": account.start(script, stdin=subprocess.PIPE),
              "jailed": account.start_jail(script, stdin=subprocess.PIPE)}

    def take(shell, step):
        print(step, file=shell.stdin, flush=True)
        assert shell.stdout.readline(), shell.stderr.read()

    times = dict.fromkeys(shells, 0)
    for turn, step in enumerate(steps * COMPILE_ROUNDS):
        for name in sorted(shells, reverse=turn % 2):
            times[name] += seconds(lambda: take(shells[name], step)) / COMPILE_ROUNDS
    for shell in shells.values():
        shell.communicate("")
    heading(f"Compiling the launcher, in {len(steps)} steps")
    for name, value in times.items():
        figure(name, value, "s")
    figure("jailed / bare", times["jailed"] / times["bare"], at_most=1.02)


if __name__ == "__main__":
    with private_machine() as scratch:
        for benchmark in (launch, compile_project):
            with Account(scratch) as user:
                benchmark(user)
