"""Adding and removing members, one at a time. These rules run only with quorum."""

from itertools import count

from stress.operator.names import ordinal
from stress.operator.observation import Member, Observation, quorum
from stress.operator.rules import data, leadership, upkeep
from stress.operator.steps import AddLearner, Change, Promote, Remove


def wanted_size(seen: Observation) -> int:
    """A lone member that has to be replaced first needs a second to hand its data to."""
    size = seen.accepted.spec.size
    if size == 1 and any(needs_replacing(seen, voter) for voter in _by_ordinal(seen.voters)[:1]):
        return 2
    return size


def needs_replacing(seen: Observation, member: Member) -> bool:
    """Its pod must go, and would take the data along."""
    if not member.name or not data.data_dies_with_pod(seen, member.name):
        return False
    return data.claim_is_going(seen, member.name) or leadership.is_outdated(seen, member)


def remove_lost_member(seen: Observation) -> Change | None:
    """One with no data can never vote again, but a stranger may. `grow` fills its place."""
    for member in seen.members or ():
        if member.name is None and quorum_survives_removal(seen, member):
            why = "its peer URL is not one of this cluster's"
        elif member.name and data.has_lost_data(seen, member.name):
            why = "it has lost its data"
        elif data.fails_where_others_run(seen, member):
            why = "it keeps failing on its data"
        else:
            continue
        step = leadership.after_handover(seen, member, Remove(member, why))
        return Change("ReplacingMember", f"removing {member.name or 'a member'}: {why}", step)
    if any(member.name is None for member in seen.members or ()):
        return Change("ReplacingMember", "waiting until quorum can spare a member that is not ours")
    return None


def is_too_large(seen: Observation) -> bool:
    return len(seen.members or ()) > wanted_size(seen)


def shrink(seen: Observation) -> Change | None:
    if not is_too_large(seen):
        return None
    leaving = choose_leaver(seen)
    if leaving is None:
        return Change("ScalingIn", "waiting until a member can be spared")
    step = leadership.after_handover(seen, leaving, Remove(leaving, "the cluster is shrinking"))
    return Change("ScalingIn", f"removing {leaving.name}", step)


def choose_leaver(seen: Observation) -> Member | None:
    """A learner, or the highest ordinal, or where quorum needs that one, a member that is down."""
    if not is_too_large(seen):
        return None
    if seen.learners:
        return seen.learners[0]
    highest_first = _by_ordinal(seen.voters)[::-1]
    candidates = [highest_first[0], *filter(seen.is_down, highest_first)]
    return next((voter for voter in candidates if quorum_survives_removal(seen, voter)), None)


def quorum_survives_removal(seen: Observation, leaving: Member) -> bool:
    staying = [voter for voter in seen.voters if voter != leaving]
    return sum(map(seen.is_healthy, staying)) >= quorum(len(staying))


def promote_learner(seen: Observation) -> Change | None:
    if not seen.learners:
        return None
    learner = seen.learners[0]
    # etcd checks that it has caught up, but not that it is still alive.
    ready = learner.started and seen.is_healthy(learner) and seen.leader is not None
    if pod := seen.pod_of(learner):  # nor that its pod isn't one that is about to be deleted
        ready = ready and upkeep.is_seated(seen, pod.name, pod.incarnation)
    return Change("ScalingOut", f"{learner.name} is joining", Promote(learner) if ready else None)


def grow(seen: Observation) -> Change | None:
    if len(seen.members or ()) >= wanted_size(seen):
        return None
    names = map(seen.cluster.member_name, count())
    name = next(name for name in names if name not in seen.accepted.seats)
    if name in seen.pods:
        return Change("ScalingOut", f"waiting for the old pod {name} to go")
    if not seen.leader or not all(map(seen.is_healthy, seen.voters)):
        return Change("ScalingOut", "waiting until every voter is healthy")
    return Change("ScalingOut", f"adding {name}", AddLearner(name))


def _by_ordinal(members: list[Member]) -> list[Member]:
    return sorted(members, key=lambda member: ordinal(member.name or ""))
