import os

import pytest

from stress.cluster import engine
from stress.cluster.kind import lifecycle


@pytest.fixture(scope="module")
def held_engine():
    """The engine, kept running for a module's child processes."""
    with lifecycle.reaped(lifecycle.new_name()):
        yield engine.connect()


@pytest.fixture(scope="module")
def plain_environment():
    """Without what this pytest would pass on to the ones that it starts."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
