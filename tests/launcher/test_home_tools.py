"""A developer's shell, downloads, groups and git work in the jail as they do outside."""

import os
import shutil

import pytest

from harness.registries import Registries
from launcher.checks import SECRET, assert_refused, make_repository
from launcher.test_home import mounted, real_home  # noqa: F401

TEAM = 61500


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_login_shell_keeps_the_callers_path(any_account, shell):
    if shell == "sh" and not any_account.has_mounts:
        pytest.skip("without mounts, only bash can be told")
    any_account.write("~/.profile", f'PATH="$HOME/.local/bin:$PATH" # {SECRET}\n')
    any_account.write("~/.local/bin/own-tool", "#!/bin/sh\necho own\n", 0o755)
    any_account.write("~/.nvm/versions/node/v1/bin/git", "#!/bin/sh\necho nearer\n", 0o755)
    path = f"{any_account.home}/.nvm/versions/node/v1/bin:{any_account.home}/.local/bin:{any_account.env['PATH']}"
    result = any_account.jail([shell, "-lc", "own-tool; git; echo $PATH"], env={"PATH": path}, status=0)
    assert result.stdout == f"own\nnearer\n{path}\n"
    assert result.stderr == "" or not any_account.has_mounts
    assert SECRET not in any_account.jail("cat ~/.profile").stdout
    assert any_account.jail("PATH=/bin bash -c 'echo $PATH'").stdout == "/bin\n"


@pytest.mark.parametrize("variable, real, download", [
    ("$XDG_CACHE_HOME", "~/.cache", "ms-playwright/chromium-1200"),
    ("$XDG_CACHE_HOME", "~/.cache", "Cypress/15.1.0"),
    ("${XDG_DATA_HOME:-~/.local/share}", "~/.local/share", "uv/python/cpython-3.13.1-linux"),
    ("${XDG_DATA_HOME:-~/.local/share}", "~/.local/share", "uv/tools/ruff"),
])
def test_installed_downloads_are_used_and_not_changed(any_account, variable, real, download):
    any_account.write(f"{real}/{download}/bin/program", "#!/bin/sh\necho installed\n", 0o755)
    any_account.write(f"{real}/{os.path.dirname(download)}/.lock", "")
    shelf = f"{variable}/{os.path.dirname(download)}"
    result = any_account.jail(f"{variable}/{download}/bin/program && mkdir {shelf}/newer-1 && echo 1 >{shelf}/.lock",
                              status=0)
    assert result.stdout == "installed\n"
    before = real_home(any_account)
    any_account.jail(f"echo x >>{variable}/{download}/bin/program", status=1)
    assert real_home(any_account) == before and not any(path.name == "newer-1" for path in before)


def test_uv_runs_a_tool_beside_installed_ones(any_account, live_in, internet):
    account, _ = live_in(any_account), Registries(internet)
    if not shutil.which("uv", path=account.env["PATH"]):
        pytest.skip("uv is not installed: run tests/tools/fetch")
    script = "uv tool run --python /usr/bin/python3 --from greet python -m greet"
    assert account.run(script, status=0).stdout == "private pypi\n"
    assert account.jail(script, status=0).stdout == "private pypi\n"


@pytest.mark.parametrize("store, flags", [("project/store", ["-p", "readonly"]), ("own/store", ["--hide", "~/own"])])
def test_pnpms_store_covers_no_part_of_the_workspace_and_nothing_hidden(mounted, store, flags):  # noqa: F811
    mounted.write("~/own/store/file", "")
    mounted.write("store/file", "kept\n")
    mounted.write("~/.npmrc", f"store-dir={mounted.home}/{store}\n")
    script = 'mkdir -p "$pnpm_config_store_dir/new" && cat store/file'
    assert mounted.jail(script, "-p", "toolchains", *flags, status=0).stdout == "kept\n"


@pytest.mark.parametrize("first, store", [("outside", None), ("inside", None), ("outside", ".own-store"),
                                          ("outside", "src/store")])
