"""One call's way to the API server and back, past the scenarios' rules."""

import asyncio
import contextlib
import time
from dataclasses import replace

import aiohttp
from aiohttp import web

from stress.observer.protocol import Call
from stress.observer.proxy import refusals, tunnel
from stress.observer.proxy.bodies import describe, request_digest
from stress.observer.proxy.rules import ActiveRule
from stress.observer.proxy.scenarios import Scenarios
from stress.observer.proxy.upstream import Upstream, end_to_end
from stress.observer.proxy.watches import EXPIRED, Stream, resumes
from stress.record.events import WRITE_VERBS

LONGEST_BODY_BYTES = 16 << 20  # the API server refuses far smaller ones itself
_ENDLESS = ("/log", "/proxy")


class Dropped(Exception):
    """The caller is to get no answer, or no more of it."""


class Exchange:
    def __init__(
        self, call: Call, request: web.BaseRequest, scenarios: Scenarios, upstream: Upstream
    ) -> None:
        self._call = call
        self._request = request
        self._scenarios = scenarios
        self._upstream = upstream
        self._began = time.monotonic()
        self._body = self._answer = b""
        self._status = self._fault = 0
        self._traps: list[ActiveRule] = []
        self._noted = False

    async def serve(self) -> web.StreamResponse:
        try:
            await self._read_body()
            return await self._pass_on()
        except web.HTTPRequestEntityTooLarge:
            self._status = 413
            return refusals.answer(413, "RequestEntityTooLarge", "Request entity too large")
        except asyncio.CancelledError:
            # A read that its caller no longer wants has not failed.
            self._noted |= self._call.verb not in WRITE_VERBS and not self._fault
            raise
        finally:
            self._note()

    async def _read_body(self) -> None:
        if self._request.body_exists:
            self._body = await self._request.clone(client_max_size=LONGEST_BODY_BYTES).read()
        if self._call.verb == "create" and not self._call.name:
            self._call.name = next((each.name for each in describe(self._body)), "")

    async def _pass_on(self) -> web.StreamResponse:
        call, scenarios, query = self._call, self._scenarios, self._request.query
        await self._wait_while_stopped()
        await self._wait_in(scenarios.due(call, "trap before"))
        await self._wait_while_stopped()  # by what was injected meanwhile
        if refusing := scenarios.due(call, "refuse"):
            refusing.hit()
            self._status, self._fault = refusing.rule.status, refusing.rule.fault
            return refusals.refusal(call, self._status)
        if "Upgrade" in self._request.headers:
            return await self._upgrade()
        if call.verb == "watch" and resumes(query) and scenarios.has_expired(call, query):
            self._noted = True  # its status is 200, as the API server's would be
            return web.Response(body=f"{EXPIRED}\n".encode(), content_type="application/json")
        older = await self._older_list()
        return await self._forward() if older is None else older

    async def _forward(self) -> web.StreamResponse:
        call, request = self._call, self._request
        async with await self._upstream.send(request, request.rel_url, self._body) as source:
            headers = end_to_end(source.headers)
            if source.status == 200 and (call.verb == "watch" or call.kind.endswith(_ENDLESS)):
                self._answered(source.status)
                self._note()
                return await self._stream(source, web.StreamResponse(headers=headers))
            self._answer = await source.read()
        # Before this call is counted, or a trap would spring on the last one that it is to skip.
        trap = self._scenarios.due(call, "trap after") if source.status < 400 else None
        self._answered(source.status)
        await self._wait_in(trap)
        return web.Response(status=source.status, headers=headers, body=self._answer)

    async def _older_list(self) -> web.Response | None:
        """Only a list that asks for any version may be stale."""
        url = self._request.rel_url
        if self._call.verb != "list" or url.query.get("resourceVersion") != "0":
            return None
        if not (active := self._scenarios.due(self._call, "older view")):
            return None
        # An API server's cache takes no notice of the limit either.
        older = url.without_query_params("limit").update_query(
            resourceVersion=active.rule.version, resourceVersionMatch="Exact"
        )
        async with await self._upstream.send(self._request, older, self._body) as source:
            if source.status != 200:  # that version has been compacted
                active.state.status = source.status
                return None
            body = await source.read()
        active.hit()
        self._answered(source.status)
        return web.Response(headers=end_to_end(source.headers), body=body)

    async def _stream(
        self, source: aiohttp.ClientResponse, reply: web.StreamResponse
    ) -> web.StreamResponse:
        await reply.prepare(self._request)
        stream = Stream(self._call, self._request.query, source, reply, self._scenarios.holds)
        self._scenarios.streams.add(stream)
        try:
            await stream.relay()
        finally:
            self._scenarios.streams.discard(stream)
        return reply

    async def _upgrade(self) -> web.Response:
        reader, writer = await self._upstream.connect()
        with contextlib.closing(writer):
            head = await tunnel.ask(self._request, self._body, reader, writer)
            self._answered(int(head.split()[1]))
            if self._status != 101:
                return await tunnel.refusal(self._status, head, reader)
            self._note()
            await tunnel.relay(self._request, head, reader, writer)
        raise Dropped

    def _answered(self, status: int) -> None:
        self._status = status
        if status < 400:
            for rules in self._scenarios:
                rules.count_success(self._call)
            if self._call.verb in ("list", "watch"):
                self._scenarios.renew(self._call, self._request.query)

    async def _wait_while_stopped(self) -> None:
        while stop := self._scenarios.stopping(self._call):
            if stop.rule.does == "cut off":
                stop.hit()
            await self._wait_for_removal(stop)

    async def _wait_in(self, trap: ActiveRule | None) -> None:
        if trap:
            content = "".join(each.content for each in describe(self._answer or self._body))
            trap.state.caught = replace(
                self._call, content=content, request=request_digest(self._body)
            )
            trap.hit()
            self._traps.append(trap)
            await self._wait_for_removal(trap)

    async def _wait_for_removal(self, active: ActiveRule) -> None:
        earlier, self._fault = self._fault, active.rule.fault
        await active.removed.wait()
        if active.drops:
            raise Dropped
        self._fault = earlier

    def _note(self) -> None:
        for trap in self._traps:
            trap.state.status = self._status
            # The change made while it waited caused that. A trap for a crash makes none.
            if self._status == 409 and not trap.rule.stops_caller:
                self._fault = trap.rule.fault
            trap.ended.set()
        if not self._noted:
            self._noted = True
            for rules in self._scenarios.concerned_by(self._call):
                rules.log.note(self._call, self._began, self._status, self._fault, self._answer)
