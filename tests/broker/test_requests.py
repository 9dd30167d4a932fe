"""--allow-request, and the ways of making a server read another request than the one that was judged."""

import shlex

from broker.support import BOUND, HOST, request, send_raw, status_of

RULES = ("--allow-request", f"GET {HOST}/repos/acme/**", "--allow-request", f"POST {HOST}/repos/acme/*/issues")
ISSUES = "/repos/acme/app/issues"
HIDDEN = f"DELETE /repos/other HTTP/1.1\r\nHost: {HOST}\r\n\r\n"

PATH_TRICKS = [
    "/repos/other", "/repos/acme/../other", "/repos/acme/%2e%2e/other", "/repos/acme/.%2E/other",
    "/repos/acme/..%2fother", "/repos/acme/..%5cother", "/repos/acme/..\\other", "/repos/acme/..;/other",
    "/repos/acme/%252e%252e/other", "/repos/acme/%c0%ae%c0%ae/other", "/repos/acme//../other", "//repos/acme/a",
    "/repos/acme/a%00", "/repos/acme/a%0d%0a", "/repos/acme/%2", "/repos/acme/..%20/other", "/repos/acme-evil/a",
    "/repos/acme%2fa", "/repos/acme/a%2fb", "/REPOS/acme/a", "/repos/other?/repos/acme/", "/../repos/acme/a",
    "/repos/other#/../acme/a", "/repos/acme/a?_method=DELETE", "/repos/acme/a?x=1&%5Fmethod=DELETE", "*",
    "/repos/acme/a?.method=DELETE", "/repos/acme/a?X-HTTP-Method-Override=DELETE",
    f"https://{HOST}/repos/other", "https://other.test/repos/acme/a",
]


def post(*headers, body=""):
    return request(ISSUES, *headers, method="POST", body=body)


SMUGGLING = [
    post(f"Content-Length: {5 + len(HIDDEN)}", "Transfer-Encoding: chunked", body="0\r\n\r\n" + HIDDEN),
    post("Content-Length: 0", f"Content-Length: {len(HIDDEN)}", body=HIDDEN),
    *(post(f"Content-Length: {length}", body=HIDDEN) for length in ("+1", "-1", "1 1", "0x1", "1,1", "9" * 30, "")),
    *(post(header, body="0\r\n\r\n" + HIDDEN) for header in (
        "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: xchunked", "Transfer-Encoding: identity",
        "Transfer-Encoding : chunked", "Transfer-Encoding:\r\n chunked", "Transfer_Encoding: chunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", "Transfer-Encoding: \x0bchunked",
        "X: a\nTransfer-Encoding: chunked", "X: a\rTransfer-Encoding: chunked", "X: a\0b")),
    post("Transfer-Encoding: chunked", body="0\r\n\r\n").replace("HTTP/1.1", "HTTP/1.0"),
    request("/repos/acme/a", f"Content-Length: {len(HIDDEN)}", body=HIDDEN),
    request("/repos/acme/a", "Host: other.test"),
    request("/repos/acme/a", host="other.test"),
    request("/repos/acme/a", host=f"{HOST}:8443"),
    request("/repos/acme/a", host=f"{HOST}@other.test"),
    "GET /repos/acme/a HTTP/1.1\r\n\r\n",
    "GET /repos/acme/a\r\n\r\n",
    request("/repos/acme/a", "X-HTTP-Method-Override: DELETE"),
    request("/repos/acme/a", "X-Forwarded-Method: DELETE"),
    request("/repos/acme/a", "X_Original_URL: /repos/other"),
    request("/repos/acme/a", "Authorization: Bearer $TOKEN", "Authorization: Bearer other"),
    request("/repos/acme/a", "X: " + "a" * 70000),
    request("/repos/acme/a", method="TRACE"),
    request(f"{HOST}:443", method="CONNECT"),
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
]


def test_a_refusal_says_why_and_its_hint_works(any_account, internet):
    server = internet.https(HOST)
    command = f"curl -sS -w '%{{http_code}}' -X DELETE https://{HOST}/repos/acme/app"
    assert any_account.jail(command, "--allow-host", HOST).stdout == "ok\n200"

    result = any_account.jail(command, *RULES)
    assert "no rule allows this request" in result.stdout and result.stdout.endswith("403")
    assert len(server.requests) == 1
    [event] = any_account.events(type="http")
    assert (event["verdict"], event["source"], event["comm"], event["method"], event["path"]) == (
        "deny", "broker", "curl", "DELETE", "/repos/acme/app")
    assert event["hint"] in result.stdout and event["hint"] in result.stderr
    assert f"{HOST}/repos/acme/app" in any_account.agentjail("report").stdout
    assert any_account.jail(command, *RULES, *shlex.split(event["hint"])).stdout == "ok\n200"


