"""client.py MODE FILE HOST...: posts the file to the hosts, and prints the responses."""

import asyncio
import socket
import ssl
import sys
import urllib.request

mode, body, hosts = sys.argv[1], open(sys.argv[2], "rb").read(), sys.argv[3:]
context = ssl.create_default_context()


def request(host):
    head = f"POST / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def post(host):
    reader, writer = await asyncio.open_connection(host, 443, ssl=context)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 32768)
    pending = request(host)
    for at in range(0, len(pending), 30000):
        writer.write(pending[at:at + 30000])
        await asyncio.sleep(0)
    return await reader.read()


async def post_all_at_once():
    return await asyncio.gather(*map(post, hosts))


if mode == "asyncio":
    responses = asyncio.run(post_all_at_once())
else:
    responses = [urllib.request.urlopen(f"https://{host}/", body, context=context).read() for host in hosts]
sys.stdout.buffer.writelines(responses)
