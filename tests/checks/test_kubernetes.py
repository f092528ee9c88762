"""A stuck cluster is the operator's failure, unless a canary showed Kubernetes to be broken."""

import pytest

from stress.record import events as ev
from tests.checks.story import Story, alarms, only, results

NO_DNS = "a plain pod on n could not look up a Service's name"


def stuck_while_growing(story, canary):
    story.desire(size=4).wait(0.1).add(3).wait(5).restart(3).wait(10).restart(3).wait(45)
    events = story.finish()
    only(events, ev.Settled)[-1].ok = False
    return events + [ev.Canary(t=story.now, trouble=each) for each in canary]


@pytest.mark.parametrize("canary", [[], [""]], ids=["none was sent", "it was well"])
def test_operator_is_blamed_while_kubernetes_works(canary):
    found = alarms(stuck_while_growing(Story(), canary))
    assert (found["converged"], found["restarts"]) == ("fail", "fail")
    assert "kubernetes" not in found


def test_breakdown_leaves_no_failure_and_no_pass():
    events = stuck_while_growing(Story(), [NO_DNS])
    assert set(alarms(events).values()) == {"inconclusive"}
    assert results(events)["kubernetes"].detail == NO_DNS
    assert "but Kubernetes was broken" in results(events)["converged"].detail


def test_what_failed_before_the_last_settling_still_fails():
    story = Story().freeze(3).wait(5).settle()
    found = alarms(stuck_while_growing(story, [NO_DNS]))
    assert (found["write-gap"], found["converged"]) == ("fail", "inconclusive")


def test_another_cluster_that_settles_later_does_not_shorten_the_excuse():
    events = stuck_while_growing(Story(), [NO_DNS])
    events.append(ev.Settled(t=events[-1].t, cluster="other", ok=True, waited_s=0))
    assert "fail" not in alarms(events).values()


def test_lost_data_is_never_excused():
    events = stuck_while_growing(Story(), [NO_DNS])
    only(events, ev.Contents)[0].values.popitem()
    assert alarms(events)["durability"] == "fail"
