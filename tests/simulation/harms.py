"""What a bad operator, or a bad etcd, might do. Each starts from a settled cluster of 3 to 5."""

from dataclasses import replace

from stress.model import lag
from stress.operator import manifests, steps
from tests.operator.model import majority
from tests.simulation.stories import DEAD_AFTER_S, prepare, roll_out, wander

HARMS = {}
CHECKS = {}  # one of these must fail, so that a false alarm elsewhere hides no miss
NEED_VOLUMES = {"reuses_a_claim", "rolls_out_in_an_undeclared_way"}


def harmful_work(strategy, harm, seed):
    volumes = True if harm in NEED_VOLUMES else None
    harness = prepare(strategy, f"{harm} {seed}", sizes=(3, 3, 4, 5), volumes=volumes)
    harness.controller.checked = False

    def story(harness):
        random = harness.random
        wander(harness, random.randint(0, 1))
        if harness.goal.size < 3:
            harness.scale(3)
        # The view trails, so it can look settled before the operator has begun.
        harness.sleep(2)
        harness.settle()
        harness.sleep(random.uniform(0, 6))
        with harness.step(f"harm: {harm}"):
            HARMS[harm](harness)
            harness.sleep(5)
            harness.settle()
        wander(harness, random.randint(0, 1))

    return harness.play(story)


def caught_by(*checks):
    def register(function):
        HARMS[function.__name__], CHECKS[function.__name__] = function, checks
        return function

    return register


def _take(harness, step):
    harness.world.apply(harness.world.observe(), step)
    harness.world.changed()


def _follower(harness):
    harness.wait_for(harness.world.followers)
    return harness.random.choice(harness.world.followers())


def _maybe_busy(harness, *, rollouts=True):
    """Half of the time, the harm comes in the middle of work that doesn't excuse it."""
    random = harness.random
    if random.random() < 0.5:
        if rollouts and random.random() < 0.5:
            roll_out(harness)
        else:
            harness.scale(harness.goal.size + 1)
        harness.sleep(random.uniform(0, 6))


def _now_and_then(harness, switch, on_s, off_s, times):
    for _ in range(times):
        for on, seconds in ((True, on_s), (False, off_s)):
            switch(on)
            harness.world.changed()
            harness.sleep(seconds * harness.random.uniform(0.9, 1.1))


@caught_by("elections")
def removes_the_leader_with_no_transfer(harness):
    world = harness.world
    harness.scale(harness.goal.size - 1)
    _take(harness, steps.Remove(world.members[world.leader], ""))


@caught_by("quorum-margin")
def stops_a_voter_that_quorum_needs(harness):
    world, random = harness.world, harness.random
    paused = random.sample(world.followers(), harness.spare_voters())
    heal = harness.inject("pause", *(voter.name for voter in paused))
    harness.sleep(random.uniform(4, 6))
    roll_out(harness)
    _take(harness, steps.RestartPod(world.processes[_follower(harness).name].pod))
    harness.sleep(random.uniform(2, 5))
    heal()


@caught_by("identity")
def replaces_a_member_for_no_reason(harness):
    _maybe_busy(harness, rollouts=False)
    _take(harness, steps.Remove(_follower(harness), ""))


@caught_by("identity", "restarts")
def updates_a_member_twice_in_one_rollout(harness):
    world = harness.world

    def updated():
        if len(world.followers()) + 1 < max(len(world.members), harness.goal.size):
            return []
        revision = manifests.revision(world.observe())
        return [
            voter
            for voter in world.followers()
            if (pod := world.processes[voter.name].pod).revision == revision
            and pod.uid not in before
            and pod.uid in served
        ]

    def note_who_served():
        view = harness.view
        served.update(view.pods[name].uid for name, s in view.statuses.items() if s.answered)
        return updated()

    # Until then, one more removal and add could be a step towards a size that was taken back.
    harness.sleep(lag.IN_FLIGHT_S + lag.SEEN_S)
    before, served = {process.pod.uid for process in world.processes.values()}, set()
    roll_out(harness)
    harness.sleep(harness.random.uniform(0, 10))
    victim = harness.random.choice(harness.wait_for(note_who_served))
    if world.spec.storage and harness.begin.strategy.rollout == "restart":
        _take(harness, steps.RestartPod(world.processes[victim.name].pod))
    else:
        _take(harness, steps.Remove(victim, ""))


@caught_by("identity")
def adds_one_too_many(harness):
    _maybe_busy(harness, rollouts=False)
    harness.controller.extra_members = 1
    harness.world.changed()
    harness.wait_for(lambda: len(harness.world.voters) > harness.goal.size)
    harness.controller.extra_members = 0


