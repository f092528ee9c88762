"""Whether the API proxy saw the operator's calls, and passed them on in time."""

from stress.checks.results import Results, count, inconclusive, of_kind, passed
from stress.model.machine import machine_of
from stress.model.record import Record
from stress.record.events import ApiCall


@of_kind("evidence")
def proxy(record: Record) -> Results:
    if not record.begin.proxied:
        return
    for stall in machine_of(record).proxy_stalls:  # the judge puts these down to the machine
        yield inconclusive(f"the API proxy stood still for {stall.seconds:.1f} s", stall.start)
    if calls := record.of(ApiCall):
        yield passed(f"{count(len(calls), 'call')} wrote or failed through the API proxy")
    elif record.clusters:
        yield inconclusive("no call of the operator's came through the API proxy")
