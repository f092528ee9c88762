"""Certificates are replaced under load, for clients and peers, and quorum holds throughout."""

import pytest

pytestmark = [pytest.mark.tier2, pytest.mark.needs("volumes", tls=True)]


@pytest.mark.needs("certificate-rotation")
def test_certificates_are_rotated(etcd):
    etcd.create(3, tls=True).rotate_certificates()


@pytest.mark.needs("ca-rotation")
def test_ca_is_rotated_and_a_member_then_joins(etcd):
    """Replays gardener/gardener#6419: the peers' CA was rotated, and quorum was lost."""
    cluster = etcd.create(3, tls=True)
    cluster.rotate_certificates(ca=True)
    cluster.scale(etcd.target.strategy.next_size(3))
