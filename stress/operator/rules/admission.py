"""Which spec and profile to work towards. What is refused never reaches a pod."""

import re
from dataclasses import dataclass, replace
from ipaddress import ip_address

from stress.clients.kube import Object
from stress.operator.bundles import ROLES
from stress.operator.observation import Observation
from stress.operator.profiles import PROFILES
from stress.operator.rules import restore
from stress.operator.sources import CA_VALIDITY
from stress.operator.spec import Spec, option_name

Version = tuple[int, ...]

OLDEST_VERSION = (3, 5, 11)  # the first with /livez and /readyz
SAFE_START_FOR_3_6 = (3, 5, 26)  # earlier ones don't store promotions where 3.6 looks

TIMER_OPTIONS = frozenset({"heartbeat-interval", "election-timeout"})
RESERVED_OPTIONS = frozenset(
    {
        "advertise-client-urls",
        "config-file",
        "data-dir",
        "force-new-cluster",
        "initial-advertise-peer-urls",
        "initial-cluster",
        "initial-cluster-state",
        "initial-cluster-token",
        "listen-client-urls",
        "listen-metrics-urls",
        "listen-peer-urls",
        "name",
        "wal-dir",
    }
)

TLS_OPTIONS = frozenset(
    peer + name
    for peer in ("", "peer-")
    for name in ("cert-file", "key-file", "trusted-ca-file", "client-cert-auth", "auto-tls")
)
SHORTEST_VALIDITY_S = 3600  # each renewal is a rollout


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    message: str


def parse_version(text: str) -> Version:
    """Empty if it is no version, which sorts before any that is."""
    match = re.match(r"v?(\d+)\.(\d+)\.(\d+)", text)
    return tuple(map(int, match.groups())) if match else ()


def refusal(seen: Observation) -> Refusal | None:
    return (
        refuse_name(seen)
        or refuse_tls(seen)
        or refuse_other_provider(seen)
        or refuse_options(seen)
        or refuse_storage(seen)
        or refuse_snapshots(seen)
        or refuse_version(seen)
    )


def refuse_name(seen: Observation) -> Refusal | None:
    if re.fullmatch(r"[a-z]([-a-z0-9]{0,58}[a-z0-9])?", seen.cluster.name):
        return None
    return Refusal(
        "InvalidName",
        "host names are made of it: start with a letter, with no dots and 60 characters at most",
    )


def refuse_tls(seen: Observation) -> Refusal | None:
    if bool(seen.requested.tls) != seen.cluster.tls:
        advice = "restore a snapshot into a new cluster"
        return Refusal("UnsupportedTLS", f"TLS can't be turned on or off later: {advice}")
    try:
        tls = seen.requested.tls_wanted
        for address in (tls.auto.get("altNames") or {}).get("ipAddresses", ()) if tls else ():
            ip_address(address)
    except ValueError as error:
        return Refusal("InvalidTLS", str(error))
    if tls and tls.provider not in ("auto", "secrets"):
        advice = "use `auto`, or `secrets` with those that it issues"
        return Refusal("UnsupportedTLS", f"there is no provider {tls.provider[:60]!r}: {advice}")
    if tls and not tls.is_auto and not all(tls.own.get(f"{role}Secret") for role in ROLES):
        needed = "serverSecret, peerSecret and clientSecret"
        return Refusal("InvalidTLS", f"give {needed} in providerCfg.secretsCfg")
    if tls and not SHORTEST_VALIDITY_S <= tls.validity_s <= CA_VALIDITY.total_seconds() / 3:
        return Refusal("InvalidTLS", "validityDuration must be from 1h to 1216d")
    return None


def refuse_other_provider(seen: Observation) -> Refusal | None:
    """Each has its own way for peers to know each other, so the two could not run side by side."""
    old = seen.roster.spec.tls_wanted if seen.roster else None
    if old and (new := seen.requested.tls_wanted) and new.provider != old.provider:
        return Refusal("UnsupportedTLS", f"tls.provider can't change from {old.provider}")
    return None


