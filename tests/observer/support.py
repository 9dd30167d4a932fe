"""What the observer's tests share."""

import os
import textwrap
from pathlib import Path

from harness.account import PATIENCE, read_events
from harness.machine import wait_until

REGISTRANT = (Path(__file__).parent / "registrant.py").read_text()
# Before ABI 4, Landlock has no rule for a single port.
NO_GATE = ["--no-gate", "--allow-port", "*"]


def python(source, *arguments):
    return ["/usr/bin/python3", "-c", textwrap.dedent(source), *map(str, arguments)]


def registrant(source, *arguments):
    """A command that runs `source` with the names of registrant.py."""
    return python(REGISTRANT + "import sys\n" + textwrap.dedent(source), *arguments)


def only(items):
    assert len(items) == 1, items
    return items[0]


def observed(account, command, *flags, **options):
    return account.jail(command, "--observe", *flags, **{"status": 0, **options})


class Stepped:
    """An observed jail whose shell runs one script after another, as the test says."""

    def __init__(self, account, observer, *flags):
        earlier = observer.workers()
        self.record = account.base / f"record-{os.urandom(4).hex()}"
        self.process = account.start_jail(["bash"], "--observe", "--record", self.record, *flags, stdin=-1)
        self.pid = int(self.run("echo $$"))
        self.worker = only([worker for worker in observer.workers() if worker not in earlier])

    def run(self, script):
        """Returns what the script printed."""
        self.process.stdin.write(f"{script}\necho; echo step-done\n")
        self.process.stdin.flush()
        lines = []
        while (line := self.process.stdout.readline()) != "step-done\n":
            assert line, self.process.stderr.read()
            lines.append(line)
        return "".join(lines).strip()

    def events(self, **wanted):
        return read_events(self.record, **wanted)

    def wait_for(self, **wanted):
        return wait_until(lambda: self.events(**wanted), f"an event with {wanted}", 30 * PATIENCE)

    def end(self):
        _, errors = self.process.communicate("exit 0\n", 60 * PATIENCE)
        assert self.process.returncode == 0, errors
        return errors
