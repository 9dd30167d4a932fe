"""The workload: it evaluates each line that it is sent, and answers with the value or the error's name."""

import ctypes
import errno
import http.client
import json
import os
import socket
import ssl
import subprocess
import sys

libc = ctypes.CDLL(None, use_errno=True)
# The tests' servers are not what is being tested, and loading the authorities is slow in a guest.
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
kept = {}


def fetch(host, path="/", keep=False, headers={}):
    connection = kept.pop(host, None) or http.client.HTTPSConnection(host, context=context, timeout=60)
    connection.request("GET", path, headers=headers)
    body = connection.getresponse().read().decode()
    if keep:
        kept[host] = connection
    else:
        connection.close()
    return body


def dial(host, port, keep=None):
    connection = socket.create_connection((host, port), timeout=60)
    connection.sendall(b"ping")
    answer = connection.recv(4).decode()
    if keep:
        kept[keep] = connection
    return answer


def greet(address, name):
    return bool(context.wrap_socket(socket.create_connection((address, 443)), server_hostname=name).version())


def send(address, port):
    return socket.socket(type=socket.SOCK_DGRAM).sendto(b"ping", (address, port))


def ask(resolver, query, segment_size=0):
    udp_segment = 103
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(60)
        client.setsockopt(socket.SOL_UDP, udp_segment, segment_size)
        client.sendto(query, (resolver, 53))
        return len(client.recv(512))


def listen(address, family=socket.AF_INET):
    kept[address] = socket.create_server(address, family=family)
    return kept[address].getsockname()[1]


def dial_unix(path):
    socket.socket(socket.AF_UNIX).connect(path)


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text="x"):
    with open(path, "w") as file:
        return file.write(text)


def run(*argv):
    return subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def call(function, *arguments):
    if getattr(libc, function)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), function)


for line in sys.stdin:
    try:
        value = eval(json.loads(line), {**globals(), "os": os})
    except socket.gaierror:
        value = "no such name"
    except OSError as error:
        value = errno.errorcode.get(error.errno, repr(error))
    print(json.dumps(value, default=repr), flush=True)
