"""The proxy's connections to the API server."""

import asyncio
import errno
import ssl
from pathlib import Path

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

LONGEST_LINE_BYTES = 1 << 20  # as the API server allows: an exec has its whole script in its URL
# Without Accept-Encoding no answer is compressed, so each can be read as it passes.
_PER_HOP = (
    "Connection",
    "Content-Length",
    "Transfer-Encoding",
    "Expect",
    "Accept-Encoding",
    "Host",
)
_LOST = (aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, asyncio.IncompleteReadError)
_OWN_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS)


class Upstream:
    def __init__(self, server: str, ca: Path) -> None:
        self._server = server
        self._tls = ssl.create_default_context(cafile=ca)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as in `clients.kube`
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_field_size=LONGEST_LINE_BYTES,
        )

    async def send(self, request: web.BaseRequest, url: URL, body: bytes) -> aiohttp.ClientResponse:
        return await self._session.request(
            request.method,
            URL(self._server + url.raw_path_qs, encoded=True),
            headers=end_to_end(request.headers),
            data=body or None,
            allow_redirects=False,
            middlewares=(_only_once,) if request.method in ("PUT", "DELETE") else None,
        )

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        server = URL(self._server)
        return await asyncio.open_connection(server.host, server.port, ssl=self._tls)

    async def close(self) -> None:
        await self._session.close()


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    kept = CIMultiDict(headers)
    for name in _PER_HOP:
        kept.popall(name, None)
    return kept


def is_away(error: BaseException) -> bool:
    """Whether the other end has gone, and the proxy is not to blame."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return False
    if isinstance(error, OSError):
        return error.errno not in _OWN_SHORTAGES
    return isinstance(error, _LOST)


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send it again after a lost answer, though it may have taken effect."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if is_away(error):
            raise aiohttp.ClientConnectionError from error
        raise
