"""Replaces a cluster's certificates, and confirms it by what the members then show and accept."""

import time
from typing import TYPE_CHECKING

import pytest
from cryptography import x509

from stress.observer.protocol import ServedTls
from stress.record.events import Expectation
from stress.scenario.context import ScenarioContext
from stress.scenario.deadline import Deadline

if TYPE_CHECKING:
    from stress.scenario.cluster import Cluster

# Members must trust the new CA, then show certificates from it, and then stop trusting the old.
ROLLOUTS_FOR_A_CA = 3


def rotate(context: ScenarioContext, cluster: "Cluster", ca: bool) -> None:
    target, resource = context.target, cluster.resource
    patch = target.tls and (target.tls.rotate_ca if ca else target.tls.rotate_certificates)
    if not target.members.uses_tls:
        pytest.skip("the cluster has no TLS: create it with `tls=True`")
    if not patch and not target.certificates:
        pytest.skip("the target gives no patch for it under `tls`, and no `certificates`")
    before = context.link.served_tls(cluster.name, remember=True)
    if len(before) != cluster.size:
        context.journal.stop_unproven("every member shows a certificate before the rotation")
    rollouts = ROLLOUTS_FOR_A_CA if ca and patch else 1

    def await_members(old_ca_is_out: bool) -> None:
        def left_to_do() -> str:
            now = context.link.served_tls(cluster.name)
            return _shortfall(before, now, cluster.size, ca, old_ca_is_out)

        # Twice the usual for each step, as the kubelet takes up to 90 s to update a Secret.
        step_s, steps_left = 2 * target.limits.step_s, rollouts * cluster.size + 1
        deadline, pods = Deadline(context, step_s), _uids(cluster)
        while problem := left_to_do():
            if (now := _uids(cluster)) - pods and steps_left:
                deadline, steps_left = Deadline(context, step_s), steps_left - 1
            elif deadline.has_passed():
                deadline.fail("rotated", problem)
            pods = now
            time.sleep(0.5)
        cluster.settle()

    if patch:
        for _ in range(rollouts):
            cluster.allow_rollout()
        resource.patch(patch)
    else:
        certificates = context.surroundings.certificates
        if ca:  # etcd reads its CAs only as it starts
            certificates.add_authorities(resource.name)
            cluster.expect_rollout()
            resource.apply_surroundings_again()
            cluster.settle()
        certificates.reissue(resource.name)
        cluster.allow_rollout()
        resource.apply_surroundings_again()
        if ca:
            await_members(old_ca_is_out=False)
            certificates.retire_authorities()
            cluster.expect_rollout()
            resource.apply_surroundings_again()
    await_members(old_ca_is_out=ca)
    detail = "every member shows new certificates" + ", and refuses the old CA's" * ca
    context.link.mark(Expectation(name="rotated", verdict="pass", detail=detail))


def _uids(cluster: "Cluster") -> set[str]:
    return {pod.uid for pod in cluster.view().pods.values()}


def _shortfall(
    before: dict[str, ServedTls], now: dict[str, ServedTls], size: int, ca: bool, is_out: bool
) -> str:
    marks = _issuer if ca else str
    old = {marks(pem) for served in before.values() for pem in served.certificates}
    ports = min(len(served.certificates) for served in before.values())
    if sum(len(served.certificates) >= ports for served in now.values()) < size:
        return "every member shows its certificates"
    for pod, served in now.items():
        if any(marks(pem) in old for pem in served.certificates):
            return f"{pod} shows new certificates{' from a new CA' * ca}"
        if is_out and served.trusts_earlier_client:
            return f"{pod} refuses a client certificate from the old CA"
    return ""


def _issuer(pem: str) -> str:
    """A new CA may have the old one's name, but not its key."""
    certificate = x509.load_pem_x509_certificate(pem.encode())
    values = (each.value for each in certificate.extensions)
    keys = [v.key_identifier for v in values if isinstance(v, x509.AuthorityKeyIdentifier)]
    return f"{certificate.issuer.rfc4514_string()} {keys}"
