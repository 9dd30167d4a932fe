"""How long `agentjail runs` takes over many runs, beside grep through their events."""

import subprocess
import tempfile
from pathlib import Path

from harness.figures import figure, heading, seconds, side_by_side
from report.records import agentjail_report, write_story

RUNS = 10_000

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as state:
        events = write_story(Path(state) / "story").file.read_text()
        for number in range(RUNS):
            folder = Path(state) / f"agentjail/runs/20260301-120000-{number:06x}"
            folder.mkdir(parents=True)
            (folder / "events.jsonl").write_text(events.replace("mirror.", f"mirror{number % 100}."))

        def query(*arguments):
            return seconds(lambda: agentjail_report("runs", *arguments, env={"XDG_STATE_HOME": state}))

        first = query("--host", "mirror7.example.test")
        times = side_by_side(7, host=lambda: query("--host", "mirror7.example.test"), every=query, grep=lambda: seconds(
            lambda: subprocess.run(["grep", "-rlF", "mirror7.", f"{state}/agentjail/runs"], capture_output=True)))
    heading(f"Listing {RUNS:,} runs of {len(events.splitlines())} events each")
    figure("the first query, which makes the index", first, "s")
    figure("a repeated query by host", times["host"], "s", at_most=1)
    figure("a repeated listing of all", times["every"], "s", at_most=1)
    figure("by host / grep -rl", times["host"] / times["grep"])
