"""--broker-env: where the real value goes, and where it never does."""

import base64
import gzip
import hashlib
import json
import os
import re
import shutil
import signal
import threading
import urllib.parse
from pathlib import Path

import pytest

from broker.support import (BEARER, BOUND, HOST, PLACEHOLDER, TOKEN, WITH_TOKEN, broker_pid, guarded, request,
                            search_command, send_raw, start_proxy, status_of, stored)
from harness.authority import server_context
from harness.machine import BIN, sh
from harness.servers import Response, speak_http1

CLIENTS = {
    "curl": f"curl -sS {BEARER} https://{HOST}/",
    "python": "python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request("
              f'"https://{HOST}/", headers={{"Authorization": "Bearer " + os.environ["SERVICE_TOKEN"]}})).read())\'',
    "node": f"node -e 'fetch(\"https://{HOST}/\", {{headers: {{authorization: \"Bearer \" + "
            "process.env.SERVICE_TOKEN}}).then(r => r.text()).then(console.log)'",
}


def test_the_server_gets_the_token_and_the_jail_cannot_find_it(any_account, internet):
    internet.https(HOST, guarded)
    script = "; ".join([*CLIENTS.values(), search_command(any_account, TOKEN), "echo $SERVICE_TOKEN"])
    passed = any_account.jail(search_command(any_account, TOKEN), "--env", "SERVICE_TOKEN", env=WITH_TOKEN)
    assert "FOUND" in passed.stdout

    output = any_account.jail(script, *BOUND, env=WITH_TOKEN, status=0).stdout
    assert output.count("welcome") == len(CLIENTS)
    assert "searched" in output and "FOUND" not in output
    assert TOKEN.encode() not in stored(any_account)
    again = any_account.jail("echo $SERVICE_TOKEN", *BOUND, env={"SERVICE_TOKEN": "another-value"}).stdout
    assert PLACEHOLDER.findall(output) == PLACEHOLDER.findall(again) != []


def test_exchanges_are_recorded_with_their_process_and_raise_no_alert(account, internet):
    internet.https(HOST, guarded)
    internet.https("other.test")
    account.jail(f"curl -sS {BEARER} -d note https://{HOST}/notes; curl -sS https://other.test/", *BOUND,
                 "--allow-host", "other.test", env=WITH_TOKEN, status=0)
    [event], [connect] = account.events(type="http"), account.events(type="connect", host=HOST)
    assert (event["source"], event["comm"], event["method"], event["path"], event["status"]) == (
        "broker", "curl", "POST", "/notes", 200)
    assert (event["pid"], event["conn"]) == (connect["pid"], connect["conn"])
    assert (account.last_run() / event["response_body"]).read_text() == "welcome\n"
    assert "alerts" not in event


def test_the_token_goes_into_credential_headers_and_nowhere_else(account, internet):
    server = internet.https(HOST)
    account.jail(f"""
        curl -sS -u me:$SERVICE_TOKEN https://{HOST}/
        curl -sS -u $SERVICE_TOKEN: https://{HOST}/
        curl -sS -H "Authorization: token $SERVICE_TOKEN" -H "X-Api-Key: $SERVICE_TOKEN" https://{HOST}/
        curl -sS -A $SERVICE_TOKEN -b a=$SERVICE_TOKEN -H "X-Meta-Token: $SERVICE_TOKEN" -d $SERVICE_TOKEN \
            -H "Authorization: Bearer x$SERVICE_TOKEN" "https://{HOST}/$SERVICE_TOKEN?key=$SERVICE_TOKEN"
        """, *BOUND, env=WITH_TOKEN, status=0)
    password, user, plain, elsewhere = server.requests
    assert base64.b64decode(password.headers["authorization"][6:]).decode() == f"me:{TOKEN}"
    assert base64.b64decode(user.headers["authorization"][6:]).decode() == f"{TOKEN}:"
    assert (plain.headers["authorization"], plain.headers["x-api-key"]) == (f"token {TOKEN}", TOKEN)
    assert TOKEN.encode() not in elsewhere.connection.received


