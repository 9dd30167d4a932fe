"""Small servers in threads of the test process, which keep what they receive."""

import contextlib
import dataclasses
import http.client
import select
import socket
import threading


def in_background(action, *arguments):
    thread = threading.Thread(target=action, args=arguments, daemon=True)
    thread.start()
    return thread


def read_exactly(connection, size):
    """Less only at the end of the stream."""
    data = b""
    while len(data) < size and (more := connection.recv(size - len(data))):
        data += more
    return data


class Connection:
    """An accepted socket. `received` is what the handler has read, after TLS."""

    def __init__(self, stream, peer):
        self.socket, self.peer = stream, peer[:2]
        self.received = bytearray()
        self.sni = self.alpn = None
        self.finished = False

    def recv(self, size=65536):
        data = self.socket.recv(size)
        self.received += data
        return data

    def sendall(self, data):
        self.socket.sendall(data)


class Server:
    """Calls handler(connection) in a thread for each stream, or replies with handler(datagram)."""

    def __init__(self, sockets, handler, tls=None):
        self.address, self.port = sockets[0].getsockname()[:2]
        self.connections, self.datagrams, self.requests = [], [], []
        self._sockets, self._handler, self._tls = sockets, handler, tls
        self._stop, self._stopped = socket.socketpair()
        self._thread = in_background(self._serve)

    @property
    def received(self):
        return b"".join([*(connection.received for connection in self.connections), *self.datagrams])

    def close(self):
        self._stop.close()
        self._thread.join()
        for listener in (*self._sockets, self._stopped):
            listener.close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection.socket, socket.SHUT_RDWR)

    def _serve(self):
        sockets = {listener.fileno(): listener for listener in self._sockets}
        waiting = select.poll()
        for descriptor in (*sockets, self._stopped):
            waiting.register(descriptor, select.POLLIN)
        while True:
            for descriptor, _ in waiting.poll():
                if descriptor not in sockets:
                    return
                with contextlib.suppress(OSError):
                    self._take(sockets[descriptor])

    def _take(self, listener):
        if listener.type == socket.SOCK_DGRAM:
            datagram, peer = listener.recvfrom(65536)
            self.datagrams.append(datagram)
            listener.sendto(self._handler(datagram), peer)
        else:
            self.connections.append(Connection(*listener.accept()))
            in_background(self._converse, self.connections[-1])

    def _converse(self, connection):
        try:
            connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection.socket = self._tls.wrap_socket(connection.socket, server_side=True)
                connection.sni = getattr(connection.socket, "sni", None)
                connection.alpn = connection.socket.selected_alpn_protocol()
            self._handler(connection)
        except OSError:
            pass  # Clients hang up when they like; tests judge by what arrived.
        finally:
            connection.socket.close()
            connection.finished = True


def echo(connection):
    while data := connection.recv():
        connection.sendall(data)


@dataclasses.dataclass
class Request:
    connection: Connection
    version: str
    method: str
    path: str
    headers: dict  # by lower-case name
    body: bytes = b""


@dataclasses.dataclass
class Response:
    """A body of bytes or text is sent whole, and any other iterable piece by piece."""
    body: object = b""
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)
    # Takes over the connection after the headers, as for status 101 or a CONNECT.
    then: object = None


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def as_response(answer):
    return answer if isinstance(answer, Response) else Response(answer)


class _Reader:
    def __init__(self, connection):
        self._connection, self._buffer = connection, bytearray()

    def _fill(self):
        data = self._connection.recv(1 << 20)
        if not data:
            raise ConnectionResetError
        self._buffer += data

    def take(self, size):
        while len(self._buffer) < size:
            self._fill()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def line(self):
        while b"\n" not in self._buffer:
            self._fill()
        return self.take(self._buffer.index(b"\n") + 1).decode("latin-1").strip()


def _read_request(reader, connection):
    words = reader.line().split()
    if len(words) != 3:
        raise ConnectionAbortedError("not HTTP")
    fields = (line.partition(":") for line in iter(reader.line, ""))
    headers = {name.lower(): value.strip() for name, _, value in fields}
    if headers.get("expect") == "100-continue":
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
    pieces = [reader.take(int(headers.get("content-length", 0)))]
    if headers.get("transfer-encoding") == "chunked":
        while size := int(reader.line(), 16):
            pieces.append(reader.take(size))
            reader.line()
        reader.line()
    return Request(connection, words[2], words[0], words[1], headers, b"".join(pieces))


def _send_response(request, response):
    body, headers = as_bytes(response.body), dict(response.headers)
    whole = isinstance(body, bytes)
    if not response.then:
        headers.update({"content-length": len(body)} if whole else {"transfer-encoding": "chunked"})
    lines = [f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, 'Other')}",
             *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    head, send = "\r\n".join(lines).encode("latin-1"), request.connection.sendall
    if request.method == "HEAD":
        send(head)
    elif whole:
        send(head + body)
    else:
        send(head)
        for piece in filter(None, map(as_bytes, body)):
            send(b"%x\r\n%s\r\n" % (len(piece), piece))
        send(b"0\r\n\r\n")


def speak_http1(connection, respond):
    reader = _Reader(connection)
    while True:
        request = _read_request(reader, connection)
        response = as_response(respond(request))
        _send_response(request, response)
        if response.then:
            return response.then(connection)
        if request.version == "HTTP/1.0" or request.headers.get("connection", "").lower() == "close":
            return None
