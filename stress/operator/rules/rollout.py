"""Bringing pods up to date, one at a time."""

from stress.operator import manifests
from stress.operator.names import ordinal
from stress.operator.observation import Member, Observation, quorum
from stress.operator.rules import data, leadership, membership
from stress.operator.steps import Change, Remove, RestartPod, Step


def needs_update(seen: Observation, member: Member) -> bool:
    return leadership.is_outdated(seen, member) or membership.needs_replacing(seen, member)


def update_step(seen: Observation, member: Member, *, outage: bool = False) -> Step:
    name = member.name or ""
    if data.data_dies_with_pod(seen, name):
        return Remove(member, "its data can't outlive its pod")
    return RestartPod(seen.pods[name], outage)


def update_down_member(seen: Observation) -> Change | None:
    """The update may be its cure, so this waits for nothing but quorum's need of its vote."""
    for member in seen.members or ():
        pod = seen.pod_of(member)
        is_due = pod and not pod.terminating and seen.is_down(member) and needs_update(seen, member)
        if is_due and seen.can_spare(member):
            step = leadership.after_handover(seen, member, update_step(seen, member))
            return Change("RollingOut", f"updating {member.name}, which is down", step)
    return None


def update_stopped_pod(seen: Observation) -> Change | None:
    """Without quorum, touch only a pod that isn't running: a bad image or option, now undone."""
    for name, pod in seen.pods.items():
        if name not in seen.accepted.seats or pod.running or pod.terminating:
            continue
        if pod.revision != manifests.revision(seen) and not data.data_dies_with_pod(seen, name):
            return Change("RollingOut", f"updating {name}, which is stopped", RestartPod(pod))
    return None


def update_healthy_member(seen: Observation) -> Change | None:
    outdated = [voter for voter in seen.voters if needs_update(seen, voter)]
    if not outdated:
        return None
    if failing := sorted(name for name, pod in seen.pods.items() if pod.keeps_failing):
        # Nobody else runs the update yet, so only a person can tell it from damaged data.
        advice = "undo the edit, or if its data is at fault, delete its claim or its pod"
        return Change("RollingOut", f"{failing[0]} keeps failing: {advice}")
    if not may_stop_a_voter(seen):
        return Change("RollingOut", "waiting until every member is ready")
    member = max(outdated, key=lambda voter: (voter != seen.leader, ordinal(voter.name or "")))
    outage = len(seen.voters) - 1 < quorum(len(seen.voters))
    step = leadership.after_handover(seen, member, update_step(seen, member, outage=outage))
    return Change("RollingOut", f"updating {member.name}", step)


def may_stop_a_voter(seen: Observation) -> bool:
    """Only with nobody else down, which also halts a bad update at its first victim."""
    return all(
        seen.is_healthy(voter) and seen.pods[voter.name or ""].ready for voter in seen.voters
    )
