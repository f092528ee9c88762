"""Small clusters and brief work. These overlap freely."""

import pytest

from stress.quantity import millicores
from stress.record.events import Cgroup

pytestmark = pytest.mark.tier1


@pytest.mark.parametrize("size", [1, 3])
def test_bring_up_keeps_a_keyset(etcd, size):
    etcd.create(size).write_keys(200)


@pytest.mark.needs(sizes=(1, 3, 1))
def test_scale_1_3_1(etcd):
    cluster = etcd.create(1)
    cluster.scale(3)
    cluster.scale(1)


@pytest.mark.needs("volumes")
def test_deleted_pod_returns_with_its_id_and_data(etcd):
    """Replays bitnami/charts#12832: a deleted pod lost its membership but kept its data."""
    cluster = etcd.create(3)
    cluster.write_keys(100)
    victim, before = etcd.random.choice(cluster.followers()), cluster.ids()
    cluster.delete_pod(victim)
    cluster.settle()
    kept = before[victim] in cluster.ids().values()
    etcd.presume(kept or not cluster.may_be_replaced(before[victim]), "it is back in good time")
    etcd.expect("same-id", kept, f"{victim} was {before[victim]}; now there are {cluster.ids()}")


@pytest.mark.needs("cpu-request", cgroups=True)
def test_member_is_burstable_with_no_limit(etcd):
    wanted = etcd.operator.setting("cpu_request") or etcd.target.cpu_request
    if not wanted:
        pytest.skip("the target does not give cpu_request, the request that members get by default")
    cluster = etcd.create(1)
    containers = {c["name"]: c for c in cluster.resource.pods()[0]["spec"]["containers"]}
    spec = containers.pop(etcd.target.members.container)
    # The sampler reads the pod's cgroup, whose weight includes its sidecars' requests.
    beside = (c["resources"].get("requests", {}).get("cpu", "0") for c in containers.values())
    shares = max(2, (millicores(wanted) + sum(map(millicores, beside))) * 1024 // 1000)
    group = etcd.eventually(
        "qos",
        "the sampler found the member's cgroup",
        lambda: next((g for g in etcd.record().of(Cgroup) if g.role == "etcd"), None),
    )
    etcd.expect("qos", "cpu" not in spec["resources"].get("limits", {}), f"{spec['resources']}")
    etcd.expect("qos", group.qos == "Burstable", f"its class is {group.qos}")
    etcd.expect("qos", group.quota_cores is None, f"its quota is {group.quota_cores}")
    if group.shares is not None:
        etcd.expect("qos", group.shares == shares, f"{group.shares} shares, for {wanted}")
    else:
        weight = 1 + (shares - 2) * 9999 // 262142  # the kubelet's conversion
        etcd.expect("qos", group.weight == weight, f"weight {group.weight}, for {wanted}")
