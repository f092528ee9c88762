"""The load's requests that nothing excuses from being served promptly."""

from collections.abc import Sequence
from itertools import accumulate

from stress.model import lag
from stress.model.excuses import CLUSTER, excused, excuses_for, left_unexcused
from stress.model.gaps import NOTICEABLE_S, gap_spans
from stress.model.history import ETCD_ELECTION_TIMEOUT_S, History
from stress.model.time import Span, covered_s, merged, touches
from stress.record.events import Op


def time_allowed_s(history: History, op: Op) -> float:
    """Raft sends a lost message again with a later heartbeat, so the bound follows the timers."""
    usual_s = history.record.begin.slow_request_ms / 1000
    if op.end - op.t <= usual_s:
        return usual_s
    timeout_s = max(history.election_timeouts_s(Span(op.t, op.end)))
    return usual_s * max(1.0, timeout_s / ETCD_ELECTION_TIMEOUT_S)


def is_bad(history: History, op: Op) -> bool:
    return op.outcome != "ok" or op.end - op.t > time_allowed_s(history, op)


def unexcused_requests(history: History) -> list[Op]:
    """In order of sending. Those in a gap or a silence are left out, as those have own bounds."""
    record, cluster = history.record, history.cluster
    gaps = gap_spans(record, cluster, NOTICEABLE_S)
    spans: dict[str, list[Span]] = {}

    def is_excused(op: Op) -> bool:
        slow_s = time_allowed_s(history, op)
        if op.pod not in spans:
            silences = (each.unanswered for each in history.silences.get(op.pod, ()))
            spans[op.pod] = merged([*silences, *excused(history, "bad requests", subject=op.pod)])
        if touches(gaps, Span(op.t, op.t + lag.GAP_ERROR_S)):
            return True
        if op.outcome == "ok" and op.end - op.t - covered_s(Span(op.t, op.end), gaps) <= slow_s:
            return True
        # What befell it after it was overdue is no excuse.
        return touches(spans[op.pod], Span(op.t, min(op.end, op.t + slow_s)))

    # One that was served promptly needs no excuse, and counts in the cluster's favour.
    ops = history.of(Op)
    bad = [op for op in ops if is_bad(history, op)]
    open_to_blame = [op for op in bad if not is_excused(op)]
    sent = [(CLUSTER, Span(op.t, op.t)) for op in open_to_blame]
    left = left_unexcused(sent, excuses_for(history, "dropped request"))
    dropped = set(map(id, bad)) - {id(open_to_blame[index]) for index in left}
    return [op for op in ops if id(op) not in dropped] if dropped else ops


def most_in_one_delay(waits: Sequence[Span]) -> int:
    """Requests that wait at the same moment are held up by one delay, however many they are."""
    changes = sorted([*((each.start, 1) for each in waits), *((each.end, -1) for each in waits)])
    return max(accumulate(change for _, change in changes), default=0)
