"""The HTTP server's framing and limits."""

import socket
import threading
from collections.abc import Iterator

import pytest

from failpoints import Client, FailpointError
from failpoints.registry import Registry
from failpoints.server import MAX_BODY_BYTES, Server

CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture
def port() -> Iterator[int]:
    registry = Registry()
    registry.declare("alpha")
    with Server(registry, "127.0.0.1:0") as server:
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def client(port: int) -> Client:
    return Client.at(f"http://127.0.0.1:{port}")


def put(port: int, path: str, headers_and_body: bytes) -> str:
    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.sendall(f"PUT {path} HTTP/1.1\r\n".encode() + headers_and_body)
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile() as reply:
            return reply.read()


def test_a_chunked_body_is_read(port: int, client: Client) -> None:
    assert " 204 " in put(port, "/alpha", CHUNKED + b"3\r\nret\r\n6\r\nurn(4)\r\n0\r\n\r\n")
    assert client.terms("alpha") == "return(4)"


def test_a_body_at_the_limit_is_read(port: int, client: Client) -> None:
    body = b"alpha=off".ljust(MAX_BODY_BYTES, b";")
    assert " 204 " in put(port, "/failpoints", b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
    assert client.terms("alpha") == "off"


@pytest.mark.parametrize(
    ("headers_and_body", "complaint"),
    [
        (b"Content-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1), "larger than"),
        (CHUNKED + b"3\r\noff\r\n%x\r\n" % (MAX_BODY_BYTES - 2), "larger than"),
        (CHUNKED + b"3\r\noff\r\n", "bad chunked body"),
        (b"Content-Length: -1\r\n\r\n", "bad Content-Length"),
        (b"Content-Length: 9\r\n\r\nreturn", "cut short"),
        (b"Content-Length: 1\r\n\r\n\xff", "utf-8' codec"),
    ],
)
def test_a_bad_body_arms_nothing(
    port: int, client: Client, headers_and_body: bytes, complaint: str
) -> None:
    reply = put(port, "/alpha", headers_and_body)
    assert reply.startswith("HTTP/1.1 400 ")
    assert complaint in reply
    assert client.terms("alpha") is None


def test_a_stalled_caller_holds_up_nobody(port: int, client: Client) -> None:
    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"PUT /alpha HTTP/1.1\r\nContent-Length: 3\r\n\r\no")
        assert client.sites() == {"alpha": ""}


def test_a_refused_batch_arms_nothing(client: Client) -> None:
    with pytest.raises(FailpointError, match="unknown"):
        client.arm_many({"alpha": "off", "unknown": "off"})
    assert client.sites() == {"alpha": ""}


@pytest.mark.parametrize("address", ["localhost", "127.0.0.1:", "127.0.0.1:65536", "::1:80"])
def test_a_bad_address_is_refused(address: str) -> None:
    with pytest.raises(FailpointError, match="host:port"):
        Server(Registry(), address)
