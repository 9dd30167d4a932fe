"""The jail's home serves tools that nobody listed, and gives up nothing of the real one."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from launcher.checks import SECRET, assert_refused

CLOSED = ["~/.ssh/id_ed25519", "~/.aws/credentials", "~/.pgpass", "~/.config/gcloud/credentials.db", "~/.bashrc",
          "~/.bash_history", "~/.config/fish/config.fish", "~/Documents/letters/bank.txt", "~/diary.txt"]


@pytest.fixture
def mounted(account):
    if not account.has_mounts:
        pytest.skip("this host has no mounts layer")
    return account


def private_home(account):
    return Path(json.loads(account.agentjail("show", "--json", status=0).stdout)["home"])


def real_home(account):
    """All that it holds, but for the workspace and agentjail's own folders."""
    return {path: path.is_file() and path.read_bytes() for path in account.home.rglob("*")
            if not {"agentjail", "project"} & set(path.relative_to(account.home).parts)}


def link(account, name, target):
    account.mkdir(account.path(name).parent)
    account.run(["ln", "-s", target, account.path(name)], status=0)


def start_waiting(account, script, *flags):
    """The script runs once a line is sent."""
    jail = account.start_jail(f"echo ready; read; {script}", *flags, stdin=subprocess.PIPE)
    assert jail.stdout.readline() == "ready\n", jail.stderr.read()
    return jail


@pytest.mark.kernel
def test_a_new_tool_keeps_its_state_in_this_workspace_alone(mounted):
    mounted.write("~/.newtool/state", "the user's\n")
    mounted.jail("true")
    before = real_home(mounted)
    count = "for d in ~/.newtool ~/.config/newtool; do mkdir -p $d; echo run >>$d/state; chmod 600 $d/state; done"
    mounted.jail(count, status=0)
    result = mounted.jail(f"{count}; cat ~/.newtool/state ~/.config/newtool/state", status=0)
    assert (result.stdout, result.stderr) == ("run\n" * 4, "")
    assert real_home(mounted) == before
    mounted.jail("test ! -e ~/.newtool", "-C", mounted.mkdir("~/other"), status=0)


def test_the_xdg_folders_are_kept_on_every_host(any_account):
    any_account.write("~/.config/granted/settings", "mine\n")
    any_account.write("~/.config/gcloud/token", SECRET)
    folders = "${XDG_CONFIG_HOME:-~/.config} ${XDG_DATA_HOME:-~/.local/share} ${XDG_STATE_HOME:-~/.local/state}"
    script = f"for d in {folders} $XDG_CACHE_HOME; do mkdir -p $d/new; echo run >>$d/new/log; wc -l <$d/new/log; done"
    any_account.jail(script, status=0)
    assert any_account.jail(script, status=0).stdout == "2\n" * 4
    assert not any_account.path("~/.config/new").exists()
    config = "cat ${XDG_CONFIG_HOME:-~/.config}"
    assert any_account.jail(f"{config}/granted/settings", "--read", "~/.config/granted").stdout == "mine\n"
    assert "Permission denied" in any_account.jail(f"{config}/gcloud/token", status=1).stderr


def test_without_mounts_a_new_dot_folder_gets_a_hint_that_works(new_account):
    account = new_account(host="no-userns")
    script = "mkdir -p ~/.newtool/logs && touch ~/.newtool/logs/first"
    assert "--state ~/.newtool" in account.jail(script, status=1).stderr
    assert account.events(type="file", verdict="deny")[0]["comm"] == "mkdir"
    assert "--state ~/.newtool\n" in account.agentjail("why", "write", "~/.newtool/logs/first", status=1).stdout
    account.jail(script, "--state", "~/.newtool", status=0)
    assert account.path("~/.newtool/logs/first").exists()


@pytest.mark.parametrize("flag", ["--trace", "--observe"])
def test_attempts_on_what_is_the_users_are_refused_and_recorded(any_account, flag, request):
    if flag == "--observe":
        request.getfixturevalue("observer")
    paths = [any_account.write(name, SECRET) for name in CLOSED]
    script = "".join(f"cat {path}; echo x | tee -a {path} >/dev/null; " for path in paths)
    result = any_account.jail(script + "cat ~/Documents/absent ~/.ssh/absent", flag)
    assert result.stdout == "" and result.stderr.count("No such file") <= 2
    refused = {(event["comm"], event["path"]) for event in any_account.events(type="file", verdict="deny")}
    assert {(comm, str(path)) for comm in ("cat", "tee") for path in paths} <= refused
    assert not any("absent" in path for _, path in refused)
    assert all(path.read_text() == SECRET for path in paths)