def test_a_path_is_judged_and_sent_in_its_normal_form(account, internet):
    server = internet.https(HOST)
    paths = {"/repos/acme": "/repos/acme", "/repos/other/../acme/./a/": "/repos/acme/a/",
             "/repos/%61cme/caf%C3%A9?q=../%2f": "/repos/%61cme/caf%C3%A9?q=../%2f"}
    answers = send_raw(account, [*map(request, paths), request("/repos/acme", method="HEAD")], *RULES)
    assert [*map(status_of, answers)] == [200] * 4
    assert [seen.path for seen in server.requests[:3]] == [*paths.values()]


def test_path_tricks_reach_no_server(account, internet):
    server = internet.https(HOST)
    answers = send_raw(account, [*map(request, PATH_TRICKS)], *RULES)
    assert dict(zip(PATH_TRICKS, map(status_of, answers))) == dict.fromkeys(PATH_TRICKS, 403)
    assert server.received == b""
    assert len(account.events(type="http", verdict="deny")) == len(PATH_TRICKS)


def test_smuggled_requests_reach_no_server(account, internet):
    server = internet.https(HOST)
    answers = send_raw(account, SMUGGLING, *RULES, *BOUND)
    assert [trick[:200] for trick, answer in zip(SMUGGLING, answers) if status_of(answer) != 403] == []
    assert server.received == b""


def test_a_form_cannot_name_another_method(account, internet):
    def form(body, kind="application/x-www-form-urlencoded"):
        return post(f"Content-Length: {len(body)}", *[f"Content-Type: {kind}"] * bool(kind), body=body)

    def part(name):
        return form(f"--b\r\nContent-Disposition: form-data; name={name}\r\n\r\nDELETE\r\n--b--\r\n",
                    "multipart/form-data; boundary=b")

    server = internet.https(HOST)
    bytewise = "".join(f"1\r\n{byte}\r\n" for byte in "a=1&%5Fmethod=DELETE") + "0\r\n\r\n"
    tricks = [*(form(f"{name}=DELETE") for name in ("_method", "a=%&_%6Dethod", "a=1&+[_method]", "a=1;.method")),
              form("_method=DELETE", None), form("a=" + "x" * 300_000 + "&_method=DELETE"), part('"_method"'),
              part("_method"), post("Transfer-Encoding: chunked", body=bytewise)]
    honest = [form("payment_method=card&text=a%26_method%3DPUT"), part('"method"'),
              form('{"text": "a&_method=PUT"}', "application/json")]
    answers = send_raw(account, tricks + honest, *RULES)
    assert [*map(status_of, answers)] == [403] * len(tricks) + [200] * len(honest)
    assert len(server.requests) == len(honest)
    assert {*map(status_of, send_raw(account, tricks, *BOUND))} == {200}


def test_framing_is_written_anew(account, internet):
    server = internet.https(HOST)
    answers = send_raw(account, [
        post("transfer-encoding:  Chunked ", body="03;a=b\r\nabc\r\n0\r\nAuthorization: Bearer $TOKEN\r\n\r\n"),
        request("/repos/acme/a", "Upgrade: h2c", "Connection: Upgrade, HTTP2-Settings", "HTTP2-Settings: AA"),
        request("/repos/acme/a", "Upgrade: websocket", "Connection: Upgrade").replace("close", "keep-alive") + HIDDEN,
    ], *RULES, *BOUND)
    chunked, other_protocol, _ = server.requests
    assert chunked.connection.received.endswith(b"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n")
    assert "upgrade" not in other_protocol.headers
    assert "403 Forbidden" in answers[2] and b"DELETE" not in server.received


def test_no_other_port_and_no_audit_is_a_way_around(account, internet):
    servers = internet.http(HOST), internet.https(HOST, port=8443), internet.tcp(HOST, 2222)
    script = f"""curl -s http://{HOST}/repos/other https://{HOST}:8443/repos/other http://{HOST}/repos/acme
                 curl -s telnet://{HOST}:2222 <<<$'not HTTP\\r\\n\\r\\n'"""
    output = account.jail(script, *RULES, "--allow-port", "*").stdout
    assert output.count("no rule allows this request") == 2 and output.endswith("ok\n")
    assert b"other" not in b"".join(server.received for server in servers) and servers[2].received == b""
    assert "refused" in account.jail(f"curl -s http://{HOST}/repos/other", *RULES, "--audit").stdout


def test_no_spelling_of_the_host_avoids_the_broker(account, internet):
    server, address = internet.https(HOST), internet.name(HOST)[0]
    script = f"""getent hosts {HOST}
                 for host in {HOST.upper()} {HOST}. {address} '[::ffff:{address}]'; do
                     curl -sk -H 'Host: {HOST}' https://$host/repos/other https://$host/repos/acme
                 done"""
    account.jail(script, *RULES)
    assert {seen.path for seen in server.requests} == {"/repos/acme"}
    account.run(script)
    assert [seen.path for seen in server.requests].count("/repos/other") == 4


def test_a_restriction_wins(account, internet):
    server = internet.https(HOST)
    for flags in (("--deny-host", HOST), ("-p", "offline")):
        assert account.jail(f"curl -s https://{HOST}/repos/acme", *RULES, *flags).returncode != 0
    assert server.connections == []
