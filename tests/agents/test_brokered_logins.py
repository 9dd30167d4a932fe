"""--broker with a login whose token expires and whose refresh token works once."""

import base64
import json
import os
import threading
import time
import urllib.parse

import pytest

from agents.installed import CLAUDE, CODEX, GEMINI
from agents.logins import CLAUDE_SCOPES, EXPIRED_TOKEN, LOGINS, REFRESH_TOKEN
from agents.model.provider import FINAL_REPLY
from broker.support import GuardedProvider, search_command, start_proxy, stored
from harness.machine import wait_until
from harness.servers import Response

AS_CLAUDE = ("--broker", "--agent", "claude")
FILE = LOGINS["claude"].file
# What Claude Code does, with the tokens of the file that it finds.
READ = "$(python3 -c 'import json, os, sys; print(json.load(open(os.environ[\"CLAUDE_CONFIG_DIR\"] + " \
       "\"/.credentials.json\"))[\"claudeAiOauth\"][sys.argv[1]])' {})"
RENEW = ("curl -sS -o renewal -w '%{http_code}\\n' https://platform.claude.com/v1/oauth/token -d "
         "'{\"grant_type\": \"refresh_token\", \"client_id\": \"an-id\", \"scope\": \"narrow\", \"refresh_token\": \"'"
         + READ.format("refreshToken") + "'\"}'")
USE = f"curl -sS -o /dev/null -w '%{{http_code}}\\n' -H \"Authorization: Bearer {READ.format('accessToken')}\" " \
      "https://api.anthropic.com/v1/models"


class Vendor:
    """A token endpoint. Each refresh token works once, and each renewal revokes the access token before."""

    def __init__(self, internet, host):
        self.access, self.refresh, self.issued = None, REFRESH_TOKEN, [EXPIRED_TOKEN, REFRESH_TOKEN]
        self.renewals, self.failure, self.meanwhile, self.interim = [], None, lambda: None, b""
        internet.https(host, self.respond)

    def rotate(self):
        header, claims, _ = EXPIRED_TOKEN.split(".")
        claims = {**json.loads(base64.urlsafe_b64decode(claims + "==")), "exp": int(time.time()) + 36000}
        payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
        self.access, self.refresh = f"{header}.{payload}.{os.urandom(18).hex()}", f"made-up/{os.urandom(12).hex()}"
        self.issued += [self.access, self.refresh]
        return {"access_token": self.access, "id_token": self.access, "refresh_token": self.refresh,
                "expires_in": 36000, "token_type": "Bearer", "scope": " ".join(CLAUDE_SCOPES)}

    def respond(self, request):
        if not request.path.endswith("/token"):
            return Response('{"scope": "all", "expires_in": 3600}', headers={"content-type": "application/json"})
        is_json = "json" in request.headers["content-type"]
        fields = json.loads(request.body) if is_json else dict(urllib.parse.parse_qsl(request.body.decode()))
        self.renewals.append(fields)
        self.meanwhile()
        request.connection.sendall(self.interim)
        if self.failure or fields["refresh_token"] != self.refresh or not fields.get("client_id"):
            return self.failure or Response('{"error": "invalid_grant"}', 400)
        return Response(iter([json.dumps(self.rotate())]), headers={"content-type": "application/json"})


@pytest.mark.parametrize("host", [pytest.param(None, marks=pytest.mark.full), "no-userns"])
@pytest.mark.parametrize("agent", [CLAUDE, CODEX, GEMINI], ids=str)
def test_an_agent_renews_a_login_that_it_never_holds(agent, host, new_account, internet, install):
    account, login = new_account(host=host), LOGINS[agent.name]
    install(agent, account)
    del account.env[agent.key_variable]
    for name, content in {login.file: {**login.content, "unknown": "kept"}, **login.settings}.items():
        account.write(name, json.dumps(content), 0o600)
    vendor = Vendor(internet, login.token_host)
    provider = GuardedProvider(internet, lambda token: token == vendor.access,
                               search_command(account, EXPIRED_TOKEN, REFRESH_TOKEN, "made-up/"))
    result = account.jail(agent.argv, "--broker", status=0)
    [searched] = provider.outputs
    assert FINAL_REPLY in result.stdout and "searched" in searched and "FOUND" not in searched

    saved = account.path(login.file)
    assert len(vendor.renewals) == 1 and saved.stat().st_mode & 0o777 == 0o600
    assert all(text in saved.read_text() for text in (vendor.access, vendor.refresh, '"kept"'))
    assert not any(token.encode() in stored(account) for token in vendor.issued)
    assert account.events(source="broker", verdict="deny") == []
    assert [event["alerts"] for event in account.events() if "alerts" in event] == []

    provider.play("echo outside")
    assert FINAL_REPLY in account.run(agent.argv, status=0).stdout and len(vendor.renewals) == 1


