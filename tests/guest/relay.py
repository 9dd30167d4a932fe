"""Carries test results out of an inner pytest, so that each one counts in the outer run's total.

The inner pytest loads this module as a plugin, and writes a report a line. The outer one replays them.
"""

import json
import os
import subprocess

from harness.machine import BUILD, SOURCE, give_back

DESTINATION = "AGENTJAIL_TEST_REPORTS"


class Writer:
    def __init__(self, config):
        self.config = config

    def pytest_runtest_logreport(self, report):
        data = self.config.hook.pytest_report_to_serializable(config=self.config, report=report)
        with open(os.environ[DESTINATION], "a") as file:
            file.write(json.dumps(data, default=str) + "\n")


def pytest_configure(config):
    config.pluginmanager.register(Writer(config))


def inner_pytest(arguments, destination):
    """The command and the variables for a pytest that reports to the file `destination`."""
    return (["/usr/bin/python3", "-B", "-m", "pytest", "-p", "guest.relay", *arguments],
            {"PYTHONPATH": str(SOURCE / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
             DESTINATION: str(destination)})


def compile_ahead(argv, env):
    """Collects the tests at this machine's speed, and returns the variables that let a guest reuse the
    bytecode. Compiling it under emulation takes most of a minute."""
    env = {**env, "PYTHONPYCACHEPREFIX": str(BUILD / "bytecode")}
    subprocess.run([*(word for word in argv if word != "-B"), "--collect-only"], cwd=SOURCE,
                   env={**os.environ, **env, "AGENTJAIL_TEST_GUEST": "", "PYTHONDONTWRITEBYTECODE": ""},
                   capture_output=True)
    give_back(BUILD / "bytecode")
    return env


def replay(session, file, place):
    """Logs each report in `file` as this session's own, named for its `place`. Returns how many tests."""
    hook = session.config.hook
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    reports = [hook.pytest_report_from_serializable(config=session.config, data=json.loads(line))
               for line in lines]
    count = len({report.nodeid for report in reports})
    session.testscollected += count
    for report in reports:
        report.nodeid += f"@{place}"
        path, line, name = report.location
        report.location = (path, line, f"{name}@{place}")
        if isinstance(report.longrepr, list):
            path, line, reason = report.longrepr
            report.longrepr = (path, line, f"{reason} ({place})")
        hook.pytest_runtest_logreport(report=report)
    return count
