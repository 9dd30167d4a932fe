"""Stand-ins for GitHub's and GitLab's runners, which run the steps of the files in ci/ as an account."""

import dataclasses
import re
import string
import subprocess
from pathlib import Path

import yaml

from harness.machine import SOURCE


@dataclasses.dataclass
class Job:
    status: int = 0
    log: str = ""
    summary: str = ""
    artifact: Path = None
    path: str = None  # of later steps

    def step(self, account, script, env):
        result = account.run(["bash", "-eo", "pipefail", "-c", script], env=env, stderr=subprocess.STDOUT,
                             timeout=900)
        self.log += result.stdout
        return result.returncode


def copy_source(account, place, parts=("ci", "scripts")):
    for file in (file for part in parts for file in [SOURCE / part, *(SOURCE / part).rglob("*")]
                 if file.is_file()):
        account.write(account.path(place) / file.relative_to(SOURCE), file.read_bytes(),
                      file.stat().st_mode & 0o777)
    return account.path(place)


def run_action(account, source=None, env=None, **inputs):
    action = yaml.safe_load((SOURCE / "ci/action.yml").read_text())
    values = {f"inputs.{name}": inputs.pop(name.replace("-", "_"), spec.get("default"))
              for name, spec in action["inputs"].items()}
    assert not inputs
    files = {f"GITHUB_{name}": account.write(f"~/temp/{name}", "")
             for name in ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH")}
    env = {**files, "GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": account.workspace,
           "GITHUB_ACTION_PATH": (source or copy_source(account, "~/action")) / "ci",
           "RUNNER_TEMP": account.path("~/temp"), **(env or {})}

    def expand(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values[match[1]], text)

    def holds(term):
        return term == "always()" or bool(values.get(term.lstrip("!"))) != term.startswith("!")

    job = Job()
    for step in action["runs"]["steps"]:
        if not (all(map(holds, step["if"].split(" && "))) if "if" in step else job.status == 0):
            continue
        if "uses" in step:
            job.artifact = Path(expand(step["with"]["path"]))
            continue
        assert "${{" not in step["run"]
        status = job.step(account,
                          step["run"], {**env, **{name: expand(text) for name, text in step["env"].items()}})
        job.status = job.status or status
        for line in files["GITHUB_OUTPUT"].read_text().splitlines() if "id" in step else []:
            values[f"steps.{step['id']}.outputs.{line.partition('=')[0]}"] = line.partition("=")[2]
    job.path = ":".join([*reversed(files["GITHUB_PATH"].read_text().splitlines()), account.env["PATH"]])
    job.summary = files["GITHUB_STEP_SUMMARY"].read_text()
    return job


def run_gitlab_job(account, **variables):
    definition = yaml.safe_load((SOURCE / "ci/gitlab-ci.yml").read_text())["agent"]
    source = copy_source(account, "~/agentjail")
    account.run("git init -q && git add . && git commit -qm Start && git tag v1", cwd=source, status=0)
    env = {"GITLAB_CI": "true", "CI_PROJECT_DIR": account.workspace,
           "CI_BUILDS_DIR": account.mkdir("~/builds"),
           "CI_JOB_ID": 7, "CI_PROJECT_URL": "https://gitlab.test/project", "AGENTJAIL_CI_SOURCE": source,
           "AGENTJAIL_CI_REF": "v1"}
    env |= {name: string.Template(text).substitute(env) for name,
            text in definition["variables"].items()} | variables
    job = Job()
    job.status = job.step(account, "\n".join(definition["before_script"] + definition["script"]), env)
    assert job.step(account, "\n".join(definition["after_script"]), env) == 0, job.log
    job.artifact = account.path(definition["artifacts"]["paths"][0])
    job.summary = (job.artifact / "summary.md").read_text()
    return job