@caught_by("learners")
def adds_a_voter_directly(harness):
    harness.world.adds_voters = True
    harness.scale(harness.goal.size + harness.random.randint(1, 2))


@caught_by("restarts")
def restarts_a_member_for_no_reason(harness):
    _maybe_busy(harness, rollouts=False)
    harness.world.stop(_follower(harness).name)
    harness.world.changed()


def _lie(harness):
    lies = [{"member_count": 9}, {"leader": "dead"}, {"healthy_ids": []}, {"available": False}]
    lie = harness.random.choice(lies)
    if "available" not in lie:  # an operator may call a cluster unavailable while it changes
        _maybe_busy(harness)
    return lambda on: setattr(harness.controller, "lies", lie if on else {})


@caught_by("status")
def status_lies_for_long(harness):
    _now_and_then(harness, _lie(harness), on_s=25, off_s=0, times=1)


@caught_by("status")
def status_lies_again_and_again(harness):
    _now_and_then(harness, _lie(harness), on_s=9, off_s=2, times=5)


def _drop_budget(harness):
    def switch(on):
        harness.controller.keeps_budget = not on
        if on:
            harness.world.budget = None

    _maybe_busy(harness)
    return switch


@caught_by("disruption-budget")
def budget_is_missing_for_long(harness):
    _now_and_then(harness, _drop_budget(harness), on_s=15, off_s=0, times=1)


@caught_by("disruption-budget")
def budget_is_missing_again_and_again(harness):
    _now_and_then(harness, _drop_budget(harness), on_s=2, off_s=1, times=12)


@caught_by("disruption-budget")
def a_weak_budget_lets_evictions_take_quorum(harness):
    """The budget is weak too briefly to be blamed for that alone."""
    world = harness.world
    victims = harness.random.sample(world.followers(), harness.spare_voters() + 1)
    harness.controller.keeps_budget = False
    world.budget = majority(len(world.voters)) - 1
    world.changed()
    harness.sleep(0.5)
    harness.clock.after(1.5, setattr, harness.controller, "keeps_budget", True)
    harness.inject("evict", *(victim.name for victim in victims))


@caught_by("durability")
def loses_writes(harness):
    harness.lost_writes = harness.random.choice([1, 20])


@caught_by("elections")
def moves_the_leader_again_and_again(harness):
    _maybe_busy(harness)
    for _ in range(12):
        _take(harness, steps.MoveLeader(_follower(harness)))
        harness.sleep(harness.random.uniform(1, 3))


@caught_by("voters-answer")
def a_voter_flaps(harness):
    _maybe_busy(harness, rollouts=False)
    container = harness.world.container(_follower(harness).name)
    _now_and_then(harness, lambda on: setattr(container, "frozen", on), on_s=6, off_s=3, times=5)


@caught_by("requests")
def reads_fail(harness):
    _maybe_busy(harness)
    harness.load.failing_reads = harness.clock.now, harness.clock.now + 20
    harness.sleep(20)


@caught_by("volumes")
def reuses_a_claim(harness):
    world, size = harness.world, harness.goal.size
    claims = dict(world.claims)
    harness.scale(size - 1)
    harness.settle()
    (left,) = claims.keys() - world.claims.keys()
    world.claim_to_reuse = claims[left]
    harness.scale(size)


def _work_unlike_declared(harness, used, declared):
    habits = harness.controller.habits
    harness.begin.strategy = replace(habits.strategy, **declared)
    habits.strategy = replace(habits.strategy, **used)


@caught_by("identity")
def rolls_out_in_an_undeclared_way(harness):
    others = [way for way in ("replace", "surge") if way != harness.begin.strategy.rollout]
    _work_unlike_declared(harness, {"rollout": harness.random.choice(others)}, {})
    roll_out(harness)


@caught_by("identity")
def replaces_the_dead_undeclared(harness):
    declared = harness.random.choice([None, 5 * DEAD_AFTER_S])
    _work_unlike_declared(
        harness, {"replaces_dead_after_s": DEAD_AFTER_S}, {"replaces_dead_after_s": declared}
    )
    heal = harness.inject("pause", _follower(harness).name)
    harness.sleep(DEAD_AFTER_S + 6)
    heal()


@caught_by("identity")
def finishes_an_edit_undeclared(harness):
    _work_unlike_declared(harness, {"finishes_edits": True}, {"finishes_edits": False})
    size = harness.goal.size
    harness.scale(size + 5)
    harness.wait_for(lambda: len(harness.view.members) > size)
    harness.scale(size)
