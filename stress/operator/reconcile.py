"""One reconcile: observe, plan and act for as long as there is progress, then report."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, replace

from stress.clients.kube import Kube, KubeError, Object
from stress.clients.listwatch import Key
from stress.operator import events, sites
from stress.operator.act import Actor
from stress.operator.connections import Connections
from stress.operator.names import CLUSTERS
from stress.operator.objects import Cache, Objects, read_live
from stress.operator.observation import Observation
from stress.operator.observe import observe, with_source
from stress.operator.obstacles import Obstacles
from stress.operator.plan import plan
from stress.operator.rules import admission
from stress.operator.settings import Settings
from stress.operator.status import status_of
from stress.operator.steps import AddLearner, Plan, WriteRoster

MAX_ROUNDS = 6  # then other clusters get their turn
# A silent member costs each round a second or two, and the status must not wait for them all.
REPORT_EVERY_S = 2.0

# What follows a step usually comes within seconds. A longer wait is an outage, and is polled less.
EAGER_REQUEUE_S = 0.1
EAGER_FOR_S = 15.0
PATIENT_REQUEUE_S = 1.0


@dataclass(frozen=True, slots=True)
class Look:
    objects: Objects
    seen: Observation
    planned: Plan
    obstacle: str = ""

    @property
    def old_status(self) -> Object:
        return self.objects.resource.get("status") or {}

    def new_status(self) -> Object:
        resource, now = self.objects.resource, events.timestamp()
        return status_of(self.seen, self.planned, resource, now, self.obstacle)


def may_trust_cache(planned: Plan, before: Plan | None) -> bool:
    """A stale view may say to wait. It may also repeat an add, which etcd puts off for seconds."""
    only_adds = all(isinstance(step, AddLearner) for step in planned.steps)
    return not planned.steps or (only_adds and planned == before)


class Reconciler:
    def __init__(
        self, kube: Kube, cache: Cache, connections: Connections, settings: Settings
    ) -> None:
        self._kube = kube
        self._cache = cache
        self._connections = connections
        self._settings = settings
        self._last_progress: dict[Key, float] = {}
        self._last_plan: dict[Key, Plan] = {}
        self._obstacles: defaultdict[Key, Obstacles] = defaultdict(Obstacles)

    async def reconcile(self, key: Key) -> float | None:
        """Return how soon to come back, or None if the cluster has settled."""
        reported_at = time.monotonic()
        look = await self._look(self._cache.read(key))
        if look and not may_trust_cache(look.planned, self._last_plan.pop(key, None)):
            look = await self._look(await read_live(self._kube, key, self._cache.read(key)))

        failures: list[BaseException] = []
        edited = False
        for _ in range(MAX_ROUNDS):
            if not look or not look.planned.steps or edited:
                break
            if time.monotonic() - reported_at > REPORT_EVERY_S:
                look, reported_at = await self._report(look), time.monotonic()
            outcomes = await self._act(look.seen, look.planned)
            failures = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
            if True not in outcomes:
                break
            self._last_progress[key] = time.monotonic()
            before, look = (
                look,
                await self._look(await read_live(self._kube, key, self._cache.read(key))),
            )
            edited = look is not None and look.seen.requested != before.seen.requested

        if look is None:
            self._last_progress.pop(key, None)
            self._last_plan.pop(key, None)
            self._obstacles.pop(key, None)
            await self._connections.keep_only(key, ())
            return None
        self._last_plan[key] = look.planned
        self._obstacles[key].keep_only(look.planned.steps)
        await self._report(look)
        if failures:
            raise failures[0]
        if edited and not look.planned.change:
            return None  # the edit brings its own event, which is the debouncer's to time
        return self._requeue_after(key, look.planned)

    async def needs_attention(self, key: Key) -> bool:
        """Whether a reconcile would write anything. This asks the API server nothing."""
        look = await self._look(self._cache.read(key))
        if look is None:
            return False
        return not look.planned.settled or look.new_status() != look.old_status

    async def _look(self, objects: Objects | None) -> Look | None:
        if objects is None or "deletionTimestamp" in objects.resource["metadata"]:
            return None  # the garbage collector follows the owner references
        seen = await observe(objects, self._settings, self._connections)
        seen = await with_source(seen, objects, self._kube)
        planned = plan(seen)
        return Look(objects, seen, planned, self._obstacles_of(seen).in_words(planned.steps))

    def _obstacles_of(self, seen: Observation) -> Obstacles:
        return self._obstacles[seen.cluster.namespace, seen.cluster.name]

    async def _act(self, seen: Observation, planned: Plan) -> list[bool | BaseException]:
        """Take the steps side by side. One that fails holds up no other."""
        actor = Actor(self._kube, self._connections, seen, self._obstacles_of(seen))
        outcomes = await asyncio.gather(*map(actor.attempt, planned.steps), return_exceptions=True)
        failed = (step for step, ok in zip(planned.steps, outcomes, strict=True) if ok is not True)
        actor.obstacles.keep_only(failed)
        match planned.steps, outcomes:
            case [WriteRoster(roster)], [True]:
                # Go on without looking again, or a stream of edits would allow nothing else.
                seen = replace(seen, roster=roster)
                return [True, *await self._act(seen, plan(seen))]
        return outcomes

    async def _report(self, look: Look) -> Look:
        """Return the same look, with the status that the resource now has."""
        old, new, cluster = look.old_status, look.new_status(), look.seen.cluster
        if new == old:
            return look
        # A status made from the cache must not replace a newer one.
        guard = "uid" if look.objects.live else "resourceVersion"
        patch = {
            "metadata": {guard: look.objects.resource["metadata"][guard]},
            "status": dict.fromkeys(old) | new,
        }
        try:
            await self._kube.patch(CLUSTERS, cluster.namespace, cluster.name, patch, "status")
        except KubeError as error:
            if error.status in (404, 409):
                return look  # the next reconcile or poll has the newer object
            raise
        await sites.AFTER_STATUS_WRITE.hit_async()
        refusal = admission.refusal(look.seen)
        if refusal and old.get("observedGeneration") != new["observedGeneration"]:
            await events.record(self._kube, cluster, refusal.reason, refusal.message, warning=True)
        for snapshot in new.get("snapshots", ()):
            if snapshot["phase"] == "Failed" and snapshot not in old.get("snapshots", ()):
                message = f"{snapshot['name']}: {snapshot['message']}"
                await events.record(self._kube, cluster, "SnapshotFailed", message, warning=True)
        resource = look.objects.resource | {"status": new}
        return replace(look, objects=replace(look.objects, resource=resource))

    def _requeue_after(self, key: Key, planned: Plan) -> float | None:
        if planned.settled:
            self._last_progress.pop(key, None)
            return None
        waited = time.monotonic() - self._last_progress.setdefault(key, time.monotonic())
        return EAGER_REQUEUE_S if waited < EAGER_FOR_S else PATIENT_REQUEUE_S
