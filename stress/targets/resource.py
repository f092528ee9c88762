"""What asks for an etcd cluster: a custom resource, a plain object, or a chart's values."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from stress.errors import StressError
from stress.targets.editing import patch_for, put
from stress.targets.templates import cluster_values, fill, merge, placeholders, version_values
from stress.targets.values import DottedPath, Name, OptionalDottedPath, Section, Text, shaped


class Paths(Section):
    size: DottedPath
    version: OptionalDottedPath = ""
    pod_annotations: OptionalDottedPath = ""
    options: OptionalDottedPath = ""
    tls: OptionalDottedPath = ""
    profile: OptionalDottedPath = ""


class StatusSection(Section):
    """The fields of the observer's `StatusPaths`."""

    member_count: OptionalDottedPath = ""
    leader: OptionalDottedPath = ""
    available_condition: str = ""
    members: OptionalDottedPath = ""
    member_id: OptionalDottedPath = ""
    member_healthy: OptionalDottedPath = ""
    member_learner: OptionalDottedPath = ""
    member_leader: OptionalDottedPath = ""
    ready_count: OptionalDottedPath = ""
    # Matched in any letter case. With none listed, any value means yes but an empty one and
    # plain negatives such as `false`, `NotReady` or `Unhealthy`.
    healthy_words: list[Text] = Field(default_factory=list)
    learner_words: list[Text] = Field(default_factory=list)
    leader_words: list[Text] = Field(default_factory=list)


class ResourceSection(Section):
    # A chart has none of these three.
    api_version: Annotated[str, shaped(r"[a-z0-9.-]+/[a-z0-9]+", "like example.com/v1")] = ""
    kind: Text = ""
    plural: Name = ""
    name: Annotated[str, placeholders("name", required=True)] = "{name}"
    paths: Paths
    version_prefix: Literal["v", ""] = "v"
    version_format: Annotated[str, placeholders("version", "bare_version", required=True)] = ""
    # `{python_image}` in it names an image with Python 3.13, and perhaps no shell.
    base: dict[str, Any] = Field(default_factory=dict)
    # These two are merged over `base`, and a list in them replaces the one there.
    storage: dict[str, Any] = Field(default_factory=dict)
    cpu_request: dict[str, Any] = Field(default_factory=dict)  # wins over `settings.cpu_request`
    status: StatusSection = Field(default_factory=StatusSection)

    def manifest(
        self,
        name: str,
        namespace: str,
        size: int,
        version: str,
        storage: bool,
        profile: str | None = None,
        spec: Mapping[str, Any] | None = None,
        python_image: str = "",
    ) -> dict[str, Any]:
        template = merge(self.base, self.storage) if storage else self.base
        body = fill(template, **cluster_values(name, namespace, version, python_image))
        if spec:
            body = merge(body, {"spec": dict(spec)} if self.kind else dict(spec))
        body = put(body, *self.edit("size", size))
        if self.paths.version:
            body = put(body, *self.edit("version", version))
        if profile and self.paths.profile:
            body = put(body, *self.edit("profile", profile))
        if not self.kind:
            return body
        metadata = {"name": fill(self.name, name=name), "namespace": namespace}
        return merge(
            body, {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata}
        )

    def edit(self, field: str, value: Any) -> tuple[str, Any]:
        """The path of one of the fields in `paths`, and the value as it is written there."""
        path = self.paths.model_dump().get(field)
        if not path:
            raise StressError(f"the target cannot set {field}: add `resource.paths.{field}` to it")
        if field == "version":
            written = self.version_format or self.version_prefix + "{bare_version}"
            value = fill(written, **version_values(value))
        return path, value

    def patch(self, field: str, value: Any, now: dict[str, Any] | None = None) -> dict[str, Any]:
        """A JSON merge patch that sets a field. A path into a list needs the resource as it is."""
        return patch_for(now or {}, *self.edit(field, value))

    def based_on(self, body: dict[str, Any]) -> Self:
        """A copy whose `base` is merged into this."""
        return self.model_copy(update={"base": merge(body, self.base)})

    def requesting(self, cpu: str) -> Self:
        """A copy whose every manifest gives members this CPU request."""
        return self.model_copy(update={"base": merge(self.base, fill(self.cpu_request, value=cpu))})

    @field_validator("cpu_request")
    @classmethod
    def _has_a_place_for_the_request(cls, body: dict[str, Any]) -> dict[str, Any]:
        if body and fill(body, value="") == body:
            raise ValueError('put "{value}" where the request goes')
        return body