@pytest.mark.full
@pytest.mark.parametrize("agent", [CLAUDE, CODEX], ids=str)
def test_an_agent_goes_on_when_its_token_is_revoked_between_two_calls(agent, account, internet, install):
    """Gemini CLI renews only by the clock, and gives up at a 401."""
    login = LOGINS[agent.name]
    install(agent, account)
    del account.env[agent.key_variable]
    for name, content in {login.file: login.content, **login.settings}.items():
        account.write(name, json.dumps(content), 0o600)
    vendor = Vendor(internet, login.token_host)
    internet.https("revoke.test", lambda request: setattr(vendor, "access", None) or "revoked")
    provider = GuardedProvider(internet, lambda token: token == vendor.access, "curl -sS https://revoke.test/",
                               transport="HTTP/1.1")
    assert FINAL_REPLY in account.jail(agent.argv, "--broker", "--allow-host", "revoke.test", status=0).stdout
    assert "revoked" in provider.outputs[0] and len(vendor.renewals) == 2
    assert vendor.refresh in account.path(login.file).read_text()


@pytest.fixture
def vendor(internet):
    vendor = Vendor(internet, "platform.claude.com")
    internet.https("api.anthropic.com", lambda request: Response(
        status=200 if request.headers.get("authorization") == f"Bearer {vendor.access}" else 401))
    return vendor


def log_in(account, tokens=None):
    """As an unconfined session does it: by a rename."""
    content = LOGINS["claude"].content["claudeAiOauth"]
    if tokens:
        content = {**content, "accessToken": tokens["access_token"], "refreshToken": tokens["refresh_token"],
                   "expiresAt": int(time.time() + 36000) * 1000}
    text = json.dumps({"claudeAiOauth": content, "mcpOAuth": {"token": "made-up/connector"}})
    account.write(f"{FILE}.new", text, 0o600).rename(account.path(FILE))
    return text


def test_the_file_stays_out_of_reach_when_it_is_replaced_from_outside(any_account, vendor):
    account, search = any_account, search_command(any_account, "made-up/")
    log_in(account, vendor.rotate())
    account.write(f"{FILE}.bak", "made-up/backup")
    assert "FOUND" in account.jail(search, "--agent", "claude").stdout

    jail = account.start_jail(f"{USE}; read; {USE}; {search}", *AS_CLAUDE, stdin=-1)
    assert jail.stdout.readline() == "200\n"
    log_in(account, vendor.rotate())
    assert jail.communicate("\n")[0] == "200\nsearched\n" and vendor.renewals == []


def test_settings_and_sessions_are_still_the_users(any_account, vendor):
    account = any_account
    account.write("~/.claude/settings.json", "{}\n")
    account.write("~/.claude/history.jsonl", "old\n")
    account.write("~/.claude/skills/one.md", "a skill\n")
    result = account.jail("cd $CLAUDE_CONFIG_DIR; cat settings.json skills/one.md .claude.json; "
                          "echo new >>history.jsonl; echo talk >projects/session", *AS_CLAUDE, status=0)
    assert result.stdout == "{}\na skill\n{}\n"
    assert account.path("~/.claude/history.jsonl").read_text() == "old\nnew\n"
    assert account.path("~/.claude/projects/session").read_text() == "talk\n"


def test_a_grant_that_would_open_the_file_stops_the_run(account):
    log_in(account)
    assert "would stay in the jail's reach" in account.jail("true", *AS_CLAUDE, "--read", "~/.claude",
                                                            status=125).stderr


def test_a_credential_that_cannot_be_kept_is_named(account):
    account.write("~/.claude.json", '{"primaryApiKey": "made-up-console"}')
    assert ".claude.json holds a credential" in account.jail("true", *AS_CLAUDE, "-q", status=0).stderr


def test_claudes_console_login_is_closed(any_account):
    any_account.write("~/.config/anthropic/credentials/default.json", "made-up/console")
    command = "cat ~/.config/anthropic/credentials/default.json"
    assert any_account.jail(command, "--agent", "claude").stdout == "made-up/console"
    result = any_account.jail(command, *AS_CLAUDE, status=1)
    assert result.stdout == "" and "cannot keep the login" in result.stderr


def test_jails_that_renew_together_renew_once(account, vendor):
    log_in(account)
    jails = [account.start_jail(f"echo ready; read; {RENEW} & {RENEW}; wait; {USE}", *AS_CLAUDE, stdin=-1)
             for _ in range(3)]
    assert [jail.stdout.readline() for jail in jails] == ["ready\n"] * 3
    for jail in jails:
        jail.stdin.close()
    assert [jail.stdout.read() for jail in jails] == ["200\n" * 3] * 3
    assert vendor.renewals == [{"grant_type": "refresh_token", "refresh_token": REFRESH_TOKEN, "client_id": "an-id"}]
    assert "made-up" not in account.path("renewal").read_text()


