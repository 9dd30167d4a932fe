"""A finished run is sealed, and a change to it shows."""

import hashlib
import json
import os
import shutil
import signal
import subprocess

import pytest

from harness.machine import SOURCE, wait_until
from report.records import agentjail_report, write_story


def seal(folder):
    """Seals as the documentation says, with sha256sum."""
    (folder / "seal").unlink(missing_ok=True)
    names = sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    listed = subprocess.run(["sha256sum", *names], cwd=folder, check=True, capture_output=True).stdout
    (folder / "seal").write_bytes(b"# agentjail seal 1\n" + listed)
    return hashlib.sha256((folder / "seal").read_bytes()).hexdigest()


@pytest.fixture
def sealed(tmp_path):
    record = write_story(tmp_path / "run", seal=1)
    record.digest = seal(record.folder)
    return record


def test_a_real_run_is_sealed_as_sha256sum_would(any_account):
    any_account.write(".mcp.json", "{}")
    any_account.jail("mkdir -p .vscode; echo '{}' > .vscode/tasks.json; curl -s https://refused.test; exit 3", status=3)
    folder = any_account.last_run()
    said = any_account.agentjail("verify", status=0).stdout
    written = (folder / "seal").read_bytes()
    assert said == f"whole: sha256:{seal(folder)}\n" and (folder / "seal").read_bytes() == written


def test_an_observed_run_is_sealed_with_its_bodies(account, observer, internet):
    internet.https("allowed.test")
    account.jail("curl -sS -d hello https://allowed.test", "--observe", "--allow-host", "allowed.test", status=0)
    account.agentjail("verify", status=0)
    [body] = account.last_run().glob("bodies/*.request")
    body.write_text("HELLO")
    assert f"bodies/{body.name}" in account.agentjail("verify", status=1).stdout


def test_a_whole_run_says_so(sealed):
    assert sealed.digest in agentjail_report("verify", sealed.folder).stdout
    summary = sealed.summary("--fail-on", "gap")
    assert (summary["seal"], summary["digest"]) == ("whole", sealed.digest)
    (sealed.folder / "report.html").write_text("saved here afterwards")
    agentjail_report("verify", "--digest", f"sha256:{sealed.digest.upper()}", sealed.folder)


def drop_refusals(folder):
    lines = (folder / "events.jsonl").read_text().splitlines(keepends=True)
    (folder / "events.jsonl").write_text("".join(line for line in lines if '"deny"' not in line))


def first_body(folder):
    return min(folder.glob("bodies/*"))


def link_body(folder):
    first_body(folder).rename(folder.parent / "outside")
    (folder / "bodies" / (folder / "seal").read_text().split("bodies/")[1].split()[0]).symlink_to("../../outside")


def pipe_for_seal(folder):
    (folder / "seal").unlink()
    os.mkfifo(folder / "seal")


@pytest.mark.parametrize("change, says", [
    (drop_refusals, "Changed since the run was sealed: events.jsonl"),
    (lambda folder: first_body(folder).write_text("other"), "Changed since the run was sealed: bodies/"),
    (lambda folder: first_body(folder).unlink(), "Missing since the run was sealed: bodies/"),
    (lambda folder: shutil.rmtree(folder / "bodies"), "Missing since the run was sealed: bodies/"),
    (link_body, "Changed since the run was sealed: bodies/"),
    (lambda folder: (folder / "seal").unlink(), "The seal is missing"),
    (lambda folder: (folder / "seal").write_text(""), "The seal is damaged"),
    (lambda folder: (folder / "seal").write_text("# agentjail seal 1\n"), "The seal is damaged"),
    (lambda folder: (folder / "seal").write_text(f"# agentjail seal 1\n{'0' * 64}  ../x\n"), "The seal is damaged"),
    (pipe_for_seal, "The seal is damaged"),
])
def test_a_changed_or_missing_part_is_a_gap(sealed, change, says):
    change(sealed.folder)
    said = agentjail_report("verify", sealed.folder, status=1).stdout
    assert said.startswith("changed\n") and says in said
    assert says in sealed.report("--fail-on", "gap", "--all", status=1)
    assert sealed.summary()["seal"] == "changed"


@pytest.mark.parametrize("change", [drop_refusals, lambda folder: (folder / "seal").unlink(), pipe_for_seal])
def test_a_listing_names_a_changed_run_even_if_it_no_longer_matches(sealed, tmp_path, change):
    def listed(*filters):
        return agentjail_report("runs", "--json", *filters, sealed.folder, env={"HOME": str(tmp_path / "home")})

    assert listed().stderr == "" and not json.loads(listed().stdout)["runs"][0]["changed"]
    change(sealed.folder)
    (sealed.folder / "events.jsonl").touch()
    assert json.loads(listed().stdout)["runs"][0]["changed"]
    assert f"{sealed.folder} does not match its seal" in listed("--host", "nowhere.test").stderr


def test_missing_events_are_a_change(sealed):
    sealed.file.unlink()
    assert "Missing since the run was sealed: events" in agentjail_report("verify", sealed.folder, status=1).stdout


def test_sealing_again_shows_only_against_a_kept_digest(sealed):
    drop_refusals(sealed.folder)
    seal(sealed.folder)
    agentjail_report("verify", sealed.folder)
    assert "sealed again" in agentjail_report("verify", "--digest", sealed.digest, sealed.folder, status=1).stdout


def test_a_run_of_the_first_release_opens_as_not_sealed():
    folder = SOURCE / "tests/report/format-1"
    assert agentjail_report("verify", folder, status=1).stdout.startswith("not sealed: it was recorded by a version")
    summary = json.loads(agentjail_report("report", "--json", folder).stdout)
    assert summary["seal"] == "not sealed" and not any("seal" in gap for gap in summary["gaps"])
    assert "not sealed" in agentjail_report("report", "--all", folder).stdout


def test_a_live_or_killed_run_is_not_sealed(account):
    jail = account.start_jail("echo; sleep 600")
    jail.stdout.readline()
    assert "still going" in account.agentjail("verify", status=1).stdout
    jail.send_signal(signal.SIGKILL)
    jail.wait()
    wait_until(lambda: "was killed" in account.agentjail("verify", status=1).stdout, "the run to count as cut")
