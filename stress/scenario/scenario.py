"""The `etcd` fixture: where a scenario starts."""

import itertools
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import pytest

from stress.checks import Check, Record
from stress.clients.kube import CLAIMS, Kind, Object
from stress.config.settings import Settings, normalise_etcd_version
from stress.errors import StressError
from stress.record.events import STALL_S, Expectation, Measure, ResourceEdit, Timing, Verdict
from stress.scenario import applying, inventory, node_faults, processes, snapshots
from stress.scenario.api import Api
from stress.scenario.cluster import Cluster
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline
from stress.scenario.journal import ActiveFault
from stress.scenario.operator import Operator
from stress.scenario.resource import Resource
from stress.scenario.settling import Goal
from stress.scenario.snapshots import Snapshot
from stress.scenario.state import differences
from stress.targets.day_two import OptionalTls
from stress.targets.objects import title
from stress.targets.templates import fill

T = TypeVar("T")

# Short enough to leave room for what operators add to it, within the 63 of a DNS label.
_NAME = re.compile(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?")


class Scenario:
    """Load, watching, sampling and every standing check are implied."""

    def __init__(
        self, context: ScenarioContext, settings: Settings, scenario_id: str, alone: bool
    ) -> None:
        self.context = context
        self.settings = settings
        self.target = context.target
        self.operator = Operator(context, alone)
        self.api = Api(context, self.operator)
        # By id too, so that a scenario makes the same choices whatever runs with it.
        self.random = random.Random(f"{settings.seed} {scenario_id.rpartition('::')[2]}")
        self.clusters: list[Cluster] = []
        self.checks: list[Check] = []
        self.expected_failures: dict[str, str] = {}
        self.cordoned: set[str] = set()
        self._contexts = [context]
        self._names: set[str] = set()
        self._unwatched: dict[str, Resource] = {}

    @property
    def stage(self) -> ScenarioContext:
        """`context`, under the name that older scenarios use."""
        return self.context

    def create(
        self,
        size: int,
        *,
        name: str | None = None,
        spec: Mapping[str, Any] | None = None,
        version: str | None = None,
        profile: str | None = None,
        storage: bool = True,
        tls: bool | Mapping[str, Any] = False,
        wait: bool = True,
    ) -> Cluster:
        """The load starts when the cluster has first settled.

        `tls` is True for the target's own `tls` section, or else another such section.
        `spec` is merged into the resource's. A size that the strategy refuses skips the scenario.
        """
        if reason := self.target.strategy.refusal(size):
            pytest.skip(reason)
        if not isinstance(spec, Mapping | None):
            raise StressError(f'`spec` must be a mapping, like {{"paused": True}}, not {spec!r}')
        profile = profile or self.settings.profile
        version = normalise_etcd_version(version) if version else self.context.testbed.etcd_version
        goal = Goal(size, version, self.target.election_timeout_ms(profile))
        earlier_pods = self._free_name(name)
        cluster = Cluster(self._context_with(tls), self._take_name(name), goal)
        self.clusters.append(cluster)
        # An earlier release may make no Service for clients.
        cluster.start(storage, profile, wait, spec, earlier_pods, not self.operator.is_earlier)
        return cluster

    def restore(self, snapshot: Snapshot) -> Cluster:
        """Delete the snapshot's cluster, make it again from the snapshot, and let that settle."""
        snapshots.section_of(self.context, "restore")
        with self.loss_back_to(snapshot) as restored:
            restored.make_again_from(snapshot)
        return restored

    @contextmanager
    def loss_back_to(self, snapshot: Snapshot) -> Iterator[Cluster]:
        """Declare that the block takes a cluster back to the snapshot, by any means.

        The cluster is audited first, and nothing in the block is judged. The one that this gives
        stands for it afterwards. It may lack later writes, but none from before the snapshot.
        """
        source = next(each for each in self.clusters if each.name == snapshot.cluster)
        source.finish()
        name = self._take_name(f"restored-{len(self.clusters)}")
        restored = source.successor(name)
        with self.step("go back to the snapshot"):
            yield restored
            self.clusters.append(restored)
            restored.take_over_from(source, snapshot)

    def unwatched_resource(
        self, name: str, size: int = 1, profile: str | None = None, *, storage: bool = False
    ) -> Resource:
        """Give the operator a cluster to work on that gets no load and is not judged.

        Once it has been deleted, `create` may take its name.
        """
        resource = Resource(self.context, self._take_name(name))
        self._unwatched[name] = resource
        self.context.link.mark(ResourceEdit(cluster=name, generation=1))
        resource.create(size, self.context.testbed.etcd_version, storage=storage, profile=profile)
        return resource

    def apply(self, *sources: applying.Source) -> list[Object]:
        """Make or update objects in the scenario's namespace, and return them as stored.

        A source is an object, a list of them, YAML text, or the path of a file or a folder.
        `{namespace}` and `{python_image}` in it are filled in.
        """
        context = self.context
        objects = fill(
            [item for source in sources for item in applying.objects_in(source)],
            namespace=context.namespace,
            python_image=context.testbed.python_image,
        )
        if not objects:
            raise StressError("`etcd.apply` was given no object")
        with self.step(f"apply {', '.join(map(title, objects))}"):
            return applying.apply(context, objects)

    def objects(self, kind: Kind) -> list[Object]:
        """All of a kind in the scenario's namespace."""
        return self.context.kube.list(kind, self.context.namespace)

    def processes(self, pods: Sequence[str], container: str) -> processes.Processes:
        return processes.find(self.context.testbed, self.context.namespace, pods, container)

    def step(self, name: str) -> AbstractContextManager[None]:
        """Name a span of the scenario, for the report and for failures."""
        return self.context.journal.step(name)

    def rest(self, seconds: float) -> None:
        """Do nothing, while the load and the watching go on."""
        with self.step(f"rest for {seconds:g} s"):
            end = time.monotonic() + seconds
            while (left := end - time.monotonic()) > 0:
                self.context.link.require_open()
                time.sleep(min(left, 1))

    @contextmanager
    def ends_as_it_began(self) -> Iterator[None]:
        """What the operator has made must be after the block as it was before it."""
        context = self.context
        # The resource is the scenario's own, and the others keep a history by design.
        others = {context.resource_kind.plural, "events", "leases", "controllerrevisions"}
        others |= set() if "volume-cleanup" in self.target.features else {CLAIMS.plural}
        kinds = [kind for kind in context.namespaced_kinds if kind.plural not in others]
        look = partial(inventory.state, context, kinds, with_status=False)
        before = inventory.state_at_rest(context, look)
        self.presume(before, "something was made for the cluster")
        yield
        inventory.await_state(
            context, "undone", "it ends as it began", lambda: differences(look(), before, ())
        )

    def hog(self, loops: int = 1, request: str = "500m") -> ActiveFault:
        """Run busy loops inside the CPU budget, each in a pod with this CPU request."""
        return node_faults.hog(self.context, loops, request)

    def delete_object(self, kind: Kind, name: str) -> bool:
        """Delete something that the operator made. Return whether it came back."""
        return node_faults.delete_object(self.context, kind, name)

    def restart_api_server(self) -> None:
        self.operator.require_alone()
        node_faults.restart_api_server(self.context)

    def stop_node(self, node: str) -> ActiveFault:
        """Freeze a worker with all its processes, until this is healed.

        Its kubelet is frozen too, so its pods stay Running.
        """
        self.operator.require_alone()
        return node_faults.stop_node(self.context, node, self.clusters)

    def drain(self, node: str) -> None:
        """The node stays cordoned until the scenario ends."""
        self.operator.require_alone()
        self.context.testbed.require("node_access")
        self.cordoned.add(node)
        node_faults.drain(self.context, node, self.clusters)

    def expect(
        self,
        name: str,
        holds: object,
        detail: str,
        *,
        timed_since: float | None = None,
        excess_s: float = 0.0,
    ) -> None:
        """Record a check of the scenario's own, and go on. `detail` says what was seen.

        If it rests on timing, its failure is inconclusive when the machine took, since
        `timed_since`, as much as `excess_s`: the time by which it missed.
        """
        verdict: Verdict = "pass" if holds else "fail"
        event = Expectation(name=name, verdict=verdict, detail=detail)
        if not holds and timed_since is not None:
            event.timing = Timing(over_s=self.now() - timed_since, excess_s=max(excess_s, STALL_S))
        self.context.link.mark(event)

    def eventually(
        self, name: str, what: str, probe: Callable[[], T | None], timeout_s: float | None = None
    ) -> T:
        """Wait for `probe` to give a true value. If none comes, fail the check and stop."""
        deadline = Deadline(self.context, timeout_s or self.target.limits.step_s)
        found = deadline.poll(probe)
        if not found:
            deadline.fail(name, what)
        self.expect(name, found, what)
        return found

    def presume(self, holds: object, what: str) -> None:
        """Stop as inconclusive unless the scenario reached the state that it is about."""
        if not holds:
            self.context.journal.stop_unproven(what)

    def measure(self, name: str, value: float | None) -> None:
        self.context.link.mark(Measure(name=name, value=value))

    def add_check(self, check: Check) -> None:
        """Judge the record with one more check at the end.

        It is named after the function, with dashes for underscores.
        """
        self.checks.append(check)

    def expect_failure(self, check: str, reason: str) -> None:
        """Show this check's failure as expected, like one of the target's known failures."""
        self.expected_failures[check] = reason

    def now(self) -> float:
        return self.context.link.now()

    def record(self) -> Record:
        """Everything recorded so far."""
        return self.context.record()

    def uncordon(self) -> None:
        while self.cordoned:
            node_faults.uncordon(self.context, self.cordoned.pop())

    def _context_with(self, tls: bool | Mapping[str, Any]) -> ScenarioContext:
        """Clusters with the same TLS share one, and so its certificates."""
        if not tls:
            return self.context
        if tls is True and (reason := self.target.lacks_tls()):
            pytest.skip(reason)
        if tls is not True and self.settings.tls:
            pytest.skip("it brings its own TLS, which --stress-tls would be mixed with")
        target = self.target.with_tls(None if tls is True else OptionalTls.model_validate(tls))
        if not (found := next((each for each in self._contexts if each.target == target), None)):
            self._contexts.append(found := replace(self.context, target=target))
        return found

    def _free_name(self, name: str | None) -> list[str]:
        """If its unwatched resource has gone. Return the uids of the pods that it has left."""
        earlier = self._unwatched.get(name) if isinstance(name, str) else None
        if not earlier or earlier.get():
            return []
        self._names.remove(self._unwatched.pop(earlier.name).name)
        return [pod["metadata"]["uid"] for pod in earlier.pods()]

    def _take_name(self, name: str | None) -> str:
        if name is None:
            numbers = itertools.count(len(self.clusters) + 1)
            usual = ("etcd" if number == 1 else f"etcd{number}" for number in numbers)
            name = next(each for each in usual if each not in self._names)
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise StressError(
                f"{name!r} cannot name a cluster: use up to 40 lower-case letters, digits and "
                "`-`, with a letter first and no `-` last"
            )
        if name in self._names:
            raise StressError(f"this scenario already has a cluster named {name}: choose another")
        self._names.add(name)
        return name
