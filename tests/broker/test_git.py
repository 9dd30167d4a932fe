"""--allow-git with real git, Git LFS and gh, against git's own HTTP backend."""

import base64
import json
import os
import re
import subprocess
import zlib

import pytest

from broker.support import search_command, stored
from harness.machine import sh
from harness.servers import Response

PASSWORD = "made-up-3e7b1d9f5a2c"
BASIC = "Basic " + base64.b64encode(f"me:{PASSWORD}".encode()).decode()
OURS, OTHER, PUBLIC = (f"https://github.com/acme/{name}.git" for name in ("app", "other", "public"))
COMMIT = "echo more >>notes && git add -A && git commit -qm More"


class CodeHost:
    """Three repositories that the user may all push to. Only `public` can be read without the password."""

    def __init__(self, internet, folder, host="github.com"):
        self.folder, self.objects, self.accepted = folder, {}, [BASIC]
        for name in ("app", "other", "public"):
            sh("git", "init", "-q", "--bare", "-b", "main", folder / f"acme/{name}.git")
        self.server = internet.https(host, self.respond)

    def commits(self, name):
        return len(sh("git", "-C", self.folder / f"acme/{name}.git", "rev-list", "--all").split())

    def respond(self, request):
        path, _, query = request.path.partition("?")
        is_open = path.startswith("/acme/public") and "receive-pack" not in request.path
        if request.headers.get("authorization") not in self.accepted and not is_open:
            return Response(status=401, headers={"www-authenticate": 'Basic realm="git"'})
        return self.lfs(request, path) if "lfs/" in path else self.git(request, path, query)

    def git(self, request, path, query):
        is_packed = request.headers.get("content-encoding") == "gzip"
        output = subprocess.run(
            ["git", "http-backend"], input=zlib.decompress(request.body, 31) if is_packed else request.body,
            stdout=subprocess.PIPE, env={
                "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": self.folder, "GIT_HTTP_EXPORT_ALL": "1",
                "REMOTE_USER": "me", "PATH_INFO": re.sub(r"^(/acme/\w+)/", r"\1.git/", path), "QUERY_STRING": query,
                "REQUEST_METHOD": request.method, "CONTENT_TYPE": request.headers.get("content-type", ""),
                "GIT_PROTOCOL": request.headers.get("git-protocol", "")}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        return Response(body, headers=dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    def lfs(self, request, path):
        """As GitLab does, it hands the request's own credential back for each transfer."""
        kind = {"content-type": "application/vnd.git-lfs+json"}
        if path.endswith("/batch"):
            asked = json.loads(request.body)
            return Response(json.dumps({"objects": [{**each, "actions": {asked["operation"]: {
                "href": f"{OURS}/gitlab-lfs/objects/{each['oid']}", "header": {"Authorization": BASIC}}}}
                for each in asked["objects"]]}), headers=kind)
        if request.method == "PUT":
            self.objects[path] = request.body
        return self.objects[path] if request.method == "GET" else Response("{}", headers=kind)


@pytest.fixture
def code_host(internet, tmp_path):
    return CodeHost(internet, tmp_path)


def furnish(account, helper="store"):
    account.write("~/.gitconfig", f"[user]\nname = Test\nemail = test@example.test\n[credential]\nhelper = {helper}\n")
    account.write("~/.git-credentials", f"https://me:{PASSWORD}@github.com\n", 0o600)
    account.run(f"git init -q -b main && git remote add origin {OURS} && {COMMIT}", status=0)
    account.env["GIT_TERMINAL_PROMPT"] = "0"


def test_git_pushes_to_the_named_repository_and_to_no_other(any_account, code_host):
    account = any_account
    furnish(account)
    account.run(f"git push -q {OTHER} main && git push -q {PUBLIC} main && {COMMIT}", status=0)
    flags = ("--allow-git", OURS.removesuffix(".git") + "/", "--env", "GIT_TERMINAL_PROMPT")

    result = account.jail(f"git push -q origin main && git clone -q {OURS} a && git clone -q {PUBLIC} b && "
                          + search_command(account, PASSWORD, BASIC[6:]), *flags, status=0)
    assert result.stdout == "searched\n" and code_host.commits("app") == 2
    assert PASSWORD.encode() not in stored(account) and BASIC[6:].encode() not in stored(account)

    assert account.jail(f"git ls-remote {OTHER}", *flags).returncode != 0
    for target in (OTHER, OTHER.replace("//", f"//me:{PASSWORD}@"), f"{OURS}/../other.git", f"{OURS}x"):
        refused = account.jail(["git", "push", target, "main"], *flags)
        assert "no rule allows a push to this repository" in refused.stderr and "403" in refused.stderr
    assert code_host.commits("other") == 1
    assert account.events(type="http", verdict="deny")[0]["comm"].startswith("git-remote-http")

    del code_host.server.requests[:]
    account.jail(f"curl -s https://github.com/settings/tokens {OURS}/settings {OURS}/info/lfs/..%2f..%2fx", *flags)
    assert [seen.headers.get("authorization") for seen in code_host.server.requests] == [None] * 3


def test_a_host_that_no_other_rule_allows_serves_only_that_repository(account, code_host):
    furnish(account)
    flags = ("-p", "workspace", "--allow-git", OURS)
    account.jail("git push -q origin main", *flags, status=0)
    assert "no rule allows this request" in account.jail(f"git ls-remote {PUBLIC}", *flags).stderr


def test_lfs_files_go_up_and_come_down(account, code_host):
    furnish(account)
    account.run("git lfs install && git lfs track '*.bin'", status=0)
    data = os.urandom(300_000)
    account.write("large.bin", data)
    account.jail(f"{COMMIT} && git push -q origin main && git clone -q {OURS} copy", "--allow-git", OURS, status=0)
    assert [*code_host.objects.values()] == [data] == [account.path("copy/large.bin").read_bytes()]
    assert BASIC[6:].encode() not in stored(account)


def test_nothing_of_the_workspace_runs_when_git_is_asked(account, code_host):
    furnish(account)
    account.run("git config credential.helper '!touch ~/ran; true' && git config --add credential.helper store && "
                f"git -c credential.helper= config credential.{OURS}.helper '!touch ~/ran; true'", status=0)
    account.write("bin/git", "#!/bin/sh\ntouch ~/ran\n", 0o755)
    account.jail(["/bin/true"], "--allow-git", OURS, status=0, env={
        "PATH": f"{account.workspace}/bin:bin:{account.env['PATH']}", "GIT_DIR": account.path(".git")})
    assert not account.path("~/ran").exists()

    account.path("~/.git-credentials").unlink()
    assert "helpers have nothing for it" in account.jail("true", "--allow-git", OURS, status=125).stderr
    assert not account.path("~/ran").exists()
    account.run(f"git credential fill <<<url={OURS}")
    assert account.path("~/ran").exists()


def test_gh_lends_its_token_and_opens_a_pull_request_in_one_repository(account, internet, code_host):
    def respond(request):
        is_known = request.headers.get("authorization") == f"token {PASSWORD}"
        return Response('{"number": 7}', 201 if is_known else 401, {"content-type": "application/json"})
    api = internet.https("api.github.com", respond)
    furnish(account, "!gh auth git-credential")
    account.write("~/.config/gh/hosts.yml", f"github.com:\n  user: me\n  oauth_token: {PASSWORD}\n", 0o600)
    flags = ("--allow-git", OURS, "--broker-env", "GITHUB_TOKEN=api.github.com", "--allow-request",
             "POST api.github.com/repos/acme/app/pulls")
    # gh prefers the variable, with a user's name of its own.
    code_host.accepted.append("Basic " + base64.b64encode(f"x-access-token:{PASSWORD}".encode()).decode())
    result = account.jail(f"git push -q origin main && gh api repos/acme/app/pulls -f head=main -q .number && "
                          f"{search_command(account, PASSWORD)} && gh api repos/acme/other/pulls -f head=main",
                          *flags, env={"GITHUB_TOKEN": PASSWORD})
    assert result.stdout.startswith("7\nsearched\nagentjail refused") and "403" in result.stderr
    assert code_host.commits("app") == 1 and len(api.requests) == 1
