"""The operator's flags and environment."""

import argparse
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stress.operator.runtime.endpoints import Address
from stress.operator.spec import DEFAULT_REGISTRY, seconds_in
from stress.quantity import millicores

WORKERS_VARIABLE = "MAX_CONCURRENT_RECONCILES"
DEFAULT_WORKERS = 5
UNLIMITED_WORKERS = 1000
MAX_WAIT_PERIODS = 10
SHORTEST_LEASE_S = 5


@dataclass(frozen=True, slots=True)
class Settings:
    workers: int
    workers_source: str
    debounce_s: float
    debounce_max_wait_s: float
    etcd_cpu_request_m: int  # 0 for none
    platform: str
    image_registry: str
    watch_namespace: str
    leader_elect: bool
    lease_duration_s: float
    namespace: str
    identity: str
    metrics_address: Address
    health_address: Address
    log_level: str
    kubeconfig: str
    warnings: tuple[str, ...]


def duration(text: str) -> float:
    try:
        return seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def address(text: str) -> Address:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not an address: write it like :8080")
    return host.strip("[]"), int(port)


def boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        prog="python -m stress.operator",
        description="The reference etcd operator. Of a repeated flag, the last counts.",
        epilog="example: python -m stress.operator --max-concurrent-reconciles=2 --debounce=1s",
        allow_abbrev=False,
    )
    add = flags.add_argument
    add(
        "--max-concurrent-reconciles",
        type=int,
        help=f"workers; 0 or less means 1 (default: ${WORKERS_VARIABLE}, or {DEFAULT_WORKERS})",
    )
    add("--debounce", type=duration, default="0", help="quiet time before a reconcile (off)")
    add("--debounce-max-wait", type=duration, default="0", help="cap on that delay (10 periods)")
    add("--etcd-cpu-request", default="50m", help="for each member; empty or 0 for none (50m)")
    add("--platform", default="", help="azure and ibmcloud-vpc default to the slow profile")
    add("--image-registry", default="", help=f"for a spec that names none ({DEFAULT_REGISTRY})")
    add("--watch-namespace", default="", help="serve one namespace (default: all)")
    add("--leader-elect", type=boolean, nargs="?", const=True, default=True, help="(true)")
    add("--leader-elect-lease-duration", type=duration, default="15s", help="(15s)")
    add("--metrics-bind-address", type=address, default=":8080", help="(:8080)")
    add("--health-probe-bind-address", type=address, default=":8081", help="(:8081)")
    add("--log-level", choices=["debug", "info", "warning", "error"], default="info")
    add("--kubeconfig", default="", help="use this, not the pod's service account")
    return flags


def parse(argv: Sequence[str], environ: Mapping[str, str]) -> Settings:
    command_line = parser()
    flags = command_line.parse_args(argv)
    if flags.leader_elect_lease_duration < SHORTEST_LEASE_S:
        command_line.error(f"--leader-elect-lease-duration must be at least {SHORTEST_LEASE_S}s")
    warnings: list[str] = []
    workers, source = _workers(flags.max_concurrent_reconciles, environ, warnings)
    cpu_request_m = _cpu_request(flags.etcd_cpu_request, warnings)
    return Settings(
        workers=workers,
        workers_source=source,
        debounce_s=flags.debounce,
        debounce_max_wait_s=flags.debounce_max_wait or flags.debounce * MAX_WAIT_PERIODS,
        etcd_cpu_request_m=cpu_request_m,
        platform=flags.platform,
        image_registry=flags.image_registry or DEFAULT_REGISTRY,
        watch_namespace=flags.watch_namespace,
        leader_elect=flags.leader_elect,
        lease_duration_s=flags.leader_elect_lease_duration,
        namespace=environ.get("POD_NAMESPACE") or "default",
        identity=environ.get("POD_NAME") or socket.gethostname(),
        metrics_address=flags.metrics_bind_address,
        health_address=flags.health_probe_bind_address,
        log_level=flags.log_level,
        kubeconfig=flags.kubeconfig,
        warnings=tuple(warnings),
    )


def _workers(flag: int | None, environ: Mapping[str, str], warnings: list[str]) -> tuple[int, str]:
    if flag is not None:
        return max(flag, 1), "flag"
    text = environ.get(WORKERS_VARIABLE)
    if text is None:
        return DEFAULT_WORKERS, "default"
    if re.fullmatch(r"[0-9]+", text.strip()):
        return int(text) or UNLIMITED_WORKERS, "environment"
    warnings.append(f"{WORKERS_VARIABLE}={text!r} is not 0 or more: using {DEFAULT_WORKERS}")
    return DEFAULT_WORKERS, "default"


def _cpu_request(text: str, warnings: list[str]) -> int:
    try:
        return millicores(text) if text.strip() else 0
    except ValueError as error:
        warnings.append(f"--etcd-cpu-request: {error}; members get no request")
        return 0
