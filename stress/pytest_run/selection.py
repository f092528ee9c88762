"""What a scenario's markers mean: when it runs, beside whom, and whether it can."""

from collections.abc import Callable

import pytest

from stress.errors import StressError
from stress.gate import Mode
from stress.settings import Settings, normalise_etcd_version

_ORDER: tuple[Mode, ...] = ("shared", "slot", "alone")


def tier_of(item: pytest.Item) -> int | None:
    return next((tier for tier in (3, 2, 1) if item.get_closest_marker(f"tier{tier}")), None)


def mode_of(item: pytest.Item) -> Mode:
    if tier_of(item) == 3 or item.get_closest_marker("alone"):
        return "alone"
    return "slot" if tier_of(item) == 2 else "shared"


def etcd_versions_of(item: pytest.Item) -> list[str]:
    marks = item.iter_markers("needs")
    return [normalise_etcd_version(v) for mark in marks for v in mark.kwargs.get("etcd", ())]


def reason_to_skip(item: pytest.Item, settings: Settings, nodes: int) -> str | None:
    target = settings.target
    for mark in item.iter_markers("needs"):
        if missing := set(mark.args) - target.features:
            return f"the target {target.name} does not claim {', '.join(sorted(missing))}"
        if (wanted := mark.kwargs.get("nodes", 1)) > nodes:
            return f"it needs {wanted} nodes: name a config that has them in --stress-kind-config"
    return None


def arrange(
    config: pytest.Config, items: list[pytest.Item], is_scenario: Callable[[pytest.Item], bool]
) -> None:
    """Keep this shard, and put those that can overlap together so that they do."""
    try:
        settings = Settings.from_pytest(config)
    except StressError:
        return  # the controller reports it, once
    scenarios = sorted(filter(is_scenario, items), key=lambda item: _ORDER.index(mode_of(item)))
    if settings.shard:
        number, count = settings.shard
        kept = scenarios[number - 1 :: count]
        config.hook.pytest_deselected(items=[item for item in scenarios if item not in kept])
        scenarios = kept
    items[:] = [*(item for item in items if not is_scenario(item)), *scenarios]
