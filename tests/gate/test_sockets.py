"""A socket that the gate connects must behave as if the caller had connected it."""

import pytest

from gate.support import allow, printed, printed_unconfined, wait_for_close
from harness.internet import SILENT_ADDRESS

PEER = "203.0.113.30"
FLAGS = allow(f"{PEER}:7000", f"{PEER}:7001", f"{SILENT_ADDRESS}:7000")

SCRIPTS = {
    "options-dups-and-epoll": f"""
        client = socket.socket()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.bind(("", 0))
        copy, port, poller = client.dup(), client.getsockname()[1], select.epoll()
        poller.register(client, select.EPOLLIN)
        copy.connect(("{PEER}", 7000))
        client.send(b"x")
        print(len(poller.poll(20)), client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY),
              client.getsockname()[1] == port, os.get_blocking(client.fileno()), client.get_inheritable())
    """,
    "non-blocking": f"""
        for port in (7000, 7001):
            client = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            print(outcome(client.connect, ("{PEER}", port)))
            select.select([], [client], [], 20)
            print(client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))
        client = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        print(*(outcome(client.connect, ("{SILENT_ADDRESS}", 7000)) for _ in range(2)))
    """,
    "again-after-failure": f"""
        client = socket.socket()
        print(*(outcome(client.connect, ("{PEER}", port)) for port in (7001, 7000, 7000)))
    """,
    "send-timeout": f"""
        import struct
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 100000))
        print(outcome(client.connect, ("{SILENT_ADDRESS}", 7000)))
    """,
    "alarm": f"""
        signal.signal(signal.SIGALRM, lambda *_: (print("interrupted"), os._exit(0)))
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        reach("{SILENT_ADDRESS}", 7000)
    """,
    "another-threads-signal": f"""
        import struct
        def wait_for_peer(seconds):
            client = socket.socket()
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", seconds, 0))
            return outcome(client.connect, ("{SILENT_ADDRESS}", 7000))
        def start_child():
            subprocess.Popen(["sleep", "0.3"])
            wait_for_peer(9)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        threading.Thread(target=start_child, daemon=True).start()
        print(wait_for_peer(1))
        os._exit(0)
    """,
    "stopped-while-a-thread-waits": f"""
        if (child := os.fork()) == 0:
            threading.Thread(target=reach, args=("{SILENT_ADDRESS}", 7000)).start()
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGSTOP)
        print(os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]))
        os.kill(child, signal.SIGKILL)
    """,
    "no-such-family": "print(outcome(socket.socket, socket.AF_UNSPEC, socket.SOCK_DGRAM))",
    "free-port-then-serve": """
        for _ in range(3):
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = probe.getsockname()
            with socket.socket() as server:
                server.bind(address)
                server.listen()
                server.listen(5)
                print(reach(*address))
    """,
    "connected-by-a-child-later": f"""
        client = socket.socket()
        if os.fork() == 0:
            moved = client.dup()
            client.close()
            time.sleep(1.2)
            print(outcome(moved.connect, ("{PEER}", 7000)))
        else:
            client.close()
            os.wait()
    """,
    "bad-arguments": """
        import ctypes
        libc = ctypes.CDLL(None, use_errno=True)
        client, address = socket.socket(), bytes([2, 0, 0, 80, 127, 0, 0, 1]) + bytes(8)
        for arguments in [(99, address, 16), (0, address, 16), (client.fileno(), 8, 16),
                          (client.fileno(), address, 7), (client.fileno(), address, 999)]:
            print(libc.connect(*arguments), errno.errorcode[ctypes.get_errno()])
    """,
    "netlink": """
        print(socket.if_nameindex()[0][1], socket.if_nametoindex("lo"))
    """,
}


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.kernel] if name == "alarm" else [])
                                  for name in SCRIPTS])
def test_same_as_unconfined(user, internet, name):
    internet.tcp(PEER, 7000)
    expected = printed_unconfined(user, SCRIPTS[name])
    assert expected and printed(user, SCRIPTS[name], *FLAGS) == expected


def test_a_close_reaches_the_peer_while_the_jail_lives(user, internet):
    server = internet.tcp(PEER, 7000)
    jail = user.start_jail(f"exec 3<>/dev/tcp/{PEER}/7000; exec 3>&-; read", *FLAGS, stdin=-1)
    wait_for_close(server)
    assert jail.poll() is None
