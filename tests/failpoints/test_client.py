"""The client when things go wrong. The conformance test covers its ordinary use."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from failpoints import Client, FailpointError, environment
from failpoints.protocol import answer
from failpoints.registry import Registry
from failpoints.transport import MAX_REPLY_BYTES


@pytest.fixture
def registry() -> Registry:
    registry = Registry()
    registry.declare("alpha")
    return registry


def test_armed_disarms_when_the_block_fails(registry: Registry) -> None:
    client = Client(partial(answer, registry))
    with pytest.raises(KeyboardInterrupt), client.armed("alpha", "return"):
        raise KeyboardInterrupt
    assert client.terms("alpha") is None


def test_armed_accepts_that_a_restart_disarmed_the_site(registry: Registry) -> None:
    client = Client(partial(answer, registry))
    with client.armed("alpha", "return"):
        registry.find("alpha").arming = None
    assert client.terms("alpha") is None


def test_armed_disarms_when_the_reply_to_arming_is_lost(registry: Registry) -> None:
    def lossy(method: str, path: str, body: str) -> tuple[int, str]:
        reply = answer(registry, method, path, body)
        if method == "PUT":
            raise TimeoutError
        return reply

    with pytest.raises(TimeoutError), Client(lossy).armed("alpha", "return"):
        pytest.fail("the block ran")
    assert registry.find("alpha").hit() is None


def test_a_failure_to_disarm_is_reported_but_hides_nothing() -> None:
    client = Client(lambda method, path, body: (204, "") if method == "PUT" else (503, "gone"))
    with pytest.raises(FailpointError, match="503 gone"), client.armed("alpha", "off"):
        pass
    with pytest.raises(KeyError) as failure, client.armed("alpha", "off"):
        raise KeyError
    assert "could not be disarmed" in failure.value.__notes__[0]


@pytest.mark.parametrize(("name", "terms"), [("a/b", "off"), ("failpoints", "off"), ("a", "1*")])
def test_bad_input_is_never_sent(name: str, terms: str) -> None:
    client = Client(lambda method, path, body: pytest.fail(f"sent {method} {path}"))
    with pytest.raises(FailpointError):
        client.arm(name, terms)
    with pytest.raises(FailpointError):
        client.arm_many({name: terms})


def test_another_kind_of_server_is_not_taken_for_a_runtime() -> None:
    client = Client(lambda method, path, body: (200, '<html lang="en">'))
    with pytest.raises(FailpointError, match="not a list"):
        client.sites()
    with pytest.raises(FailpointError, match="not a count"):
        client.count("alpha")


def test_environment() -> None:
    assert environment({}) == ""
    assert environment({"a": 'sleep("1h")', "b": "1*panic"}) == 'a=sleep("1h");b=1*panic'
    for terms in ['return("x;y")', 'return("x=y")']:
        with pytest.raises(FailpointError, match="cannot hold"):
            environment({"a": terms})


@pytest.mark.parametrize("url", ["127.0.0.1:1", "https://127.0.0.1", "http://", "http://[::1]:x"])
def test_a_bad_url_is_refused(url: str) -> None:
    with pytest.raises(FailpointError, match=r"URL|host:port"):
        Client.at(url)


def test_a_silent_runtime_times_out() -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client.at(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        with pytest.raises(FailpointError, match="no answer") as failure:
            client.sites()
    assert failure.value.status is None


@contextmanager
def replying_once(reply: bytes) -> Iterator[Client]:
    def serve() -> None:
        connection, _ = listener.accept()
        with connection, suppress(ConnectionError):
            connection.recv(4096)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(10)
        pool.submit(serve)
        yield Client.at(f"http://127.0.0.1:{listener.getsockname()[1]}")


@pytest.mark.parametrize(
    ("promised", "sent", "complaint"),
    [(2, 1, "cut short"), (MAX_REPLY_BYTES + 1, MAX_REPLY_BYTES + 1, "is over")],
)
def test_a_reply_of_the_wrong_size_is_refused(promised: int, sent: int, complaint: str) -> None:
    reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (promised, b"1" * sent)
    with replying_once(reply) as client, pytest.raises(FailpointError, match=complaint):
        client.count("alpha")
