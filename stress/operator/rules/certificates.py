"""Moving from one bundle to the next, so that any two pods that may run trust each other.

A new CA takes three: members trust it, then show certificates from it, then drop the old one.
"""

from stress.operator.bundles import Bundle
from stress.operator.observation import Observation
from stress.operator.sources import Source, expiry_of
from stress.operator.steps import (
    Change,
    DeleteBundle,
    Step,
    WriteAuthority,
    WriteBundle,
    WriteClientSecret,
)


def keep_certificates(seen: Observation) -> list[Step]:
    source, bundle = _source(seen), seen.bundle
    steps: list[Step] = []
    if source and source.needs_a_ca:
        steps.append(WriteAuthority())
    elif source and not source.problem and (step := next_bundle(seen, source)):
        steps.append(step)
    elif source and source.tls.is_auto and bundle and seen.client_secret != bundle.for_clients():
        steps.append(WriteClientSecret())
    mounted = {pod.bundle for pod in seen.pods.values()} | {t.bundle for t in seen.tasks.values()}
    return steps + [DeleteBundle(old.name) for old in seen.bundles[:-1] if old.name not in mounted]


def next_bundle(seen: Observation, source: Source) -> WriteBundle | None:
    active, by_name = seen.bundle, {each.name: each for each in seen.bundles}
    numbers = (int(pod.bundle.rpartition("-")[2] or 0) for pod in seen.pods.values())
    number = max([active.number if active else 0, *numbers]) + 1
    if not active:
        return WriteBundle(number, source.trust, renews=True)
    if not source.trust <= active.trust:
        return WriteBundle(number, source.trust | active.trust, renews=False)
    if active.trust != source.trust and not _clients_have_had_time(seen, source, active):
        return None
    mounted = [by_name.get(pod.bundle) for pod in seen.pods.values()]
    if _is_stale(seen, source, active):
        # It waits for no rollout of certificates, since these may be the cure for those.
        is_safe = all(each and source.trust <= each.trust for each in mounted)
        return WriteBundle(number, active.trust, renews=True) if is_safe else None
    if active.trust != source.trust and all(e and e.digest == active.digest for e in mounted):
        return WriteBundle(number, source.trust, renews=False)
    return None


def await_certificates(seen: Observation) -> Change | None:
    source, active = _source(seen), seen.bundle
    if seen.cluster.tls and not active:
        return Change("WaitingForCertificates", (source and source.problem) or "issuing them")
    if source and source.trust and active and active.trust != source.trust:
        return Change("RotatingCA", "giving clients the time to read their Secret again")
    return None


def _source(seen: Observation) -> Source | None:
    """None just after an edit, when it was read for the spec before."""
    return seen.source if seen.source and seen.source.tls == seen.accepted.spec.tls_wanted else None


def _is_stale(seen: Observation, source: Source, active: Bundle) -> bool:
    left_s = expiry_of(active.files["server.crt"]) - seen.now
    is_old = source.tls.is_auto and left_s < source.tls.validity_s / 3
    return is_old or active.source != source.fingerprint


def _clients_have_had_time(seen: Observation, source: Source, active: Bundle) -> bool:
    """A user who brings the certificates also decides when clients get them."""
    if not source.tls.is_auto:
        return True
    is_published = seen.client_secret == active.for_clients()
    return is_published and seen.now >= active.created + source.tls.overlap_s
