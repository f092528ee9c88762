"""What changed between two sets of runs, beyond the noise between runs of one set."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Literal

from stress.record.summary import ScenarioResult, Summary
from stress.report import stats, wording
from stress.report.runs import origin

Direction = Literal["worse", "better", "changed"]

ENOUGH_RUNS = 3
ALL_SCENARIOS = "(all scenarios)"

# Two-sided, and spent once on single scenarios and once on all together.
_FALSE_ALARMS = 0.01
_ENOUGH_SCENARIOS = 4  # to tell what moves them all from what moves one
_SMALLEST_RATIO = 1.15
# Metrics where more is worse, with the smallest change that anyone would act on.
_COSTS = {
    "duration_s": 2.0,
    "time_to_healthy_s": 1.0,
    "crash_recovery_s": 1.0,
    "longest_write_gap_ms": 150.0,
    "write_p50_ms": 2.0,
    "write_p99_ms": 20.0,
    "etcd_cpu_s": 0.3,
    "operator_cpu_s": 0.3,
    "peak_busy_cores": 0.2,
    "etcd_peak_memory_bytes": 16.0 * 2**20,
    "operator_peak_memory_bytes": 16.0 * 2**20,
    # A retry or a slow start adds a few calls, since an operator polls while it waits.
    "api_writes": 20.0,
    "api_failed_calls": 10.0,
    "api_reads": 50.0,
}
_OF_THE_PROXY = ("api_writes", "api_failed_calls", "api_reads")
_MEANT_TO_DIFFER = {"seed"}


@dataclass(frozen=True, slots=True)
class Shift:
    scenario: str
    metric: str
    a: stats.Spread
    b: stats.Spread
    direction: Direction


@dataclass(frozen=True, slots=True)
class VerdictChange:
    scenario: str
    a: Counter[str]
    b: Counter[str]
    direction: Direction
    newly_failing: list[str]


@dataclass(slots=True)
class Comparison:
    common: int = 0  # scenarios
    tested: int = 0  # figures
    untested: int = 0  # figures with too few runs
    verdicts: list[VerdictChange] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def regressions(self) -> int:
        changes: list[VerdictChange | Shift] = [*self.verdicts, *self.shifts]
        return sum(change.direction == "worse" for change in changes)


@dataclass(frozen=True, slots=True)
class _Series:
    """One metric of one scenario. Each side maps a run's number to its value."""

    scenario: str
    metric: str
    a: dict[int, float]
    b: dict[int, float]

    def scaled(self) -> tuple[list[float], list[float]]:
        """Noise grows with a figure's size, and in logarithms it doesn't."""
        offset = _COSTS.get(self.metric, 1.0)
        a, b = (
            [math.copysign(math.log1p(abs(value) / offset), value) for value in side.values()]
            for side in (self.a, self.b)
        )
        return a, b


_Results = dict[str, dict[int, ScenarioResult]]


def compare_runs(a: Sequence[Summary], b: Sequence[Summary]) -> Comparison:
    before, after = _by_scenario(a), _by_scenario(b)
    common = [node_id for node_id in before if node_id in after]
    series = [each for id in common for each in _series(id, before[id], after[id])]
    testable = [each for each in series if max(len(each.a), len(each.b)) >= ENOUGH_RUNS]
    changes = (_verdict_change(id, [*before[id].values()], [*after[id].values()]) for id in common)

    families: dict[str, list[_Series]] = defaultdict(list)
    for each in testable:
        families[each.metric].append(each)
    costs = [family for metric, family in families.items() if metric in _COSTS]
    others = [family for metric, family in families.items() if metric not in _COSTS]
    return Comparison(
        common=len(common),
        tested=len(testable),
        untested=len(series) - len(testable),
        verdicts=[*filter(None, changes), *_new_failures(before, after)],
        # Apart, so that figures that cannot be regressions don't make those harder to see.
        shifts=[*_overall_shifts(costs), *_single_shifts(costs), *_single_shifts(others)],
        warnings=[
            *_environment_warnings(a, b),
            *_only_in("A", before, after),
            *_only_in("B", after, before),
            *_no_longer_measured(common, before, after),
            *_calls_on_one_side(common, before, after),
        ],
    )


