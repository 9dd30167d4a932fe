"""What real clients send and receive is recorded exactly, and on the right connection."""

import os
import shlex
import socket
import subprocess
import threading

import pytest

from harness.machine import sh, wait_until
from harness.servers import Response, in_background
from observer.support import NO_GATE, Stepped
from tls import lookalike
from tls.stacks import client

# Writes of 1 byte, 4, 16 and so on, the last of 4 MiB.
EVERY_WRITE_SIZE = sum(4 ** power for power in range(12))
KERNEL = pytest.mark.kernel


def hosts(count, prefix="host"):
    return [f"{prefix}{number}.tls.test" for number in range(count)]


def post(name, mode, targets):
    return [*map(str, client(name)), mode, "upload", *targets]


def curl(host, *flags):
    return ["curl", "-sS", "--data-binary", "@upload", "-o", "/dev/null", *flags, f"https://{host}/"]


@pytest.mark.parametrize("name, mode, stack, binding", [
    ("openssl", "plain", "openssl", "exact"),
    ("openssl", "ex", "openssl", "exact"),
    ("openssl", "peek", "openssl", "exact"),
    ("openssl-stripped", "plain", "openssl", "exact"),
    ("openssl-stripped", "ex", "openssl", "exact"),
    ("gnutls", "plain", "gnutls", "exact"),
    ("gnutls", "corked", "gnutls", "exact"),
    ("nss", "plain", "nss", "exact"),
    ("nss", "send", "nss", "exact"),
    pytest.param("rustls", "plain", "rustls", "inferred", marks=KERNEL),
    ("rustls", "vectored", "rustls", "inferred"),
    ("go", "http", "go", "exact"),
    ("python", "urllib", "openssl", "exact"),
    ("node", "fetch", "openssl", "inferred"),
])
def test_each_stack_is_captured(new_scene, name, mode, stack, binding):
    scene = new_scene()
    scene.observe(post(name, mode, hosts(3)))
    scene.check(dict.fromkeys(hosts(3), stack), binding)


@pytest.mark.parametrize("flags", [["--http1.1"], ["--http2"], ["--tls-max", "1.2"]], ids=" ".join)
def test_curl_is_captured(new_scene, flags):
    scene = new_scene(http2=True)
    scene.observe(curl("a.tls.test", *flags))
    scene.check({"a.tls.test": "openssl"}, "exact")


def test_go_is_captured_over_http2(new_scene):
    scene = new_scene(http2=True)
    scene.observe(post("go-stripped", "http", hosts(4)))
    scene.check(dict.fromkeys(hosts(4), "go"), "exact")
    assert {request.connection.alpn for request in scene.server.requests} == {"h2"}


def test_a_git_clone_is_captured(account, internet, observer, tmp_path):
    (tmp_path / "file").write_bytes(os.urandom(200_000))
    sh("sh", "-c", "git init -q && git add file && git -c user.name=a -c user.email=a@a.test commit -qm a",
       cwd=tmp_path)
    answers = []

    def upload_pack(request):
        is_first = request.method == "GET"
        command = ["git", "upload-pack", "--stateless-rpc", *["--advertise-refs"] * is_first, tmp_path]
        answer = subprocess.run(command, input=request.body, stdout=subprocess.PIPE, check=True).stdout
        answers.append(b"001e# service=git-upload-pack\n0000" * is_first + answer)
        kind = "advertisement" if is_first else "result"
        return Response(answers[-1], headers={"content-type": f"application/x-git-upload-pack-{kind}"})

    server = internet.https("git.test", upload_pack)
    account.jail("git clone -q https://git.test/copy", "--observe", "--allow-host", "git.test", status=0)
    assert account.path("copy/file").read_bytes() == (tmp_path / "file").read_bytes()
    run, exchanges = account.last_run(), account.events(type="http")
    assert [(run / event["response_body"]).read_bytes() for event in exchanges] == answers
    assert (run / exchanges[-1]["request_body"]).read_bytes() == server.requests[-1].body
    assert [event["decoded"] for event in account.events(type="tls")] == [True]


@pytest.mark.parametrize("name, mode, stack", [
    ("openssl", "plain", "openssl"),
    ("openssl", "partial", "openssl"),
    ("openssl", "retried", "openssl"),
    ("gnutls", "retried", "gnutls"),
    ("nss", "plain", "nss"),
    ("go-stripped", "plain", "go"),
])
def test_writes_of_every_size_are_recorded_once(new_scene, name, mode, stack):
    scene = new_scene(EVERY_WRITE_SIZE)
    result = scene.observe(shlex.join(post(name, mode, hosts(1))) + " >/dev/null")
    scene.check({hosts(1)[0]: stack})
    if mode == "retried":
        assert "repeated writes: 0" not in result.stderr


@pytest.mark.parametrize("name", ["openssl", "openssl-stripped"])
@pytest.mark.parametrize("mode", ["interleaved", "threads", "cleared", "failing"])
def test_a_session_stays_on_its_connection(new_scene, name, mode):
    scene = new_scene()
    scene.observe(post(name, mode, hosts(2)))
    scene.check(dict.fromkeys(hosts(2), "openssl"), "exact")


