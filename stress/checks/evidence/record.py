"""Whether the record holds enough for a pass to mean something."""

from stress.checks.data.durability import final_contents
from stress.checks.results import (
    Findings,
    Results,
    count,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.history import history_of
from stress.model.operations import operations
from stress.model.record import Record
from stress.record.events import Begin, End, Expectation, Load, ObjectOp, Op, Usage

MIN_OPS_PER_S = 20.0
MIN_SHARE_OF_RATE = 0.8


@of_kind("evidence")
def evidence(record: Record) -> Findings:
    if not record.of(Begin):
        yield inconclusive("the record has no beginning")
    if not record.of(End):
        yield inconclusive("the record was cut short", record.duration)
    if record.clusters:
        if not record.of(Usage):
            yield inconclusive("no CPU or memory use was sampled")
        yield from _load_and_audit(record)
    elif expectations := record.of(Expectation):
        yield passed(f"no cluster, and {count(len(expectations), 'expectation')}")
    else:
        yield inconclusive("the scenario declared no cluster and checked nothing of its own")


@for_each_cluster
def _load_and_audit(record: Record, cluster: str) -> Results:
    spans = history_of(record, cluster).loads
    if not spans:
        yield inconclusive("there was no load")
        return
    last, recorded = record.of(Load, cluster)[-1], len(record.of(Op, cluster))
    seconds = sum(span.end - span.start for span in spans)
    if last.phase != "stop":
        yield inconclusive("the load was never stopped, so operations may be missing")
    elif recorded < last.issued:
        yield inconclusive(f"only {recorded:,} of {count(last.issued, 'operation')} were recorded")
    if not operations(record, cluster).acked:
        yield inconclusive("no write was acknowledged")
    # The last operation of a span may be due just after it stops.
    if recorded + len(spans) < MIN_OPS_PER_S * seconds:
        rate = recorded / seconds
        yield inconclusive(
            f"the load ran at {rate:.1f} operations a second, under {MIN_OPS_PER_S:g}"
        )
    sent, asked = len(record.of(ObjectOp, cluster)), record.begin.rate
    if sent + len(spans) < MIN_SHARE_OF_RATE * asked * seconds:
        yield inconclusive(f"the workload ran at {sent / seconds:.1f} requests a second of {asked}")
    pages = final_contents(record, cluster)
    if not pages or not pages[-1].last:
        yield inconclusive("the final read of the keys did not finish")
    yield passed(f"{count(recorded, 'operation')} in {seconds:.1f} s, and a final read")
