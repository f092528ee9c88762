"""What a study was asked to vary, checked in full before anything starts."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Self, TypeVar, get_args

from stress.config.userfile import suggest
from stress.errors import StressError, read_flag
from stress.quantity import millicores, whole_number

T = TypeVar("T")

Part = Literal["request", "limit", "capacity", "profile", "debounce", "footprint", "burst"]
PARTS: tuple[Part, ...] = get_args(Part)

QUICK_PARTS = ("request", "capacity", "debounce")  # the rest need repeats to say anything
USUAL_MINUTES = 40
MOST_CLUSTERS = 12  # of 7 members each; a node holds 110 pods


@dataclass(frozen=True, kw_only=True)
class Design:
    parts: tuple[Part, ...] = PARTS
    repeats: int = 3
    requests_m: tuple[int, ...] = (0, 10, 50, 150)
    limits_m: tuple[int, ...] = (100, 250)
    bound_ms: int = 100
    v2_weights: bool = False
    minutes: int = 0  # until then, a part whose answer is open gets more rounds
    clusters: tuple[int, ...] = (1, 3)  # four can overload two cores, which then ranks no pool
    pools: tuple[int, ...] = (1, 5)
    clusters_under_every_budget: bool = False  # or else only the most are
    burst_repeats: int | None = None  # by default, only the arms that compare pools are repeated
    disk_writes_per_s: int = 5
    quick: bool = False
    full: bool = False  # every arm under every budget

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        if args.quick and args.full:
            raise StressError("--quick and --full contradict each other: choose one")

        def up_to(most: int) -> Callable[[str], int]:
            return lambda text: whole_number(text, 1, most)

        def counts(flag: str, text: str | None, most: int) -> tuple[int, ...]:
            return tuple(sorted(listed(flag, text, up_to(most))))

        def count(flag: str, text: str | None, most: int) -> int | None:
            return None if text is None else read_flag(flag, text, up_to(most))

        asked = listed("--only", args.only, _part)
        usual = QUICK_PARTS if args.quick else PARTS
        repeats = count("--repeats", args.repeats, 100) or cls.repeats
        return cls(
            parts=tuple(part for part in PARTS if part in (asked or usual)),
            repeats=repeats,
            requests_m=tuple(sorted(listed("--requests", args.requests, millicores)))
            or ((0, 50) if args.quick else cls.requests_m),
            limits_m=tuple(sorted(listed("--limits", args.limits, _limit))) or cls.limits_m,
            bound_ms=count("--p99", args.p99, 2000) or cls.bound_ms,
            v2_weights=bool(args.v2_weights),
            minutes=count("--minutes", args.minutes, 24 * 60)
            or (0 if args.quick or args.repeats or args.burst_repeats else USUAL_MINUTES),
            clusters=counts("--clusters", args.clusters, MOST_CLUSTERS)
            or ((1, 2, 3, 4) if args.full else cls.clusters),
            clusters_under_every_budget=bool(args.full or args.clusters),
            pools=counts("--pools", args.pools, 1000) or cls.pools,
            burst_repeats=count("--burst-repeats", args.burst_repeats, 100)
            or (repeats if args.full else None),
            disk_writes_per_s=count("--disk-writes", args.disk_writes, 10_000)
            or cls.disk_writes_per_s,
            quick=bool(args.quick),
            full=bool(args.full),
        )


def listed(flag: str, text: str | None, parse: Callable[[str], T]) -> list[T]:
    """The values of a comma-separated flag. Empty if it was not given."""
    if text is None:
        return []
    values = [read_flag(flag, item, parse) for item in text.split(",")]
    if len(set(values)) < len(values):
        raise StressError(f"{flag} is `{text}`: name each value once")
    return values


def _limit(text: str) -> int:
    if (limit_m := millicores(text)) < 10:
        raise ValueError("the kernel's smallest limit is 10m; the arm with none always runs")
    return limit_m


def _part(text: str) -> Part:
    for part in PARTS:
        if part == text.lower():
            return part
    raise ValueError(suggest(text, PARTS))
