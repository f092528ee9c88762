"""The load's requests that nothing excuses from being served promptly."""

from stress.model.excuses import excused
from stress.model.gaps import NOTICEABLE_S, gap_spans
from stress.model.history import History
from stress.model.time import Span, merged, touches
from stress.record.events import Op


def unexcused_requests(history: History) -> list[Op]:
    """In order of sending. Those in a gap or a silence are left out, as those have own bounds."""
    record, cluster = history.record, history.cluster
    slow_s = record.begin.slow_request_ms / 1000
    gaps = gap_spans(record, cluster, NOTICEABLE_S)
    spans: dict[str, list[Span]] = {}

    def is_excused(op: Op) -> bool:
        if op.pod not in spans:
            silences = (each.unanswered for each in history.silences.get(op.pod, ()))
            excuses = excused(history, "bad requests", subject=op.pod)
            spans[op.pod] = merged([*gaps, *silences, *excuses])
        # What befell it after it was overdue is no excuse.
        return touches(spans[op.pod], Span(op.t, min(op.end, op.t + slow_s)))

    # One that was served promptly needs no excuse, and counts in the cluster's favour.
    return [
        op
        for op in record.of(Op, cluster)
        if op.t <= history.end
        and ((op.outcome == "ok" and op.end - op.t <= slow_s) or not is_excused(op))
    ]
