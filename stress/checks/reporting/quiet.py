"""Whether a settled cluster cost no steady stream of writes or failed calls."""

from collections import Counter

from stress.checks.results import Findings, Violation, count, for_each_cluster, of_kind, passed
from stress.model.calls import result_of, title_of
from stress.model.record import Record
from stress.model.streams import Stream, calls_at_rest, long_rests, shortest_stream_s, streams
from stress.record.events import ApiCall


@of_kind("reporting")
@for_each_cluster
def quiet(record: Record, cluster: str) -> Findings:
    # With no call at all, the proxy may not have been in the operator's way.
    if not (record.begin.proxied and record.of(ApiCall) and (rests := long_rests(record, cluster))):
        return
    for stream in streams(record, cluster):
        excess_s = stream.span.seconds - shortest_stream_s(record)
        yield Violation.late(_described(stream), stream.span, excess_s)
    calls = sum(len(calls_at_rest(record, cluster, rest)) for rest in rests)
    seconds = sum(rest.seconds for rest in rests)
    yield passed(f"{count(calls, 'call')} wrote or failed in {seconds:.0f} s at rest, in no stream")


def _described(stream: Stream) -> str:
    calls, seconds = stream.calls, stream.span.seconds
    # Objects such as Events get a new name each time, and are still the same call.
    (commonest, times), *_ = Counter((c.verb, c.kind, c.status) for c in calls).most_common()
    alike = (call for call in calls if (call.verb, call.kind, call.status) == commonest)
    (title, _), *others = Counter(map(title_of, alike)).most_common()
    result = next(result_of(call) for call in calls if call.status == commonest[2])
    return (
        f"at rest, the operator made {len(calls):,} writes or failed calls in {seconds:.1f} s, "
        f"{(len(calls) - 1) / seconds:.1f} a second; {times:,} of them were "
        f"{title}{' and the like' if others else ''} ({result})"
    )
