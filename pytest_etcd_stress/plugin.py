"""Options, markers, and the hooks that start a run once a scenario has been selected."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_etcd_stress import collection, fixture, harness, options
from pytest_etcd_stress.fixture import WORKER, is_scenario

MARKERS = (
    "tier1: small and brief; overlaps freely",
    "tier2: large; overlaps as far as the CPU budget allows",
    "tier3: crashes the operator; runs with nothing else in flight",
    "alone: runs with nothing else in flight, whatever its tier",
    "operator_settings(**settings): runs alone, with the operator started with these",
    "beside: mostly waits, so it takes no slot of tier 2",
    "nightly: too slow for every run",
    "calibration: proves the observer on this machine",
    "needs(*features, keys=(), sizes=(), etcd=(), nodes=1, operator=False, tls=False, "
    "earlier_release=False, node_access=False, cgroups=False, "
    "scheduling_holds=False, proxy=False): what the target and the cluster must have",
)

HANDOFF_FOLDER = pytest.StashKey[Path]()
_TARGET_WAS_NAMED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    options.add_to_pytest(parser)
    # Of two plugins' fixtures the later wins, so only an earlier one needs ours to stay away.
    if not any(map(fixture.is_given_by, pluginmanager.get_plugins())):
        pluginmanager.register(fixture)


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


@pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_cmdline_main")
def pytest_cmdline_main_to_its_end(config: pytest.Config) -> Generator[None, int, int]:
    """Only here is the exit code final: any plugin may change it, or raise, as pytest ends."""
    how = ""
    try:
        status = yield
        how = f"exited with {int(status)}" if status else ""
        return status
    except BaseException as error:
        how = f"ended with {type(error).__name__}"
        raise
    finally:
        if how and (controller := config.pluginmanager.get_plugin("etcd-stress-controller")):
            controller.note_failed_exit(how)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    # The run's processes meet in this folder. It is made only if there are scenarios.
    place = getattr(config, "workerinput", {}).get("stress_handoff_folder")
    fresh = Path(tempfile.gettempdir(), f"etcd-stress-{os.getpid()}-{secrets.token_hex(4)}")
    config.stash[HANDOFF_FOLDER] = Path(place) if place else fresh
    if not place:
        config.add_cleanup(lambda: shutil.rmtree(fresh, ignore_errors=True))
    config.pluginmanager.register(_EarlyOrder())
    errors = collection.CollectionErrors(config, lambda: fresh.exists() or _is_asked_for(config))
    config.pluginmanager.register(errors, collection.NAME)
    if place:
        config.option.stress_costs = getattr(config, "workerinput", {}).get("stress_costs")
    if _is_asked_for(config) or config.getini("stress_costs"):
        harness.load()
        from stress.config.settings import Settings
        from stress.errors import StressError

        try:
            costed_run = Settings.from_pytest(config).costed_run
        except StressError as error:
            raise pytest.UsageError(str(error)) from None
        # With its links followed now, since `latest` is about to lead to this run.
        config.option.stress_costs = costed_run and str(costed_run)


def pytest_report_header(config: pytest.Config) -> list[str]:
    return _name_the_target(config) if _is_asked_for(config) else []


def pytest_report_collectionfinish(config: pytest.Config, items: list[pytest.Item]) -> list[str]:
    """A run with no option is known to be ours only now."""
    is_due = config.get_verbosity() >= 0 and any(map(is_scenario, items))
    return _name_the_target(config) if is_due else []


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["stress_handoff_folder"] = str(node.config.stash[HANDOFF_FOLDER])
    node.workerinput["stress_costs"] = node.config.option.stress_costs


class _EarlyOrder:
    """`--sw` skips all that comes before the last failure, so it must see the order of running."""

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        if any(map(is_scenario, items)):
            harness.load()
            from stress.pytest_run.selection import put_in_order

            put_in_order(config, items, is_scenario)
        yield


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not any(map(is_scenario, items)):
        return
    from stress.pytest_run.selection import arrange, expected_times, overlapping_times

    deal = arrange(config, items, is_scenario)
    if any(map(is_scenario, items)) and not config.option.collectonly:
        from stress.pytest_run.handoff import Times, post_deal, post_times
        from stress.pytest_run.worker import Worker

        config.stash[HANDOFF_FOLDER].mkdir(mode=0o700, exist_ok=True)
        if deal:
            post_deal(config.stash[HANDOFF_FOLDER], deal)
        scenarios = list(filter(is_scenario, items))
        times = Times(expected_times(config, scenarios), overlapping_times(config, scenarios))
        post_times(config.stash[HANDOFF_FOLDER], times)
        config.stash[WORKER] = Worker(config, config.stash[HANDOFF_FOLDER], is_scenario)
        config.pluginmanager.register(config.stash[WORKER])


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    broken = session.testsfailed and not session.config.option.continue_on_collection_errors
    if not broken and not hasattr(session.config, "workerinput"):
        _start_if_wanted(session.config)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    _start_if_wanted(node.config)


def _is_asked_for(config: pytest.Config) -> bool:
    typed = (getattr(config.option, option.key) is not None for option in options.OPTIONS)
    return any(typed) or config.pluginmanager.has_plugin(options.RUN_PLUGIN)


def _name_the_target(config: pytest.Config) -> list[str]:
    """One line, the first time that it is asked for."""
    harness.load()
    from stress.config.settings import Settings
    from stress.errors import StressError

    if config.stash.get(_TARGET_WAS_NAMED, False):
        return []
    config.stash[_TARGET_WAS_NAMED] = True
    try:
        return [f"etcd-stress: {Settings.from_pytest(config).target_line()}"]
    except StressError:
        return []  # the controller reports it


def _start_if_wanted(config: pytest.Config) -> None:
    place = config.stash[HANDOFF_FOLDER]
    if place.exists() and not config.pluginmanager.has_plugin("etcd-stress-controller"):
        harness.load()
        from stress.pytest_run.controller import RunController

        if terminal := config.pluginmanager.get_plugin("terminalreporter"):
            for line in _name_the_target(config):
                terminal.write_line(line)
        controller = RunController(config, place)
        config.pluginmanager.register(controller, "etcd-stress-controller")
        controller.start()
