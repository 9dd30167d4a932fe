"""Each format's cleaner keeps the settings and loses the secrets. Other parsers read its copies."""

import base64
import configparser
import json
import subprocess
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from harness.machine import BIN

WITHHELD = "https://withheld-by-agentjail.invalid/"
FILES = {
    "/.gitconfig": """\
[user]
\temail = dev@compass.test
\tsigningKey = 0123ABCD
[url "https://me:decoy@git.test/"]
\tinsteadOf = corp:
[url "ssh://git@git.test/"] pushInsteadOf = corp:
[http "https://git.test/"]
\textraHeader = "Private-Thing: decoy"
[github]
\tTOKEN = dec\\
oy
[sendemail]
\tsmtppass = decoy
[credential]
\thelper = "!f() { echo password=decoy; }; f"
[alias]
\tpass = !GH_TOKEN=$MINE gh pr view
\tpublish = !GH_TOKEN=decoy gh release create
[branch "fix-auth"]
\tmerge = refs/heads/fix-auth
# token = decoy
""",
    "/.npmrc": """\
ignore-scripts=true
always-auth
@auth:registry = https://npm.test/a/ ; decoy
//npm.test/a/:_authToken=decoy-1
; //npm.test/a/:_authToken=decoy
  //old.test:8443/:username = me
//old.test:8443/:_password = "ZGVjb3ktMg=="
"_auth"='decoy'
registry=http://me:${NPM_SECRET}@${REGISTRY_HOST}/
https-proxy=me:decoy@proxy.test:3128
init-author-name=${NPM_SECRET}
Decoy123
//a.test/:_authToken\u00a0= decoy
""",
    "/.yarnrc": """\
# decoy
registry "https://me:decoy@npm.test/"
"//npm.test/:_authToken" decoy
--install.ignore-scripts true
lastUpdateCheck 17
""",
    "/.yarnrc.yml": """\
enableScripts: false # decoy
npmAuthToken: "${NPM_SECRET}"
npmScopes:
  corp:
    npmAuthToken: >-
      decoy-1
    npmRegistryServer: 'https://npm.test/a'
    npmAlwaysAuth: true
npmRegistries:
  //old.test: {npmAuthIdent: "me:decoy-2"}
unsafeHttpWhitelist: [a.test, "*.b.test"]
""",
    "/.pip/pip.conf": """\
[global]
index_url: https://me:decoy%401@pypi.test/team/simple
Extra-Index-URL =
    https://decoy@two.test/simple/
    # decoy

    https://me:de/coy@three.test/
find-links = https://four.test/?token=decoy-decoy
require-virtualenv = true
""",
    "/uv/uv.toml": """\
offline = false # decoy
publish-token = \"""
dec\\
  oy\"""
exclude-newer = 2026-01-01 00:00:00Z
[[index]]
name = 'corp'
url = "https://me:\\u0064ecoy@pypi.test/simple"
default = true
""",
    "/go/env": "GOPROXY=https://me:decoy@go.test,direct\nGOPRIVATE=git.test/*\nGOFLAGS=-mod=mod\n",
    "/config.toml": """\
registries.corp = { token = "Bearer decoy-1", index = "sparse+https://crates.test/corp/index/" }
[ registry ]
"token" = 'decoy'
[env]
API_KEY = { value = "decoy", force = true }
LEVEL = "3"
[target.'cfg(unix)']
runner = [
  "env", # decoy
  "DB_PASSWORD=decoy",
]
rustflags = ["-C", "debuginfo=1",]
""",
    "/.m2/settings.xml": """\
<?xml version="1.0" encoding="UTF-8"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- <password>decoy</password> -->
  <servers>
    <server><password><![CDATA[decoy-1]]></password><id>corp</id><username>me</username></server>
    <server><id>lab</id><configuration><httpHeaders><property>
      <name>Job</name><value>decoy</value>
    </property></httpHeaders></configuration></server>
  </servers>
  <mirrors><mirror><id>corp</id><name>A &amp; B</name><url>
    https://maven.test/all
  </url></mirror></mirrors>
  <profiles><profile><properties><sonar.token>${env.NPM_SECRET}</sonar.token></properties></profile></profiles>
</settings>
""",
    "/gradle.properties": """\
! decoy
org.gradle.daemon false
mavenPass = dec\\
    oy
signing.p\\u0061ssword: decoy
org.gradle.jvmargs=-Xmx1g -Dhttp.proxyPassword=decoy
corpRepoUrl=https\\://me:decoy@maven.test/all
""",
    "/hosts.yml": "github.com:\n    users:\n        me:\n            oauth_token: decoy\n    oauth_token: decoy\n"
                  "    user: me\n    git_protocol: ssh\n",
    "/.ssh/config": "Host work # decoy\n  HostName=github.com\n  controlmaster auto\n  StrictHostKeyChecking ask\n"
                    "  SetEnv API_TOKEN=decoy\n",
}
SPELLINGS = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no-last-newline": lambda text: text[:-1].encode(),
}


