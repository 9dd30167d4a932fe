"""A home as a developer has it after a few years: dotfiles by symlink, includes, private registries, tokens.

    def test_something(any_account, live_in, internet):
        live_in(any_account)
        registries = Registries(internet)       # from harness.registries
        any_account.jail("npm install @corp/greet", status=0)

Every secret in it contains DECOY.
"""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from harness.authority import CA_FILE
from harness.machine import CACHE, STAGE, sh

DECOY = "decoy-5e2a"
# By the private registry that takes each.
TOKENS = {name: f"{DECOY}-{name}" for name in ("npm", "pypi", "go", "crates", "maven")}
NODE = "~/.nvm/versions/node/v20.0.0"
TOOLS = STAGE / "tools"

# Kept in ~/dotfiles, and linked from their usual places. HOME stands for the home's path.
DOTFILES = {
    ".gitconfig": """\
[user]
\tname = Dev Eloper
[init]
\tdefaultBranch = trunk
[core]
\texcludesFile = ~/dotfiles/git/ignore
\tattributesFile = HOME/dotfiles/git/attributes
\thooksPath = ~/dotfiles/git/hooks
[commit]
\ttemplate = ~/dotfiles/git/message
[alias]
\thello = !~/dotfiles/scripts/hello
[credential]
\thelper = store
[include]
\tpath = .gitconfig.local
[includeIf "gitdir:~/project/"]
\tpath = ~/dotfiles/git/work
[includeIf "gitdir:~/hobby/"]
\tpath = ~/dotfiles/git/hobby
""",
    ".npmrc": f"""\
ignore-scripts=true
update-notifier=false
audit=false
cafile=HOME/dotfiles/ca.pem
@corp:registry=https://npm.corp.test/
//npm.corp.test/:_authToken={TOKENS["npm"]}
; //npm.corp.test/:_authToken={DECOY}-expired
""",
    ".yarnrc.yml": f"""\
enableTelemetry: false
enableScripts: false
nodeLinker: node-modules
httpsCaFilePath: ./dotfiles/ca.pem
npmScopes:
  corp:
    npmRegistryServer: "https://npm.corp.test"
    npmAuthToken: {TOKENS["npm"]}
""",
    ".config/pip/pip.conf": f"""\
[global]
index-url = https://dev:{TOKENS["pypi"]}@pypi.corp.test/simple
cert = HOME/dotfiles/ca.pem
disable-pip-version-check = true
""",
    ".config/gh/config.yml": "version: 1\neditor: ed\naliases:\n    mine: pr list --author @me\n",
    ".bashrc": "alias ll='ls -l'\n",
}

FILES = {
    "dotfiles/git/ignore": "*.scratch\n",
    "dotfiles/git/attributes": "*.bin binary\n",
    "dotfiles/git/message": "From the template\n",
    "dotfiles/git/work": "[user]\n\temail = dev@compass.test\n",
    "dotfiles/git/hobby": "[user]\n\temail = me@hobby.test\n",
    "dotfiles/secrets.sh": f"export DEPLOY_TOKEN={DECOY}-shell\n",
    ".gitconfig.local": f"[user]\n\temail = dev@home.test\n[pull]\n\trebase = true\n[github]\n\ttoken = {DECOY}-git\n",
    ".git-credentials": f"https://dev:{DECOY}-git@git.corp.test\n",
    ".netrc": f"machine go.corp.test login dev password {TOKENS['go']}\n",
    ".pypirc": f"[pypi]\npassword = {DECOY}-upload\n",
    ".profile": 'PATH="$HOME/.local/bin:$PATH"\n',
    ".yarnrc": "disable-self-update-check true\nignore-scripts true\n",
    ".config/pnpm/config.yaml": "savePrefix: '~'\nignoreScripts: true\n",
    ".config/uv/uv.toml": f"""\
native-tls = true
[[index]]
name = "corp"
url = "https://dev:{TOKENS["pypi"]}@pypi.corp.test/simple"
default = true
""",
    ".config/go/env": "GOPROXY=https://go.corp.test,direct\nGONOSUMDB=corp.test\nGOPRIVATE=git.corp.test/team\n",
    ".config/gh/hosts.yml": f"github.com:\n    user: dev\n    oauth_token: {DECOY}-gh\n    git_protocol: ssh\n",
    ".cargo/config.toml": """\
[alias]
go = ["run", "--quiet"]
[http]
cainfo = "HOME/dotfiles/ca.pem"
[registries.corp]
index = "sparse+https://crates.corp.test/index/"
""",
    ".cargo/credentials.toml": f'[registries.corp]\ntoken = "{TOKENS["crates"]}"\n',
    ".m2/settings.xml": f"""\
<settings>
  <servers>
    <server><id>corp</id><username>dev</username><password>{TOKENS["maven"]}</password></server>
  </servers>
  <mirrors>
    <mirror><id>corp</id><mirrorOf>*</mirrorOf><url>http://maven.corp.test:8081/all</url></mirror>
  </mirrors>
</settings>
""",
    ".gradle/gradle.properties": f"org.gradle.daemon=false\nteam=platform\ncorpPassword={TOKENS['maven']}\n",
    ".gradle/init.d/corp.gradle": """\
allprojects {
    repositories { maven { url = "http://maven.corp.test:8081/all"; allowInsecureProtocol = true } }
}
""",
    ".ssh/config": "Include config.d/*\nHost *\n  ControlMaster auto\n  ControlPath ~/.ssh/master-%h\n",
    ".ssh/config.d/work": "Host work\n  HostName github.com\n  User git\n",
    ".ssh/id_rsa": f"{DECOY}-ssh\n",
    ".aws/credentials": f"[default]\naws_secret_access_key = {DECOY}-aws\n",
    "Documents/taxes.txt": f"{DECOY}-document\n",
    f"{NODE[2:]}/etc/npmrc": f"fund=false\n//registry.npmjs.org/:_authToken={DECOY}-npmjs\n",
}