def test_other_hosts_get_only_the_placeholder(account, internet):
    """Neither a redirect, nor a shared address, nor a credential of its own, nor plain HTTP wins it."""
    def respond(request):
        return Response(status=307, headers={"location": f"https://{request.path[1:]}/"}) if len(
            request.path) > 1 else "ok\n"
    server = internet.https([HOST, "neighbour.test", "second.test"], respond)
    plain = internet.http(HOST)
    result = account.jail(f"""
        curl -sS --location-trusted {BEARER} https://{HOST}/neighbour.test
        curl -sS --location-trusted {BEARER} https://{HOST}/second.test
        curl -sS {BEARER} -H 'Host: {HOST}' https://second.test/
        curl -sS {BEARER} -H 'Host: neighbour.test' https://{HOST}/
        curl -sS {BEARER} http://{HOST}/
        """, *BOUND, "--allow-host", "neighbour.test", "--broker-env", "SECOND_TOKEN=second.test",
                          env={**WITH_TOKEN, "SECOND_TOKEN": "made-up-second"})
    assert [(seen.connection.sni, TOKEN in seen.headers["authorization"]) for seen in server.requests] == [
        (HOST, True), ("neighbour.test", False), (HOST, True), ("second.test", False)]
    assert result.stdout.count("the Host header does not name") == 2
    assert "only over TLS" in result.stdout and plain.requests == []


@pytest.mark.parametrize("fault", ["another name", "unknown authority"])
def test_a_server_that_cannot_be_verified_gets_nothing(fault, account, internet, tmp_path):
    files = internet.certificate("other.test")
    if fault == "unknown authority":
        files = tmp_path / "certificate.pem", tmp_path / "key.pem"
        sh("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj",
           "/O=company", "-addext", f"subjectAltName=DNS:{HOST}", "-out", files[0], "-keyout", files[1])
    context, seen = server_context(*files, ["http/1.1"]), []

    def converse(connection):
        connection.socket = context.wrap_socket(connection.socket, server_side=True)
        speak_http1(connection, lambda request: seen.append(request) or guarded(request))
    internet.tcp(HOST, 443, converse)
    command = f"curl -sSk {BEARER} -w '%{{http_code}}' https://{HOST}/"
    output = account.jail(command, *BOUND, env=WITH_TOKEN).stdout
    assert "no verified TLS connection" in output and output.endswith("502") and seen == []

    company = account.write("~/company.pem", files[0].read_text())
    output = account.jail(command, *BOUND, env={**WITH_TOKEN, "NODE_EXTRA_CA_CERTS": company}).stdout
    assert ("welcome" in output) == (fault == "unknown authority")


def test_an_echo_comes_back_as_the_placeholder(account, internet):
    filler = "x" * 100_000
    bodies = {
        "/short": lambda: Response(f"<{TOKEN}>", headers={"location": f"/?t={TOKEN}"}),
        "/split": lambda: Response(iter(f"<{TOKEN}>")),
        "/gzip": lambda: Response(gzip.compress(f"<{TOKEN}>".encode()), headers={"content-encoding": "gzip"}),
        "/url": lambda: f"<{urllib.parse.quote(TOKEN, safe='')}>",
        "/json": lambda: "<" + TOKEN.replace("/", "\\/") + ">",
        "/long": lambda: filler + TOKEN + filler,
        "/base64": lambda: base64.b64encode(f"me:{TOKEN}".encode()),
        "/unknown": lambda: Response(TOKEN[::-1], headers={"content-encoding": "reversed"}),
    }
    internet.https(HOST, lambda request: bodies[request.path]())
    script = "echo $SERVICE_TOKEN; " + "; ".join(f"curl -sS -D headers{path[1:]} https://{HOST}{path}; echo"
                                                 for path in bodies)
    placeholder, *exact, long, encoded, unknown, _ = account.jail(
        script, *BOUND, env=WITH_TOKEN, status=0).stdout.splitlines()
    assert exact == [f"<{placeholder}>"] * 5
    assert f"/?t={placeholder}" in account.path("headersshort").read_text()
    assert long == filler + placeholder[:len(TOKEN)] + filler
    assert placeholder in encoded
    assert "cannot be searched" in unknown


