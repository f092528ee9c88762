"""Finds the member that a role names in the cluster as it is now, if striking it is fair."""

from collections import Counter
from dataclasses import dataclass, field

from stress.explore.schedule import LASTING_MEMBER_FAULTS, Step, effects_of
from stress.explore.worst_case import WorstCaseState, destroys_data, spare
from stress.observer.protocol import View
from stress.record.effects import Effects
from stress.record.events import Member
from stress.scenario.members import in_order


def _most_earlier_restarts(does: Effects) -> int | None:
    """None for a fault that does not leave a container for the kubelet to restart.

    The kubelet does so at once, then after 10 s, 20 s, 40 s: longer than a step may take. A member
    with no data must itself start once or twice before anyone can tell.
    """
    if does.members != "stops" or does.deletes_pod:
        return None
    return 0 if does.destroys_data else 1


class Unfit(Exception):
    """The step cannot be taken now. The message says why."""


@dataclass
class Victims:
    """Remembers what was struck, since the view takes a moment to show it."""

    held: set[str] = field(default_factory=set)  # pods
    lost: set[str] = field(default_factory=set)  # ids of members whose data was destroyed
    kills: Counter[str] = field(default_factory=Counter)  # by the pod's uid

    def is_up(self, view: View, member: Member) -> bool:
        pod, status = view.pods.get(member.pod), view.statuses.get(member.pod)
        if not pod or pod.terminating or pod.name in self.held or member.id in self.lost:
            return False
        return status is not None and status.answered and status.id == member.id

    def choose(self, view: View, step: Step, worst_case: WorstCaseState) -> Member:
        by_pod = {member.pod: member for member in view.members if member.pod}
        members = [by_pod[pod] for pod in in_order(by_pod)]
        up = [member for member in members if not member.learner and self.is_up(view, member)]
        claims = [each for each in up if view.statuses[each.pod].leader == each.id]
        if not claims:
            raise Unfit("no member that is up leads")
        leader = max(claims, key=lambda each: view.statuses[each.pod].term)
        fitting = {
            "leader": [leader],
            "follower": [member for member in up if member != leader],
            "last": up[-1:],
            "learner": [m for m in members if m.learner and self._can_strike(view, m, step)],
        }[str(step.member)]
        if not fitting:
            raise Unfit(f"no {step.member} is up")
        victim = fitting[0]
        if victim in members[worst_case.size :]:
            raise Unfit(f"{victim.pod} may be leaving")
        self._require_fair(view, step, worst_case, victim, [each for each in up if each != victim])
        voters = sum(not member.learner for member in view.members)
        if victim == leader and effects_of(step.do).graceful and len(up) < voters:
            raise Unfit("the leader might hand over to a member that is down")
        return victim

    def note(self, view: View, step: Step, worst_case: WorstCaseState, victim: Member) -> None:
        if step.do in LASTING_MEMBER_FAULTS:
            self.held.add(victim.pod)
        if _most_earlier_restarts(effects_of(step.do)) is not None:
            self.kills[view.pods[victim.pod].uid] += 1
        if destroys_data(step, worst_case.storage):
            self.lost.add(victim.id)

    def _can_strike(self, view: View, learner: Member, step: Step) -> bool:
        pod = view.pods.get(learner.pod)
        if effects_of(step.do).deletes_pod:
            return pod is not None and not pod.terminating and pod.name not in self.held
        return self.is_up(view, learner)

    def _require_fair(
        self,
        view: View,
        step: Step,
        worst_case: WorstCaseState,
        victim: Member,
        others_up: list[Member],
    ) -> None:
        voters = [member for member in view.members if not member.learner]
        # A learner may be a voter by the time that the fault lands, and a shrinking may go on.
        down = len({victim.id, *(voter.id for voter in voters)}) - len(others_up)
        fewest = min(len(voters), worst_case.fewest)
        data_lost = destroys_data(step, worst_case.storage) or any(
            member.id in self.lost for member in view.members
        )
        if data_lost and down > spare(fewest):
            raise Unfit(f"with data lost, {down} of {fewest} voters may not be down")
        joining = len(voters) < max(worst_case.size, len(view.members))
        if not others_up and (joining or effects_of(step.do).members == "isolates"):
            raise Unfit(f"{victim.pod} is the only voter that is up")
        pod = view.pods[victim.pod]
        restarts = max(pod.restarts, self.kills[pod.uid])
        most = _most_earlier_restarts(effects_of(step.do))
        if most is not None and restarts > most:
            raise Unfit(f"the kubelet would be slow to restart {pod.name} again")
