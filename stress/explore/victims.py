"""Finds the member that a role names in the cluster as it is now, if striking it is fair."""

from collections import Counter
from dataclasses import dataclass, field

from stress.explore.lineup import Lineup
from stress.explore.schedule import LASTING_MEMBER_FAULTS, Step, effects_of
from stress.explore.worst_case import WorstCaseState, destroys_data, spare
from stress.observer.protocol import View
from stress.record.effects import Effects
from stress.record.events import Member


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


def _require_staying(lineup: Lineup, worst_case: WorstCaseState, victim: Member) -> None:
    if victim in lineup.leavers(worst_case):
        raise Unfit(f"{victim.pod} may be leaving")


@dataclass
class Victims:
    """Remembers what was struck, since the view takes a moment to show it.

    It keeps no pod's name: a successor may have another, or have the same and be unharmed.
    """

    held: set[str] = field(default_factory=set)  # ids of members under a lasting fault
    lost: set[str] = field(default_factory=set)  # ids of members whose data was destroyed
    kills: Counter[str] = field(default_factory=Counter)  # by the pod's uid
    cut_off: str = ""  # the uid of the pod that was last partitioned

    def is_up(self, view: View, member: Member) -> bool:
        pod, status = view.pods.get(member.pod), view.statuses.get(member.pod)
        if not pod or pod.terminating or member.id in self.held or member.id in self.lost:
            return False
        return status is not None and status.answered and status.id == member.id

    def choose(self, lineup: Lineup, step: Step, worst_case: WorstCaseState) -> Member:
        view, members = lineup.view, lineup.members
        up = [member for member in members if not member.learner and self.is_up(view, member)]
        if step.member == "cut_off":  # the rest need no leader for this
            victim = self._inside_partition(lineup)
            _require_staying(lineup, worst_case, victim)
            self._require_fair(view, step, worst_case, victim, up)
            return victim
        claims = [each for each in up if view.statuses[each.pod].leader == each.id]
        if not claims:
            raise Unfit("no member that is up leads")
        leader = max(claims, key=lambda each: view.statuses[each.pod].term)
        fitting = {
            "leader": [leader],
            "follower": [member for member in up if member != leader],
            "last": up[-1:],
            "founder": [member for member in up if member.pod == lineup.founder],
            "learner": [m for m in members if m.learner and self._can_strike(view, m, step)],
        }[str(step.member)]
        if not fitting:
            raise Unfit(f"no {step.member} is up")
        victim = fitting[0]
        _require_staying(lineup, worst_case, victim)
        self._require_fair(view, step, worst_case, victim, [each for each in up if each != victim])
        voters = sum(not member.learner for member in view.members)
        if victim == leader and effects_of(step.do).graceful and len(up) < voters:
            raise Unfit("the leader might hand over to a member that is down")
        return victim

    def note(self, view: View, step: Step, worst_case: WorstCaseState, victim: Member) -> None:
        if step.do in LASTING_MEMBER_FAULTS:
            self.held.add(victim.id)
        if step.do == "partition":
            self.cut_off = view.pods[victim.pod].uid
        if _most_earlier_restarts(effects_of(step.do)) is not None:
            self.kills[view.pods[victim.pod].uid] += 1
        if destroys_data(step, worst_case.storage):
            self.lost.add(victim.id)

    def release(self) -> set[str]:
        """At a heal. Returns the ids of the members that can come back."""
        released, self.held, self.cut_off = self.held - self.lost, set(), ""
        return released

    def _inside_partition(self, lineup: Lineup) -> Member:
        for member in lineup.members:
            pod = lineup.view.pods.get(member.pod)
            if pod and pod.uid == self.cut_off and not pod.terminating:
                return member
        raise Unfit("the partitioned pod is gone, or its member was removed")

    def _can_strike(self, view: View, learner: Member, step: Step) -> bool:
        pod = view.pods.get(learner.pod)
        if effects_of(step.do).deletes_pod:
            return pod is not None and not pod.terminating and learner.id not in self.held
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
        joining = worst_case.renewing or len(voters) < max(worst_case.size, len(view.members))
        if not others_up and (joining or effects_of(step.do).members == "isolates"):
            raise Unfit(f"{victim.pod} is the only voter that is up")
        pod = view.pods[victim.pod]
        restarts = max(pod.restarts, self.kills[pod.uid])
        most = _most_earlier_restarts(effects_of(step.do))
        if most is not None and restarts > most:
            raise Unfit(f"the kubelet would be slow to restart {pod.name} again")
