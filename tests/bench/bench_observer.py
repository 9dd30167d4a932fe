"""How fast an observed run starts, how much it can capture, and how the observer scales.

Times are medians of runs that take turns. The download is by Python from a server on this machine, so client,
server and worker share the processors; what is missing is the difference from the stored bodies' sizes.
"""

import os
import shutil
import sys

from harness.account import Account, read_events
from harness.figures import figure, heading, side_by_side
from harness.internet import Internet
from harness.machine import private_machine, wait_until
from harness.observer import Observer, status_of

HOST = ["--allow-host", "bench.test"]
MEGABYTE = 1_000_000


def start(account, internet, observer):
    heading("Starting and ending a run")

    def timed(flags=""):
        """By the shell's clock: it takes the harness longer than this to enter the account."""
        script = f"sleep 0.1; began=$EPOCHREALTIME; agentjail {flags} -- true && echo $began $EPOCHREALTIME"
        began, ended = map(float, account.run(script, status=0).stdout.split())
        return ended - began

    times = side_by_side(41, plain=timed, observed=lambda: timed("--observe"))
    figure("added by --observe", (times["observed"] - times["plain"]) * 1000, "ms")


def throughput(account, internet, observer):
    heading("Downloading 600 MB over TLS, with the bodies stored")
    paced = """import http.client, sys, time
connection, rate, got, began = http.client.HTTPSConnection("bench.test"), float(sys.argv[1]), 0, time.monotonic()
for _ in range(60):
    connection.request("GET", "/large")
    response = connection.getresponse()
    while data := response.read(1 << 20):
        got += len(data)
        time.sleep(max(0, began + got / rate - time.monotonic()))
print(got / (time.monotonic() - began))
"""
    for label, rate, target in (("paced", 105 * MEGABYTE, 100), ("unpaced", "inf", None)):
        reached = float(account.jail(["python3", "-c", paced, rate], *HOST, "--observe", status=0).stdout)
        stored = sum(file.stat().st_size for file in account.last_run().glob("bodies/*"))
        figure(f"{label}: rate", reached / MEGABYTE, "MB/s", at_least=target)
        figure(f"{label}: missing from the record", 600 - stored / MEGABYTE, "MB", at_most=0 if target else None)
        shutil.rmtree(account.last_run())


def many_runs(account, internet, observer):
    heading("50 runs at once")
    jails = [account.start_jail(f"curl -sS -o /dev/null https://bench.test/{n}; echo; read; exit 0", *HOST,
                                "--observe", "--record", account.base / f"run-{n}", stdin=-1) for n in range(50)]
    for jail in jails:
        assert jail.stdout.readline(), jail.stderr.read()
    core = int(status_of(observer.pid)["VmRSS"].split()[0])
    worker = max(int(status_of(pid)["RssAnon"].split()[0]) for pid in observer.workers())
    for jail in jails:
        jail.communicate("")
    apart = sum([event["path"] for event in read_events(account.base / f"run-{n}", type="http")] == [f"/{n}"]
                for n in range(50))
    figure("records with their own request and no other", apart, at_least=50)
    figure("the core's resident memory", core / 1024, "MiB", at_most=50)
    figure("the largest worker's own memory", worker / 1024, "MiB")


def bystander(account, internet, observer):
    """The hook leaves getppid at its first test, so that row shows what the kernel's tracepoint itself costs."""
    calls = 1_000_000

    def call_often(command):
        before = sum(os.times()[2:4])
        account.run(command, status=0)
        return (sum(os.times()[2:4]) - before) / calls * 1e9

    def while_idle(command):
        wait_until(lambda: observer.probes() == 0, "the programs to be detached")
        return call_often(command)

    def during_a_run(command):
        jail = account.start_jail("echo; read; exit 0", "--observe", stdin=-1)
        jail.stdout.readline()
        try:
            return call_often(command)
        finally:
            jail.communicate("")

    heading("A system call outside every jail, in CPU time")
    for name, command in (("read and write", f"dd if=/dev/zero of=/dev/null bs=1 count={calls // 2}"),
                          ("getppid", f"perl -e 'getppid for 1..{calls}'")):
        times = side_by_side(7, idle=lambda: while_idle(command), busy=lambda: during_a_run(command))
        figure(f"{name}: with no observed run", times["idle"], "ns")
        figure(f"{name}: added while there is one", times["busy"] - times["idle"], "ns")


PARTS = [start, throughput, many_runs, bystander]


def main(wanted):
    large = bytes(10 * MEGABYTE)
    with private_machine() as scratch, Internet(scratch) as internet, Observer(scratch) as observer:
        internet.https("bench.test", lambda request: large if request.path == "/large" else "small")
        for part in PARTS:
            if not wanted or part.__name__ in wanted:
                with observer.in_use(), Account(scratch) as account:
                    part(account, internet, observer)


if __name__ == "__main__":
    main(sys.argv[1:])
