"""Random edits, faults, stale views and crashes: no harm on the way, and convergence after."""

from dataclasses import replace
from itertools import count, permutations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stress.operator.observation import Observation
from stress.operator.plan import plan
from stress.operator.reconcile import may_trust_cache
from stress.operator.rules import budget, leadership, membership, rollout
from tests.operator.model import BROKEN_OPTION, STORAGE_KINDS, World, settled

sizes = st.one_of(st.integers(1, 5), st.integers(1, 15))
names = st.integers(0, 4).map("c-{}".format)
outages = st.tuples(st.sampled_from(["stop", "hold", "release"]), names)
disturbances = st.one_of(
    outages,
    st.tuples(st.sampled_from(["hide", "silent", "unready"]), names),
    st.tuples(st.sampled_from(["delete_pod", "wipe", "damage", "delete_claim"]), names),
    st.tuples(st.just("size"), sizes),
    st.tuples(st.just("version"), st.sampled_from(["v3.5.26", "v3.5.30", "v3.6.1", "latest"])),
    st.tuples(st.just("options"), st.sampled_from([[], ["--log-level=warn"], [BROKEN_OPTION]])),
    st.tuples(st.just("tuning"), st.sampled_from(["default", "slow", "junk", None])),
    st.tuples(st.just("lose"), st.sampled_from(["roster", "service", "budget"])),
)
# After each disturbance the operator takes a few turns, and crashes part-way through each.
turns = st.tuples(st.booleans(), st.integers(0, 255), st.none() | outages)
stories = st.lists(st.tuples(disturbances, st.lists(turns, max_size=8)), min_size=3, max_size=10)


def disturb(world, what, value):
    match what:
        case "size" | "version" | "options":
            world.edit(**{what: value})
        case "tuning":
            world.tuning = value
        case "lose":
            setattr(world, value, False if value == "service" else None)
        case "release":
            for troubled in (world.held, world.silent, world.unready):
                troubled.discard(value)
        case "silent" | "unready":
            getattr(world, what).add(value)
        case "stop" | "hold" | "hide":
            getattr(world, what)(value)
        case _:  # no operator can survive the loss of most copies of the data
            harmless = what == "delete_pod" and not any(
                claim.terminating for claim in world.claims.values()
            )
            if (harmless and world.spec.storage) or world.can_spare_data_of(value):
                getattr(world, what)(value)


def take_turn(world, stale, kubelet_runs, lost_steps, outage):
    if kubelet_runs:
        world.tick()
    seen = world.observe()
    answers = {name: answer for name, answer in seen.answers.items() if name in stale.pods}
    cached = plan(replace(stale, answers=answers, members=seen.members))
    if cached.steps and may_trust_cache(cached, world.last_plan):
        seen, world.last_plan = stale, cached
    else:
        world.last_plan = plan(seen)
    planned = world.last_plan.steps
    for step in planned:
        world.check(step)
    if outage:
        disturb(world, *outage)  # between the look and the act
    for index, step in enumerate(planned):
        if len(planned) == 1 or not lost_steps >> index & 1:
            world.apply(seen, step)


def follow_the_advice(world):
    """Damage that shows in the first member of a rollout looks like a bad update."""
    assert "keeps failing: undo the edit" in plan(world.observe()).change.message
    for name, process in world.processes.items():
        if process.disk in world.corrupt:
            world.delete_claim(name)
            world.delete_pod(name)


@settings(
    max_examples=200,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    size=sizes,
    volumes=st.booleans(),
    storage_kind=st.sampled_from(STORAGE_KINDS),
    began_as_root=st.booleans(),
    head_start=st.integers(0, 8),
    story=stories,
)
def test_the_planner_does_no_harm_and_converges(
    size, volumes, storage_kind, began_as_root, head_start, story
):
    world = World(size, volumes=volumes, storage_kind=storage_kind, all_root=began_as_root)
    world.run(head_start)
    world.all_root = False
    for disturbance, operator_turns in story:
        stale = world.observe()
        if disturbance != ("lose", "roster") or world.status.get("clusterID"):
            disturb(world, *disturbance)
        for turn in operator_turns:
            take_turn(world, stale, *turn)

    for troubled in (world.held, world.silent, world.unready):
        troubled.clear()
    world.edit(options=[], version="v3.6.1")
    if world.corrupt and not world.run(400):
        follow_the_advice(world)
    world.settle().assert_converged()


CHANGES = [
    ("tuning", "default"),
    ("options", ["--log-level=warn"]),
    ("delete_claim", "c-0"),
    *(("size", size) for size in (1, 2, 4)),
]


@pytest.mark.parametrize("volumes", [True, False])
@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_two_rules_undo_each_other_wherever_one_change_meets_another(size, volumes):
    """Random stories seldom end on the one turn where two rules both apply."""
    for first, second in permutations(CHANGES, 2):
        for turns_between in count():
            world = settled(size, volumes=volumes, tuning="slow")
            disturb(world, *first)
            was_over = world.run(turns_between)
            disturb(world, *second)
            world.settle().assert_converged()
            if was_over:
                break


@pytest.mark.parametrize(
    ("module", "rule", "mistake", "complaint"),
    [
        (leadership, "after_handover", lambda seen, leaving, step: step, "removed the leader"),
        (membership, "quorum_survives_removal", lambda seen, leaving: True, "lost quorum"),
        (rollout, "may_stop_a_voter", lambda seen: True, "stopped a second member"),
        (budget, "raise_budget", lambda seen, step: None, "budget too low"),
    ],
)
def test_the_model_catches_a_broken_rule(monkeypatch, module, rule, mistake, complaint):
    def story():
        world.edit(size=3)
        world.settle()
        world.edit(version="v3.5.30")
        world.settle()
        world.hold("c-0")
        world.edit(size=2)
        world.settle()

    world = settled(5)
    monkeypatch.setattr(module, rule, mistake)
    with pytest.raises(AssertionError, match=complaint):
        story()


def test_the_model_catches_founders_that_start_before_their_budget(monkeypatch):
    monkeypatch.setattr(budget, "comes_first", lambda seen, step: False)
    with pytest.raises(AssertionError, match="founded with no budget"):
        settled(3)


def test_the_model_catches_a_rollout_that_takes_silence_for_death(monkeypatch):
    world = settled(3)
    down, quiet = (name for name, member in world.ids.items() if member != world.leader)
    world.hold(down)
    world.hide(quiet)
    world.edit(options=["--log-level=warn"])
    monkeypatch.setattr(Observation, "can_spare", lambda seen, member: True)
    with pytest.raises(AssertionError, match="a voter that quorum needs"):
        world.run(20)