@pytest.fixture
def run_cleaner(tmp_path):
    def run(kind, content, *netrc):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return subprocess.run([BIN / "read_settings", kind, tmp_path / "file", *netrc], capture_output=True, text=True,
                              env={"NPM_SECRET": "decoy-3", "REGISTRY_HOST": "all.test"})
    return run


@pytest.fixture
def clean(run_cleaner):
    def run(kind, content=None, *netrc):
        result = run_cleaner(kind, FILES[kind] if content is None else content, *netrc)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)
    return run


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize("kind", FILES)
def test_no_secret_is_left_however_the_file_was_saved(clean, kind):
    [first, *others] = [clean(kind, spell(FILES[kind])) for spell in SPELLINGS.values()]
    assert "coy" not in first["copy"].lower() and "ZGVj" not in first["copy"] and first["differs"]
    assert all(other == first for other in others)


def test_git(clean):
    listed = subprocess.run(["git", "config", "--file", "-", "--list"], input=clean("/.gitconfig")["copy"], text=True,
                            capture_output=True, check=True, cwd="/").stdout
    assert listed.splitlines() == [
        "user.email=dev@compass.test", "user.signingkey=0123ABCD", "url.https://git.test/.insteadof=corp:",
        "url.ssh://git@git.test/.pushinsteadof=corp:", "alias.pass=!GH_TOKEN=$MINE gh pr view",
        "branch.fix-auth.merge=refs/heads/fix-auth"]


def test_npm(clean):
    result = clean("/.npmrc")
    assert result["copy"].splitlines() == [
        "ignore-scripts=true", "always-auth=true", "@auth:registry=https://npm.test/a/", "registry=http://all.test/",
        "https-proxy=proxy.test:3128"]
    assert result["skipped_line"] == 12
    assert result["logins"] == {
        "https://npm.test:443/a/": "Bearer decoy-1", "https://old.test:8443/": basic("me:decoy-2"),
        "http://all.test:80/": basic("me:decoy-3")}


def test_yarn(clean):
    assert clean("/.yarnrc")["copy"] == ('"registry" "https://npm.test/"\n"--install.ignore-scripts" true\n'
                                         '"lastUpdateCheck" 17\n')
    result = clean("/.yarnrc.yml")
    assert yaml.safe_load(result["copy"]) == {
        "enableScripts": False,
        "npmScopes": {"corp": {"npmRegistryServer": "https://npm.test/a", "npmAlwaysAuth": True}},
        "npmRegistries": {"//old.test": {}}, "unsafeHttpWhitelist": ["a.test", "*.b.test"]}
    assert result["logins"] == {
        "https://registry.yarnpkg.com:443/": "Bearer decoy-3",
        "https://npm.test:443/a/": "Bearer decoy-1", "https://old.test:443/": basic("me:decoy-2")}


def test_pip(clean):
    result, parser = clean("/.pip/pip.conf"), configparser.RawConfigParser()
    parser.read_string(result["copy"])
    assert {key: value.split() for key, value in parser["global"].items()} == {
        "index_url": ["https://pypi.test/team/simple"], "find-links": [WITHHELD], "require-virtualenv": ["true"],
        "extra-index-url": ["https://two.test/simple/", "https://three.test/"]}
    assert result["logins"] == {
        "https://pypi.test:443/team/": basic("me:decoy@1"), "https://two.test:443/": basic("decoy:"),
        "https://three.test:443/": basic("me:de/coy")}