def refuse_snapshots(seen: Observation) -> Refusal | None:
    spec = seen.requested
    if seen.roster and restore.seat_being_restored(seen.roster) and not spec.restore:
        advice = "delete the cluster, and create it without spec.restore"
        return Refusal("UnsupportedRestore", f"a restore can't be given up: {advice}")
    if spec.restore and not spec.storage and not seen.formed:
        return Refusal("UnsupportedRestore", "a restore needs a volume: add storageSpec")
    return None


def refuse_options(seen: Observation) -> Refusal | None:
    given = set(map(option_name, seen.requested.options))
    if timers := given & TIMER_OPTIONS:
        advice = f"choose a profile in the ConfigMap {seen.cluster.tuning_name}"
        return Refusal("TimersInOptions", f"etcdOptions may not set --{min(timers)}: {advice}")
    if reserved := given & (RESERVED_OPTIONS | (TLS_OPTIONS if seen.cluster.tls else set())):
        return Refusal("ReservedOption", f"etcdOptions may not set --{min(reserved)}")
    return None


def refuse_storage(seen: Observation) -> Refusal | None:
    if (seen.requested.storage or {}).get("pvcName"):
        return Refusal("UnsupportedStorage", "each member has its own claim: remove pvcName")
    if seen.roster and seen.roster.spec.storage != seen.requested.storage:
        return Refusal("StorageChanged", "storageSpec can't change once the cluster exists")
    return None


def refuse_version(seen: Observation) -> Refusal | None:
    text = seen.requested.version
    if seen.roster and seen.roster.spec.version == text:
        return None
    wanted = parse_version(text)
    # Judged by what has run, not by what was asked for, so that a mistyped version can be undone.
    for running in sorted(running_versions(seen), key=parse_version) if wanted else ():
        current = parse_version(running)
        if wanted[:2] < current[:2]:
            return Refusal("UnsupportedDowngrade", f"can't go down from {running} to {text}")
        if wanted[:2] > (current[0], current[1] + 1):
            return Refusal("SkippedMinorVersion", f"{running} to {text} skips a minor version")
        if current < SAFE_START_FOR_3_6 and wanted >= (3, 6):
            return Refusal("UnsafeUpgrade", f"go from {running} to 3.5.26 or later before {text}")
    if wanted < OLDEST_VERSION:
        return Refusal("UnsupportedVersion", f"{text!r} is not an etcd version from v3.5.11 on")
    return None


def running_versions(seen: Observation) -> set[str]:
    versions = {answer.version for answer in seen.answers.values()}
    if not versions or len(seen.answers) < len(seen.members or seen.pods):
        versions.add(seen.last_version)  # stands in for those that are silent
    return set(filter(parse_version, versions))


def effective_spec(seen: Observation) -> Spec | None:
    """The requested spec, or the last accepted one. None if there has never been one."""
    if not refusal(seen):
        return seen.requested
    if seen.roster:
        return seen.roster.spec
    if not seen.pods and not seen.formed:
        return None
    # The last accepted spec went with the roster: keep what runs, less what can be refused.
    versions = [pod.version for pod in seen.pods.values()] or [f"v{seen.last_version}"]
    refused = TIMER_OPTIONS | RESERVED_OPTIONS
    return replace(
        seen.requested,
        version=max(versions, key=parse_version),
        tls=_running_tls(seen),
        restore=None,
        options=[
            option for option in seen.requested.options if option_name(option) not in {*refused, ""}
        ],
        storage=seen.requested.storage if seen.claims else None,
    )


def _running_tls(seen: Observation) -> Object:
    if not seen.cluster.tls:
        return {}
    return {"provider": "auto"} if refuse_tls(seen) else seen.requested.tls


def effective_profile(seen: Observation) -> str:
    """The chosen profile, or the last good one, or the platform's."""
    candidates = [seen.tuning, seen.roster and seen.roster.profile, seen.last_profile]
    return next((name for name in candidates if name and name in PROFILES), seen.platform_profile)
