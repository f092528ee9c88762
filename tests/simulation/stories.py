"""Random scenarios of edits and survivable faults, for each way that an operator may work."""

from itertools import product
from random import Random

from stress.record.events import Strategy
from tests.simulation.harness import Harness
from tests.simulation.planner import Habits

DEAD_AFTER_S = 12.0
FAULT_KINDS = ["kill", "wipe", "delete_pod", "evict", "hold_down", "pause"]
STRATEGIES = {
    rollout + "+finishes" * finishes + "+dead" * dead: Strategy(
        rollout=rollout,
        finishes_edits=finishes,
        replaces_dead_after_s=DEAD_AFTER_S if dead else None,
    )
    for rollout, finishes, dead in product(["restart", "replace", "surge"], *[[False, True]] * 2)
}


def prepare(strategy, seed, *, sizes=(1, 2, 3, 3, 3, 4, 5), volumes=None):
    random = Random(f"{strategy} {seed}")
    habits = Habits(STRATEGIES[strategy])
    if random.random() < 0.6:
        habits.leaver = random.choice(["highest", "newest", "any"])
        habits.keeps_names = random.random() < 0.5
    volumes = random.random() < 0.6 if volumes is None else volumes
    return Harness(random.random(), habits, random.choice(sizes), volumes)


def correct_work(strategy, seed):
    harness = prepare(strategy, seed)
    return harness.play(lambda harness: wander(harness, harness.random.randint(2, 5)))


def wander(harness, moves):
    random = harness.random
    for _ in range(moves):
        random.choice([resize, resize, roll_out, disturb, disturb, disturb, transfer])(harness)
        if random.random() < 0.4:
            harness.settle()
        harness.sleep(random.uniform(0, random.choice([1, 8])))


def resize(harness):
    harness.scale(harness.random.choice([n for n in range(1, 6) if n != harness.goal.size]))


def roll_out(harness):
    harness.random.choice([harness.upgrade, harness.set_options])()


def transfer(harness):
    if harness.world.leader and (followers := harness.world.followers()):
        harness.move_leader(harness.random.choice(followers))


def disturb(harness):
    random, world = harness.random, harness.world
    kind = random.choice(FAULT_KINDS)
    victims = [
        member.name
        for member in world.members.values()
        if world.answers(member)
        and member.name in harness.view.pods
        and harness.can_survive(kind, member.name)
    ]
    if victims and (heal := harness.inject(kind, random.choice(victims))):
        if random.random() < 0.3:
            harness.sleep(random.uniform(0, 4))
            random.choice([resize, roll_out])(harness)
        harness.sleep(random.uniform(2, random.choice([8, 2 * DEAD_AFTER_S])))
        heal()
