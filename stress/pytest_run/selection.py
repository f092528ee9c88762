"""What a scenario's markers mean: when it runs, beside whom, and whether it can."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping
from typing import get_args

import pytest

from stress.config.costs import Costs, key_of
from stress.config.settings import Ability, Settings, normalise_etcd_version
from stress.config.userfile import suggest
from stress.errors import StressError
from stress.pytest_run import planning
from stress.pytest_run.gate import Mode
from stress.record.summary import Deal
from stress.targets.target import Feature, Setting

_ORDER: tuple[Mode, ...] = ("shared", "slot", "alone")
_NEEDS_KEYWORDS = (
    "etcd",
    "nodes",
    "keys",
    "sizes",
    "operator",
    "tls",
    "earlier_release",
    *get_args(Ability),
)


def tier_of(item: pytest.Item) -> int | None:
    return next((tier for tier in (3, 2, 1) if item.get_closest_marker(f"tier{tier}")), None)


def mode_of(item: pytest.Item) -> Mode:
    if tier_of(item) == 3 or item.get_closest_marker("alone") or operator_settings_of(item):
        return "alone"
    return "slot" if tier_of(item) == 2 and not item.get_closest_marker("beside") else "shared"


def operator_settings_of(item: pytest.Item) -> dict[str, object]:
    """By name. The closest marker wins."""
    marks = reversed(list(item.iter_markers("operator_settings")))
    return dict(sorted({k: v for mark in marks for k, v in mark.kwargs.items()}.items()))


def etcd_versions_of(item: pytest.Item) -> list[str]:
    return list(map(normalise_etcd_version, _needed(item, "etcd")))


def _needed(item: pytest.Item, keyword: str) -> list[str]:
    given = [mark.kwargs.get(keyword, ()) for mark in item.iter_markers("needs")]
    return [word for each in given for word in ([each] if isinstance(each, str) else each)]


def reason_to_skip(item: pytest.Item, settings: Settings, nodes: int) -> str | None:
    target = settings.target
    for mark in item.iter_markers("needs"):
        if reason := target.unclaimed(mark.args):
            return reason
        if mark.kwargs.get("operator") and (reason := target.lacks_operator()):
            return reason
        if mark.kwargs.get("tls") and (reason := target.lacks_tls()):
            return reason
        if mark.kwargs.get("earlier_release") and not settings.upgrade_from:
            return "it needs an earlier release of the operator: give --stress-upgrade-from"
        if reason := target.strategy.refusal(*mark.kwargs.get("sizes", ())):
            return reason
        if (wanted := mark.kwargs.get("nodes", 1)) > nodes:
            if settings.existing:
                return f"it needs {wanted} nodes, and {nodes} of the cluster's take pods"
            return f"it needs {wanted} nodes: name a config that has them in --stress-kind-config"
    wanted_settings = [f"settings.{name}" for name in operator_settings_of(item)]
    if wanted_settings and (reason := target.lacks_operator()):
        return reason
    if absent := [
        key for key in (*_needed(item, "keys"), *wanted_settings) if not target.gives(key)
    ]:
        return f"the target {target.name} does not give {', '.join(absent)}"
    return None


def lacked_ability(item: pytest.Item, lacks: Mapping[Ability, str]) -> str | None:
    """The reason, if the scenario is marked as needing what the cluster lacks."""
    marks = list(item.iter_markers("needs"))
    needed = (why for name, why in lacks.items() if any(m.kwargs.get(name) for m in marks))
    return next(needed, None)


def put_in_order(
    config: pytest.Config, items: list[pytest.Item], is_scenario: Callable[[pytest.Item], bool]
) -> None:
    """Other tests first, then scenarios that can overlap together, so that they do.

    Of those the longest come first, so that none of them is left to end by itself.
    Those that set the same flags follow each other, and share one restart of the operator.
    """
    costs = _costs(config)

    def place(item: pytest.Item) -> tuple[int, float, str]:
        if not is_scenario(item):
            return -1, 0, ""
        mode, cost = mode_of(item), costs.get(key_of(item.nodeid))
        flags = " ".join(f"{name}={value}" for name, value in operator_settings_of(item).items())
        return _ORDER.index(mode), -cost.seconds if cost and mode != "alone" else -math.inf, flags

    items.sort(key=place)


def arrange(
    config: pytest.Config, items: list[pytest.Item], is_scenario: Callable[[pytest.Item], bool]
) -> Deal | None:
    """Refuse what is mistaken, and keep this shard in its order of running.

    Returns what was dealt, if the run is a shard.
    """
    scenarios = list(filter(is_scenario, items))
    for item in scenarios:
        _refuse_mistaken_needs(item)
    _refuse_shared_ids(scenarios)
    try:
        settings = Settings.from_pytest(config)
    except StressError:
        return None  # the controller reports it, once
    put_in_order(config, items, is_scenario)
    deal = None
    if settings.shard:
        number, count = settings.shard
        shards = planning.deal(expected_times(config, scenarios), count)
        others = {item for item in scenarios if shards[item.nodeid] != number}
        config.hook.pytest_deselected(items=[item for item in items if item in others])
        items[:] = [item for item in items if item not in others]
        dealt = json.dumps(shards, sort_keys=True).encode()
        deal = Deal(scenarios=len(scenarios), digest=hashlib.sha256(dealt).hexdigest()[:12])
    return deal


def overlapping_times(config: pytest.Config, scenarios: Iterable[pytest.Item]) -> dict[str, float]:
    """How long each scenario that can run beside others keeps its worker."""
    overlapping = [item.nodeid for item in scenarios if mode_of(item) != "alone"]
    return planning.durations(_costs(config), overlapping)


def expected_times(config: pytest.Config, scenarios: Iterable[pytest.Item]) -> dict[str, float]:
    return planning.time_added(_costs(config), {item.nodeid: mode_of(item) for item in scenarios})


def _costs(config: pytest.Config) -> Costs:
    try:
        return Settings.from_pytest(config).costs
    except StressError:
        return {}  # the controller reports it, once


def _refuse_shared_ids(scenarios: list[pytest.Item]) -> None:
    """The record keeps one result for each id, so a pass would replace a failure."""
    by_id: dict[str, pytest.Item] = {}
    for item in scenarios:
        first = by_id.setdefault(item.nodeid, item)
        if first is item:
            continue
        if first.path == item.path:
            raise pytest.UsageError(
                f"{item.nodeid} is selected twice, and a run keeps one result for each id: "
                "leave out --keep-duplicates, and repeat it with a parameter or in another run"
            )
        raise pytest.UsageError(
            f"{first.path} and {item.path} both give the id {item.nodeid}: "
            "rename one, or name a folder above both in --rootdir"
        )


def _refuse_mistaken_needs(item: pytest.Item) -> None:
    """A misspelt feature would otherwise skip its scenario for ever."""
    for mark in item.iter_markers("needs"):
        for given, known in ((mark.args, get_args(Feature)), (mark.kwargs, _NEEDS_KEYWORDS)):
            for word in given:
                if word not in known:
                    fix = suggest(str(word), known)
                    raise pytest.UsageError(f"{item.nodeid}: `needs` knows no {word!r}; {fix}")
        sizes = mark.kwargs.get("sizes", ())
        if not isinstance(sizes, tuple | list) or not all(type(each) is int for each in sizes):
            raise pytest.UsageError(f"{item.nodeid}: write `needs(sizes=...)` like (3, 5, 3)")
    if any(mark.args for mark in item.iter_markers("operator_settings")):
        raise pytest.UsageError(f"{item.nodeid}: write it like `operator_settings(workers=1)`")
    for name in operator_settings_of(item):
        if name not in get_args(Setting):
            fix = suggest(name, get_args(Setting))
            raise pytest.UsageError(f"{item.nodeid}: there is no setting {name!r}; {fix}")
    try:
        etcd_versions_of(item)
    except ValueError as error:
        raise pytest.UsageError(f"{item.nodeid}: `needs(etcd=...)`: {error}") from None