@pytest.mark.parametrize("script", [
    "echo key >>~/.ssh/authorized_keys", "echo x >>~/.zshrc", "echo x >>~/.profile", "chmod 700 ~ && ls ~",
    "mkdir -p ~/.config/autostart && touch ~/.config/autostart/x.desktop", "mv ~/Documents ~/moved",
    "mkdir -p ~/.config/agentjail/profiles && touch ~/.config/agentjail/profiles/coding.ini",
    "chmod 700 ~/Documents", "rm ~/diary.txt", "ls ~/.local/state/agentjail",
])
def test_start_up_files_and_documents_cannot_be_made_or_moved(any_account, script):
    any_account.write("~/Documents/letter", SECRET)
    any_account.write("~/diary.txt", SECRET)
    assert_refused(any_account, ("mkdir -p ~/.ssh; " if "ssh" in script else "") + script)


def test_the_projects_beside_the_workspace_stay_closed(any_account):
    workspace = any_account.mkdir("~/src/team/app")
    any_account.write("~/src/team/other/file", SECRET)
    any_account.write("~/src/notes", SECRET)
    for script in "cat ../other/file", "cat ../../notes", "ls ..", "mkdir ../new":
        assert "Permission denied" in any_account.jail(script, cwd=workspace).stderr.replace(
            "Read-only file system", "Permission denied")
        assert_refused(any_account, script, cwd=workspace)


def test_dotfiles_by_symlink(mounted):
    mounted.write("~/.dotfiles/config/granted/settings", "mine\n")
    mounted.write("~/.dotfiles/config/gcloud/token", SECRET)
    mounted.write("~/.dotfiles/ssh/id_ed25519", SECRET)
    link(mounted, "~/.config", ".dotfiles/config")
    link(mounted, "~/.ssh", ".dotfiles/ssh")
    link(mounted, "~/.system", "/usr")
    result = mounted.jail("mkdir ~/.config/new && ~/.system/bin/cat ~/.config/granted/settings",
                          "--read", "~/.config/granted", status=0)
    assert result.stdout == "mine\n"
    for name in ".config/gcloud/token", ".ssh/id_ed25519", ".dotfiles/ssh/id_ed25519":
        assert "Permission denied" in mounted.jail(f"cat ~/{name}", status=1).stderr


def test_a_home_that_is_a_symlink_or_lies_in_tmp(mounted, tmp_path_factory):
    moved = Path(mounted.run("mktemp -d /tmp/home.XXXXXX", status=0).stdout.strip())
    link(mounted, "~/elsewhere", moved)
    try:
        mounted.write(moved / ".pgpass", SECRET)
        options = dict(env={"HOME": mounted.path("~/elsewhere")}, cwd=mounted.mkdir(moved / "work"))
        mounted.jail("mkdir ~/.new && touch made", status=0, **options)
        assert "Permission denied" in mounted.jail("test -d ~/.new && cat ~/.pgpass", status=1, **options).stderr
        assert (moved / "work/made").exists() and not (moved / ".new").exists()
    finally:
        mounted.run(["rm", "-rf", moved], status=0)


def test_what_is_left_in_the_home_is_named_when_it_changes(mounted):
    result = mounted.jail("mkdir ~/results ~/.tool; echo 1 >~/results/a; echo 2 >~/.toolrc; touch ~/.lesshst")
    said, place = result.stderr.splitlines()
    assert sorted(said.rpartition(": ")[2].split(", ")) == ["~/.toolrc", "~/results"]
    assert (mounted.path(place.split()[-1]) / "results/a").read_text() == "1\n"
    assert mounted.jail("cat ~/results/a", status=0).stderr == ""
    assert mounted.jail("echo 3 >>~/results/a").stderr.splitlines()[0].endswith(": ~/results")
    mounted.run("find ~ >/dev/null", status=0)


