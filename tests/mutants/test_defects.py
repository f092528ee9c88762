"""Each patch changes what the operator does, in the way that its check looks for."""

import asyncio
import re
import subprocess
import sys
from dataclasses import replace
from unittest.mock import AsyncMock, Mock, patch

import pytest

from stress.checks.judge import STANDING_CHECKS
from stress.operator import manifests, obstacles, status, steps
from stress.operator.act import Actor
from stress.operator.names import SAFE_TO_EVICT
from stress.operator.plan import plan
from stress.operator.reconcile import Reconciler
from tests.mutants import defective_operator, image, mistakes
from tests.mutants.defects import DEFECTS, Defect
from tests.mutants.runs import ROOT
from tests.operator.day_two_model import DayTwoWorld
from tests.operator.fakes import FakeKube
from tests.operator.model import CLUSTER, settled


def removes_the_leader(world):
    world.leader = world.ids["c-2"]
    world.edit(size=2)
    world.run(10)
    return not world.taken(steps.MoveLeader) and "c-2" not in world.ids


def adds_a_voter(world):
    etcd = AsyncMock()
    actor = Actor(AsyncMock(), Mock(to=lambda *_: etcd), world.observe())
    asyncio.run(actor.perform(steps.AddLearner("c-3")))
    return not etcd.add_member.call_args.kwargs["learner"]


def keeps_a_claim(world):
    world.edit(size=2)
    return len(world.settle().claims) == 3


def keeps_a_pod(world):
    world.edit(size=2)  # the model's removal is one that the operator crashes after
    return len(world.settle().processes) == 3


def stops_a_second_member(world):
    world.hold("c-0")
    world.edit(options=["--snapshot-count=5000"])
    world.run(20)
    return "c-1" in {step.pod.name for step in world.taken(steps.RestartPod)}


def budgets_five_as_three(world):
    world.edit(size=5)
    return world.settle().budget == 2


def lowers_the_budget_for_members_that_are_down(world):
    world.edit(size=5)
    world.settle()
    world.hold("c-0")
    world.hold("c-1")
    world.run(5)
    return world.budget == 2


def founds_again_on_an_empty_directory(world):
    def data_dir():
        return [f for f in manifests.etcd_flags(world.observe(), "c-0") if "data-dir" in f]

    world.edit(size=1)
    world.settle()
    before = data_dir()
    world.edit(options=["--snapshot-count=5000"])
    world.settle()
    return data_dir() != before and world.roster.to_data(CLUSTER)["c-0.state"] == "new"


def calls_a_down_member_healthy(world):
    world.hold("c-0")
    world.run(5)
    return all(member["isHealthy"] for member in world.status["members"])


def removes_a_late_learner(world):
    world.held.add("c-3")
    world.edit(size=4)
    world.run(10)
    return any(step.member.learner for step in world.taken(steps.Remove))


def replaces_a_member_that_has_its_data(world):
    before = world.ids
    world.delete_pod("c-0")
    return world.settle().ids != before


def requests_no_cpu(world):
    (container,) = manifests.pod(world.observe(), "c-0")["spec"]["containers"]
    return not container["resources"]


def restarts_survivors(world):
    world.settle().history.clear()
    world.edit(size=2)
    return bool(world.settle().taken(steps.RestartPod))


def stops_a_silent_voter(world):
    down, quiet = (name for name, member in world.ids.items() if member != world.leader)
    world.hold(down)
    world.hide(quiet)
    world.edit(options=["--snapshot-count=5000"])
    world.run(20)
    return quiet in {step.pod.name for step in world.taken(steps.RestartPod)}


def keeps_a_corrupt_member(world):
    world.damage("c-0")
    return not world.run(40)


def is_silent_on_an_alarm(world):
    seen = world.observe()
    answers = {name: replace(each, alarms=("NOSPACE",)) for name, each in seen.answers.items()}
    return not status.degraded(replace(seen, answers=answers))[0]


def is_silent_on_a_failing_step(world):
    met, step = obstacles.Obstacles(), steps.AddLearner("c-3")
    met.met(step, "user name is empty")
    with patch.object(obstacles, "TELL_AFTER_S", 0):
        return not met.in_words([step])


def offers_learners(world):
    return manifests.client_service(CLUSTER)["spec"]["selector"] == CLUSTER.labels


def leads_nowhere(world):
    labels = world.processes["c-0"].pod.labels
    return not manifests.client_service(CLUSTER)["spec"]["selector"].items() <= labels.items()


def restore_command():
    world = DayTwoWorld(1, restore={"claimName": "backups", "file": "a.db"}).rest()
    return " ".join(word for command in world.commands for word in command)


def bundles_of_a_new_ca(_):
    world = DayTwoWorld(1, tls={"rotation": {"overlap": "0"}}).rest()
    world._check_trust = lambda: None
    world.edit(tls={"rotation": {"overlap": "0", "ca": "1"}})
    world.run(60)
    return len(world.taken(steps.WriteBundle)) - 1


def budget_in_a_window(rounds):
    world = DayTwoWorld(1, snapshots={"claimName": "backups", "timeout": "20s"}).rest()
    world.task_ends_as = "Running"
    world.edit(annotations={SAFE_TO_EVICT: "true"})
    for _ in range(rounds):
        world.run(1)
    return world.budget


def must_serve_to_live(world):
    (etcd,) = manifests.pod(world.observe(), "c-0")["spec"]["containers"]
    return etcd["livenessProbe"]["httpGet"]["path"] == "/readyz"