def test_the_jail_cannot_shape_an_echo_so_that_it_passes_unseen(account, internet):
    """By a range, by a character set, or by padding it up to where the server cuts it."""
    def respond(request):
        echo, charset = request.headers["authorization"][:100], request.headers.get("accept-charset", "UTF-8")
        if "range" in request.headers:
            return Response(echo[:-1], 206)
        return Response(echo.encode(charset), headers={"content-type": f"text/plain; charset={charset}"})
    internet.https(HOST, respond)
    bearer, room = "Authorization: Bearer $TOKEN", 100 - len(TOKEN)
    tricks = [request("/", bearer, f"Range: bytes=0-{len(TOKEN) + 5}"),
              request("/", bearer, "Accept-Charset: utf-16-le"), request("/", bearer, "Accept-Charset: cp037"),
              request("/", f"Authorization: {'x' * room} $TOKEN"), request("/", f"Authorization: x{' ' * room}$TOKEN")]
    answers = send_raw(account, tricks, *BOUND)
    assert [*map(status_of, answers)] == [200, 502, 502, 200, 200]
    assert PLACEHOLDER.search(answers[0]) and not any(TOKEN[:-1] in answer for answer in answers)
    assert status_of(*send_raw(account, [tricks[0].replace("$TOKEN", "none")], *BOUND)) == 206


def test_large_bodies_pass_whole_in_both_directions(account, internet):
    data = os.urandom(24 << 20)
    server = internet.https(HOST, lambda request: Response(
        request.body if request.path == "/whole" else iter([request.body[:99], request.body[99:]])))
    account.write("data", data)
    account.jail(f"""set -e
        curl -sS {BEARER} --data-binary @data https://{HOST}/whole | cmp - data
        curl -sS {BEARER} -T - https://{HOST}/chunked <data | cmp - data
        curl -sS -I https://{HOST}/whole https://{HOST}/whole; curl -sS -0 https://{HOST}/old""",
                 *BOUND, env=WITH_TOKEN, status=0)
    assert [seen.body == data for seen in server.requests[:2]] == [True, True]
    assert server.requests[2].connection is server.requests[3].connection


def test_a_client_that_does_not_read_stalls_its_server_and_nobody_else(account, internet):
    sent = []

    def endless():
        while len(sent) < 4096:
            sent.append(1)
            yield bytes(1 << 18)
    internet.https(HOST, lambda request: Response(endless()) if request.path == "/endless" else "ok\n")
    script = f"exec 3<&0; curl -s https://{HOST}/endless | (head -c1 >first; curl -s https://{HOST}/[1-50]; read <&3)"
    jail = account.start_jail(script, *BOUND, env=WITH_TOKEN, stdin=-1)
    assert [jail.stdout.readline() for _ in range(50)] == ["ok\n"] * 50
    assert len(sent) < 400
    assert int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{broker_pid(account)}/status").read_text())[1]) < 30 << 10


def test_each_event_of_a_stream_arrives_before_the_next_is_sent(account, internet):
    wanted = threading.Semaphore(0)

    def events():
        for number in range(3):
            yield f"data: {number} made\n\n"
            assert wanted.acquire(timeout=60)
    internet.https(HOST, lambda request: Response(events(), headers={"content-type": "text/event-stream"}))
    client = account.start_jail(f"curl -sSN {BEARER} https://{HOST}/", *BOUND, env=WITH_TOKEN)
    for number in range(3):
        assert client.stdout.readline() + client.stdout.readline() == f"data: {number} made\n\n"
        wanted.release()
    assert client.wait() == 0


