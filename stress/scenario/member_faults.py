"""Faults that bear on a cluster's members. Each confirms that it took effect.

A new verb, like `fail_readiness`, does four things in this order:

1. It calls `journal.begin_fault` before any harm, with a kind that has a row in `FAULTS`.
2. It sets `fault.undo`, so that the scenario's end heals the fault whatever happens next.
3. It does the harm.
4. It calls `fault.confirm()` once it has seen the effect, or else the verdict is inconclusive.

An effect that `Effects` lacks needs a field there, and its excuses in `stress/model/excuses.py`.
For explore to draw the fault, add its name to `Action` in `stress/explore/schedule.py`.
"""

import time
from collections.abc import Callable, Sequence

import pytest

from stress.clients.kube import PODS, KubeError
from stress.observer.objects import has_finished
from stress.observer.protocol import View
from stress.scenario import disk_throttle, evidence, processes
from stress.scenario.deadline import Deadline
from stress.scenario.firewall import Firewall, readiness_probes_of
from stress.scenario.journal import ActiveFault
from stress.scenario.members import ObservedMembers
from stress.scenario.processes import Processes
from stress.scenario.scheduling import (
    ALL_PODS,
    hold_scheduling,
    hold_successors,
    release_scheduling,
)

CONFIRM_TIMEOUT_S = 10.0