def test_pnpm_goes_on_where_it_left_off_on_the_other_side(mounted, live_in, internet, first, store):  # noqa: F811
    account, _ = live_in(mounted), Registries(internet)
    if not shutil.which("pnpm", path=account.env["PATH"]):
        pytest.skip("pnpm is not installed: run tests/tools/fetch")
    account.write("package.json", '{"name": "app"}')
    if store:
        account.run(f"pnpm config set --global store-dir ~/{store}", status=0)
    sides = [account.run, account.jail][::1 if first == "outside" else -1]
    for side, step in zip(sides * 2, ["add", "remove", "add", "add -D"]):
        before = real_home(account)
        side(f"pnpm {step} @corp/greet", status=0)
        assert side == account.run or not any("store" in str(path) for path in real_home(account).keys() - before)
        manifest = account.path("node_modules/.modules.yaml").read_text()
        assert f"{account.home}/{store or '.local/share/pnpm/store'}" in manifest
    assert not account.path(".pnpm-store").exists()


def test_what_may_only_be_read_does_not_look_writable(mounted):  # noqa: F811
    mounted.mkdir("~/.pyenv/shims")
    beyond = mounted.mkdir(mounted.base / "toolchain/scratch").parent
    script = f"test ! -w ~/.pyenv/shims && test ! -w {beyond} && touch {beyond}/scratch/file"
    mounted.jail(script, "--read", beyond, "--write", beyond / "scratch", status=0)


@pytest.mark.parametrize("script", [
    "sed -i s/a/b/ shared", "cp -p shared new && mv new shared",
    "echo b >new && chown --reference shared new && mv new shared",
])
def test_a_file_keeps_its_supplementary_group(any_account, script):
    any_account.groups = [TEAM, TEAM + 1]
    file = any_account.write("shared", "a\n")
    os.chown(file, -1, TEAM)
    if "--reference" not in script:
        os.chown(any_account.write("other", ""), -1, TEAM + 1)
    any_account.jail(script, status=0)
    assert file.stat().st_gid == TEAM


@pytest.mark.kernel
def test_other_ids_are_refused_as_they_are_outside(any_account):
    script = ["/usr/bin/python3", "-c", """if True:
        import os
        open("file", "w")
        u, g = os.getuid(), os.getgid()
        for name, *arguments in [("chown", "file", 0, 0), ("chown", "file", -1, 65534), ("setuid", 0), ("setgid", 0),
                                 ("setreuid", -1, 0), ("setregid", 0, -1), ("setresuid", u, u, 0), ("setgroups", [0]),
                                 ("setresgid", -1, 0, -1), ("setuid", u), ("setgid", g), ("setresuid", -1, u, -1)]:
            try:
                print(getattr(os, name)(*arguments))
            except OSError as error:
                print(error.errno)
        """]
    assert any_account.jail(script).stdout == any_account.run(script).stdout == "1\n" * 9 + "None\n" * 3


@pytest.mark.parametrize("hidden", [".env", "sub/a [b]*.key ", "secrets/key"])
def test_git_neither_stages_nor_removes_a_hidden_file(mounted, hidden):  # noqa: F811
    make_repository(mounted)
    mounted.write(".git/info/exclude", "*.own")
    secret = mounted.write(hidden, SECRET)
    flags = "--hide", "secrets" if hidden == "secrets/key" else hidden
    script = ("set -e; echo two >sub/tracked; touch new x.own; git stash -qu; git stash pop -q; git add -A; "
              "git commit -qm second; git clean -qfd; git ls-files")
    result = mounted.jail(script, *flags, status=0)
    assert (result.stdout, result.stderr) == ("new\nsub/tracked\n", "")
    assert secret.read_text() == SECRET and mounted.path(".git/info/exclude").read_text() == "*.own"


@pytest.mark.parametrize("before", ["true", "git init -q; rm -r .git/info"], ids=["no-repository", "no-info"])
def test_git_passes_over_a_hidden_file_without_a_list_of_its_own(mounted, before):  # noqa: F811
    mounted.write("~/.config/git/ignore", "*.own")
    mounted.run(f"{before}; touch .env new x.own", status=0)
    result = mounted.jail("git init -q --template= && git add -A && git ls-files", "--hide", ".env", status=0)
    assert result.stdout == "new\n"


def test_a_repositorys_own_excludes_still_count_beside_a_hidden_file(mounted):  # noqa: F811
    mounted.write("ignored", "ignored\n*.own")
    mounted.run("git init -q --template=; git config core.excludesFile ignored; touch .env new x.own", status=0)
    assert mounted.jail("git add -A && git ls-files", "--hide", ".env", status=0).stdout == "new\n"