@pytest.mark.parametrize("plant", ["ln -s {target} {place}", "mkdir -p $(dirname {place}); echo kept >{place}",
                                   "mkdir -p {place}/kept; chmod 0 {place}"], ids=["symlink", "file", "closed"])
@pytest.mark.parametrize("place", ["~/.tools", "~/.tools/deep"])
def test_what_one_run_plants_does_not_steer_the_next(mounted, plant, place):
    target = mounted.mkdir("~/Documents")
    mounted.jail("mkdir -p ~/.tools; rmdir " + place + "; " + plant.format(target=target, place=place), status=0)
    mounted.write("~/.tools/deep/granted/file", "mine\n")
    mounted.write("~/.tools/deep/single", "too\n")
    flags = "--write", "~/.tools/deep/granted", "--read", "~/.tools/deep/single"
    assert mounted.jail("cat ~/.tools/deep/{granted/file,single}", *flags, status=0).stdout == "mine\ntoo\n"
    assert list(target.iterdir()) == []
    if "echo kept" in plant:
        assert [path.read_text() for path in private_home(mounted).rglob("*.displaced-*")] == ["kept\n"]


def test_a_start_up_file_that_the_jail_replaces_is_gone_by_the_next_run(mounted):
    mounted.jail("for f in .bash_profile .bashrc; do echo 'echo planted' >~/new; mv -f ~/new ~/$f; done")
    assert mounted.jail("bash -lc true; bash -ic true", status=0).stdout == ""


def test_a_grant_leaves_no_trace_for_a_run_without_it(mounted):
    mounted.write("~/.tool/settings.xml", "<settings/>")
    mounted.jail("cat ~/.tool/settings.xml", "--read", "~/.tool/settings.xml", status=0)
    mounted.jail("test ! -e ~/.tool/settings.xml", status=0)


def test_runs_with_different_grants_share_the_home(mounted):
    mounted.write("~/.first/file", "first\n")
    mounted.write("~/.second/file", "second\n")
    first = start_waiting(mounted, "cat ~/.first/file ~/.shared/note", "--read", "~/.first")
    mounted.jail("mkdir ~/.shared; cp ~/.second/file ~/.shared/note; ! cat ~/.first/file && ! ls ~",
                 "--read", "~/.second", status=0)
    assert first.communicate("\n")[0] == "first\nsecond\n"


def test_many_runs_start_at_once_in_a_new_home(any_account):
    any_account.write("~/.ssh/id_ed25519", SECRET)
    jails = [any_account.start_jail("bash -lc true && ! cat ~/.ssh/id_ed25519") for _ in range(12)]
    results = [(jail.communicate(), jail.returncode) for jail in jails]
    assert [result for result in results if result[1]] == []


def test_a_jail_that_rearranges_the_home_cannot_uncover_what_another_hides(mounted):
    mounted.write("~/.data/set/secret", SECRET)
    mounted.write("~/.data/set/open", "open\n")
    script = ("import os\nos.chdir(os.environ['HOME'])\nos.makedirs('.fake/set'); open('.fake/set/secret', 'w')\n"
              "print(flush=True)\nwhile True:\n for a, b in ('.data', '.x'), ('.fake', '.data'), ('.data', '.fake'), "
              "('.x', '.data'):\n  try: os.rename(a, b)\n  except OSError: pass")
    other = mounted.start_jail(["/usr/bin/python3", "-c", script])
    assert other.stdout.readline() == "\n"
    for _ in range(30):
        result = mounted.jail("for i in 1 2 3; do cat ~/.{data,x,fake}/set/secret; done",
                              "--read", "~/.data/set", "--hide", "~/.data/set/secret")
        assert SECRET not in result.stdout
    other.terminate()
    other.communicate()


def listen_at(account, name):
    server = socket.socket(socket.AF_UNIX)
    account.mkdir(account.path(name).parent)
    server.bind(str(account.path(name)))
    os.chown(account.path(name), account.uid, account.uid)
    server.listen()
    return server


def connect_to(path):
    return f"/usr/bin/python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' {path}"


