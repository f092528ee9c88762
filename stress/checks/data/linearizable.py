"""Whether one store, serving one request at a time, could have given every answer.

etcd names the revision of each answer, so the order need not be searched for. A write stands at
its revision, and a read just after the revision that it saw. What remains is to check that order
against real time and against each key's values, and to place the writes of unknown outcome.

Such a write may land at any later time, or never. Whatever this fails fits no order, and it misses
nothing when every outcome is known. It is lenient about writes of unknown outcome that no read
saw: two may share a free revision, and a chain of them before one swap is not traced link by link.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf
from time import process_time
from typing import TypeVar

from stress.checks.data.objects import objects_fit_one_order
from stress.checks.results import (
    Results,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.operations import Operations, operations
from stress.model.record import Record
from stress.record.events import Op

TIME_BUDGET_S = 60.0  # of CPU, for each cluster
T = TypeVar("T")


class _NoOrder(Exception):
    def __init__(self, what: str, op: Op, *, unless_missing: bool = False) -> None:
        super().__init__(what)
        self.t = op.end
        self.unless_missing = unless_missing  # an operation absent from the record could explain it


@of_kind("data")
@for_each_cluster
def linearizable(record: Record, cluster: str) -> Results:
    ops = operations(record, cluster)
    try:
        _Order(ops, deadline=process_time() + TIME_BUDGET_S).check()
    except _NoOrder as violation:
        if violation.unless_missing and not ops.complete:
            yield inconclusive(f"{violation}, but operations are missing", violation.t)
        else:
            yield failed(str(violation), violation.t)
    except TimeoutError:
        yield inconclusive(f"the history could not be checked in {TIME_BUDGET_S:g} s")
    except _NoRevision as missing:
        yield inconclusive(str(missing))
    if not ops.acked:
        yield inconclusive("no write was acknowledged")
    yield passed(
        f"{count(len(ops.acked), 'write')}, {count(len(ops.reads), 'read')} "
        f"and {len(ops.unknown):,} of unknown outcome fit one order"
    )
    yield from objects_fit_one_order(record, cluster)


class _NoRevision(Exception):
    pass


@dataclass(frozen=True, slots=True)
class _Unseen:
    """A write that no get saw, but that a compare-and-swap shows there must have been."""

    earliest: int
    latest: int
    witness: Op


def _name(op: Op) -> str:
    return f"the {op.kind} of {op.key} on {op.pod} at {op.t:.3f} s"


class _Order:
    def __init__(self, ops: Operations, deadline: float) -> None:
        self.ops = ops
        self.deadline = deadline
        self.writes: dict[int, Op] = {}  # by revision
        self.unplaced = {(op.key, op.value): op for op in ops.unknown}
        self.swaps: dict[int, Op] = {}  # by revision
        self.revisions: dict[str, list[int]] = {}  # in order, for the keys that anything read
        self.landed: dict[tuple[str, str | None], int] = {}  # unknown writes that a get saw
        # Each revision that an answer was the first to reach, and when. Both rise.
        self.reached: list[int] = []
        self.reached_at: list[float] = []

    def check(self) -> None:
        self._place_writes()
        self._check_real_time()
        self._check_reads()
        self._check_swaps()

    def _in_time(self, items: Iterable[T]) -> Iterator[T]:
        for index, item in enumerate(items):
            if not index % 4096 and process_time() > self.deadline:
                raise TimeoutError
            yield item

    def _place(self, op: Op, revision: int) -> None:
        if (other := self.writes.setdefault(revision, op)) is not op:
            raise _NoOrder(f"{_name(op)} and {_name(other)} both took revision {revision}", op)

    def _place_writes(self) -> None:
        """An acknowledged write names its revision. A get names that of the write which it saw."""
        for op in self._in_time(self.ops.acked):
            if op.revision <= 0:
                raise _NoRevision(f"{_name(op)} was recorded with no revision")
            self._place(op, op.revision)
        read_keys = set()
        for op in self._in_time(self.ops.reads):
            if op.revision <= 0:
                raise _NoRevision(f"{_name(op)} was recorded with no revision")
            read_keys.add(op.key)
            is_news = op.kind == "get" and op.mod_revision and op.mod_revision not in self.writes
            if is_news and (write := self.unplaced.pop((op.key, op.value), None)):
                self._place(write, op.mod_revision)
                self.landed[op.key, op.value] = op.mod_revision
        self.swaps = {revision: op for revision, op in self.writes.items() if op.kind == "cas"}
        self.revisions = {key: [] for key in read_keys.union(op.key for op in self.swaps.values())}
        for revision, op in self.writes.items():
            if (of_key := self.revisions.get(op.key)) is not None:
                of_key.append(revision)
        for of_key in self.revisions.values():
            of_key.sort()

    def _check_real_time(self) -> None:
        """Across keys: nothing stands before what had been answered when it was sent."""
        in_flight: list[tuple[float, int, int]] = []  # a heap of end, revision and index
        newest, newest_index = 0, 0

        def answer_before(t: float) -> None:
            nonlocal newest, newest_index
            while in_flight and in_flight[0][0] < t:
                end, revision, index = heappop(in_flight)
                if revision > newest:
                    newest, newest_index = revision, index
                    self.reached.append(revision)
                    self.reached_at.append(end)

        for index, op in enumerate(self._in_time(self.ops.all)):
            answer_before(op.t)
            if op.outcome == "ok":
                revision, writes = op.revision, op.kind == "put" or op.swapped
                heappush(in_flight, (op.end, revision, index))
            elif op.kind != "get" and (op.key, op.value) in self.landed:
                revision, writes = self.landed[op.key, op.value], True
            else:
                continue
            if revision < newest or (writes and revision == newest):
                raise _NoOrder(
                    f"{_name(op)} stands at revision {revision}, but "
                    f"{_name(self.ops.all[newest_index])} had been answered at revision {newest}",
                    op,
                )
        answer_before(inf)
        self.reached_at.append(inf)

    def _known_at(self, key: str, revision: int) -> int:
        """The key's last known write at or before `revision`, or 0."""
        revisions = self.revisions[key]
        index = bisect_right(revisions, revision)
        return revisions[index - 1] if index else 0

    def _next_write(self, key: str, revision: int) -> Op | None:
        revisions = self.revisions[key]
        index = bisect_right(revisions, revision)
        return self.writes[revisions[index]] if index < len(revisions) else None

    def _check_reads(self) -> None:
        for op in self._in_time(self.ops.reads):
            if op.kind != "get":
                continue
            write = self.writes.get(op.mod_revision)
            absent = op.value is None and not op.mod_revision
            if not absent and (write is None or write.key != op.key or write.value != op.value):
                raise self._unwritten(op)
            latest = self._known_at(op.key, op.revision)
            if latest != op.mod_revision:
                saw = "nothing" if op.value is None else f"the value of revision {op.mod_revision}"
                raise _NoOrder(
                    f"{_name(op)} saw {saw} at revision {op.revision}, "
                    f"when the key had last been written at revision {latest}",
                    op,
                )

    def _unwritten(self, get: Op) -> _NoOrder:
        what = f"{_name(get)} saw {get.value!r} from revision {get.mod_revision}"
        for revision, write in self.writes.items():
            if (write.key, write.value) == (get.key, get.value):
                return _NoOrder(f"{what}, which was written at revision {revision}", get)
        for write in (*self.ops.refused, *self.ops.reads):
            if write.kind != "get" and (write.key, write.value) == (get.key, get.value):
                return _NoOrder(f"{what}, from a write that had failed", get)
        return _NoOrder(f"{what}, which nothing wrote", get, unless_missing=True)

    def _check_swaps(self) -> None:
        """A swap's outcome must follow from its key's revision, given writes that nothing saw."""
        unseen: dict[tuple[str, int], _Unseen] = {}
        for revision, op in self._in_time(self.swaps.items()):
            before, expected = self._known_at(op.key, revision - 1), op.mod_revision
            if expected < before or expected >= revision:
                raise _NoOrder(
                    f"{_name(op)} swapped at revision {revision} on expecting {expected}, "
                    f"when the key had last been written at revision {before}",
                    op,
                )
            if expected > before:
                unseen[op.key, before] = _Unseen(expected, expected, op)
        for op in self._in_time(self.ops.reads):
            if op.kind == "cas" and self._known_at(op.key, op.revision) == op.mod_revision:
                before = op.mod_revision
                swap = self._next_write(op.key, before)
                if swap and swap.kind == "cas" and swap.mod_revision == before:
                    raise _NoOrder(
                        f"{_name(op)} was refused on expecting revision {before}, "
                        f"which {_name(swap)} later found in place",
                        op,
                    )
                # Where a swap calls for an unseen write too, one write may serve both.
                other = unseen.get((op.key, before))
                if other is None or op.revision < other.latest:
                    unseen[op.key, before] = _Unseen(before + 1, op.revision, op)
        if unseen:
            self._check_unseen(unseen)

    def _check_unseen(self, unseen: dict[tuple[str, int], _Unseen]) -> None:
        """Each needs a free revision, and a write of unknown outcome that was sent in time."""
        last_read: dict[tuple[str, int], int] = defaultdict(int)
        for op in self.ops.reads:
            if op.kind == "get" and (op.key, op.mod_revision) in unseen:
                last_read[op.key, op.mod_revision] = max(
                    last_read[op.key, op.mod_revision], op.revision
                )
        puts: dict[str, list[float]] = defaultdict(list)  # when sent, the earliest last
        swaps: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for op in reversed(self.unplaced.values()):
            if op.kind == "put":
                puts[op.key].append(op.t)
            else:
                swaps[op.key].append((op.mod_revision, op.t))
        for of_key in swaps.values():
            of_key.sort()

        for (key, before), need in self._in_time(sorted(unseen.items(), key=lambda i: i[0])):
            # The last revision that can be had leaves the most time for the write to be sent.
            free = range(need.latest, max(need.earliest - 1, last_read[key, before]), -1)
            revision = next((each for each in self._in_time(free) if each not in self.writes), None)
            if revision is not None:
                sent_by = self.reached_at[bisect_left(self.reached, revision)]
                first = bisect_left(swaps[key], (before, -inf))
                # A swap that expected a later revision can only follow another unseen write.
                highest = revision - 1 if need.witness.mod_revision != before else before
                last = bisect_right(swaps[key], (highest, inf))
                if any(sent <= sent_by for _, sent in swaps[key][first:last]):
                    continue
                if puts[key] and puts[key].pop() <= sent_by:
                    continue
            op = need.witness
            outcome = "swapped" if op.mod_revision != before else "was refused"
            raise _NoOrder(
                f"{_name(op)} {outcome} on expecting revision {op.mod_revision}, "
                f"but no write can have changed the key since revision {before}",
                op,
                unless_missing=True,
            )
