"""Passes exec, attach and port-forward, which leave HTTP for SPDY or WebSocket."""

import asyncio
import contextlib
from asyncio import StreamReader, StreamWriter

from aiohttp import web
from multidict import CIMultiDict

from stress.observer.proxy.upstream import end_to_end

CHUNK = 1 << 16
_FRAMING = (b"content-length", b"transfer-encoding", b"expect")  # the body has been read whole


async def ask(
    request: web.BaseRequest, body: bytes, reader: StreamReader, writer: StreamWriter
) -> bytes:
    """Return the head of the API server's answer."""
    lines = [f"{request.method} {request.rel_url.raw_path_qs} HTTP/1.1".encode()]
    lines += [b"%s: %s" % each for each in request.raw_headers if each[0].lower() not in _FRAMING]
    if body or request.method == "POST":
        lines.append(b"Content-Length: %d" % len(body))
    writer.write(b"\r\n".join([*lines, b"", body]))
    return await reader.readuntil(b"\r\n\r\n")


async def refusal(status: int, head: bytes, reader: StreamReader) -> web.Response:
    """The rest of an answer that does not switch protocols."""
    pairs = (line.partition(":") for line in head.decode("latin-1").split("\r\n")[1:-2])
    headers = CIMultiDict((name, value.strip()) for name, _, value in pairs)
    body = b""
    if "Transfer-Encoding" in headers:
        while size := int((await reader.readuntil(b"\r\n")).partition(b";")[0], 16):
            body += (await reader.readexactly(size + 2))[:-2]
    elif "Content-Length" in headers:
        body = await reader.readexactly(int(headers["Content-Length"]))
    else:
        body = await reader.read()
    reply = web.Response(status=status, headers=end_to_end(headers), body=body)
    reply.force_close()  # aiohttp's parser may have left HTTP already
    return reply


async def relay(
    request: web.BaseRequest, head: bytes, reader: StreamReader, writer: StreamWriter
) -> None:
    """Take the connection from aiohttp, until one end closes and all that it sent is passed on."""
    if not (transport := request.transport):
        return
    from_client = StreamReader()
    protocol = asyncio.StreamReaderProtocol(from_client)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    to_client = StreamWriter(transport, protocol, from_client, asyncio.get_running_loop())
    to_client.write(head)
    pumps = [asyncio.create_task(_pump(*e)) for e in ((reader, to_client), (from_client, writer))]
    try:
        done, _ = await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        for pump in done:
            pump.result()
    finally:
        for pump in pumps:
            pump.cancel()
        request.protocol.connection_lost(None)  # which closes it, and still sends what is buffered


async def _pump(source: StreamReader, sink: StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await source.read(CHUNK):
            if not sink.is_closing():  # if it is, the other pump may still have its last words
                sink.write(data)
                with contextlib.suppress(OSError):
                    await sink.drain()
