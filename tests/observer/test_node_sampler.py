"""The DaemonSet's sampler and the observer's end of it, over loopback."""

import asyncio
import json
from contextlib import asynccontextmanager
from functools import partial
from unittest.mock import Mock

import pytest

from stress.observer import node_sampler, remote_reader
from stress.observer.account import Account
from stress.observer.cgroups import NodeTree
from stress.observer.reader import CgroupReader
from stress.observer.recorder import Recorder
from stress.observer.remote_reader import RemoteReader
from stress.observer.sampler import Sampler
from stress.record.codec import decode
from stress.record.events import Cgroup, Expectation, Usage
from tests.observer.test_cgroups import BURSTABLE, LAYOUTS, UID, write_cgroup

SAMPLER = {"spec": {"nodeName": "a"}, "status": {"phase": "Running", "podIP": "127.0.0.1"}}


class Rig:
    def __init__(self, root, layout="v2"):
        self.root, self.layout, self.delay_s = root, layout, 0.0
        self.count(node_s=100, pod_s=2)
        self._cgroups = CgroupReader({"": NodeTree(root)})

    def count(self, node_s, pod_s):
        write_cgroup(self.root, self.layout, "", cpu_us=node_s * 10**6)
        write_cgroup(self.root, self.layout, BURSTABLE, cpu_us=pod_s * 10**6)

    async def read(self, pods):
        await asyncio.sleep(self.delay_s)
        return await self._cgroups.read(pods)

    @asynccontextmanager
    async def reader(self, monkeypatch, token="right"):
        server = await asyncio.start_server(
            partial(node_sampler.answer, self, "right"), "127.0.0.1", 0
        )
        monkeypatch.setattr(node_sampler, "PORT", server.sockets[0].getsockname()[1])
        reader = RemoteReader(lambda: [SAMPLER], token)
        yield reader
        await reader.read({})  # hangs up
        server.close()


async def session(reader, node, meanwhile=lambda: None):
    """The events of a session with one member on `node`."""
    written = []
    transport = Mock(
        write=written.append, is_closing=lambda: False, get_write_buffer_size=lambda: 0
    )
    recorder = Recorder(Mock(transport=transport))
    account, sampler = Account(recorder, []), Sampler(reader.read)
    pod = {"metadata": {"uid": UID}, "spec": {"nodeName": node}}
    account.follow([pod], lambda _: Cgroup(group="member", role="etcd"))
    await sampler.add(account)
    meanwhile()
    await sampler.finish(account)
    recorder.flush()
    return [decode(line) for line in b"".join(written).decode().splitlines()]


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(remote_reader, "SLOWEST_TIMELY_ROUND_S", 5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_nodes_counters_reach_the_record(tmp_path, monkeypatch, layout):
    async def run():
        rig = Rig(tmp_path, layout)
        async with rig.reader(monkeypatch) as reader:
            return await session(reader, "a", lambda: rig.count(node_s=104, pod_s=3))

    events = asyncio.run(run())
    last = [event for event in events if isinstance(event, Usage)][-1]
    assert (last.cpu_s["member"], last.cpu_s["node"], last.memory["member"]) == (3, 4, 800)
    assert [e.qos for e in events if isinstance(e, Cgroup) and e.role == "etcd"] == ["Burstable"]
    assert not any(isinstance(event, Expectation) for event in events)


@pytest.mark.parametrize(("node", "token"), [("a", "wrong"), ("b", "right")])
def test_a_member_that_no_sampler_tells_of_is_inconclusive(tmp_path, monkeypatch, node, token):
    async def run():
        async with Rig(tmp_path).reader(monkeypatch, token) as reader:
            return await session(reader, node)

    events = asyncio.run(run())
    (said,) = (event for event in events if isinstance(event, Expectation))
    assert said.verdict == "inconclusive"
    assert f"the sampler on {node} gave nothing" in said.detail
    assert all(set(e.cpu_s) == {"observer"} for e in events if isinstance(e, Usage))


def test_with_no_samplers_only_the_observer_is_counted():
    events = asyncio.run(session(CgroupReader({}), "a"))
    assert [set(e.cpu_s) for e in events if isinstance(e, Usage)] == [{"observer"}] * 2
    assert not any(isinstance(event, Expectation) for event in events)


def test_a_late_answer_is_not_taken_for_the_next(tmp_path, monkeypatch):
    async def run():
        rig = Rig(tmp_path)
        async with rig.reader(monkeypatch) as reader:
            first = await reader.read({UID: "a"})
            with monkeypatch.context() as patch:
                patch.setattr(remote_reader, "ANSWER_TIMEOUT_S", 0.02)
                patch.setattr(remote_reader, "SLOWEST_TIMELY_ROUND_S", 0.01)
                rig.delay_s = 0.05
                late = await reader.read({UID: "a"})
            await asyncio.sleep(0.1)
            rig.count(node_s=200, pod_s=9)
            return first, late, await reader.read({UID: "a"})

    first, late, again = asyncio.run(run())
    assert (late.timely, list(late.silent), late.readings) == (False, ["a"], {})
    assert again.readings[UID].cpu_s == 9
    assert first.readings.keys() & again.readings.keys() == {UID}  # the node counts afresh


@pytest.mark.parametrize("line", ["nonsense", "[]", json.dumps({"token": 1, "pods": []})])
def test_a_malformed_request_gets_no_answer(tmp_path, monkeypatch, line):
    async def run():
        async with Rig(tmp_path).reader(monkeypatch):
            reader, writer = await asyncio.open_connection("127.0.0.1", node_sampler.PORT)
            writer.write(f"{line}\n".encode())
            answer = await reader.read()
            writer.close()
            return answer

    assert asyncio.run(run()) == b""
