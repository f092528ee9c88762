"""The resource's status, as a pure function of what was observed and planned."""

from stress.clients.kube import Object
from stress.operator.events import timestamp
from stress.operator.names import ordinal
from stress.operator.observation import Member, Observation, Snapshot
from stress.operator.roster import Phase
from stress.operator.rules import admission, data, snapshots
from stress.operator.steps import Plan

Verdict = tuple[bool, str, str]  # status, reason, message
WANTS_A_USER = "AuthRequired", "etcd tells only a user of its health, and the operator has none"
ALARM_ADVICE = {
    "NOSPACE": "writes are refused. Raise --quota-backend-bytes, or compact and defragment, "
    "and then disarm the alarm",
    "CORRUPT": "members disagree about the data. `etcdctl alarm list` names the one to replace",
}


def status_of(
    seen: Observation, planned: Plan, resource: Object, now: str, obstacle: str = ""
) -> Object:
    old, generation = resource.get("status") or {}, resource["metadata"]["generation"]
    verdicts = {
        "Available": available(seen),
        "Progressing": progressing(planned, obstacle),
        "Degraded": degraded(seen),
        "SpecAccepted": spec_accepted(seen),
    }
    states = snapshots.present_states(seen)
    for latest in (each for each in states if [each.name] == snapshots.wanted(seen)[-1:]):
        message = latest.message or latest.file
        verdicts["SnapshotTaken"] = latest.phase == "Complete", latest.phase, message
    cluster_id = next((f"{a.cluster_id:x}" for a in seen.answers.values() if a.serving), None)
    members = known_members(seen)
    status = {
        "observedGeneration": generation,
        "currentReplicas": len(seen.pods),
        "readyReplicas": sum(pod.ready and not pod.terminating for pod in seen.pods.values()),
        "memberCount": len(members),
        "currentVersion": current_version(seen),
        "clusterID": cluster_id or old.get("clusterID"),  # kept for ever: the cluster has formed
        "leaderID": f"{seen.leader.id:x}" if seen.leader else None,
        "profile": active_profile(seen),
        "members": [member_status(seen, member) for member in members],
        "snapshots": list(map(snapshot_status, states)),
        "conditions": [
            _condition(kind, verdict, old, generation, now) for kind, verdict in verdicts.items()
        ],
    }
    return {field: value for field, value in status.items() if value not in (None, "", [])}


def known_members(seen: Observation) -> list[Member]:
    """etcd's list, or without quorum, the last one that was seen."""
    members = list(seen.members or ())
    if seen.members is None and seen.roster:
        members = [
            Member(seat.member_id, name, not seat.voter, seat.phase is Phase.SEALED)
            for name, seat in seen.roster.seats.items()
            if seat.member_id
        ]
    return sorted(members, key=lambda member: ordinal(member.name) if member.name else -1)


def member_status(seen: Observation, member: Member) -> Object:
    status: Object = {
        "id": f"{member.id:x}",
        "isHealthy": seen.is_healthy(member),
        "isLearner": member.learner,
        "isLeader": member == seen.leader,
    }
    if member.name:
        status["name"] = member.name
        if answer := seen.answers.get(member.name):
            status["version"] = answer.version
    return status


def snapshot_status(snapshot: Snapshot) -> Object:
    status = {"name": snapshot.name, "file": snapshot.file, "phase": snapshot.phase}
    message = {"message": snapshot.message} if snapshot.message else {}
    return status | {"startTime": timestamp(snapshot.started)} | message


def current_version(seen: Observation) -> str:
    """The oldest that runs, so it changes when an upgrade is complete."""
    return min(admission.running_versions(seen), key=admission.parse_version, default="")


def active_profile(seen: Observation) -> str:
    """The one that every member runs. Until a change is complete, the one before it."""
    profiles = {pod.profile for pod in seen.pods.values()}
    complete = seen.members is not None and all(map(seen.is_healthy, seen.members))
    if len(profiles) == 1 and (complete or not seen.last_profile):
        return profiles.pop()
    return seen.last_profile


def available(seen: Observation) -> Verdict:
    if seen.members is not None:
        return True, "QuorumAvailable", "the cluster serves linearizable reads"
    if seen.wants_a_user:
        return False, *WANTS_A_USER
    if seen.roster and data.quorum_is_lost_for_good(seen):
        return False, "QuorumLost", "too few voters have their data: restore from a backup"
    if seen.formed:
        return False, "QuorumLost", "no member completes a linearizable read"
    if not seen.roster and admission.refusal(seen):
        return False, "SpecRefused", "nothing is created until the spec is accepted"
    return False, "Bootstrapping", "the cluster has not formed yet"


def progressing(planned: Plan, obstacle: str) -> Verdict:
    if obstacle:
        return True, "StepFailing", obstacle
    if planned.change:
        return True, planned.change.reason, planned.change.message
    if planned.steps:
        return True, "Reconciling", "bringing owned objects up to date"
    return False, "Settled", "there is nothing that the operator can or need do"


def degraded(seen: Observation) -> Verdict:
    if seen.members is None and seen.wants_a_user:
        return True, *WANTS_A_USER
    if seen.members is None and seen.formed:
        return True, "QuorumLost", "no member is serving"
    if alarms := sorted({alarm for answer in seen.answers.values() for alarm in answer.alarms}):
        advice = (f"{alarm}: {ALARM_ADVICE.get(alarm, 'see the logs')}" for alarm in alarms)
        return True, "AlarmRaised", "; ".join(advice)
    unhealthy = sorted(v.name or f"{v.id:x}" for v in seen.voters if not seen.is_healthy(v))
    if unhealthy:
        return True, "MembersUnhealthy", f"not serving: {', '.join(unhealthy)}"
    if seen.source and seen.source.problem:
        return True, "InvalidCertificates", seen.source.problem
    return False, "AsExpected", "no voter is known to be unhealthy"


def spec_accepted(seen: Observation) -> Verdict:
    if refusal := admission.refusal(seen):
        return False, refusal.reason, refusal.message
    return True, "Accepted", "the spec is supported"


def _condition(kind: str, verdict: Verdict, old: Object, generation: int, now: str) -> Object:
    holds, reason, message = verdict
    unchanged = (
        before["lastTransitionTime"]
        for before in old.get("conditions", ())
        if (before["type"], before["status"]) == (kind, str(holds))
    )
    return {
        "type": kind,
        "status": str(holds),
        "reason": reason,
        "message": message,
        "observedGeneration": generation,
        "lastTransitionTime": next(unchanged, now),
    }
