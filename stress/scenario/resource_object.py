"""A cluster that one object stands for: a custom resource, or one of some plain manifests."""

from collections.abc import Sequence
from typing import Any

from stress.clients.kube import Kind, KubeError, Object
from stress.record.redaction import learn
from stress.scenario import applying
from stress.scenario.context import ScenarioContext
from stress.targets.editing import leads_into_list, patch_for
from stress.targets.templates import fill, merge

_MOST_CONFLICTS = 50


class ResourceObject:
    def __init__(self, context: ScenarioContext, cluster: str) -> None:
        self._context = context
        self._name: str = fill(context.target.resource.name, name=cluster)
        self._where = (context.resource_kind, context.namespace)
        self._companions: list[tuple[Kind, str]] = []

    def create(self, body: Object, companions: Sequence[Object]) -> None:
        """`companions` are the cluster's other manifests, which go when it does."""
        context = self._context
        applying.apply(context, companions)
        self._companions = [
            (applying.kind_of(context, item), item["metadata"]["name"]) for item in companions
        ]
        learn(body)
        context.kube.create(*self._where, applying.labelled(context, body))

    def get(self) -> Object:
        return self._context.kube.get(*self._where, self._name) or {}

    def edit(self, path: str, value: Any, further: Object, subresource: str = "") -> None:
        """Set the value at the path, and apply a `further` merge patch in the same write."""
        for tries_left in reversed(range(_MOST_CONFLICTS)):
            now = self.get() if leads_into_list(path) else {}
            patch = merge(further, patch_for(now, path, value))
            learn(patch)
            if now:  # the patch holds a whole list, which must not undo another's write
                version = now["metadata"]["resourceVersion"]
                patch = merge(patch, {"metadata": {"resourceVersion": version}})
            try:
                self._context.kube.patch(*self._where, self._name, patch, subresource)
                return
            except KubeError as error:
                if error.status != 409 or not tries_left:
                    raise

    def patch(self, patch: Object) -> None:
        learn(patch)
        self._context.kube.patch(*self._where, self._name, patch)

    def delete(self) -> None:
        self._context.kube.delete(*self._where, self._name)
        for kind, name in self._companions:
            self._context.kube.delete(kind, self._context.namespace, name)

    def owns(self, kind: Kind, item: Object) -> bool:
        metadata = item["metadata"]
        owners = (owner["name"] for owner in metadata.get("ownerReferences", []))
        return self._name in owners or (kind, metadata["name"]) in self._companions
