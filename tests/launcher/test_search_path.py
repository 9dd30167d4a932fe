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
], ids=["own", "mixed", "gopath", "unlisted", "conda", "linked-folder", "stow", "pipx", "npm-prefix"])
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
    (".aws/bin/run", PROGRAM, 0o755), ("Downloads/run", PROGRAM, 0o755)])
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


def test_a_profile_without_toolchains_opens_no_program(any_account):
    any_account.write("~/bin/own-tool", PROGRAM, 0o755)
    put_on_path(any_account, "bin")
    assert_refused(any_account, "cat ~/bin/own-tool", "-p", "base")


def test_the_hint_for_a_refused_program_leaves_other_programs_alone(any_account):
    any_account.write("~/tools/own-tool", PROGRAM, 0o755)
    assert any_account.jail("~/tools/own-tool", "--trace").returncode == 126
    [hint] = {event["hint"] for event in any_account.events(type="file", verdict="deny", op="exec")}
    assert any_account.jail("~/tools/own-tool", *shlex.split(hint), status=0).stdout == "own\n"