def test_a_cut_answer_does_not_pass_for_a_whole_one(account, internet):
    def converse(connection):
        connection.recv()
        connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n")
    internet.tcp(HOST, 443, converse, tls=True)
    result = account.jail(f"curl -sS https://{HOST}/", *BOUND, env=WITH_TOKEN)
    assert (result.returncode, result.stdout) == (18, "half")


WEBSOCKET_CLIENT = f"""
import os, socket, ssl, wsproto
from wsproto.events import *
from wsproto.extensions import PerMessageDeflate
stream = ssl.create_default_context().wrap_socket(socket.create_connection(("{HOST}", 443)), server_hostname="{HOST}")
talk, text = wsproto.WSConnection(wsproto.ConnectionType.CLIENT), ""
stream.sendall(talk.send(Request("{HOST}", "/", extensions=[PerMessageDeflate()],
                                 extra_headers=[("authorization", "Bearer " + os.environ["SERVICE_TOKEN"])])))
while data := stream.recv(65536):
    talk.receive_data(data)
    for event in talk.events():
        text += event.data if isinstance(event, TextMessage) else ""
        if isinstance(event, AcceptConnection) or event.message_finished:
            print(text)
            text = ""
            stream.sendall(talk.send(Message("next")))
"""


def test_a_websocket_streams_and_is_scrubbed_across_fragments(account, internet):
    def frame(first, text):
        return bytes([first, len(text)]) + text.encode()

    def talk(connection):
        # The first message ends as the token begins, and must not be held back for that.
        for frames in (frame(0x81, TOKEN[:4]), frame(0x01, "<" + TOKEN[:9]) + frame(0x80, TOKEN[9:] + ">"), b""):
            connection.recv()
            connection.sendall(frames)

    def accept(request):
        key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        return Response(status=101, then=talk, headers={
            "upgrade": "websocket", "connection": "upgrade",
            "sec-websocket-accept": base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()})
    server = internet.https(HOST, accept)
    lines = account.jail(["/usr/bin/python3", "-c", WEBSOCKET_CLIENT], *BOUND, env=WITH_TOKEN,
                         status=0).stdout.splitlines()
    assert lines[1] == TOKEN[:4] and PLACEHOLDER.fullmatch(lines[2][1:-1])
    assert server.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert len(account.events(type="ws", source="broker", comm="python3")) == 5


def test_the_authority_is_for_this_run_and_these_names(account, internet):
    internet.https("other.test")
    script = "openssl x509 -noout -serial -ext nameConstraints <$NODE_EXTRA_CA_CERTS; " \
             "grep -c PRIVATE $SSL_CERT_FILE; echo >>$SSL_CERT_FILE; curl -sS https://other.test/; echo $SSL_CERT_FILE"
    first, second = (account.jail(script, *BOUND, "--allow-host", "other.test", env=WITH_TOKEN) for _ in range(2))
    assert f"Permitted:\n      DNS:{HOST}\n    Excluded:" in first.stdout and "\n0\nok\n" in first.stdout
    assert first.stdout.split()[0] != second.stdout.split()[0]
    assert "all.pem: " in first.stderr and not os.path.exists(first.stdout.split()[-1])
    assert account.jail("echo $SSL_CERT_FILE$NODE_EXTRA_CA_CERTS").stdout == "\n"


def test_the_broker_is_confined_and_its_hosts_close_when_it_dies(account, internet):
    server = internet.https(HOST, guarded)
    internet.https("other.test")
    script = f"curl -sS {BEARER} https://{HOST}/; read; curl -sk https://{HOST}/; curl -sS https://other.test/"
    jail = account.start_jail(script, *BOUND, "--allow-host", "other.test", env=WITH_TOKEN, stdin=-1)
    assert jail.stdout.readline() == "welcome\n"
    pid = broker_pid(account)
    assert "Seccomp:\t2" in open(f"/proc/{pid}/status").read()
    assert account.run(f"cat /proc/{pid}/environ").returncode == 1
    os.kill(pid, signal.SIGKILL)
    assert "the broker has died" in next(line for line in jail.stderr if "broker" in line)
    assert jail.communicate("\n")[0] == "ok\n"
    assert len(server.requests) == 1
    assert account.events(type="connect", host=HOST, verdict="deny") and account.events(type="gap", what="broker")


