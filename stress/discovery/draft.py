"""A target in the making, in which each value carries how it was found."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from stress.targets.target import Feature, Target

GUESS = "GUESS"
WIDTH = 100


@dataclass(frozen=True)
class Finding:
    value: Any
    how: str
    is_guess: bool = False


class Draft:
    """Keys are dotted, like `resource.paths.size`. A later finding replaces an earlier one."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self.features: dict[Feature, Finding] = {}
        self.notes: list[str] = []
        self.schema_fields: dict[str, Any] = {}  # the CRD's, by dotted path

    def found(self, key: str, value: Any, how: str) -> None:
        self.findings[key] = Finding(value, how)

    def guess(self, key: str, value: Any, how: str) -> None:
        self.findings[key] = Finding(value, how, is_guess=True)

    def claim(self, feature: Feature, how: str, *, is_guess: bool = False) -> None:
        self.features[feature] = Finding(feature, how, is_guess)

    def get(self, key: str) -> Any:
        return self.findings[key].value if key in self.findings else None

    @property
    def guesses(self) -> list[str]:
        return [key for key, each in (self.findings | self.features).items() if each.is_guess]

    def target(self) -> Target:
        return Target.model_validate(yaml.safe_load(self.text()))

    def text(self) -> str:
        tree: dict[str, Any] = {}
        for key, finding in list(self.findings.items()):
            *parents, leaf = key.split(".")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = finding
        lines = _comment(
            "Written by `etcd-stress init`. Each value says how it was found. "
            f"Check those marked {GUESS}."
        )
        for key in filter(tree.__contains__, Target.model_fields):
            lines += ["", *_lines(key, tree[key], "")]
        if self.features:
            lines += ["", "features:"]
        for feature, finding in sorted(self.features.items()):
            lines += [*_why(finding, "  "), f"  - {feature}"]
        for note in self.notes:
            lines += ["", *_comment(note)]
        return "\n".join([*lines, ""])


def _lines(key: str, node: Finding | dict[str, Any], indent: str) -> Iterator[str]:
    if isinstance(node, Finding):
        yield from _why(node, indent)
        dumped = yaml.safe_dump({key: node.value}, sort_keys=False, width=math.inf)
        yield from (indent + line for line in dumped.splitlines())
        return
    yield f"{indent}{key}:"
    for child, below in node.items():
        yield from _lines(child, below, f"{indent}  ")


def _why(finding: Finding, indent: str) -> list[str]:
    return _comment(f"{GUESS}: {finding.how}" if finding.is_guess else finding.how, indent)


def _comment(text: str, indent: str = "") -> list[str]:
    """An operator's own words may be in it, and must stay inside the comment."""
    plain = "".join(each if each.isprintable() else " " for each in text)
    lines = textwrap.wrap(plain, WIDTH - len(indent) - 2, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]
