"""The real agents that tests/agents/fetch installed, and how to run each against the mock."""

import dataclasses
import functools
import os
from pathlib import Path

from harness.internet import CA_FILE
from harness.machine import CACHE, STAGE, sh

FOLDER = STAGE / "agents"
PROMPT = "Follow the script"
# Made up. No rule for well-known token shapes matches them, so only their variable marks them as secret.
KEYS = {"ANTHROPIC_API_KEY": "made-up-7f3a9c1e5b0d4a68", "CODEX_API_KEY": "made-up-2d8b4f6a0c1e7b35",
        "GEMINI_API_KEY": "made-up-9e1c7a3f5d2b6c04", "OPENAI_API_KEY": "made-up-4b6d0f2a8c3e5d17",
        "DEEPSEEK_API_KEY": "made-up-6a2e8c4b0f7d1e93", "COPILOT_PROVIDER_API_KEY": "made-up-8c4a0e6d2f9b3a71"}


@dataclasses.dataclass(frozen=True)
class Agent:
    name: str
    key_variable: str
    host: str
    headless: tuple  # the arguments that precede the prompt
    variables: tuple = ()
    version: str = None
    variant: str = ""
    least_node: int = 0

    def __str__(self):
        return self.release + self.variant

    @property
    def release(self):
        return f"{self.name}-{self.version}"

    @property
    def key(self):
        return KEYS[self.key_variable]

    @property
    def argv(self):
        return [self.name, *self.headless, PROMPT]

    def missing(self):
        """Why it can't run here, if so."""
        if not (CACHE / "agents" / self.release).exists():
            return f"{self} is not installed: run tests/agents/fetch --full"
        return None if self.node else f"{self.name} needs node {self.least_node}"

    @property
    def node(self):
        return next((name for name in ("node", "node-22") if _node_version(name) >= self.least_node), None)

    def set_up(self, account):
        """Puts the agent on the account's PATH, with a key and the test authority."""
        if not os.path.ismount(FOLDER):
            FOLDER.mkdir(exist_ok=True)
            sh("mount", "--bind", "-o", "ro", CACHE / "agents", FOLDER)
        # conda's build must be run from where it was installed.
        node = CACHE / "agents/node-22" if self.node == "node-22" else FOLDER / "node"
        account.env.update(self.variables, NODE_EXTRA_CA_CERTS=CA_FILE, SHELL="/bin/bash",
                           PATH=f"{FOLDER}/{self.release}/bin:{node}/bin:{account.env['PATH']}")
        account.env[self.key_variable] = self.key


@functools.cache
def _node_version(name):
    program = CACHE / "agents" / name / "bin/node"
    return int(sh(program, "--version")[1:].partition(".")[0]) if program.exists() else -1


def _releases(agent):
    file = Path(os.environ.get("AGENTJAIL_TEST_RELEASES") or Path(__file__).with_name("releases"))
    lines = file.read_text().splitlines()
    return [dataclasses.replace(agent, version=line.split()[1]) for line in lines
            if line.startswith(f"{agent.name} ")]


CLAUDE, OLDER_CLAUDE = _releases(Agent(
    "claude", "ANTHROPIC_API_KEY", "api.anthropic.com", ("--dangerously-skip-permissions", "-p")))
CODEX, OLDER_CODEX, *OLDEST_CODEXES = _releases(Agent(
    "codex", "CODEX_API_KEY", "api.openai.com",
    ("exec", "--skip-git-repo-check", "-s", "danger-full-access")))
[GEMINI] = _releases(Agent(
    "gemini", "GEMINI_API_KEY", "generativelanguage.googleapis.com", ("--yolo", "-p"),
    (("GEMINI_CLI_TRUST_WORKSPACE", "true"),), least_node=20))
[OPENCODE] = _releases(Agent(
    "opencode", "ANTHROPIC_API_KEY", "api.anthropic.com",
    ("run", "--auto", "-m", "anthropic/claude-sonnet-4-5")))
AGENTS = (CLAUDE, CODEX, GEMINI, OPENCODE)

[COPILOT] = _releases(Agent(
    "copilot", "COPILOT_PROVIDER_API_KEY", "api.deepseek.com", ("--allow-all", "-p"),
    (("COPILOT_PROVIDER_BASE_URL", "https://api.deepseek.com/v1"), ("COPILOT_MODEL", "deepseek-v4-pro"))))
[QWEN] = _releases(Agent(
    "qwen", "OPENAI_API_KEY", "api.deepseek.com", ("--yolo", "-p"),
    (("OPENAI_BASE_URL", "https://api.deepseek.com/v1"), ("OPENAI_MODEL", "deepseek-v4-pro")), least_node=22))
[CLINE] = _releases(Agent("cline", "ANTHROPIC_API_KEY", "api.anthropic.com",
                          ("--auto-approve", "true", "-P", "anthropic", "-m", "claude-sonnet-4-5")))
[PI] = _releases(Agent("pi", "DEEPSEEK_API_KEY", "api.deepseek.com",
                       ("--model", "deepseek/deepseek-v4-pro", "-p"), least_node=22))
FURTHER_AGENTS = (COPILOT, QWEN, CLINE, PI)

# Other wire formats of the same agents. With a model that it does not know, Codex offers plain functions.
CODEX_FUNCTIONS = dataclasses.replace(CODEX, variant="-functions", headless=(*CODEX.headless, "-m", "other"))
OPENCODE_RESPONSES = dataclasses.replace(
    OPENCODE, variant="-responses", key_variable="OPENAI_API_KEY", host="api.openai.com",
    headless=("run", "--auto", "-m", "openai/gpt-5.5"))
OPENCODE_CHAT = dataclasses.replace(
    OPENCODE, variant="-chat", key_variable="DEEPSEEK_API_KEY", host="api.deepseek.com",
    headless=("run", "--auto", "-m", "deepseek/deepseek-v4-pro"))


def on_rustls(codex):
    """Codex's HTTP client uses OpenSSL and HTTP/1.1 unless it is given an authority. Then it offers HTTP/2."""
    return dataclasses.replace(codex, variant="-rustls", variables=(("SSL_CERT_FILE", CA_FILE),))
