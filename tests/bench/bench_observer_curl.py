"""What --observe adds to short TLS clients, each of which has to be probed before its first byte.

One observed jail and one unobserved jail each run all the curls, one after another. They take turns every 20,
so that drift touches both alike, and the figures are the sums. Most of an ordinary curl's time goes into reading
the system's certificates, so it is also measured without that.
"""

import time

from harness.account import Account, read_events
from harness.figures import figure, heading, seconds
from harness.internet import Internet
from harness.machine import private_machine, wait_until
from harness.observer import Observer

TURN = 20


def take_turn(jail):
    print(file=jail.stdin, flush=True)
    assert jail.stdout.readline(), jail.stderr.read()


def compare(account, observer, count, curl, at_most=None):
    heading(f"{count:,} runs of `{curl}`, each with one HTTPS request")
    script = f"set -e; while read; do for i in {{1..{TURN}}}; do {curl} https://bench.test/; done; echo; done"
    record = account.base / f"record-{count}"
    jails = [account.start_jail(script, "--allow-host", "bench.test", *flags, stdin=-1)
             for flags in ([], ["--observe", "--record", record])]
    wait_until(observer.workers, "the observed run to start")
    time.sleep(0.5)
    idle_probes = observer.probes()
    turns = [[seconds(lambda: take_turn(jail)) for jail in jails] for _ in range(count // TURN)]
    gone = seconds(lambda: wait_until(lambda: observer.probes() == idle_probes, "the clients' probes to go"))
    for jail in jails:
        jail.communicate("")
    all_gone = seconds(lambda: wait_until(lambda: observer.probes() == 0, "the run's programs to go"))

    plain, observed = map(sum, zip(*turns))
    figure("in a jail", plain, "s")
    figure("with --observe", observed, "s")
    figure("cost", (observed / plain - 1) * 100, "%", at_most=at_most)
    figure("added to each", (observed - plain) / count * 1000, "ms")
    figure("requests recorded", len(read_events(record, type="http", status=200)), at_least=count)
    figure("from the last curl until its probes are gone", gone, "s", at_most=1)
    figure("from the run's end until nothing is attached", all_gone, "s", at_most=1)


def main():
    with private_machine() as scratch, Internet(scratch) as internet, Observer(scratch) as observer:
        internet.https("bench.test", lambda request: "small")
        with observer.in_use(), Account(scratch) as account:
            compare(account, observer, 1000, "curl -sS", at_most=5)
            compare(account, observer, 300, "curl -sS --insecure")


if __name__ == "__main__":
    main()
