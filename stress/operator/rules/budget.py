"""The disruption budget. It rises before a membership change, and falls only after it."""

from stress.operator.observation import Observation, quorum
from stress.operator.roster import Phase
from stress.operator.steps import CreatePod, Promote, Remove, Step, WriteBudget


def at_rest(seen: Observation, voters: int) -> int:
    """A lone member can't be protected without blocking every drain, so only a snapshot does."""
    return quorum(voters) if voters > 1 else int(seen.awaits_snapshot)


def needed_for(seen: Observation, step: Step | None) -> int:
    """A budget that keeps quorum both before and after `step`."""
    voters = seen.accepted.voters
    if isinstance(step, Promote):
        return at_rest(seen, voters + 1)
    if isinstance(step, Remove) and not step.member.learner and not seen.is_down(step.member):
        # Its pod is counted until it goes, but is no help to the smaller cluster.
        return max(at_rest(seen, voters), quorum(voters - 1) + 1)
    return at_rest(seen, voters)


def raise_budget(seen: Observation, step: Step | None) -> Step | None:
    needed = needed_for(seen, step)
    if seen.min_available is None or seen.min_available < needed:
        return WriteBudget(needed)
    return None


def comes_first(seen: Observation, step: Step) -> bool:
    """Founders become voters with no further step, so a crash would leave them unprotected."""
    return (
        seen.min_available is None
        and isinstance(step, CreatePod)
        and seen.accepted.seats[step.name].phase is Phase.FOUNDING
    )


def lower_budget(seen: Observation) -> Step | None:
    roster = seen.accepted
    leftovers = any(
        name not in roster.seats and not pod.terminating for name, pod in seen.pods.items()
    )
    if seen.members is None or leftovers or seen.min_available == at_rest(seen, roster.voters):
        return None
    return WriteBudget(at_rest(seen, roster.voters))
