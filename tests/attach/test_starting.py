"""What attach refuses to do, and what it says."""

import os

import pytest

from attach.workload import name_of, observer
from harness.machine import cgroup_root


def test_the_callers_own_cgroup_is_refused(site):
    agent = site.agent("shared")
    for own in agent.cgroup, site.cgroup("shared/shell"):
        message = site.refused("--pid", agent.pid, preexec_fn=lambda: (own / "cgroup.procs").write_text("0"))
        assert f"process {agent.pid} is in the cgroup {name_of(agent.cgroup)}, which this command shares" in message


def test_a_process_in_the_root_cgroup_is_refused(site):
    agent = site.agent()
    (cgroup_root() / "cgroup.procs").write_text(str(agent.pid))
    assert f"process {agent.pid} is in the root cgroup" in site.refused("--pid", agent.pid)


@pytest.mark.parametrize("arguments, complaint", [
    ([], "name a cgroup with --pid"),
    (["--pid", "x"], "--pid takes"),
    (["--pid", "2147483647"], "No such process"),
    (["--cgroup", "{cgroup}/none"], "cannot open the cgroup"),
    (["--cgroup", "{cgroup}/.."], "without . or .."),
    (["--container", "web"], "hex digits"),
    (["--container", "0" * 63 + "1"], "no running container"),
    (["--cgroup", "{cgroup}", "--container", "abcd"], "only one of"),
    (["--cgroup", "{cgroup}", "--audit"], "--audit needs a --profile"),
    (["--cgroup", "{cgroup}", "--deny-host", "a.example"], "--deny-host needs a --profile"),
    (["--cgroup", "{cgroup}", "--port", "443"], "filters for --metadata-only"),
    (["--cgroup", "{cgroup}", "--metadata-only", "--network", "a.example"], "an address or a CIDR"),
    (["--cgroup", "{cgroup}", "--user", "root"], "root must not parse"),
    (["--cgroup", "{cgroup}", "--network-only", "-p", "codng"], "no profile is named 'codng'"),
    (["--cgroup", "{cgroup}", "--network-only", "-p", "coding", "--env", "HTTPS_PROXY=http://proxy.example:3128"],
     "cannot enforce proxy = proxy.example:3128"),
])
def test_bad_requests(site, arguments, complaint):
    assert complaint in site.refused(*(word.format(cgroup=site.cgroup("empty")) for word in arguments))


def test_an_ambiguous_container_a_second_observer_and_a_used_folder(site):
    digits = os.urandom(20).hex()
    first, _ = (site.cgroup(f"docker-{digits}{end * 24}.scope") for end in "ab")
    assert "could mean" in site.refused("--container", digits)
    run = site.attach("--container", digits + "a")
    assert f"process {run.process.pid} is attached to {name_of(first)} already" in site.refused("--cgroup", first)
    assert "has no rules" in observer("enforce", "on", "--cgroup", first, status=125).stderr
    run.stop()
    assert "is not empty" in observer("attach", "--cgroup", first, "--record", run.record, status=125).stderr
    assert run.events(type="end")


def test_rules_need_somewhere_to_be_pinned(site):
    site.mount("tmpfs", "/sys/fs/bpf")
    assert "mount -t bpf" in site.refused("--cgroup", site.cgroup("empty"), "-p", "coding", "--network-only")


def test_only_root_may(site, account):
    result = account.run(["agentjail-observer", "detach", "--cgroup", site.cgroup("empty")], status=125)
    assert "takes root" in result.stderr


def test_without_bpf_lsm_file_rules_refuse_to_start_and_an_audit_names_them(site):
    agent = site.agent()
    target = ["--pid", agent.pid, "--profile", site.profile("[fs]\nread = /usr\nhide = /usr/src\n")]
    run = site.attach(*target, "--audit")
    start = run.events()[0]
    if "bpf-lsm" in start["layers"]:
        pytest.skip("this kernel allows BPF LSM")
    assert [rule.split(" (")[0] for rule in start["unwatched"]] == ["read = /usr", "hide = /usr/src"]
    assert "cannot watch hide = /usr/src (" in run.log.read_text()
    assert "could not be enforced" in observer("enforce", "on", "--pid", agent.pid, status=125).stderr
    run.stop()
    assert "they take BPF LSM" in site.refused(*target)
    assert site.attach(*target, "--network-only").events()[0]["layers"] == ["cgroup-bpf"]
