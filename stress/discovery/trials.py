"""Runs the trials side by side, each on a cluster of its own, within a time limit."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace

from stress import progress
from stress.clients.kube import KubeError
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings
from stress.discovery import damage, editing, members, resizing, running_operator
from stress.discovery.draft import Draft
from stress.errors import StressError
from stress.observer.objects import pod_event
from stress.record.events import Expectation, Settled
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult
from stress.scenario import Cluster, Scenario
from stress.scenario.journal import Stopped
from stress.scenario.link import ObserverError
from stress.scenario.run import ScenarioRun
from stress.targets.templates import merge

Trial = Callable[[Scenario, Cluster, Draft], None]

# The trials of one cluster, in order: the gentle ones, and one that may wreck it.
PLANS: dict[str, tuple[Sequence[Trial], Trial]] = {
    "resize": ((resizing.grow, editing.roll_out, resizing.shrink), damage.delete_a_service),
    "overtake": ((resizing.overtake,), damage.lose_data),
    "edit": ((editing.edit_one_member,), editing.try_refusals),
}
FOR_DAMAGE_S = damage.MENDS_WITHIN_S + 10


class Trials:
    """Every cluster stays until the end, since one that goes can hold up an operator too."""

    def __init__(
        self, testbed: Testbed, settings: Settings, run: RunFolder, draft: Draft, stack: ExitStack
    ) -> None:
        self._testbed = testbed
        self._settings = settings
        self._run = run
        self._draft = draft
        self._stack = stack

    def look(self) -> None:
        draft, etcd = self._draft, self._open("look")
        try:
            pod = members.look_at_one(etcd, draft)
        except KubeError as error:
            raise StressError(f"the API server refused the sample: {error}") from None
        members.describe(etcd.context, draft, pod)
        running_operator.describe(etcd.context, draft)
        storage = draft.findings.pop("resource.storage", None)
        if not pod_event(pod, "").claims:
            draft.notes.append(
                "No member got a volume. Say how to ask for one in `resource.storage`, and add "
                "the feature `volumes`."
            )
            return
        draft.claim("volumes", "A member's pod had a volume claim.")
        if storage and _can_do_without_volumes(etcd, draft):
            draft.found("resource.storage", storage.value, "Members have volumes only with this.")
        elif storage:
            how = "The sample, less what scenarios set. Members have volumes in any case."
            draft.found("resource.base", merge(draft.get("resource.base"), storage.value), how)

    def try_all(self, until: float) -> None:
        """`until` is on the monotonic clock."""
        scenarios = {name: self._open(name) for name in PLANS}
        pool = ThreadPoolExecutor(2 * len(PLANS))
        gentle = {name: pool.submit(self._try_gently, name, scenarios[name]) for name in PLANS}
        wait(gentle.values(), until - FOR_DAMAGE_S - time.monotonic())
        harmful = [
            pool.submit(self._try, PLANS[name][1], scenarios[name])
            for name, each in gentle.items()
            if each.done() and each.result()
        ]
        wait([*gentle.values(), *harmful], until - time.monotonic())
        served = any(each.ok for etcd in scenarios.values() for each in etcd.record().of(Settled))
        why = _why_stopped(scenarios["resize"])
        for etcd in scenarios.values():
            etcd.context.link.abort("its time ran out")
        pool.shutdown()
        for each in (*gentle.values(), *harmful):
            each.result()
        if not served:
            raise StressError(f"no cluster of one came up from the sample: {why}")

    def _try_gently(self, name: str, etcd: Scenario) -> bool:
        etcd.create(1, wait=False)
        return all(self._try(trial, etcd) for trial in (_come_up, *PLANS[name][0]))

    def _try(self, trial: Trial, etcd: Scenario) -> bool:
        name = trial.__name__.strip("_").replace("_", " ")
        try:
            trial(etcd, etcd.clusters[0], self._draft)
        except (Stopped, StressError, KubeError, ObserverError) as error:
            why = str(error) or _why_stopped(etcd)
            self._draft.notes.append(
                f'The trial "{name}" did not finish ({why}), so it and those that follow it on its '
                "cluster found less than they might. It may be a defect, which the tiers will show."
            )
            progress.say(f'the trial "{name}" did not finish: {why}')
            return False
        return True

    def _open(self, name: str) -> Scenario:
        settings = replace(self._settings, target=self._draft.target())
        result = ScenarioResult(id=f"init::trial_{name}", tier=None, verdict="inconclusive")
        run = ScenarioRun(self._testbed, settings, self._run, result, alone=False)
        return self._stack.enter_context(run).scenario


def _can_do_without_volumes(etcd: Scenario, draft: Draft) -> bool:
    try:
        pod = members.look_at_one(etcd, draft, "second-look", storage=False)
    except KubeError:  # the API server wants the field
        return False
    return not pod_event(pod, "").claims


def _come_up(etcd: Scenario, cluster: Cluster, draft: Draft) -> None:
    cluster.settle()


def _why_stopped(etcd: Scenario) -> str:
    record = etcd.record()
    reasons = [each.detail for each in record.of(Settled) if not each.ok]
    reasons += [each.detail for each in record.of(Expectation) if each.verdict != "pass"]
    return reasons[-1] if reasons else "its time ran out"
