"""What stands for one cluster, and what Kubernetes holds about it."""

from collections.abc import Mapping
from typing import Any

from stress.clients.kube import (
    BUDGETS,
    CONFIG_MAPS,
    EVENTS,
    PODS,
    Kind,
    Object,
    label_selector,
)
from stress.cluster import per_cluster
from stress.errors import StressError
from stress.observer.paths import dig
from stress.record.effects import Effects
from stress.scenario import applying
from stress.scenario.context import ScenarioContext
from stress.scenario.resource_object import ResourceObject
from stress.scenario.resource_release import Release
from stress.targets.sections import Condition, Profiles
from stress.targets.surroundings import is_for_each_cluster
from stress.targets.templates import cluster_values, fill, merge, version_values


class Resource:
    """A custom resource, a Helm release's values, or one object of some plain manifests.

    Edits made here are raw: the checks expect nothing to come of them.
    """

    def __init__(self, context: ScenarioContext, name: str) -> None:
        self.name = name
        self._context = context
        self._form = (Release if context.target.is_chart else ResourceObject)(context, name)
        self._values: dict[str, str] = {}
        self._edits = 0

    def create(
        self,
        size: int,
        version: str,
        storage: bool,
        profile: str | None = None,
        spec: Mapping[str, Any] | None = None,
        further: Object | None = None,
    ) -> None:
        """`further` is merged over the whole of it."""
        context = self._context
        resource, others = per_cluster.split(context.target)
        python_image = context.testbed.python_image
        self._values = cluster_values(self.name, context.namespace, version, python_image)
        applying.apply(context, context.surroundings.objects_for(self._values))
        if profile and not resource.paths.profile:
            self._write_profile_map(profile)
        body = resource.manifest(
            self.name, context.namespace, size, version, storage, profile, spec, python_image
        )
        body = merge(body, further or {})
        if isinstance(self._form, Release):
            self._form.create(body)
            return
        shared = [item for item in others if not is_for_each_cluster(item)]
        applying.apply(context, fill(shared, **self._values))
        self._form.create(body, fill(list(filter(is_for_each_cluster, others)), **self._values))

    def get(self) -> Object:
        return self._form.get()

    def value_of(self, field: str) -> Any:
        """What one of the fields that the target names under `resource.paths` now holds."""
        return dig(self.get(), getattr(self._context.target.resource.paths, field))

    def set(self, field: str, value: Any) -> None:
        """Set one of the fields that the target names under `resource.paths`."""
        path, written = self._context.target.resource.edit(field, value)
        if field == "version":
            self._values |= version_values(value)
        self._form.edit(path, written, self._after_edit())

    def patch(self, template: Object) -> None:
        """Apply a merge patch, in which `{edit}` stands for a number that is new each time."""
        nudge = self._after_edit()
        self._form.patch(merge(nudge, fill(template, **self._values, edit=str(self._edits))))

    def apply_surroundings_again(self) -> None:
        """The target's `objects`, with the certificates as they now are."""
        context = self._context
        applying.apply(context, context.surroundings.objects_for(self._values, again=True))

    def unfinished(self) -> str:
        """The helm command that has yet to end, in words. Empty if there is none."""
        return self._form.unfinished() if isinstance(self._form, Release) else ""

    def stop_if_failed(self) -> None:
        """Stop the scenario if a helm command has failed. The record already says how."""
        if isinstance(self._form, Release):
            self._form.stop_if_failed()

    def write_status(self, path: str, value: Any) -> None:
        """Overwrite what the operator says at a dotted path. It then has its lag to mend that."""
        context = self._context
        if isinstance(self._form, Release):
            raise StressError('a chart has no status: mark the scenario needs("status")')
        with context.journal.step(f"overwrite {path}", self.name, Effects(writes_status=True)):
            self._form.edit(path, value, {}, "status")

    def annotate_pods(self, annotations: Mapping[str, str | None]) -> None:
        self.set("pod_annotations", dict(annotations))

    def delete(self) -> None:
        self._form.delete()

    def write_profile(self, profile: str) -> None:
        if not self._profiles.config_map:
            self.set("profile", profile)
            return
        self._write_profile_map(profile)
        if nudge := self._after_edit():
            self._form.patch(nudge)

    def profile_map(self) -> str:
        """The name of the ConfigMap that chooses its profile; empty if the target has none."""
        profiles = self._context.target.profiles
        return profiles.manifest(self.name, "", "")["metadata"]["name"] if profiles else ""

    def chosen_profile(self) -> str | None:
        found = (
            self._context.kube.get(CONFIG_MAPS, self._context.namespace, self.profile_map()) or {}
        )
        profile: str | None = found.get("data", {}).get(self._profiles.key)
        return profile

    def active_profile(self) -> str | None:
        profile: str | None = dig(self.get(), self._profiles.status_path)
        return profile

    def has_condition(self, wanted: Condition) -> bool:
        return any(
            wanted.model_dump().items() <= condition.items()
            for condition in dig(self.get(), "status.conditions") or []
        )

    def says(self) -> list[str]:
        """The reason and the message of each of its conditions and Events."""
        said = [*(dig(self.get(), "status.conditions") or []), *self._events()]
        return [f"{each.get('reason', '')}: {each.get('message', '')}" for each in said]

    def has_event(self, reason: str) -> bool:
        return any(event.get("reason") == reason for event in self._events())

    def pods(self) -> list[Object]:
        labels = self._context.target.members.labels_for(self.name)
        return self._context.kube.list(PODS, self._context.namespace, label_selector(labels))

    def owned(self, kind: Kind) -> list[str]:
        """The names of the objects that it owns."""
        return [item["metadata"]["name"] for item in self._owned(kind)]

    def budget(self) -> Object:
        """Its PodDisruptionBudget, or an empty dict."""
        return next(iter(self._owned(BUDGETS)), {})

    def _events(self) -> list[Object]:
        events = self._context.kube.list(EVENTS, self._context.namespace)
        return [each for each in events if each["involvedObject"].get("name") == self.name]

    def _write_profile_map(self, profile: str) -> None:
        context = self._context
        applying.apply(context, [self._profiles.manifest(self.name, context.namespace, profile)])

    def _after_edit(self) -> Object:
        self._edits += 1
        template = self._context.target.strategy.after_edit
        patch: Object = fill(template, **self._values, edit=str(self._edits))
        return patch

    def _owned(self, kind: Kind) -> list[Object]:
        items = self._context.kube.list(kind, self._context.namespace)
        return [item for item in items if self._form.owns(kind, item)]

    @property
    def _profiles(self) -> Profiles:
        profiles = self._context.target.profiles
        if not profiles:
            raise StressError('the target has no profiles: mark the scenario needs("profiles")')
        return profiles
