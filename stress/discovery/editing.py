"""Trials that edit something other than the size."""

from stress.clients.kube import KubeError
from stress.discovery.draft import Draft
from stress.discovery.events import warnings_of
from stress.model.history import history_of
from stress.observer.paths import dig
from stress.scenario import Cluster, Scenario
from stress.scenario.refusals import FROM_VERSION, UNSUPPORTED_EDITS
from stress.waiting import poll

ACTS_WITHIN_S = 15
REFUSES_WITHIN_S = 5
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"

_MARK = "etcd-stress/trial"
_OPTION = "--snapshot-count=5000"


def edit_one_member(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    def annotations() -> dict[str, str]:
        pods = cluster.resource.pods()
        return (pods[0]["metadata"].get("annotations") or {}) if pods else {}

    is_marked = annotations().get(SAFE_TO_EVICT) == "false"
    how = f"A lone member's pod was {'' if is_marked else 'not '}marked as unsafe to evict."
    draft.found("strategy.guards_against_autoscaler", is_marked, how)
    if path := draft.get("resource.paths.pod_annotations"):
        before = _uids(cluster)
        cluster.resource.annotate_pods({_MARK: "yes"})
        if poll(lambda: _MARK in annotations(), ACTS_WITHIN_S, 0.3):
            draft.found("resource.paths.pod_annotations", path, "An edit reached the pod.")
            if _uids(cluster) == before:
                draft.claim("pod-annotations", "An annotation reached the pod with no restart.")
        cluster.settle()
    if draft.get("resource.paths.options") and _starts_a_rollout(cluster):
        cluster.settle()
        if reasons := warnings_of(cluster, etcd, "outage", "downtime", "unavailab"):
            draft.found(
                "events.rollout_outage", reasons[0], "It warned so as a lone member rolled."
            )


def roll_out(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    """On a cluster of three."""
    if not (path := draft.get("resource.paths.options")):
        return
    ids, since, old = set(cluster.ids().values()), etcd.now(), _uids(cluster)
    if not _starts_a_rollout(cluster):
        how = (
            f"An edit of {path} restarted no member in {ACTS_WITHIN_S} s, which may be a defect. "
            "Remove this if the operator does not promise to apply it."
        )
        draft.claim("rollouts", how, is_guess=True)
        return
    draft.found("resource.paths.options", path, "An edit began a rollout.")
    draft.claim("rollouts", "An edit of the options began one.")
    timeout_s = len(old) * etcd.target.limits.step_s
    cluster.wait_until("every pod is replaced", lambda _: not old & _uids(cluster), timeout_s)
    cluster.settle()
    history = history_of(etcd.record(), cluster.name)
    if set(cluster.ids().values()) == ids:
        draft.found("strategy.rollout", "restart", "Members kept their ids in a rollout.")
    elif not ids & set(cluster.ids().values()):
        # To replace only some is no strategy, and stays for the checks to judge.
        surged = any(len(each) > len(ids) for each in history.members.during(since, history.end))
        how = f"A rollout replaced every member, each {'after' if surged else 'before'} an add."
        draft.found("strategy.rollout", "surge" if surged else "replace", how)


def try_refusals(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    """An operator that acts on one of these edits may wreck the cluster, so that ends it."""
    if etcd.context.testbed.etcd_version != FROM_VERSION:
        return

    def objections() -> set[tuple[str, str]]:
        conditions = dig(cluster.resource.get(), "status.conditions") or []
        return {
            (each["type"], each["reason"])
            for each in conditions
            if each["status"] == "False"
            and each["type"] not in ("Available", "Ready", "Progressing", "Degraded")
            and each.get("reason")
        }

    before, usual = _uids(cluster), objections()
    for role, edit in UNSUPPORTED_EDITS.items():
        if not draft.get(f"resource.paths.{edit.field}"):
            continue
        try:
            cluster.resource.set(edit.field, edit.refused)
        except KubeError:  # the API server refuses it, so the operator has nothing to say
            continue
        new = poll(lambda: objections() - usual, REFUSES_WITHIN_S, 0.2)
        cluster.resource.set(edit.field, edit.original)
        if _uids(cluster) != before:
            return
        if new and poll(lambda: objections() <= usual, REFUSES_WITHIN_S, 0.2):
            kind, reason = min(new)
            said = {"type": kind, "status": "False", "reason": reason}
            draft.found(
                f"conditions.{role}", said, f"It said so of the {edit.field} {edit.refused}."
            )
            draft.claim("spec-validation", "It refused edits: see `conditions`.")


def _starts_a_rollout(cluster: Cluster) -> bool:
    before = _uids(cluster)
    cluster.resource.set("options", [_OPTION])
    return bool(poll(lambda: _uids(cluster) != before, ACTS_WITHIN_S, 0.2))


def _uids(cluster: Cluster) -> set[str]:
    return {pod.uid for pod in cluster.view().pods.values() if not pod.terminating}
