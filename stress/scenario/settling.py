"""Says how a cluster still differs from what was asked for."""

from dataclasses import dataclass, field

from stress.observer.protocol import View
from stress.record.events import ResourceStatus


@dataclass
class Goal:
    size: int
    version: str
    election_timeout_ms: int
    outdated: set[str] = field(default_factory=set)  # uids of pods that a rollout must replace
    sets_version: bool = True  # or else the operator chooses one
    read_only: bool = False  # the scenario has made it so


def shortfall(view: View, goal: Goal) -> str:
    """Empty when there is none."""
    if len(view.members) != goal.size:
        return f"etcd lists {len(view.members)} members, not {goal.size}"
    for member in view.members:
        if member.pod not in view.pods:
            return f"member {member.id} ({member.peer_url}) has no pod"
        if member.learner:
            return f"{member.pod} is a learner"
    if extra := view.pods.keys() - {member.pod for member in view.members}:
        return f"{', '.join(sorted(extra))} is not a member"
    for member in view.members:
        pod, status = view.pods[member.pod], view.statuses.get(member.pod)
        if pod.terminating:
            return f"{pod.name} is terminating"
        if not (status and status.answered and status.id == member.id):
            return f"{pod.name} does not answer as member {member.id}"
        if not pod.ready:
            return f"{pod.name} is not ready"
        if status.alarms and not goal.read_only:
            return f"the cluster is read-only: {pod.name} tells of {' and '.join(status.alarms)}"
        if goal.sets_version and status.version != goal.version.removeprefix("v"):
            return f"{pod.name} runs {status.version}, not {goal.version}"
        if pod.uid in goal.outdated:
            return f"{pod.name} has not been replaced"
    leaders = {view.statuses[member.pod].leader for member in view.members}
    if len(leaders) > 1 or not leaders <= {member.id for member in view.members}:
        return "the members do not agree on a leader"
    return ""


def progress_mark(view: View) -> object:
    """Changes with each step that an operator takes."""
    members = [(member.id, member.learner) for member in view.members]
    return sorted(members), sorted(pod.uid for pod in view.pods.values())


def status_agrees(status: ResourceStatus, view: View) -> bool:
    """For a cluster that has quorum and no learner."""
    ids = sorted(member.id for member in view.members)
    answering = sorted(each.id for each in view.statuses.values() if each.answered)
    leaders = [each.leader for each in view.statuses.values()]
    return (
        status.member_count in (None, len(ids))
        and status.member_ids in (None, ids)
        and status.healthy_ids in (None, answering)
        and status.ready_count in (None, sum(pod.ready for pod in view.pods.values()))
        and not status.learner_ids
        and (status.leader_ids is None or status.leader_ids in ([each] for each in leaders))
        and status.leader in (None, *leaders)
        and status.available is not False
    )
