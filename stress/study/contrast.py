"""Whether two arms differ beyond the noise. The A/A control is judged by the same rule."""

from collections.abc import Mapping, Sequence
from math import isinf, log1p
from statistics import median
from typing import Literal

from stress.report.stats import Sample, apart, holm, t_test_p
from stress.study.figures import Figure

Outcome = Literal["higher", "lower", "within the noise", "too few to tell"]
Samples = Mapping[str, Sample]  # by figure

LEAST_N = 3
LEAST_SHARE = 0.1
# For a pair of arms: the chance of any false difference among the deciding figures, and the rest.
FALSE_ALARMS = {True: 0.05, False: 0.01}
UNFINISHED_MS = 5000  # the load gives up on a request after this long


def contrast(figures: Sequence[Figure], a: Samples, b: Samples) -> dict[str, Outcome]:
    """By figure, how `b` stands to `a`."""
    outcomes: dict[str, Outcome] = {figure.key: "too few to tell" for figure in figures}
    for decides, false_alarms in FALSE_ALARMS.items():
        pairs = {
            figure: _finite(figure, a[figure.key], b[figure.key])
            for figure in figures
            if figure.decides == decides
            and all(len(arm.get(figure.key, ())) >= LEAST_N for arm in (a, b))
        }
        chances = [_chance(figure, *pair) for figure, pair in pairs.items()]
        believed = holm(chances, false_alarms)
        for (figure, (old, new)), is_real in zip(pairs.items(), believed, strict=True):
            shift = median(new) - median(old)
            matters = abs(shift) >= max(figure.least, LEAST_SHARE * max(median(old), median(new)))
            if not (matters and apart(old, new)):
                outcomes[figure.key] = "within the noise"
            elif is_real:  # otherwise the arms look apart, and only more repeats could prove it
                outcomes[figure.key] = "higher" if shift > 0 else "lower"
    return outcomes


def differs(outcome: Outcome) -> bool:
    return outcome in ("higher", "lower")


def improves(figure: Figure, outcome: Outcome) -> bool:
    return outcome == ("higher" if figure.more_is_better else "lower")


def _finite(figure: Figure, a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """What never finished counts as slower than anything that did."""
    slowest = max((value for value in (*a, *b) if not isinf(value)), default=1.0)
    ceiling = max(2 * slowest, UNFINISHED_MS if figure.unit == "ms" else 0)
    return [min(value, ceiling) for value in a], [min(value, ceiling) for value in b]


def _chance(figure: Figure, a: Sample, b: Sample) -> float:
    if figure.unit == "ms":  # the noise of a latency grows with it
        a, b = [log1p(value) for value in a], [log1p(value) for value in b]
    return t_test_p(a, b)
