"""The programs on the caller's PATH run in the jail, and what lies around them stays closed."""

import shlex

import pytest

from launcher.checks import SECRET, assert_refused

PROGRAM = "#!/bin/sh\necho own | cat\n"
WITH_LIBRARY = '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/../lib/words"\n'


def put_on_path(account, *folders):
    account.env["PATH"] = ":".join([*(f"{account.home}/{folder}" for folder in folders), account.env["PATH"]])


@pytest.mark.parametrize("folder, files, links", [
    ("bin", {"bin/git": PROGRAM}, ""),
    ("bin/", {"bin/git": PROGRAM, "bin/notes.txt": ""}, ""),
    ("code/go/bin", {"code/go/bin/git": PROGRAM}, ""),
    (".tool/bin", {".tool/bin/git": WITH_LIBRARY, ".tool/lib/words": "echo own"}, ""),
    ("miniconda3/bin", {"miniconda3/bin/git": WITH_LIBRARY, "miniconda3/lib/words": "echo own",
                        "miniconda3/conda-meta/history": ""}, ""),
    ("bin", {"dotfiles/bin/git": PROGRAM}, "ln -s dotfiles/bin ~/bin"),
    (".local/bin", {"dotfiles/git": PROGRAM}, "ln -s ../../dotfiles/git ~/.local/bin"),
    (".local/bin", {".local/pipx/venvs/a/bin/git": WITH_LIBRARY, ".local/pipx/venvs/a/lib/words": "echo own",
                    ".local/pipx/venvs/a/pyvenv.cfg": ""}, "ln -s ~/.local/pipx/venvs/a/bin/git ~/.local/bin"),
    (".npm-global/bin", {".npm-global/lib/node_modules/a/bin/git": WITH_LIBRARY,
                         ".npm-global/lib/node_modules/a/lib/words": "echo own"},
     "mkdir ~/.npm-global/bin; ln -s ../lib/node_modules/a/bin/git ~/.npm-global/bin"),
    (".npm-global/bin", {"src/tool/cli": PROGRAM, "src/tool/.git/HEAD": "", ".npm-global/lib/node_modules/a": ""},
     "cd ~/.npm-global; mkdir bin; ln -s ~/src/tool lib/node_modules; ln -s ../lib/node_modules/tool/cli bin/git"),
    ("bin", {"dotfiles/scripts/git": PROGRAM, "dotfiles/.git/HEAD": "", "dotfiles/bin/notes.txt": ""},
     "ln -s dotfiles/bin ~/bin; ln -s ../scripts/git ~/bin"),
    (".goenv/shims", {".goenv/versions/1/bin/git": PROGRAM, ".goenv/version": "1", ".goenv/.git/HEAD": "",
                      ".goenv/shims/git": "#!/bin/sh\nexec ~/.goenv/libexec/run git\n",
                      ".goenv/libexec/run": "#!/bin/sh\nexec ~/.goenv/versions/$(cat ~/.goenv/version)/bin/$1\n"}, ""),
    (".tfenv/bin", {".tfenv/bin/git": WITH_LIBRARY, ".tfenv/lib/words": "echo own", ".tfenv/libexec/a": "",
                    ".tfenv/.git/HEAD": ""}, ""),
    (".local/bin", {"src/a/.venv/bin/git": WITH_LIBRARY, "src/a/.venv/lib/words": "echo own",
                    "src/a/.venv/pyvenv.cfg": "", "src/a/.git/HEAD": ""}, "ln -s ~/src/a/.venv/bin/git ~/.local/bin"),
    ("bin", {"apps/git": PROGRAM, "bin/.git/HEAD": ""}, "ln -s ~/apps/git ~/bin"),
    ("bin", {"bin/git": PROGRAM + "  # https://docs.test/aB3dE5gH7jK9mN1pQ3sT5vW7\n: curl $(date -u +%H:%M)\n"}, ""),
], ids=["own", "mixed", "gopath", "unlisted", "conda", "linked-folder", "stow", "pipx", "npm-prefix", "npm-link",
        "dotfiles", "version-manager", "cloned", "venv-in-checkout", "link-in-checkout", "no-secret"])
def test_the_users_program_runs_and_not_the_systems(any_account, folder, files, links):
    for name, text in files.items():
        any_account.write(f"~/{name}", text, 0o755 if text.startswith("#!") else 0o644)
    any_account.mkdir("~/.local/bin")
    any_account.run(links or "true", status=0)
    put_on_path(any_account, folder)
    assert any_account.jail("git", status=0).stdout == any_account.run("git").stdout == "own\n"
    assert_refused(any_account, f"echo >>~/{next(iter(files))}")


