"""The server's side of HTTP/2, for the handlers of servers.py. Streams are answered one at a time."""

import collections

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from harness.servers import Request, as_bytes, as_response


class _Session:
    def __init__(self, connection):
        self.connection = connection
        self.protocol = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, header_encoding="latin-1"))
        self.arriving, self.complete = {}, collections.deque()
        self.protocol.initiate_connection()
        self.flush()

    def flush(self):
        self.connection.sendall(self.protocol.data_to_send())

    def receive(self):
        data = self.connection.recv()
        if not data:
            raise ConnectionResetError
        for event in self.protocol.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                headers = dict(event.headers)
                headers.setdefault("host", headers.get(":authority"))
                self.arriving[event.stream_id] = Request(self.connection, "HTTP/2", headers[":method"],
                                                         headers[":path"], headers)
            elif isinstance(event, h2.events.DataReceived):
                self.arriving[event.stream_id].body += event.data
                self.protocol.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                self.complete.append((event.stream_id, self.arriving.pop(event.stream_id)))
        self.flush()

    def send_data(self, stream, data):
        while data:
            room = min(self.protocol.local_flow_control_window(stream), self.protocol.max_outbound_frame_size)
            if room > 0:
                self.protocol.send_data(stream, bytes(data[:room]))
                data = data[room:]
                self.flush()
            else:
                self.receive()

    def send_response(self, stream, response):
        body = as_bytes(response.body)
        headers = {":status": response.status, **response.headers}
        self.protocol.send_headers(stream, [(name, str(value)) for name, value in headers.items()])
        for piece in [body] if isinstance(body, bytes) else body:
            self.send_data(stream, memoryview(as_bytes(piece)))
        self.protocol.end_stream(stream)
        self.flush()


def speak_http2(connection, respond):
    session = _Session(connection)
    while True:
        while not session.complete:
            session.receive()
        stream, request = session.complete.popleft()
        try:
            session.send_response(stream, as_response(respond(request)))
        except h2.exceptions.StreamClosedError:
            continue  # The client cancelled this stream, and may go on with others.
