"""Wrong versions of the reference operator's rules. `defects` says which replaces which."""

import time
from dataclasses import replace

from stress.clients.kube import Object
from stress.operator import act, manifests, sites, status
from stress.operator.names import Cluster
from stress.operator.observation import Member, Observation
from stress.operator.roster import Phase, Roster
from stress.operator.rules import budget, leadership, membership
from stress.operator.steps import Change, Remove, Step, WriteBudget

# Longer than a pod takes to start, and shorter than the late pod is held back.
ORPHAN_AFTER_S = 6.0

# Taken before any patch, so that a mistake can build on the rule that it replaces.
_client_service = manifests.client_service
_degraded = status.degraded
_etcd_flags = manifests.etcd_flags
_member_status = status.member_status
_pod = manifests.pod
_promote_learner = membership.promote_learner
_revision = manifests.revision
_roster_data = Roster.to_data

_learner_first_seen: dict[tuple[Cluster, int], float] = {}


def skip_handover(seen: Observation, leaving: Member, step: Step) -> Step | None:
    return step if seen.leader else None


async def add_as_voter(actor: act.Actor, name: str) -> None:
    url = actor.seen.cluster.peer_url(name)
    await actor._leader.add_member(url, learner=False, timeout=act.CHANGE_TIMEOUT_S)
    await sites.AFTER_MEMBER_ADD.hit_async()


def leave_leftovers(seen: Observation) -> list[Step]:
    return []


def always_stop_a_voter(seen: Observation) -> bool:
    return True


def write_budget_once(seen: Observation, step: Step | None) -> Step | None:
    if seen.min_available is None:
        return WriteBudget(budget.at_rest(seen, seen.accepted.voters))
    return None


def write_budget_for_healthy_voters(seen: Observation, step: Step | None) -> Step | None:
    wanted = budget.at_rest(seen, sum(map(seen.is_healthy, seen.voters)))
    return None if seen.min_available == wanted else WriteBudget(wanted)


def never_lower_budget(seen: Observation) -> Step | None:
    return None


def flags_with_a_fresh_data_dir(seen: Observation, name: str) -> list[str]:
    fresh = f"--data-dir={manifests.DATA_MOUNT}/{manifests.revision(seen)}"
    return [fresh if flag.startswith("--data-dir=") else flag for flag in _etcd_flags(seen, name)]


def start_a_lone_member_as_new(roster: Roster, cluster: Cluster) -> dict[str, str]:
    data = _roster_data(roster, cluster)
    if len(roster.seats) == 1:
        data |= {f"{name}.state": "new" for name in roster.seats}
    return data


def report_as_healthy(seen: Observation, member: Member) -> Object:
    return _member_status(seen, member) | {"isHealthy": True}


def remove_a_late_learner(seen: Observation) -> Change | None:
    now = time.monotonic()
    for learner in seen.learners:
        since = _learner_first_seen.setdefault((seen.cluster, learner.id), now)
        if not learner.started and now - since >= ORPHAN_AFTER_S:
            step = leadership.after_handover(seen, learner, Remove(learner, "it is an orphan"))
            return Change("ScalingOut", f"removing {learner.name}", step)
    return _promote_learner(seen)


def overlook_the_volume(seen: Observation, name: str) -> bool:
    return seen.accepted.seats[name].phase is Phase.SEALED


def pod_without_resources(seen: Observation, name: str) -> Object:
    pod = _pod(seen, name)
    for container in pod["spec"]["containers"]:
        container["resources"] = {}
    return pod


def revision_with_the_size(seen: Observation) -> str:
    return f"{_revision(seen)}-{seen.accepted.spec.size}"


def overlook_alarms(seen: Observation) -> status.Verdict:
    answers = {name: replace(answer, alarms=()) for name, answer in seen.answers.items()}
    return _degraded(replace(seen, answers=answers))


def offer_every_member(cluster: Cluster) -> Object:
    service = _client_service(cluster)
    service["spec"] |= {"selector": cluster.labels, "publishNotReadyAddresses": True}
    return service
