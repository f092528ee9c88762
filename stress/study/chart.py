"""One figure as an SVG: a bar for each arm's median, and a dot for each measurement."""

from collections.abc import Sequence
from math import isinf
from statistics import median

from markupsafe import Markup

from stress.study.figures import Figure
from stress.study.results import Table

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 215, 535, 34, 24

STYLE = """
.dots { display: block; width: 100%; max-width: 760px; font: 12px system-ui, sans-serif; }
.dots text { fill: var(--ink); }
.dots .title { font-size: 14px; font-weight: 700; }
.dots .caption { fill: var(--quiet); font-size: 11px; }
.dots .ground { fill: var(--card); }
.dots .axis { stroke: var(--quiet); }
.dots .median { fill: var(--pale-blue); }
.dots circle { fill: var(--blue); stroke: var(--card); }
.dots .unfinished { fill: var(--orange); }
.dots .endless { fill: var(--pale-orange); stroke: var(--orange); stroke-dasharray: 4 3; }
.dots .grid { stroke: var(--pale-blue); }
.dots .line-0 { fill: none; stroke: var(--blue); stroke-width: 2; }
.dots .line-1 { fill: none; stroke: var(--orange); stroke-width: 2; stroke-dasharray: 6 3; }
"""


def chart(
    tables: Sequence[Table], figure: Figure, caption: str = "", style: str = ""
) -> Markup | None:
    """None if nothing was measured. With a `style` it stands alone."""
    rows = [(t, arm, arm.samples.get(figure.key, [])) for t in tables for arm in t.arms]
    values = [value for _, _, sample in rows for value in sample]
    if not values:
        return None
    top = max((value for value in values if not isinf(value)), default=0) or 1
    if any(map(isinf, values)):
        top *= 2  # so that nothing that finished looks as slow

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(value / top, 1), 1)

    shapes: list[str] = []
    y = TOP
    for table, arm, sample in rows:
        if arm is table.arms[0]:
            y += 8
            shapes.append(label(12, y + 16, table.budget, "caption"))
        shapes.append(label(LEFT - 8, y + 16, arm.name, anchor="end"))
        if sample:
            width = round(x(median(sample)) - LEFT, 1)
            kind = "endless" if isinf(median(sample)) else "median"
            shapes.append(
                f'<rect class="{kind}" x="{LEFT}" y="{y + 4}" width="{width}" height="16"/>'
            )
        shapes += [
            f'<path class="unfinished" d="M{RIGHT - 4} {y + 6}l10 6l-10 6z"/>'
            if isinf(value)
            else f'<circle cx="{x(value)}" cy="{y + 12}" r="4"/>'
            for value in sample
        ]
        shapes.append(label(RIGHT + 14, y + 16, figure.summary(sample, with_unit=False)))
        y += ROW
    shapes.insert(0, f'<path class="axis" d="M{LEFT} {TOP + 8}V{y}"/>')
    title = figure.heading[0].upper() + figure.heading[1:]
    return framed(title, shapes, y, f"Bar: median, from 0. Dot: one measurement. {caption}", style)


def framed(title: str, shapes: Sequence[str], bottom: int, caption: str, style: str = "") -> Markup:
    height = bottom + 30
    opening = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" class="dots" viewBox="0 0 {0} {1}" width="{0}" '
        'role="img"><title>{2}</title>'
    ).format(WIDTH, height, title)
    parts = [
        opening,
        f"<style>{style}</style>" if style else "",
        f'<rect class="ground" width="{WIDTH}" height="{height}" rx="6"/>',
        label(12, 24, title, "title"),
        *shapes,
        label(12, bottom + 20, caption, "caption"),
        "</svg>",
    ]
    return Markup("\n".join(parts))


def label(x: float, y: float, text: str, kind: str = "", anchor: str = "start") -> Markup:
    shape = Markup('<text class="{}" x="{}" y="{}" text-anchor="{}">{}</text>')
    return shape.format(kind, x, y, anchor, text)
