"""Whether the shards among some runs make a whole."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stress.record.summary import Deal, Summary
from stress.report import wording

_MOST_NAMED = 10
# Of a run's environment, what is tested. The machine and the image's build may differ by shard.
_SUBJECT = ("target", "profile", "etcd", "workload", "tls")


class _Whole(NamedTuple):
    """Only shards that agree in all of this complete each other."""

    shards: int
    deal: Deal | None
    subject: tuple[object, ...]


def missing(parts: Sequence[Summary]) -> list[str]:
    """A warning for each whole that lacks a part."""
    wholes = _wholes(parts)
    warnings = []
    for whole, given in wholes.items():
        # With more shards than scenarios, the last ones have nothing to run, and leave no record.
        last = min(whole.shards, whole.deal.scenarios) if whole.deal else whole.shards
        if absent := [f"{n}/{whole.shards}" for n in range(1, last + 1) if n not in given]:
            names = ", ".join(absent[:_MOST_NAMED]) + (" …" if absent[_MOST_NAMED:] else "")
            which = _told_apart(whole, [each for each in wholes if each.shards == whole.shards])
            warnings.append(f"this is not the whole run: the merge is missing shard {names}{which}")
    return warnings


def repeated(parts: Sequence[Summary]) -> list[str]:
    """The shard 1/1 is a whole run, and those are merged to have repeats."""
    return [
        f"shard {number}/{whole.shards} ran {times} times, and each result is kept"
        for whole, given in _wholes(parts).items()
        for number, times in sorted(given.items())
        if times > 1 and whole.shards > 1
    ]


def _wholes(parts: Sequence[Summary]) -> dict[_Whole, Counter[int]]:
    """How often each shard of each is among the parts."""
    wholes: dict[_Whole, Counter[int]] = defaultdict(Counter)
    for part in filter(_has_started, parts):
        if shard := _shard_of(part):
            subject = tuple(map(part.environment.get, _SUBJECT))
            wholes[_Whole(shard[1], part.deal, subject)][shard[0]] += 1
    return wholes


def _has_started(run: Summary) -> bool:
    """One that got no cluster stands for no shard, and does not know what it was to test."""
    is_only_errors = bool(run.scenarios) and all(map(wording.never_began, run.scenarios))
    return bool(run.environment) or not is_only_errors


def _told_apart(whole: _Whole, alike: Sequence[_Whole]) -> str:
    differences = [
        f"{key}={value}"
        for index, (key, value) in enumerate(zip(_SUBJECT, whole.subject, strict=True))
        if any(other.subject[index] != value for other in alike)
    ]
    words = f" with {', '.join(differences)}" if differences else ""
    if any(other.deal != whole.deal for other in alike):
        deal = whole.deal
        which = f"selection {deal.digest} ({deal.scenarios} in all)" if deal else "an older record"
        words += f" of {which}. The shards selected different scenarios: give all the same tests"
    return words


def _shard_of(run: Summary) -> tuple[int, int] | None:
    # Older records name it only in their command. A merge joins its parts' commands with "; ".
    typed = re.findall(r"--stress-shard[= ]'?([0-9 /]+)", run.command)
    text = run.shard or (typed[-1] if typed and "; pytest " not in run.command else "")
    found = re.fullmatch(r" *([0-9]{1,6}) */ *([0-9]{1,6}) *", text)
    return (int(found[1]), int(found[2])) if found else None