@pytest.mark.parametrize("name, text, mode", [
    (".tool/config.yml", SECRET, 0o600), (".tool/bin/notes.txt", SECRET, 0o644), (".tool/bin/more/run", SECRET, 0o755),
    (".tool/bin/deploy", f"#!/bin/sh\nexport DEPLOY_TOKEN={SECRET.replace(' ', '-')}\n", 0o755),
    (".tool/bin/deploy", "#!/bin/sh\nsshpass -p made-up ssh host\n", 0o755),
    (".tool/bin/deploy", '#!/bin/sh\ncurl -u "$A" a.test\ncurl -u dev:made-up a.test\n', 0o755),
    (".tool/bin/deploy", "#!/bin/sh\ncurl https://hooks.test/services/aB3dE5gH7jK9mN1pQ3sT5vW7\n", 0o755),
    (".tool/bin/deploy", "#!/bin/sh\n# sshpass -p made-up ssh host\n", 0o755),
    (".tool/bin/notes.txt", SECRET, 0o755), (".aws/bin/run", PROGRAM, 0o755), ("Downloads/run", PROGRAM, 0o755)])
def test_what_lies_around_a_program_stays_closed(any_account, name, text, mode):
    any_account.write("~/.tool/bin/own-tool", PROGRAM, 0o755)
    any_account.write(f"~/{name}", text, mode)
    put_on_path(any_account, ".tool/bin", ".aws/bin", "Downloads", "")
    assert any_account.jail("own-tool", status=0).stdout == "own\n"
    assert_refused(any_account, f"cat ~/{name}")


@pytest.mark.parametrize("plant, folder", [
    ("ln -s ~/Documents bin", "project/bin"), ("mkdir bin; ln -s ~/Documents/run bin/", "project/bin"),
    ("mkdir -p ~/other/bin; ln -s ~/Documents ~/other/lib", "other/bin")])
def test_a_symlink_that_a_jail_could_have_made_opens_nothing(any_account, plant, folder):
    any_account.write("~/Documents/run", PROGRAM, 0o755)
    any_account.run(plant, status=0)
    put_on_path(any_account, folder)
    assert_refused(any_account, "cat ~/Documents/run")


@pytest.mark.parametrize("plant", [
    "ln -s ~/Documents/run bin/", "mv bin old; ln -s ~/Documents bin", "touch pyvenv.cfg", "ln -s ~/other/bin/run bin/",
    "mkdir -p lib/node_modules/a; cp bin/own lib/node_modules/a; ln -s ../lib/*/a/own bin/a"])
@pytest.mark.parametrize("earlier", ["workspace", "fresh-home", "write-grant"])
def test_a_run_in_a_project_on_the_path_does_not_widen_a_later_one(any_account, plant, earlier):
    closed = {"Documents/run": PROGRAM, "other/bin/run": PROGRAM, "other/lib/source": SECRET, "dot/lib/source": SECRET,
              "dot/bin/deploy": "#!/bin/sh\nDEPLOY_TOKEN=made-up-token\n"}
    for name, text in {**closed, "dot/bin/own": PROGRAM}.items():
        any_account.write(f"~/{name}", text, 0o755)
    if earlier == "write-grant":
        any_account.jail(f"cd ~/dot; {plant}", "--write", "~/dot", status=0)
    else:
        fresh = ["-p", "coding", "-p", any_account.write("~/fresh.ini", "[fs]\nfresh-home = yes\n")]
        any_account.jail(plant, *fresh * (earlier == "fresh-home"), cwd=any_account.path("~/dot"), status=0)
    put_on_path(any_account, "dot/bin")
    read = "for name in " + " ".join(closed) + "; do cat ~/$name >/dev/null && echo $name; done; true"
    assert len(any_account.run(read).stdout.split()) >= len(closed) - plant.startswith("mv")
    assert any_account.jail(read, status=0).stdout == ""


@pytest.mark.parametrize("target", ["Documents", ".ssh", "dot/hidden"])
@pytest.mark.parametrize("maker", ["jail", "stranger"])
def test_a_projects_link_does_not_choose_what_is_opened_beside_a_command(any_account, target, maker):
    any_account.write(f"~/{target}/file", SECRET)
    tool = any_account.write("~/dot/bin/show", '#!/bin/sh\ncat "$1"\n', 0o755)
    make, more = (any_account.jail, "") if maker == "jail" else (any_account.run, "; git init -q")
    make(f"ln -s ~/{target} lib{more}", cwd=any_account.path("~/dot"), status=0)
    command = [tool, any_account.path(f"~/{target}/file")]
    assert any_account.run(command).stdout == SECRET and any_account.jail(command, status=1).stdout == ""


def test_no_link_beside_a_command_opens_a_credential(any_account):
    command = [any_account.write("~/tool/bin/show", '#!/bin/sh\ncat "$1"\n', 0o755),
               any_account.write("~/.ssh/file", SECRET)]
    any_account.run("ln -s ~/.ssh ~/tool/lib", status=0)
    assert any_account.run(command).stdout == SECRET and any_account.jail(command, status=1).stdout == ""


