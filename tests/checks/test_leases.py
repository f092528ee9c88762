from dataclasses import replace

import pytest

from stress.record import events as ev
from tests.checks.story import Story, results

FAST, SLOW = 1000, 2500


def verdicts(timer_ms, then_ms, *, replied_s, lives_s):
    """Of a lease that was asked for 2 s and never renewed, beside one that is."""
    story = Story(timeout_ms=timer_ms)
    story.events[0] = replace(story.events[0], workload="light")
    story.desire(election_timeout_ms=then_ms).wait(1)

    def answered(lease, kind, **fields):
        story.emit(ev.LeaseOp(end=story.now, cluster="c", lease=lease, kind=kind, **fields))

    answered(1, "grant", ttl_s=5, asked_s=5)
    answered(1, "renew")
    answered(2, "grant", ttl_s=replied_s, asked_s=2, abandoned=True)
    story.wait(lives_s)
    answered(2, "look")
    story.wait(0.1)
    answered(2, "look", alive=False)
    found = results(story.wait(1).settle())
    return found["leases-live"].verdict, found["leases-expire"].verdict


@pytest.mark.parametrize(
    ("timer_ms", "then_ms", "replied_s", "lives_s", "expected"),
    [
        (FAST, SLOW, 4, 3, ("pass", "pass")),  # a slow member replied, and a fast one leads
        (FAST, SLOW, 4, 1, ("fail", "pass")),
        (SLOW, SLOW, 4, 3, ("fail", "pass")),
        (SLOW, FAST, 2, 7.5, ("pass", "pass")),  # the other way round
        (SLOW, FAST, 2, 15, ("pass", "fail")),
        (FAST, FAST, 2, 7.5, ("pass", "fail")),
    ],
)
def test_a_lease_lasts_by_the_timers_of_whoever_may_lead(
    timer_ms, then_ms, replied_s, lives_s, expected
):
    assert verdicts(timer_ms, then_ms, replied_s=replied_s, lives_s=lives_s) == expected
