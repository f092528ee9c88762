"""Verbs and target keys that no tier uses with the reference operator."""

import time

import pytest

from stress.checks import judge
from stress.clients.kube import SECRETS
from stress.scenario import packet_delay

MEMBER_NAMES = ["*.{name}.{namespace}.svc", "*.{name}.{namespace}.svc.cluster.local"]


def secret(name, certificate):
    data = {"ca.crt": "{ca.crt}", **{f"tls.{e}": f"{{{certificate}.{e}}}" for e in ("crt", "key")}}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


OWN_SECRETS = {
    "resource": {
        "spec": {
            "tls": {
                "provider": "secrets",
                "providerCfg": {
                    "secretsCfg": {
                        "serverSecret": "{name}-member",
                        "peerSecret": "{name}-member",
                        "clientSecret": "client",
                    }
                },
            }
        }
    },
    "secret": "client",
    "server_name": "{pod}.{name}.{namespace}.svc",
    "certificates": {
        "ca": {},
        "member": {"issuer": "ca", "dns_names": [*MEMBER_NAMES, "{name}-client.{namespace}.svc"]},
        "client": {"issuer": "ca", "usages": ["client"]},
    },
    "objects": [secret("client", "client"), secret("{name}-member", "member")],
}


@pytest.mark.tier2
def test_ca_of_the_users_own_secrets_is_rotated(etcd):
    cluster = etcd.create(3, tls=OWN_SECRETS)
    cluster.rotate_certificates(ca=True)
    assert cluster.metric(cluster.leader(), "etcd_server_has_leader") == 1

    def bundles():
        return [each for each in etcd.objects(SECRETS) if "-tls-" in each["metadata"]["name"]]

    etcd.eventually("tidy", "one bundle is left", lambda: len(bundles()) == 1)


@pytest.mark.tier1
@pytest.mark.needs(node_access=True)
def test_a_declared_outage_excuses_its_own_time_and_no_other(etcd):
    def gaps():
        return next(each for each in judge(etcd.record()) if each.name == "write-gap").verdict

    cluster = etcd.create(1)
    members = cluster.processes(*cluster.voters())
    with cluster.outage():
        members.freeze(3)
    cluster.settle()
    time.sleep(4)  # past the elections that may follow it
    assert gaps() == "pass"
    members.freeze(3)
    time.sleep(0.5)
    assert gaps() != "pass"
    etcd.expect_failure("write-gap", "the second freeze was not declared")


@pytest.mark.tier2
@pytest.mark.needs(node_access=True)
def test_the_queue_of_a_delay_takes_peer_traffic_and_is_removed(etcd, monkeypatch):
    """With a plain queue in the place of netem, which not every kernel has."""
    monkeypatch.setattr(packet_delay, "QUEUE", "pfifo limit 1{}")
    cluster = etcd.create(3)
    victim = cluster.followers()[0]
    with cluster.delay(victim) as fault:
        assert fault.confirmed
    assert not packet_delay.has_delayed(
        [(etcd.context.testbed.nodes[0], cluster.view().pods[victim].ip)]
    )
