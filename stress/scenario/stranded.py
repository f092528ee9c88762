"""Wakes the scheduler for a pod whose claim it failed to see bound.

It can retry such a pod on a stale cache, and then leaves it for five minutes
(kubernetes/kubernetes#93552). Any edit of the claim makes it look again.
"""

import contextlib
import re
import threading

from stress.clients.kube import CLAIMS, PODS, KubeError, Object
from stress.observer.objects import dig, pod_event
from stress.scenario.context import ScenarioContext
from stress.scenario.link import ObserverError

PERIOD_S = 2.0

_WAITS_FOR_A_VOLUME = re.compile("unbound immediate PersistentVolumeClaims|non-existent pv")
_WOKEN_FOR = "etcd-stress/woke-scheduler-for"


class StrandedPods:
    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._suspects: set[str] = set()
        self._helped: set[str] = set()

    def tend(self, stop: threading.Event) -> None:
        while not stop.wait(PERIOD_S):
            with contextlib.suppress(KubeError, ObserverError):  # the scenario reports those
                self.look()

    def look(self) -> None:
        """An edit wakes the operator too. So a pod gets one at most, after two looks."""
        context = self._context
        unplaced = {"fieldSelector": "spec.nodeName="}
        pods = context.kube.request("GET", PODS.path(context.namespace), params=unplaced)["items"]
        stranded = [pod_event(pod, "") for pod in pods or [] if self._is_stranded(pod)]
        for pod in stranded:
            if pod.uid in self._suspects - self._helped:
                with context.journal.step(f"wake the scheduler for {pod.name}"):
                    touch = {"metadata": {"annotations": {_WOKEN_FOR: pod.uid}}}
                    context.kube.patch(CLAIMS, context.namespace, pod.claims[0], touch)
                self._helped.add(pod.uid)
        self._suspects = {pod.uid for pod in stranded}

    def _is_stranded(self, pod: Object) -> bool:
        said = " ".join(each.get("message", "") for each in dig(pod, "status.conditions") or [])
        claims = pod_event(pod, "").claims
        return bool(_WAITS_FOR_A_VOLUME.search(said) and claims) and all(
            dig(self._context.kube.get(CLAIMS, self._context.namespace, name), "status.phase")
            == "Bound"
            for name in claims
        )
