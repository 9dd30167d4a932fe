"""Where an older Landlock leaves a hole, the filter closes it or the run does not start."""

import socket

import pytest

from harness.machine import landlock_abi

NO_GATE = ("--no-gate", "--allow-port", "*")


def perl(code):
    return ["perl", "-MSocket", "-MFcntl", "-e", f"{code} or die $!"]


@pytest.mark.parametrize("code", ["truncate('{}', 0)", "sysopen(F, '{}', O_RDONLY | O_TRUNC)"])
@pytest.mark.parametrize("flags", [(), NO_GATE], ids=["gate", "no-gate"])
def test_a_readable_file_cannot_be_truncated(account, code, flags):
    notes = account.write("~/notes", "kept")
    result = account.jail(perl(code.format(notes)), "--read", notes, *flags)
    assert "Permission denied" in result.stderr and notes.read_text() == "kept"
    account.run(perl(code.format(notes)), status=0)
    assert notes.read_text() == ""


@pytest.mark.kernel
def test_a_writable_file_can_be_truncated_the_usual_ways(account):
    account.jail("echo long >a; echo b >a; echo long >c; truncate -s 1 c", status=0)
    assert (account.path("a").read_text(), account.path("c").read_text()) == ("b\n", "l")


def test_without_the_gate_ports_are_limited_or_the_run_does_not_start(account):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"touch started; exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        result = account.jail(script, "--no-gate")
        if landlock_abi() < 4:
            assert result.returncode == 125 and "no port rules" in result.stderr
            assert not account.path("started").exists()
        else:
            assert result.returncode == 1 and "Permission denied" in result.stderr
        account.jail(script, "--no-gate", "-p", "offline", status=1)
        account.jail(script, *NO_GATE, status=0)


@pytest.mark.kernel
@pytest.mark.parametrize("kind, flags", [("STREAM", NO_GATE), ("DGRAM", NO_GATE), ("DGRAM", ())])
def test_a_unix_socket_outside_is_out_of_reach(account, kind, flags):
    path = account.path("outside.socket")
    with socket.socket(socket.AF_UNIX, getattr(socket, f"SOCK_{kind}")) as server:
        server.bind(str(path))
        path.chmod(0o666)
        if kind == "STREAM":
            server.listen()
        opener = "socket(S, AF_UNIX, SOCK_STREAM, 0)" if kind == "STREAM" else \
            "socketpair(S, T, AF_UNIX, SOCK_DGRAM, 0)"
        command = perl(f"{opener} and connect(S, pack_sockaddr_un('{path}'))")
        assert "Permission denied" in account.jail(command, *flags).stderr
        account.run(command, status=0)


def test_stream_pairs_work_without_the_gate(account):
    account.jail(perl("socketpair(S, T, AF_UNIX, SOCK_STREAM, 0) and syswrite(S, 'x')"), *NO_GATE, status=0)
