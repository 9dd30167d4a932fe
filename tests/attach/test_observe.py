"""What is recorded of a cgroup and those below it."""

import json
import os
import secrets
import signal
from pathlib import Path

import pytest

from attach.workload import listed, name_of, observer
from harness.machine import BIN, remove_cgroup, sh, wait_until
from harness.observer import children_of, needs_admin, status_of


def test_cgroups_below_old_and_new_are_recorded_and_no_other(site, internet):
    server = internet.http("plain.example.com")
    old, neighbour = site.agent("team/old"), site.agent("neighbour")
    run = site.attach("--cgroup", site.cgroup("team"), "--label", "team=search")
    new = site.agent("team/new/deeper")
    target = site.folder / "shared"
    target.mkdir(mode=0o777)
    target.chmod(0o777)
    for agent in old, new, neighbour:
        assert agent(f"run('curl', '-s', 'http://plain.example.com/{agent.pid}')") == "ok\n"
        assert agent(f"write('{target}/{agent.pid}')") == 1
    run.stop()

    assert run.events()[0]["labels"] == {"team": "search"}
    assert len(server.requests) == 3 and str(neighbour.pid) not in {str(event.get("pid")) for event in run.events()}
    for agent in old, new:
        here = {"cgroup": name_of(agent.cgroup)}
        curl, = run.events(type="exec", comm="curl", ppid=agent.pid, **here)
        assert run.events(type="exit", pid=curl["pid"], status=0, **here)
        assert run.events(type="http", path=f"/{agent.pid}", pid=curl["pid"], **here)
        assert run.events(type="file", op="create", path=f"{target}/{agent.pid}", **here)
        assert run.events(type="dns", host="plain.example.com", qtype="A", addrs=[server.address], **here)
        opened, closed = run.events(type="connect", proto="tcp", host="plain.example.com", **here)
        assert opened["conn"] == closed["conn"] and closed["bytes_received"] > 0
        assert opened["ancestry"] == closed["ancestry"] and opened["ancestry"][0]["pid"] == agent.pid
    assert len(run.events(type="http")) == 2
    assert [event["pid"] for event in run.events(existing=True)] == [old.pid]


def test_names_come_from_answers_over_tcp_and_from_the_sni(site, internet):
    internet.tcp("stream.example.com", 7)
    secure = internet.https("unasked.example.com")
    agent = site.agent(env={"RES_OPTIONS": "use-vc"})
    run = site.attach("--pid", agent.pid)
    assert agent("dial('stream.example.com', 7)") == "ping"
    assert agent(f"greet('{secure.address}', 'unasked.example.com')") is True
    run.stop()
    assert {event["proto"] for event in run.events(type="connect", port=53)} == {"tcp"}
    assert {event["host"] for event in run.events(type="connect", port=7)} == {"stream.example.com"}
    assert run.events(type="connect", port=443)[-1]["host"] == "unasked.example.com"


def test_names_that_share_an_address_are_all_given(site, internet):
    internet.tcp(["first.example.com", "second.example.com"], 8443)
    agent = site.agent()
    run = site.attach("--pid", agent.pid)
    for name in "first.example.com", "second.example.com":
        assert agent(f"dial('{name}', 8443)") == "ping"
    run.stop()
    alone, shared = [event for event in run.events(type="connect", port=8443) if "bytes_sent" not in event]
    assert alone["host"] == "first.example.com" and "host_inferred" not in alone
    assert shared["host_inferred"] and shared["host_candidates"] == ["second.example.com", "first.example.com"]


