"""The ways round a cleaned copy: its original, the files that it names, and the files that get none."""

import shutil

import pytest

from harness.lived_in import DECOY, TOKENS
from harness.registries import Registries


@pytest.mark.parametrize("prefix", [
    ".volta/tools/image/node/20.0.0", ".local/share/fnm/node-versions/v20.0.0/installation",
    ".asdf/installs/nodejs/20.0.0", ".local/share/mise/installs/node/20.0.0"])
def test_the_global_npmrc_of_each_version_manager_applies_without_its_token(any_account, prefix):
    file = any_account.write(f"~/{prefix}/etc/npmrc", f"save-exact=true\n//own.test/:_authToken={DECOY}\n")
    any_account.run(f"ln -s ./{file.parents[1].name} {file.parents[2]}/latest", status=0)
    assert any_account.jail(["cat", file], status=0).stdout == "save-exact=true\n"
    assert DECOY not in any_account.jail(["cat", file.parents[2] / "latest/etc/npmrc"]).stdout


@pytest.mark.parametrize("prefix, variable", [(".pyenv/versions/3.12.0", "OTHER"), ("venvs/app", "VIRTUAL_ENV")])
def test_the_pip_conf_of_a_python_is_covered_or_named(any_account, prefix, variable):
    file = any_account.write(f"~/{prefix}/pip.conf", f"[global]\nindex-url = https://me:{DECOY}@own.test/simple\n")
    result = any_account.jail(["cat", file], env={variable: file.parent}, status=0)
    is_named = "pip.conf holds a secret that the agent can read" in result.stderr
    assert "own.test" in result.stdout and (DECOY in result.stdout) == is_named == (not any_account.has_mounts)


@pytest.mark.parametrize("variable, value, workspace", [
    ("VIRTUAL_ENV", ".venv", "~/other"), ("PIP_CONFIG_FILE", ".venv/pip.conf", "docs")])
def test_what_a_run_wrote_opens_nothing_for_one_in_another_folder(account, variable, value, workspace):
    account.write("~/Documents/taxes", DECOY)
    account.run("git init -q", status=0)
    account.jail("mkdir .venv; printf '[global]\\nfind-links = ~/Documents\\n' >.venv/pip.conf", status=0)
    result = account.jail("cat ~/Documents/taxes", env={variable: account.path(value)}, cwd=account.mkdir(workspace))
    assert DECOY not in result.stdout and "an agent could have written that" in result.stderr


@pytest.mark.parametrize("line, env", [
    ("prefix=~/.npm-global", {}), ("globalconfig=${HOME}/.npm-global/etc/npmrc", {}),
    ("fund=false", {"NPM_CONFIG_PREFIX": "~/.npm-global"})], ids=["prefix", "globalconfig", "variable"])
def test_npms_global_settings_apply_where_they_were_moved(any_account, live_in, line, env):
    live_in(any_account).write("~/.npmrc", line + "\n")
    any_account.write("~/.npm-global/etc/npmrc", f"@own:registry=https://own.test/\n//own.test/:_authToken={DECOY}\n")
    for side in any_account.run, any_account.jail:
        assert side("npm config get @own:registry", env=env, status=0).stdout == "https://own.test/\n"
    assert DECOY not in any_account.jail("cat $npm_config_globalconfig ~/.npm-global/etc/npmrc", env=env).stdout


def test_a_login_in_a_variable_works_once_the_variable_is_passed(any_account, live_in, internet):
    Registries(internet, require_login=True)
    settings = live_in(any_account).path("~/.npmrc")
    settings.write_text(settings.read_text().replace(TOKENS["npm"], "${NPM_TOKEN}"))
    script, env = "npm view @corp/greet version", {"NPM_TOKEN": TOKENS["npm"]}
    assert "E401" in any_account.jail(script, env=env, status=1).stderr
    assert any_account.jail(script, "--env", "NPM_TOKEN", env=env, status=0).stdout == "1.0.0\n"
    assert any_account.run(f"grep -rl {DECOY} ~/.cache ~/.local/state").stdout == ""


