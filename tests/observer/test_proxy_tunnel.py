"""Exec and port-forward."""

import asyncio
import contextlib
import random

import pytest
from aiohttp import web

from tests.observer.proxied import HOST, PODS, through_proxy, token, until

SWITCH = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\n"
EMPTY = "Content-Length: 0\r\n\r\n"
MUCH = random.Random(1).randbytes(1 << 20) * 12  # more than the sockets' buffers take


@contextlib.asynccontextmanager
async def spdy(it, framing=EMPTY):
    """The request's head as it arrived, then the streams of the client and of the API server."""
    accepted = asyncio.Queue()
    server = await asyncio.start_server(
        lambda *streams: accepted.put_nowait(streams), HOST, 0, ssl=it.server_tls
    )
    await it.aim_at(server.sockets[0].getsockname()[1])
    client = await asyncio.open_connection(HOST, it.port, ssl=it.tls)
    client[1].write(
        f"POST {PODS}/x/exec?command=ls HTTP/1.1\r\nHost: x\r\nAuthorization: {token()}\r\n"
        f"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\n{framing}".encode()
    )
    api = await accepted.get()
    with contextlib.closing(server), contextlib.closing(api[1]), contextlib.closing(client[1]):
        yield await api[0].readuntil(b"\r\n\r\n"), client, api


@through_proxy
async def test_a_websocket_passes_both_ways(it):
    async def shout(request):
        socket = web.WebSocketResponse(protocols=["v5.channel.k8s.io"])
        await socket.prepare(request)
        await socket.send_bytes((await socket.receive_bytes()).upper())
        await socket.close(code=1001)
        return socket

    it.api.answer = shout
    options = {"headers": {"Authorization": token()}, "protocols": ["v5.channel.k8s.io"]}
    async with it.client.ws_connect(it.url(f"{PODS}/x/exec"), **options) as socket:
        await socket.send_bytes(b"hello")
        assert (await socket.receive_bytes(), socket.protocol) == (b"HELLO", "v5.channel.k8s.io")
        assert (await socket.receive()).data == 1001
    assert it.scenario.calls("verb") == []


@pytest.mark.parametrize("framing", [EMPTY, "\r\n", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"])
@through_proxy
async def test_spdy_passes_both_ways(it, framing):
    async with spdy(it, framing) as (head, client, api):
        assert head.startswith(f"POST {PODS}/x/exec?command=ls HTTP/1.1\r\n".encode())
        assert token().encode() in head
        assert b"chunked" not in head, "the API server would wait for the last chunk"
        api[1].write(SWITCH + b"early")
        assert await client[0].readuntil(b"early") == SWITCH + b"early"
        client[1].write(b"\x80\x03ping")
        assert await api[0].readexactly(6) == b"\x80\x03ping"
        client[1].transport.abort()
        assert await api[0].read() == b""
    assert it.scenario.calls("verb", "kind", "status") == [], "an exec is no write"


@pytest.mark.parametrize("closer", ["client", "API server"])
@through_proxy
async def test_all_that_one_end_sent_before_it_closed_arrives(it, closer):
    async with spdy(it) as (_, client, api):
        api[1].write(SWITCH)
        await client[0].readexactly(len(SWITCH))
        (_, sender), (receiver, _) = (client, api) if closer == "client" else (api, client)
        sender.write(MUCH)
        sender.close()
        arrived = await receiver.read()
        assert (len(arrived), arrived == MUCH) == (len(MUCH), True)
    await until(lambda: not it.proxy._runner.server.connections)


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 6\r\n\r\nno way",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\nno \r\n3\r\nway\r\n0\r\n\r\n",
        b"\r\nno way",
    ],
)
@through_proxy
async def test_a_refused_upgrade_is_answered_and_opens_no_tunnel(it, rest):
    async with spdy(it) as (_, client, api):
        api[1].write(b"HTTP/1.1 403 Forbidden\r\nAudit-Id: 7\r\n" + rest)
        if rest.startswith(b"\r\n"):
            api[1].close()
        head, _, body = (await client[0].read()).partition(b"\r\n\r\n")
        assert (head.split()[1], b"Audit-Id: 7" in head, body) == (b"403", True, b"no way")
        assert await api[0].read() == b""
    assert it.scenario.calls("kind", "status") == [("pods/exec", 403)]
