"""The nodes' use of CPU."""

from collections.abc import Iterator

from stress.model.record import Record, once_per_record
from stress.model.time import Span
from stress.record.events import Usage

WINDOW_S = 1.0


@once_per_record
def node_samples(record: Record) -> list[Usage]:
    return [each for each in record.of(Usage) if "node" in each.cpu_s]


def busy_cores(record: Record) -> Iterator[tuple[Span, float]]:
    """The node's, over the shortest window of a second or more that starts at each sample."""
    samples = [(each.t, each.cpu_s["node"]) for each in node_samples(record)]
    last = 0
    for start, used_before in samples:
        while last < len(samples) and samples[last][0] - start < WINDOW_S:
            last += 1
        if last == len(samples):
            return
        end, used = samples[last]
        yield Span(start, end), (used - used_before) / (end - start)
