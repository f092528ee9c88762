"""The smaller sections of a target."""

from dataclasses import fields
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from stress.config.userfile import InvalidKeyError, suggest
from stress.observer.protocol import TLS_KEYS, SecretKey
from stress.record.events import Begin, Strategy
from stress.targets.templates import fill, placeholders, version_values
from stress.targets.values import (
    Count,
    Name,
    OptionalDottedPath,
    OptionalImage,
    OptionalName,
    Port,
    Positive,
    Section,
    Text,
    shaped,
)

ETCD_IMAGE = "gcr.io/etcd-development/etcd:{version}"

# A record leaves out the limits that have their defaults, so the two must be the same.
_DEFAULTS = Begin(format=0, scenario="", started=0, cpus=0, seed=0)

Share = Annotated[float, Field(ge=0, le=1)]
Spare = Annotated[int, Field(ge=0)]
Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Work = Literal["create", "grow", "shrink", "annotate"]


class OperatorSection(Section):
    namespace: Name
    deployment: Name
    container: Name
    labels: Annotated[dict[str, str], Field(min_length=1)]
    image: OptionalImage = ""  # empty: the user must give one
    build: bool = False  # the image is the reference operator, built from this package
    args: list[str] = Field(default_factory=list)
    # The harness releases the Lease of a process that it has ended, so the next need not wait.
    lease: OptionalName = ""
    metrics_port: Port | None = None
    workers: Count | None = None


class TlsSource(Section):
    secret: Annotated[Text, placeholders("name")]
    key: str = ""  # empty: the usual one


class TlsSection(Section):
    ca: TlsSource
    certificate: TlsSource
    key: TlsSource

    def sources_for(self, name: str) -> list[SecretKey]:
        return [
            SecretKey(secret=fill(source.secret, name=name), key=source.key or usual)
            for source, usual in zip((self.ca, self.certificate, self.key), TLS_KEYS, strict=True)
        ]


class Login(Section):
    user: Text = "root"
    secret: Annotated[Text, placeholders("name")]
    key: Text = "password"


class MembersSection(Section):
    labels: dict[str, Annotated[str, placeholders("name")]]
    image: Annotated[str, placeholders("version", "bare_version")] = ETCD_IMAGE
    # Faults reach the process in it that has etcd's database open, even under a wrapper.
    container: Name = "etcd"
    client_port: Port = 2379
    peer_port: Port = 2380
    client_service: Annotated[
        str, placeholders("name"), shaped(r"[^:]*(:[0-9]{1,5})?", "a name, or NAME:PORT")
    ] = ""
    data_dir: Annotated[str, shaped(r"/[^/].*", "an absolute path below /")] = "/var/lib/etcd"
    tls_secret: Annotated[str, placeholders("name")] = ""
    tls: TlsSection | None = None
    tls_server_name: Annotated[str, placeholders("name", "namespace", "pod")] = ""
    login: Login | None = None

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls_secret or self.tls)

    def labels_for(self, name: str) -> dict[str, str]:
        return {key: fill(value, name=name) for key, value in self.labels.items()}

    def image_for(self, version: str) -> str:
        return str(fill(self.image, **version_values(version)))

    @field_validator("labels")
    @classmethod
    def _tell_clusters_apart(cls, labels: dict[str, str]) -> dict[str, str]:
        if not any("{name}" in value for value in labels.values()):
            raise ValueError('one label must name the cluster, like `app: "{name}"`')
        return labels

    @model_validator(mode="after")
    def _tls_is_given_once(self) -> Self:
        if self.tls and self.tls_secret:
            raise InvalidKeyError(("tls",), "give either this or `tls_secret`")
        return self


class Failpoints(Section):
    port: Port
    after_add: str = ""
    after_remove: str = ""
    after_promote: str = ""
    sites: dict[str, Work] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _list_the_roles_as_sites(self) -> Self:
        roles: dict[str, Work] = {
            self.after_add: "grow",
            self.after_remove: "shrink",
            self.after_promote: "grow",
        }
        for site, work in roles.items():
            if site:
                self.sites.setdefault(site, work)
        if not self.sites:
            raise ValueError("no site is named; add `after_add`, `after_remove` or `sites`")
        return self


