import random
from math import inf

import pytest

from stress.study.answers import answers
from stress.study.chart import chart
from stress.study.design import Design
from stress.study.figures import DESCRIPTIONS
from stress.study.plan import plan
from stress.study.readings import FOOTPRINT_ARMS, Reading
from stress.study.results import tabulate
from stress.targets.loading import load_target

REFERENCE = load_target("reference")
REQUEST, CONTROL = "Which CPU request?", "Do two identical arms differ (A/A control)?"
FIT, POOL = "How many clusters can grow to 7?", "Which pool size?"


def tables_of(design, figures_of):
    trials = plan(design, [1], REFERENCE, 1)
    readings = [(trial, Reading()) for trial in trials]
    for trial, reading in readings:
        for arm in FOOTPRINT_ARMS if trial.part == "footprint" else trial.profiles or [trial.arm]:
            reading.add(arm, figures_of(trial))
    return tabulate(trials, readings)


def verdicts(design, figures_of):
    return {answer.question: answer.verdict for answer in answers(tables_of(design, figures_of))}


def noise(chance):
    def figures_of(trial):
        figures = DESCRIPTIONS[trial.part].figures
        return {figure.key: 100 * chance.lognormvariate(0, 0.4) for figure in figures}

    return figures_of


def beside_a_hog(chance, starves):
    def figures_of(trial):
        if starves(trial):
            return {"hog_writes": chance.uniform(0, 4), "hog_p99": inf}
        p99 = inf if chance.random() < 0.1 else chance.uniform(30, 450)
        return {"hog_writes": chance.uniform(16, 21), "hog_p99": p99}

    return figures_of


def test_noise_alone_seldom_gives_a_recommendation_or_trips_the_control():
    design = Design(parts=("request",))
    found = [verdicts(design, noise(random.Random(seed))) for seed in range(200)]
    assert sum(each[REQUEST].startswith("Request") for each in found) <= 10
    assert sum(each[CONTROL].startswith("Yes") for each in found) <= 16


def test_starvation_is_found_in_three_trials_and_the_least_request_that_cures_it_is_chosen():
    design = Design(parts=("request",), requests_m=(0, 10, 50))
    for seed in range(100):
        figures_of = beside_a_hog(random.Random(seed), lambda trial: not trial.request_m)
        assert verdicts(Design(parts=("request",)), figures_of)[REQUEST].startswith("Request 50m")
        figures_of = beside_a_hog(random.Random(seed), lambda trial: trial.request_m < 50)
        assert verdicts(design, figures_of)[REQUEST].startswith("Request 50m")
    level = verdicts(design, lambda trial: {"hog_writes": 20 if trial.request_m else 0})
    assert level[REQUEST].startswith("Request 10m")


def test_a_request_that_does_worse_is_not_recommended():
    figures_of = beside_a_hog(random.Random(1), lambda trial: trial.request_m)
    assert "one did worse" in verdicts(Design(parts=("request",)), figures_of)[REQUEST]


def test_the_control_owns_up_to_a_difference():
    figures_of = beside_a_hog(random.Random(1), lambda trial: trial.arm == "50m again")
    assert verdicts(Design(parts=("request",)), figures_of)[CONTROL].startswith("Yes, in")


@pytest.mark.parametrize("seed", range(10))
def test_fewer_than_three_measurements_tell_nothing(seed):
    found = verdicts(Design(repeats=2, burst_repeats=2), noise(random.Random(seed)))
    del found[FIT]
    assert len(found) == 6
    assert all(verdict.startswith("Too few to tell") for verdict in found.values())


def test_no_measurements_give_no_recommendation():
    found = verdicts(Design(), lambda trial: {})
    assert found.pop(FIT) == "Not measured."
    assert all(verdict.startswith("Too few to tell") for verdict in found.values())


@pytest.mark.parametrize(
    ("most", "verdict"),
    [(0, "Not 1"), (2, "2 stayed sound, and 3 at once did not."), (4, "At least 4")],
)
def test_clusters_fit_only_if_all_were_sound_in_every_trial(most, verdict):
    def figures_of(trial):
        return {"sound": trial.clusters - (trial.clusters > most and trial.round == 2)}

    design = Design(parts=("burst",), clusters=(1, 2, 3, 4), burst_repeats=3)
    assert verdicts(design, figures_of)[FIT].startswith(verdict)


@pytest.mark.parametrize(
    ("seconds", "verdict"), [(41, "Either"), (90, "Use a pool of 5"), (inf, "Use a pool of 5")]
)
def test_a_pool_is_chosen_only_beyond_the_noise(seconds, verdict):
    def figures_of(trial):
        return {"healthy_max": trial.round + (seconds if trial.pool == 1 else 40)}

    assert verdicts(Design(parts=("burst",), burst_repeats=3), figures_of)[POOL].startswith(verdict)


def test_arms_that_look_apart_but_are_unproven_are_not_called_noise():
    def figures_of(trial):
        return {"healthy_max": [50, 60, 200][trial.round - 1] if trial.pool == 1 else 40}

    found = verdicts(Design(parts=("burst",), burst_repeats=3), figures_of)
    assert found[POOL] == "Too few to tell. Run --only burst --burst-repeats 6."


def test_no_pool_is_fine_if_the_clusters_never_became_healthy():
    found = verdicts(Design(parts=("burst",)), lambda trial: {"healthy_max": inf, "sound": 0})
    assert found[POOL].startswith("Neither")


def test_a_faster_pool_that_costs_soundness_is_not_recommended():
    def figures_of(trial):
        return (
            {"healthy_max": 40, "sound": 1} if trial.pool == 5 else {"healthy_max": 90, "sound": 4}
        )

    assert verdicts(Design(parts=("burst",)), figures_of)[POOL].startswith("Use a pool of 1")


def test_an_open_limit_comes_with_the_counts_to_try():
    assert "--clusters 2,3." in verdicts(Design(parts=("burst",)), lambda _: {"sound": 1})[FIT]


def test_a_chart_marks_what_never_finished_and_keeps_names_as_text():
    figures_of = beside_a_hog(random.Random(1), lambda trial: True)
    tables = tables_of(Design(parts=("request",)), figures_of)
    svg = chart(tables, DESCRIPTIONS["request"].figure("hog_p99"), "<b>machine</b>")
    assert svg.count('class="unfinished"') == 9
    assert "&lt;b&gt;machine" in svg
