"""Snapshots, the maintenance window and restores, in the planner."""

import json

import pytest

from stress.operator import manifests, steps
from stress.operator.names import SAFE_TO_EVICT
from stress.operator.roster import Roster
from tests.operator.day_two_model import RESTORED_ID, DayTwoWorld
from tests.operator.model import CLUSTER, settled

SNAPSHOTS = {"claimName": "backups", "timeout": "20s"}
RESTORE = {"claimName": "backups", "file": "a.db"}


def lone():
    return DayTwoWorld(1, snapshots=SNAPSHOTS).rest()


def is_let_go(world):
    marked = world.processes["c-0"].pod.annotations[SAFE_TO_EVICT] == "true"
    return marked or world.budget == 0


def phases(world):
    return [each["phase"] for each in world.status.get("snapshots", ())]


def test_each_new_request_takes_one_snapshot_from_the_leader():
    world = DayTwoWorld(3).rest()
    for number in range(7):
        world.edit(snapshots=SNAPSHOTS | {"request": f"n{number}"})
        world.rest()
    assert (phases(world), len(world.commands), world.tasks) == (["Complete"] * 5, 7, {})
    leader = world.members[world.leader].name
    assert world.commands[-1][1:] == [
        *(f"--endpoints=http://{leader}.c.ns.svc:2379", "snapshot", "save"),
        "/snapshots/c-n6-0123abcd.db",
    ]
    assert not world.taken(steps.RestartPod)


@pytest.mark.parametrize(
    ("ends_as", "phase", "words"),
    [
        ("Succeeded", "Complete", ".db"),
        ("Failed", "Failed", "last words"),
        ("Running", "Failed", "20 s"),
    ],
)
def test_a_lone_member_is_let_go_only_once_the_status_tells_of_its_snapshot(ends_as, phase, words):
    world = lone()
    world.task_ends_as = ends_as
    for window in (1, 2):
        assert not is_let_go(world)
        world.edit(annotations={SAFE_TO_EVICT: "true"})
        for _ in range(40):
            world.run(1)
            assert not is_let_go(world) or phases(world) == [phase] * window
        assert (world.budget, world.processes["c-0"].pod.annotations[SAFE_TO_EVICT]) == (0, "true")
        assert world.condition("SnapshotTaken") == (str(phase == "Complete"), phase)
        assert words in str(world.status["conditions"])
        assert len(world.commands) == window
        world.edit(annotations={})
        world.rest()


def test_a_larger_cluster_has_no_window():
    world = DayTwoWorld(3, snapshots=SNAPSHOTS, annotations={SAFE_TO_EVICT: "true"}).rest()
    assert (world.commands, world.budget) == ([], 2)


def test_a_cluster_grows_from_one_restored_member_and_is_restored_only_once():
    world = DayTwoWorld(3, restore=RESTORE).rest()
    world.assert_converged()
    assert (world.ids["c-0"], world.founders, world.tasks) == (RESTORED_ID, {}, {})
    world.roster = None
    world.edit(restore=RESTORE | {"file": "other.db"})
    world.rest().assert_converged()
    (command,) = world.commands
    assert command[-1] == "--mark-compacted"


def test_a_later_restore_starts_at_a_higher_revision():
    def bump(later_s):
        world = DayTwoWorld(1, restore=RESTORE)
        world.now = 1_800_000_000 + later_s
        return int(world.rest().commands[0][-2].removeprefix("--bump-revision="))

    assert bump(60) - bump(0) == 6_000_000


@pytest.mark.parametrize("cure", ["edit", "delete"])
def test_a_failed_restore_starts_no_member_and_is_tried_again_on_a_clean_volume(cure):
    world = DayTwoWorld(3, restore=RESTORE)
    world.task_ends_as = "Failed"
    assert not world.run(20)
    assert (world.processes, world.condition("Progressing")[1]) == ({}, "RestoreFailed")
    world.task_ends_as = "Succeeded"
    if cure == "edit":
        world.edit(restore=RESTORE | {"file": "b.db"})
    else:
        world.tasks.clear()
    world.rest().assert_converged()
    assert len(world.taken(steps.DeleteClaim)) == 1


def test_a_restore_needs_a_volume():
    world = DayTwoWorld(3, restore=RESTORE, storage=None).rest()
    assert (world.processes, world.condition("SpecAccepted")[1]) == ({}, "UnsupportedRestore")


def test_the_first_release_s_roster_and_pods_stay_as_they_are():
    """Both values are what the operator at commit e0a71ec made of this cluster."""
    world = settled(1)
    data = world.roster.to_data(CLUSTER)
    assert json.loads(data["roster.json"]).keys() == {"profile", "seats", "spec"}
    assert sorted(json.loads(data["roster.json"])["spec"]) == [
        *("annotations", "labels", "options", "registry", "scheduling", "size", "storage"),
        *("tls", "version"),
    ]
    assert Roster.from_data(CLUSTER, data) == world.roster
    assert manifests.revision(world.observe()) == "c5d988e873ea"