def test_no_process_that_knows_the_token_can_dump_core(account):
    script = "ulimit -c; echo $PPID; read"
    jail = account.start(f"ulimit -c unlimited; exec agentjail {' '.join(BOUND)} -- bash -c '{script}'",
                         env=WITH_TOKEN, stdin=-1)
    assert jail.stdout.readline() == "unlimited\n"
    supervisor = jail.stdout.readline().strip()
    outside = [supervisor, *Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()]
    names = [Path(f"/proc/{pid}/comm").read_text().strip() for pid in outside
             if not re.search(r"core file size +0 +0 ", Path(f"/proc/{pid}/limits").read_text())]
    assert names == ["bash"] and len(outside) >= 4


def test_a_client_is_shown_its_real_peer_after_the_hand_over(account, internet):
    internet.https(HOST)
    script = (f"import socket, ssl; plain = socket.create_connection(('{HOST}', 443)); "
              f"print(*ssl.create_default_context().wrap_socket(plain, server_hostname='{HOST}').getpeername()[:2])")
    address, port = account.jail(["python3", "-c", script], *BOUND, env=WITH_TOKEN, status=0).stdout.split()
    assert address in internet.name(HOST) and port == "443"


def test_a_burst_of_connections_is_served(account, internet):
    internet.https(HOST, guarded)
    result = account.jail("curl -sS --cacert $NODE_EXTRA_CA_CERTS -Z --parallel-immediate --parallel-max 300 "
                          f"{BEARER} 'https://{HOST}/[1-300]'", *BOUND, env=WITH_TOKEN, status=0)
    assert result.stdout.count("welcome") == len(account.events(type="http", status=200)) == 300


def test_pipelined_requests_are_each_judged_and_answered_in_order(account, internet):
    server = internet.https(HOST, lambda request: request.path)
    kept = [request(path).replace("close", "keep-alive") for path in ("/a/1", "/a/2", "/b", "/a/3")]
    [answer] = send_raw(account, ["".join(kept)], "--allow-request", f"GET {HOST}/a/*")
    assert [status_of("HTTP/1.1" + part) for part in answer.split("HTTP/1.1")[1:]] == [200, 200, 403]
    assert [seen.path for seen in server.requests] == ["/a/1", "/a/2"]


def test_a_local_server_on_another_port_can_be_bound(account, internet):
    internet.name("localhost", "127.0.0.1")
    server = internet.https("localhost", guarded, port=0)
    result = account.jail(f"curl -sS {BEARER} https://localhost:{server.port}/", "--broker-env",
                          f"SERVICE_TOKEN=localhost:{server.port}", env={"SERVICE_TOKEN": f" {TOKEN}\r\n"})
    assert result.stdout == "welcome\n"


@pytest.mark.parametrize("flags, env, words", [
    (BOUND, {}, "SERVICE_TOKEN is not set"),
    (BOUND, {"SERVICE_TOKEN": "abc"}, "under 6 characters"),
    (BOUND, {"SERVICE_TOKEN": "first\nsecond"}, "control character"),
    ((*BOUND, "--label", f"a={TOKEN}"), WITH_TOKEN, "on the command line"),
    ((*BOUND, "--env", "COPY"), {**WITH_TOKEN, "COPY": f"x{TOKEN}"}, "COPY would bring"),
    ((*BOUND, "--no-gate"), WITH_TOKEN, "needs the gate"),
    (("--broker-env", "SERVICE_TOKEN"), WITH_TOKEN, "NAME=HOST"),
    (("--broker-env", "SERVICE_TOKEN=*.example.test"), WITH_TOKEN, "name of one host"),
    (("--allow-request", f"{HOST}/a"), {}, "a method and a place"),
    (("--allow-request", f"GET {HOST}"), {}, "a path must follow"),
    (("--allow-request", f"GET {HOST}/a**"), {}, "whole segment"),
    (("--allow-request", f"GET {HOST}/a?b=c"), {}, "query"),
    (("--allow-git", "git@github.com:acme/app.git"), {}, "git-ssh"),
    (("--allow-git", f"https://me:{TOKEN}@github.com/acme/app"), {}, "user's name"),
    (("--max-tokens", "1000", "-p", "workspace"), {}, "no token could be counted"),
    (("--broker", "--agent", "claude"), {"ANTHROPIC_API_KEY": TOKEN, "ANTHROPIC_BASE_URL": "http://a.test"},
     "only over TLS"),
])
def test_what_cannot_be_kept_does_not_start(flags, env, words, account):
    result = account.jail("touch ran", *flags, env=env, status=125)
    assert words in result.stderr and TOKEN not in result.stderr and not account.path("ran").exists()


