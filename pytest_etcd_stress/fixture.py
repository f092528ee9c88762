"""The `etcd` fixture. It is a plugin apart, so that it can give way to another of its name."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import getmembers_static
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from stress.pytest_run.worker import Worker
    from stress.scenario import Scenario

FIXTURE = "etcd"
WORKER: pytest.StashKey[Worker] = pytest.StashKey()


@pytest.fixture(name=FIXTURE)
def etcd_fixture(request: pytest.FixtureRequest) -> Iterator[Scenario]:
    """A namespace on the run's cluster, with the observer and the verbs to act in it."""
    if WORKER not in request.config.stash or not is_scenario(request.node):
        pytest.fail(f"name `{FIXTURE}` as an argument of the test or of one of its fixtures")
    with request.config.stash[WORKER].run_in_turn(request.node) as scenario:
        yield scenario


def is_scenario(item: pytest.Item) -> bool:
    """Another project may have a fixture of the same name, or extend ours under that name."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    for each in reversed(definitions.get(FIXTURE, ())):
        if each.func.__module__ == __name__:
            return True
        if FIXTURE not in each.argnames:
            break
    return False


def is_given_by(plugin: object) -> bool:
    members = (member for _, member in getmembers_static(plugin))
    return any(type(each) is type(etcd_fixture) and each.name == FIXTURE for each in members)
