"""Kubernetes label selectors, matched locally so that one watch of pods serves everyone."""

import re
from collections.abc import Mapping
from typing import Any

Selector = Mapping[str, Any]  # a LabelSelector object

_KEY = r"([\w./-]+)"
_COMPARISON = re.compile(rf"{_KEY}\s*(==|=|!=)\s*([\w.-]*)")
_SET = re.compile(rf"{_KEY}\s+(in|notin)\s*\(([^()]*)\)")
_PRESENCE = re.compile(rf"(!?)\s*{_KEY}")


def parse_selector(text: str) -> Selector:
    """Read kubectl's `-l` syntax."""
    expressions = []
    for term in map(str.strip, re.split(r",(?![^()]*\))", text) if text.strip() else []):
        if found := _COMPARISON.fullmatch(term) or _SET.fullmatch(term):
            key, operator = found[1], "NotIn" if found[2] in ("!=", "notin") else "In"
            values = [value.strip() for value in found[3].split(",")]
        elif found := _PRESENCE.fullmatch(term):
            key, operator, values = found[2], "DoesNotExist" if found[1] else "Exists", []
        else:
            raise ValueError(f"{text!r} is not a label selector")
        expressions.append({"key": key, "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def selects(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    """As in Kubernetes, an empty selector selects everything and an absent one nothing."""
    if selector is None:
        return False
    return (selector.get("matchLabels") or {}).items() <= labels.items() and all(
        _holds(expression, labels) for expression in selector.get("matchExpressions") or []
    )


def _holds(expression: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    key, operator = str(expression["key"]), str(expression["operator"])
    if operator in ("Exists", "DoesNotExist"):
        return (key in labels) == (operator == "Exists")
    return (labels.get(key) in expression["values"]) == (operator == "In")
