"""What an open costs without user namespaces, where the gate serves the cleaned copy of a settings file.

Two Yarn projects take turns, one of whose owners has a token in ~/.npmrc. In each, a jailed `cat` opens one empty
file many times. The figure is the difference of the medians.
"""

from harness.account import Account
from harness.figures import figure, heading, seconds, side_by_side
from harness.machine import private_machine

ROUNDS = 9
OPENS = 20000


def open_often(account):
    return seconds(lambda: account.jail(["cat", *["yarn.lock"] * OPENS], status=0))


if __name__ == "__main__":
    with private_machine() as scratch:
        with Account(scratch, host="no-userns") as plain, Account(scratch, host="no-userns") as served:
            served.write("~/.npmrc", "_authToken=made-up\n")
            plain.write("yarn.lock", "")
            served.write("yarn.lock", "")
            times = side_by_side(ROUNDS, plain=lambda: open_often(plain), served=lambda: open_often(served))
    heading("Without user namespaces, where the gate serves a copy")
    figure("added to each open for reading", (times["served"] - times["plain"]) / OPENS * 1e6, "µs")
