"""The one order of the objects' writes that etcd's answers imply, and what does not fit it.

Every write is guarded, and every answer names a revision. So each answer says what some key held
at some revision, and it is wrong if a known write lies between.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from stress.model.record import Record, once_per_cluster
from stress.record.events import Listing, ObjectOp

Answer = ObjectOp | Listing


@dataclass(frozen=True, slots=True)
class Anomaly:
    what: str
    answer: Answer
    unless_missing: bool = False  # a request that is absent from the record could explain it

    @property
    def is_in_final_list(self) -> bool:
        return isinstance(self.answer, Listing) and self.answer.final


def name_of(answer: Answer) -> str:
    if isinstance(answer, Listing):
        return "the final list" if answer.final else f"the list at {answer.t:.3f} s"
    return f"the {answer.kind} of object {answer.key} on {answer.pod} at {answer.t:.3f} s"


class ObjectHistory:
    def __init__(self, record: Record, cluster: str) -> None:
        self.ops, self.lists = record.of(ObjectOp, cluster), record.of(Listing, cluster)
        self.acked = [op for op in self.ops if op.done]
        self.final = next((each for each in reversed(self.lists) if each.final), None)
        self.complete = bool(self.final and all(op.t <= self.final.t for op in self.ops[-1:]))
        self.writes: dict[int, ObjectOp] = {}  # by revision: acknowledged, or seen by a read
        self.anomalies: list[Anomaly] = []
        unknown = [op for op in self.ops if op.outcome == "unknown"]
        self.unknown_puts = {(op.key, op.value): op for op in unknown if op.value}
        self.unknown_deletes = {(op.key, op.expected) for op in unknown if op.kind == "delete"}
        self._place_writes()
        self._check_real_time()
        self._check_states()

    def _findings(self) -> Iterator[tuple[str, tuple[int, str] | None, Answer]]:
        """What each read found of each key that it covers."""
        for op in self.ops:
            if op.outcome == "ok" and not op.done:
                yield op.key, op.found, op
        keys = {op.key for op in self.ops}
        for listing in self.lists:
            for key in sorted(keys | listing.objects.keys()):
                yield key, listing.objects.get(key), listing

    def _place_writes(self) -> None:
        for op in self.acked:
            if (other := self.writes.setdefault(op.revision, op)) is not op:
                self._note(op, f"took revision {op.revision}, as did {name_of(other)}")
        unplaced = dict(self.unknown_puts)
        for key, found, answer in self._findings():
            if not found:
                continue
            revision, value = found
            if revision not in self.writes and (landed := unplaced.pop((key, value), None)):
                self.writes[revision] = landed
            write = self.writes.get(revision)
            if not write or (write.key, write.value) != (key, value):
                what = f"found {value!r} in object {key}, which no write put at revision {revision}"
                self._note(answer, what, unless_missing=not write)

    def _check_real_time(self) -> None:
        """Nothing stands before what had been answered when it was sent."""
        turns: list[tuple[float, float, int, bool, Answer]] = [
            (op.t, op.end if op.done else inf, revision, True, op)
            for revision, op in self.writes.items()
        ]
        reads = (op for op in self.ops if op.outcome == "ok" and not op.done)
        answers: list[Answer] = [*reads, *self.lists]
        turns += [(each.t, each.end, each.revision, False, each) for each in answers]
        in_flight: list[tuple[float, int]] = []
        newest = 0
        for sent, end, revision, writes, answer in sorted(turns, key=lambda turn: turn[0]):
            while in_flight and in_flight[0][0] < sent:
                newest = max(newest, heappop(in_flight)[1])
            if revision < newest + writes:
                self._note(answer, f"stands at revision {revision}, after {newest} was answered")
            heappush(in_flight, (end, revision))

    def _check_states(self) -> None:
        by_key: dict[str, list[int]] = defaultdict(list)
        for revision, op in sorted(self.writes.items()):
            by_key[op.key].append(revision)
        # A write that held shows what its key was just before.
        states: list[tuple[int, str, int, Answer]] = [
            (revision - 1, op.key, op.expected, op) for revision, op in self.writes.items()
        ]
        for key, found, answer in self._findings():
            states.append((answer.revision, key, found[0] if found else 0, answer))
        deleted: set[int] = set()  # writes that a delete of unknown outcome was seen to undo
        for at, key, changed, answer in sorted(states, key=lambda state: state[0]):
            index = bisect_right(by_key[key], at)
            last = by_key[key][index - 1] if index else 0
            held = last if last and self.writes[last].value and last not in deleted else 0
            if held and not changed and (key, held) in self.unknown_deletes:
                deleted.add(held)
            elif changed != held:
                what = f"had object {key} {_as(changed)} at revision {at}, when it was {_as(held)}"
                self._note(answer, what, unless_missing=not changed or changed > last)
        for op in self.ops:
            is_refused = op.outcome == "ok" and op.kind != "get" and not op.done
            if is_refused and op.expected == (op.found[0] if op.found else 0):
                self._note(op, f"was refused, though it found the object {_as(op.expected)}")

    def _note(self, answer: Answer, what: str, unless_missing: bool = False) -> None:
        self.anomalies.append(Anomaly(f"{name_of(answer)} {what}", answer, unless_missing))


def _as(changed: int) -> str:
    return f"as written at revision {changed}" if changed else "absent"


@once_per_cluster
def object_history(record: Record, cluster: str) -> ObjectHistory:
    return ObjectHistory(record, cluster)
