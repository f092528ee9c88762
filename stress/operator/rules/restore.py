"""Founding a cluster from a snapshot: one member is restored, and the rest then join it."""

from stress.operator.bundles import digest_of
from stress.operator.observation import Observation
from stress.operator.roster import Phase, Roster
from stress.operator.spec import Spec
from stress.operator.steps import Change, DeleteClaim, DeleteTask, StartRestore, Step


def job_of(spec: Spec) -> str:
    """Changes with any edit that could make a failed restore work."""
    return digest_of([spec.restore, spec.registry, spec.version, spec.scheduling])


def seat_being_restored(roster: Roster) -> str | None:
    return next(
        (name for name, seat in roster.seats.items() if seat.phase is Phase.RESTORING), None
    )


def is_done(seen: Observation, spec: Spec) -> bool:
    task = seen.tasks.get(seen.cluster.restore_pod)
    return bool(task and task.phase == "Succeeded" and task.job == job_of(spec))


def restore(seen: Observation) -> Change | None:
    spec, task = seen.accepted.spec, seen.tasks.get(seen.cluster.restore_pod)
    if not (name := seat_being_restored(seen.accepted)):
        return None
    claim, what = seen.claim_of(name), f"restoring {(spec.restore or {}).get('file')}"
    step: Step | None = None
    if task and task.job != job_of(spec):
        step = None if task.terminating else DeleteTask(task)
    elif task and task.phase == "Failed":
        advice = f"mend spec.restore, or delete the pod {task.name} to try again"
        return Change("RestoreFailed", f"{task.message or 'its pod failed'}: {advice}")
    elif task:
        what += f": {task.message}" if task.message else ""
    elif claim:  # a restore that was cut short may have left half a member on it
        step = None if claim.terminating else DeleteClaim(claim)
    else:
        step = StartRestore(name)
    return Change("Restoring", what, step)


def delete_finished_pod(seen: Observation) -> list[Step]:
    task = seen.tasks.get(seen.cluster.restore_pod)
    return [DeleteTask(task)] if task and not task.terminating else []
