"""Forwards the operator's calls with its own token, and applies the scenarios' rules to them."""

import asyncio
import logging
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from stress.observer.protocol import Call
from stress.observer.proxy import refusals
from stress.observer.proxy.bodies import describe
from stress.observer.proxy.calls import bearer_of, parse_call
from stress.observer.proxy.rules import ActiveRule, Rules
from stress.observer.proxy.tunnel import tunnel
from stress.observer.proxy.watches import EXPIRED, Stream, Subject, resumes, subject_of
from stress.record.events import WRITE_VERBS

log = logging.getLogger(__name__)

LONGEST_BODY_BYTES = 16 << 20  # the API server refuses far smaller ones itself
# Without Accept-Encoding no answer is compressed, so each can be read as it passes.
_PER_HOP = (
    "Connection",
    "Content-Length",
    "Transfer-Encoding",
    "Expect",
    "Accept-Encoding",
    "Host",
)
_ENDLESS = ("/log", "/proxy")


class _Dropped(Exception):
    """The caller is to get no answer."""


@dataclass(slots=True)
class _Exchange:
    call: Call
    request: web.BaseRequest
    body: bytes
    began: float = field(default_factory=time.monotonic)
    status: int = 0
    fault: int = 0
    answer: bytes = b""
    traps: list[ActiveRule] = field(default_factory=list)
    noted: bool = False


