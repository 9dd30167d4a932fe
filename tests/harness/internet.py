"""A small internet beside the private machine: a second network namespace, joined to it by a veth pair.

Every address of 203.0.113.0/24 and 2001:db8::/32 lives there. They are reserved for documentation, and the
policy treats them as public. Servers get any name and port, and certificates that the machine trusts:

    with private_machine() as scratch, Internet(scratch) as internet:
        server = internet.https("example.com", lambda request: "hello")
        ...
        assert server.requests[0].path == "/"
"""

import contextlib
import ipaddress
import os
import socket

from harness import authority
from harness.machine import CLONE_NEWNET, check_call, libc, sh
from harness.resolver import Resolver
from harness.servers import Server, echo, speak_http1

CA_FILE = authority.CA_FILE
# The private machine's own addresses, which servers see as their peer.
MACHINE_ADDRESS, MACHINE_ADDRESS6 = "192.0.2.2", "fd00::2"
# Packets to it vanish, so a connect hangs.
SILENT_ADDRESS = "203.0.113.254"

MACHINE_SIDE = f"""
address add {MACHINE_ADDRESS}/30 dev uplink
address add {MACHINE_ADDRESS6}/64 dev uplink nodad
link set uplink up
route add 203.0.113.0/24 via 192.0.2.1
route add 2001:db8::/32 via fd00::1
neighbour add fd00::1 lladdr 02:00:00:00:00:01 dev uplink
"""
FAR_SIDE = f"""
address add 192.0.2.1/30 dev downlink
address add fd00::1/64 dev downlink nodad
link set lo up
link set downlink up
route add local 203.0.113.0/24 dev lo
route add local 2001:db8::/32 dev lo
route add blackhole {SILENT_ADDRESS} table local
neighbour add {MACHINE_ADDRESS6} lladdr 02:00:00:00:00:02 dev downlink
"""


def _is_address(host):
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False


def _this_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Internet:
    """One at a time. `hosts` below is a name, a *.suffix, an address, or a list of names for one server."""

    def __init__(self, scratch):
        self._scratch, self._servers, self._hosts_made = scratch, [], 0
        authority.trusted_key(scratch)
        self._machine = _this_namespace()
        check_call(libc.unshare(CLONE_NEWNET))
        self._far = _this_namespace()
        check_call(libc.setns(self._machine, CLONE_NEWNET))
        sh("ip", "link", "add", "uplink", "address", "02:00:00:00:00:02", "type", "veth", "peer", "name",
           "downlink", "address", "02:00:00:00:00:01", "netns", f"/proc/{os.getpid()}/fd/{self._far}")
        with self.inside():
            sh("ip", "-batch", "-", input=FAR_SIDE)
            with open("/proc/sys/net/ipv6/ip_nonlocal_bind", "w") as setting:
                setting.write("1")
        sh("ip", "-batch", "-", input=MACHINE_SIDE)
        self.resolver = Resolver()
        self.answer_query = self.resolver._answer  # For a resolver at another address.
        self.queries = self.resolver.queries  # (name, "A" or "AAAA" or a number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in (*self._servers, self.resolver):
            server.close()
        sh("ip", "link", "delete", "uplink")
        os.close(self._far)
        os.close(self._machine)

    @contextlib.contextmanager
    def inside(self):
        """Sockets and processes that this thread makes meanwhile are on the far side."""
        check_call(libc.setns(self._far, CLONE_NEWNET))
        try:
            yield
        finally:
            check_call(libc.setns(self._machine, CLONE_NEWNET))

    def name(self, name, *addresses):
        """Points a name at the addresses, or else at its own IPv4 and IPv6 pair, and returns them."""
        records = self.resolver.records
        if addresses:
            records[name] = list(addresses)
        elif name not in records:
            self._hosts_made += 1
            records[name] = [f"203.0.113.{self._hosts_made}", f"2001:db8::{self._hosts_made}"]
        return records[name]

    def _place(self, hosts):
        hosts = [hosts] if isinstance(hosts, str) else list(hosts)
        if _is_address(hosts[0]):
            return (), tuple(hosts)
        addresses = self.name(hosts[0])
        for other in hosts[1:]:
            self.name(other, *addresses)
        return tuple(hosts), tuple(addresses)

    def certificate(self, hosts):
        """The files (certificate, key), for a server of your own."""
        return authority.certificate(self._scratch, *self._place(hosts))

    def _bind(self, address, port, kind):
        near = ipaddress.ip_address(address).is_loopback
        with contextlib.nullcontext() if near else self.inside():
            bound = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((address, port))
        if kind == socket.SOCK_STREAM:
            bound.listen(4096)
        return bound

    def _start(self, hosts, port, kind, handler, context=None):
        first, *others = self._place(hosts)[1]
        sockets = [self._bind(first, port, kind)]
        sockets += [self._bind(address, sockets[0].getsockname()[1], kind) for address in others]
        self._servers.append(Server(sockets, handler, context))
        return self._servers[-1]

    def udp(self, hosts, port, reply=lambda datagram: datagram):
        return self._start(hosts, port, socket.SOCK_DGRAM, reply)

    def tcp(self, hosts, port, handler=echo, tls=False, alpn=()):
        """A server on a loopback address is on the machine's side. Port 0 takes a free one."""
        context = authority.server_context(*self.certificate(hosts), alpn) if tls else None
        return self._start(hosts, port, socket.SOCK_STREAM, handler, context)

    def http(self, hosts, respond=lambda request: "ok\n", port=80, tls=False, http2=False):
        """respond(request) returns text, bytes, an iterable of pieces, or a servers.Response."""
        requests = []

        def log_and_respond(request):
            requests.append(request)
            return respond(request)

        def converse(connection):
            if connection.alpn != "h2":
                return speak_http1(connection, log_and_respond)
            from harness.http2 import speak_http2  # Only its users need python3-h2.
            return speak_http2(connection, log_and_respond)

        server = self.tcp(hosts, port, converse, tls, ["h2", "http/1.1"] if http2 else ["http/1.1"])
        server.requests = requests
        return server

    def https(self, hosts, respond=lambda request: "ok\n", port=443, http2=False):
        return self.http(hosts, respond, port, tls=True, http2=http2)
