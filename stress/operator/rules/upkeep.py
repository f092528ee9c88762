"""Making the owned objects match the roster. None of this can cost quorum."""

import json
from collections.abc import Iterable

from stress.operator import manifests
from stress.operator.names import MANAGED_ANNOTATION
from stress.operator.observation import Observation, Pod
from stress.operator.rules import data
from stress.operator.steps import (
    CreatePod,
    DeleteClaim,
    DeletePod,
    MarkNeedsRoot,
    PatchPod,
    Step,
    WriteClientService,
    WriteService,
    WriteTuning,
)


def keep_service(seen: Observation) -> list[Step]:
    return [] if seen.service_intact else [WriteService()]


def keep_client_service(seen: Observation) -> list[Step]:
    return [WriteClientService()] if seen.client_service_due else []


def keep_tuning(seen: Observation) -> list[Step]:
    return [] if seen.tuning == seen.accepted.profile else [WriteTuning(seen.accepted.profile)]


def is_seated(seen: Observation, name: str, incarnation: str) -> bool:
    seat = seen.accepted.seats.get(name)
    return seat is not None and seat.incarnation == incarnation


def delete_leftover_pods(seen: Observation) -> list[Step]:
    if seen.members is None:  # only etcd can say that a member is gone
        return []
    return [
        DeletePod(pod)
        for pod in seen.pods.values()
        if not pod.terminating and not is_seated(seen, pod.name, pod.incarnation)
    ]


def delete_leftover_claims(seen: Observation) -> list[Step]:
    if seen.members is None:
        return []
    return [
        DeleteClaim(claim)
        for claim in seen.claims
        if not claim.terminating and not is_seated(seen, claim.member, claim.incarnation)
    ]


def delete_dead_end_pods(seen: Observation) -> list[Step]:
    """Pods that will never run again as they are, and hold no data of their own."""
    return [
        DeletePod(pod)
        for pod in _seated_pods(seen)
        if not data.data_dies_with_pod(seen, pod.name)
        and (pod.finished or (not pod.running and data.claim_is_going(seen, pod.name)))
    ]


def fall_back_to_root(seen: Observation) -> list[Step]:
    """Some storage ignores fsGroup. The claim is marked first, since the pod is the evidence."""
    steps: list[Step] = []
    for pod in _seated_pods(seen):
        claim = seen.claim_of(pod.name)
        if pod.access_denied and not pod.as_root and claim and not claim.terminating:
            steps.append(DeletePod(pod) if claim.needs_root else MarkNeedsRoot(claim))
    return steps


def create_missing_pods(seen: Observation) -> list[Step]:
    steps: list[Step] = []
    for name in seen.accepted.seats:
        claim = seen.claim_of(name)
        if name in seen.pods or data.has_lost_data(seen, name) or (claim and claim.terminating):
            continue
        steps.append(CreatePod(name, with_claim=bool(seen.accepted.spec.storage) and not claim))
    return steps


def patch_pod_metadata(seen: Observation) -> list[Step]:
    steps: list[Step] = []
    for pod in _seated_pods(seen):
        labels, annotations = manifests.live_metadata(seen, pod.name)
        patch = PatchPod(
            pod,
            _difference(pod.labels, labels, _managed(pod, "labels")),
            _difference(pod.annotations, annotations, _managed(pod, "annotations")),
        )
        if patch.labels or patch.annotations:
            steps.append(patch)
    return steps


def _seated_pods(seen: Observation) -> list[Pod]:
    return [
        pod
        for pod in seen.pods.values()
        if not pod.terminating and is_seated(seen, pod.name, pod.incarnation)
    ]


def _managed(pod: Pod, field: str) -> list[str]:
    try:
        return list(json.loads(pod.annotations[MANAGED_ANNOTATION])[field])
    except (KeyError, TypeError, ValueError):
        return []


def _difference(
    actual: dict[str, str], wanted: dict[str, str], managed: Iterable[str]
) -> dict[str, str | None]:
    keys = (*wanted, *managed)
    return {key: wanted.get(key) for key in keys if actual.get(key) != wanted.get(key)}
