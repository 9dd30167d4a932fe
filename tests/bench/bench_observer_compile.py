"""What --observe adds to a compile: many short processes, and many files.

A jail configures this project and builds its launcher from nothing. Observed and unobserved builds take turns,
and the figures are their medians.
"""

import shutil

from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.machine import SOURCE, private_machine
from harness.observer import Observer

BUILD = "rm -rf build; CC=cc meson setup build source && ninja -C build launcher/agentjail"


def main():
    with private_machine() as scratch, Observer(scratch) as observer, observer.in_use(), Account(scratch) as account:
        def timed(*flags):
            return seconds(lambda: account.jail(BUILD, *flags, status=0, timeout=900))

        heading("Configuring this project, and compiling its launcher")
        shutil.copytree(SOURCE, account.path("source"), ignore=shutil.ignore_patterns("build", ".git"))
        times = side_by_side(7, plain=timed, observed=lambda: timed("--observe"))
        assert account.events(type="exec", comm="cc1") and not account.events(type="gap")
        figure("in a jail", times["plain"], "s")
        figure("with --observe", times["observed"], "s")
        figure("cost", (times["observed"] / times["plain"] - 1) * 100, "%", at_most=2)


if __name__ == "__main__":
    main()
