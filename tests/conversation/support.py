"""A jail that stays open, and runs what it is told."""

import json
import shlex

from harness.machine import wait_until

END = "-- end, status"


class Shell:
    def __init__(self, account, *flags, **options):
        self.account = account
        self.process = account.start_jail(["bash"], *flags, stdin=-1, **options)
        self.run_id = self.run("echo $AGENTJAIL_RUN").strip()

    def run(self, script):
        """Returns what the script printed, and leaves its status in self.status."""
        self.process.stdin.write(f"bash -c {shlex.quote(script)} </dev/null 2>&1; echo {END} $?\n")
        self.process.stdin.flush()
        output = ""
        while END not in output:
            line = self.process.stdout.readline()
            assert line, self.process.stderr.read()
            output += line
        output, _, status = output.partition(END)
        self.status = int(status)
        return output

    def reaches(self, host):
        return self.run(f"curl -sS https://{host}/") == "ok\n"

    def end(self):
        """Returns what agentjail said."""
        return self.process.communicate(timeout=120)[1]


def waiting(account):
    listed = json.loads(account.agentjail("allow", "--json", status=0).stdout)["waiting"]
    return [question.get("host") or question["path"] for question in listed]


def await_queue(account, *subjects):
    wait_until(lambda: waiting(account) == list(subjects), f"the queue to be {subjects}")


def reaches(account, host, *flags, **options):
    result = account.jail(f"echo started; curl -sS https://{host}/", *flags, **options)
    assert result.stdout.startswith("started"), result.stderr
    return result.stdout == "started\nok\n"