def test_clients_under_backpressure_stay_apart(new_scene):
    scene = new_scene(250_000)
    curls, nodes, pythons = hosts(6, "curl"), hosts(8, "node"), hosts(8, "python")
    commands = [curl(curls[0], "--parallel", "--parallel-immediate", "--no-progress-meter",
                     *(f"https://{host}/" for host in curls[1:])),
                post("node", "https", nodes), post("python", "asyncio", pythons)]
    scene.observe("".join(f"{shlex.join(command)} >/dev/null & " for command in commands) + "wait")
    scene.check(dict.fromkeys(curls + nodes + pythons, "openssl"))


@pytest.mark.parametrize("name", [pytest.param("go-stripped", marks=KERNEL), "go-stripped-pie",
                                  "go-external-pie", "go-newest", "go-newest-pie"])
def test_go_survives_probes_while_its_stacks_grow(new_scene, name):
    scene = new_scene()
    scene.observe(post(name, "growing", hosts(2)))
    scene.check(dict.fromkeys(hosts(2), "go"), "exact")


def test_a_hundred_fresh_clients_are_all_captured(new_scene):
    scene = new_scene(100)
    [program] = client("openssl-stripped")
    scene.observe(f"set -e; for host in {' '.join(hosts(100))}; do "
                  f"cp {program} fresh; ./fresh plain upload $host >/dev/null 2>&1; rm fresh; done")
    scene.check(dict.fromkeys(hosts(100), "openssl"))


def test_a_program_that_is_overwritten_is_searched_again(new_scene):
    scene = new_scene(100)
    stacks = {"openssl-stripped": "openssl", "go": "go", "go-stripped-pie": "go"}
    scene.observe("; ".join(f"cat {client(name)[0]} >same; chmod +x same; ./same plain upload {name}.tls.test"
                            for name in stacks))
    scene.check({f"{name}.tls.test": stack for name, stack in stacks.items()})


def test_processes_that_share_a_library_are_each_captured_once(new_scene):
    scene = new_scene(20_000)
    scene.observe("".join(f"{shlex.join(post('openssl', 'plain', [host]))} & " for host in hosts(6)) + "wait")
    scene.check(dict.fromkeys(hosts(6), "openssl"), "exact")


def test_a_library_that_is_loaded_after_a_first_connection_is_captured(new_scene):
    scene = new_scene(100)
    scene.observe(["/usr/bin/python3", "-c", """if True:
        import socket
        socket.create_connection(("a.tls.test", 443)).close()
        from urllib.request import urlopen
        urlopen("https://a.tls.test/", open("upload", "rb").read()).read()"""])
    scene.check({"a.tls.test": "openssl"})


# The client is bash, which has no TLS library. It sends a ClientHello that the wrapper made.
HANDMADE_HELLO = r"""
import socket, ssl, subprocess, sys
outgoing = ssl.MemoryBIO()
session = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="a.tls.test")
try:
    session.do_handshake()
except ssl.SSLWantReadError:
    subprocess.run(["bash", "-c", "exec 3<>/dev/tcp/a.tls.test/443; cat >&3; head -c 1 <&3"], check=True,
                   input=outgoing.read())
"""


def test_an_unknown_stack_behind_a_wrapper_is_listed_with_the_reason(new_scene):
    scene = new_scene(100)
    scene.observe(["/usr/bin/python3", "-c", HANDMADE_HELLO])
    [session] = scene.account.events(type="tls")
    assert (session["host"], session["decoded"]) == ("a.tls.test", False)
    assert "no known TLS stack" in session["reason"]


def test_a_stack_that_cannot_be_probed_is_listed_with_the_reason(new_scene):
    scene = new_scene(100)
    scene.observe(["sh", "-c", '"$@"; exit', "sh", *post("rustls-stripped", "plain", hosts(1))])
    [session] = scene.account.events(type="tls")
    assert (session["host"], session["decoded"]) == (hosts(1)[0], False)
    assert "rustls-stripped: it has rustls without AWS-LC" in session["reason"]
    assert len(scene.server.requests) == 1 and not scene.account.events(type="http")


@pytest.mark.parametrize("flaw", [None, "a reason is missing", "the name is not an instruction's"])
def test_nothing_is_put_into_a_program_that_nearly_matches(new_scene, flaw):
    scene = new_scene(100)
    program = lookalike.build(scene.account.path("program"), lookalike.NEAR_MISSES.get(flaw, lookalike.MATCH))
    result = scene.observe([program, scene.server.address], "--allow-host", scene.server.address)
    assert result.stdout == ("untouched\n" if flaw else "probed\n")


def test_a_session_that_began_before_its_process_was_probed_is_late(new_scene):
    scene = new_scene(100)
    scene.observe(["/usr/bin/python3", "-c", """if True:
        import http.client, os, socket
        inherited = http.client.HTTPSConnection("a.tls.test")
        inherited.connect()
        if os.fork():
            os.wait()
        else:
            socket.create_connection(("b.tls.test", 443))
            inherited.request("GET", "/")
            inherited.getresponse().read()"""])
    [session] = scene.account.events(type="tls")
    assert (session["host"], session["decoded"], session["late"]) == ("a.tls.test", True, True)


