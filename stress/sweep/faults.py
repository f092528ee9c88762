"""The kinds of fault that a sweep tries, in the order in which it tries them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from stress.scenario import ActiveFault, Api, Scenario, Trap

BLIND_S = 5.0  # long enough for the operator's next several steps
REFUSED_S = 2.0
QUOTA_S = 4.0
MOST_REFUSALS = 3  # each doubles the operator's back-off, and so the time that the run takes
OLDER_VIEW = "older-view"


@dataclass(frozen=True)
class Kind:
    # Given the write and which of its occurrences. None: only at an operation's start.
    at_write: Callable[[Api, str, int], Trap] | None
    # Given the kind whose watch it is about, if only one. None: only at writes.
    at_start: Callable[[Scenario, tuple[str, ...]], ActiveFault] | None = None
    # `first`: it outlasts the next writes, so it begins only at the first of each verb and kind.
    # `status`: the same, and only at a status.
    writes: Literal["each", "first", "status"] = "each"
    verbs: tuple[str, ...] = ()  # of the writes at which a real API server may do it; empty: all
    alone: bool = True  # or else it stays in the scenario's namespace
    each_watch: bool = False  # at the start, it is also tried on each kind by itself
    standby: bool = False


def plural_in(write: str) -> str:
    return write.split()[1].partition("/")[0]


def _refusal(status: int, seconds: float, times: int = 0) -> Callable[[Api, str, int], Trap]:
    return lambda api, write, nth: api.at(
        write, lambda: api.refuse(write, status, times=times), seconds, nth=nth
    )


def _failed_reads(api: Api, write: str, nth: int) -> Trap:
    reads = f"read {plural_in(write)}"
    return api.at(
        write, lambda: api.refuse(reads, times=MOST_REFUSALS), REFUSED_S, nth=nth, side="after"
    )


def _held(api: Api, write: str, nth: int) -> Trap:
    return api.at(write, lambda: api.hold_watches(plural_in(write)), BLIND_S, nth=nth)


def _broken(api: Api, write: str, nth: int) -> Trap:
    return api.at(write, lambda: api.break_watches(plural_in(write)), BLIND_S, nth=nth)


# Each class of mistake gets a kind early: half-done work, errors, stale views and missed events.
# Kinds that can share the operator stand together, so that their runs overlap.
KINDS = {
    "lost-reply": Kind(Api.lose_reply, alone=False),
    # The count of status writes varies, so no number picks the last, which nothing writes over.
    "every-status-500": Kind(
        lambda api, write, _: api.refuse_every(write), writes="status", alone=False
    ),
    "crash-after": Kind(Api.crash_after),
    "held-watch": Kind(
        _held, lambda etcd, kinds: etcd.api.optional.hold_watches(*kinds), "first", each_watch=True
    ),
    "operator-down": Kind(None, lambda etcd, _: etcd.operator.keep_down()),
    "broken-watch": Kind(
        _broken, lambda etcd, kinds: etcd.api.optional.break_watches(*kinds), "first"
    ),
    # The tour itself notes the version, and restarts the operator after the next operation.
    OLDER_VIEW: Kind(None, writes="first"),
    "error-500": Kind(_refusal(500, 0, times=1), alone=False),
    "quota-403": Kind(_refusal(403, QUOTA_S, MOST_REFUSALS), verbs=("create",), alone=False),
    "conflict-409": Kind(Api.conflict, verbs=("update", "patch"), alone=False),
    "failed-reads": Kind(_failed_reads, writes="first", alone=False),
    "busy-429": Kind(_refusal(429, REFUSED_S), alone=False),
    "crash-before": Kind(Api.crash_before),
    "cut-off": Kind(
        lambda api, write, nth: api.at(write, api.cut_off, nth=nth), writes="first", standby=True
    ),
}
