"""Everything that the harness knows about one operator, or about a chart that needs none."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from stress.config.userfile import InvalidKeyError, suggest
from stress.errors import StressError
from stress.observer.protocol import SecretKey, StatusPaths, Watch
from stress.quantity import millicores
from stress.targets.day_two import OptionalTls, Snapshots
from stress.targets.install import Install
from stress.targets.resource import ResourceSection
from stress.targets.sections import (
    Condition,
    Failpoints,
    KnownFailure,
    Limits,
    MembersSection,
    OperatorSection,
    Profiles,
    StrategySection,
)
from stress.targets.surroundings import (
    Certificate,
    CertificateName,
    Objects,
    check_issuers,
    check_objects,
)
from stress.targets.templates import fill, merge, names_in, placeholders
from stress.targets.values import Image, Section, Text

ETCD_ELECTION_TIMEOUT_MS = 1000

Feature = Literal[
    "learners",
    "status",
    "volumes",
    "volume-cleanup",
    "disruption-budget",
    "cpu-request",
    "worker-pool",
    "debounce",
    "profiles",
    "upgrades",
    "rollouts",
    "pod-annotations",
    "data-loss-recovery",
    "self-healing",
    "step-reasons",
    "certificate-rotation",
    "ca-rotation",
    "spec-validation",
    "spread",
    "metrics",
    "failpoints",
]
Setting = Literal[
    "cpu_request", "workers", "debounce", "debounce_max_wait", "platform", "etcd_repository"
]
ConditionRole = Literal[
    "unsupported_tls",
    "timers_in_options",
    "unsafe_upgrade",
    "downgrade",
    "skipped_minor",
    "quorum_lost",
    "read_only",  # etcd has raised an alarm
    "snapshot_taken",
    "snapshot_failed",
]
EventRole = Literal["invalid_profile", "rollout_outage", "even_size"]
Flag = Annotated[str, placeholders("value", required=True)]


class Target(Section):
    name: Text
    install: Install = Field(default_factory=Install)
    images: list[Image] = Field(default_factory=list)
    operator: OperatorSection | None = None
    resource: ResourceSection
    members: MembersSection
    objects: Objects = Field(default_factory=list)
    certificates: dict[CertificateName, Certificate] = Field(default_factory=dict)
    tls: OptionalTls | None = None
    snapshots: Snapshots | None = None
    failpoints: Failpoints | None = None
    limits: Limits = Field(default_factory=Limits)
    strategy: StrategySection = Field(default_factory=StrategySection)
    profiles: Profiles | None = None
    settings: dict[Setting, Flag] = Field(default_factory=dict)
    cpu_request: str = ""
    features: frozenset[Feature] = frozenset()
    conditions: dict[ConditionRole, Condition] = Field(default_factory=dict)
    events: dict[EventRole, Text] = Field(default_factory=dict)
    known_failures: list[KnownFailure] = Field(default_factory=list)

    @property
    def sets_version(self) -> bool:
        """If not, members run whichever release of etcd the operator chooses."""
        used = names_in([self.resource.base, self.resource.storage, self.objects])
        if not self.operator:
            used |= self.install.placeholders()
        return bool(self.resource.paths.version or used & {"version", "bare_version"})

    @property
    def is_chart(self) -> bool:
        """Whether each cluster is a Helm release."""
        return not self.resource.kind

    @property
    def required_operator(self) -> OperatorSection:
        if not self.operator:
            raise StressError(self.lacks_operator())
        return self.operator

    @property
    def local_images(self) -> list[str]:
        """Those that the file names, and the engine must have or pull."""
        own = [self.operator.image] if self.operator and self.operator.image else []
        return [*own, *self.images]

    @property
    def reads_secrets(self) -> bool:
        """Whether the observer may have to."""
        return bool(self.members.uses_tls or self.members.login or self.tls)

    def lacks_tls(self) -> str | None:
        if self.members.uses_tls or (self.tls and (self.tls.secret or self.tls.client)):
            return None
        return f"the target {self.name} does not say how to ask for TLS: add a `tls` section"

    def with_tls(self, other: OptionalTls | None = None) -> Self:
        """A copy whose every cluster has TLS, by its own section or by another."""
        if not other and (reason := self.lacks_tls()):
            raise StressError(reason)
        if not (tls := other or self.tls) or (self.members.uses_tls and not other):
            return self
        members = {"tls_secret": tls.secret, "tls": tls.client, "tls_server_name": tls.server_name}
        base = merge(self.resource.base, tls.resource)
        changes = {
            "tls": tls,
            "members": self.members.model_copy(update=members),
            "resource": self.resource.model_copy(update={"base": base}),
            "certificates": self.certificates | tls.certificates,
            "objects": [*self.objects, *tls.objects],
        }
        return self.model_copy(update=changes)

    def lacks_operator(self) -> str | None:
        """The reason to skip what acts on the operator, if there is none."""
        return None if self.operator else f"the target {self.name} has no operator"

    def misfit_of_install(self) -> str | None:
        """With no operator, `resource` addresses either one chart or one of some manifests."""
        install = self.install
        if self.operator or install.is_empty:
            return None
        if not self.is_chart and install.charts:
            return (
                "a chart with no operator is edited by its values: remove `api_version`, `kind` "
                "and `plural` from `resource`, or add the `operator` section"
            )
        sources = {*install.manifests, *install.charts, install.kustomize} - {None}
        if self.is_chart and not (install.charts and len(sources) == 1):
            return (
                "give one chart and nothing else, or name the object that holds the size with "
                "`api_version`, `kind` and `plural` in `resource`"
            )
        return None

    def watch(self, name: str, namespace: str) -> Watch:
        members, login = self.members, self.members.login
        return Watch(
            cluster=name,
            labels=members.labels_for(name),
            api_version=self.resource.api_version,
            plural=self.resource.plural,
            resource_name=fill(self.resource.name, name=name),
            container=members.container,
            client_port=members.client_port,
            peer_port=members.peer_port,
            client_service=fill(members.client_service, name=name),
            user=login.user if login else "",
            password=SecretKey(secret=fill(login.secret, name=name), key=login.key)
            if login
            else None,
            tls_secret=fill(members.tls_secret, name=name),
            tls=members.tls.sources_for(name) if members.tls else [],
            tls_server_name=fill(members.tls_server_name, name=name, namespace=namespace),
            status=StatusPaths(**self.resource.status.model_dump()),
        )

    def election_timeout_ms(self, profile: str | None = None) -> int:
        if self.profiles is None:
            if profile is None:
                return ETCD_ELECTION_TIMEOUT_MS
            raise StressError(f"the target {self.name} has no profiles")
        timeouts = self.profiles.election_timeouts_ms
        if profile is not None and profile not in timeouts:
            fix = suggest(profile, timeouts)
            raise StressError(f"the target {self.name} has no profile `{profile}`; {fix}")
        return timeouts[profile or self.profiles.default]

    def gives(self, dotted_key: str) -> bool:
        """Whether the file has a value for a key like `events.even_size`."""
        value: Any = self.model_dump()
        for key in dotted_key.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return bool(value)

    def unclaimed(self, features: Iterable[str]) -> str | None:
        """The reason to skip what needs these features, if it lacks any."""
        missing = ", ".join(sorted(set(features) - self.features))
        return f"the target {self.name} does not claim {missing}" if missing else None

    def has_setting(self, name: str) -> bool:
        return name in self.settings

    def can_set(self, name: str) -> bool:
        """By a flag of the operator, or by a field of the resource."""
        return self.has_setting(name) or bool(name == "cpu_request" and self.resource.cpu_request)

    def with_settings(self, settings: Mapping[str, str]) -> tuple[Self, list[str]]:
        """A copy whose resources hold the settings that are fields, and the flags for the rest."""
        flags, resource = dict(settings), self.resource
        if resource.cpu_request and "cpu_request" in flags:
            resource = resource.requesting(flags.pop("cpu_request"))
        return self.model_copy(update={"resource": resource}), self.setting_args(**flags)

    def setting_args(self, **settings: object) -> list[str]:
        """The operator's flags for these settings."""
        flags = {str(name): flag for name, flag in self.settings.items()}
        for name in settings:
            if name not in flags:
                raise StressError(
                    f"the target {self.name} has no flag for {name}: add `settings.{name}` to it"
                )
        return [fill(flags[name], value=str(value)) for name, value in settings.items()]

    def setting_in(self, name: str, args: Sequence[str]) -> str | None:
        """The value that the last of these flags gives a setting."""
        if not self.has_setting(name):
            return None
        before, _, after = self.setting_args(**{name: "\0"})[0].partition("\0")
        given = [arg for arg in args if arg.startswith(before)]
        return given[-1].removeprefix(before).removesuffix(after) if given else None

    def workers_with(self, args: Sequence[str]) -> int | None:
        """How many clusters the operator reconciles at once, given these further flags."""
        if not self.operator:
            return None
        given = self.setting_in("workers", [*self.operator.args, *args]) or ""
        return max(1, int(given)) if given.isdecimal() else self.operator.workers

    def known_failure(self, scenario_id: str, check: str, detail: str | None = None) -> str | None:
        """The reason, if this check is expected to fail in this scenario, and in these words."""
        for known in self.known_failures:
            if known.covers(scenario_id, check) and (detail is None or known.saying in detail):
                return known.reason
        return None

    def expected_failure(self, scenario_id: str, check: str) -> str | None:
        """The same, of entries that name the scenario. A wildcard also covers those that pass."""
        named = (each for each in self.known_failures if "*" not in each.scenario)
        return next((each.reason for each in named if each.covers(scenario_id, check)), None)

    def with_image(self, image: str) -> Self:
        old = self.required_operator
        operator = old.model_copy(update={"image": image, "build": False})
        # The image that was replaced need not exist on this machine.
        images = [other for other in self.images if other != old.image]
        return self.model_copy(update={"operator": operator, "images": images})

    def with_manifests(self, path: Path) -> Self:
        return self.model_copy(update={"install": Install.from_path(path, self.install.values)})

    @field_validator("cpu_request")
    @classmethod
    def _is_a_quantity(cls, request: str) -> str:
        if request:
            millicores(request)
        return request

    @model_validator(mode="before")
    @classmethod
    def _derive_failpoints_feature(cls, data: Any) -> Any:
        features = data.get("features", [])
        if data.get("failpoints") and isinstance(features, list):
            return data | {"features": [*features, "failpoints"]}
        return data

    @model_validator(mode="after")
    def _resource_fits_what_is_installed(self) -> Self:
        keys = ("api_version", "kind", "plural")
        absent = [key for key in keys if not getattr(self.resource, key)]
        if absent and (self.operator or len(absent) < len(keys)):
            problem = f"missing; add `{absent[0]}:` with a value"
            raise InvalidKeyError(("resource", absent[0]), problem)
        if self.is_chart and any(self.resource.status.model_dump().values()):
            raise InvalidKeyError(("resource", "status"), "a chart has no status; remove this")
        for key in ("failpoints", "settings"):
            if not self.operator and getattr(self, key):
                raise InvalidKeyError((key,), "needs an `operator` section; add it, or drop this")
        if misfit := self.misfit_of_install():
            raise InvalidKeyError(("install",), misfit)
        return self

    @model_validator(mode="after")
    def _objects_can_be_made(self) -> Self:
        check_issuers(self.certificates)
        check_objects(self.objects, self.certificates)
        if self.tls:
            certificates = self.certificates | self.tls.certificates
            check_issuers(certificates, within=("tls",))
            check_objects(self.tls.objects, certificates, within=("tls",))
        return self

    @model_validator(mode="after")
    def _profiles_are_chosen_in_one_place(self) -> Self:
        if self.profiles and bool(self.profiles.config_map) == bool(self.resource.paths.profile):
            problem = "give either `config_map` here, or `resource.paths.profile`"
            raise InvalidKeyError(("profiles",), problem)
        return self

    @model_validator(mode="after")
    def _features_have_what_they_need(self) -> Self:
        resource = self.resource
        needs: dict[Feature, tuple[str, object]] = {
            "status": ("resource.status", any(resource.status.model_dump().values())),
            "upgrades": ("resource.paths.version", resource.paths.version),
            "pod-annotations": ("resource.paths.pod_annotations", resource.paths.pod_annotations),
            "cpu-request": ("cpu_request", self.cpu_request or self.can_set("cpu_request")),
            "worker-pool": ("settings.workers", self.has_setting("workers")),
            "debounce": ("settings.debounce", self.has_setting("debounce")),
            "profiles": ("profiles", self.profiles),
            "metrics": ("operator.metrics_port", self.gives("operator.metrics_port")),
            "certificate-rotation": ("tls", not self.lacks_tls()),
            "ca-rotation": ("tls", not self.lacks_tls()),
            "failpoints": ("failpoints", self.failpoints),
        }
        for feature, (key, present) in needs.items():
            if feature in self.features and not present:
                problem = f"`{feature}` needs `{key}`; add that, or drop the feature"
                raise InvalidKeyError(("features",), problem)
        return self
