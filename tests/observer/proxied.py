"""The real proxy between a client and a stand-in API server, all over TLS on loopback."""

import asyncio
import base64
import contextlib
import functools
import inspect
import json
import ssl
import time
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from yarl import URL

from stress.certificates import issue
from stress.cluster.proxying import files_for
from stress.observer.protocol import API_SERVER_CA, PROXY_CERTIFICATE, Rule, Watch
from stress.observer.proxy.log import CallLog
from stress.observer.proxy.rules import Rules
from stress.observer.proxy.server import Proxy
from stress.observer.recorder import Recorder
from stress.record.events import ApiCall, Expectation
from stress.scenario.api_calls import parse_calls

HOST = "127.0.0.1"
ACCOUNT = "system:serviceaccount:system:operator"
PODS = "/api/v1/namespaces/ns-1/pods"
PROTOBUF = "application/vnd.kubernetes.protobuf"
PATIENCE_S = 30  # only a test that fails waits this long


def token(pod="operator-a", account=ACCOUNT):
    claims = {"sub": account, "kubernetes.io": {"pod": {"name": pod}}}
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"Bearer header.{payload}.signature"


def named(name, **metadata):
    return {"kind": "Pod", "metadata": {"name": name, **metadata}}


def message(*fields):
    """Protobuf, from pairs of a number and a text or a message."""
    encoded = b""
    for number, value in fields:
        data = value.encode() if isinstance(value, str) else value
        encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def envelope(kind, raw):
    return b"k8s\x00" + message((1, message((1, "v1"), (2, kind))), (2, raw), (3, ""), (4, ""))


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.002)


class KeptEvents(Recorder):
    def __init__(self):
        super().__init__(writer=None)
        self.events = []

    def emit(self, event):
        super().emit(event)  # which must be able to encode it
        self.events.append(event)


class Scenario:
    """It has the clusters `a` and `b`, whose resources have the uids `uid-a` and `uid-b`."""

    def __init__(self, proxy, namespace):
        self._proxy = proxy
        self.recorder = KeptEvents()
        watches = [
            (Watch(cluster=name, labels={"app": name}, api_version="", plural=""), f"uid-{name}")
            for name in "ab"
        ]
        log = CallLog(self.recorder, namespace, lambda: watches)
        self.rules = Rules(namespace, log, lambda address: address == HOST)
        proxy.join(self.rules)

    def add(self, does, calls, **options):
        number = self.rules.add(Rule(does, parse_calls(calls), **options))
        return self.rules.active[number]

    async def remove(self, active, drop=False):
        (number,) = (key for key, each in self.rules.active.items() if each is active)
        await self._proxy.remove(self.rules, number, drop)

    def calls(self, *fields):
        calls = [each for each in self.recorder.events if isinstance(each, ApiCall)]
        return [tuple(getattr(call, name) for name in fields) for call in calls]

    def take_troubles(self):
        troubles = [each for each in self.recorder.events if isinstance(each, Expectation)]
        self.recorder.events = [each for each in self.recorder.events if each not in troubles]
        return troubles


@dataclass
class Feed:
    """The API server's end of a watch or a log."""

    reply: web.StreamResponse
    finish: asyncio.Event
    closed: bool = False


class ApiServer:
    """It echoes a call's body, unless `answer` is replaced. Watches and logs get a `Feed`."""

    def __init__(self):
        self.seen = []
        self.feeds = []
        self.answer = self.echo
        limits = {"max_line_size": 1 << 20, "max_field_size": 1 << 20, "auto_decompress": False}
        http = web.Server(self._handle, handler_cancellation=True, access_log=None, **limits)
        self.runner = web.ServerRunner(http, shutdown_timeout=0.01)

    async def _handle(self, request):
        request = request.clone(client_max_size=0)
        self.seen.append(request)
        await request.read()
        return await self.answer(request)

    async def echo(self, request):
        if "watch" not in request.query and "follow" not in request.query:
            return web.Response(body=await request.read(), content_type=request.content_type)
        self.feeds.append(feed := Feed(web.StreamResponse(), asyncio.Event()))
        try:
            await feed.reply.prepare(request)
            await feed.finish.wait()
        finally:
            feed.closed = True
        return feed.reply

    def always(self, body=b"", status=200, headers=None):
        async def answer(request):
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            return web.Response(body=data, status=status, headers=headers)

        self.answer = answer


