"""Whether voters kept answering while nothing had stopped them."""

from collections.abc import Iterator

from stress.checks.faults import faults_on
from stress.checks.history import History, history_of
from stress.checks.outages import outages
from stress.checks.record import Record
from stress.checks.results import (
    Results,
    failed_unless,
    for_each_cluster,
    inconclusive,
    passed,
)
from stress.checks.stalls import stall_evidence
from stress.checks.stops import downtime, member_stops
from stress.checks.timeline import Span, merged, pieces

# A starved member misses polls for a few seconds at a time.
LONGEST_SILENCE_S = 10.0


@for_each_cluster
def voters_answer(record: Record, cluster: str) -> Results:
    history = history_of(record, cluster)
    if history.in_service is None or not history.members.changes or not history.statuses:
        yield inconclusive("no voter of a healthy cluster was seen to answer")
        return
    for pod in history.silences:
        for span in merged(_unexplained(history, pod, history.in_service)):
            seconds = span.end - span.start
            if seconds > LONGEST_SILENCE_S:
                what = f"the voter {pod} was silent for {seconds:.1f} s with no fault or restart"
                stall = stall_evidence(record, span, seconds - LONGEST_SILENCE_S)
                yield failed_unless(stall, what, span.start)
    yield passed(f"no voter was silent for over {LONGEST_SILENCE_S:g} s without a cause")


def _unexplained(history: History, pod: str, within: Span) -> Iterator[Span]:
    record, cluster = history.record, history.cluster
    # A stop with no cause is `restarts`' to report.
    explained = [
        *(outage.span for outage in outages(record, cluster) if outage.pod == pod),
        *(downtime(history, s) for s in member_stops(record, cluster) if s.pod.name == pod),
        *(fault.span for fault in faults_on(record, cluster, {"slow_disk"})),
        *(
            Span(history.changed_no_sooner_than(removal.t), removal.t)
            for removal in history.removals
            if removal.member.pod == pod
        ),
    ]
    cuts = [*history.members.times, *(t for span in explained for t in span)]
    for silence in history.silences[pod]:
        if not silence.overlaps(within):
            continue
        earlier = history.statuses[pod].during(0.0, silence.start)
        served_as = next((status.id for status in reversed(earlier) if status.answered), None)
        judged = Span(max(silence.start, within.start), min(silence.end, within.end))
        for piece in pieces(judged, cuts):
            t = (piece.start + piece.end) / 2
            # A member that has yet to start has not fallen silent.
            votes = any(voter.id == served_as for voter in history.voters_at(t))
            if votes and not any(span.holds(t) for span in explained):
                yield piece
