"""Ends the operator's process so that it runs no further instruction, and deletes its pod.

A new pod has no CrashLoopBackOff, and needn't wait for the dead one's Lease.
"""

from collections.abc import Callable

from stress.clients.kube import PODS, Object
from stress.cluster.existing.testbed import ExistingTestbed
from stress.scenario import processes
from stress.scenario.context import ScenarioContext


def aim_at(context: ScenarioContext, pod: Object) -> Callable[[], None]:
    """Do the slow part now, and return the crash itself."""
    testbed, name = context.testbed, pod["metadata"]["name"]
    facts = context.target.required_operator
    if isinstance(testbed, ExistingTestbed):

        def from_the_pod() -> None:
            # The stopped process never sees the kubelet's SIGTERM, and then gets its SIGKILL.
            # With a grace period, the pod is listed until the kubelet has seen it dead.
            testbed.freeze(pod, facts.container)
            context.kube.delete(PODS, facts.namespace, name, grace_s=1)

        return from_the_pod
    victim = processes.find(testbed, facts.namespace, [name], facts.container)

    def from_the_node() -> None:
        # The kubelet must know before the kill, or it starts a second operator in the old pod.
        victim.stop()
        try:
            context.kube.delete(PODS, facts.namespace, name, grace_s=0)
        finally:
            victim.kill_once_asked_to_end()

    return from_the_node
