"""Whether the shards among some runs make a whole."""

import re
from collections import Counter
from collections.abc import Sequence

from stress.record.summary import Summary

_MOST_NAMED = 10


def missing(parts: Sequence[Summary]) -> list[str]:
    """A warning for each way of sharding that lacks a part."""
    given = set(filter(None, map(_shard_of, parts)))
    warnings = []
    for count in sorted({count for _, count in given}):
        absent = [f"{n}/{count}" for n in range(1, count + 1) if (n, count) not in given]
        if absent:
            names = ", ".join(absent[:_MOST_NAMED]) + (" …" if absent[_MOST_NAMED:] else "")
            warnings.append(f"this is not the whole run: the merge is missing shard {names}")
    return warnings


def repeated(parts: Sequence[Summary]) -> list[str]:
    """The shard 1/1 is a whole run, and those are merged to have repeats."""
    tally = Counter(filter(None, map(_shard_of, parts)))
    return [
        f"shard {number}/{count} ran {times} times, and each result is kept"
        for (number, count), times in sorted(tally.items())
        if times > 1 and count > 1
    ]


def _shard_of(run: Summary) -> tuple[int, int] | None:
    # Older records name it only in their command. A merge joins its parts' commands with "; ".
    typed = re.findall(r"--stress-shard[= ]'?([0-9 /]+)", run.command)
    text = run.shard or (typed[-1] if typed and "; pytest " not in run.command else "")
    found = re.fullmatch(r" *([0-9]{1,6}) */ *([0-9]{1,6}) *", text)
    return (int(found[1]), int(found[2])) if found else None
