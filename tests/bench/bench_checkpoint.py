"""What a checkpoint costs, beside `cp -a` and `git status`; and what watched files cost, beside `find`.

A checkpoint's time is how much later the command starts than with --no-checkpoint. The figures are medians.
"""

import os
import random
import time

from checkpoint.support import size_of, store_of
from harness.account import Account
from harness.figures import figure, heading, side_by_side
from harness.machine import private_machine, sh
from launcher.checks import GIT_CONFIG


def fill(account, top, count, per_folder, size):
    chance = random.Random(count)
    for first in range(0, count, per_folder):
        folder = account.path(top) / str(first // 1000) / str(first)
        folder.mkdir(parents=True)
        for number in range(per_folder):
            (folder / f"{number}.md").write_text(chance.randbytes(chance.randrange(size)).hex())
    sh("chown", "-R", f"{account.uid}:{account.uid}", account.home)


def measure(account, command):
    """The seconds to the command's first output and to its end, and the most memory that one process had."""
    process = account.start(["sh", "-c", 'echo; read _; exec /usr/bin/time -f %M "$@"', "-", *command], stdin=-1)
    process.stdout.readline()
    started = time.perf_counter()
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    first = time.perf_counter() - started
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return first, time.perf_counter() - started, int(errors.split()[-1]) / 1024


def jailed(account, *flags):
    return measure(account, ["agentjail", *flags, "--", "echo"])


def checkpoints(account, count):
    account.write("~/.gitconfig", GIT_CONFIG + "[core]\n\tcompression = 0\n[gc]\n\tauto = 0\n")
    fill(account, "src", count, 20, 2000)
    # Straight into one pack, as after a clone.
    account.run("git init -q && git -c core.bigFileThreshold=0 add . && git commit -qm all && git gc -q; sync",
                status=0)
    peaks = []

    def first_checkpoint():
        sh("rm", "-rf", account.runs.parent / "checkpoints")
        start, _, peak = jailed(account, "--checkpoint")
        peaks.append(peak)
        return start

    def copy():
        return measure(account, ["cp", "-a", ".", account.home / f"copy-{time.monotonic()}"])[1]

    rounds = 3 if count <= 10_000 else 1
    first = side_by_side(rounds, checkpoint=first_checkpoint, copy=copy)
    os.sync()
    size = size_of(store_of(account))
    peaks.append(jailed(account, "--checkpoint")[2])
    growth = size_of(store_of(account)) - size
    later = side_by_side(7, start=lambda: jailed(account, "--checkpoint")[0], bare_start=lambda: jailed(account)[0],
                         whole=lambda: jailed(account, "--checkpoint")[1], bare_whole=lambda: jailed(account)[1],
                         status=lambda: measure(account, ["git", "status", "--short"])[1])
    heading(f"Checkpoints of a repository with {count:,} files")
    figure("the first", first["checkpoint"] - later["bare_start"], "s")
    figure("the first / cp -a", (first["checkpoint"] - later["bare_start"]) / first["copy"], at_most=1.5)
    figure("a later one", (later["start"] - later["bare_start"]) * 1000, "ms")
    figure("a later one / git status", (later["start"] - later["bare_start"]) / later["status"], at_most=2)
    figure("the same with the look at exit", (later["whole"] - later["bare_whole"]) / later["status"])
    figure("memory", max(peaks), "MiB", at_most=100)
    figure("what an unchanged tree adds to the store", 100 * growth / size, "%", at_most=1)


def watched_files(account, count):
    flags = ("--agent", "claude", "--no-checkpoint")
    account.mkdir("~/.claude/skills")
    fill(account, "~/many", count, 5, 1000)

    def launch(has_many):
        here, there = account.path("~/many"), account.path("~/.claude/skills/many")
        if has_many:
            here.rename(there)
        result = jailed(account, *flags)
        if has_many:
            there.rename(here)
        return result

    times = side_by_side(7, many=lambda: launch(True)[1], none=lambda: launch(False)[1],
                         find=lambda: measure(account, ["find", account.path("~/many"), "-size", "+1G"])[1])
    heading(f"A launch with {count:,} watched files")
    figure("added / one walk by find -size", (times["many"] - times["none"]) / times["find"], at_most=2.5)
    figure("memory", launch(True)[2], "MiB", at_most=20)


def submodules(account, count):
    account.write("~/.gitconfig", GIT_CONFIG)
    account.run(f"""git init -q; git init -q --bare ~/model; mkdir .git/modules
        for n in $(seq {count}); do mkdir m$n; echo gitdir: ../.git/modules/m$n >m$n/.git
        cp -r ~/model .git/modules/m$n
        printf '160000 %040d 0\\tm%d\\n' 1 $n; done | git update-index --index-info""", status=0)
    heading(f"A launch with {count:,} submodules")
    figure("in all", side_by_side(7, launch=lambda: jailed(account)[1])["launch"] * 1000, "ms")


if __name__ == "__main__":
    with private_machine() as scratch:
        for benchmark, counts in ((checkpoints, (10_000, 100_000)), (watched_files, (5_000, 50_000)),
                                  (submodules, (100, 1000))):
            for each in counts:
                with Account(scratch) as user:
                    benchmark(user, each)
