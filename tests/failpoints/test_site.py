"""Sites under threads and asyncio."""

import asyncio
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from failpoints import FailpointError, Site
from failpoints.arming import Arming
from failpoints.registry import Registry


def armed_site(terms: str) -> tuple[Site, Arming]:
    site = Site("alpha")
    site.arming = Arming(terms)
    return site, site.arming


def test_threads_share_one_count() -> None:
    site, arming = armed_site("5000*return(1)")
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda _: sum(site.hit() == 1 for _ in range(2000)), range(8))
    assert sum(totals) == arming.count == 5000


def test_async_hits_give_values() -> None:
    site, _ = armed_site('1*return("x")->1*sleep(1)->1*return')

    async def hits() -> list[object]:
        return [await each.hit_async() for each in [site] * 4 + [Site("disarmed")]]

    assert asyncio.run(hits()) == ["x", None, True, None, None]


def test_async_sleeps_overlap_leave_the_loop_free_and_can_be_cancelled() -> None:
    site, arming = armed_site('sleep("10s")')

    async def scenario() -> None:
        sleepers = [asyncio.create_task(site.hit_async()) for _ in range(2)]
        await asyncio.sleep(0.01)
        assert arming.count == 2
        assert [sleeper.cancel() for sleeper in sleepers] == [True, True]
        await asyncio.wait(sleepers)
        assert all(sleeper.cancelled() for sleeper in sleepers)

    asyncio.run(scenario())


def test_chance_leaves_the_programs_random_numbers_alone() -> None:
    site, _ = armed_site("50.0%return")
    before = random.getstate()
    site.hit()
    assert random.getstate() == before


def test_break_calls_the_debugger(monkeypatch: pytest.MonkeyPatch) -> None:
    calls = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: calls.append("debugger"))
    assert armed_site("break")[0].hit() is None
    assert calls == ["debugger"]


def test_a_name_is_declared_once() -> None:
    registry = Registry()
    first = registry.declare("a" * 128)
    with pytest.raises(FailpointError, match="already declared"):
        registry.declare("a" * 128)
    assert registry.sites() == [first]


@pytest.mark.parametrize("name", ["", "a/count", "a=b", "a b", "a\n", "Failpoints", "a" * 129])
def test_names_that_the_protocol_cannot_carry_are_refused(name: str) -> None:
    with pytest.raises(FailpointError, match="name"):
        Registry().declare(name)
