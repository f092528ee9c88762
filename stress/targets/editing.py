"""Sets the value at a path, in a whole object or by a JSON merge patch."""

from collections.abc import Sequence
from typing import Any

from stress.errors import StressError
from stress.observer.paths import Match, Step, parse, position


def leads_into_list(path: str) -> bool:
    return not all(isinstance(step, str) for step in parse(path))


def patched(item: Any, patch: Any) -> Any:
    """A copy after a JSON merge patch: mappings merge, and None removes a key."""
    if not isinstance(patch, dict):
        return patch
    result = dict(item) if isinstance(item, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value)
    return result


def put(item: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A copy with the value merged in at the path."""
    result: dict[str, Any] = patched(item, patch_for(item, path, value))
    return result


def patch_for(item: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A merge patch replaces a list whole, so this one holds the rest of any list in `item`."""
    try:
        patch: dict[str, Any] = _patch(item, parse(path), value)
    except IndexError as error:
        raise StressError(
            f"cannot set {path}: {error}. Put the item in the target's `resource.base`."
        ) from None
    return patch


def _patch(item: Any, steps: Sequence[Step], value: Any) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        return {step: _patch(item.get(step) if isinstance(item, dict) else None, rest, value)}
    items = list(item) if isinstance(item, list) else []
    index = position(items, step)
    if index is None:
        if value is None:
            return items
        if isinstance(step, int) and step > len(items):
            raise IndexError(f"the list has no item {step}")
        index = len(items)
        items.append({step.key: step.text} if isinstance(step, Match) else None)
    if value is None and not rest:
        del items[index]
    else:
        items[index] = patched(items[index], _patch(items[index], rest, value))
    return items