def _by_scenario(runs: Sequence[Summary]) -> _Results:
    results: _Results = defaultdict(dict)
    numbers: dict[tuple[int, int], int] = {}
    for index, run in enumerate(runs):
        for result in run.scenarios:
            node_id, repeat = origin(result.id)
            results[node_id][numbers.setdefault((index, repeat), len(numbers))] = result
    return results


def _series(
    scenario: str, before: dict[int, ScenarioResult], after: dict[int, ScenarioResult]
) -> list[_Series]:
    a, b = _figures(before), _figures(after)
    return [_Series(scenario, metric, a[metric], b[metric]) for metric in a if metric in b]


def _figures(results: dict[int, ScenarioResult]) -> dict[str, dict[int, float]]:
    figures: dict[str, dict[int, float]] = defaultdict(dict)
    for number, result in results.items():
        # A scenario that broke off or was disturbed measures that, and not the operator.
        if wording.outcome(result) in ("pass", "known"):
            for metric, value in {"duration_s": result.duration_s, **result.metrics}.items():
                if value is not None:
                    figures[metric][number] = value
    return figures


def _single_shifts(families: list[list[_Series]]) -> list[Shift]:
    chances = []
    for family in families:
        samples = [each.scaled() for each in family]
        shared = stats.noise_within(*(side for pair in samples for side in pair))
        drift = _common_drift(samples) if family[0].metric in _COSTS else 0.0
        for a, b in samples:
            noise = stats.steadied(stats.noise_within(a, b), shared)
            beyond_drift = stats.t_test_p(a, [value - drift for value in b], noise)
            chances.append(max(stats.t_test_p(a, b, noise), beyond_drift))
    return _believable([each for family in families for each in family], chances)


def _common_drift(samples: list[tuple[list[float], list[float]]]) -> float:
    """A machine's speed drifts, and moves every scenario. `_overall_shifts` judges that part."""
    if len(samples) < _ENOUGH_SCENARIOS:
        return 0.0
    return median(fmean(b) - fmean(a) for a, b in samples)


def _overall_shifts(families: list[list[_Series]]) -> list[Shift]:
    """A small cost in every scenario. A busy machine slows a whole run, so a run counts once."""
    overall = [_averaged(family) for family in families if len(family) > 1]
    return _believable(overall, [stats.t_test_p(*each.scaled()) for each in overall])


def _averaged(family: list[_Series]) -> _Series:
    """Each run's figure for a typical scenario, whichever scenarios it happened to hold."""
    centres = []
    sides: tuple[dict[int, list[float]], ...] = (defaultdict(list), defaultdict(list))
    for each in family:
        a, b = each.scaled()
        centres.append((fmean(a) + fmean(b)) / 2)
        for side, numbers, values in zip(sides, (each.a, each.b), (a, b), strict=True):
            for number, value in zip(numbers, values, strict=True):
                side[number].append(value - centres[-1])
    metric, typical = family[0].metric, fmean(centres)
    before, after = (
        {run: _COSTS[metric] * math.expm1(typical + fmean(off)) for run, off in side.items()}
        for side in sides
    )
    return _Series(ALL_SCENARIOS, metric, before, after)


def _believable(series: list[_Series], chances: list[float]) -> list[Shift]:
    shifts = []
    for each, believed in zip(series, stats.holm(chances, _FALSE_ALARMS), strict=True):
        values = [*each.a.values()], [*each.b.values()]
        a, b = map(stats.spread, values)
        low, high = sorted((a.median, b.median))
        matters = high - low >= _COSTS.get(each.metric, 0) and high >= low * _SMALLEST_RATIO
        if believed and matters and stats.apart(*values):
            direction: Direction = "changed"
            if each.metric in _COSTS:
                direction = "worse" if b.median > a.median else "better"
            shifts.append(Shift(each.scenario, each.metric, a, b, direction))
    return shifts