class MemberFaults(ObservedMembers):
    def processes(self, *pods: str) -> Processes:
        """The members' etcd processes. What is done to them directly is not in the record."""
        context = self._context
        return processes.find_etcd(
            context.testbed, context.namespace, pods, context.target.members.container
        )

    def kill(self, *pods: str) -> None:
        """SIGKILL etcd. The kubelet starts it again, on its data."""
        self._strike("kill", pods, Processes.kill)

    def wipe(self, *pods: str) -> None:
        """Erase the members' data and kill them."""
        folder = self._context.target.members.data_dir
        self._strike("wipe", pods, lambda victims: victims.erase_and_kill(folder))

    def corrupt(self, *pods: str) -> None:
        """Overwrite the head of the members' database files, and kill them."""
        self._strike("corrupt", pods, Processes.corrupt_and_kill)

    def pause(
        self, *pods: str, seconds: float | None = None, found: Processes | None = None
    ) -> ActiveFault:
        """SIGSTOP etcd for `seconds`, or until the fault is healed.

        `found` is what `processes` gave for these pods, and spares the time to look for them.
        """
        victims = found or self.processes(*pods)
        fault = self._context.journal.begin_fault("pause", self.name, pods)
        if seconds is None:
            fault.undo = victims.resume
            victims.stop()
            fault.confirm()
        else:
            with fault:
                victims.freeze(seconds)
                fault.confirm(f"{seconds:g} s")
        return fault

    def delete_pod(self, pod: str) -> None:
        evidence.save_member_logs(self._context)
        with self._context.journal.begin_fault("delete_pod", self.name, [pod]) as fault:
            self._delete(fault, [pod])

    def evict(self, pod: str) -> bool:
        """Ask through the Eviction API, as a drain does. Return False if it was refused."""
        context = self._context
        uid = self.view().pods[pod].uid
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        with context.journal.begin_fault("evict", self.name, [pod]) as fault:
            try:
                context.kube.request(
                    "POST", PODS.path(context.namespace, pod, "eviction"), eviction
                )
            except KubeError as error:
                if error.status != 429:
                    raise
                fault.refuse(str(error))
                return False
            self._confirm_stopped(fault, {pod: uid})
        return True

    def evict_when_allowed(self, pod: str) -> None:
        """Ask again after each refusal, as a drain does."""
        deadline = Deadline(self._context, self._context.target.limits.step_s)
        if not deadline.poll(lambda: self.evict(pod), 0.5):
            deadline.fail("scenario", f"the eviction of {pod} is allowed")

    def hold_down(self, *pods: str) -> ActiveFault:
        """Delete the pods, and keep their replacements from being scheduled."""
        self._context.testbed.require("scheduling_holds")
        evidence.save_member_logs(self._context)
        fault = self._context.journal.begin_fault("hold_down", self.name, pods)
        if self._context.target.strategy.keeps_names:
            fault.undo = lambda: release_scheduling(self._context, pods)
            hold_scheduling(self._context, pods)
        else:
            fault.undo = hold_successors(self._context, pods)
        self._delete(fault, pods)
        return fault

    def hold_new_pods(self) -> ActiveFault:
        """Keep every new pod of the scenario from being scheduled."""
        self._context.testbed.require("scheduling_holds")
        fault = self._context.journal.begin_fault("hold_down", self.name, detail="all new pods")
        fault.undo = lambda: release_scheduling(self._context, [ALL_PODS])
        hold_scheduling(self._context, [ALL_PODS])
        fault.confirm()
        return fault

    def end_pod(self, pod: str) -> None:
        """Have the kubelet end the pod for good, as a node's shutdown does. It stays, as Failed."""
        context, uid = self._context, self.view().pods[pod].uid

        def has_ended() -> bool:
            found = context.kube.get(PODS, context.namespace, pod)
            return not found or found["metadata"]["uid"] != uid or has_finished(found)

        evidence.save_member_logs(context)
        with context.journal.begin_fault("end_pod", self.name, [pod]) as fault:
            overdue = {"metadata": {"uid": uid}, "spec": {"activeDeadlineSeconds": 1}}
            context.kube.patch(PODS, context.namespace, pod, overdue)
            if Deadline(context, context.target.limits.step_s).poll(has_ended):
                fault.confirm()

    def outage(self) -> ActiveFault:
        """Declare that any member may be down until this is healed. It does nothing itself.

        The data and the members' ids must survive, and the cluster must then recover in time.
        """
        fault = self._context.journal.begin_fault("outage", self.name, self.voters())
        fault.confirm("the scenario declared it")
        return fault

    def slow_disk(self, *pods: str, writes_per_s: int = 20) -> ActiveFault:
        """Throttle the members' disk writes. The scenario is skipped if the kernel can't."""
        victims = self.processes(*pods)
        disk_throttle.require(victims)
        fault = self._context.journal.begin_fault("slow_disk", self.name, pods)
        fault.undo = lambda: disk_throttle.lift(victims)
        write_s = disk_throttle.impose(victims, writes_per_s)
        if write_s >= 0.5 / writes_per_s:
            fault.confirm(f"a synced write takes {write_s * 1000:.0f} ms or more")
        return fault

    def fail_readiness(self, pod: str) -> ActiveFault:
        """Drop the kubelet's readiness probes of a member, which goes on voting and serving.

        It needs Linux 5.16, since the firewall knows a probe by its payload.
        """
        context = self._context
        context.testbed.require("node_access")
        found = context.kube.get(PODS, context.namespace, pod) or {}
        rule = readiness_probes_of(found, context.target.members.container)
        if not rule:
            pytest.skip(f"{pod} has no readiness probe by plain HTTP with a path of its own")
        fault = context.journal.begin_fault("fail_readiness", self.name, [pod])
        firewall = Firewall(context.testbed.nodes, context.namespace, fault.event.id)
        fault.undo = firewall.remove
        firewall.drop([rule], hook="output")

        def votes_but_is_not_ready(view: View) -> bool:
            return pod in view.pods and not view.pods[pod].ready and self.probe().get(pod) == ""

        if self._watch_for(votes_but_is_not_ready, context.target.limits.step_s):
            fault.confirm("it is not Ready, and serves linearizable reads")
        return fault

    def _strike(self, kind: str, pods: Sequence[str], harm: Callable[[Processes], None]) -> None:
        victims = self.processes(*pods)
        with self._context.journal.begin_fault(kind, self.name, pods) as fault:
            harm(victims)
            fault.confirm()
            self.probe()

    def _delete(self, fault: ActiveFault, pods: Sequence[str]) -> None:
        uids = {pod: self.view().pods[pod].uid for pod in pods}
        for pod, uid in uids.items():
            self._context.kube.delete(PODS, self._context.namespace, pod, uid=uid)
        self._confirm_stopped(fault, uids)

    def _confirm_stopped(self, fault: ActiveFault, uids: dict[str, str]) -> None:
        def gone(view: View) -> bool:
            return not {pod.uid for pod in view.pods.values()} & set(uids.values())

        started = time.monotonic()
        if self._watch_for(gone, self._context.target.limits.step_s):
            fault.confirm(f"gone after {time.monotonic() - started:.1f} s")
