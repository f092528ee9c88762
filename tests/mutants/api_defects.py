"""Seeded defects that show only after a crash, a stale view, a missed event or a failed request.

Each is modelled on a public report about another controller. They were written without sight of
the scenarios and checks.
"""

from dataclasses import dataclass
from enum import StrEnum

from stress.operator import observe
from stress.operator.act import Actor
from stress.operator.objects import Cache
from stress.operator.reconcile import Reconciler
from stress.operator.rules import data, upkeep
from tests.mutants import api_mistakes as mistakes
from tests.mutants.defects import Defect

_TIERS = "tiers/test_api_faults.py::"


class Category(StrEnum):
    HALF_DONE = "half-done state"
    STALE_VIEW = "stale view"
    MISSED_EVENT = "missed event"
    ERROR_HANDLING = "error handling"


@dataclass(frozen=True)
class ApiDefect:
    name: str
    fault: str  # these two aim a sweep at it
    operations: str
    patches: tuple[tuple[object, str, object], ...]
    category: Category
    mistake: str
    trigger: str
    harm: str
    sources: tuple[str, ...]
    scenario: str = ""  # of the tiers, if one catches it, and the checks that must fail there
    checks: tuple[str, ...] = ()

    apply = Defect.apply


API_DEFECTS = (
    ApiDefect(
        "claim-created-twice",
        fault="crash-after",
        operations="grow",
        patches=((Actor, "create_pod", mistakes.remember_claims_in_memory),),
        category=Category.HALF_DONE,
        mistake="A member that has never started is assumed to have no claim, unless this "
        "process remembers making one.",
        trigger="With volumes, a crash between creating a new member's claim and its pod, or a "
        "lost reply to the claim's creation.",
        harm="Each retry fails on the claim that exists, so the pod is never made: the cluster "
        "never forms, or never reaches its size.",
        sources=(
            "https://github.com/eclipse-theia/theia-cloud/issues/221",
            "sieve-project/sieve, test plan cass-operator-intermediate-state-1",
        ),
    ),
    ApiDefect(
        "revision-stamped-before-restart",
        fault="crash-after",
        operations="roll-out",
        patches=((Actor, "restart_pod", mistakes.stamp_then_restart),),
        category=Category.HALF_DONE,
        mistake="A rollout marks a pod with the new revision first, and deletes it second.",
        trigger="In a rollout with volumes, a crash between that patch and the deletion.",
        harm="The member keeps its old version, options or timers for good, while the status "
        "says that the cluster has settled.",
        sources=("https://github.com/konpyutaika/nifikop/issues/49",),
    ),
    ApiDefect(
        "owner-set-after-create",
        fault="crash-after",
        operations="create",
        patches=((Actor, "write_tuning", mistakes.create_tuning_then_adopt_it),),
        category=Category.HALF_DONE,
        mistake="The tuning ConfigMap gets its owner in a second write, made only on creation.",
        trigger="A crash between creating that ConfigMap and patching it.",
        harm="It passes for the user's own, outlives the cluster, and sets the profile of the "
        "next cluster of that name.",
        sources=(
            "https://github.com/konpyutaika/nifikop/issues/79",  # the skipped second write
            "https://github.com/digitalocean/do-operator/issues/5",  # the orphan that is reused
        ),
    ),
    ApiDefect(
        "cleanup-by-name",
        scenario=f"{_TIERS}test_cluster_is_deleted_and_made_again[late-of-the-resource]",
        checks=("restarts",),
        fault="held-watch",
        operations="create-again",
        patches=(
            (Cache, "_changed", mistakes.note_deleted_clusters),
            (Reconciler, "reconcile", mistakes.clean_up_by_name),
        ),
        category=Category.STALE_VIEW,
        mistake="When the watch reports a cluster deleted, all pods and claims with its name's "
        "label are deleted, whichever uid owns them.",
        trigger="A cluster is deleted and made again under its name, and the deletion arrives "
        "once the new one runs: the EtcdCluster watch lags the others, or replays after a restart.",
        harm="The new cluster loses every pod and volume, and so all its data.",
        sources=(
            "https://github.com/datastax/cass-operator/issues/412",
            "https://github.com/pravega/zookeeper-operator/issues/312",
        ),
    ),
    ApiDefect(
        "written-off-from-cache",
        scenario=f"{_TIERS}test_cluster_is_deleted_and_made_again[late-of-the-members]",
        checks=("converged",),
        fault="held-watch",
        operations="create-again",
        patches=((data, "quorum_is_lost_for_good", mistakes.stay_dead),),
        category=Category.STALE_VIEW,
        mistake="The verdict that every member has lost its data is final, even if it came from "
        "the cache.",
        trigger="The pod watch, and with volumes the claim watch too, lags from before a "
        "cluster's creation until it has formed, while the ConfigMap watch keeps up.",
        harm="Until the operator restarts, it ignores resizes and rollouts, replaces no lost "
        "member and leaves the budget as it is, yet reports the cluster as settled.",
        sources=(
            "https://github.com/kubeflow/spark-operator/issues/2302",
            "https://github.com/apache/spark-kubernetes-operator/pull/749",
        ),
    ),
    ApiDefect(
        "service-repaired-on-event",
        scenario=f"{_TIERS}test_objects_deleted_while_the_operator_is_down_return",
        checks=("restored",),
        fault="operator-down",
        operations="replace-objects",
        patches=(
            (Cache, "_changed", mistakes.note_service_events),
            (upkeep, "keep_service", mistakes.keep_service_after_an_event),
        ),
        category=Category.MISSED_EVENT,
        mistake="Once a cluster has formed, its Service is checked only after the watch has "
        "reported an edit or a deletion of it.",
        trigger="The Service is deleted or edited while the operator is down.",
        harm="It is never repaired. Members' names stop resolving, so clients can't connect, and "
        "no member can join or rejoin.",
        sources=("https://github.com/operator-framework/java-operator-sdk/pull/902",),
    ),
    ApiDefect(
        "cluster-id-kept-by-name",
        scenario=f"{_TIERS}test_cluster_is_deleted_and_made_again[lost]",
        checks=("converged",),
        fault="broken-watch",
        operations="create-again",
        patches=(
            (observe, "ask", mistakes.ignore_other_cluster_ids),
            (Reconciler, "reconcile", mistakes.forget_the_id_when_gone),
        ),
        category=Category.MISSED_EVENT,
        mistake="etcd's cluster id is remembered by name, to ignore strangers, and forgotten "
        "only by a reconcile that finds the resource gone.",
        trigger="A cluster is deleted and made again under its name while the watch is broken "
        "with 410, or so quickly that no reconcile comes in between.",
        harm="Until the operator restarts, it takes the new members for strangers: the status "
        "stays at Bootstrapping, and the cluster is never resized.",
        sources=(
            "https://github.com/kubernetes/kubernetes/pull/82572",
            "https://github.com/kubernetes/kubernetes/pull/133565",
        ),
    ),
    ApiDefect(
        "failed-create-awaited",
        fault="error-500",
        operations="replace-pod",
        patches=(
            (Actor, "create_pod", mistakes.expect_the_pod_despite_an_error),
            (upkeep, "create_missing_pods", mistakes.skip_awaited_pods),
        ),
        category=Category.ERROR_HANDLING,
        mistake="After an error that is no clear refusal, the pod is expected to turn up, with "
        "no deadline, instead of being created again.",
        trigger="Creating a pod or its claim fails with a 5xx or a 429, and has no effect.",
        harm="Until the operator restarts, that member has no pod, so the cluster stays "
        "degraded, short of its size or unformed.",
        sources=(
            "https://github.com/kubernetes/kubernetes/issues/67662",
            "https://github.com/kubeflow/trainer/issues/1221",
        ),
    ),
    ApiDefect(
        "rollback-deletes-claim",
        fault="quota-403",
        operations="replace-pod",
        patches=((Actor, "create_pod", mistakes.roll_back_the_claim),),
        category=Category.ERROR_HANDLING,
        mistake="When a pod can't be created, its claim is rolled back, even one that was there "
        "before.",
        trigger="With volumes, creating a member's pod again, after a deletion or in a rollout, "
        "meets a quota's 403, a 429 or a 500, or its reply is lost.",
        harm="The member loses its volume and its id. If it is alone, or most members are hit, "
        "the cluster is lost.",
        # A rollback of this shape, discussed in review. It is no report of lost data.
        sources=("https://github.com/chaosblade-io/chaosblade-operator/pull/288",),
    ),
    ApiDefect(
        "failed-status-counted-as-sent",
        scenario=f"{_TIERS}test_status_is_right_though_each_one_is_refused_at_first",
        checks=("status",),
        fault="every-status-500",
        operations="create,replace-pod,roll-out,grow,shrink",
        patches=((Reconciler, "_report", mistakes.send_each_status_once),),
        category=Category.ERROR_HANDLING,
        mistake="A status is noted as sent before the request, so the retry after an error skips "
        "it as a duplicate.",
        trigger="The last status write of a change is refused with a 500 or a 429.",
        harm="The status shows the state before, such as work in progress or a member down, "
        "until something else about the cluster changes.",
        sources=("https://github.com/openshift/cluster-node-tuning-operator/pull/1495",),
    ),
)