class Proxied:
    async def start(self, folder):
        ca = issue("cluster", None)
        for name, text in files_for(HOST, ca, ca.certificate_pem()).items():
            (folder / name).write_text(text)
        self.folder, self.api = folder, ApiServer()
        self.server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_tls.load_cert_chain(folder / PROXY_CERTIFICATE)
        self.tls = ssl.create_default_context(cafile=folder / API_SERVER_CA)
        await self.api.runner.setup()
        await web.TCPSite(self.api.runner, HOST, 0, ssl_context=self.server_tls).start()
        self.client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self.tls), cookie_jar=aiohttp.DummyCookieJar()
        )
        self.client._retry_connection = False  # a dropped call must be seen as one
        self.proxy = None
        await self.aim_at(self.api.runner.addresses[0][1])

    async def aim_at(self, port, ca=API_SERVER_CA):
        if self.proxy:
            await self.proxy.close()
        self.proxy = Proxy(ACCOUNT, f"https://{HOST}:{port}", self.folder / ca)
        self.port = await self.proxy.listen(HOST, 0, self.folder / PROXY_CERTIFICATE)
        self.scenario = Scenario(self.proxy, "ns-1")

    async def close(self):
        await self.client.close()
        await self.proxy.close()
        await self.api.runner.cleanup()

    def url(self, path):
        return URL(f"https://{HOST}:{self.port}{path}", encoded=True)

    async def open(self, method, path, pod="operator-a", headers=None, **options):
        headers = {"Authorization": token(pod), **(headers or {})}
        return await self.client.request(method, self.url(path), headers=headers, **options)

    async def call(self, method, path, **options):
        """The status, or None if there was no answer."""
        with contextlib.suppress(aiohttp.ClientConnectionError):
            reply = await self.open(method, path, **options)
            await reply.read()
            return reply.status
        return None

    def begin(self, method, path, **options):
        return asyncio.create_task(self.call(method, path, **options))

    async def watch(self, query="resourceVersion=5", path=PODS, **options):
        reply = await self.open("GET", f"{path}?watch=true&{query}", **options)
        return reply, self.api.feeds[-1]

    async def send(self, feed, data):
        """Return once the proxy has read it, so that the next is a chunk of its own."""
        sources = [stream._source.content for stream in self.proxy._scenarios.streams]
        before = sum(source.total_bytes for source in sources)
        await feed.reply.write(data)
        await until(lambda: sum(source.total_bytes for source in sources) >= before + len(data))
        await asyncio.sleep(0)

    async def has_nothing(self, reply):
        """A call there and back takes longer than anything that was sent before it."""
        await self.call("GET", "/version", pod="bystander")
        return reply.content.read_nowait() == b""


def through_proxy(test):
    """Runs an async test of `it`, and fails it on unexpected trouble or a task left behind."""

    def run(tmp_path, **options):
        async def main():
            errors = []
            asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
            await (it := Proxied()).start(tmp_path)
            try:
                async with asyncio.timeout(PATIENCE_S):
                    await test(it, **options)
            finally:
                await it.close()
            assert it.scenario.take_troubles() == []
            deadline = time.monotonic() + PATIENCE_S
            await until(lambda: len(asyncio.all_tasks()) == 1 or time.monotonic() > deadline)
            assert (len(asyncio.all_tasks()), errors) == (1, [])

        asyncio.run(main())

    first, *others = inspect.signature(test).parameters.values()
    functools.update_wrapper(run, test)
    del run.__wrapped__
    run.__signature__ = inspect.Signature([first.replace(name="tmp_path"), *others])
    return run
