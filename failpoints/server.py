"""Serves the protocol over HTTP from daemon threads, so a stuck event loop can still be asked."""

import re
import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from failpoints.crash import replying
from failpoints.errors import FailpointError
from failpoints.protocol import METHODS, answer
from failpoints.registry import Registry

MAX_BODY_BYTES = 64 * 1024
IDLE_SECONDS = 10

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[^:]*)):(?P<port>[0-9]{1,5})")
_CHUNK_HEADER = re.compile(rb"([0-9a-fA-F]{1,8})(?:;.*)?\r\n")
_MAX_CHUNK_HEADER_BYTES = 256


# Not `HTTPServer`, whose reverse look-up of its own name can stall a pod's start.
class Server(socketserver.ThreadingTCPServer):
    """Binds `host:port` at once. An empty host means every interface."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, registry: Registry, address: str) -> None:
        parts = _ADDRESS.fullmatch(address)
        if not parts or int(parts["port"]) > 65535:
            raise FailpointError(f"expected host:port, not {address!r}")
        self.registry = registry
        host = parts["ipv6"] or parts["host"]
        if parts["ipv6"] or (not host and socket.has_dualstack_ipv6()):
            self.address_family = socket.AF_INET6
        try:
            super().__init__((host, int(parts["port"])), _Handler)
        except OSError as error:
            raise FailpointError(f"cannot listen on {address}: {error}") from error

    def server_bind(self) -> None:
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()

    def serve_in_background(self) -> None:
        threading.Thread(target=self.serve_forever, name="failpoints", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = IDLE_SECONDS
    disable_nagle_algorithm = True

    def __getattr__(self, name: str) -> Callable[[], None]:
        # The base class answers 501 where it finds no do_METHOD; the protocol wants 405.
        if name.startswith("do_"):
            return self._serve
        raise AttributeError(name)

    def handle(self) -> None:
        with suppress(ConnectionError):  # a caller that hangs up is not the program's problem
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Stay out of the program's log: counts are polled many times a second."""

    def _serve(self) -> None:
        try:
            body = self._read_body().decode()
        except (FailpointError, UnicodeDecodeError) as error:
            self._reply(HTTPStatus.BAD_REQUEST, f"{error}\n")
            return
        with replying:
            self._reply(*answer(self.server.registry, self.command, self.path, body))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            return self._read_chunks()
        length = self.headers.get("Content-Length", "0").strip()
        if not re.fullmatch(r"[0-9]{1,18}", length):
            raise FailpointError(f"bad Content-Length {length!r}")
        return self._read_exactly(int(length), room=MAX_BODY_BYTES)

    def _read_chunks(self) -> bytes:
        body = bytearray()
        while header := _CHUNK_HEADER.fullmatch(self.rfile.readline(_MAX_CHUNK_HEADER_BYTES)):
            size = int(header[1], 16)
            body += self._read_exactly(size, room=MAX_BODY_BYTES - len(body))
            if self.rfile.read(2) != b"\r\n":
                break
            if size == 0:
                return bytes(body)
        raise FailpointError("bad chunked body")

    def _read_exactly(self, size: int, room: int) -> bytes:
        if size > room:
            raise FailpointError(f"the body is larger than {MAX_BODY_BYTES} bytes")
        data = self.rfile.read(size)
        if len(data) < size:  # a prefix of valid terms may be valid, and mean something else
            raise FailpointError("the body was cut short")
        return data

    def _reply(self, status: int, text: str) -> None:
        payload = text.encode()
        self.send_response(status)
        self.send_header("Connection", "close")
        if status == HTTPStatus.METHOD_NOT_ALLOWED:
            self.send_header("Allow", ", ".join(METHODS))
        if status != HTTPStatus.NO_CONTENT:
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        if payload and self.command != "HEAD":
            self.wfile.write(payload)
