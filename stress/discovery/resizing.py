"""Trials that grow and shrink a cluster."""

import re

from stress.clients.kube import CLAIMS, KubeError
from stress.discovery import status
from stress.discovery.draft import Draft
from stress.discovery.events import warnings_of
from stress.model.history import history_of
from stress.record.events import Budget
from stress.scenario import Cluster, Scenario
from stress.scenario.members import in_order
from stress.waiting import poll

PUBLISH_S = 15  # for a status, a budget or the deletion of a claim
EVENT_S = 2
RESUME_S = 12  # etcd takes the next member only after 5 s, and an operator may look less often


def grow(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    """From one member to three."""
    if not _accepts(etcd, cluster, 2):
        draft.found("strategy.sizes", "odd", "The API server refused a size of 2.")
    if _accepts(etcd, cluster, 0):
        draft.notes.append(
            "The API server accepts a size of 0. If the operator keeps the data then, add "
            "`strategy.scales_to_zero: true`."
        )
    (first,) = cluster.view().pods.values()
    cluster.scale(3)
    draft.found("resource.paths.size", draft.get("resource.paths.size"), "An edit grew a cluster.")
    if first.uid not in {pod.uid for pod in cluster.view().pods.values()}:
        draft.notes.append(
            "Growing the cluster restarted its first member, which the checks will report. If that "
            "is by design, add `strategy.restarts_on_resize: true`."
        )
    if any(each.member.learner for each in history_of(etcd.record(), cluster.name).additions):
        draft.claim("learners", "New members joined as learners.")
    if all(re.search(r"-\d{1,2}$", pod) for pod in cluster.voters()):
        draft.guess("strategy.keeps_names", True, "Pods are numbered.")
    else:
        draft.guess("strategy.keeps_names", False, "Pods have random names.")

    def has_published() -> bool:
        has_budget = any(each.keeps is not None for each in etcd.record().of(Budget))
        if has_budget:
            draft.claim("disruption-budget", "A PodDisruptionBudget selected the members.")
        status.describe(draft, cluster.resource.get(), draft.schema_fields)
        return has_budget and "status" in draft.features

    poll(has_published, PUBLISH_S, 1)


def shrink(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    """From three members to one."""
    if not _accepts(etcd, cluster, 1):
        draft.found("strategy.scales_in", False, "The API server refused a smaller size.")
        return
    oldest_first, had_claims = cluster.oldest_first(), len(etcd.objects(CLAIMS))
    if draft.get("strategy.sizes") != "odd":
        cluster.scale(2)
        if even := poll(lambda: warnings_of(cluster, etcd, "even"), EVENT_S):
            draft.found("events.even_size", even[0], "It warned so of a size of 2.")
    cluster.scale(1)
    left = [each.member.pod for each in history_of(etcd.record(), cluster.name).removals]
    draft.found(
        "strategy.leaves_first",
        leaving_order(oldest_first, left),
        f"In a shrink, {' and then '.join(left)} left.",
    )
    if had_claims > 1 and poll(lambda: len(etcd.objects(CLAIMS)) == 1, PUBLISH_S, 0.5):
        draft.claim("volume-cleanup", "The claims of removed members went.")
    elif had_claims > 1:
        draft.notes.append(
            "The claims of removed members stayed. If the operator should delete them, add the "
            "feature `volume-cleanup`. A new member that gets one fails either way."
        )


def leaving_order(oldest_first: list[str], left: list[str]) -> str:
    is_numbered = all(re.search(r"-\d{1,2}$", pod) for pod in oldest_first)
    if is_numbered and left == in_order(oldest_first)[:0:-1]:
        return "highest"
    return "newest" if left == oldest_first[:0:-1] else "any"


def overtake(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    """Ask one member to become five, and then, as the second joins, three."""

    cluster.scale(5, wait=False)
    cluster.wait_until("a second member joins", lambda view: len(view.members) > 1)
    if not _accepts(etcd, cluster, 3):
        cluster.settle()
        return
    cluster.scale(3)
    if poll(lambda: len(cluster.view().members) > 3, RESUME_S, 0.25):
        cluster.settle()
    history = history_of(etcd.record(), cluster.name)
    # To go all the way and come back is a strategy. Any other excess is for the checks to judge.
    if any(len(members) == 5 for members in history.members.values):
        how = "Asked for 5 and then for 3, it went to 5 and came back."
        draft.found("strategy.finishes_edits", True, how)
    else:
        draft.found("strategy.finishes_edits", False, "Asked for 5 and then 3, it never had 5.")


def _accepts(etcd: Scenario, cluster: Cluster, size: int) -> bool:
    context = etcd.context
    try:
        context.kube.request(
            "PATCH",
            context.resource_kind.path(context.namespace, cluster.name),
            context.target.resource.patch("size", size),
            params={"dryRun": "All"},
            content_type="application/merge-patch+json",
        )
    except KubeError as error:
        if error.status in (400, 403, 422):
            return False
        raise
    return True