class Limits(Section):
    step_s: Positive = 60.0
    create_s: Positive = 120.0
    planned_gap_timeouts: Positive = _DEFAULTS.planned_gap_timeouts
    leader_loss_gap_timeouts: Positive = _DEFAULTS.leader_loss_gap_timeouts
    # Also how long a learner has to start before the operator may replace it.
    recovery_s: Positive = _DEFAULTS.recovery_s
    status_lag_s: Positive = _DEFAULTS.status_lag_s
    silence_s: Positive = _DEFAULTS.silence_s
    unready_s: Positive = _DEFAULTS.unready_s
    budget_lag_s: Positive = _DEFAULTS.budget_lag_s
    slow_request_ms: Positive = _DEFAULTS.slow_request_ms
    # API calls that are further apart are no stream. A stream lasts three times this.
    quiet_gap_s: Positive = _DEFAULTS.quiet_gap_s
    gap_share: Share = _DEFAULTS.gap_share
    silence_share: Share = _DEFAULTS.silence_share
    unready_share: Share = _DEFAULTS.unready_share
    wrong_status_share: Share = _DEFAULTS.wrong_status_share
    weak_budget_share: Share = _DEFAULTS.weak_budget_share
    failed_share: Share = _DEFAULTS.failed_share
    slow_share: Share = _DEFAULTS.slow_share
    scenario_share: Share = _DEFAULTS.scenario_share
    spare_requests: Spare = _DEFAULTS.spare_requests
    spare_terms: Spare = _DEFAULTS.spare_terms
    spare_pods: Spare = _DEFAULTS.spare_pods
    terms_per_minute: Rate = _DEFAULTS.terms_per_minute
    pods_per_minute: Rate = _DEFAULTS.pods_per_minute


class StrategySection(Section):
    leaves_first: Literal["highest", "newest", "any"] = "highest"
    # Members with no volume may be replaced in either order, whatever this says.
    rollout: Literal["restart", "replace", "surge"] = "restart"
    finishes_edits: bool = False
    replaces_dead_after_s: Positive | None = None
    replaces_within_s: Positive | None = None
    # If not, `hold_down` holds every pod with a new name in the scenario's namespace.
    keeps_names: bool = True
    sizes: Literal["any", "odd"] | Annotated[list[Count], Field(min_length=1)] = "any"
    scales_in: bool = True
    scales_to_zero: bool = False
    restarts_on_resize: bool = False
    restarts_on_upgrade: bool = False  # of the operator itself
    # With a disruption budget, it marks a lone member, and no other, as not `safe-to-evict`,
    # and sets no `unhealthyPodEvictionPolicy`.
    guards_against_autoscaler: bool = True
    # A merge patch for every edit. It takes `{edit}` and the placeholders of `resource.base`.
    after_edit: dict[str, Any] = Field(default_factory=dict)

    def allows_size(self, size: int) -> bool:
        if size == 0:
            return self.scales_to_zero
        if isinstance(self.sizes, list):
            return size in self.sizes
        return self.sizes == "any" or size % 2 == 1

    def next_size(self, size: int) -> int:
        """The next larger that it allows, or if there is none, one that `refusal` tells of."""
        return next(filter(self.allows_size, range(size + 1, 3 * size + 3)), size + 1)

    def refusal(self, *sizes: int) -> str | None:
        """Why a cluster cannot go through these sizes in turn, if it cannot."""
        if refused := [size for size in sizes if not self.allows_size(size)]:
            return f"the target's strategy allows no cluster of {refused[0]}"
        running = [size for size in sizes if size]
        if not self.scales_in and running != sorted(running):
            return "the target's strategy allows no scale-in"
        return None

    def as_recorded(self) -> Strategy:
        """The part that the checks follow."""
        return Strategy(**self.model_dump(include={each.name for each in fields(Strategy)}))


class Profiles(Section):
    election_timeouts_ms: Annotated[dict[str, Count], Field(min_length=1)]
    default: str
    config_map: Annotated[str, placeholders("name", required=True)] = ""
    key: Text = ""
    status_path: OptionalDottedPath = ""

    def manifest(self, name: str, namespace: str, profile: str) -> dict[str, Any]:
        """The ConfigMap that chooses a profile. Any text goes: scenarios try invalid ones."""
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": fill(self.config_map, name=name), "namespace": namespace},
            "data": {self.key: profile},
        }

    @model_validator(mode="after")
    def _default_is_listed(self) -> Self:
        if self.default not in self.election_timeouts_ms:
            fix = suggest(self.default, self.election_timeouts_ms)
            raise InvalidKeyError(("default",), f"`{self.default}` is not a profile; {fix}")
        return self

    @model_validator(mode="after")
    def _config_map_has_a_key(self) -> Self:
        if self.config_map and not self.key:
            raise InvalidKeyError(("key",), "missing; add `key:` with the ConfigMap's key")
        return self


class Condition(Section):
    type: Text
    status: Literal["True", "False", "Unknown"]
    reason: Text


class KnownFailure(Section):
    # A test's name, or a longer tail of its node id. With no `[parameters]` it covers them all.
    scenario: Text
    check: Annotated[str, shaped(r"[\w -]+", "the name of one check")]
    reason: Text
    saying: str = ""

    def covers(self, scenario_id: str, check: str) -> bool:
        if check.casefold() != self.check.casefold():
            return False
        # The folder in a node id depends on where the tiers are installed, so any tail will do.
        pattern = self.scenario.replace("[", "[[]")
        return any(
            fnmatchcase(candidate, prefix + pattern)
            for candidate in (scenario_id, scenario_id.partition("[")[0])
            for prefix in ("", "*::", "*/")
        )
