"""Refuse a kind config before anything starts: what kind v0.31 would, and what we cannot run."""

import ipaddress
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from stress.config import userfile
from stress.config.userfile import InvalidKeyError


def load_kind_config(path: Path | str) -> dict[str, Any]:
    """The file's settings, always with `nodes` and with a `role` for each."""
    cluster = userfile.load(Path(path)).parse(_Cluster, any_case=False)
    config = cluster.model_dump(by_alias=True, exclude_unset=True)
    config["nodes"] = [
        {"role": node.role, **node.model_dump(by_alias=True, exclude_unset=True)}
        for node in cluster.nodes
    ]
    return config


def _ipv4_subnet(text: str) -> str:
    try:
        ipaddress.IPv4Network(text, strict=False)
        has_prefix_length = text.partition("/")[2].isdigit()
    except ValueError:
        has_prefix_length = False
    if text and not has_prefix_length:
        raise ValueError(f"`{text}` is not one IPv4 subnet; write it like 10.244.0.0/16")
    return text


def _ipv4_address(text: str) -> str:
    try:
        ipaddress.IPv4Address(text or "0.0.0.0")
    except ValueError:
        raise ValueError(f"`{text}` is not an IPv4 address; write it like 127.0.0.1") from None
    return text


def _protocol(text: str) -> str:
    if text.upper() not in ("", "TCP", "UDP", "SCTP"):
        raise ValueError(f"`{text}` is not known; use one of TCP, UDP, SCTP")
    return text.upper()


_Port = Annotated[int, Field(ge=-1, le=65535)]  # 0 and -1 ask for a random one
_Subnet = Annotated[str, AfterValidator(_ipv4_subnet)]
_Address = Annotated[str, AfterValidator(_ipv4_address)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, defer_build=True)


class _Patch(_Part):
    group: str = ""
    version: str = ""
    kind: str = ""
    patch: str = ""


class _Mount(_Part):
    container_path: str
    host_path: str
    read_only: bool = False
    selinux_relabel: bool = False
    propagation: Literal["None", "HostToContainer", "Bidirectional"] = "None"


class _PortMapping(_Part):
    container_port: _Port = 0
    host_port: _Port = 0
    listen_address: _Address = ""
    protocol: Annotated[str, AfterValidator(_protocol)] = ""

    def collides_with(self, other: Self) -> bool:
        addresses = {self.listen_address or "0.0.0.0", other.listen_address or "0.0.0.0"}
        return (
            self.host_port == other.host_port > 0
            and (self.protocol or "TCP") == (other.protocol or "TCP")
            and (len(addresses) == 1 or "0.0.0.0" in addresses)
        )


class _Node(_Part):
    role: Literal["control-plane", "worker"] = "control-plane"
    image: str = ""
    labels: dict[str, str] = {}
    extra_mounts: list[_Mount] = []
    extra_port_mappings: list[_PortMapping] = []
    kubeadm_config_patches: list[str] = []
    kubeadm_json_patches: list[_Patch] = Field(default=[], alias="kubeadmConfigPatchesJSON6902")

    @model_validator(mode="after")
    def _ports_are_mapped_once(self) -> Self:
        for (_, first), (index, second) in combinations(enumerate(self.extra_port_mappings), 2):
            if first.collides_with(second):
                problem = f"host port {second.host_port} is mapped twice; keep one"
                raise InvalidKeyError(("extraPortMappings", index), problem)
        return self


class _Networking(_Part):
    ip_family: str = "ipv4"
    api_server_port: _Port = 0
    api_server_address: _Address = ""
    pod_subnet: _Subnet = ""
    service_subnet: _Subnet = ""
    disable_default_cni: bool = Field(default=False, alias="disableDefaultCNI")
    kube_proxy_mode: Literal["iptables", "ipvs", "nftables", "none"] = "iptables"
    dns_search: list[str] = []

    @field_validator("ip_family")
    @classmethod
    def _is_ipv4(cls, family: str) -> str:
        if family != "ipv4":
            raise ValueError(f"the harness runs on IPv4 only; write `ipv4`, not `{family}`")
        return family


class _Cluster(_Part):
    kind: Literal["Cluster"]
    api_version: Literal["kind.x-k8s.io/v1alpha4"]
    name: Annotated[str, Field(pattern=r"^[a-z0-9.-]*$")] = ""
    nodes: list[_Node] = Field(default_factory=lambda: [_Node()])
    networking: _Networking | None = None
    feature_gates: dict[str, bool] = {}
    runtime_config: dict[str, str] = {}
    kubeadm_config_patches: list[str] = []
    kubeadm_json_patches: list[_Patch] = Field(default=[], alias="kubeadmConfigPatchesJSON6902")
    containerd_config_patches: list[str] = []
    containerd_json_patches: list[str] = Field(default=[], alias="containerdConfigPatchesJSON6902")

    @field_validator("nodes")
    @classmethod
    def _one_control_plane(cls, nodes: list[_Node]) -> list[_Node]:
        nodes = nodes or [_Node()]
        planes = [index for index, node in enumerate(nodes) if node.role == "control-plane"]
        if not planes:
            raise ValueError("there is no control plane; add `- role: control-plane`")
        if len(planes) > 1:
            problem = "the harness runs one control plane only; give this node `role: worker`"
            raise InvalidKeyError((planes[1],), problem)
        return nodes
