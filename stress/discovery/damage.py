"""Trials that do harm. They come last, since a wrecked cluster can hold up an operator's others.

What an operator fails to mend may be a defect, so the feature is claimed all the same, as a guess.
"""

from stress.clients.kube import SERVICES
from stress.discovery.draft import Draft
from stress.scenario import Cluster, Scenario
from stress.waiting import poll

MENDS_WITHIN_S = 25
SLOW_REPLACEMENT_S = 300  # the kubelet's back-off puts the fifth restart at 150 s or more
_UNLESS = "which may be a defect. Remove this if the operator does not promise it."


def lose_data(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    victim = next(pod for pod in cluster.followers() if pod != cluster.founder())
    before = cluster.ids()
    how = f"An emptied member was not replaced in {MENDS_WITHIN_S} s, {_UNLESS}"
    draft.claim("data-loss-recovery", how, is_guess=True)
    cluster.wipe(victim)

    def successor() -> str | None:
        ids = cluster.ids()
        new = (pod for pod, member_id in ids.items() if pod and member_id not in before.values())
        return next(new, None)

    if pod := poll(successor, MENDS_WITHIN_S, 0.3):
        draft.claim("data-loss-recovery", "An emptied member was replaced.")
        draft.found("strategy.keeps_names", pod == victim, f"{pod} replaced {victim}.")
    else:
        how = f"It took over {MENDS_WITHIN_S} s. Give the time that the operator promises."
        draft.guess("strategy.replaces_within_s", SLOW_REPLACEMENT_S, how)


def delete_a_service(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    if not (names := cluster.resource.owned(SERVICES)):
        return
    kube, namespace = etcd.context.kube, etcd.context.namespace
    how = f"A deleted Service was not back in {MENDS_WITHIN_S} s, {_UNLESS}"
    draft.claim("self-healing", how, is_guess=True)
    kube.delete(SERVICES, namespace, names[0])
    if poll(lambda: kube.get(SERVICES, namespace, names[0]), MENDS_WITHIN_S, 0.3):
        draft.claim("self-healing", "A deleted Service came back.")
