import asyncio

import pytest

from stress.record.events import Expectation
from tests.observer.observed import Observed
from tests.observer.real_etcd import Cluster


@pytest.fixture
def etcd(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.close()


@pytest.fixture
def run():
    """Runs coroutines, all on one loop."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def observed(etcd, run):
    observed = Observed(etcd, run)
    yield observed
    observed.close()
    assert observed.events(Expectation) == [], "a task of the observer crashed"
