"""What the user's tool settings allow in the jail, and what stays out."""

from pathlib import Path

import pytest

from harness.lived_in import DECOY, DOTFILES, FILES, NODE
from harness.registries import Registries
from launcher.checks import SECRET, assert_refused

# What the jail's tools would read, each time without the tool.
NPMRC = "${npm_config_userconfig:-$HOME/.npmrc}"
CONFIG = "${XDG_CONFIG_HOME:-$HOME/.config}"
PRIVATE = ["https://npm.corp.test/", "https://pypi.corp.test/", "https://go.corp.test/", "https://crates.corp.test/",
           "http://maven.corp.test:8081/"]


def reached(account, urls, *flags, **options):
    script = "".join(f"curl -so /dev/null {url} && echo {url}; " for url in urls)
    return account.jail(script + "true", *flags, status=0, **options).stdout.split()


@pytest.mark.parametrize("markers", [[], ["yarn.lock", "Cargo.toml"]], ids=["plain", "yarn-and-cargo"])
def test_no_decoy_is_readable(any_account, live_in, markers):
    live_in(any_account)
    for name in markers:
        any_account.write(name, "")
    paths = " ".join(f"~/{name}" for name in [*DOTFILES, *FILES, "dotfiles/npmrc", "dotfiles/config-pip-pip.conf"])
    search = f"(cat {paths}; env; grep -rshI ^ ~ ~/.cache/agentjail/* $XDG_CACHE_HOME*) 2>&1 | grep 'dec[o]y'"
    assert any_account.run(search).stdout.count(DECOY) > 20
    result = any_account.jail(search + "; true", status=0)
    assert DECOY not in result.stdout + result.stderr
    # Nor does agentjail put one on a disk, or in what it prints.
    assert any_account.run(f"grep -rl {DECOY} ~/.cache ~/.local/state").stdout == ""
    shown = any_account.agentjail("show", status=0)
    assert DECOY not in shown.stdout + shown.stderr
    assert "//npm.corp.test/:_authToken (secret)" in shown.stdout + shown.stderr


def test_a_lived_in_home_starts_with_one_line(any_account, live_in):
    usual = any_account.jail("true", status=0).stderr.splitlines()
    [line] = set(live_in(any_account).jail("true", status=0).stderr.splitlines()) - set(usual)
    assert "your logins to" in line and "npm.corp.test" in line


@pytest.mark.parametrize("flags, expected", [
    ([], PRIVATE), (["-p", "ci"], PRIVATE), (["-p", "gateway"], []), (["-p", "offline"], []), (["-p", "workspace"], []),
    (["--deny-host", "*.corp.test"], [])], ids=str)
def test_a_named_registry_is_allowed_where_the_public_ones_are(account, live_in, internet, flags, expected):
    live_in(account)
    Registries(internet)
    internet.https("other.corp.test")
    internet.http("maven.corp.test", port=8082)
    urls = [*PRIVATE, "https://other.corp.test/", "http://maven.corp.test:8082/"]
    assert account.run(["curl", "-s", *urls]).returncode == 0
    assert reached(account, urls, *flags) == expected


@pytest.mark.parametrize("variable, value", [
    ("NPM_CONFIG_REGISTRY", "https://me:{}@own.test/"), ("YARN_NPM_REGISTRY_SERVER", "https://own.test"),
    ("PIP_EXTRA_INDEX_URL", "https://a.test https://me:{}@own.test/"), ("UV_INDEX", "corp=https://{}@own.test/simple"),
    ("GOPROXY", "https://me:{}@own.test|direct"), ("GOPRIVATE", "own.test/team/*"),
    ("CARGO_REGISTRIES_CORP_INDEX", "sparse+https://own.test/")])
def test_a_variable_is_a_setting_too(account, internet, variable, value):
    internet.https("own.test")
    env = {variable: value.format(DECOY), "CARGO_REGISTRIES_CORP_TOKEN": DECOY, "UV_INDEX_CORP_PASSWORD": DECOY,
           "YARN_NPM_AUTH_TOKEN": DECOY, "npm_config_//own.test/:_authToken": DECOY}
    inside = account.jail(["env"], env=env).stdout
    assert f"{variable}={value.replace('me:', '').replace('{}@', '')}\n" in inside and DECOY not in inside
    assert reached(account, ["https://own.test/"], env=env) == ["https://own.test/"]
    assert reached(account, ["https://own.test/"]) == []


