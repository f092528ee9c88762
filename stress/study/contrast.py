"""Whether two arms differ beyond the noise. The A/A control is judged by the same rule."""

from collections.abc import Mapping, Sequence
from math import exp, isinf, log, log1p
from statistics import median
from typing import Literal

from stress.report import wording
from stress.report.stats import Sample, apart, holm, interval_of_difference, t_test_p
from stress.study.figures import Figure

Outcome = Literal["higher", "lower", "within the noise", "too few to tell"]
Samples = Mapping[str, Sample]  # by figure

LEAST_N = 3
LEAST_SHARE = 0.1
# For a pair of arms: the chance of any false difference among the deciding figures, and the rest.
FALSE_ALARMS = {True: 0.05, False: 0.01}
UNFINISHED_MS = 5000  # the load gives up on a request after this long
# "Within the noise" needs an interval that rules out a difference as large as these.
LARGE_RATIO_OF_LATENCIES = 2.0
LARGE_SHARE = 0.25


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
        chances = [t_test_p(*_scaled(figure, *pair)) for figure, pair in pairs.items()]
        believed = holm(chances, false_alarms)
        for (figure, (old, new)), is_real in zip(pairs.items(), believed, strict=True):
            shift = median(new) - median(old)
            matters = abs(shift) >= max(figure.least, LEAST_SHARE * max(median(old), median(new)))
            if matters and apart(old, new):
                if is_real:
                    outcomes[figure.key] = "higher" if shift > 0 else "lower"
            elif _rules_out_a_large_difference(figure, a[figure.key], b[figure.key]):
                outcomes[figure.key] = "within the noise"
    return outcomes


def interval(figure: Figure, a: Sample, b: Sample) -> str:
    """Where `b` lies against `a`, with 95% confidence. Empty if the samples give no bounds."""
    if min(len(a), len(b)) < LEAST_N or any(map(isinf, (*a, *b))):
        return ""
    low, high = interval_of_difference(*_scaled(figure, a, b))
    if figure.unit == "ms":
        return f"{wording.figure(exp(low))} to {wording.figure(exp(high))} times"
    return " to ".join(("+" if end >= 0 else "-") + wording.figure(abs(end)) for end in (low, high))


def differs(outcome: Outcome) -> bool:
    return outcome in ("higher", "lower")


def improves(figure: Figure, outcome: Outcome) -> bool:
    return outcome == ("higher" if figure.more_is_better else "lower")


def _rules_out_a_large_difference(figure: Figure, a: Sample, b: Sample) -> bool:
    if any(map(isinf, (*a, *b))):
        return False  # what never finished may have been any amount slower
    farthest = max(map(abs, interval_of_difference(a, b)))
    if farthest <= max(figure.least, LARGE_SHARE * max(median(a), median(b))):
        return True
    in_logarithms = max(map(abs, interval_of_difference(*_scaled(figure, a, b))))
    return figure.unit == "ms" and in_logarithms <= log(LARGE_RATIO_OF_LATENCIES)


def _finite(figure: Figure, a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """What never finished counts as slower than anything that did."""
    slowest = max((value for value in (*a, *b) if not isinf(value)), default=1.0)
    ceiling = max(2 * slowest, UNFINISHED_MS if figure.unit == "ms" else 0)
    return [min(value, ceiling) for value in a], [min(value, ceiling) for value in b]


def _scaled(figure: Figure, a: Sample, b: Sample) -> tuple[Sample, Sample]:
    """The noise of a latency grows with it, and in logarithms it doesn't."""
    return (list(map(log1p, a)), list(map(log1p, b))) if figure.unit == "ms" else (a, b)
