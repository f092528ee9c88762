"""Paths into an object: `spec.size`, `a[0].b`, `a[name=etcd].b` and `a["x.y/z"]`."""

import re
from functools import lru_cache
from typing import Any, NamedTuple


class Match(NamedTuple):
    """The first item of a list whose `key` holds this text."""

    key: str
    text: str


Step = str | int | Match

_QUOTED = r""""[^"]*"|'[^']*'"""
_STEP = re.compile(
    r"\.(?P<key>[\w-]+)"
    r"|\[(?P<index>[0-9]{1,9})\]"
    rf"|\[(?P<quoted>{_QUOTED})\]"
    rf"""|\[(?P<by>[\w-]+)=(?P<text>{_QUOTED}|[^\]\["'\s=]+)\]""",
    re.ASCII,
)


@lru_cache(maxsize=1024)
def parse(path: str) -> tuple[Step, ...]:
    text = path if path.startswith(('["', "['")) else f".{path}"
    steps: list[Step] = []
    at = 0
    while at < len(text):
        if not (found := _STEP.match(text, at)):
            raise ValueError(
                f"{path!r} is not a dotted path, like spec.size, spec.containers[0].image, "
                'spec.containers[name=etcd].image or metadata.labels["a.b/c"]'
            )
        if found["by"]:
            steps.append(Match(found["by"], _unquoted(found["text"])))
        elif found["index"]:
            steps.append(int(found["index"]))
        else:
            steps.append(found["key"] or _unquoted(found["quoted"]))
        if len(steps) > 1 and isinstance(steps[-2], Match) and not isinstance(steps[-1], str):
            raise ValueError(f"{path!r} takes a mapping for a list: put a key before {found[0]}")
        at = found.end()
    return tuple(steps)


def dig(item: Any, path: str) -> Any:
    """The value at a path; None if it is absent or the path is empty."""
    if not path:
        return None
    for step in parse(path.strip(".")):
        if isinstance(step, str):
            item = item.get(step) if isinstance(item, dict) else None
        else:
            index = position(item, step) if isinstance(item, list) else None
            item = None if index is None else item[index]
    return item


def position(items: list[Any], step: int | Match) -> int | None:
    if isinstance(step, int):
        return step if step < len(items) else None
    for index, item in enumerate(items):
        value = item.get(step.key) if isinstance(item, dict) else None
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if value is not None and text == step.text:
            return index
    return None


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] in "\"'" else text
