"""Telling a difference from noise, with few samples and many comparisons. Knows nothing of runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

Sample = Sequence[float]

# Related series are noisy in related ways but not the same, so all of them together count for
# no more than this many observations of any one.
_MOST_BORROWED_FREEDOM = 8


@dataclass(frozen=True, slots=True)
class Spread:
    n: int
    low: float
    median: float
    high: float


@dataclass(frozen=True, slots=True)
class Noise:
    variance: float
    freedom: int  # degrees of freedom: how well the variance is known


def spread(sample: Sample) -> Spread:
    return Spread(len(sample), min(sample), median(sample), max(sample))


def apart(a: Sample, b: Sample) -> bool:
    """Whether the ranges don't meet, which one outlier cannot bring about."""
    return max(a) < min(b) or max(b) < min(a)


def noise_within(*samples: Sample) -> Noise:
    """The pooled variance of samples around their own means."""
    squares = 0.0
    for sample in samples:
        mean = fmean(sample)
        squares += sum((value - mean) ** 2 for value in sample)
    freedom = sum(len(sample) - 1 for sample in samples)
    return Noise(squares / freedom if freedom else 0.0, freedom)


def steadied(own: Noise, family: Noise) -> Noise:
    """A series' noise, given that of the family of related series that it belongs to.

    Among hundreds of three-point samples, some agree closely by luck and would make any shift
    look certain. So none is taken to be quieter than its family.
    """
    borrowed = min(_MOST_BORROWED_FREEDOM, family.freedom - own.freedom)
    return Noise(max(own.variance, family.variance), own.freedom + borrowed)


def t_test_p(a: Sample, b: Sample, noise: Noise | None = None) -> float:
    """Student's two-sided p: how often noise alone puts the means this far apart."""
    noise = noise or noise_within(a, b)
    shift = abs(fmean(b) - fmean(a))
    if noise.freedom < 1 or shift == 0:
        return 1.0
    error = math.sqrt(noise.variance * (1 / len(a) + 1 / len(b)))
    return student_tails(shift / error, noise.freedom) if error else 0.0


def interval_of_difference(a: Sample, b: Sample, missed: float = 0.05) -> tuple[float, float]:
    """Student's interval for the mean of `b` less that of `a`. Together they need 3 values."""
    noise, low, high = noise_within(a, b), 0.0, 1000.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if student_tails(middle, noise.freedom) > missed else (low, middle)
        )
    reach = high * math.sqrt(noise.variance * (1 / len(a) + 1 / len(b)))
    return fmean(b) - fmean(a) - reach, fmean(b) - fmean(a) + reach


def student_tails(t: float, freedom: int) -> float:
    """P(|T| > t), by the finite series for whole degrees of freedom."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    odd = freedom % 2
    total, term = 0.0, math.cos(angle) ** odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = math.sin(angle) * total
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


def chance_of_more(hits_a: int, n_a: int, hits_b: int, n_b: int) -> float:
    """Fisher's one-sided p: how often chance gives B at least this share of all the hits."""
    hits = hits_a + hits_b
    ways = sum(math.comb(n_b, k) * math.comb(n_a, hits - k) for k in range(hits_b, hits + 1))
    return ways / math.comb(n_a + n_b, hits)


def holm(chances: Sequence[float], false_alarms: float) -> list[bool]:
    """Holm's method: which to believe, if the chance of any false one is to be `false_alarms`."""
    believed = [False] * len(chances)
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        if chances[index] > false_alarms / (len(chances) - rank):
            break
        believed[index] = True
    return believed
