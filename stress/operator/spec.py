"""An EtcdCluster's spec, with its defaults filled in."""

from dataclasses import dataclass, field
from typing import Self

from stress.clients.kube import Object

DEFAULT_REGISTRY = "gcr.io/etcd-development/etcd"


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
        )


def option_name(option: str) -> str:
    """`--name=x` and `-name x` are both `name`. A bare value has none."""
    option = option.strip()
    return option.lstrip("-").replace("=", " ").partition(" ")[0] if option[:1] == "-" else ""