def test_a_jail_in_the_cgroup_is_seen_to_reach_the_real_host_and_not_its_relay(site, internet, account):
    servers = internet.http("plain.example.com"), internet.https("secure.example.com")
    run = site.attach("--cgroup", account.cgroup)
    account.jail("curl -4 http://plain.example.com/ https://secure.example.com/", "--allow-host", "*.example.com",
                 status=0)
    run.stop()
    events = [event for event in run.events(type="connect", comm="curl", proto="tcp") if "bytes_sent" in event]
    assert sorted((event["host"], event["addr"], event["port"], event["relayed"]) for event in events) == [
        ("plain.example.com", servers[0].address, 80, True), ("secure.example.com", servers[1].address, 443, True)]
    report = sh(BIN / "agentjail-report", "report", run.record)
    assert "secure.example.com" in report and "plain.example.com" in report and "127.0.0.1" not in report


def test_tls_says_what_was_missed(site, internet):
    internet.https("api.example.com")
    run = site.attach("--cgroup", site.cgroup("workload"))
    worker, = children_of(*children_of(run.process.pid))
    os.kill(worker, signal.SIGSTOP)
    wait_until(lambda: status_of(worker)["State"].startswith("T"), "the worker to stop")
    agent = site.agent()
    assert agent("run('curl', '-s', 'https://api.example.com/gone')") == "ok\n"
    assert agent("fetch('api.example.com', '/over')") == "ok\n"
    assert agent("fetch('api.example.com', '/missed', keep=True)") == "ok\n"
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: len(run.events(type="connect", proto="tcp")) >= 5, "the worker to catch up")
    assert agent("fetch('api.example.com', '/seen')") == "ok\n"
    run.stop()

    gone, over, late = run.events(type="tls", host="api.example.com")
    assert (gone["decoded"], gone["reason"]) == (False, "the process ended before it was probed")
    assert (over["decoded"], over["reason"]) == (False, "the probes came too late")
    assert late["decoded"] and late["late"] and late["unprobed_bytes"] > len("GET /missed HTTP/1.1")
    assert [event["path"] for event in run.events(type="http")] == ["/seen"]


def test_who_is_dialling_out(site, internet):
    wanted, elsewhere = internet.https("wanted.example.com"), internet.https("elsewhere.example.com")
    internet.tcp("wanted.example.com", 7)
    ids = [secrets.token_hex(32) for _ in range(2)]
    first = site.agent(f"pods/a/cri-containerd-{ids[0]}.scope")
    assert first("fetch('wanted.example.com', keep=True)") == "ok\n"
    run = site.attach("--cgroup", name_of(site.cgroup("pods")), "--metadata-only", "--port", 443, "--port", 8443,
                      "--network", f"{wanted.address}/32", "--network", "2001:db8::1")
    second = site.agent(f"pods/b/{ids[1]}/init")
    script = "curl -s https://wanted.example.com/private https://elsewhere.example.com/; true"
    assert second(f"run('sh', '-c', '{script}')") == "ok\nok\n"
    assert second("dial('wanted.example.com', 7)") == "ping"
    assert second("dial('wanted.example.com', 8443)") == "ECONNREFUSED"
    run.stop()

    start, *connects, end = run.events()
    assert start["mode"] == "metadata" and len(elsewhere.requests) == 1
    assert {event["type"] for event in connects} == {"connect"}
    assert {(event["comm"], event["port"], event["container"], event["cgroup"]) for event in connects} == {
        ("python3", 443, ids[0], name_of(first.cgroup)), ("curl", 443, ids[1], name_of(second.cgroup)),
        ("python3", 8443, ids[1], name_of(second.cgroup))}
    for event in run.events(comm="curl"):
        assert event["host"] == "wanted.example.com"
        assert [ancestor["comm"] for ancestor in event["ancestry"][:2]] == ["sh", "python3"]
        assert [ancestor["pid"] for ancestor in event["ancestry"][1:3]] == [second.pid, os.getpid()]
    assert sorted(path.name for path in run.record.iterdir()) == ["events.jsonl", "seal"]