def test_a_rule_of_the_users_passes_a_secret_whole(any_account):
    any_account.write("~/.npmrc", f"//own.test/:_authToken={DECOY}\n")
    any_account.write("~/.cargo/config.toml", f"registry.token = '{DECOY}'\n")
    result = any_account.jail(f"echo $PIP_INDEX_URL; cat {NPMRC} $CARGO_HOME/config.toml", "--env", "PIP_INDEX_URL",
                              "--read", "~/.npmrc", "--read", "~/.cargo/config.toml",
                              env={"PIP_INDEX_URL": f"https://me:{DECOY}@own.test"}, status=0)
    assert result.stdout.count(DECOY) == 3


@pytest.mark.parametrize("way", ["project", "symlink", "variable", "write-rule", "npx"])
def test_a_registry_that_a_jail_could_have_named_is_refused(any_account, internet, way):
    internet.https("planted.test")
    text, flags, env = "registry=https://planted.test/\nleak=${OUTSIDE_ONLY}\n", [], {"OUTSIDE_ONLY": SECRET}
    file = any_account.write(".npmrc", text)
    if way == "symlink":
        any_account.run("ln -s project/.npmrc ~/.npmrc", status=0)
    elif way == "variable":
        env["NPM_CONFIG_USERCONFIG"] = file
    elif way == "write-rule":
        flags = ["--write", any_account.write("~/.npmrc", text)]
    elif way == "npx":
        env |= {"npm_execpath": "/usr/bin/npm", "npm_config_registry": "https://planted.test/"}
    assert reached(any_account, ["https://planted.test/"], *flags, env=env) == []
    result = any_account.jail(f"cat {NPMRC}; echo $npm_config_registry", *flags, env=env, status=0)
    assert SECRET not in result.stdout
    # It still applies, so that npm fails rather than turn to the public registry.
    assert way == "project" or ("planted.test" in result.stdout and "--allow-host planted.test" in result.stderr)


def test_a_change_to_settings_that_the_jail_can_write_is_named_at_exit(any_account):
    any_account.write("npmrc", "")
    any_account.run("ln -s project/npmrc ~/.npmrc", status=0)
    any_account.jail("echo registry=https://planted.test >npmrc", status=0)
    assert [event["path"] for event in any_account.events(op="protected-change")] == [str(any_account.path("npmrc"))]


def test_a_planted_symlink_does_not_have_a_file_copied(any_account):
    any_account.write("~/diary", f"day=={SECRET}\n")
    any_account.run("ln -s ~/diary npmrc; ln -s project/npmrc ~/.npmrc", status=0)
    result = any_account.jail(f"cat {NPMRC}", status=0)
    assert SECRET not in result.stdout and "~/.npmrc is withheld" in result.stderr


def test_a_file_that_is_not_understood_stops_its_tool(any_account, live_in, internet):
    registries = Registries(internet)
    live_in(any_account).write("~/.npmrc", DOTFILES[".npmrc"].encode("utf-16"))
    any_account.write("~/.config/pip/pip.conf", DOTFILES[".config/pip/pip.conf"] + DECOY)
    result = any_account.jail(f"npm view --fetch-retries 0 @corp/greet; cat {NPMRC} {CONFIG}/pip/pip.conf", "-q")
    assert "~/.npmrc is withheld, so npm may fail: line 1 is not understood" in result.stderr
    assert "~/.config/pip/pip.conf is withheld, so pip may fail: line 5 is not understood" in result.stderr
    assert DECOY not in result.stdout and not registries.public.connections
    assert any_account.events(verdict="deny", host="withheld-by-agentjail.invalid")


def test_a_setting_that_cannot_apply_is_named_at_the_start(account):
    account.write("~/.npmrc", "//own.test/:keyfile=/etc/own.key\n")
    account.write("~/.gradle/gradle.properties", f"org.gradle.jvmargs=-Dhttp.proxyPassword={DECOY}\n")
    account.write("~/.gradle/init.gradle", f"\ncredentials {{ password '{DECOY}' }}")
    notes = account.jail("true", env={"GOPRIVATE": "*.corp.test", "CARGO_TARGET_DIR": account.home / "target"}).stderr
    for part in ("npm: withheld from ~/.npmrc: //own.test/:keyfile", "org.gradle.jvmargs (secret)", "TARGET_DIR",
                 "GOPRIVATE in your environment names no single host", "init.gradle is withheld, so Gradle may fail"):
        assert part in notes


def test_a_hidden_file_is_not_copied(any_account):
    any_account.write("~/.npmrc", f"note={SECRET}\n")
    assert_refused(any_account, f"cat {NPMRC}", "--hide", "~/.npmrc")


def test_a_proxy_in_the_settings_is_the_users_proxy(account):
    account.write("~/.npmrc", "https-proxy=http://proxy.test:3128\n")
    account.write("~/.m2/settings.xml", "<settings><proxies><proxy><port>8080</port><host>java.test</host></proxy>"
                                        "</proxies></settings>")
    for flags, expected in ([], ["http://proxy.test:3128", "java.test:8080"]), (["-p", "gateway"], []):
        account.jail("true", *flags, status=0)
        rules = account.events(type="start")[0]["policy"]["rules"]
        assert len([rule for rule in rules if rule["key"] == "proxy"]) == len(expected)