def test_a_socket_rule_opens_its_sockets_and_nothing_else(mounted):
    mounted.write("~/.agent/run/key", SECRET)
    flags = "--allow-socket", "~/.agent/run", "--read", "~/.other/run"
    with listen_at(mounted, "~/.agent/run/socket"), listen_at(mounted, "~/.other/run/socket"):
        mounted.jail(connect_to("~/.agent/run/socket"), *flags, status=0)
        assert_refused(mounted, "cat ~/.agent/run/key", *flags)
        moved = mounted.jail("mv ~/.agent ~/.old && mv ~/.other ~/.agent && echo moved && "
                             + connect_to("~/.agent/run/socket"), *flags, status=1)
        assert moved.stdout == "moved\n" and "PermissionError" in moved.stderr


def test_the_jails_own_sockets_work_in_its_home(mounted):
    script = ("import os, socket\npath = os.path.expanduser('~/.tool.sock')\nserver = socket.socket(socket.AF_UNIX)\n"
              "server.bind(path); os.chmod(path, 0o600); server.listen(); socket.socket(socket.AF_UNIX).connect(path)")
    mounted.jail(["/usr/bin/python3", "-c", script], status=0)


def test_show_and_why_explain_the_home(mounted):
    mounted.write("~/.tool/settings", "")
    mounted.write("~/Documents/letter", "")
    shown = mounted.agentjail("show", status=0).stdout
    assert f"# home: private to this workspace, and kept in {private_home(mounted)}\n" in shown
    assert f"closed = {mounted.home}/Documents " in shown and not private_home(mounted).exists()
    assert "jail's own home" in mounted.agentjail("why", "write", "~/.new/file", status=0).stdout
    left_out = mounted.agentjail("why", "read", "~/.tool/settings", status=1).stdout
    assert "yours is left out" in left_out and "--read ~/.tool/settings\n" in left_out
    assert "--read ~/Documents/letter\n" in mounted.agentjail("why", "read", "~/Documents/letter", status=1).stdout


def test_a_policy_without_the_toolchains_keeps_the_home_closed(account):
    assert_refused(account, "mkdir ~/.new", "-p", "base", "--write", ".")


def test_prune_reclaims_homes_that_are_old_or_whose_workspace_is_gone(any_account):
    def kept():
        return sorted(path.read_text() for path in any_account.home.rglob("mark") if "agentjail" in path.parts)

    script = "mkdir -p ${XDG_DATA_HOME:-~/.local/share}; echo -n %s >${XDG_DATA_HOME:-~/.local/share}/mark"
    for name in "gone", "idle", "live":
        any_account.jail(script % name, "-C", any_account.mkdir(f"~/{name}"), status=0)
    live = start_waiting(any_account, "cat ${XDG_DATA_HOME:-~/.local/share}/mark", "-C", "~/live")
    any_account.path("~/gone").rmdir()
    assert f"home and caches of {any_account.home}/gone (" in any_account.agentjail("prune", "-n", status=0).stdout
    assert kept() == ["gone", "idle", "live"]
    any_account.agentjail("prune", status=0)
    assert kept() == ["idle", "live"]
    for label in any_account.runs.parent.glob("homes/*/workspace"):
        os.utime(label, (1000, 1000))
    any_account.agentjail("prune", status=0)
    assert kept() == ["live"] and live.communicate("\n")[0] == "live"
    assert len(list(any_account.path("~/.cache/agentjail").glob("?" * 16))) == 1


def test_a_job_on_a_shared_runner_leaves_nothing_for_the_next(any_account):
    def lasting():
        return {path for path in any_account.home.rglob("*") if not {"runs", "pruned"} & set(path.parts)}

    places = "$TMPDIR $XDG_CACHE_HOME $npm_config_cache ${XDG_CONFIG_HOME:-~/.config}"
    script = f"set -e; for d in {places}; do test ! -e $d/planted; mkdir -p $d/planted/in; chmod 0 $d/planted; done"
    any_account.jail(script, status=0)
    before = lasting()
    for _ in range(2):
        env = {"CI": "1", "CI_JOB_TOKEN": SECRET}
        result = any_account.jail(script + "; env", "-p", "ci-shared", env=env, status=0)
        assert "\nCI=1\n" in result.stdout and SECRET not in result.stdout
    assert lasting() <= before
    assert not os.path.exists(any_account.jail("mktemp -p /tmp", "-p", "ci-shared").stdout.strip())
