"""A client of the observer that, unlike the launcher, will ask for anything. Test accounts run it."""

import ctypes
import os
import socket
import struct

REGISTER, FINISH = 1, 2
MAKE_CGROUP = 1
START, DONE = 1, 4
WORKER_MESSAGE = struct.Struct("IiQ16sHH1020s")
PR_SET_NO_NEW_PRIVS = 38


class Child:
    """A process that waits to be told to run its script."""

    def __init__(self, script="true", no_new_privs=True):
        self.ours, theirs = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            self.ours.close()
            if no_new_privs:
                ctypes.CDLL(None).prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            theirs.send(b".")
            if theirs.recv(1):
                os.execv("/bin/sh", ["sh", "-c", script])
            os._exit(0)
        theirs.close()
        self.ours.recv(1)

    def run(self):
        self.ours.send(b".")
        os.waitpid(self.pid, 0)


def read_reply(connection):
    """Returns the descriptors and the text, or exits with the text if it is a refusal."""
    reply, fds, _, _ = socket.recv_fds(connection, 8192, 1)
    text = reply[4:].split(b"\0")[0].decode()
    if struct.unpack_from("i", reply)[0] < 0:
        raise SystemExit(f"refused: {text}")
    return fds, text


class Run:
    def __init__(self, pid, flags=MAKE_CGROUP, protocol=1, fds=None, padding=b""):
        self.core = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.core.connect(os.environ["AGENTJAIL_OBSERVER"])
        request = struct.pack("III", protocol, REGISTER, flags) + padding
        socket.send_fds(self.core, [request], [os.pidfd_open(pid)] if fds is None else fds)
        (worker,), self.cgroup = read_reply(self.core)
        self.worker = socket.socket(fileno=worker)

    def start(self, folder="record", events=None, settings=b""):
        os.makedirs(folder, exist_ok=True)
        if events is None:
            events = os.open(f"{folder}/events.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        settings_file = os.memfd_create("settings")
        os.write(settings_file, settings)
        socket.send_fds(self.worker, [WORKER_MESSAGE.pack(START, os.getpid(), 0, b"", 0, 0, b"")],
                        [os.open(folder, os.O_PATH), events, settings_file])
        read_reply(self.worker)
        return self

    def finish(self):
        self.core.send(struct.pack("III", 1, FINISH, 0))
        while WORKER_MESSAGE.unpack(self.worker.recv(8192))[0] != DONE:
            pass
