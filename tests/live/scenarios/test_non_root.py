"""The user that the reference operator's etcd runs as, by the kernel's account."""

import pytest

from stress.clients.kube import EVENTS, VOLUMES
from stress.cluster.kind.creation import VOLUME_FOLDER
from stress.operator.manifests import DATA_MOUNT, ETCD_USER
from stress.scenario import Resource
from stress.waiting import poll

pytestmark = [pytest.mark.tier1, pytest.mark.needs(node_access=True)]

USER = 'sed -n "s/^Uid:\\s*\\([0-9]*\\).*/\\1/p" "/proc/$1/status"'
MOUNT = 'grep -F " $1 " "/proc/$2/mountinfo"'
DATABASE = 'stat --format=%u:%i "/proc/$2/root$1/data/member/snap/db"'
GIVE_TO_ROOT = """
cd "/proc/$2/root$1"
chown -R 0:0 .
find . -type d -exec chmod 00700 {} +
find . -type f -exec chmod 0600 {} +
chmod 00750 .
"""


@pytest.fixture(autouse=True)
def _reference_only(etcd):
    if etcd.target.name != "reference":
        pytest.skip("this is a promise of the reference operator")


def test_member_is_not_root_even_on_data_that_root_wrote(etcd):
    cluster = etcd.create(3)
    cluster.write_keys(50)
    pod, ids = cluster.followers()[0], cluster.ids()
    old = cluster.processes(pod)
    user, mount = int(old.run(USER)), old.run(MOUNT, DATA_MOUNT).strip()
    etcd.expect("non-root", user == ETCD_USER, f"etcd runs as {user}")
    etcd.expect("volume", cluster.view().pods[pod].claims and "empty-dir" not in mount, mount)

    # It stays paused until it is killed: this process could no longer open its files.
    with cluster.pause(pod):
        old.run(GIVE_TO_ROOT, DATA_MOUNT)
        before = old.run(DATABASE, DATA_MOUNT).strip()
        etcd.presume(before.startswith("0:"), "the database is root's")
        cluster.delete_pod(pod)
    cluster.settle()

    new = cluster.processes(pod)
    user, after = int(new.run(USER)), new.run(DATABASE, DATA_MOUNT).strip()
    etcd.expect("non-root", user == ETCD_USER, f"on root's data, etcd runs as {user}")
    etcd.expect("same-id", cluster.ids() == ids, f"{ids} became {cluster.ids()}")
    etcd.expect("same-data", after == before, f"the database's owner:inode {before} is {after}")


@pytest.fixture
def on_host_path(etcd):
    """A cluster of one, whose volume ignores fsGroup and can be written only by root."""
    context, name = etcd.context, etcd.context.namespace
    node, folder = context.testbed.nodes[0], f"{VOLUME_FOLDER}/{name}"
    spec = {
        "storageClassName": name,
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": folder, "type": "Directory"},
    }
    body = etcd.target.resource.manifest("etcd", name, 1, context.testbed.etcd_version, True)
    body["spec"]["storageSpec"] = body["spec"]["storageSpec"] | {"storageClassName": name}
    resource = Resource(context, "etcd")
    node.shell('mkdir --mode=0750 "$1"', folder)
    try:
        context.kube.create(VOLUMES, None, {"metadata": {"name": name}, "spec": spec})
        context.kube.create(context.resource_kind, name, body)
        yield resource
    finally:
        resource.delete()
        context.kube.delete(VOLUMES, None, name)
        poll(lambda: not resource.pods(), etcd.target.limits.step_s)
        node.shell('rm -rf "$1"', folder)


@pytest.mark.nightly
def test_member_falls_back_to_root_on_storage_that_ignores_fs_group(etcd, on_host_path):
    def leader():
        return on_host_path.get().get("status", {}).get("leaderID")

    etcd.eventually("serves", "it has a leader", leader, etcd.target.limits.create_s)
    user = int(etcd.processes(["etcd-0"], "etcd").run(USER))
    etcd.expect("root", user == 0, f"etcd runs as {user}")
    warnings = [each["type"] for each in etcd.objects(EVENTS) if each["reason"] == "RunsAsRoot"]
    etcd.expect("warned", warnings == ["Warning"], f"RunsAsRoot Events: {warnings}")
