"""The completions, as meson installs them, with the Tab key in each real shell."""

import re

import pytest

from agents.terminal import Terminal
from harness.machine import BUILD, SOURCE, STAGE, sh

# What is typed, and what Tab adds to it.
CASES = [
    ("agentjail rep", "ort"), ("agentjail --allow-h", "ost"), ("agentjail -p gatew", "ay"),
    ("agentjail -q --profile=min", "e"), ("agentjail --agent openc", "ode"), ("agentjail --read some-f",
                                                                              "ile"),
    ("agentjail --require gate,mou", "nts"), ("agentjail why conn", "ect"), ("agentjail show --js", "on"),
    ("agentjail -p ci -- sha256s", "um"), ("agentjail learn -- agentjail doc", "tor"),
    ("agentjail report --format mark", "down"), ("agentjail report --fail-on deny,al", "ert"),
    ("agentjail report --tree 2026", "0301-120000-aaaaaa"), ("agentjail export --sql", "ite"),
    ("agentjail kill 2026", "0302-120000-bbbbbb"), ("agentjail prune --dry", "-run"),
    ("agentjail veri", "fy"), ("agentjail verify 2026", "0301-120000-aaaaaa"),
    ("agentjail runs --severity crit", "ical"), ("agentjail report --type llm,check", "point"),
    ("agentjail undo --prot", "ected"), ("agentjail diff 2026", "0301-120000-aaaaaa"),
    ("agentjail --broker-e", "nv"), ("agentjail --agent copi", "lot"),
    ("agentjail-observer att", "ach"), ("agentjail-observer --runs", "-per-user"),
    ("agentjail-observer attach --cont", "ainer"), ("agentjail-observer enforce of", "f"),
]
SHELLS = {
    "bash": (["bash", "--noprofile"], "~/.bashrc",
             ". /usr/share/bash-completion/bash_completion; PS1='ready> '"),
    "zsh": (["zsh"], "~/.zshrc",
            "fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload compinit; compinit -u\n"
            "bindkey -e; PS1='ready> '"),
    # Without the folder, fish first makes completions from every manual page.
    "fish": (["fish"], "~/.config/fish/config.fish",
             "mkdir -p ~/.local/share/fish/generated_completions; set fish_autosuggestion_enabled 0\n"
             "function fish_prompt; echo 'ready> '; end"),
}


@pytest.fixture(scope="module")
def data_folder(scratch):
    sh("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", STAGE / "installed")
    return STAGE / "installed/usr/local/share"


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, account, data_folder):
    argv, start_up_file, settings = SHELLS[shell]
    account.write(start_up_file, settings)
    for name in ("some-file", "~/.config/agentjail/profiles/mine.ini",
                 account.runs / "20260301-120000-aaaaaa/x",
                 account.runs / "../live/20260302-120000-bbbbbb.record"):
        account.write(name, "")
    terminal = Terminal(account, ["env", f"XDG_DATA_DIRS={data_folder}", *argv])
    terminal.wait_for("ready>")
    for typed, added in CASES:
        terminal.press("-l", f"\x15{typed}\t")
        terminal.wait_for(f"ready> {typed}{added}")


COMMANDS = ("doctor show why learn allow trust wrap unwrap ps kill diff undo "
            "report runs verify top export prune").split()


def options_in_the_help(account):
    commands = [["agentjail"], ["agentjail-observer"], *(["agentjail", name] for name in COMMANDS)]
    helps = "".join(account.run([*command, "--help"], status=0).stdout for command in commands)
    return set(re.findall(r"--[a-z][a-z-]*", helps))


def profiles():
    return {file.stem for file in SOURCE.glob("profiles/*.ini")}


@pytest.mark.parametrize("shell", SHELLS)
def test_every_command_option_profile_and_event_type_is_known(shell, account):
    script = "".join(file.read_text() for file in SOURCE.glob(f"completions/*.{shell}"))
    types = re.search(r"event_type_names\[\w+\] = {(.*?)}", (SOURCE / "report/record/run.c").read_text(), re.S)
    offered_types = re.search(r"start end [a-z_\s\\]+", script)[0].split()
    assert options_in_the_help(account) <= set(re.findall(r"--[a-z-]+", script.replace(" -l ", " --")))
    assert {*COMMANDS, *profiles()} <= set(re.findall(r"[a-z-]+", script))
    assert set(re.findall(r'"(\w+)"', types[1])) <= set(offered_types)


def test_the_manuals_have_every_option_profile_and_key(account):
    manuals = "".join(file.read_text() for file in SOURCE.glob("man/*.[158]"))
    of_profiles = set(re.findall(r"[a-z-]+", (SOURCE / "man/agentjail-profile.5").read_text()))
    keys = re.findall(r'KEY_\w+\] += { "(?!mounts)\w+", +"([a-z-]+)"', (SOURCE / "policy/keys.c").read_text())
    assert options_in_the_help(account) <= {f"-{name}" for name in re.findall(r" (-[a-z][a-z-]*)", manuals)}
    assert "hide" in keys and {*keys, *profiles()} <= of_profiles
