"""Passes exec, attach and port-forward, which leave HTTP for SPDY or WebSocket."""

import asyncio
import contextlib
import ssl

from aiohttp import web
from yarl import URL

CHUNK = 1 << 16


class _FromClient(asyncio.Protocol):
    def __init__(self, upstream: asyncio.StreamWriter, http: asyncio.BaseProtocol) -> None:
        self._upstream = upstream
        self._http = http

    def data_received(self, data: bytes) -> None:
        self._upstream.write(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._upstream.close()
        self._http.connection_lost(error)


async def tunnel(request: web.BaseRequest, body: bytes, server: URL, tls: ssl.SSLContext) -> int:
    """Return the API server's status, once the connection has ended."""
    client = request.transport
    assert client
    reader, writer = await asyncio.open_connection(server.host, server.port, ssl=tls)
    with contextlib.closing(writer), contextlib.closing(client):
        lines = [f"{request.method} {request.raw_path} HTTP/1.1".encode()]
        lines += [b"%s: %s" % header for header in request.raw_headers]
        writer.write(b"\r\n".join([*lines, b"", body]))
        head = await reader.readuntil(b"\r\n\r\n")
        status = int(head.split()[1])
        if status == 101:
            client.set_protocol(_FromClient(writer, client.get_protocol()))
            client.write(head)
        else:  # no later call may reach the API server unseen through this connection
            client.write(head[:-2] + b"Connection: close\r\n\r\n")
        with contextlib.suppress(OSError):
            while data := await asyncio.wait_for(reader.read(CHUNK), None if status == 101 else 1):
                client.write(data)
        return status
