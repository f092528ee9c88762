"""Members run as a user other than root wherever their storage allows it."""

from dataclasses import replace

import pytest

from stress.operator import manifests, steps
from stress.operator.observe import parse_pod
from stress.operator.plan import plan
from tests.operator.model import HONOURS_FS_GROUP, OPEN_TO_ALL, ROOT_ONLY, STORAGE_KINDS, settled

LOST = "failed to recover v3 backend from snapshot"
sizes = pytest.mark.parametrize("size", [1, 2, 3])


def roll_out(world):
    world.edit(options=["--log-level=warn"])


def delete_every_pod(world):
    for name in world.ids:
        world.delete_pod(name)


def delete_every_pod_and_the_roster(world):
    delete_every_pod(world)
    world.roster = None


@pytest.mark.parametrize("volumes", [True, False])
def test_a_pod_meets_the_restricted_level(volumes):
    spec = manifests.pod(settled(1, volumes=volumes).observe(), "c-0")["spec"]
    security, (container,) = spec["securityContext"], spec["containers"]
    assert security["runAsNonRoot"]
    assert security["runAsUser"] == security["runAsGroup"] == security["fsGroup"] > 0
    assert security["fsGroupChangePolicy"] == "Always"
    assert security["seccompProfile"] == {"type": "RuntimeDefault"}
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
    }


@pytest.mark.parametrize(
    ("last_words", "denied", "unusable"),
    [
        ('"error":"open /var/lib/etcd/data: permission denied"', True, False),
        ("cannot access data directory: mkdir /var/lib/etcd/data: permission denied", True, False),
        ("open /var/lib/etcd/data/member/.touch: permission denied", True, False),
        (f"{LOST}: open /var/lib/etcd/data/member/snap: permission denied", True, False),
        (f'"key":"/a","error":"auth: permission denied"\n{LOST}', False, True),
        ("open /var/lib/etcd/data/.touch: no space left on device", False, False),
    ],
)
def test_a_denied_file_is_never_taken_for_lost_data(last_words, denied, unusable):
    def parsed(state):
        etcd = {"name": "etcd", "state": state, "lastState": exited}
        pod = parse_pod(raw | {"status": {"containerStatuses": [etcd]}})
        return pod.access_denied, pod.data_unusable

    exited = {"terminated": {"message": last_words}}
    raw = manifests.pod(settled(1).observe(), "c-0")
    raw["metadata"]["uid"] = "uid"
    assert parsed(exited) == parsed({"waiting": {}}) == (denied, unusable)
    assert parsed({"running": {}}) == (False, False)


@pytest.mark.parametrize("volumes", [True, False])
def test_upgrading_the_operator_restarts_no_member(volumes):
    seen = settled(3, volumes=volumes, all_root=True).observe()
    assert all(pod.as_root for pod in seen.pods.values())
    assert manifests.revision(seen) == "c5d988e873ea"  # what the release that ran as root wrote
    assert plan(seen).settled


@sizes
@pytest.mark.parametrize("kind", STORAGE_KINDS)
@pytest.mark.parametrize("renew", [roll_out, delete_every_pod, delete_every_pod_and_the_roster])
def test_data_that_root_wrote_is_kept_on_any_storage(size, kind, renew):
    world = settled(size, storage_kind=kind, all_root=True)
    ids, disks = world.ids, dict(world.disks)
    renew(world)
    world.settle().assert_converged()
    assert (world.ids, world.disks) == (ids, disks)
    assert world.root_members == (set() if kind == HONOURS_FS_GROUP else set(ids))


@sizes
@pytest.mark.parametrize("kind", STORAGE_KINDS)
def test_founders_and_learners_are_root_only_where_they_must_be(size, kind):
    world = settled(size, storage_kind=kind)
    world.edit(size=size + 2)
    world.settle().assert_converged()
    assert not world.taken(steps.Remove)
    assert world.root_members == (set(world.ids) if kind == ROOT_ONLY else set())


@sizes
def test_deleting_a_marked_claim_takes_its_member_off_root(size):
    world = settled(size, storage_kind=ROOT_ONLY)
    world.storage_kind = OPEN_TO_ALL
    world.delete_claim("c-0")
    world.settle().assert_converged()
    assert len(world.root_members) == size - 1


def test_a_marked_claim_costs_no_second_failed_start():
    world = settled(3, storage_kind=ROOT_ONLY)
    world.delete_pod("c-0")
    world.settle()
    assert world.history == [steps.CreatePod("c-0", with_claim=False)]


def test_a_pod_that_is_denied_even_as_root_is_not_made_again_and_again():
    world = settled(3, storage_kind=ROOT_ONLY)
    world.hold("c-0")
    world.processes["c-0"].access_denied = True
    world.run(5)
    assert not world.history


def test_a_member_with_no_claim_or_a_deleted_one_keeps_its_pod():
    for volumes in (True, False):
        world = settled(1, volumes=volumes)
        world.delete_claim("c-0")
        world.claims = {name: replace(c, needs_root=True) for name, c in world.claims.items()}
        world.hold("c-0")
        world.processes["c-0"].access_denied = True
        world.run(5)
        assert not world.history


def test_the_last_copy_of_the_data_is_kept_running_after_quorum_is_lost():
    world = settled(3, storage_kind=OPEN_TO_ALL, all_root=True)
    world.wipe("c-1")
    world.wipe("c-2")
    world.delete_pod("c-0")
    for _ in range(8):
        world.run(1)
    assert world.is_up(world.members[world.ids["c-0"]])
