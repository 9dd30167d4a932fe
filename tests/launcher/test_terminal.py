"""A jail under an interactive shell, on a real pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
from pathlib import Path

import pytest

from harness.account import PATIENCE
from harness.machine import wait_until
from launcher.checks import assert_refused, child_cgroups, is_running


class Terminal:
    def __init__(self, account):
        self.master, self.slave = pty.openpty()
        os.fchown(self.slave, account.uid, account.uid)
        self.seen = ""
        self.jail = " ".join(account.agentjail_argv("-q"))
        account.start(["setsid", "--ctty", "bash", "--norc", "--noediting", "-i"], start_new_session=False,
                      stdin=self.slave, stdout=self.slave, stderr=self.slave, env={"PS1": "prompt> "})
        self.type("stty -echo\n")
        self.expect("prompt> .*prompt> ")

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, pattern):
        while not (match := re.search(pattern, self.seen, re.S)):
            assert select.select([self.master], [], [], 30 * PATIENCE)[0], f"no {pattern!r} in {self.seen!r}"
            self.seen += os.read(self.master, 4096).decode()
        self.seen = self.seen[match.end():]
        return match

    def run_jailed(self, script, flags=""):
        self.type(f"{self.jail} {flags} -- bash -c '{script}'\n")

    def expect_status(self, status):
        self.expect("prompt> ")
        self.type("echo status=$?.\n")
        assert int(self.expect(r"status=(\d+)\.")[1]) == status


@pytest.fixture
def terminal(any_account):
    terminal = Terminal(any_account)
    yield terminal
    os.close(terminal.master)
    os.close(terminal.slave)


def test_raw_mode_and_the_terminals_name(terminal):
    terminal.run_jailed('stty raw </dev/tty; test -c $(tty) && echo raw; k=$(head -c1); stty -raw; echo got $k')
    terminal.expect("raw")
    terminal.type("z")
    terminal.expect("got z")


def test_a_new_terminal_can_be_made(any_account):
    script = "import os; m, s = os.openpty(); os.write(m, b'hi\\n'); print(os.read(s, 9))"
    assert any_account.jail(["/usr/bin/python3", "-c", script], status=0).stdout == "b'hi\\n'\n"


def test_resize_reaches_the_command(terminal):
    terminal.run_jailed('trap "stty size; exit" WINCH; echo ready; sleep 600 & wait')
    terminal.expect("ready")
    fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    terminal.expect("33 111")


# Not a shell's trap, which waits for `read` to return if the signal came just before it.
TAKES_ONE_INTERRUPT = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready")
signal.sigwait([signal.SIGINT])
input("interrupted")
print(f"{len(signal.sigpending())} more")
raise SystemExit(3)
"""


def test_ctrl_c_arrives_once(terminal, any_account):
    terminal.run_jailed(f"exec /usr/bin/python3 {any_account.write('interrupt.py', TAKES_ONE_INTERRUPT)}")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("interrupted")
    terminal.type("\n")
    assert terminal.expect(r"(\d+) more")[1] == "0"
    terminal.expect_status(3)


@pytest.mark.parametrize("by_key", [True, False], ids=["ctrl-z", "stops-itself"])
def test_suspend_and_resume(terminal, by_key):
    terminal.run_jailed(f'echo ready; {"" if by_key else "kill -STOP $$;"} read line; echo got $line')
    terminal.expect("ready")
    if by_key:
        terminal.type("\x1a")
    terminal.expect("Stopped.*prompt> ")
    terminal.type("fg\n")
    terminal.expect("agentjail")
    terminal.type("more\n")
    terminal.expect("got more")
    terminal.expect_status(0)


# Woken through a FIFO, it makes calls that only the gate can answer.
DETACHED_WORKER = """
import os, socket
os.setsid()
print("detached", flush=True)
open("wake").read()
listener = socket.create_server(("127.0.0.1", 0))
socket.create_connection(listener.getsockname())
os.chmod("wake", 0o600)
print("served", flush=True)
"""


