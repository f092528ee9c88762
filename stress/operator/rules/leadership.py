"""Moving leadership on purpose, so that nobody has to wait for an election."""

from stress.operator import manifests
from stress.operator.names import ordinal
from stress.operator.observation import Member, Observation
from stress.operator.profiles import PROFILES
from stress.operator.steps import Change, MoveLeader, Step


def after_handover(seen: Observation, leaving: Member, step: Step) -> Step | None:
    """`step`, unless `leaving` leads, or might: etcd doesn't hand over on removal."""
    if seen.leader is None:
        return None
    if seen.leader != leaving or len(seen.voters) == 1:
        return step
    heir = choose_heir(seen)
    return MoveLeader(heir) if heir else None


def choose_heir(seen: Observation) -> Member | None:
    """A voter that is likely to stay. A linearizable read has just shown it to be caught up."""
    heirs = [voter for voter in seen.voters if voter != seen.leader and seen.is_healthy(voter)]
    return min(
        heirs, key=lambda heir: (is_outdated(seen, heir), ordinal(heir.name or "")), default=None
    )


def is_outdated(seen: Observation, member: Member) -> bool:
    pod = seen.pod_of(member)
    return pod is not None and pod.revision != manifests.revision(seen)


def hand_over_to_faster_timers(seen: Observation, leaving: Member | None) -> Change | None:
    """Midway from `slow` to `default`, a slow leader's heartbeats are too rare for the others.

    Never to the member that is leaving, which would have to hand leadership straight back.
    """
    leader, heir = seen.leader, choose_heir(seen)
    if not leader or not heir or heir == leaving or is_outdated(seen, heir):
        return None
    timers = PROFILES.get(seen.pods[leader.name or ""].profile)
    if not timers or timers.can_lead(PROFILES[seen.accepted.profile]):
        return None
    return Change("RollingOut", f"moving leadership to {heir.name}", MoveLeader(heir))