def test_containers_that_start_later_get_their_names(site, internet):
    server = internet.tcp("203.0.113.9", 7)
    docker, podman, crio, quadlet, k3s, unknown = (secrets.token_hex(32) for _ in range(6))
    run = site.attach("--cgroup", site.cgroup("machine"), "--metadata-only")
    site.mount("tmpfs", "/var/lib")
    for path, content in {
        f"docker/containers/{docker}/config.v2.json": {"ID": docker, "Config": {"Labels": {}}, "Name": "/web"},
        "containers/storage/overlay-containers/containers.json": [{"id": podman, "names": ["jolly_cat"]}],
        "containers/storage/overlay-containers/volatile-containers.json": [
            {"id": quadlet, "names": ["systemd-bot"]}, {"id": crio, "names": ["k8s_coder_coder-0_agents_5e1f_0"]}],
        f"/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/{k3s}/config.json": {"annotations": {
            "io.kubernetes.cri.container-name": "bot", "io.kubernetes.cri.sandbox-name": "bot-0"}},
    }.items():
        Path("/var/lib", path).parent.mkdir(parents=True, exist_ok=True)
        Path("/var/lib", path).write_text(json.dumps(content))
    # The last is what a container could call a cgroup of its own.
    names = [f"docker/{docker}", f"libpod-{podman}.scope/container", f"crio-{crio}.scope",
             f"bot.service/libpod-payload-{quadlet}", f"kubepods-pod5e1f.slice:cri-containerd:{k3s}",
             f"libpod-conmon-{podman}.scope", f"docker-{unknown}.scope/docker-{docker}.scope"]
    agents = [site.agent(f"machine/{name}") for name in names]
    assert all(agent(f"dial('{server.address}', 7)") == "ping" for agent in agents)
    found = [run.event(type="connect", pid=agent.pid) for agent in agents]
    assert [[event.get(key) for key in ("container", "container_name", "pod")] for event in found] == [
        [docker, "web", None], [podman, "jolly_cat", None], [crio, "coder", "coder-0"],
        [quadlet, "systemd-bot", None], [k3s, "bot", "bot-0"], [None] * 3, [unknown, None, None]]


def test_the_worker_is_a_system_user_and_root_keeps_little(site):
    run = site.attach("--cgroup", site.agent().cgroup, "--user", "jail-other")
    worker = status_of(*children_of(*children_of(run.process.pid)))
    assert worker["Uid"].split() == ["61002"] * 4 and int(worker["CapPrm"], 16) == 0 and worker["Seccomp"] == "2"
    # The worker holds CAP_WAKE_ALARM only until it is undumpable, so that no process of its user can trace it.
    setgid, setuid, wake_alarm = 1 << 6, 1 << 7, 1 << 35 & int(status_of(os.getpid())["CapPrm"], 16)
    assert int(status_of(*children_of(run.process.pid))["CapPrm"], 16) == setgid | setuid | wake_alarm
    assert int(worker["CapAmb"], 16) == 0
    sys_admin, net_admin = 1 << 21, 1 << 12
    kept = int(status_of(run.process.pid)["CapPrm"], 16)
    assert kept & (sys_admin | net_admin) == sys_admin * needs_admin(run.process.pid)
    assert (run.record.stat().st_uid, run.record.stat().st_mode & 0o777) == (61002, 0o700)


@pytest.mark.parametrize("ending", ["detach", "removal", "worker"])
def test_how_it_ends(site, ending):
    agent = site.agent()
    run = site.attach("--pid", agent.pid)
    assert listed() == {name_of(agent.cgroup): ["observe", "none", str(run.process.pid), "0"]}
    if ending == "detach":
        observer("detach", "--cgroup", agent.cgroup)
    elif ending == "removal":
        remove_cgroup(agent.cgroup)
    else:
        os.kill(*children_of(*children_of(run.process.pid)), signal.SIGKILL)
    assert run.process.wait(60) == (125 if ending == "worker" else 0) and not listed()
    assert run.events()[-1]["reason"] == {"detach": "it was told to stop", "removal": "the cgroup was removed",
                                          "worker": "the worker died"}[ending]
    assert bool(run.events(type="gap", what="observer")) == (ending == "worker")