@pytest.mark.parametrize("program, more", [("src/app/bin/run", "src/app/.git/HEAD"), ("httpbin/run", "a")])
def test_the_source_of_a_project_with_a_program_stays_closed(any_account, program, more):
    source = any_account.path(f"~/src/{program}").parents[1] / "lib/source"
    for path, text in (f"~/src/{program}", PROGRAM), (f"~/src/{more}", ""), (source, SECRET):
        any_account.write(path, text, 0o755)
    any_account.run(f"mkdir ~/bin; ln -s ~/src/{program} ~/bin", status=0)
    put_on_path(any_account, "bin")
    assert any_account.jail("run", status=0).stdout == "own\n"
    assert_refused(any_account, f"cat {source}")


def test_a_run_that_only_reads_a_folder_changes_nothing_for_later_ones(account):
    account.write("~/tool/bin/own-tool", WITH_LIBRARY, 0o755)
    account.write("~/tool/lib/words", "echo own")
    account.jail("true", "-p", "readonly", cwd=account.path("~/tool"), status=0)
    put_on_path(account, "tool/bin")
    assert account.jail("own-tool", status=0).stdout == "own\n"


def test_a_link_into_the_workspace_is_found(any_account):
    any_account.write("~/bin/notes.txt", "")
    any_account.run(["ln", "-s", any_account.write("own-tool", PROGRAM, 0o755), any_account.path("~/bin")], status=0)
    put_on_path(any_account, "bin")
    assert any_account.jail("own-tool", status=0).stdout == "own\n"


@pytest.mark.parametrize("text, prepare, closed", [
    ("#!/bin/sh\nsshpass -p made-up true; echo own\n", "true", "dot/bin/git"), (WITH_LIBRARY, "true", "dot/lib"),
    (PROGRAM, "mv bin/git ~/apps; ln -s ~/apps/git bin", "apps/git"),
    (PROGRAM, "mv bin ~/apps; ln -s ~/apps/bin", "apps/bin")], ids=["secret", "library", "link", "linked-folder"])
def test_what_stays_closed_is_named_and_the_hint_works(any_account, text, prepare, closed):
    any_account.write("~/dot/bin/git", text, 0o755)
    if text == WITH_LIBRARY:
        any_account.write("~/dot/lib/words", "echo own")
    any_account.run(f"mkdir ~/apps; cd ~/dot; {prepare}", status=0)
    any_account.jail("true", cwd=any_account.path("~/dot"), status=0)
    put_on_path(any_account, "dot/bin")
    result = any_account.jail("git")
    assert result.stdout != "own\n" and f"pass it to --read: {any_account.home}/{closed}\n" in result.stderr
    result = any_account.jail("git", "--read", f"~/{closed}", status=0)
    assert result.stdout == "own\n" and "stays closed" not in result.stderr
    assert "stays closed" not in any_account.jail("true", "--hide", f"~/{closed}", status=0).stderr


def test_a_version_managers_login_stays_closed(any_account):
    any_account.write("~/.ndenv/shims/own-tool", PROGRAM, 0o755)
    for name in "versions/1/etc/npmrc", "plugins/a/.git/config":
        any_account.write(f"~/.ndenv/{name}", SECRET)
    put_on_path(any_account, ".ndenv/shims")
    assert any_account.jail("own-tool", status=0).stdout == "own\n"
    assert_refused(any_account, "cat ~/.ndenv/versions/1/etc/npmrc")
    assert_refused(any_account, "cat ~/.ndenv/plugins/a/.git/config")


def test_very_many_programs_do_not_stop_the_run(any_account):
    any_account.write("~/bin/notes.txt", "")
    any_account.run("cd ~/bin; for n in $(seq 1200); do echo '#!/bin/sh' >p$n; done; chmod +x p*", status=0)
    put_on_path(any_account, "bin")
    result = any_account.run(["prlimit", "--nofile=1024", *any_account.agentjail_argv("--", "true")], status=0)
    assert "stays closed" in result.stderr and "and more" in result.stderr


def test_a_profile_without_toolchains_opens_no_program(any_account):
    any_account.write("~/bin/own-tool", PROGRAM, 0o755)
    put_on_path(any_account, "bin")
    assert_refused(any_account, "cat ~/bin/own-tool", "-p", "base")


def test_the_hint_for_a_refused_program_leaves_other_programs_alone(any_account):
    any_account.write("~/tools/own-tool", PROGRAM, 0o755)
    assert any_account.jail("~/tools/own-tool", "--trace").returncode == 126
    [hint] = {event["hint"] for event in any_account.events(type="file", verdict="deny", op="exec")}
    assert any_account.jail("~/tools/own-tool", *shlex.split(hint), status=0).stdout == "own\n"