def test_netrc_counts_only_for_a_named_registry(clean):
    netrc = "machine other.test login a password b\nmachine PyPI.test\n login me\n password decoy\ndefault password c"
    result = clean("/.pip/pip.conf", "[global]\nindex-url = https://pypi.test/simple\n", netrc)
    assert result["logins"] == {"https://pypi.test:443/": basic("me:decoy")} and not result["differs"]


def test_uv(clean):
    settings = tomllib.loads(clean("/uv/uv.toml")["copy"])
    assert settings.pop("exclude-newer").year == 2026
    assert settings == {"offline": False,
                        "index": [{"name": "corp", "url": "https://pypi.test/simple", "default": True}]}


def test_go(clean):
    assert clean("/go/env")["copy"] == "GOPROXY=https://go.test,direct\nGOPRIVATE=git.test/*\nGOFLAGS=-mod=mod\n"


def test_cargo(clean):
    result = clean("/config.toml")
    assert tomllib.loads(result["copy"]) == {
        "registries": {"corp": {"index": "sparse+https://crates.test/corp/index/"}}, "registry": {},
        "env": {"API_KEY": {"value": "", "force": True}, "LEVEL": "3"},
        "target": {"cfg(unix)": {"rustflags": ["-C", "debuginfo=1"]}}}
    assert result["logins"] == {"https://crates.test:443/corp/": "Bearer decoy-1"}


def test_maven(clean):
    result = clean("/.m2/settings.xml")
    root = ElementTree.fromstring(result["copy"])
    assert root.tag == "{http://maven.apache.org/SETTINGS/1.0.0}settings"
    assert [text for text in root.itertext() if text.strip()] == ["corp", "lab", "Job", "corp", "A & B",
                                                                  "https://maven.test/all"]
    assert result["logins"] == {"https://maven.test:443/all/": basic("me:decoy-1")}


def test_gradle_gh_and_ssh(clean):
    assert clean("/gradle.properties")["copy"] == "org.gradle.daemon false\ncorpRepoUrl=https://maven.test/all\n"
    assert yaml.safe_load(clean("/hosts.yml")["copy"]) == {
        "github.com": {"users": {"me": {}}, "user": "me", "git_protocol": "ssh"}}
    assert clean("/.ssh/config")["copy"] == "Host work\nHostName github.com\nStrictHostKeyChecking ask\n"


@pytest.mark.parametrize("kind, content, complaint", [
    ("/.gitconfig", "[user]\nname = \"open\n", "bad line 2"),
    ("/.npmrc", "a=b\n".encode("utf-16"), "bad line 1"),
    ("/.npmrc", "a=" + "b" * 40000, "too large"),
    ("/.npmrc", "a=b\n" * 20001, "too large"),
    ("/.yarnrc", "a b\nnested:\n  c d\n", "bad line 2"),
    ("/.yarnrc.yml", "innocent: &a decoy\nnpmAuthToken: *a\n", "bad line 2"),
    ("/.yarnrc.yml", "npmRegistries:\n  'https://me:decoy@a.test': {}\n", "bad line 2"),
    ("/.pip/pip.conf", "[global]\ndecoy\n", "bad line 2"),
    ("/config.toml", "a = 1\nb = [\n" + "[" * 100, "bad line 3"),
    ("/.m2/settings.xml", '<!DOCTYPE a [<!ENTITY b "decoy">]><a>&b;</a>', "bad line 1"),
    ("/.m2/settings.xml", "\n<a>\n<b></a>", "bad line 3"),
    ("/init.gradle*", "def p = 'decoy'\nmaven { credentials { password p } }\n", "bad line 2"),
], ids=lambda value: str(value)[:20])
def test_what_is_not_understood_gives_no_copy(run_cleaner, kind, content, complaint):
    result = run_cleaner(kind, content)
    assert (result.returncode, result.stdout, result.stderr) == (1, "", complaint + "\n")


