"""The server's side of a WebSocket, with permessage-deflate if the client offers it."""

import wsproto.connection
import wsproto.events
import wsproto.extensions
import wsproto.utilities

from harness.servers import Response


def _converse(connection, extensions, respond):
    protocol = wsproto.connection.Connection(wsproto.connection.SERVER, extensions)
    message = ""
    while data := connection.recv():
        protocol.receive_data(data)
        for event in protocol.events():
            if isinstance(event, wsproto.events.CloseConnection):
                return
            if isinstance(event, wsproto.events.Ping):
                connection.sendall(protocol.send(event.response()))
            if isinstance(event, wsproto.events.TextMessage):
                message += event.data
                if event.message_finished:
                    for answer in respond(message):
                        connection.sendall(protocol.send(wsproto.events.TextMessage(answer)))
                    message = ""


def accept(request, respond):
    """The response to an upgrade. After it, respond(text) gives the texts that answer each message."""
    token = wsproto.utilities.generate_accept_token(request.headers["sec-websocket-key"].encode())
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-accept": token.decode()}
    extensions = []
    if "permessage-deflate" in request.headers.get("sec-websocket-extensions", ""):
        extensions = [wsproto.extensions.PerMessageDeflate()]
        headers["sec-websocket-extensions"] = extensions[0].name
        extensions[0].finalize(extensions[0].name)
    return Response(status=101, headers=headers,
                    then=lambda connection: _converse(connection, extensions, respond))
