"""What it costs to start a jail, beside bubblewrap; and to compile this project in one, beside bare.

Launches take turns in batches, and the figures are medians. The lived-in home is that of the tests, with the
folders of a desktop and twenty other projects beside the workspace. The hidden paths are files of the workspace, ten
to a folder, named by one pattern. For the compile, a bare shell and a jailed one take turns
at each of the build's commands, so that drift touches both alike, and the figures are the sums.
"""

import json
import subprocess

from harness import authority, lived_in
from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.machine import SOURCE, private_machine, sh

LAUNCH_ROUNDS = 30
HIDDEN_ROUNDS = 5
COMPILE_ROUNDS = 3


def launch_seconds(account, command, runs=40):
    """The median of a batch. hyperfine starts the command itself, so Python's overhead stays out."""
    account.run(["hyperfine", "-N", "--warmup", 3, "--runs", runs, "--export-json", account.base / "times.json",
                 command], status=0)
    return json.loads((account.base / "times.json").read_text())["results"][0]["median"]


def launch(account, home="a clean home", target=0.7):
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
    heading(f"Starting /bin/true in a git repository in {home}, with every layer on")
    for name, value in times.items():
        figure(name, value * 1000, "ms")
    figure("agentjail / bubblewrap", times["agentjail"] / times["bubblewrap"], at_most=target)


def launch_lived_in(account):
    authority.trusted_key(account.base.parent)
    lived_in.write_settings(account)
    lived_in.install_toolchains(account)
    for name in "Desktop Downloads Music Pictures Public Templates Videos".split():
        account.mkdir(f"~/{name}")
    for number in range(20):
        account.mkdir(f"~/src/project-{number}")
    account.workspace = account.mkdir("~/src/app")
    launch(account, "a lived-in home", None)


def launch_hiding(account):
    account.run("git init -q", status=0)
    commands = {0: "agentjail -- /bin/true"}
    for count in 300, 3000:
        for number in range(count):
            account.write(f"{count}/{number // 10}/{number}.secret", "")
        profile = account.write(f"~/{count}.ini", f"[fs]\nhide = $WORKSPACE/{count}/*/*.secret\n")
        commands[count] = f"agentjail -p coding -p {profile} -- /bin/true"
    times = side_by_side(HIDDEN_ROUNDS, **{
        str(count): lambda command=command: launch_seconds(account, command, 7) for count, command in commands.items()})
    heading("Starting /bin/true with hidden paths")
    for count, value in times.items():
        figure(f"{count} paths", value * 1000, "ms")
    figure("added by 3,000 / added by 300", (times["3000"] - times["0"]) / (times["300"] - times["0"]), at_most=12)


def launch_with_packages(account):
    """1,000 packages of 40 files of 8 kB, linked to a store."""
    for number in range(40_000):
        account.write(f"~/store/{number // 40}/{number // 10}/{number}.js", "x" * 8000)
    account.run("git init -q; sync", status=0)
    times = {"with no packages": launch_seconds(account, "agentjail -- /bin/true"),
             "cp -a of the store": seconds(lambda: account.run("cp -a ~/store ~/copy", status=0))}
    account.run("cp -al ~/store node_modules; sync", status=0)
    times["the first, which copies"] = seconds(lambda: account.jail(["/bin/true"], status=0))
    account.run("sync; touch node_modules/0", status=0)
    times["after an install, which searches"] = seconds(lambda: account.jail(["/bin/true"], status=0))
    times["later"] = launch_seconds(account, "agentjail -- /bin/true")
    heading("Starting /bin/true beside 40,000 hard links to a package store")
    for name, value in times.items():
        figure(name, value * 1000, "ms")
    figure("the first / cp -a", times["the first, which copies"] / times["cp -a of the store"])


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
        for benchmark in (launch, launch_lived_in, launch_hiding, launch_with_packages, compile_project):
            with Account(scratch) as user:
                benchmark(user)
