"""How a client's requests reach a runtime."""

from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from failpoints.errors import FailpointError

MAX_REPLY_BYTES = 4 * 1024 * 1024

# (method, path, body) -> (status, text). The path starts with "/"; no body is "".
# An HTTP error is returned as its status, not raised.
Transport = Callable[[str, str, str], tuple[int, str]]


def http_transport(url: str, timeout: float) -> Transport:
    """Plain HTTP, a connection for each request, ignoring any proxy in the environment."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError as error:
        raise FailpointError(f"bad URL {url!r}: {error}") from error
    if parts.scheme != "http" or not host:
        raise FailpointError(f"expected http://host:port, not {url!r}")
    prefix = parts.path.rstrip("/")

    def send(method: str, path: str, body: str) -> tuple[int, str]:
        try:
            with closing(HTTPConnection(host, port, timeout=timeout)) as connection:
                connection.request(method, prefix + path, body.encode() or None)
                with connection.getresponse() as response:
                    status, payload = response.status, response.read(MAX_REPLY_BYTES + 1)
                    missing_bytes = response.length
        except (OSError, HTTPException) as error:
            raise FailpointError(f"{method} {path}: no answer from {url}: {error}") from error
        if len(payload) > MAX_REPLY_BYTES:
            raise FailpointError(f"{method} {path}: the reply is over {MAX_REPLY_BYTES} bytes")
        if missing_bytes:
            raise FailpointError(f"{method} {path}: the reply from {url} was cut short")
        return status, payload.decode(errors="replace")

    return send