@pytest.mark.parametrize("plant", [
    "git config core.excludesFile /proc/self/environ", "ln -s /proc/self/environ own; git config core.excludesFile own",
    "ln -s /proc/self/environ ignore"])
def test_a_list_of_excludes_does_not_bring_in_the_callers_environment(mounted, plant):  # noqa: F811
    mounted.write("~/.gitconfig", f"[core]\nexcludesFile = {mounted.workspace}/ignore\n")
    mounted.run(f"git init -q --template=; touch .env; {plant}", status=0)
    result = mounted.jail('cat "$(git config core.excludesFile)"', "--hide", ".env", env={"OWN": SECRET}, status=0)
    assert result.stdout == "\n/.env\n"


def test_a_repository_cannot_have_a_granted_file_copied_for_later_runs(mounted):  # noqa: F811
    document = mounted.write("~/Documents/plan", SECRET)
    mounted.run(f"git init -q --template=; touch .env; git config core.excludesFile {document}", status=0)
    script = 'cat "$(git config core.excludesFile)"'
    assert mounted.run(script).stdout == SECRET
    assert mounted.jail(script, "--hide", ".env", "--read", document, status=0).stdout == "\n/.env\n"


@pytest.mark.parametrize("line, stops", [("!.env", True), ("!.*", True), ("!/.env\r", True), ("!.env.example", False)])
def test_a_gitignore_that_brings_a_hidden_file_back_is_named(mounted, line, stops):  # noqa: F811
    mounted.write(".gitignore", f"*.o\n{line}\n")
    mounted.run("git init -q; touch .env", status=0)
    result = mounted.jail("git add -A", "--hide", ".env")
    assert (result.returncode != 0) == stops == ("git may stop at the hidden" in result.stderr)


@pytest.mark.parametrize("folder", ["~/.config/new", "~/.cache/new", "~/.local/state/new"])
def test_without_mounts_a_folder_that_ignores_the_xdg_variables_gets_a_hint(new_account, folder):
    account = new_account(host="no-userns")
    account.mkdir("~/.config")
    summary = account.jail(f"mkdir -p {folder}", status=1).stderr
    # Tools do without a cache, so that refusal is routine, and only in the report.
    assert account.events(hint=f"--state {folder}") and (f"--state {folder}" in summary) != ("cache" in folder)
    account.jail(f"mkdir -p {folder} && touch {folder}/file", "--state", folder, status=0)


@pytest.mark.parametrize("is_edited", [False, True], ids=["as-committed", "edited"])
def test_a_hidden_file_that_git_tracks_draws_a_warning_and_is_left_alone(mounted, is_edited):  # noqa: F811
    os.utime(mounted.write(".env", "committed\n"), (1000, 1000))
    make_repository(mounted)
    content = SECRET if is_edited else "committed\n"
    if is_edited:
        mounted.write(".env", content)
    script = ("set -e; echo three >sub/tracked; git stash -q; git stash pop -q; git add -A; git commit -qm second; "
              "git show --format= --name-only")
    result = mounted.jail(script, "-q", "--hide", ".env", status=0)
    assert result.stdout == "sub/tracked\n" and ".env is hidden but tracked" in result.stderr
    assert mounted.path(".env").read_text() == content
    assert mounted.run("git status --porcelain").stdout == (" M .env\n" if is_edited else "")
    assert_refused(mounted, "cat .env", "--hide", ".env")


def test_git_passes_over_a_hidden_file_in_a_linked_worktree_and_a_nested_repository(mounted):  # noqa: F811
    make_repository(mounted)
    mounted.run("git worktree add -q ~/linked && git init -q ~/linked/inner", status=0)
    for name in ".env", "inner/.env":
        mounted.write(f"~/linked/{name}", SECRET)
    script = "set -e; git -C inner add -A; git -C inner commit -qm first --allow-empty; git add -A; git ls-files"
    result = mounted.jail(script, "--hide", ".env", "--hide", "inner/.env", cwd=mounted.path("~/linked"), status=0)
    assert result.stdout == "inner\nsub/tracked\n"