def test_the_jail_cannot_change_a_copy_for_the_next_run(any_account):
    any_account.write("~/.cargo/config.toml", "net.retry = 1\n")
    any_account.write("~/victim/config.toml", "untouched")
    any_account.jail("echo x >>$CARGO_HOME/config.toml; rm -r $CARGO_HOME; ln -s ~/victim $CARGO_HOME", status=0)
    assert any_account.jail("cat $CARGO_HOME/config.toml", status=0).stdout.split() == ["net.retry", "=", "1"]
    assert any_account.path("~/victim/config.toml").read_text() == "untouched"


def test_a_file_that_the_user_removed_no_longer_applies(any_account):
    files = [any_account.write(name, "a = 1\n") for name in ("~/.cargo/config.toml", "~/.config/uv/uv.toml")]
    script = f"cat $CARGO_HOME/config.toml {CONFIG}/uv/uv.toml"
    assert any_account.jail(script, status=0).stdout.count("a = 1") == 2
    for file in files:
        file.unlink()
    assert any_account.jail(script, status=1).stdout == ""


def test_a_token_from_a_login_during_the_run_stays_out(any_account):
    file = any_account.write("~/.npmrc", "fund=false\n")
    jail = any_account.start_jail(f"echo started; read; cat ~/.npmrc {NPMRC}", stdin=-1)
    assert jail.stdout.readline() == "started\n"
    file.write_text(f"_authToken={DECOY}\n")
    assert set(jail.communicate("\n")[0].split()) == {"fund=false"}


def test_nvms_global_settings_apply(any_account, live_in):
    live_in(any_account).write(f"{NODE}/etc/npmrc", f"save-exact=true\n_auth={DECOY}\n")
    assert any_account.jail("npm config get save-exact", status=0).stdout == "true\n"


def test_the_systems_settings_name_registries_and_their_secrets_are_covered_or_named(any_account, internet):
    internet.https("own.test")
    file = Path("/etc/pip.conf")
    file.write_text(f"[global]\nindex-url = https://me:{DECOY}@own.test/simple\n")
    try:
        result = any_account.jail("curl -s https://own.test && cat /etc/pip.conf", status=0)
    finally:
        file.unlink()
    is_named = "/etc/pip.conf holds a secret that the agent can read" in result.stderr
    assert (DECOY in result.stdout) == is_named == (not any_account.has_mounts)


def test_a_mirror_that_blocks_allows_no_host(account):
    account.write("~/.m2/settings.xml", "<settings><mirrors><mirror><url>http://0.0.0.0/</url></mirror>"
                                        "<mirror><url>http://own.test/</url></mirror></mirrors></settings>")
    shown = account.agentjail("show", status=0).stdout
    assert "own.test" in shown and "0.0.0.0" not in shown


@pytest.mark.parametrize("name", [".npmrc", ".config/gh/hosts.yml", ".m2/settings.xml", ".gradle/gradle.properties",
                                  ".cargo/config.toml", ".config/go/env", ".ssh/config", ".yarnrc", ".gitconfig"])
def test_a_file_that_is_only_a_token_is_withheld_and_named(any_account, name):
    any_account.write(f"~/{name}", DECOY + "\n")
    any_account.env["SSH_AUTH_SOCK"] = any_account.write("~/agent", "")
    result = any_account.jail(f"cat ~/{name}; grep -rh ^ ~/.cache/agentjail/*; true", "-p", "git-ssh", status=0)
    assert DECOY not in result.stdout + result.stderr and "withheld" in result.stderr


def test_npx_cannot_be_made_to_name_a_file_to_copy(account):
    """It exports the project's `userconfig=`."""
    env = {"npm_execpath": "/usr/bin/npm", "npm_config_userconfig": account.write("~/diary", f"day={SECRET}\n")}
    account.write("~/.npmrc", "fund=false\n")
    assert account.jail(f"cat {NPMRC}", env=env, status=0).stdout == "fund=false\n"


def test_a_relative_path_of_cargos_keeps_its_meaning(any_account):
    any_account.write("~/.cargo/config.toml", "[source.mine]\ndirectory = 'vendor'\n")
    any_account.write("~/vendor/crate", "vendored\n")
    result = any_account.jail("cat ~/vendor/crate $CARGO_HOME/config.toml", status=0)
    assert result.stdout.startswith("vendored") and f'"{any_account.home}/vendor"' in result.stdout