def _verdict_change(
    scenario: str, before: list[ScenarioResult], after: list[ScenarioResult]
) -> VerdictChange | None:
    a, b = (Counter(map(wording.outcome, side)) for side in (before, after))
    newly_failing = sorted(_failing_checks(after) - _failing_checks(before))
    direction: Direction
    if newly_failing or _got_worse(a, b):
        direction = "worse"
    elif _got_worse(b, a):
        direction = "better"
    elif a.keys() != b.keys():
        direction = "changed"
    else:
        return None
    return VerdictChange(scenario, a, b, direction, newly_failing)


def _new_failures(before: _Results, after: _Results) -> list[VerdictChange]:
    """A scenario that A never ran has no baseline to excuse its failure.

    Nor has an error, such as a file that could not be collected, whose scenarios are then absent.
    """
    changes = []
    for node_id, results in after.items():
        outcomes = Counter(map(wording.outcome, results.values()))
        is_broken = outcomes["fail"] or any(map(wording.has_error, results.values()))
        if node_id not in before and is_broken:
            failing = sorted(_failing_checks([*results.values()]))
            changes.append(VerdictChange(node_id, Counter(), outcomes, "worse", failing))
    return changes


def _failing_checks(results: list[ScenarioResult]) -> set[str]:
    return {
        check.name
        for result in results
        for check in wording.problems(result)
        if check.verdict == "fail"
    }


def _got_worse(a: Counter[str], b: Counter[str]) -> bool:
    if b["fail"] and not a["fail"]:
        return True
    if stats.chance_of_more(a["fail"], a.total(), b["fail"], b.total()) <= 0.05:
        return True
    # One inconclusive run in several is the machine's doing. Most of them is a lost proof.
    if _mostly(b, "inconclusive"):
        return _mostly(a, "pass", "known")
    return _mostly(b, "known") and _mostly(a, "pass")


def _mostly(tally: Counter[str], *outcomes: str) -> bool:
    return sum(tally[outcome] for outcome in outcomes) > tally.total() / 2


def _environment_warnings(a: Sequence[Summary], b: Sequence[Summary]) -> list[str]:
    def values(runs: Sequence[Summary], key: str) -> list[str]:
        found = {run.environment.get(key) for run in runs}
        return sorted("unknown" if value is None else str(value) for value in found)

    keys = dict.fromkeys(key for run in (*a, *b) for key in run.environment)
    return [
        f"the environments differ in {key}: "
        f"A has {' and '.join(values(a, key))}, B has {' and '.join(values(b, key))}"
        for key in keys
        if key not in _MEANT_TO_DIFFER and len(values([*a, *b], key)) > 1
    ]


def _only_in(side: str, these: _Results, those: _Results) -> list[str]:
    alone = []
    for node_id, results in these.items():
        if node_id not in those:
            outcomes = ", ".join(sorted({*map(wording.outcome, results.values())}))
            alone.append(f"{wording.short_name(node_id)} ({outcomes})")
    return [f"not compared, because only {side} ran them: {', '.join(alone)}"] if alone else []


def _calls_on_one_side(common: list[str], before: _Results, after: _Results) -> list[str]:
    """A run without the proxy lacks them in every scenario, which takes only one line to say."""
    a, b = (
        any(r.metrics.get(_OF_THE_PROXY[0]) is not None for id in common for r in side[id].values())
        for side in (before, after)
    )
    lacking = f"not compared, because {'B' if a else 'A'} ran without the API proxy"
    return [f"{lacking}: {', '.join(_OF_THE_PROXY)}"] if a != b else []


def _no_longer_measured(common: list[str], before: _Results, after: _Results) -> list[str]:
    """A percentile that falls on unfinished writes has no value, and so can't be seen to rise."""
    lost = [
        f"{metric} of {wording.short_name(node_id)}"
        for node_id in common
        if (measured := _figures(after[node_id]))
        for metric in _figures(before[node_id])
        if metric in _COSTS and metric not in measured and metric not in _OF_THE_PROXY
    ]
    return [f"not compared, because B has no value: {', '.join(lost)}"] if lost else []
