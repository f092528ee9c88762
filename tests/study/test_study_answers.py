import random
from math import inf

import pytest

from stress.report.stats import interval_of_difference
from stress.study.answers import answers
from stress.study.chart import chart
from stress.study.contrast import contrast, interval
from stress.study.design import Design
from stress.study.figures import DESCRIPTIONS
from stress.study.plan import plan
from stress.study.readings import FOOTPRINT_ARMS, Reading
from stress.study.results import tabulate
from stress.targets.loading import load_target

REFERENCE = load_target("reference")
REQUEST, CONTROL = "Which CPU request?", "Do two identical arms differ (A/A control)?"
FIT, POOL = "How many clusters can grow to 7?", "Which pool size?"
CAPACITY, PROFILE = "How much load can 3 members take?", "Which profile?"
TWO_REQUESTS = Design(parts=("request",), requests_m=(0, 50))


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
    found = [verdicts(TWO_REQUESTS, noise(random.Random(seed))) for seed in range(200)]
    assert sum(each[REQUEST].startswith("Request") for each in found) <= 10
    assert sum(each[CONTROL].startswith("Yes") for each in found) <= 16


def test_starvation_is_found_in_three_trials_and_the_least_request_that_cures_it_is_chosen():
    design = Design(parts=("request",), requests_m=(0, 10, 50))
    for seed in range(100):
        figures_of = beside_a_hog(random.Random(seed), lambda trial: not trial.request_m)
        assert verdicts(TWO_REQUESTS, figures_of)[REQUEST].startswith("Request 50m")
        figures_of = beside_a_hog(random.Random(seed), lambda trial: trial.request_m < 50)
        assert verdicts(design, figures_of)[REQUEST].startswith("Request 50m")
    level = verdicts(design, lambda trial: {"hog_writes": 20 if trial.request_m else 0})
    assert level[REQUEST].startswith("Request 10m")


def test_a_request_is_justified_against_the_largest_that_it_beats():
    design = Design(parts=("request",), requests_m=(0, 50, 150))
    found = verdicts(design, lambda trial: {"hog_writes": trial.request_m})
    assert found[REQUEST].startswith("Request 150m: on a busy node it does better than 50m.")


def test_a_request_that_does_worse_is_not_recommended():
    figures_of = beside_a_hog(random.Random(1), lambda trial: trial.request_m)
    assert "one did worse" in verdicts(TWO_REQUESTS, figures_of)[REQUEST]


def test_the_control_owns_up_to_a_difference():
    figures_of = beside_a_hog(random.Random(1), lambda trial: trial.arm == "50m again")
    assert verdicts(Design(parts=("request",)), figures_of)[CONTROL].startswith("Yes, in")


@pytest.mark.parametrize("seed", range(10))
def test_fewer_than_three_measurements_tell_nothing(seed):
    found = verdicts(Design(repeats=2, burst_repeats=2), noise(random.Random(seed)))
    del found[FIT], found[CAPACITY]
    assert len(found) == 7
    assert all("Too few to tell" in verdict for verdict in found.values())


def test_no_measurements_give_no_recommendation():
    found = verdicts(Design(), lambda trial: {})
    assert found.pop(FIT) == found.pop(CAPACITY) == "Not measured."
    assert all("Too few to tell" in verdict for verdict in found.values())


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
    design = Design(parts=("burst",), clusters=(1, 4))
    assert "--clusters 2,3." in verdicts(design, lambda _: {"sound": 1})[FIT]


def test_a_chart_marks_what_never_finished_and_keeps_names_as_text():
    figures_of = beside_a_hog(random.Random(1), lambda trial: True)
    tables = tables_of(TWO_REQUESTS, figures_of)
    svg = chart(tables, DESCRIPTIONS["request"].figure("hog_p99"), "<b>machine</b>")
    assert svg.count('class="unfinished"') == 9
    assert "&lt;b&gt;machine" in svg


def profiles(**by_figure):
    """Each is the value of `default`, and that of `slow`."""
    (table,) = tables_of(Design(parts=("profile",)), lambda trial: {})
    for key, values in by_figure.items():
        for arm, value in zip(table.arms, values, strict=True):
            arm.samples[key] = [value * 0.99, value, value * 1.01]
    return answers([table])[0].verdict


def test_a_profile_is_chosen_by_what_clients_get_and_its_cost_is_told():
    verdict = profiles(failover=(1257, 3599), disk_p50=(5.7, 2415), disk_elections=(1, 0))
    assert verdict == (
        "Use default, which fails over sooner and writes faster on a slow disk. "
        "In return it holds more elections on a slow disk."
    )
    assert profiles(failover=(1257, 3599), disk_p50=(2415, 5.7)).startswith("No advice")


def test_a_request_is_not_advised_if_its_figures_disagree():
    def figures_of(trial):
        return {"hog_writes": 20 + trial.request_m, "hog_p99": 30 + 20 * trial.request_m}

    assert verdicts(TWO_REQUESTS, figures_of)[REQUEST].startswith("No advice")


@pytest.mark.parametrize(
    ("a", "b", "outcome"),
    [
        ([8.9, 7.0, 3000], [2738, 2500, 2900], "too few to tell"),
        ([100, 30, 300], [90, 35, 280], "too few to tell"),
        ([inf, inf, inf], [inf, inf, inf], "too few to tell"),
        ([4000, 4500, inf], [4200, inf, inf], "too few to tell"),
        ([100, 95, 105], [99, 104, 96], "within the noise"),
        ([3, 9, 5], [4, 8, 11], "within the noise"),  # by less than anyone would act on
    ],
)
def test_only_an_interval_that_rules_out_a_large_difference_is_noise(a, b, outcome):
    figure = DESCRIPTIONS["request"].figure("hog_p99")
    assert contrast([figure], {"hog_p99": a}, {"hog_p99": b}) == {"hog_p99": outcome}


def test_an_interval_holds_the_true_difference_19_times_in_20():
    chance = random.Random(1)
    pairs = ([[chance.gauss(mean, 2) for _ in range(3)] for mean in (0, 5)] for _ in range(1000))
    held = sum(low <= 5 <= high for low, high in (interval_of_difference(*p) for p in pairs))
    assert 930 <= held <= 970
    writes, p99 = (DESCRIPTIONS["request"].figure(key) for key in ("hog_writes", "hog_p99"))
    assert interval(writes, [1, 2, 3], [11, 12, 13]) == "+7.73 to +12.3"
    assert interval(p99, [999] * 3, [2999] * 3) == "3 to 3 times"
    assert interval(p99, [1, 2, inf], [1, 2, 3]) == ""
