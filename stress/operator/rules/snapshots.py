"""Snapshots to a volume. A pod takes each, and the status remembers what became of it."""

from dataclasses import replace
from datetime import UTC, datetime

from stress.operator.names import SAFE_TO_EVICT
from stress.operator.observation import Observation, Snapshot
from stress.operator.spec import Spec
from stress.operator.steps import DeleteTask, StartSnapshot, Step

MOST_REMEMBERED = 5


def window_name(seen: Observation, spec: Spec, members: int) -> str:
    """That of the snapshot for a lone member's maintenance window, while one is open."""
    if not (spec.snapshots and members == 1 and spec.annotations.get(SAFE_TO_EVICT) == "true"):
        return ""
    opened = f"window-{datetime.fromtimestamp(seen.now, UTC):%Y%m%d-%H%M%S}"
    return (seen.roster and seen.roster.window) or opened


def wanted(seen: Observation) -> list[str]:
    roster = seen.roster
    names = [(roster.spec.snapshots or {}).get("request"), roster.window] if roster else []
    return [name for name in names if name]


def take_snapshots(seen: Observation) -> list[Step]:
    """A pod goes only once the status has its outcome, so that a crash loses none."""
    over = {each.name for each in seen.snapshots if each.is_over}
    running = {*wanted(seen), *(each.name for each in seen.snapshots)} - over
    pods = {seen.cluster.snapshot_pod(name) for name in running}
    steps: list[Step] = [
        DeleteTask(task)
        for name, task in seen.tasks.items()
        if name not in (*pods, seen.cluster.restore_pod) and not task.terminating
    ]
    # From the leader, since a follower may lack writes that have been acknowledged.
    if leader := seen.leader:
        due = (n for n in wanted(seen) if seen.cluster.snapshot_pod(n) in pods - seen.tasks.keys())
        steps += [StartSnapshot(name, leader.name or "") for name in due]
    return steps


def present_states(seen: Observation) -> list[Snapshot]:
    """For the status, the oldest first."""
    known = {each.name: each for each in seen.snapshots}
    for name in wanted(seen):
        known.setdefault(name, Snapshot(name, seen.cluster.snapshot_file(name), int(seen.now)))
    states = [each if each.is_over else _progress_of(seen, each) for each in known.values()]
    kept = {*wanted(seen), *(each.name for each in states[-MOST_REMEMBERED:])}
    return [each for each in states if each.name in kept]


def _progress_of(seen: Observation, snapshot: Snapshot) -> Snapshot:
    task = seen.tasks.get(seen.cluster.snapshot_pod(snapshot.name))
    if task and task.phase == "Succeeded":
        return replace(snapshot, phase="Complete")
    timeout_s = seen.roster.spec.snapshot_timeout_s if seen.roster else float("inf")
    if task and task.phase == "Failed":
        why = task.message or "its pod failed"
    elif not task and seen.roster and snapshot.name not in wanted(seen):
        why = "it was withdrawn"
    elif seen.now - snapshot.started > timeout_s:
        state = (task.message or f"its pod is {task.phase}") if task else "there is no leader"
        why = f"not done in {timeout_s:g} s: {state}"
    else:
        return snapshot
    return replace(snapshot, phase="Failed", message=why)
