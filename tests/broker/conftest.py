import socket

import pytest

from harness.servers import Response, in_background

PROXY_PORT = 3128


@pytest.fixture
def proxy(internet):
    """A company's proxy. Its `variables` send a client through it."""
    def tunnel(target, connection):
        def copy_back():
            while data := far.recv(65536):
                connection.sendall(data)
            connection.socket.shutdown(socket.SHUT_WR)

        host, _, port = target.rpartition(":")
        with socket.create_connection((internet.name(host)[0], port)) as far:
            copying = in_background(copy_back)
            while data := connection.recv():
                far.sendall(data)
            far.shutdown(socket.SHUT_WR)
            copying.join()

    def respond(request):
        if request.headers.get("proxy-authorization") != "Basic bWU6cEBzcw==":
            return Response(status=407)
        return Response(then=lambda connection: tunnel(request.path, connection))

    server = internet.http("proxy.test", respond, port=PROXY_PORT)
    server.variables = dict.fromkeys(("HTTPS_PROXY", "http_proxy"), f"http://me:p%40ss@proxy.test:{PROXY_PORT}")
    return server
