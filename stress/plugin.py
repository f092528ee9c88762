"""`-p stress.plugin` loads the plugin, which lives in `pytest_etcd_stress`."""

import pytest

from pytest_etcd_stress import plugin
from pytest_etcd_stress.fixture import FIXTURE, etcd_fixture, is_scenario
from pytest_etcd_stress.plugin import MARKERS

__all__ = ["FIXTURE", "MARKERS", "etcd_fixture", "is_scenario"]

_ENTRY_POINT = "etcd-stress"
_HANDOFF_FOLDER = plugin.HANDOFF_FOLDER


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    if not pluginmanager.is_registered(plugin):
        # Under the entry point's name, pytest does not load it a second time.
        is_taken = pluginmanager.is_blocked(_ENTRY_POINT) or pluginmanager.has_plugin(_ENTRY_POINT)
        pluginmanager.register(plugin, plugin.__name__ if is_taken else _ENTRY_POINT)
