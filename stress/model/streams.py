"""Writes and failed calls that went on while a cluster was at rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from stress.model.calls import api_calls
from stress.model.record import Record, sent_in
from stress.model.rest import rests, some_cluster_at_work
from stress.model.time import Span, touches
from stress.record.events import ApiCall

# A run of calls is a stream once it has lasted this many times the longest gap that it may hold.
GAPS_PER_STREAM = 3


@dataclass(frozen=True, slots=True)
class Stream:
    calls: list[ApiCall]

    @property
    def span(self) -> Span:
        return Span(self.calls[0].t, self.calls[-1].t)


def shortest_stream_s(record: Record) -> float:
    return GAPS_PER_STREAM * record.begin.quiet_gap_s


def long_rests(record: Record, cluster: str) -> list[Span]:
    """Those that could hold a stream."""
    return [rest for rest in rests(record, cluster) if rest.seconds >= shortest_stream_s(record)]


def calls_at_rest(record: Record, cluster: str, rest: Span) -> list[ApiCall]:
    """The writes and failed calls that the cluster cost."""
    at_work = some_cluster_at_work(record)

    def counts(call: ApiCall) -> bool:
        if call.fault or (call.succeeded and (call.outside or not call.is_write)):
            return False
        if call.cluster and not call.outside:
            return call.cluster == cluster
        return not touches(at_work, Span(call.t, call.t))

    return list(filter(counts, sent_in(api_calls(record), rest)))


def streams(record: Record, cluster: str) -> Iterator[Stream]:
    for rest in long_rests(record, cluster):
        runs: list[Stream] = []
        for call in calls_at_rest(record, cluster, rest):
            if runs and call.t - runs[-1].span.end <= record.begin.quiet_gap_s:
                runs[-1].calls.append(call)
            else:
                runs.append(Stream([call]))
        yield from (run for run in runs if run.span.seconds >= shortest_stream_s(record))