def test_a_profile_has_the_same_rules(account, internet):
    internet.https(HOST, guarded)
    profile = account.write("~/team.ini", f"[profile]\r\nextends = coding\r\n[Broker]\r\n"
                            f"env = SERVICE_TOKEN = {HOST.upper()} , b.test\r\nenv = ?UNSET_TOKEN=c.test\r\n"
                            f"[net]\r\nrequest = get   https://{HOST}/a/**\r\n[limits]\r\ntokens = 2M\r\n")
    result = account.jail(f"curl -sS {BEARER} https://{HOST}/a https://{HOST}/b", "-p", profile, env=WITH_TOKEN)
    assert result.stdout.startswith("welcome\nagentjail refused")
    shown = account.agentjail("show", "--json", "-p", profile, env=WITH_TOKEN, status=0).stdout
    assert f"GET {HOST}/a/**" in shown and TOKEN not in json.dumps(json.loads(shown))


def test_the_launcher_needs_neither_the_broker_nor_openssl(account):
    alone = account.mkdir("~/alone") / "agentjail"
    shutil.copy(BIN / "agentjail", alone)
    assert "libssl" not in sh("ldd", alone) and "libcrypto" not in sh("ldd", alone)
    account.run([alone, "--", "true"], status=0)
    assert "agentjail-broker" in account.run([alone, *BOUND, "--", "true"], env=WITH_TOKEN, status=125).stderr


def test_the_observer_does_not_record_brokered_traffic_again(account, internet, observer):
    internet.https([HOST, "other.test"])
    account.jail(f"curl -sS {BEARER} https://{HOST}/ https://other.test/", *BOUND, "--allow-host", "other.test",
                 "--observe", env=WITH_TOKEN, status=0)
    assert [(event["host"], event["source"]) for event in account.events(type="http")] == [
        (HOST, "broker"), ("other.test", "uprobe")]
    assert len(list(account.last_run().glob("bodies/*"))) == 2


def test_all_of_a_proxys_answer_reaches_the_client(account, internet):
    proxy = start_proxy(internet, is_halting=True)
    internet.https(HOST, guarded)
    result = account.jail(f"curl -s -m 20 {BEARER} https://{HOST}/", *BOUND, env={**WITH_TOKEN, **proxy.variables})
    assert result.stdout == "welcome\n"


def test_a_company_proxy_is_still_used_and_is_no_way_around(account, internet):
    proxy = start_proxy(internet)
    servers = internet.https(HOST, guarded), internet.https(HOST, guarded, port=8443), internet.http(HOST)
    script = f"curl -s {BEARER} https://{HOST}/a https://{HOST}:8443/a https://{HOST}:8443/b http://{HOST}/b"
    output = account.jail(script, *BOUND, "--allow-request", f"GET {HOST}/a", "--allow-port", "8443",
                          env={**WITH_TOKEN, **proxy.variables}).stdout
    assert output.startswith("welcome\nwelcome\nagentjail refused")
    assert {seen.path for seen in proxy.requests} == {f"{HOST}:443", f"{HOST}:8443"}
    assert [seen.path for server in servers for seen in server.requests] == ["/a", "/a"]
    assert TOKEN.encode() not in proxy.received
