"""When an application could not reach a cluster that was serving, with no excuse."""

from itertools import groupby

from stress.model.excuses import excused
from stress.model.gaps import NOTICEABLE_S, gap_spans
from stress.model.history import History
from stress.model.time import Span, pieces, touches, without
from stress.record.events import Visit


def telling_visits(history: History) -> list[Visit]:
    """Kubernetes' DNS is not the operator's to keep up."""
    return [visit for visit in history.of(Visit) if not visit.dns_down]


def unreached_spans(history: History) -> list[Span]:
    by_outcome = groupby(telling_visits(history), key=lambda visit: bool(visit.error))
    runs = [list(visits) for has_failed, visits in by_outcome if has_failed]
    failing = [Span(run[0].t, run[-1].end) for run in runs]
    if not failing:
        return []
    gaps = gap_spans(history.record, history.cluster, NOTICEABLE_S)  # those have their own bound
    no_voter = [piece for span in failing for piece in _with_every_voter_excused(history, span)]
    return without(failing, [*gaps, *no_voter, *excused(history, "no route")])


def _with_every_voter_excused(history: History, span: Span) -> list[Span]:
    """From being Ready, without which a Service leads nowhere."""
    excuses = {pod: excused(history, "unreadiness", subject=pod) for pod in history.pods}
    cuts = [*history.members.times, *(t for spans in excuses.values() for s in spans for t in s)]
    return [
        piece
        for piece in pieces(span, cuts)
        if all(
            touches(excuses.get(voter.pod, []), Span(piece.middle, piece.middle))
            for voter in history.voters_at(piece.middle)
        )
    ]
