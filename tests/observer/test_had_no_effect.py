"""Which errors prove that a write did not happen. A wrong yes would blame a sound cluster."""

import asyncio

import pytest

from stress.clients.etcd import Etcd, EtcdError
from tests.observer.real_etcd import PATIENCE_S, wait_for


@pytest.fixture
def connect(run):
    clients = []

    async def make(address):
        clients.append(Etcd(address))
        return clients[-1]

    yield lambda address: run(make(address))
    for client in clients:
        run(client.close())


async def error_of(call):
    try:
        await call
    except EtcdError as error:
        return error
    return None


def warm_up(run, client):
    """On a busy machine the first attempts to connect may time out."""
    wait_for(lambda: run(error_of(client.status())) is None)


def test_a_refused_connection_had_no_effect(etcd, run, connect):
    (server,) = etcd.start(1)
    server.kill()

    error = run(error_of(connect(server.address).put("key", "value", PATIENCE_S)))

    assert error.had_no_effect
    server.start()
    assert etcd.contents() == {}


def test_a_write_to_a_learner_had_no_effect(etcd, run, connect):
    etcd.start(1)
    learner = etcd.add_learner()
    learner.start()
    client = connect(learner.address)
    warm_up(run, client)

    error = run(error_of(client.put("key", "value", PATIENCE_S)))

    assert "learner" in error.detail
    assert error.had_no_effect
    assert etcd.contents() == {}


@pytest.mark.parametrize(
    ("code", "detail", "no_effect"),
    [
        ("UNAVAILABLE", "etcdserver: rpc not supported for learner", True),  # up to 3.5
        ("FAILED_PRECONDITION", "etcdserver: rpc not supported for learner", True),  # from 3.6
        # Of one timeout, either the client or etcd may be the first to speak.
        ("DEADLINE_EXCEEDED", "Deadline Exceeded", False),
        ("UNAVAILABLE", "etcdserver: request timed out", False),
        ("UNAVAILABLE", "etcdserver: leader changed", False),
    ],
)
def test_the_words_of_each_release_are_understood(code, detail, no_effect):
    assert EtcdError(code, detail).had_no_effect is no_effect


def test_a_write_that_timed_out_may_land_later(etcd, run, connect):
    servers = etcd.start(2)
    errors = []

    def time_out_and_land():
        """The leader logs the write, unless it has just stepped down: then try again."""
        leader, key = etcd.leader(), f"key {len(errors)}"
        (follower,) = (server for server in servers if server is not leader)
        client = connect(leader.address)
        warm_up(run, client)
        follower.freeze()
        error = run(error_of(client.put(key, "value", timeout=0.3)))
        follower.thaw()
        etcd.put("barrier", "applied after all that was logged before it")
        errors.append(error)
        return key in etcd.contents()

    wait_for(time_out_and_land)

    assert not any(error.had_no_effect for error in errors)


class Relay:
    """Passes connections on to a server, and can lose the replies."""

    def __init__(self, address):
        self.passes_replies = True
        self._target = address.split(":")
        self._writers = []

    async def listen(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def cut(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()

    async def _serve(self, requests, to_client):
        replies, to_server = await asyncio.open_connection(*self._target)
        self._writers += [to_client, to_server]

        async def copy(source, sink):
            while data := await source.read(65536):
                if sink is to_server or self.passes_replies:
                    sink.write(data)

        await asyncio.gather(
            copy(requests, to_server), copy(replies, to_client), return_exceptions=True
        )


def test_a_write_whose_connection_was_cut_may_have_landed(etcd, run, connect):
    (server,) = etcd.start(1)
    relay = Relay(server.address)
    client = connect(run(relay.listen()))
    warm_up(run, client)
    relay.passes_replies = False

    async def cut_mid_call():
        call = asyncio.create_task(error_of(client.put("key", "value", PATIENCE_S)))
        await asyncio.to_thread(wait_for, etcd.contents)
        await relay.cut()
        return await call

    error = run(cut_mid_call())

    assert etcd.contents() == {"key": "value"}
    assert error.code == "UNAVAILABLE"
    assert not error.had_no_effect
