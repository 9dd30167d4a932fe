"""The DNS server that the private machine's resolv.conf names. It logs every query."""

import ipaddress
import socket
import struct

from harness.servers import Server, read_exactly

ADDRESS = ("127.0.0.53", 53)
TYPES = {1: "A", 28: "AAAA"}
VERSIONS = {1: 4, 28: 6}
SERVICE = 33
TRUNCATED = 0x0200
CLASSIC_SIZE = 512
NO_SUCH_NAME = 3
HEADER_SIZE = 12


def _question(query):
    labels, offset = [], HEADER_SIZE
    while length := query[offset]:
        labels.append(query[offset + 1:offset + 1 + length].decode("latin-1"))
        offset += 1 + length
    return ".".join(labels).lower(), struct.unpack_from("!H", query, offset + 1)[0], offset + 5


class Resolver:
    def __init__(self):
        self.records = {}  # a name, or *.suffix: its addresses
        self.services = {}  # a name: the targets of its SRV records
        self.silent_domain = None  # names beneath it get no answer
        self.queries = []  # (name, type)
        datagrams = socket.socket(type=socket.SOCK_DGRAM)
        datagrams.bind(ADDRESS)
        self._servers = [Server([datagrams], self._answer),
                         Server([socket.create_server(ADDRESS)], self._answer_stream)]

    def close(self):
        for server in self._servers:
            server.close()

    def _addresses(self, name):
        labels = name.split(".")
        patterns = [name] + [".".join(["*", *labels[start:]]) for start in range(1, len(labels))]
        return next((self.records[pattern] for pattern in patterns if pattern in self.records), None)

    def _answer(self, query, over_tcp=False):
        name, kind, end = _question(query)
        self.queries.append((name, TYPES.get(kind, kind)))
        if self.silent_domain and name.endswith(self.silent_domain):
            raise TimeoutError
        known = [] if name in self.services else self._addresses(name)
        found = [address.packed for address in map(ipaddress.ip_address, known or [])
                 if address.version == VERSIONS.get(kind)]
        if kind == SERVICE:
            found = [bytes(6) + b"".join(bytes([len(label)]) + label.encode() for label in target.split(".")) + b"\0"
                     for target in self.services.get(name, [])]
            if not over_tcp and sum(map(len, found)) > CLASSIC_SIZE:
                return query[:2] + struct.pack("!5H", 0x8180 | TRUNCATED, 1, 0, 0, 0) + query[HEADER_SIZE:end]
        header = struct.pack("!5H", 0x8180 | (NO_SUCH_NAME if known is None else 0), 1, len(found), 0, 0)
        answers = [struct.pack("!3HIH", 0xC000 | HEADER_SIZE, kind, 1, 60, len(raw)) + raw for raw in found]
        return query[:2] + header + query[HEADER_SIZE:end] + b"".join(answers)

    def _answer_stream(self, connection):
        while prefix := read_exactly(connection, 2):
            answer = self._answer(read_exactly(connection, int.from_bytes(prefix, "big")), over_tcp=True)
            connection.sendall(len(answer).to_bytes(2, "big") + answer)
