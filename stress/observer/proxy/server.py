"""Takes the operator's calls, and nobody else's."""

import logging
import ssl
from pathlib import Path

from aiohttp import web

from stress.observer.protocol import Call
from stress.observer.proxy import refusals
from stress.observer.proxy.calls import bearer_of, parse_call
from stress.observer.proxy.exchange import Dropped, Exchange
from stress.observer.proxy.rules import ActiveRule, Rules
from stress.observer.proxy.scenarios import Scenarios
from stress.observer.proxy.upstream import LONGEST_LINE_BYTES, Upstream, is_away

log = logging.getLogger(__name__)


def _without_error(record: logging.LogRecord) -> bool:
    """An error's words may quote a header, and so a token."""
    record.exc_info = None
    return True


log.addFilter(_without_error)


class Proxy:
    """It has no credentials of its own, so a call can do no more than its token allows."""

    def __init__(self, account: str, server: str, server_ca: Path) -> None:
        self.has_served = False
        self._account = account
        self._upstream = Upstream(server, server_ca)
        self._scenarios = Scenarios()
        http = web.Server(
            self._handle,
            handler_cancellation=True,
            logger=log,
            access_log=None,
            auto_decompress=False,
            max_line_size=LONGEST_LINE_BYTES,
            max_field_size=LONGEST_LINE_BYTES,
        )
        self._runner = web.ServerRunner(http, shutdown_timeout=0.1)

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
        self._scenarios.join(rules)

    async def leave(self, rules: Rules) -> None:
        await self._scenarios.leave(rules)

    async def remove(self, rules: Rules, number: int, drop: bool) -> ActiveRule:
        """With `drop`, what the rule has kept back is lost, and a watch can't be resumed."""
        return await self._scenarios.remove(rules, number, drop)

    def yet_to_list(self) -> list[Call]:
        """The watches that were broken, and whose clients have not listed again."""
        return self._scenarios.yet_to_list()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        account, pod = bearer_of(request.headers.get("Authorization", ""))
        if account != self._account:
            return self._turn_away(request)
        self.has_served = True
        try:
            call = parse_call(request.method, request.path, request.query, pod)
            return await Exchange(call, request, self._scenarios, self._upstream).serve()
        except Dropped:
            pass
        except Exception as error:
            if not is_away(error):  # an API server that is away gives no answer either
                self._report(error)
        if request.transport:
            request.transport.abort()
        return web.Response()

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
