import math
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.cluster.kind import cpu_budget
from stress.errors import StressError
from stress.quantity import millicores

briefly = settings(max_examples=40, deadline=None, database=None)


def node_that_prints(text):
    return SimpleNamespace(shell=lambda script: text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0", 0), (".5", 500), ("2.", 2000), (" +1 ", 1000), ("0.0001", 1), ("1.2m", 2)],
)
def test_a_quantity_is_read_and_rounded_up_as_kubernetes_does(text, expected):
    assert millicores(text) == expected


@seed(1)
@briefly
@given(st.integers(0, 10**9 - 1))
def test_both_spellings_of_a_quantity_agree(count):
    assert millicores(f"{count}m") == millicores(f"{count // 1000}.{count % 1000:03}") == count


@pytest.mark.parametrize("text", ["", "m", ".", "-1", "1M", "1 m", "nan", "1_0", "\u0663"])
def test_what_is_no_quantity_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match=r"like 50m or 0\.05"):
        millicores(text)


@pytest.mark.parametrize(("text", "cores"), [("", set()), ("0\n", {0}), ("0-2,5", {0, 1, 2, 5})])
def test_the_kernels_lists_of_cores(text, cores):
    assert cpu_budget.parse_cores(text) == cores


@seed(1)
@briefly
@given(st.sets(st.integers(0, 255)))
def test_listed_cores_read_back(cores):
    assert cpu_budget.parse_cores(cpu_budget.listed(cores)) == cores


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("1 0-1 -1 100000\n", (1, {0, 1}, math.inf)),
        ("1 3 25000 50000\n", (1, {3}, 0.5)),
        ("2 0,2 max 100000\n", (2, {0, 2}, math.inf)),
        ("2 0-1 150000 100000\n", (2, {0, 1}, 1.5)),
    ],
)
def test_a_limit_is_read_from_either_cgroup_version(printed, expected):
    limit = cpu_budget.Limit(printed)
    assert (limit.cgroup_version, limit.cores, limit.quota_cores) == expected


@pytest.mark.parametrize(
    ("printed", "cores"),
    [
        pytest.param(["2 0-1 max 100000"] * 3, 2, id="a shared cpuset counts once"),
        pytest.param(["2 0-7 50000 100000"] * 3, 1.5, id="quotas add up"),
        pytest.param(["2 0 300000 100000"], 1, id="the tighter limit holds"),
        pytest.param(["2 0-7 50000 100000", "2 0-7 max 100000"], 8, id="one node is unlimited"),
    ],
)
def test_the_budget_in_force(printed, cores):
    assert cpu_budget.in_force([node_that_prints(text) for text in printed]) == cores


def test_a_limit_that_the_kernel_did_not_take_is_an_error():
    node = SimpleNamespace(
        shell=lambda *_: "2 0-1 max 100000", container=SimpleNamespace(update=lambda **_: None)
    )
    with pytest.raises(StressError, match=r"allow 2 cores, not 1\.5"):
        cpu_budget.limit(None, [node], {0, 1}, 1.5, "quota")


@pytest.mark.parametrize(("quota", "taken"), [(37500, True), (38000, True), (39000, False)])
def test_a_quota_may_be_rounded_up_to_a_whole_percent_and_no_further(quota, taken):
    node = SimpleNamespace(
        shell=lambda *_: f"2 0-1 {quota} 100000", container=SimpleNamespace(update=lambda **_: None)
    )
    with nullcontext() if taken else pytest.raises(StressError, match=r"allow 1\.56 cores"):
        cpu_budget.limit(None, [node] * 4, {0, 1}, 1.5, "quota")
