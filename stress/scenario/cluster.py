"""An etcd cluster under load, and what a scenario can ask of it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pytest

from stress.clients.kube import CLAIMS, KubeError
from stress.config.settings import normalise_etcd_version
from stress.model.data_loss import data_losses
from stress.model.faults import faults_on
from stress.model.history import history_of
from stress.observer.objects import resource_status
from stress.observer.protocol import KEY_ROOT, View
from stress.record.events import Claims, Desired, Restored, Settled, Timing
from stress.scenario import diagnosis, evidence, publishing, rotation, snapshots
from stress.scenario.administration import Administration
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.journal import ActiveFault, Stopped
from stress.scenario.resource import Resource
from stress.scenario.settling import Goal, progress_mark, shortfall, status_agrees
from stress.scenario.snapshots import Snapshot

# An operator may do harm just after the cluster looks right. It also gives any scenario a history.
AFTERWATCH_S = 2.0
CLAIM_CLEANUP_S = 15.0
OVERTAKEN_EDIT_S = 10.0

_EDIT = "etcd-stress/edit"


class Cluster(Administration):
    """With `wait`, an edit returns once the cluster has settled, or else stops the scenario."""

    def __init__(
        self, context: ScenarioContext, name: str, goal: Goal, resource: Resource | None = None
    ) -> None:
        super().__init__(context, name, resource.name if resource else name)
        self.resource = resource or Resource(context, name)
        self._goal = goal
        self._steps_asked = 1
        self._edits = 0
        self._loaded = False
        self._stuck = False
        self._finished = False
        self._on_volumes = False
        self._edits_unsettled = 0
        self._key_root = KEY_ROOT
        self._made_with: tuple[bool, str | None, Mapping[str, Any] | None] = True, None, None

    @property
    def size(self) -> int:
        """The size last asked for."""
        return self._goal.size

    @property
    def is_stuck(self) -> bool:
        """Whether a wait for it to settle has timed out."""
        return self._stuck

    def start(
        self,
        storage: bool,
        profile: str | None,
        wait: bool,
        spec: Mapping[str, Any] | None = None,
        earlier_pods: Sequence[str] = (),
        has_client_service: bool = True,
    ) -> None:
        context, goal = self._context, self._goal
        self._made_with = storage, profile, spec
        goal.sets_version = context.target.sets_version
        self._on_volumes = storage and "volumes" in context.target.features
        with context.journal.step(f"create {goal.size}", self.name):
            watch = context.target.watch(self.name, context.namespace)
            watch.earlier_pods = list(earlier_pods)
            watch.client_service = watch.client_service if has_client_service else ""
            context.link.watch(watch)
            self._declare(steps=goal.size)
            self.resource.create(goal.size, goal.version, storage, profile, spec)
            if wait:
                self._settle()

    def scale(self, size: int, *, wait: bool = True) -> None:
        """Skips the scenario if the target's strategy does not allow the change."""
        strategy = self._context.target.strategy
        if not size:
            raise ValueError("to stop every member, use `with cluster.scaled_to_zero():`")
        if reason := strategy.refusal(self.size, size):
            pytest.skip(reason)
        with self._context.journal.step(f"scale {self.size} to {size}", self.name):
            steps, self._goal.size = abs(size - self.size), size
            if steps and strategy.restarts_on_resize:
                self._steps_asked += steps
                self.expect_rollout()
            else:
                self._declare(steps)
            self.resource.set("size", size)
            if wait:
                self._settle()

    def scaled_to_zero(self) -> ActiveFault:
        """Ask for no members until it is healed. They must return as they were."""
        context = self._context
        if reason := context.target.strategy.refusal(0):
            pytest.skip(reason)
        evidence.save_member_logs(context)
        fault = context.journal.begin_fault("scale_to_zero", self.name, self.voters())
        fault.undo = lambda: self.resource.set("size", self.size)
        self.resource.set("size", 0)
        self.wait_until("no member's pod is left", lambda view: not view.pods)
        fault.confirm()
        return fault

    def upgrade(self, version: str, *, wait: bool = True) -> None:
        self._goal.version = normalise_etcd_version(version)
        with self._context.journal.step(f"upgrade to {self._goal.version}", self.name):
            self._declare(self.size, rollout=True)
            self.resource.set("version", self._goal.version)
            if wait:
                self._settle()

    def set_profile(self, profile: str, *, wait: bool = True) -> None:
        with self._context.journal.step(f"change the profile to {profile}", self.name):
            timeout_ms = self._context.target.election_timeout_ms(profile)
            if timeout_ms != self._goal.election_timeout_ms:
                self._goal.election_timeout_ms = timeout_ms
                self.expect_rollout()
            self.resource.write_profile(profile)
            if wait:
                self._settle()

    def set_options(self, options: Sequence[str], *, wait: bool = True) -> None:
        with self._context.journal.step("change etcd's options", self.name):
            self.expect_rollout()
            self.resource.set("options", list(options))
            if wait:
                self._settle()

    def expect_rollout(self) -> None:
        """Declare that what comes next must replace every pod, once."""
        self._goal.outdated = {pod.uid for pod in self.view().pods.values()}
        self._declare(self.size, rollout=True)

    def allow_rollout(self) -> None:
        """Declare that what comes next may replace every pod, once, and need not."""
        self._declare(self.size, rollout=True)

    def rotate_certificates(self, *, ca: bool = False) -> None:
        """Return once every member shows new ones. With `ca`, it must also refuse the old CA's."""
        with self._context.journal.step(f"rotate the {'CA' if ca else 'certificates'}", self.name):
            rotation.rotate(self._context, self, ca)

    def snapshot(self) -> Snapshot:
        """Have the operator take one, for `etcd.restore`."""
        with self._context.journal.step("take a snapshot", self.name):
            return snapshots.take(self._context, self.name, self.resource)

    def snapshot_before_maintenance(self, *, with_claim: bool = True) -> None:
        """Ask for one at each maintenance window. With no claim to write to, each must fail."""
        snapshots.ask_before_maintenance(self._context, self.resource, with_claim)

    def successor(self, name: str) -> "Cluster":
        """What stands for the same resource, once it has gone back to a snapshot."""
        later = Cluster(self._context, name, replace(self._goal, outdated=set()), self.resource)
        later._made_with, later._on_volumes = self._made_with, self._on_volumes
        later._key_root = f"{KEY_ROOT}.{name}"
        return later

    def make_again_from(self, snapshot: Snapshot) -> None:
        """Delete the resource, and create one of the same name that starts from the snapshot."""
        context, resource = self._context, self.resource
        template = snapshots.section_of(context, "restore").restore
        evidence.save_member_logs(context)
        resource.delete()
        deadline = Deadline(context, context.target.limits.step_s)
        if not deadline.poll(lambda: not resource.get() and not resource.pods(), 0.25):
            deadline.fail("removed", "the resource and its pods go")
        further = snapshots.filled(template, context, resource, snapshot)
        resource.create(self.size, self._goal.version, *self._made_with, further)

    def take_over_from(self, source: "Cluster", snapshot: Snapshot) -> None:
        """Its load has keys of its own, so that the audit finds the source's as they came back."""
        context = self._context
        watch = context.target.watch(self.resource.name, context.namespace)
        watch.cluster, watch.key_root, watch.inherited_root = (
            self.name,
            self._key_root,
            source._key_root,
        )
        context.link.unwatch(source.name)
        context.link.watch(watch)
        context.link.mark(
            Restored(cluster=self.name, source=source.name, snapshot_began=snapshot.began)
        )
        self._declare(steps=self.size)
        self.settle()

    def settle(self) -> None:
        """Wait until the cluster is what was last asked for, and every member serves reads."""
        with self._context.journal.step(f"settle at {self.size}", self.name):
            self._settle()

    def give_up(self) -> None:
        """Wait no longer for it to settle, even at the end. Its data is still audited."""
        self._stuck = True

    def in_leaving_order(self) -> list[str]:
        """The voters, the first to leave first. Skips the scenario if the operator may choose."""
        order = self._context.target.strategy.leaves_first
        if order == "any":
            pytest.skip("the target's strategy does not say which member leaves first")
        return (self.oldest_first() if order == "newest" else self.voters())[::-1]

    def require_no_volumes(self) -> None:
        """Skip the scenario if the operator always gives members a volume."""
        if not any(pod.claims for pod in self.view().pods.values()):
            return
        if not self._context.target.resource.storage:
            pytest.skip("the target has no way to ask for members without volumes")
        self._context.journal.stop_unproven("its members have no volumes: see `resource.base`")

    def wait_until(
        self, what: str, holds: Callable[[View], object], timeout_s: float | None = None
    ) -> View:
        def holds_unless_failed(view: View) -> object:
            self.resource.stop_if_failed()
            return holds(view)

        return super().wait_until(what, holds_unless_failed, timeout_s)

    def looks_settled(self, view: View) -> bool:
        """By this view alone. Only `settle` proves it."""
        return not shortfall(view, self._goal)

    def edit_every_100_ms(self, count: int) -> Iterator[int]:
        """Edit a pod annotation, and yield the edit's number. Numbers go on from call to call."""
        started = time.monotonic()
        for made in range(count):
            time.sleep(max(0, started + made / 10 - time.monotonic()))
            self._edits += 1
            self.resource.annotate_pods({_EDIT: str(self._edits)})
            yield self._edits

    def last_edit_served(self) -> int:
        """The number of the last of those edits that every pod has, or 0."""
        notes = (pod["metadata"].get("annotations", {}) for pod in self.resource.pods())
        return min((int(each.get(_EDIT, 0)) for each in notes), default=0)

    def await_status(self) -> None:
        """Give the resource's status the time that it may take to agree with etcd.

        The `status` check then judges whether it did.
        """
        target = self._context.target
        paths = target.watch(self.resource.name, self._context.namespace).status

        def agrees() -> bool:
            status = resource_status(self.resource.get(), self.name, paths)
            return status_agrees(status, self.view())

        if "status" in target.features:
            Deadline(self._context, target.limits.status_lag_s + publishing.MARGIN_S).poll(agrees)

    def finish(self) -> None:
        """Settle, watch a little longer, stop the load and read everything back.

        Nothing later is judged. The scenario's end does this: call it sooner only to wreck or
        delete the cluster.
        """
        if self._finished:
            return
        self._finished = True
        link = self._context.link
        with self._context.journal.step("final audit", self.name):
            try:
                if not self._stuck:
                    self._settle()
                    time.sleep(AFTERWATCH_S)
                    if not self.looks_settled(self.view()):
                        self._settle()
                    publishing.await_mending(self._context, self.name)
                elif self._loaded:
                    self._await_released_members()
            finally:
                if self._loaded:
                    link.stop_load(self.name)
                    link.audit(self.name)

    def _await_released_members(self) -> None:
        """A stuck cluster gets no second wait to settle, but the audit needs its members' data."""
        record = self._context.record()
        stuck_at = max(each.t for each in history_of(record, self.name).of(Settled))
        released = {
            pod
            for fault in faults_on(record, self.name)
            if fault.effects.takes_members and fault.ended and fault.end >= stuck_at
            for pod in fault.pods
        }

        def are_back(_: View) -> bool:
            awaited = released & set(self.voters())
            errors = self.probe() if awaited else {}
            return all(errors.get(pod) == "" for pod in awaited)

        self._watch_for(are_back, self._context.target.limits.step_s)

    def _declare(self, steps: int, rollout: bool = False) -> None:
        goal = self._goal
        self._steps_asked += steps
        self._edits_unsettled += 1
        if rollout or goal.size < len(self.view().pods):
            evidence.save_member_logs(self._context)
        self._context.link.mark(
            Desired(
                cluster=self.name,
                size=goal.size,
                version=goal.version if goal.sets_version else "",
                election_timeout_ms=goal.election_timeout_ms,
                rollout=rollout,
            )
        )

    def _settle(self) -> None:
        link = self._context.link
        started = time.monotonic()
        problem, timing = self._await_goal()
        wait = Settled(
            cluster=self.name,
            ok=not problem,
            waited_s=time.monotonic() - started,
            detail=problem,
            timing=timing,
        )
        if problem:
            self._stuck = True
            with contextlib.suppress(KubeError):  # the canary tells of a broken API server
                wait.why = diagnosis.why_stuck(self._context, self.resource.pods())
        link.mark(wait)
        if problem:
            raise Stopped
        self._steps_asked, self._edits_unsettled = 1, 0
        if not self._loaded:
            if self._on_volumes and not any(pod.claims for pod in self.view().pods.values()):
                self._context.journal.stop_unproven(
                    "its members have volumes: see `resource.storage` in the target"
                )
            link.start_load(self.name)
            self._loaded = True
        self._record_claims()

    def _await_goal(self) -> tuple[str, Timing | None]:
        """Each step gets its own deadline, so a stuck operator shows after one, not after all."""
        context, limits = self._context, self._context.target.limits
        usual_s = limits.step_s if self._loaded else limits.create_s
        step = Deadline(context, self._replacement_deadline_s() or usual_s)
        whole = Deadline(context, max(step.seconds, usual_s) * (self._steps_asked + 1))
        view = self.view()
        while problem := self._left_to_do(view):
            if missed := next(filter(Deadline.has_passed, (step, whole)), None):
                return problem, missed.timing()
            before, view = view, context.link.view(self.name, view.serial, 0.25)
            if progress_mark(view) != progress_mark(before):
                step = Deadline(context, self._replacement_deadline_s() or usual_s)
        return "", None

    def _left_to_do(self, view: View) -> str:
        unfinished = self.resource.unfinished()  # stops the scenario if a helm command has failed
        return shortfall(view, self._goal) or unfinished or self._unproven() or self._relapse()

    def _replacement_deadline_s(self) -> float | None:
        """The operator's own, while a member that has lost its data is still listed."""
        if not (within_s := self._context.target.strategy.replaces_within_s):
            return None
        lost = {loss.member_id for loss in data_losses(self._context.record(), self.name)}
        return within_s if any(member.id in lost for member in self.view().members) else None

    def _relapse(self) -> str:
        """An operator that finishes each edit may have yet to start on one that was overtaken."""
        if self._edits_unsettled < 2 or not self._context.target.strategy.finishes_edits:
            return ""
        view = self._watch_for(lambda view: not self.looks_settled(view), OVERTAKEN_EDIT_S)
        return shortfall(view, self._goal) if view else ""

    def _unproven(self) -> str:
        """The view may be a moment old, and only a linearizable read proves quorum."""
        for pod, error in self.probe().items():
            if error:
                return f"{pod} cannot serve a linearizable read: {error}"
        return shortfall(self.view(), self._goal)

    def _record_claims(self) -> None:
        context = self._context
        labels = context.target.members.labels_for(self.resource.name)
        claims: dict[str, str] = {}

        def all_in_use() -> bool:
            used = {claim for pod in self.view().pods.values() for claim in pod.claims}
            claims.clear()
            for claim in context.kube.list(CLAIMS, context.namespace):
                meta = claim["metadata"]
                if meta["name"] in used or labels.items() <= meta.get("labels", {}).items():
                    claims[meta["name"]] = meta["uid"]
            return claims.keys() <= used

        if not all_in_use() and "volume-cleanup" in context.target.features:
            Deadline(context, CLAIM_CLEANUP_S).poll(all_in_use)
        context.link.mark(Claims(cluster=self.name, claims=claims))
