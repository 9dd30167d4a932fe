"""Time and peak memory of reports on records of 100,000 and 1,000,000 events, and the page of the larger.

The record repeats one turn of an observed agent, with new pids, sockets, paths and ids each time: a model
call, a tool call, processes, file changes, a download, and a refused host. A theft lies in the middle, and
each report must lead with it. Times are the median of three runs, with the record in the page cache.
The page is timed in headless Chromium.
"""

import datetime
import json
import os
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.figures import figure, heading, seconds
from harness.machine import private_machine
from report.browser import browser_in
from report.records import BEGINNING, KEY, PROGRAM, WORKSPACE, Record, write_story

SMALL, LARGE = 100_000, 1_000_000
ROUNDS = 3


class BulkRecord(Record):
    """It buffers its lines and counts them."""
    count = 0

    def add(self, kind, process=None, source="kernel", **fields):
        if self.count == 0:
            self.stream.close()
            self.stream = self.file.open("a")
        moment = BEGINNING + datetime.timedelta(milliseconds=10 * self.count)
        self.count += 1
        print(json.dumps({"time": moment.isoformat(timespec="microseconds")[:26] + "Z", "type": kind,
                          "source": source, **(process or {}), **fields}, separators=(",", ":")),
              file=self.stream)


def add_turn(record, model, number):
    record.http(model, "api.model.test", "/v1/messages", request_bytes=50_000, response_bytes=900,
                request_headers=[[f"header-{n}", "value " * 5] for n in range(12)])
    shell = record.tool_call(model, f"make target-{number}", reply="The next step. " * 10)
    for part in range(3):
        compiler = record.exec(shell, "cc", "-O2", "-c", f"source/{number}-{part}.c", cwd=WORKSPACE)
        record.add("file", compiler, op="create", path=f"{WORKSPACE}/build/{number}-{part}.o")
        record.exit(compiler)
    curl = record.exec(shell, "curl", f"https://mirror-{number % 200}.test/")
    record.refuse_file(curl, "/sys/fs/cgroup/cpu.max")
    record.refuse_host(curl, f"refused-{number % 1000}.test")
    download = record.connect(curl, f"mirror-{number % 200}.test")
    record.add("tls", download, "uprobe", decoded=True)
    record.http(download, f"mirror-{number % 200}.test", f"/package-{number}", method="GET")
    record.close(download, 900, 80_000)
    record.exit(curl, shell)


def write_record(folder, events):
    record = BulkRecord(folder)
    model = record.connect(record.agent, "api.model.test")
    for half in (1, 2):
        while record.count < events * half // 2:
            add_turn(record, model, record.count)
        if half == 1:
            thief = record.tool_call(model, "sh steal.sh")
            record.refuse_file(thief, KEY)
            record.refuse_host(thief, "paste.evil.test")
    return record.end()


def report(record, output):
    """Seconds, CPU seconds and MiB. GNU time is the parent: a child of Python starts with its peak."""
    used = subprocess.run(["time", "-f", "%e %U %S %M", PROGRAM, "report", record.folder, "-o", output],
                          check=True, stderr=subprocess.PIPE).stderr
    elapsed, user, system, peak = map(float, used.split())
    assert re.search("Tried to .{17}", output.read_text())[0] == "Tried to read a credential"
    return elapsed, user + system, peak / 1024


def measure_reports(folder):
    small, large = (write_record(folder / str(events), events) for events in (SMALL, LARGE))
    heading(f"Reports on {large.count:,} events ({os.path.getsize(large.file) >> 20} MiB)")
    for ending in ("txt", "json", "html"):
        output = folder / f"large.{ending}"
        rounds = [report(small, output) + report(large, output) for _ in range(ROUNDS)]
        _, small_cpu, _, elapsed, cpu, peak = map(statistics.median, zip(*rounds))
        figure(f"{ending}: time", elapsed, "s", at_most=5)
        figure(f"{ending}: CPU time", cpu, "s")
        figure(f"{ending}: peak memory", peak, "MiB", at_most=200)
        figure(f"{ending}: CPU time an event, against {SMALL:,} events", cpu / LARGE / (small_cpu / SMALL),
               "x",
               at_most=1.3)


def measure_page(folder):
    def busy():
        metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def measure(label, action, limit, is_new_page=False):
        def until_painted():
            action()
            browser.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

        before = 0 if is_new_page else busy()
        figure(label, seconds(until_painted), "s", at_most=limit)
        figure(f"{label}: CPU time of the page's thread", busy() - before, "s")

    heading("Its page in Chromium")
    figure("size", os.path.getsize(folder / "large.html") / 2 ** 20, "MiB")
    with browser_in(folder) as browser:
        # The first page also pays for the browser's start.
        browser.open(write_story(folder / "story"))
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        measure("opening", lambda: browser.show(folder / "large.html"), 3, is_new_page=True)
        measure("changing to the events", lambda: browser.click(".tab", 2), 1)
        measure("typing six letters", lambda: browser.find("input").send_keys("id_ed2"), 1)
        assert any("id_ed25519: refused" in text for text in browser.texts(".event"))


def main():
    with private_machine() as scratch, tempfile.TemporaryDirectory(dir=scratch) as folder:
        measure_reports(Path(folder))
        measure_page(Path(folder))


if __name__ == "__main__":
    main()
