"""The real client against a small API server on loopback."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from kubernetes.aio.client.configuration import Configuration

from stress.clients import kube, listwatch


def pod(name, version, uid="first"):
    return {"metadata": {"name": name, "uid": uid, "resourceVersion": str(version)}}


async def until(holds):
    async with asyncio.timeout(10):
        while not holds():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


class Server:
    def __init__(self):
        self.pods = [pod("kept", 1), pod("doomed", 2)]
        self.lists = 0
        self.watched_from = []
        self.lines = asyncio.Queue()  # for the newest watch; None ends it
        self.port = 0

    async def start(self):
        app = web.Application()
        app.router.add_get("/api/v1/pods", self._answer)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        await self._runner.cleanup()

    def send(self, change, item):
        self.lines.put_nowait(json.dumps({"type": change, "object": item}) + "\n")

    async def _answer(self, request):
        if "watch" not in request.query:
            self.lists += 1
            return web.json_response({"items": self.pods, "metadata": {"resourceVersion": "10"}})
        lines = self.lines = asyncio.Queue()
        self.watched_from.append(request.query["resourceVersion"])
        response = web.StreamResponse()
        await response.prepare(request)
        while line := await lines.get():
            await response.write(line.encode())
        return response


@asynccontextmanager
async def watching():
    """Yield the server, and the (old, new) pairs that were heard after the first list."""
    server, changes = Server(), []
    await server.start()
    client = kube.Kube(Configuration(host=f"http://127.0.0.1:{server.port}"))
    cache = listwatch.ListWatch(client, kube.PODS, lambda *change: changes.append(change))
    task = asyncio.create_task(cache.run())
    try:
        await until(lambda: server.watched_from)
        assert cache.synced.is_set()
        assert changes == [(None, item) for item in server.pods]
        changes.clear()
        yield server, changes
    finally:
        task.cancel()
        await asyncio.wait([task])
        await client.close()
        await server.stop()


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(listwatch, "FIRST_RETRY_S", 0.005)


def test_a_watch_that_ends_resumes_from_its_bookmark_with_no_new_list():
    async def story():
        async with watching() as (server, changes):
            server.send("MODIFIED", pod("kept", 11))
            server.send("DELETED", pod("doomed", 12))
            server.send("BOOKMARK", {"metadata": {"resourceVersion": "20"}})
            server.lines.put_nowait(None)
            await until(lambda: len(server.watched_from) == 2)
            assert (server.lists, server.watched_from) == (1, ["10", "20"])
            assert changes == [(pod("kept", 1), pod("kept", 11)), (pod("doomed", 2), None)]

    asyncio.run(story())


@pytest.mark.parametrize("mishap", ["410", "half a line", "silence", "restart"])
def test_what_was_missed_is_heard_once_and_the_watch_goes_on(mishap, monkeypatch):
    patience_s = kube.WATCH_TIMEOUT_S
    if mishap == "silence":
        monkeypatch.setattr(kube, "WATCH_TIMEOUT_S", 0.3)
        monkeypatch.setattr(kube, "WATCH_GRACE_S", 0)

    async def story():
        async with watching() as (server, changes):
            monkeypatch.setattr(kube, "WATCH_TIMEOUT_S", patience_s)
            server.pods = [pod("kept", 1), pod("new", 5)]
            if mishap == "410":
                server.send("ERROR", {"code": 410, "message": "too old resource version"})
            elif mishap == "half a line":
                server.lines.put_nowait('{"type": "ADD')
                server.lines.put_nowait(None)
            elif mishap == "restart":
                await server.stop()
                await asyncio.sleep(0.05)  # for some connections to be refused
                await server.start()
            await until(lambda: server.lists > 1 and len(server.watched_from) > 1)
            assert changes == [(pod("doomed", 2), None), (None, pod("new", 5))]
            server.send("ADDED", pod("later", 11))
            await until(lambda: changes[2:] == [(None, pod("later", 11))])

    asyncio.run(story())


def test_an_object_made_again_between_two_lists_is_a_deletion_and_an_addition():
    async def story():
        async with watching() as (server, changes):
            server.pods[1] = pod("doomed", 7, uid="second")
            server.send("ERROR", {"code": 410, "message": "too old resource version"})
            await until(lambda: len(server.watched_from) == 2)
            assert changes == [(pod("doomed", 2), None), (None, server.pods[1])]

    asyncio.run(story())