def test_a_detached_process_is_served_while_the_job_is_suspended(terminal, any_account):
    any_account.run("mkfifo wake", status=0)
    terminal.run_jailed(f"/usr/bin/python3 {any_account.write('worker.py', DETACHED_WORKER)} & read line; exit 4")
    terminal.expect("detached")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.expect_status(128 + signal.SIGTSTP)
    any_account.path("wake").write_text("\n")
    terminal.expect("served")
    terminal.type("fg\n")
    terminal.expect("agentjail")
    terminal.type("\n")
    terminal.expect_status(4)


def start_sleeper(terminal):
    """Returns the pids of the command, the supervisor and the shell's own child."""
    terminal.run_jailed('trap "exit 42" TERM; echo pids $$ $PPID.; sleep 600 & wait')
    command, supervisor = map(int, terminal.expect(r"pids (\d+) (\d+)\.").groups())
    return command, supervisor, os.getpgid(command)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_the_job_follows_signals_sent_to_the_command_alone(terminal, any_account, stop):
    command, supervisor, job = start_sleeper(terminal)
    os.kill(command, stop)
    terminal.expect("Stopped")
    assert state_of(job) == "T" and state_of(supervisor) != "T"
    os.kill(command, signal.SIGCONT)
    wait_until(lambda: state_of(job) != "T", "the job to continue")
    for _ in range(200):
        os.kill(command, stop)
        os.kill(command, signal.SIGCONT)
    os.kill(job, signal.SIGTERM)
    assert wait_until(lambda: any_account.events(type="end"), "the end")[0]["status"] == 42
    wait_until(lambda: not is_running(job), "the job's end")


@pytest.mark.parametrize("victim", [1, 2], ids=["supervisor", "job"])
def test_killing_either_process_ends_the_run(terminal, any_account, victim):
    os.kill(start_sleeper(terminal)[victim], signal.SIGKILL)
    terminal.expect_status(137)
    wait_until(lambda: not child_cgroups(any_account), "the clean-up")


def test_a_run_on_a_terminal_can_be_observed(observer, terminal, any_account):
    terminal.run_jailed("/usr/bin/true; exit 6", "--observe")
    terminal.expect_status(6)
    assert any_account.events(type="exec", exe="/usr/bin/true") and not any_account.events(type="gap")


def test_a_hang_up_reaches_the_command_of_a_session_leader(account):
    master, slave = pty.openpty()
    argv = account.agentjail_argv("--", "bash", "-c", "trap 'exit 42' HUP; echo ready; sleep 600 & wait")
    jail = account.start(["setsid", "--ctty", *argv], start_new_session=False, stdin=slave)
    assert jail.stdout.readline() == "ready\n"
    os.close(slave)
    os.close(master)
    assert jail.wait(60 * PATIENCE) == 42


def test_an_interactive_shell_has_job_control(terminal):
    terminal.type(f"{terminal.jail} --env PS1=inner: -- bash --norc --noediting -i\n")
    terminal.expect("inner:")
    terminal.type("bash -c 'echo ready; exec sleep 600'\n")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("Stopped.*inner:")
    terminal.type("kill -KILL %1; disown; exit 5\n")
    terminal.expect_status(5)


def test_the_timeout_holds_while_suspended(terminal, any_account):
    terminal.run_jailed("kill -STOP $$", "--timeout 1s")
    terminal.expect("Stopped")
    assert wait_until(lambda: any_account.events(type="end"), "the end")[0]["status"] == 124


def test_typing_into_the_terminal_is_refused(terminal):
    terminal.type("probe ioctl 0 0x5412 x:20\n")
    if terminal.expect(r"(ok|E[A-Z]+)\r")[1] != "ok":
        pytest.skip("this kernel refuses TIOCSTI to everyone")
    terminal.run_jailed("probe ioctl 0 0x5412 x:20; probe ioctl 0 0xff00005412 x:20")
    terminal.expect(r"EPERM\s+EPERM")


@pytest.mark.kernel
def test_other_terminals_are_refused(terminal, any_account):
    other = os.ttyname(terminal.slave)
    assert_refused(any_account, f"echo x >{other}")
    assert_refused(any_account, f"/usr/bin/python3 -c 'import os; "
                                f"os.get_terminal_size(os.open(\"{other}\", os.O_ACCMODE | os.O_NOCTTY))'")
