"""Latency against offered load as an SVG: a line through each budget's medians."""

from collections.abc import Sequence
from math import isinf, log, log10
from statistics import median

from markupsafe import Markup

from stress.study.chart import framed, label
from stress.study.figures import RATES, p99_at
from stress.study.results import Table

LEFT, RIGHT, TOP, BOTTOM = 90, 640, 50, 250
_DECADES = 4  # from 1 ms; what never finished is drawn at the top


def curve(tables: Sequence[Table]) -> Markup | None:
    """None if nothing was measured."""
    if not any(table.has(p99_at(RATES[0])) for table in tables):
        return None
    shapes: list[str] = []
    for decade in range(_DECADES + 1):
        y = _y(10**decade)
        shapes.append(f'<path class="grid" d="M{LEFT} {y}H{RIGHT}"/>')
        text = "unfinished" if decade == _DECADES else f"{10**decade:,} ms"
        shapes.append(label(LEFT - 10, y + 4, text, anchor="end"))
    shapes += [label(_x(rate), BOTTOM + 18, f"{rate:,}", anchor="middle") for rate in RATES]
    for number, table in enumerate(tables):
        (arm,) = table.arms
        samples = {rate: found for rate in RATES if (found := arm.samples.get(p99_at(rate)))}
        points = [(_x(rate), _y(median(sample))) for rate, sample in samples.items()]
        kind, line = f"line-{number % 2}", " ".join(f"{x},{y}" for x, y in points)
        shapes.append(f'<polyline class="{kind}" points="{line}"/>')
        shapes += [
            f'<circle class="{kind}" cx="{_x(rate)}" cy="{_y(value)}" r="3"/>'
            for rate, sample in samples.items()
            for value in sample
        ]
        shapes.append(f'<path class="{kind}" d="M{RIGHT + 14} {TOP + 20 * number}h16"/>')
        shapes.append(label(RIGHT + 36, TOP + 4 + 20 * number, table.budget))
    caption = "Requests a second. Line: median. Dot: one trial. Both scales are logarithmic."
    return framed("The p99 of requests against offered load", shapes, BOTTOM + 22, caption)


def _x(rate: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * log(rate / RATES[0]) / log(RATES[-1] / RATES[0]), 1)


def _y(ms: float) -> float:
    decades = _DECADES if isinf(ms) else min(log10(max(ms, 1)), _DECADES)
    return round(BOTTOM - (BOTTOM - TOP) * decades / _DECADES, 1)