def test_a_rejected_token_is_renewed_and_a_good_one_is_not(account, internet, vendor):
    proxy = start_proxy(internet)
    log_in(account, vendor.rotate())
    assert account.jail(f"{USE}; {RENEW}", *AS_CLAUDE).stdout == "200\n200\n" and vendor.renewals == []
    vendor.access = "revoked"
    assert account.jail(f"{USE}; {RENEW}; {USE}", *AS_CLAUDE, env=proxy.variables).stdout == "401\n200\n200\n"
    # One is the agent's, which the broker answers itself.
    assert [seen.path for seen in proxy.requests].count("platform.claude.com:443") == 2


def test_it_waits_for_an_unconfined_sessions_lock_and_adopts_its_token(account, vendor):
    log_in(account)
    lock = account.mkdir("~/.claude.lock")
    jail = account.start_jail(f"echo ready; read; {RENEW}; {USE}", *AS_CLAUDE, stdin=-1)
    assert jail.stdout.readline() == "ready\n"
    untouched = account.path("~/.claude").stat().st_mtime_ns
    jail.stdin.close()
    wait_until(lambda: account.path("~/.claude").stat().st_mtime_ns != untouched, "a try for the locks")
    log_in(account, vendor.rotate())
    lock.rmdir()
    assert jail.stdout.read() == "200\n200\n" and vendor.renewals == []


def test_losing_a_race_to_a_session_that_takes_no_lock_loses_nothing(account, vendor):
    log_in(account)
    written = []
    vendor.meanwhile = lambda: written.append(log_in(account, vendor.rotate()))
    assert account.jail(f"{RENEW}; {USE}", *AS_CLAUDE).stdout == "200\n200\n"
    assert [account.path(FILE).read_text()] == written


@pytest.mark.parametrize("failure", [Response('{"error": "invalid_grant"}', 400), Response("<html>"), Response("{}")],
                         ids=["refused", "not-json", "no-token"])
def test_a_failed_renewal_leaves_the_login_as_it_was(failure, account, vendor):
    before = log_in(account)
    vendor.failure = failure
    assert account.jail(RENEW, *AS_CLAUDE).stdout == "503\n"
    assert account.path(FILE).read_text() == before
    assert [*account.path("~/.claude").glob(".*")] == [account.path(FILE)]
    assert not account.path("~/.claude.lock").exists()


def test_an_interim_answer_does_not_lose_a_renewal(account, vendor):
    log_in(account)
    vendor.interim = b"HTTP/1.1 103 Early Hints\r\n\r\n"
    assert account.jail(f"{RENEW}; {USE}", *AS_CLAUDE).stdout == "200\n200\n"
    assert vendor.refresh in account.path(FILE).read_text()


def test_a_renewal_is_stored_though_the_run_is_killed_meanwhile(account, vendor):
    log_in(account)
    asked, killed = threading.Event(), threading.Event()
    vendor.meanwhile = lambda: asked.set() or killed.wait(60)
    jail = account.start_jail(RENEW, *AS_CLAUDE)
    assert asked.wait(60)
    os.killpg(jail.pid, 9)
    jail.wait()
    killed.set()
    wait_until(lambda: vendor.access and vendor.refresh in account.path(FILE).read_text(), "the new token")


def test_the_token_endpoint_does_nothing_else(account, vendor):
    log_in(account)
    bodies = ("grant_type=refresh_token&refresh_token=the-attackers-own", "grant_type=authorization_code&code=data")
    script = "; ".join(f"curl -sS https://platform.claude.com/v1/oauth/token -d '{body}'" for body in bodies)
    assert account.jail(script, *AS_CLAUDE).stdout.count("only renews the login") == 2 and vendor.renewals == []


def test_a_key_in_codexs_file_is_kept_too(account, internet):
    server = internet.https("api.openai.com")
    account.write("~/.codex/auth.json", '\ufeff{"auth_mode": "apikey",\r\n"OPENAI_API_KEY": "made-up/key-in-file"}')
    result = account.jail("cat $CODEX_HOME/auth.json; curl -sS https://api.openai.com/ -H \"Authorization: Bearer "
                          "$(grep -o 'agentjail-[a-z0-9-]*' $CODEX_HOME/auth.json)\"", "--broker", "--agent", "codex")
    assert "made-up" not in result.stdout and "apikey" in result.stdout
    assert server.requests[0].headers["authorization"] == "Bearer made-up/key-in-file"
