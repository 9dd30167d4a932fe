"""A container that was there first is recorded, confined and let go, and its neighbour never notices."""

import json
import os
import re
from pathlib import Path

import pytest

from attach.workload import KEY, listed, name_of, observer
from harness.machine import BIN, sh

RULES = """
[profile]
extends = base
[fs]
write = $WORKSPACE
read = /private
read = /srv
hide = /srv/secrets
exec = /usr/bin/python3
exec = /usr/bin/echo
[net]
host = api.example.com
port = 443
"""
EVERYTHING = ["api", "other", "hush\n", "shell\n"]


def try_everything(agent):
    return [agent("fetch('api.example.com')"), agent("fetch('other.example.com')"),
            agent("read('/srv/secrets/token')"), agent("run('/bin/sh', '-c', 'echo shell')")]


@pytest.mark.kernel
def test_record_then_enforce_then_detach(site, internet):
    has_lsm = "AGENTJAIL_TEST_GUEST" in os.environ
    internet.https("api.example.com", lambda request: "api")
    other = internet.https("other.example.com", lambda request: "other")
    box, neighbour = site.container(internet), site.container(internet)
    assert "/private/libssl.so.3" in Path(f"/proc/{box.pid}/maps").read_text()
    task = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io") / box.id
    task.mkdir(parents=True)
    (task / "config.json").write_text(json.dumps({"annotations": {
        "io.kubernetes.cri.container-name": "coder", "io.kubernetes.cri.sandbox-name": "coder-7d9f",
        "io.kubernetes.cri.sandbox-namespace": "agents"}}))
    assert box("fetch('api.example.com', '/before', keep=True)") == "api"

    run = site.attach("--container", box.id[:12], "--profile", site.profile(RULES), "--audit", "-C", "/app",
                      *([] if has_lsm else ["--network-only"]))
    assert box("fetch('api.example.com', '/old-connection')") == "api"
    assert box("fetch('api.example.com', '/new?q=' + os.environ['ACME_TOKEN'])") == "api"
    assert try_everything(box) == try_everything(neighbour) == EVERYTHING

    observer("enforce", "on", "--container", box.id)
    requests = len(other.requests)
    refused = ["EACCES", "EACCES"] if has_lsm else EVERYTHING[2:]
    assert try_everything(box) == ["api", "no such name", *refused]
    assert box(f"dial('{other.address}', 443)") == "EPERM"
    assert box("run('/usr/bin/echo', 'listed')") == "listed\n"
    assert len(other.requests) == requests
    assert try_everything(neighbour) == EVERYTHING
    run.event(type="mode", mode="enforce")

    observer("detach", "--pid", box.pid)
    assert run.process.wait() == 0 and not listed() and not list(Path("/sys/fs/bpf/agentjail").iterdir())
    assert try_everything(box) == try_everything(neighbour) == EVERYTHING

    check_observation(run, box)
    for verdict in "would-deny", "deny":
        assert {event["host"] for event in run.events(type="dns", verdict=verdict)} == {"other.example.com"}
        assert [event["host"] for event in run.events(type="connect", verdict=verdict)] == ["other.example.com"]
        if has_lsm:
            files = [(event["op"], event["path"]) for event in run.events(type="file", verdict=verdict)]
            assert files == [("read", "/srv/secrets/token"), ("exec", "/usr/bin/dash")]
    report = sh(BIN / "agentjail-report", "report", run.record)
    assert all(word in report for word in ("coder", "api.example.com", "other.example.com"))
    assert not re.search(r"^ +under (?!python3)", report, re.M), "an ancestor outside the container is blamed"


def check_observation(run, box):
    start, *events, end = run.events()
    assert (start["type"], start["container"], start["pod"]) == ("start", box.id, "coder-7d9f")
    assert (end["type"], end["enforcing"]) == ("end", False)
    expected = [name_of(box.cgroup), box.id, "coder", "coder-7d9f", "agents"]
    for event in events:
        place = [event.get(key) for key in ("cgroup", "container", "container_name", "pod", "pod_namespace")]
        assert event["type"] == "mode" or place == expected, event

    requests = [(event["pid"], event["path"]) for event in run.events(type="http", host="api.example.com")]
    assert requests == [(box.pid, path) for path in ("/old-connection", "/new?q=[redacted:ACME_TOKEN]", "/", "/")]
    assert KEY not in (run.record / "events.jsonl").read_text()
    old, *new = run.events(type="tls")
    assert old["late"] and old["unprobed_bytes"] > 0 and run.events(type="connect", conn=old["conn"], existing=True)
    assert [(event["decoded"], event["late"], "unprobed_bytes" in event) for event in new] == [(True, False, False)] * 4

    first, = run.events(type="exec", pid=box.pid)
    assert first["existing"] and first["argv"][:2] == ["/usr/bin/python3", "-S"] and first["cwd"] == "/app"
    assert first["ppid"] == box.process.pid
    assert run.events(type="exec", argv=["/usr/bin/echo", "listed"])[0]["ppid"] == box.pid