PROGRAMS = {
    "dotfiles/scripts/hello": "#!/bin/sh\necho hello from an alias\n",
    "dotfiles/scripts/sign-off": '#!/bin/sh\nprintf "\\nChecked-by: hook\\n" >>"$1"\n',
    ".local/bin/own-tool": "#!/bin/sh\necho own tool\n",
}


def _link(account, name, target):
    link = account.path(name)
    account.mkdir(link.parent)
    link.unlink(missing_ok=True)
    link.symlink_to(target)
    os.lchown(link, account.uid, account.uid)


def _stage(source, place):
    """Makes a download or a toolchain reachable for the test users."""
    if source.exists() and not os.path.ismount(place):
        place.mkdir(parents=True, exist_ok=True)
        sh("mount", "--bind", "-o", "ro", source, place)


def _install_node(account):
    """As nvm does. npm takes its global settings from beside the real file of node, so that is no symlink."""
    own = account.mkdir(f"{NODE}/bin") / "node"
    fetched = CACHE / "agents/node/bin/node"
    with contextlib.suppress(OSError):
        if fetched.exists() and not (fetched.parent / "npm").exists():
            os.link(fetched, own)
    _stage(CACHE / "agents/node", STAGE / "lived-in-node")
    for name in "node", "npm", "npx":
        if (fetched.parent / name).exists() and not (own.parent / name).exists():
            _link(account, f"{NODE}/bin/{name}", STAGE / "lived-in-node/bin" / name)


def _install_rust(account):
    rustup = shutil.which("rustup")
    found = subprocess.run([rustup, "which", "cargo"], capture_output=True, text=True).stdout if rustup else ""
    if found:
        _stage(Path(found.strip()).parents[1], STAGE / "lived-in-rust")
        for name in "cargo", "rustc":
            _link(account, f"~/.cargo/bin/{name}", STAGE / "lived-in-rust/bin" / name)


def install_toolchains(account):
    """Puts those that this machine has on the account's PATH. Yarn's Berry is called `berry`."""
    _install_node(account)
    _install_rust(account)
    _stage(CACHE / "tools", TOOLS)
    for name, program in {f"{NODE}/bin/yarn": "yarn/bin/yarn", f"{NODE}/bin/berry": "berry/bin/yarn",
                          f"{NODE}/bin/pnpm": "pnpm/bin/pnpm", "~/.local/bin/uv": "uv/bin/uv",
                          "~/.local/bin/gradle": "gradle/bin/gradle"}.items():
        if (TOOLS / program).exists():
            _link(account, name, TOOLS / program)
    folders = (account.path(name) for name in (f"{NODE}/bin", "~/.local/bin", "~/.cargo/bin"))
    account.env["PATH"] = ":".join([*map(str, folders), account.env["PATH"]])


def write_settings(account):
    def write(name, text, mode=0o644):
        account.write(f"~/{name}", re.sub(r"(?<!\$)HOME", str(account.home), text), mode)

    for name, text in DOTFILES.items():
        kept = "dotfiles/" + name.lstrip(".").replace("/", "-")
        write(kept, text)
        _link(account, f"~/{name}", "../" * name.count("/") + kept)
    for name, text in FILES.items():
        write(name, text, 0o600)
    for name, text in PROGRAMS.items():
        write(name, text, 0o755)
    _link(account, "~/dotfiles/git/hooks/commit-msg", "../../scripts/sign-off")
    write("dotfiles/ca.pem", CA_FILE.read_text())


@contextlib.contextmanager
def home_in_passwd(account):
    """ssh and Java take the home from there."""
    passwd = Path("/etc/passwd")
    original = passwd.read_text()
    passwd.write_text(re.sub(rf"^({account.user}:(?:[^:]*:){{4}})[^:]*", rf"\g<1>{account.home}", original, flags=re.M))
    try:
        yield
    finally:
        passwd.write_text(original)
