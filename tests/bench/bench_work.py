"""What a jail adds to a developer's heavier commands, with bubblewrap beside it.

Each command runs bare, in a jail under `coding`, and under bubblewrap with the home writable and the network shared.
They take turns, and the figures are medians of the whole command's time, the launch included. The workspace is on
tmpfs, so that no disk hides the cost. What a round leaves is removed outside the timing.

- `npm ci` has an empty cache, and fetches packages of ten files over TLS from a mock registry, which shares the
  machine's processors. Every tenth package has a command, which npm links and makes executable.
- `git checkout` goes from an empty branch to one with all the files, of which every tenth is executable.
- The database suite starts PostgreSQL on loopback. Each test is a new connection with a transaction of pgbench.
"""

import base64
import hashlib
import json
import random
from pathlib import Path

from harness import lived_in
from harness.account import Account
from harness.authority import CA_FILE
from harness.figures import figure, heading, seconds, side_by_side
from harness.internet import Internet
from harness.machine import private_machine
from harness.registries import tar

REGISTRY = "registry.npmjs.org"

DATABASE_SUITE = """
pg_ctl -s -w -D data -l log -o '-k "" -c listen_addresses=127.0.0.1 -c fsync=off' start
pgbench -h 127.0.0.1 --connect --transactions {tests} postgres
pg_ctl -s -D data stop
"""


def compare(account, label, rounds, script, reset, *flags):
    command = ["bash", "-ec", script]
    bubblewrap = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp",
                  "--bind", account.home, account.home, "--unshare-all", "--share-net", "--die-with-parent"]

    def timed(argv):
        def measure():
            account.run(reset, status=0)
            return seconds(lambda: account.run(argv, status=0, timeout=900))
        return measure

    times = side_by_side(rounds, bare=timed(command), bubblewrap=timed([*bubblewrap, *command]),
                         jailed=timed(account.agentjail_argv(*flags, "--", *command)))
    heading(label)
    figure("bare", times["bare"], "s")
    figure("bubblewrap / bare", times["bubblewrap"] / times["bare"])
    figure("jailed / bare", times["jailed"] / times["bare"], at_most=1.05)


def make_package(number):
    """Its entry in the lock file, and its archive."""
    chance, name = random.Random(number), f"package-{number}"
    about = {"version": "1.0.0", **({"bin": {name: "lib/0.js"}} if number % 10 == 0 else {})}
    archive = tar({"package/package.json": json.dumps({"name": name, **about}),
                   **{f"package/lib/{file}.js": f"// {chance.randbytes(1000).hex()}\n" for file in range(9)}})
    return about | {"resolved": f"https://{REGISTRY}/{name}/-/{name}-1.0.0.tgz",
                    "integrity": "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()}, archive


def npm_ci(account, internet, count, rounds):
    packages = {f"package-{number}": make_package(number) for number in range(count)}
    internet.https(REGISTRY, lambda request: packages[request.path.split("/")[1]][1])
    project = {"name": "app", "dependencies": dict.fromkeys(packages, "1.0.0")}
    entries = {f"node_modules/{name}": entry for name, (entry, _) in packages.items()}
    account.write("package.json", json.dumps(project))
    account.write("package-lock.json", json.dumps({"lockfileVersion": 3, "packages": {"": project, **entries}}))
    lived_in.install_toolchains(account)
    account.env["NODE_EXTRA_CA_CERTS"] = CA_FILE
    compare(account, f"npm ci of {count:,} packages", rounds,
            f"npm ci --cache cache --no-audit --no-update-notifier; test -e node_modules/package-{count - 1}/lib/8.js",
            "rm -rf cache node_modules")


def git_checkout(account, _, count, rounds):
    account.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n[gc]\nauto = 0\n")
    account.run("git init -qb empty && git commit -q --allow-empty -m Start && git checkout -qb full", status=0)
    chance = random.Random(count)
    for number in range(count):
        account.write(f"{number // 1000}/{number // 20}/{number}.c", chance.randbytes(chance.randrange(2000)).hex(),
                      0o644 if number % 10 else 0o755)
    account.run("git add . && git commit -qm Fill && git repack -qad --window 0", status=0)
    compare(account, f"git checkout of {count:,} files", rounds, "git checkout -q full; test -x 0/0/0.c",
            "git checkout -q empty")


def database_suite(account, _, count, rounds):
    account.env["PATH"] += f":{max(Path('/usr/lib/postgresql').glob('*/bin'))}"
    account.run("""set -e; initdb --no-sync --auth trust clean; pg_ctl -w -D clean -l log -o "-k $PWD" start
                   pgbench -h $PWD --initialize postgres; pg_ctl -D clean stop""", status=0)
    compare(account, f"A suite of {count:,} tests with PostgreSQL", rounds, DATABASE_SUITE.format(tests=count),
            "rm -rf data; cp -a clean data", "-p", "ipc")


def main():
    with private_machine() as scratch:
        for work, count, turns in (npm_ci, 500, 9), (git_checkout, 10000, 21), (database_suite, 300, 21):
            for size, rounds in (count, turns), (10 * count, 3):
                with Internet(scratch) as internet, Account(scratch) as account, account.on_tmpfs(account.workspace):
                    work(account, internet, size, rounds)


if __name__ == "__main__":
    main()
