"""`exec`, `exit` and changes to files."""

import signal

import pytest

from observer.support import observed, only, python

pytestmark = pytest.mark.usefixtures("observer")


def exec_of(account, word):
    return only([event for event in account.events(type="exec") if event["argv"][1:2] == [word]])


@pytest.mark.kernel
def test_exec_has_its_arguments_folder_and_parent(account):
    folder = account.mkdir("a folder")
    shell = int(observed(account, "echo $$; cd 'a folder'; /bin/true first '' 'two\nlines'; exit 0").stdout)
    event = exec_of(account, "first")
    assert event["argv"] == ["/bin/true", "first", "", "two\nlines"]
    assert (event["path"], event["cwd"], event["comm"]) == ("/bin/true", str(folder), "true")
    assert (event["ppid"], event["source"]) == (shell, "kernel")
    assert event["ppid_start"] == only(account.events(type="exec", pid=shell))["pid_start"]
    assert account.events(type="gap") == []


def test_the_start_time_is_that_of_proc(account):
    fields = observed(account, ["cat", "/proc/self/stat"]).stdout.split()
    assert only(account.events(type="exec", pid=int(fields[0])))["pid_start"] == int(fields[21])


def test_a_parent_that_never_ran_a_program_is_in_the_ancestry(account):
    shell, subshell = map(int, observed(account, "echo $$; (echo $BASHPID; /bin/true deep; :); :").stdout.split())
    assert [ancestor["pid"] for ancestor in exec_of(account, "deep")["ancestry"]] == [subshell, shell]


def test_exits_have_their_status_or_signal(account):
    observed(account, "sh -c 'exit 7'; sh -c 'kill -TERM $$'; exit 0")
    ends = [(event["status"], event.get("signal")) for event in account.events(type="exit")]
    assert ends == [(7, None), (128 + signal.SIGTERM, signal.SIGTERM), (0, None)]


def test_threads_count_as_their_process(account):
    pid = int(observed(account, python("""
        import ctypes, os, threading
        def work(name):
            ctypes.CDLL(None).prctl(15, b"renamed")
            open(name, "w").close()
        threads = [threading.Thread(target=work, args=[f"file{n}"]) for n in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        print(os.getpid())
        """)).stdout)
    assert [(event["pid"], event["comm"]) for event in account.events(op="create")] == [(pid, "python3")] * 4
    assert only(account.events(type="exit"))["pid"] == pid


def test_long_arguments_are_whole_up_to_the_limit_and_then_marked(account):
    observed(account, python("""
        import subprocess
        subprocess.run(["true", "whole", "a" * 100_000, "b" * 100_000])
        subprocess.run(["true", "cut", *["c" * 100_000] * 3])
        """))
    whole, cut = exec_of(account, "whole"), exec_of(account, "cut")
    assert whole["argv"][2:] == ["a" * 100_000, "b" * 100_000] and "truncated" not in whole
    assert cut["truncated"] and cut["argv_bytes"] == 300_012
    assert len("\0".join(cut["argv"])) == 256 << 10


def test_secrets_in_arguments_are_redacted_even_where_the_limit_cuts_them(account):
    secret = "made-up-secret-0123456789-abcdefghij"
    observed(account, python("""
        import os, subprocess
        secret = os.environ["DEPLOY_TOKEN"]
        subprocess.run(["true", "plain", "--key=" + secret])
        subprocess.run(["true", "cut", "." * 131_000, "." * 131_000, "." * 110 + secret])
        """), "--env", "DEPLOY_TOKEN", env={"DEPLOY_TOKEN": secret})
    assert exec_of(account, "plain")["argv"][2] == "--key=[redacted:DEPLOY_TOKEN]"
    assert exec_of(account, "cut")["argv"][-1].endswith("[redacted:DEPLOY_TOKEN]")
    assert secret[:12] not in (account.last_run() / "events.jsonl").read_text()


def changes(account):
    def shown(path):
        return path.removeprefix(f"{account.workspace}/")
    return [(event["op"], *[shown(event[key]) for key in ("from", "path") if key in event])
            for event in account.events(type="file", source="kernel")]


@pytest.mark.kernel
def test_changes_to_files_are_recorded_and_reads_and_failures_are_not(account):
    account.write("old", "text")
    observed(account, """
        cat old >/dev/null; rm missing; echo >new; echo >>old; mkdir d; mv new d/moved; ln -s old link
        echo >link; ln old hard; cd d; rm ../hard; cd ..; rm -r d""")
    assert changes(account) == [
        ("create", "new"), ("write", "old"), ("create", "d"), ("rename", "new", "d/moved"), ("create", "link"),
        ("write", "old"), ("create", "hard"), ("remove", "hard"), ("remove", "d/moved"), ("remove", "d")]


def test_odd_names_stay_text_and_a_path_too_deep_is_marked(account):
    observed(account, python("""
        import os
        open(b'quote"\\nbad\\xff', "w").close()
        for _ in range(150):
            os.mkdir("d")
            os.chdir("d")
        open("leaf", "w").close()
        """))
    found = changes(account)
    assert found[0] == ("create", 'quote"\nbad\ufffd')
    assert found[100] == ("create", "/".join("d" * 100))
    assert found[-1][1].startswith(".../d/") and found[-1][1].endswith("/d/leaf")
