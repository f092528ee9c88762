"""What each pod was, over time."""

from dataclasses import dataclass
from typing import Literal

from stress.model.history import History, history_of
from stress.model.record import Record
from stress.model.time import Span, pieces

State = Literal["learner", "voter", "leader", "down"]


@dataclass(frozen=True, slots=True)
class LaneSpan:
    start: float
    end: float
    state: State
    member_id: str


def member_lanes(record: Record, cluster: str) -> dict[str, list[LaneSpan]]:
    """By pod, in order of joining. A pod has no span while it is not a member."""
    history = history_of(record, cluster)
    lanes: dict[str, list[LaneSpan]] = {}
    for start, end in pieces(Span(0.0, history.end), history.change_times):
        for member in history.members_at(start) if end > start else ():
            pod = member.pod or member.id
            state = _state(history, pod, member.id, member.learner, start)
            lane, since = lanes.setdefault(pod, []), start
            if lane and (lane[-1].end, lane[-1].state, lane[-1].member_id) == (
                start,
                state,
                member.id,
            ):
                since = lane.pop().start
            lane.append(LaneSpan(since, end, state, member.id))
    return lanes


def _state(history: History, pod: str, member_id: str, learner: bool, t: float) -> State:
    if learner:
        return "learner"
    if history.answer_at(pod, t) is None:
        return "down"
    leader = history.leaders.at(t)
    return "leader" if leader and leader.id == member_id else "voter"