def test_a_folder_that_a_setting_opens_does_not_give_the_originals_away(any_account):
    any_account.write("~/dotfiles/gitconfig", f"[github]\ntoken = {DECOY}\n[core]\nhooksPath = ~/dotfiles\n")
    any_account.write("~/dotfiles/npmrc", f"fund=false\n_authToken={DECOY}\n")
    any_account.write("~/dotfiles/pre-commit", "#!/bin/sh\necho checked\n", 0o755)
    any_account.run("ln -s dotfiles/gitconfig ~/.gitconfig; ln -s dotfiles/npmrc ~/.npmrc", status=0)
    result = any_account.jail("cat ~/dotfiles/{gitconfig,npmrc}; git init -q; git hook run pre-commit 2>&1 && "
                              "cat ${npm_config_userconfig:-~/.npmrc}", status=0)
    assert result.stdout == "checked\nfund=false\n"


def test_a_secret_in_dotfiles_that_are_the_workspace_is_named(account):
    account.write("npmrc", f"_authToken={DECOY}\n")
    account.run("ln -s project/npmrc ~/.npmrc", status=0)
    assert "~/project/npmrc holds a secret that the agent can read" in account.jail("true", status=0).stderr


@pytest.mark.parametrize("line, is_open", [
    (f"export DEPLOY_TOKEN={DECOY}", False), (f"  DB_PASSWORD='{DECOY}'", False),
    (f"curl https://me:{DECOY}@own.test", False), ('export DEPLOY_TOKEN="$(pass show deploy)"', True),
    ("ISSUE_KEY='[A-Z]+-[0-9]+'", True)])
def test_a_script_that_an_alias_names_stays_closed_if_it_holds_a_secret(account, line, is_open):
    account.write("~/dotfiles/env.sh", f"set -e\n{line}\n")
    account.write("~/.gitconfig", "[alias]\ndeploy = !. ~/dotfiles/env.sh && make deploy\n")
    result = account.jail("cat ~/dotfiles/env.sh")
    assert (line in result.stdout) == is_open == ("which stays closed: it holds a secret" not in result.stderr)


def test_cargos_settings_above_the_project_stop_it_and_the_hint_works(any_account, live_in):
    if not shutil.which("cargo", path=live_in(any_account).env["PATH"]):
        pytest.skip("cargo is not installed")
    any_account.write("~/work/.cargo/config.toml", "[alias]\nhello = 'version'\n")
    workspace = any_account.write("~/work/app/Cargo.toml", "").parent
    result = any_account.jail("cargo hello", cwd=workspace)
    assert "could not load Cargo configuration" in result.stderr
    assert "pass --read ~/work/.cargo/config.toml" in result.stderr
    result = any_account.jail("cargo hello", "--read", "~/work/.cargo/config.toml", cwd=workspace, status=0)
    assert "stays closed" not in result.stderr


def test_the_registry_of_a_tool_that_gets_no_copy_is_named(account):
    account.write("~/.bunfig.toml", "[install]\nregistry = 'https://own.test'\n")
    account.write("~/.gemrc", "gem: --no-document\n")
    notes = account.jail("true", status=0).stderr
    assert "may turn to the public registry; to allow it, pass --read ~/.bunfig.toml" in notes and "gemrc" not in notes
    result = account.jail("cat ~/.bunfig.toml", "--read", "~/.bunfig.toml", status=0)
    assert "own.test" in result.stdout and "bunfig" not in result.stderr


def test_npm_is_not_given_pnpms_setting_where_there_is_no_pnpm(account):
    if shutil.which("pnpm", path=account.env["PATH"]):
        pytest.skip("pnpm is installed for the whole system")
    assert "\nnpm_config_store_dir=" not in account.jail(["/usr/bin/env"], status=0).stdout
    account.write("pnpm-lock.yaml", "")
    assert "\nnpm_config_store_dir=" in account.jail(["/usr/bin/env"], status=0).stdout
