"""The pytest plugin: options, markers and the `etcd` fixture.

Every pytest run on the machine imports this. So it imports nothing heavy and starts nothing
until a scenario has been selected.
"""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from stress.config import options
from stress.errors import StressError

if TYPE_CHECKING:
    from stress.pytest_run.worker import Worker
    from stress.scenario import Scenario

FIXTURE = "etcd"
MARKERS = (
    "tier1: small and brief; overlaps freely",
    "tier2: large; takes one slot for every 2 cores of the budget",
    "tier3: crashes the operator; runs with nothing else in flight",
    "alone: runs with nothing else in flight, whatever its tier",
    "nightly: too slow for every run",
    "calibration: proves the observer on this machine",
    "needs(*features, keys=(), etcd=(), nodes=1, node_access=False, cgroups=False, "
    "scheduling_holds=False): what the target and the cluster must have",
)

_WORKER: pytest.StashKey[Worker] = pytest.StashKey()
_HANDOFF_FOLDER: pytest.StashKey[Path] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_to_pytest(parser)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Start again if pytest took the value in `--stress-reports DIR` for a path of tests.

    It chooses its root and its config file before it knows a plugin's options.
    """
    typed = list(config.invocation_params.args)
    joined = options.join_path_values(typed)
    if joined == typed:
        return None
    return pytest.main(joined, plugins=list(config.invocation_params.plugins or ()))


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # The run's processes meet in this folder. It is made only if there are scenarios.
    place = getattr(config, "workerinput", {}).get("stress_handoff_folder")
    fresh = Path(tempfile.gettempdir(), f"etcd-stress-{os.getpid()}-{secrets.token_hex(4)}")
    config.stash[_HANDOFF_FOLDER] = Path(place) if place else fresh
    if not place:
        config.add_cleanup(lambda: shutil.rmtree(fresh, ignore_errors=True))
    if any(getattr(config.option, option.key) is not None for option in options.OPTIONS):
        from stress.config.settings import Settings

        try:
            Settings.from_pytest(config)
        except StressError as error:
            raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["stress_handoff_folder"] = str(node.config.stash[_HANDOFF_FOLDER])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not any(map(is_scenario, items)):
        return
    from stress.pytest_run.selection import arrange

    arrange(config, items, is_scenario)
    if any(map(is_scenario, items)) and not config.option.collectonly:
        from stress.pytest_run.worker import Worker

        config.stash[_HANDOFF_FOLDER].mkdir(mode=0o700, exist_ok=True)
        config.stash[_WORKER] = Worker(config, config.stash[_HANDOFF_FOLDER], is_scenario)
        config.pluginmanager.register(config.stash[_WORKER])


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    broken = session.testsfailed and not session.config.option.continue_on_collection_errors
    if not broken and not hasattr(session.config, "workerinput"):
        _start_if_wanted(session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    _start_if_wanted(node.config)


@pytest.fixture(name=FIXTURE)
def etcd_fixture(request: pytest.FixtureRequest) -> Iterator[Scenario]:
    """A namespace on the run's cluster, with the observer and the verbs to act in it."""
    if _WORKER not in request.config.stash:
        pytest.fail(f"name `{FIXTURE}` as an argument of the test or of one of its fixtures")
    with request.config.stash[_WORKER].run_in_turn(request.node) as scenario:
        yield scenario


def is_scenario(item: pytest.Item) -> bool:
    """Another project may have a fixture of the same name."""
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return any(each.func.__module__ == __name__ for each in definitions.get(FIXTURE, ())[-1:])


def _start_if_wanted(config: pytest.Config) -> None:
    place = config.stash[_HANDOFF_FOLDER]
    if place.exists() and not config.pluginmanager.has_plugin("etcd-stress-controller"):
        from stress.pytest_run.controller import RunController

        controller = RunController(config, place)
        config.pluginmanager.register(controller, "etcd-stress-controller")
        controller.start()
