"""Telling a member that has lost its data from one that is merely down."""

from stress.operator.observation import Member, Observation, quorum
from stress.operator.roster import Phase


def has_lost_data(seen: Observation, name: str) -> bool:
    """Only on evidence. Silence is none: a pod may be pending, paused or cut off."""
    if seen.accepted.seats[name].phase is not Phase.SEALED:
        return False
    pod = seen.pods.get(name)
    if pod and name in seen.answers:
        return False
    if pod and pod.data_unusable:
        return True
    pod_gone = not pod or pod.terminating or pod.finished
    return pod_gone and data_dies_with_pod(seen, name)


def fails_where_others_run(seen: Observation, member: Member) -> bool:
    """A pod just like its own serves, so what differs is its data, or else its node.

    That is weaker than etcd's own word, so it counts only while quorum is seen without it.
    """
    pod, seat = seen.pod_of(member), seen.accepted.seats.get(member.name or "")
    if not pod or not seat or seat.phase is not Phase.SEALED or pod.name in seen.answers:
        return False
    serving = [seen.pods[voter.name or ""] for voter in seen.voters if seen.is_healthy(voter)]
    return (
        pod.keeps_failing
        and seen.has_quorum_without(member)
        and any(other.revision == pod.revision for other in serving)
    )


def data_dies_with_pod(seen: Observation, name: str) -> bool:
    if seen.accepted.seats[name].phase is not Phase.SEALED:
        return False
    return not seen.accepted.spec.storage or claim_is_going(seen, name)


def claim_is_going(seen: Observation, name: str) -> bool:
    claim = seen.claim_of(name)
    return bool(seen.accepted.spec.storage) and (not claim or claim.terminating)


def quorum_is_lost_for_good(seen: Observation) -> bool:
    roster = seen.accepted
    intact = sum(
        seat.voter and not has_lost_data(seen, name) for name, seat in roster.seats.items()
    )
    return seen.members is None and intact < quorum(roster.voters)
