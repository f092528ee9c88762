"""The custom resource that asks an operator for an etcd cluster."""

from typing import Annotated, Any, Literal

from pydantic import Field

from stress.errors import StressError
from stress.targets.templates import fill, merge, nest, version_values
from stress.targets.values import DottedPath, Name, OptionalDottedPath, Section, Text, shaped


class Paths(Section):
    size: DottedPath
    version: OptionalDottedPath = ""
    pod_annotations: OptionalDottedPath = ""
    options: OptionalDottedPath = ""
    tls: OptionalDottedPath = ""


class Status(Section):
    """The fields of the observer's `StatusPaths`."""

    member_count: OptionalDottedPath = ""
    leader: OptionalDottedPath = ""
    available_condition: str = ""
    members: OptionalDottedPath = ""
    member_id: OptionalDottedPath = ""
    member_healthy: OptionalDottedPath = ""
    member_learner: OptionalDottedPath = ""


class Resource(Section):
    api_version: Annotated[str, shaped(r"[a-z0-9.-]+/[a-z0-9]+", "like example.com/v1")]
    kind: Text
    plural: Name
    paths: Paths
    version_prefix: Literal["v", ""] = "v"
    base: dict[str, Any] = Field(default_factory=dict)
    storage: dict[str, Any] = Field(default_factory=dict)
    status: Status = Field(default_factory=Status)

    def manifest(
        self, name: str, namespace: str, size: int, version: str, storage: bool
    ) -> dict[str, Any]:
        template = merge(self.base, self.storage) if storage else self.base
        body = fill(template, name=name, namespace=namespace, **version_values(version))
        body = merge(body, self.patch("size", size))
        if self.paths.version:
            body = merge(body, self.patch("version", version))
        metadata = {"name": name, "namespace": namespace}
        return merge(
            body, {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}
        )

    def patch(self, field: str, value: Any) -> dict[str, Any]:
        """A JSON merge patch that sets one of the fields in `paths`."""
        path = self.paths.model_dump().get(field)
        if not path:
            raise StressError(f"the target cannot set {field}: add `resource.paths.{field}` to it")
        if field == "version":
            value = self.version_prefix + value.removeprefix("v")
        return nest(path, value)
