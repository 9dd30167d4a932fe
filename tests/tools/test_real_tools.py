"""Real tools do the same work in a lived-in home, outside the jail and inside."""

import json
import shutil
from dataclasses import dataclass, field

import pytest

from agents.conftest import private_tmp  # noqa: F401
from harness.lived_in import DECOY
from harness.registries import PLUGINS, Registries
from harness.servers import Response


@dataclass
class Work:
    """`program` must be there. The script runs in a workspace that has `files`, and prints `output`."""
    name: str
    program: str
    script: str
    output: str
    files: dict = field(default_factory=dict)
    is_slow: bool = False


PACKAGE = {"package.json": '{"name": "app", "version": "1.0.0", "license": "MIT"}'}
GREET = "node -e 'require(\"@corp/greet\")'; test ! -e script-ran"
COMPILER = "org.apache.maven.plugins:maven-compiler-plugin:" + max(
    (folder.name for folder in PLUGINS.glob("org/apache/maven/plugins/maven-compiler-plugin/*.*.*")), default="")
WORK = [
    Work("git", "git", "git init -q; git add -A; GIT_EDITOR='sed -i 1s/$/!/' git commit -q; git hello; git ls-files; "
         "git log --format='%an <%ae>%n%B'; git branch --show-current; git check-attr binary a.bin; "
         "git config pull.rebase",
         "hello from an alias\na.bin\nDev Eloper <dev@compass.test>\nFrom the template!\n\nChecked-by: hook\n\ntrunk\n"
         "a.bin: binary: set\ntrue\n", {"a.bin": "", "notes.scratch": ""}),
    Work("gh", "gh", "gh config get editor; gh config get -h github.com git_protocol; gh alias list | tr -d '\\t '",
         "ed\nssh\nmine:prlist--author@me\n"),
    Work("npm", "npm", f"npm install @corp/greet >&2; {GREET}", "private npm\n", PACKAGE),
    Work("yarn", "yarn", f"yarn add @corp/greet >&2; {GREET}", "private npm\n", PACKAGE),
    Work("berry", "berry", f"berry add @corp/greet >&2; {GREET}", "private npm\n", PACKAGE | {"yarn.lock": ""}),
    Work("pnpm", "pnpm", f"pnpm add @corp/greet >&2; {GREET}; grep -o '~1.0.0' package.json; test ! -e .pnpm-store",
         "private npm\n~1.0.0\n", PACKAGE),
    Work("pip", "python3", "export PYTHONPATH=$(ls /usr/share/python-wheels/pip-*.whl); "
         "/usr/bin/python3 -m pip install --target lib greet >&2; /usr/bin/python3 lib/greet.py", "private pypi\n"),
    Work("uv", "uv", "uv venv --python /usr/bin/python3 >&2; uv pip install greet >&2; .venv/bin/python -m greet",
         "private pypi\n"),
    Work("cargo", "cargo", "cargo go", "private crates\n",
         {"Cargo.toml": '[package]\nname = "app"\nedition = "2021"\nversion = "1.0.0"\n'
                        '[dependencies]\ngreet = { version = "1", registry = "corp" }\n',
          "src/main.rs": 'fn main() { println!("{}", greet::TEXT) }'}),
    Work("go", "go", "go get corp.test/greet@v1.0.0 >&2; go run . 2>&1; go env GOPRIVATE",
         "private go\ngit.corp.test/team\n",
         {"go.mod": "module app\ngo 1.19\n",
          "main.go": 'package main\nimport "corp.test/greet"\nfunc main() { println(greet.Text) }\n'}),
    Work("maven", "mvn", "mvn -B validate | tee /dev/stderr | grep -o 'Building private.*'",
         "Building private maven 1\n",
         {"pom.xml": "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><name>${from}</name>"
                     "<parent><groupId>corp</groupId><artifactId>parent</artifactId><version>1</version></parent>"
                     "</project>"}, is_slow=True),
    Work("maven-compile", "javac", f"mvn -B {COMPILER}:compile >&2; java -cp target/classes App", "compiled\n",
         {"pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>app</artifactId>"
                     "<version>1</version><properties><maven.compiler.release>11</maven.compiler.release></properties>"
                     "</project>",
          "src/main/java/App.java": 'class App { public static void main(String[] a) '
                                    '{ System.out.println("compiled"); } }'},
         is_slow=True),
    Work("gradle", "gradle", "gradle -q greet", "platform greet-1.jar\n",
         {"settings.gradle": "", "build.gradle": "configurations { used }\ndependencies { used 'corp:greet:1' }\n"
          "def text = \"$team ${configurations.used.singleFile.name}\"\n"
          "tasks.register('greet') { doLast { println text } }"}, is_slow=True),
    Work("chromium", "chromium", "chromium --headless --disable-gpu --dump-dom \"file://$PWD/page.html\" "
         "| grep -o '<p>[0-9]*</p>'", "<p>42</p>\n",
         {"page.html": "<script>document.write('<p>' + 6 * 7 + '</' + 'p>')</script>"}, is_slow=True),
]


def start_afresh(account, work):
    shutil.rmtree(account.workspace)
    account.mkdir(account.workspace)
    for name, text in work.files.items():
        account.write(name, text)


@pytest.mark.parametrize("work", [pytest.param(work, id=work.name, marks=[pytest.mark.full] * work.is_slow)
                                  for work in WORK])
def test_a_tool_works_as_it_does_outside(work, any_account, live_in, internet):
    account, registries = live_in(any_account), Registries(internet)
    if not shutil.which(work.program, path=account.env["PATH"]):
        pytest.skip(f"{work.program} is not installed: run tests/tools/fetch")
    if COMPILER in work.script and not (PLUGINS / "org/junit/junit-bom").exists():
        pytest.skip("Maven's plugins are not installed: run tests/tools/fetch --full")
    script = f"set -e; {work.script}"
    # First outside, which also fills the user's own caches.
    start_afresh(account, work)
    assert account.run(script, status=0).stdout == work.output
    before = len(registries.requests)
    for server in registries.private.values():
        server.requests.clear()

    start_afresh(account, work)
    result = account.jail(script, status=0)
    assert result.stdout == work.output and "warning" not in result.stderr.partition("\n")[0]
    assert bool(registries.requests) == bool(before)
    assert not any("authorization" in request.headers for request in registries.requests)
    assert not any("greet" in request.path for request in registries.public.requests)
    assert DECOY not in result.stderr


def test_gh_asks_its_host_as_it_does_outside(any_account, live_in, internet):
    token = f"{DECOY}-gh"
    pulls = {"data": {"repository": {"pullRequests": {"totalCount": 1, "nodes": [{"number": 7}]}}}}

    def respond(request):
        is_known = request.headers.get("authorization") == f"token {token}"
        return Response(json.dumps(pulls), 200 if is_known else 401, {"content-type": "application/json"})
    internet.https("api.github.com", respond)
    account = live_in(any_account)
    script = ("git init -q; git config remote.origin.url git@github.com:acme/app.git; "
              "gh pr list --json number --jq '.[].number'; echo $GH_TOKEN")
    assert account.run(script, status=0).stdout == "7\n\n"
    result = account.jail(script, "--broker-env", "GH_TOKEN=api.github.com", env={"GH_TOKEN": token}, status=0)
    assert result.stdout.startswith("7\n") and DECOY not in result.stdout
