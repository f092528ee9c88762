import pytest

from stress.report import stats


@pytest.mark.parametrize(
    ("t", "freedom", "tails"),
    [(12.706, 1, 0.05), (9.925, 2, 0.01), (3.182, 3, 0.05), (8.610, 4, 0.001), (2.756, 29, 0.01)],
)
def test_students_tails_match_the_printed_tables(t, freedom, tails):
    assert stats.student_tails(t, freedom) == pytest.approx(tails, rel=0.002)


def test_a_shift_is_weighed_against_the_noise_of_both_samples():
    assert stats.t_test_p([1, 2, 3], [4, 5, 6]) == pytest.approx(0.02131, rel=0.001)


def test_single_values_and_equal_constants_show_nothing():
    assert stats.t_test_p([1], [100]) == 1
    assert stats.t_test_p([2, 2], [2, 2]) == 1
    assert stats.t_test_p([2, 2], [3, 3]) == 0


def test_a_series_is_never_quieter_than_its_family_but_may_be_noisier():
    family = stats.Noise(1.0, 200)
    assert stats.steadied(stats.Noise(0.01, 4), family) == stats.Noise(1.0, 12)
    assert stats.steadied(stats.Noise(9.0, 4), family).variance == 9.0
    assert stats.steadied(family, family) == family


def test_fishers_chance_is_that_of_the_lady_tasting_tea():
    assert stats.chance_of_more(0, 4, 4, 4) == pytest.approx(1 / 70)
    assert stats.chance_of_more(1, 4, 3, 4) == pytest.approx(17 / 70)
    assert stats.chance_of_more(0, 4, 0, 4) == 1


def test_holm_relaxes_after_each_discovery_and_stops_at_the_first_doubt():
    assert stats.holm([0.04, 0.01, 0.016, 0.03], 0.05) == [False, True, True, False]
