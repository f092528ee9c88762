import random

import pytest

from stress.pytest_run.gate import admits


@pytest.mark.parametrize("seed", range(50))
def test_any_order_of_arrivals_and_deaths_is_safe_and_wastes_no_turn(seed):
    rng = random.Random(seed)
    slots = rng.randint(1, 3)
    queue, running = {}, set()
    for arrival in range(200):
        if queue and rng.random() < 0.5:
            gone = rng.choice(list(queue))
            del queue[gone]
            running.discard(gone)
        else:
            queue[arrival] = rng.choice(["shared", "shared", "slot", "slot", "alone"])
        modes = list(queue.values())
        admitted = {n for i, n in enumerate(queue) if admits(modes[i], modes[:i], slots)}
        assert running <= admitted, "a turn was taken back"
        running = admitted

        in_flight = [queue[n] for n in running]
        assert in_flight.count("slot") <= slots
        assert "alone" not in in_flight or len(in_flight) == 1
        assert not queue or min(queue) in running, "the oldest must run, or it could starve"
        first_alone = min((n for n in queue if queue[n] == "alone"), default=arrival + 1)
        assert all(n <= first_alone for n in running)
        for n in set(queue) - running:
            if n < first_alone:
                assert (queue[n], in_flight.count("slot")) == ("slot", slots)


@pytest.mark.parametrize("seed", range(20))
def test_no_more_run_at_once_than_the_operator_has_workers(seed):
    rng = random.Random(seed)
    workers = rng.randint(1, 4)
    modes = rng.choices(["shared", "slot"], k=8)
    admitted = [admits(mode, modes[:i], 8, at_most=workers) for i, mode in enumerate(modes)]
    assert admitted == [True] * workers + [False] * (8 - workers)
