"""The operator under test: its flags, its metrics and its failpoints.

All scenarios share one operator, so only one that runs alone may change or crash it.
"""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

import pytest

import failpoints
from stress.clients.kube import LEASES, PODS, Object
from stress.cluster import deploy, manifests
from stress.errors import StressError
from stress.record.effects import REDEPLOYMENT
from stress.scenario import crashing, evidence
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.journal import ActiveFault, Stopped
from stress.scenario.prometheus import metric_in
from stress.targets.sections import OperatorSection
from stress.waiting import poll

# A panic may be recovered. So the operator is held at the site, and killed there from outside.
_HOLD = 'sleep("30m")'
OVERLAP_S = 2.0  # in which a replica that has lost its Lease could work beside the new leader
_RECONCILES = "controller_runtime_reconcile_total"


class Operator:
    """If the target has no operator, whatever would act on it or read it skips the scenario."""

    def __init__(self, context: ScenarioContext, alone: bool) -> None:
        self._context = context
        self._alone = alone
        self.is_earlier = False  # whether the release to upgrade from is the one that runs
        self._args: Sequence[str] = ()
        self._first_args: Sequence[str] = ()
        self._env: Mapping[str, str] = {}
        self._armed: set[str] = set()  # by HTTP, in the process that runs now
        self._has_standby = False
        self._killing = threading.Lock()
        self._killed: set[str] = set()

    def started_with(self, args: Sequence[str]) -> None:
        """It has these from the scenario's marker, and is left with them."""
        self._args = self._first_args = args
        if args:
            with self._context.journal.step(f"the operator runs with {' '.join(args)}"):
                pass

    def configure(self, **settings: object) -> None:
        """Restart it with these of the target's `settings`, until the scenario ends."""
        self.require()
        shown = ", ".join(f"{name}={value}" for name, value in settings.items())
        with self._context.journal.step(f"restart the operator with {shown or 'its defaults'}"):
            self._deploy(self._context.target.setting_args(**settings), self._env)

    def run_earlier_release(self) -> None:
        """Install the one of `--stress-upgrade-from`, CRDs and all, until `upgrade`."""
        self.require()
        if not self._context.testbed.earlier_objects:
            pytest.skip("it needs an earlier release of the operator: give --stress-upgrade-from")
        with self._context.journal.step("install the earlier release"):
            self.is_earlier = True
            self._install(self._context.testbed.earlier_objects)

    def upgrade(self, **settings: object) -> None:
        """Install the release under test, with these of the target's `settings`."""
        context, target = self._context, self._context.target
        if not self.is_earlier:
            raise StressError(
                "call `etcd.operator.run_earlier_release()` before the clusters are made"
            )
        with context.journal.step("upgrade the operator"):
            self._install_present(target.setting_args(**settings))

    def setting(self, name: str) -> str | None:
        """The value that the operator's arguments now give one of the target's `settings`."""
        target = self._context.target
        if not target.has_setting(name):
            return None
        installed = manifests.operator_container(self._context.testbed.deployment, target)["args"]
        return target.setting_in(name, [*installed, *self._args])

    def metric(self, name: str, **labels: str) -> float:
        """The sum of a Prometheus metric's samples that have these labels."""
        reply = self._ask(self._facts.metrics_port, "GET", "/metrics", "")
        return metric_in(reply, "the operator", name, labels)

    def reconciles(self) -> float:
        """How many its present process has made."""
        return self.metric(_RECONCILES)

    def reconciles_when_quiet(self, quiet_s: float) -> float:
        """The same, once it has made none for `quiet_s`. If it never rests, the scenario stops."""

        def is_quiet() -> bool:
            before = self.reconciles()
            time.sleep(quiet_s)
            return self.reconciles() == before

        deadline = Deadline(self._context, self._context.target.limits.step_s)
        if not deadline.poll(is_quiet):
            deadline.fail("quiet", "the operator stops reconciling")
        return self.reconciles()

    def stall(self, site: str, seconds: float) -> ActiveFault:
        """Make every pass through the site take this long."""
        self._arm(site, f"sleep({round(seconds * 1000)})")
        fault = self._context.journal.begin_fault("operator_stall", detail=site)

        def disarm() -> None:
            if self.hits(site):
                fault.confirm()
            self._failpoints.disarm(site)
            self._armed.discard(site)

        fault.undo = disarm
        return fault

    def trap(self, site: str) -> None:
        """Hold the present process when it next reaches the site. Follow with `crash_at`."""
        self._arm(site, _HOLD)

    def trap_always(self, *sites: str) -> None:
        """Hold every process at these sites, from its start, so that none slips past one."""
        self.require()
        held = failpoints.environment(dict.fromkeys(sites, _HOLD))
        with self._context.journal.step(f"arm {', '.join(sites)}"):
            self._deploy(self._args, {"GOFAIL_FAILPOINTS": held})

    def hits(self, site: str) -> int:
        return self._failpoints.count(site)

    def await_trap(self, site: str) -> None:
        """If the operator never gets there, the scenario stops as inconclusive."""
        timeout_s = self._context.target.limits.step_s
        with self._context.journal.step(f"wait for the operator to reach {site}"):
            if not Deadline(self._context, timeout_s).poll(lambda: self.hits(site)):
                detail = f"{site} was not reached in {timeout_s:g} s"
                self._context.journal.begin_fault("operator_crash", detail=detail).heal()
                raise Stopped

    def crash_at(self, site: str) -> None:
        self.await_trap(site)
        self.crash(f"at {site}")

    def crash(self, detail: str = "") -> None:
        """SIGKILL it, and return when its pod is gone and a new process works."""
        self.require()
        self.require_alone()
        victim = self.leader()
        strike = self._aim_at(victim)
        with self._context.journal.begin_fault("operator_crash", detail=detail) as fault:
            self._kill(victim, strike, fault)
        deploy.wait_until_working(self._context.kube, self._context.target)

    def kill(self, pod: str, fault: ActiveFault, once_dead: Callable[[], object]) -> None:
        """Deliver a crash that has been begun. Two writes of one process may both ask for it."""
        with self._killing:
            pod = pod or self.leader()
            if pod in self._killed:
                once_dead()
                fault.confirm("in the same crash as another write")
            else:
                self._kill(pod, self._aim_at(pod), fault, once_dead)

    def keep_down(self) -> ActiveFault:
        """Run no operator until this is healed."""
        self.require()
        self.require_alone()
        context = self._context
        evidence.save_operator_logs(context)
        fault = context.journal.begin_fault("operator_down")
        fault.undo = lambda: self._run_replicas(self._replicas)
        self._armed.clear()
        self._run_replicas(0)
        fault.confirm()
        return fault

    def add_standby(self) -> None:
        """Run a second replica until the scenario ends. Skips it if the target names no Lease."""
        self.require_alone()
        if not self._facts.lease:
            pytest.skip("the target does not give operator.lease, so two replicas would both work")
        if not self._has_standby:
            with self._context.journal.step("add a standby replica"):
                self._has_standby = True
                self._run_replicas(self._replicas)

    def leader(self) -> str:
        """The pod that does the work."""
        names = [pod["metadata"]["name"] for pod in self._live_pods()]
        if self._has_standby:
            names = poll(self._holding_the_lease, deploy.READY_TIMEOUT_S) or []
        if len(names) != 1:
            raise StressError(f"the operator has {len(names)} pods: run it with one replica")
        return str(names[0])

    def await_takeover(self, pod: str) -> None:
        """If there is a standby, it must take the Lease from this pod."""
        if self._has_standby:
            deadline = Deadline(self._context, self._context.target.limits.step_s)
            if not deadline.poll(lambda: self._holding_the_lease() not in ([], [pod]), 0.25):
                deadline.fail("takeover", "the standby takes the Lease")
            time.sleep(OVERLAP_S)

    def replace_if_exited(self, name: str) -> None:
        """A new pod has no CrashLoopBackOff to wait out."""
        context = self._context
        for pod in context.link.operator_pods():
            if pod.name == name and (pod.restarts or not pod.running):
                evidence.save_operator_logs(context)
                context.kube.delete(PODS, self._facts.namespace, name)

    def release(self) -> None:
        """Leave no failpoint armed, and no worker held at one."""
        self._disarm_with(self._args)

    def restore(self) -> None:
        """Put back the operator that the scenario began with."""
        if self.is_earlier:
            self._install_present(self._first_args)
        if self._has_standby:
            self._has_standby = False
            self._run_replicas(self._replicas)
        self._disarm_with(self._first_args)

    def _install_present(self, args: Sequence[str]) -> None:
        testbed, target = self._context.testbed, self._context.target
        configured = manifests.configured(testbed.deployment, target, args, {})
        self._install([configured if o == testbed.deployment else o for o in testbed.objects])
        self.is_earlier, self._args = False, args

    def _install(self, objects: Sequence[Object]) -> None:
        self.require_alone()
        context = self._context
        evidence.save_operator_logs(context)
        self._args, self._env = (), {}
        self._armed.clear()
        with self._redeploying():
            deploy.install(context.kube, context.target, objects)
            deploy.wait_until_working(context.kube, context.target)

    def _aim_at(self, name: str) -> Callable[[], None]:
        context = self._context
        victim = context.kube.get(PODS, self._facts.namespace, name)
        if not victim:
            raise StressError(f"the operator's pod {name} has gone")
        strike = crashing.aim_at(context, victim)
        evidence.save_operator_logs(context)
        return strike

    def _kill(
        self,
        name: str,
        strike: Callable[[], None],
        fault: ActiveFault,
        once_dead: Callable[[], object] = lambda: None,
    ) -> None:
        context = self._context

        def successor_started() -> bool:
            return any(pod.name != name and pod.running for pod in context.link.operator_pods())

        strike()
        self._killed.add(name)
        self._armed.clear()
        once_dead()
        deploy.free_stale_lease(context.kube, context.target, live_pods=[])
        if poll(successor_started, deploy.READY_TIMEOUT_S):
            fault.confirm("a new process started")

    def _run_replicas(self, replicas: int) -> None:
        deploy.scale(self._context.kube, self._context.target, replicas)

    def _holding_the_lease(self) -> list[str]:
        lease = self._context.kube.get(LEASES, self._facts.namespace, self._facts.lease) or {}
        holder = lease.get("spec", {}).get("holderIdentity") or ""
        names = (pod["metadata"]["name"] for pod in self._live_pods())
        return [name for name in names if holder.startswith(name)]

    def _disarm_with(self, args: Sequence[str]) -> None:
        if self._env or list(args) != list(self._args):
            self._deploy(args, {})
        elif self._armed:
            self._replace_pod()

    def _arm(self, site: str, terms: str) -> None:
        self.require()
        self.require_alone()
        self._armed.add(site)
        self._failpoints.arm(site, terms)

    def _deploy(self, args: Sequence[str], env: Mapping[str, str]) -> None:
        self.require_alone()
        context = self._context
        if (list(args), env) == (list(self._args), self._env):
            return
        evidence.save_operator_logs(context)
        self._args, self._env = args, env
        self._armed.clear()
        with self._redeploying():
            deploy.reconfigure(context.kube, context.target, context.testbed.deployment, args, env)

    def _replace_pod(self) -> None:
        context = self._context
        evidence.save_operator_logs(context)
        self._armed.clear()
        with self._redeploying():
            context.kube.delete(PODS, self._facts.namespace, self.leader())
            deploy.wait_until_working(context.kube, context.target)

    def _redeploying(self) -> AbstractContextManager[None]:
        """The last restoration comes after the record has ended."""
        journal = self._context.journal
        if not journal.link.is_open:
            return nullcontext()
        return journal.step("redeploy the operator", effects=REDEPLOYMENT)

    def require(self) -> None:
        """Skip the scenario if the target has no operator."""
        if reason := self._context.target.lacks_operator():
            pytest.skip(reason)

    def require_alone(self) -> None:
        if not self._alone:
            raise StressError(
                "this would disturb other scenarios: mark the scenario `tier3` or `alone`"
            )

    @property
    def _replicas(self) -> int:
        installed: int = self._context.testbed.deployment["spec"]["replicas"]
        return max(installed, 2) if self._has_standby else installed

    @property
    def _facts(self) -> OperatorSection:
        self.require()
        return self._context.target.required_operator

    @property
    def _failpoints(self) -> failpoints.Client:
        self.require()
        facts = self._context.target.failpoints
        if not facts:
            raise StressError('the target has no failpoints: mark the scenario needs("failpoints")')
        return failpoints.Client(lambda *request: self._ask(facts.port, *request))

    def _ask(self, port: int | None, method: str, path: str, body: str) -> tuple[int, str]:
        leader = self.leader() if self._has_standby else None

        def answered() -> tuple[int, str] | None:
            for pod in self._context.link.operator_pods():
                if pod.ip and pod.running and not pod.terminating and leader in (None, pod.name):
                    reply = self._context.link.http(method, f"http://{pod.ip}:{port}{path}", body)
                    return reply if reply[0] else None
            return None

        return poll(answered, 10) or (0, f"no answer from the operator on port {port}")

    def _live_pods(self) -> list[Object]:
        pods = deploy.operator_pods(self._context.kube, self._context.target)
        return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
