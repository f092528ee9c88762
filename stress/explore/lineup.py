"""Orders a live cluster's members as the target's strategy does, and says who may be leaving."""

from dataclasses import dataclass

from stress.explore.schedule import Role
from stress.explore.worst_case import WorstCaseState
from stress.observer.protocol import View
from stress.record.events import Member
from stress.scenario import Cluster
from stress.scenario.members import in_order
from stress.targets.sections import StrategySection


@dataclass(frozen=True, slots=True)
class Lineup:
    """Good for one view only, since a member's next pod may have another name."""

    view: View
    members: list[Member]  # those with a pod's name; the last would leave first
    founder: str | None  # its pod, if the role asks for it

    @classmethod
    def of(cls, cluster: Cluster, strategy: StrategySection, role: Role | None) -> "Lineup":
        """Ages come from the record, which is slow to read, so only a role that needs them asks."""
        by_age = strategy.leaves_first != "highest"  # names may be random, and a replay must not be
        elders = cluster.oldest_first() if by_age and role != "learner" else []
        founder = cluster.founder() if role == "founder" else None
        view = cluster.view()
        by_pod = {member.pod: member for member in view.members if member.pod}
        members = [by_pod[pod] for pod in dict.fromkeys(elders + in_order(by_pod)) if pod in by_pod]
        if by_age:
            members.sort(key=lambda member: member.learner)
        return cls(view, members, founder)

    def leavers(self, worst_case: WorstCaseState) -> list[Member]:
        # It may yet go down to a size that a later edit has taken back.
        lags = worst_case.queued or worst_case.behind
        staying = worst_case.least if lags and worst_case.shrinking else worst_case.size
        if worst_case.renewing and sum(not each.learner for each in self.members) > staying:
            return self.members  # a successor has its vote, and any old member may be next
        if worst_case.anyone_may_leave and len(self.members) > staying:
            return self.members
        return [] if worst_case.renewing and not worst_case.shrinking else self.members[staying:]
