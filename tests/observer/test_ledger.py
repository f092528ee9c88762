from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.observer.cgroups import CgroupReading
from stress.observer.ledger import Ledger, Source


def test_only_a_pod_born_in_the_session_counts_from_zero():
    sources = {"a": Source("old"), "b": Source("new", born_in_session=True)}
    usage = Ledger().add(0, sources, {"a": CgroupReading(5.0), "b": CgroupReading(0.5)})
    assert usage.cpu_s == {"old": 0.0, "new": 0.5}


def test_a_sum_keeps_what_a_pod_used_and_a_member_that_has_gone_is_left_out():
    ledger = Ledger()
    sources = {"a": Source("operator", True), "b": Source("operator", True), "c": Source("c@1")}
    ledger.add(0, sources, {"a": CgroupReading(2.0, 10), "c": CgroupReading(1.0, 10)})
    assert ledger.add(1, sources, {}).cpu_s == {"operator": 2.0}
    usage = ledger.add(2, sources, {"b": CgroupReading(0.5, 7)})
    assert (usage.cpu_s, usage.memory) == ({"operator": 2.5}, {"operator": 7})


@seed(1)
@settings(max_examples=100, database=None, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.floats(0, 1e6))))
def test_totals_never_fall_whatever_the_counters_do(samples):
    ledger, sources = Ledger(), {key: Source("operator", key == "a") for key in "abc"}
    totals = [
        ledger.add(0, sources, {key: CgroupReading(cpu) for key, cpu in sample.items()}).cpu_s
        for sample in samples
    ]
    series = [total.get("operator", 0.0) for total in totals]
    assert series == sorted(series)
