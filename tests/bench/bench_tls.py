"""How long the first search of a large program takes. Only its first connect waits for that.

Each figure is the best of five runs of `agentjail-observer locate`, with the file in the page cache.
"""

from agents.installed import CLAUDE, CODEX, OPENCODE
from harness.figures import figure, heading, seconds
from harness.machine import BUILD, CACHE, sh

OBSERVER = BUILD / "observer/agentjail-observer"

heading("Searching a program for its TLS functions")
for agent in (CLAUDE, OPENCODE, CODEX):
    folder = CACHE / "agents" / agent.release
    program = next(folder.glob("**/vendor/*/bin/codex"), folder / "bin" / agent.name)
    figure(f"{agent}, {program.stat().st_size // 10 ** 6} MB",
           min(seconds(lambda: sh(OBSERVER, "locate", program)) for _ in range(5)), "s")