class Proxy:
    """It has no credentials of its own, so a call can do no more than its token allows."""

    def __init__(self, account: str, server: str, server_ca: Path) -> None:
        self.has_served = False
        self._account = account
        self._server = server
        self._tls = ssl.create_default_context(cafile=server_ca)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as in `clients.kube`
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
        )
        self._runner = web.ServerRunner(
            web.Server(self._handle, access_log=None, handler_cancellation=True),
            shutdown_timeout=0.1,
        )
        self._scenarios: list[Rules] = []
        self._namespaces: set[str] = set()  # of past scenarios too
        self._streams: set[Stream] = set()
        self._expired: set[Subject] = set()

    async def listen(self, host: str, port: int, certificate: Path) -> int:
        """`certificate` holds its key too. Return the port."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
        await self._runner.setup()
        await web.TCPSite(self._runner, host or None, port, ssl_context=tls).start()
        return int(self._runner.addresses[0][1])

    async def close(self) -> None:
        await self._runner.cleanup()
        await self._upstream.close()

    def join(self, rules: Rules) -> None:
        self._scenarios.append(rules)
        self._namespaces.add(rules.namespace)

    async def leave(self, rules: Rules) -> None:
        for number in list(rules.active):
            await self.remove(rules, number, drop=False)
        if rules in self._scenarios:
            self._scenarios.remove(rules)

    async def remove(self, rules: Rules, number: int, drop: bool) -> ActiveRule:
        """With `drop`, what the rule has kept back is lost, and a watch can't be resumed."""
        rule = rules.active[number]
        held = [s for s in self._streams if any(each is rule for each, _ in self._holds(s.call))]
        rules.remove(number, drop)
        rule.state.watches = len(held)
        for stream in held:
            if drop and rule.rule.does == "hold":
                self._expired.add(stream.subject)
            if drop:
                stream.end()
        for stream in held:
            await stream.flush()
        return rule

    def yet_to_list(self) -> list[Call]:
        """The watches that were broken, and whose clients have not listed again."""
        return [Call(verb="watch", by=each[0], kind=each[1]) for each in self._expired]

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        account, pod = bearer_of(request.headers.get("Authorization", ""))
        if account != self._account:
            return self._turn_away(request)
        self.has_served = True
        call = parse_call(request.method, request.path, request.query, pod)
        body = b""
        if request.body_exists:
            body = await request.clone(client_max_size=LONGEST_BODY_BYTES).read()
        if call.verb == "create" and not call.name:
            call.name = next((each.name for each in describe(body)), "")
        exchange = _Exchange(call, request, body)
        try:
            return await self._serve(exchange)
        except asyncio.CancelledError:
            # A read that its caller no longer wants has not failed.
            exchange.noted |= call.verb not in WRITE_VERBS and not exchange.fault
            raise
        except ssl.SSLCertVerificationError as error:
            self._report(error)
        except (_Dropped, aiohttp.ClientError, OSError, asyncio.IncompleteReadError):
            pass  # an API server that is away gives no answer either
        except Exception as error:
            self._report(error)
        finally:
            self._note(exchange)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _serve(self, exchange: _Exchange) -> web.StreamResponse:
        call = exchange.call
        await self._wait_while_stopped(exchange)
        await self._wait_in(self._due(call, "trap before"), exchange)
        await self._wait_while_stopped(exchange)  # by what was injected meanwhile
        if refusing := self._due(call, "refuse"):
            refusing.hit()
            exchange.status, exchange.fault = refusing.rule.status, refusing.rule.fault
            return refusals.refusal(call, exchange.status)
        if "Upgrade" in exchange.request.headers:
            exchange.status = await tunnel(
                exchange.request, exchange.body, URL(self._server), self._tls
            )
            raise _Dropped
        if call.verb in ("list", "watch") and self._expired:
            subject = subject_of(call, exchange.request.query)
            if call.verb == "watch" and resumes(exchange.request.query):
                if subject in self._expired:
                    exchange.noted = True  # its status is 200, as the API server's would be
                    return web.Response(text=f"{EXPIRED}\n", content_type="application/json")
            else:
                self._expired.discard(subject)
        return await self._older_list(exchange) or await self._forward(exchange)

    async def _forward(self, exchange: _Exchange) -> web.StreamResponse:
        call = exchange.call
        async with await self._send(exchange, exchange.request.raw_path) as source:
            headers = _end_to_end(source.headers)
            if source.status == 200 and (call.verb == "watch" or call.kind.endswith(_ENDLESS)):
                exchange.status = source.status
                self._note(exchange)
                return await self._stream(exchange, source, web.StreamResponse(headers=headers))
            exchange.answer = await source.read()
        exchange.status = source.status
        if source.status < 400:
            trap = self._due(call, "trap after")
            for rules in self._scenarios:
                rules.count_success(call)
            await self._wait_in(trap, exchange)
        return web.Response(status=source.status, headers=headers, body=exchange.answer)

    async def _older_list(self, exchange: _Exchange) -> web.Response | None:
        """Only a list that asks for any version may be stale."""
        url = exchange.request.rel_url
        if exchange.call.verb != "list" or url.query.get("resourceVersion") != "0":
            return None
        if not (active := self._due(exchange.call, "older view")):
            return None
        # An API server's cache takes no notice of the limit either.
        older = url.without_query_params("limit").update_query(
            resourceVersion=active.rule.version, resourceVersionMatch="Exact"
        )
        async with await self._send(exchange, str(older)) as source:
            if source.status != 200:  # that version has been compacted
                return None
            active.hit()
            exchange.status = source.status
            return web.Response(headers=_end_to_end(source.headers), body=await source.read())

    async def _send(self, exchange: _Exchange, target: str) -> aiohttp.ClientResponse:
        request = exchange.request
        return await self._upstream.request(
            request.method,
            URL(self._server + target, encoded=True),
            headers=_end_to_end(request.headers),
            data=exchange.body or None,
            allow_redirects=False,
        )

    async def _stream(
        self, exchange: _Exchange, source: aiohttp.ClientResponse, reply: web.StreamResponse
    ) -> web.StreamResponse:
        await reply.prepare(exchange.request)
        stream = Stream(exchange.call, exchange.request.query, source, reply, self._holds)
        self._streams.add(stream)
        try:
            await stream.relay()
        finally:
            self._streams.discard(stream)
        return reply

    async def _wait_while_stopped(self, exchange: _Exchange) -> None:
        while stop := next((a for a in self._all_rules() if a.stops(exchange.call)), None):
            if stop.rule.does == "cut off":
                stop.hit()
            await self._wait_for_removal(stop, exchange)

    async def _wait_in(self, trap: ActiveRule | None, exchange: _Exchange) -> None:
        if trap:
            content = "".join(each.content for each in describe(exchange.answer or exchange.body))
            trap.state.caught = replace(exchange.call, content=content)
            trap.hit()
            exchange.traps.append(trap)
            await self._wait_for_removal(trap, exchange)

    async def _wait_for_removal(self, active: ActiveRule, exchange: _Exchange) -> None:
        earlier, exchange.fault = exchange.fault, active.rule.fault
        await active.removed.wait()
        if active.drops:
            raise _Dropped
        exchange.fault = earlier

    def _due(self, call: Call, does: str) -> ActiveRule | None:
        return next((a for rules in self._scenarios for a in rules.matching(call, does)), None)

    def _all_rules(self) -> list[ActiveRule]:
        return [active for rules in self._scenarios for active in rules.active.values()]

    def _holds(self, call: Call) -> Iterator[tuple[ActiveRule, str]]:
        for rules in self._scenarios:
            for active in rules.matching(call, "hold", "older view"):
                if call.verb == "watch" and (active.state.hits or active.rule.does == "hold"):
                    yield active, rules.namespace
            for active in rules.active.values():
                if active.rule.does == "cut off" and active.stops(call):
                    yield active, rules.namespace

    def _note(self, exchange: _Exchange) -> None:
        call = exchange.call
        for trap in exchange.traps:
            trap.state.status = exchange.status
            if exchange.status == 409:  # of the change that was made while it waited
                exchange.fault = trap.rule.fault
            trap.ended.set()
        if exchange.noted:
            return
        exchange.noted = True
        for rules in self._scenarios:
            if call.namespace == rules.namespace or call.namespace not in self._namespaces:
                rules.log.note(
                    call, exchange.began, exchange.status, exchange.fault, exchange.answer
                )

    def _turn_away(self, request: web.BaseRequest) -> web.Response:
        for rules in self._scenarios:
            if rules.is_operator(request.remote or ""):
                rules.log.trouble(
                    "the API proxy turned away a call that the operator made without its own "
                    "account's token: run with --stress-no-proxy"
                )
        return refusals.answer(403, "Forbidden", "this proxy serves only the operator under test")

    def _report(self, error: Exception) -> None:
        """The error's words stay out of the record and the log, since they may quote a header."""
        detail = f"the API proxy failed to pass a call on: {type(error).__name__}"
        log.error(detail)
        for rules in self._scenarios:
            rules.log.trouble(detail)


def _end_to_end(headers: CIMultiDictProxy[str]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in _PER_HOP:
        kept.popall(name, None)
    return kept