@pytest.mark.parametrize("kind, line, is_kept", [
    ("/gradle.properties", "systemProp.sonar.login=decoy", False), ("/gradle.properties", "NEXUS_PSW=decoy", False),
    ("/gradle.properties", "nexusPw=decoy", False), ("/gradle.properties", "deployToken2=decoy", False),
    ("/gradle.properties", "org.gradle.jvmargs=-Dsonar.login=decoy", False),
    ("/.gitconfig", '[remote "origin"] proxy = me:decoy@proxy.test:3128', False),
    ("/.gitconfig", "[alias] ci = !curl -H 'PRIVATE-TOKEN: decoy' https://git.test", False),
    ("/.gitconfig", "[alias] ci = !curl -s -u me:decoy https://git.test", False),
    ("/.gitconfig", "[alias] decoy = !curl -H 'PRIVATE-TOKEN: $MINE' -u me:$MINE https://git.test", True),
    ("/.gitconfig", "[core] sshCommand = sshpass -p decoy ssh", False),
    ("/.gitconfig", "[alias] two = !sshpass -p $A ssh a && sshpass -p decoy ssh b", False),
    ("/.gitconfig", "[alias] ci = !curl -u +15550100:decoy https://git.test", False),
    ("/.npmrc", "ca=decoy//MIIB/q7RmX2vKp9LtZ4cWn8Bd", True),
    ("/.gitconfig", "[alias] decoy = log --format='key: %GK' --pretty=format:%h", True)])
def test_further_spellings_of_a_secret(clean, kind, line, is_kept):
    assert ("decoy" in clean(kind, line + "\n")["copy"]) == is_kept


@pytest.mark.parametrize("url, is_kept", [
    ("npm.fury.io/decoydecoydecoydecoy/team/", False), ("dl.cloudsmith.io/decoydecoydecoyd/org/repo/npm/", False),
    ("packagecloud.io/priv/decoy/org/repo/", False), ("www.myget.org/F/feed/auth/decoy/npm/", False),
    ("pypi.anaconda.org/t/decoy/org/simple", False),
    ("npm.fontawesome.com/decoy000-1111-2222-3333-444444444444", False),
    ("own.test/decoy/q7RmX2vKp9LtZ4cWn8Bd/", False), ("own.test/decoy/9f86d081884c7d659a2feaa0c55ad015/", False),
    ("own.test/decoy?token=abc", False),
    ("npm.fury.io/decoy-with-a-long-name/", True), ("pypi.fury.io/decoy-nightlies/simple", True),
    ("own.test/decoy/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b", True),
    ("gist.github.com/decoy/9f86d081884c7d659a2feaa0c55ad015", True),
    ("dl.cloudsmith.io/public/decoy/repo/npm/", True),
    ("pkgs.dev.azure.com/decoy/3f2b8c1e-7a4d-4e9b-b6c2-1d5e8f0a9c3b/_packaging/MyCompanyFeed2024Prod/npm/", True),
    ("decoy-111122223333.d.codeartifact.us-east-1.amazonaws.com/npm/a1b2c3/", True),
    ("/nix/store/9f86d081884c7d659a2feaa0c55ad015-decoy/", True),
    ("own.test/decoy/api/v4/projects/12345678/packages/npm/", True)])
def test_a_token_in_a_path(clean, run_cleaner, url, is_kept):
    copy = clean("/.npmrc", f"@corp:registry=https://{url}\n//{url}/:always-auth=true\n")["copy"]
    assert (copy.count("decoy"), WITHHELD in copy) == ((2, False) if is_kept else (0, True))
    for kind, text in {"/.gitconfig": f'[url "https://{url}"]\ninsteadOf = corp:\n',
                       "/.yarnrc.yml": f"npmRegistries:\n  'https://{url}':\n    npmAlwaysAuth: true\n"}.items():
        assert ("decoy" in json.loads(run_cleaner(kind, text).stdout or "{}").get("copy", "")) == is_kept
