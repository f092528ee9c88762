"""The queue, the debouncer, the pool and the election."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest

from stress.cluster.deploy import free_stale_lease
from stress.operator.runtime.debounce import Debouncer
from stress.operator.runtime.election import LeaseElection
from stress.operator.runtime.metrics import Metrics
from stress.operator.runtime.pool import run_pool
from stress.operator.runtime.queue import FIRST_BACKOFF_S, LONGEST_BACKOFF_S, WorkQueue
from tests.operator.fakes import FakeClock, FakeKube, until

LEASE = "leases", "etcd-operator"


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def queue(clock):
    return WorkQueue(clock, Metrics())


@pytest.fixture
def take():
    """Gives the next key, or None if a worker would have to wait."""

    async def without_waiting(queue):
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                return await queue.take()

    with asyncio.Runner() as runner:
        yield lambda queue: runner.run(without_waiting(queue))


def test_duplicates_are_merged(queue, take):
    for key in "abab":
        queue.add(key)
    assert [take(queue) for _ in range(3)] == ["a", "b", None]


def test_changes_during_a_reconcile_cause_exactly_one_more_afterwards(queue, take):
    queue.add("a")
    take(queue)
    queue.add("a")
    queue.add("a")
    assert take(queue) is None
    queue.done("a")
    assert take(queue) == "a"
    queue.done("a")
    assert "a" not in queue


def test_the_soonest_delay_stands(queue, clock, take):
    for delay in (5, 2, 9):
        queue.add_after("a", delay)
    clock.advance(1.9)
    assert take(queue) is None
    clock.advance(0.2)
    assert take(queue) == "a"
    queue.done("a")
    clock.advance(10)
    assert take(queue) is None


def test_backoff_doubles_for_one_key_up_to_a_cap_until_it_is_reset(queue, clock, take):
    def waits(key, expected):
        queue.add_with_backoff(key)
        clock.advance(expected * 0.9)
        assert take(queue) is None
        clock.advance(expected * 0.2)
        assert take(queue) == key
        queue.done(key)

    for failures in range(9):
        waits("a", min(FIRST_BACKOFF_S * 2**failures, LONGEST_BACKOFF_S))
    waits("b", FIRST_BACKOFF_S)
    queue.reset_backoff("a")
    waits("a", FIRST_BACKOFF_S)


@pytest.mark.parametrize(
    ("period", "events", "calls"),
    [
        (0, [0, 1], [0, 1]),
        (3, [0, 1, 2], [5]),
        (3, [0, 8], [3, 11]),
        (3, range(15), [10, 17]),  # a steady stream is served at the cap
    ],
)
def test_a_burst_ends_a_period_after_its_last_event_or_at_the_cap(clock, period, events, calls):
    called = []
    debouncer = Debouncer(clock, period, 10, lambda key: called.append(clock.time()))
    for second in range(30):
        if second in events:
            debouncer.notify("a")
        clock.advance(1)
    assert called == calls


@pytest.mark.parametrize("size", [1, 5])
def test_the_pool_is_filled_and_never_exceeded(size):
    async def story():
        metrics, started = Metrics(), []
        queue = WorkQueue(asyncio.get_running_loop(), metrics)

        async def hang(key):
            started.append(key)
            await asyncio.Event().wait()

        for number in range(8):
            queue.add(("ns", str(number)))
        pool = asyncio.create_task(run_pool(queue, hang, size, metrics))
        await asyncio.sleep(0.02)
        labels = {"controller": "etcdcluster"}
        active = metrics.registry.get_sample_value("controller_runtime_active_workers", labels)
        assert active == len(started) == size
        pool.cancel()

    asyncio.run(story())


def test_a_failing_cluster_is_retried_and_holds_up_no_other():
    async def story():
        metrics, calls = Metrics(), []
        queue = WorkQueue(asyncio.get_running_loop(), metrics)

        async def reconcile(key):
            calls.append(key[1])
            if key[1] == "bad":
                raise RuntimeError

        queue.add(("ns", "bad"))
        queue.add(("ns", "good"))
        pool = asyncio.create_task(run_pool(queue, reconcile, 1, metrics))
        await until(lambda: len(calls) >= 3)
        assert calls[:3] == ["bad", "good", "bad"]
        name, labels = "controller_runtime_reconcile_errors_total", {"controller": "etcdcluster"}
        assert metrics.registry.get_sample_value(name, labels) == calls.count("bad")
        pool.cancel()

    asyncio.run(story())


class Replicas:
    def __init__(self):
        self.kube = FakeKube()
        self.working = []

    def start(self, identity, duration_s=30):
        async def work():
            self.working.append(identity)
            try:
                await asyncio.Event().wait()
            finally:
                self.working.remove(identity)

        election = LeaseElection(self.kube, "ns", identity, duration_s, retry_s=0.01)
        return asyncio.create_task(election.run(work))

    async def only(self, *identities):
        await until(lambda: self.working == list(identities))


def test_a_standby_waits_until_the_lease_is_released_even_if_it_is_deleted():
    async def story():
        replicas = Replicas()
        first = replicas.start("a")
        await replicas.only("a")
        second = replicas.start("b")
        await asyncio.sleep(0.05)
        replicas.kube.remove(*LEASE)
        await until(lambda: LEASE in replicas.kube.objects)
        await asyncio.sleep(0.05)
        assert replicas.working == ["a"]
        first.cancel()
        with suppress(asyncio.CancelledError):
            await first
        await replicas.only("b")
        assert not second.done()

    asyncio.run(story())


def test_the_harness_frees_a_dead_process_s_lease_for_one_that_has_seen_it_held():
    async def story():
        replicas = Replicas()
        spec = {"holderIdentity": "dead", "leaseDurationSeconds": 3600}
        replicas.kube.put("leases", {"metadata": {"name": LEASE[1]}, "spec": spec})
        replica = replicas.start("a")
        await asyncio.sleep(0.05)
        assert not replicas.working
        harness = SimpleNamespace(
            get=lambda kind, namespace, name: replicas.kube.objects[kind.plural, name],
            patch=lambda kind, namespace, name, patch: replicas.kube.edit(kind.plural, name, patch),
        )
        target = SimpleNamespace(required_operator=SimpleNamespace(namespace="ns", lease=LEASE[1]))
        assert not free_stale_lease(harness, target, live_pods=["a"])
        await replicas.only("a")
        assert free_stale_lease(harness, target, live_pods=["a"])
        replica.cancel()

    asyncio.run(story())


def test_an_outage_stops_the_work_but_not_the_process():
    async def story():
        replicas = Replicas()
        replica = replicas.start("a", duration_s=0.3)
        await replicas.only("a")
        replicas.kube.refuse = lambda *request: True
        await replicas.only()
        replicas.kube.refuse = lambda *request: False
        await replicas.only("a")
        assert not replica.done()

    asyncio.run(story())


@pytest.mark.parametrize(("holder", "duration_s"), [("a", 3600), ("dead", 0.1)])
def test_ones_own_lease_is_taken_at_once_and_anothers_when_it_runs_out(holder, duration_s):
    async def story():
        replicas = Replicas()
        spec = {"holderIdentity": holder, "leaseDurationSeconds": duration_s}
        replicas.kube.put("leases", {"metadata": {"name": LEASE[1]}, "spec": spec})
        replica = replicas.start("a")
        await replicas.only("a")
        assert replicas.kube.objects[LEASE]["spec"]["holderIdentity"] == "a"
        replica.cancel()

    asyncio.run(story())
