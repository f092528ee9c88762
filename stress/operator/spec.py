"""An EtcdCluster's spec, with its defaults filled in."""

import re
from dataclasses import dataclass, field
from typing import Self

from stress.clients.kube import Object

DEFAULT_REGISTRY = "gcr.io/etcd-development/etcd"
_UNITS_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TERM = rf"(\d+\.?\d*|\.\d+)({'|'.join(_UNITS_S)})"


@dataclass(frozen=True, slots=True)
class Tls:
    provider: str
    auto: Object
    own: Object  # the names of the user's Secrets
    validity_s: float
    overlap_s: float  # for clients to read their Secret again, at each step to a new CA
    certificates_token: str  # a change of either asks for a rotation
    ca_token: str

    @classmethod
    def parse(cls, raw: Object) -> Self:
        config, rotation = raw.get("providerCfg") or {}, raw.get("rotation") or {}
        auto = config.get("autoCfg") or {}
        return cls(
            provider=(raw.get("provider") or "auto").lower(),
            auto=auto,
            own=config.get("secretsCfg") or {},
            validity_s=seconds_in(auto.get("validityDuration") or "365d"),
            overlap_s=seconds_in(rotation.get("overlap") or "5m"),
            certificates_token=rotation.get("certificates") or "",
            ca_token=rotation.get("ca") or "",
        )

    @property
    def is_auto(self) -> bool:
        return self.provider == "auto"

    @property
    def secret_names(self) -> list[str]:
        """The user's."""
        named = [self.auto.get("caBundleSecret")] if self.is_auto else self.own.values()
        return sorted(set(filter(None, named)))


@dataclass(frozen=True, slots=True)
class Spec:
    size: int
    version: str
    registry: str = DEFAULT_REGISTRY
    storage: Object | None = None
    tls: Object = field(default_factory=dict)
    options: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    scheduling: Object = field(default_factory=dict)  # affinity, nodeSelector, tolerations
    snapshots: Object | None = None
    restore: Object | None = None

    @property
    def tls_wanted(self) -> Tls | None:
        return Tls.parse(self.tls) if self.tls else None

    @property
    def snapshot_timeout_s(self) -> float:
        return seconds_in((self.snapshots or {}).get("timeout") or "10m")

    @classmethod
    def parse(cls, raw: Object, default_registry: str) -> Self:
        template = raw.get("podTemplate") or {}
        metadata = template.get("metadata") or {}
        return cls(
            size=raw["size"],
            version=raw["version"],
            registry=raw.get("imageRegistry") or default_registry,
            storage=raw.get("storageSpec"),
            tls=raw.get("tls") or {},
            options=raw.get("etcdOptions") or [],
            labels=metadata.get("labels") or {},
            annotations=metadata.get("annotations") or {},
            scheduling=template.get("spec") or {},
            snapshots=raw.get("snapshots"),
            restore=raw.get("restore"),
        )


def option_name(option: str) -> str:
    """`--name=x` and `-name x` are both `name`. A bare value has none."""
    option = option.strip()
    return option.lstrip("-").replace("=", " ").partition(" ")[0] if option[:1] == "-" else ""


def seconds_in(text: str) -> float:
    """Read a Go duration, such as `500ms` or `1m30s`. It may also count days."""
    if text not in ("", "0") and not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(f"{text!r} is not a duration: write it like 500ms or 2s")
    return sum(float(number) * _UNITS_S[unit] for number, unit in re.findall(_TERM, text))