def test_without_the_gate_a_connect_brings_the_probes(new_scene):
    scene = new_scene(100)
    scene.account.jail(["/usr/bin/python3", "-c", """if True:
        import ctypes, socket, time, urllib.request
        code = ctypes.cast(ctypes.CDLL("libssl.so.3").SSL_free, ctypes.POINTER(ctypes.c_uint8))
        socket.create_connection(("a.tls.test", 443))
        while code[0] != 0xcc:
            time.sleep(0.01)
        urllib.request.urlopen("https://a.tls.test/", b"question").read()"""],
                       "--observe", *NO_GATE, status=0)
    [exchange] = scene.account.events(type="http")
    assert scene.body(exchange, "request") == b"question"
    assert scene.body(exchange, "response") == scene.answer("a.tls.test")


@pytest.mark.parametrize("name", ["go-stripped", "openssl-stripped"])
def test_a_loss_at_the_end_is_counted_where_no_free_is_probed(account, internet, new_observer, name):
    size, is_paused = 2_000_000, threading.Event()
    server = internet.https("big.test", lambda request: is_paused.wait() and bytes(size))
    observer = new_observer("--buffer", "256K")
    account.write("upload", "question")
    jail = Stepped(account, observer, "--allow-host", "big.test")
    jail.run(shlex.join(post(name, "plain", ["big.test"])) + " >answer 2>/dev/null &")
    wait_until(lambda: server.requests, "the request")
    with observer.paused(jail.worker):
        is_paused.set()
        jail.run("wait")
    jail.end()
    [exchange] = jail.events(type="http")
    lost = sum(gap["bytes"] for gap in jail.events(type="gap", conn=exchange["conn"]))
    assert lost > 0 and (jail.record / exchange["response_body"]).stat().st_size + lost == size


MANY_SESSIONS = """
import ctypes, socket
library = ctypes.CDLL("libssl.so.3")
library.TLS_method.restype = library.SSL_CTX_new.restype = library.SSL_new.restype = ctypes.c_void_p
socket.create_connection(("slow.test", 443))
context = ctypes.c_void_p(library.SSL_CTX_new(ctypes.c_void_p(library.TLS_method())))
for _ in range(40_000):
    library.SSL_read(ctypes.c_void_p(library.SSL_new(context)), None, 0)
print("made")
"""


def test_a_flood_of_sessions_costs_another_run_nothing(account, internet, observer):
    is_flooded = threading.Event()
    server = internet.https("slow.test", lambda request: is_flooded.wait() and "the answer")
    account.write("flood.py", MANY_SESSIONS)
    noisy, quiet = (Stepped(account, observer, "--allow-host", "slow.test") for _ in range(2))
    quiet.run("curl -sS -o /dev/null https://slow.test/ &")
    wait_until(lambda: server.requests, "the request")
    assert noisy.run("python3 flood.py") == "made"
    is_flooded.set()
    quiet.run("wait")
    quiet.end()
    [exchange] = quiet.events(type="http")
    assert (quiet.record / exchange["response_body"]).read_text() == "the answer"
    assert not quiet.events(type="gap")


def test_tls_through_a_proxy_is_captured(new_scene, internet):
    scene = new_scene()

    def tunnel(connection):
        with socket.socket() as far:
            far.connect((scene.server.address, 443))
            in_background(lambda: [connection.sendall(data) for data in iter(lambda: far.recv(65536), b"")])
            while data := connection.recv():
                far.sendall(data)

    internet.http("proxy.test", lambda request: Response(then=tunnel), port=3128)
    scene.observe(curl("a.tls.test"), env={"HTTPS_PROXY": "http://proxy.test:3128"})
    [exchange] = scene.account.events(type="http", method="POST")
    assert scene.body(exchange, "request") == scene.upload
    assert scene.body(exchange, "response") == scene.answer("a.tls.test")
    assert scene.account.events(type="tls", conn=exchange["conn"], host="a.tls.test", decoded=True)


def test_a_server_in_the_jail_is_not_mixed_with_its_client(new_scene, internet):
    scene = new_scene(100)
    for name, file in zip(("certificate", "key"), internet.certificate("127.0.0.1")):
        scene.account.write(name, file.read_bytes())
    scene.observe([*client("node")[:-1], "-e", """
        const https = require("https"), read = require("fs").readFileSync;
        const server = https.createServer({ cert: read("certificate"), key: read("key") },
                                          (request, response) => response.end(request.url));
        server.listen(0, "127.0.0.1", async () => {
            const origin = `https://127.0.0.1:${server.address().port}`;
            const get = async (path) => (await fetch(origin + path)).text();
            await Promise.all(["/a", "/b", "/c", "/d"].map(get));
            process.exit();
        });"""])
    exchanges = scene.account.events(type="http")
    assert sorted((event["path"], scene.body(event, "response").decode()) for event in exchanges) == [
        (path, path) for path in ("/a", "/b", "/c", "/d")]
    assert not scene.account.events(type="gap")
