"""A cluster's operations, sorted by what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from stress.model.record import Record, once_per_cluster
from stress.record.events import Load, Op


@dataclass(frozen=True, slots=True)
class Operations:
    all: Sequence[Op]  # in order of sending, as are the next four
    acked: list[Op]  # puts and swaps that certainly took effect
    unknown: list[Op]  # puts and swaps that may have
    reads: list[Op]  # gets that were answered, and swaps that found another revision
    refused: list[Op]  # puts and swaps that failed
    ack_times: list[float]  # in order
    complete: bool  # whether every operation issued is in the record

    @property
    def doubt(self) -> str | None:
        return None if self.complete else "operations are missing from the record"


@once_per_cluster
def operations(record: Record, cluster: str) -> Operations:
    acked, reads, ack_times = [], [], []
    unknown: list[Op] = []
    refused: list[Op] = []
    ops = record.of(Op, cluster)
    for op in ops:
        if op.outcome == "ok":
            if op.kind == "put" or op.swapped:
                acked.append(op)
                ack_times.append(op.end)
            else:
                reads.append(op)
        elif op.kind != "get":
            (unknown if op.outcome == "unknown" else refused).append(op)
    ack_times.sort()
    loads = record.of(Load, cluster)
    complete = bool(loads) and loads[-1].phase == "stop" and len(ops) >= loads[-1].issued
    return Operations(ops, acked, unknown, reads, refused, ack_times, complete)
