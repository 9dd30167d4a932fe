"""The tokens that stay out of the jail's copy of the user's settings, put back for downloads."""

import shutil

import pytest

from broker.support import search_command, stored
from harness.authority import server_context
from harness.lived_in import DECOY
from harness.machine import sh
from harness.registries import Registries, carries_token
from harness.servers import speak_http1
from tools.test_real_tools import WORK, start_afresh

INSTALLS = [pytest.param(work, id=work.name, marks=[pytest.mark.full] * (work.name != "npm"))
            for work in WORK if work.name in ("npm", "yarn", "berry", "pnpm", "pip", "uv", "cargo", "go")]


@pytest.mark.parametrize("work", INSTALLS)
def test_a_private_package_installs_only_through_the_broker(work, any_account, live_in, internet):
    account = live_in(any_account)
    Registries(internet, require_login=True)
    if not shutil.which(work.program, path=account.env["PATH"]):
        pytest.skip(f"{work.program} is not installed: run tests/tools/fetch")
    start_afresh(account, work)
    assert account.jail(f"set -e; {work.script}").returncode != 0

    start_afresh(account, work)
    result = account.jail(f"set -e; {work.script}; {search_command(account, DECOY)}", "--broker", status=0)
    assert result.stdout == work.output + "searched\n" and DECOY.encode() not in stored(account)
    assert "npm.corp.test, " not in result.stderr and "maven.corp.test stay outside" in result.stderr
    assert not any("response_body" in event for event in account.events(type="http"))


def test_the_token_is_for_downloads_only(account, live_in, internet):
    live_in(account)
    server = Registries(internet, require_login=True).private["npm"]
    script = "; ".join(f"curl -sS {options} https://npm.corp.test/@corp%2fgreet" for options in (
        "", "-X PUT -d {}", "-X DELETE", "-X GET -d {}", "-H 'Authorization: Bearer mine'"))
    account.jail(script, "--broker-env", "OTHER=other.test", env={"OTHER": "made-up-other"})
    assert [carries_token(request, "npm") for request in server.requests] == [True, False, False, False, False]

    account.jail(script, "--allow-request", "GET npm.corp.test/**")
    assert not any(carries_token(request, "npm") for request in server.requests[5:])


def test_an_authority_that_only_npms_settings_name_is_trusted(account, internet, tmp_path):
    files = tmp_path / "certificate.pem", tmp_path / "key.pem"
    sh("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj",
       "/O=company", "-addext", "subjectAltName=DNS:npm.corp.test", "-out", files[0], "-keyout", files[1])
    context = server_context(*files, ["http/1.1"])

    def converse(connection):
        connection.socket = context.wrap_socket(connection.socket, server_side=True)
        speak_http1(connection, lambda request: request.headers["authorization"])
    internet.tcp("npm.corp.test", 443, converse)
    account.write("~/.npmrc", f"cafile={account.write('~/company.pem', files[0].read_text())}\n"
                  "registry=https://npm.corp.test/\n//npm.corp.test/:_authToken=made-up-npm-token\n")
    result = account.jail("curl -sS https://npm.corp.test/", "--broker", status=0)
    assert result.stdout.startswith("Bearer agentjail-placeholder-")