def steps_for_a_pod(world, **state):
    seen = world.observe()
    answers = {name: answer for name, answer in seen.answers.items() if name != "c-0"}
    pod = replace(seen.pods["c-0"], ready=False, **state)
    return plan(replace(seen, answers=answers, pods=seen.pods | {"c-0": pod})).steps


def is_available_with_no_member(world):
    return status.available(replace(world.observe(), members=None, answers={}))[0]


def prunes_by_the_cache(_):
    async def deleted():
        kube, world = FakeKube(), settled(1)
        roster = manifests.roster_map(CLUSTER, world.roster)
        cached = Mock(roster=roster, resource={"spec": {"size": 1}})
        kube.put(
            "persistentvolumeclaims", {"metadata": {"name": "c-1-a", "labels": CLUSTER.labels}}
        )
        reconciler = Reconciler(kube, Mock(read=lambda key: cached), AsyncMock(), None)
        reconciler._look = AsyncMock(return_value=None)
        await reconciler.reconcile(("ns", "c"))
        return kube.writes

    return bool(asyncio.run(deleted()))


SYMPTOMS = {
    "service-leads-nowhere": leads_nowhere,
    "revision-goes-back": lambda _: "--bump-revision" not in restore_command(),
    "restore-starts-empty": lambda _: not restore_command(),
    "old-ca-kept": lambda world: bundles_of_a_new_ca(world) == 2,
    "ca-swapped-at-once": lambda world: bundles_of_a_new_ca(world) == 1,
    "careless-liveness-probe": must_serve_to_live,
    "evicted-before-snapshot": lambda _: budget_in_a_window(10) == 0,
    "snapshot-blocks-for-ever": lambda _: budget_in_a_window(40) == 1,
    "ended-pod-kept": lambda world: not steps_for_a_pod(world, running=False, finished=True),
    "available-with-no-member": is_available_with_no_member,
    "upgrade-restarts-members": lambda world: len(manifests.revision(world.observe())) != 12,
    "claims-pruned-by-the-cache": prunes_by_the_cache,
    "unready-pod-forced": lambda world: bool(steps_for_a_pod(world)),
    "no-leader-transfer": removes_the_leader,
    "voters-added-directly": adds_a_voter,
    "volume-kept": keeps_a_claim,
    "no-recovery-after-crash": keeps_a_pod,
    "rollout-without-slack": stops_a_second_member,
    "budget-keeps-old-size": budgets_five_as_three,
    "budget-refills": lowers_the_budget_for_members_that_are_down,
    "data-wiped": founds_again_on_an_empty_directory,
    "status-lies": calls_a_down_member_healthy,
    "late-learner-removed": removes_a_late_learner,
    "member-removed-with-pod": replaces_a_member_that_has_its_data,
    "cpu-request-dropped": requests_no_cpu,
    "resize-restarts-members": restarts_survivors,
    "silent-voter-stopped": stops_a_silent_voter,
    "corrupt-member-kept": keeps_a_corrupt_member,
    "alarm-unreported": is_silent_on_an_alarm,
    "failure-unexplained": is_silent_on_a_failing_step,
    "learner-offered": offers_learners,
}


@pytest.mark.parametrize("name", DEFECTS)
def test_the_symptom_shows_with_the_defect_and_not_without(monkeypatch, name):
    monkeypatch.setattr("tests.operator.model.World.check", lambda self, step: None)
    assert not SYMPTOMS[name](settled(3))
    DEFECTS[name].apply(monkeypatch.setattr)
    world = settled(3)  # a defect that broke bring-up would be caught for the wrong reason
    monkeypatch.setattr(mistakes, "ORPHAN_AFTER_S", 0)
    assert SYMPTOMS[name](world)


@pytest.mark.parametrize("defect", DEFECTS.values(), ids=DEFECTS)
def test_the_scenario_and_its_checks_exist_and_are_documented(defect):
    file, _, function = defect.scenario.partition("::")
    source = re.search(rf"^def {function}\(.*?(?=^\S|\Z)", (ROOT / file).read_text(), re.M | re.S)
    assert source
    assert defect.checks
    for check in defect.checks:
        is_of_a_verb = check == "rotated" and "rotate_certificates" in source[0]
        assert (
            check in STANDING_CHECKS
            or is_of_a_verb
            or re.search(rf'(expect|eventually)\("{check}"', source[0])
        )
    catalogue = (ROOT / "tests/mutants/defects.py").read_text()
    assert re.search(rf'# .+\n +Defect\(\s*"{defect.name}"', catalogue), "describe it in a comment"


def test_a_patch_of_a_rule_that_is_gone_is_refused():
    with pytest.raises(AttributeError, match="renamed"):
        Defect("stale", "", (), ((manifests, "renamed", None),)).apply()


def test_the_last_defect_wins_and_the_other_arguments_reach_the_operator(monkeypatch):
    applied, operator_main = [], Mock(return_value=7)
    monkeypatch.setattr(Defect, "apply", lambda defect: applied.append(defect.name))
    monkeypatch.setattr(defective_operator.operator, "main", operator_main)
    argv = ["--defect=volume-kept", "--debounce=1s", "--defect=status-lies", "--leader-elect"]
    assert defective_operator.main(argv) == 7
    assert applied == ["status-lies"]
    operator_main.assert_called_once_with(["--debounce=1s", "--leader-elect"])


@pytest.mark.parametrize(("args", "code"), [(["--help"], 0), ([], 2), (["--defect=none"], 2)])
def test_the_image_has_all_that_its_entry_point_imports(tmp_path, args, code):
    for path, file in image.SOURCES.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(file.read_bytes())
    command = [sys.executable, "-m", image.ENTRY_POINT, *args]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == code
    assert "--defect" in done.stdout + done.stderr
