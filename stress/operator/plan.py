"""From what was observed to what comes next. Pure, so a crash at any line loses nothing."""

from stress.operator.observation import Observation
from stress.operator.roster import Phase
from stress.operator.rules import (
    budget,
    certificates,
    data,
    leadership,
    membership,
    restore,
    rollout,
    seating,
    snapshots,
    upkeep,
)
from stress.operator.steps import Change, Plan, Step, WriteRoster


def plan(seen: Observation) -> Plan:
    roster = seating.wanted_roster(seen)
    if roster is None:
        return Plan()
    if roster != seen.roster:
        return Plan((WriteRoster(roster),))
    renewals = certificates.keep_certificates(seen)
    if seen.cluster.tls and not seen.bundle:  # no pod could start, and no member can be asked
        return Plan(tuple(renewals), certificates.await_certificates(seen))
    if change := restore.restore(seen):
        return Plan((*renewals, *([change.step] if change.step else [])), change)
    if data.quorum_is_lost_for_good(seen):
        # Any way forward would give up data, and that is for a person to decide. But members that
        # have theirs are kept running: the roster may have missed the promotion that saves it.
        return Plan((*upkeep.fall_back_to_root(seen), *upkeep.create_missing_pods(seen)))

    change = next_change(seen)
    step = change.step if change else None
    # A budget that is too low is raised instead of taking the step, which then comes next.
    step = budget.raise_budget(seen, step) or step or budget.lower_budget(seen)
    return Plan((*repairs(seen), *renewals, *([step] if step else [])), change)


def repairs(seen: Observation) -> list[Step]:
    return [
        *upkeep.keep_service(seen),
        *upkeep.keep_client_service(seen),
        *upkeep.keep_tuning(seen),
        *upkeep.delete_leftover_pods(seen),
        *upkeep.delete_leftover_claims(seen),
        *upkeep.delete_dead_end_pods(seen),
        *upkeep.fall_back_to_root(seen),
        *(step for step in upkeep.create_missing_pods(seen) if not budget.comes_first(seen, step)),
        *upkeep.patch_pod_metadata(seen),
        *snapshots.take_snapshots(seen),
        *restore.delete_finished_pod(seen),
    ]


def next_change(seen: Observation) -> Change | None:
    """The first rule that applies wins, even if all it can do is wait."""
    if seen.members is None:
        return rollout.update_stopped_pod(seen) or await_quorum(seen)
    return (
        membership.remove_lost_member(seen)
        or leadership.hand_over_to_faster_timers(seen, membership.choose_leaver(seen))
        or membership.shrink(seen)
        or rollout.update_down_member(seen)
        or membership.promote_learner(seen)
        or membership.grow(seen)
        or rollout.update_healthy_member(seen)
        or await_members(seen)
        or certificates.await_certificates(seen)
    )


def await_quorum(seen: Observation) -> Change:
    if all(seat.phase is Phase.FOUNDING for seat in seen.accepted.seats.values()):
        return Change("Bootstrapping", "waiting for the first members to start")
    return Change("WaitingForQuorum", "waiting for a majority of the voters")


def await_members(seen: Observation) -> Change | None:
    absent = sorted(voter.name or "" for voter in seen.voters if not seen.is_healthy(voter))
    return Change("WaitingForMembers", f"waiting for {', '.join(absent)}") if absent else None
