"""Whether a lease lives for as long as it was promised, and not much longer."""

from stress.checks.results import (
    Findings,
    Violation,
    count,
    failed,
    for_each_cluster,
    inconclusive,
    of_kind,
    passed,
)
from stress.model.history import history_of
from stress.model.leases import lease_lives, overstays, unsettled_spans
from stress.model.record import Record


@of_kind("data")
@for_each_cluster
def leases_live(record: Record, cluster: str) -> Findings:
    if not record.begin.workload:
        return
    lives = lease_lives(history_of(record, cluster))
    for life in lives:
        if life.gone and (early_s := life.promised_until - life.gone.end) > 0:
            yield failed(
                f"a lease of {min(life.ttls_s)} s was gone {early_s:.1f} s before its time, "
                f"after {count(len(life.renewals), 'renewal')}",
                life.gone.end,
            )
    if renewals := sum(len(life.renewals) for life in lives):
        yield passed(f"{count(renewals, 'renewal')}, and no lease ended before its time")
    else:
        yield inconclusive("no lease was renewed")


@of_kind("availability")
@for_each_cluster
def leases_expire(record: Record, cluster: str) -> Findings:
    """It does not apply to a scenario that was too short for any to be due."""
    history = history_of(record, cluster)
    abandoned = [life for life in lease_lives(history) if life.grant.abandoned]
    unsettled = unsettled_spans(history) if abandoned else []
    for life in abandoned:
        for span, excess_s in overstays(history, life, unsettled):
            what = f"a lease of {life.grant.ttl_s} s lived {span.seconds:.1f} s with no renewal"
            yield Violation.late(f"{what}, under one leader", span, excess_s)
    if expired := sum(bool(life.gone) for life in abandoned):
        yield passed(f"{count(expired, 'lease')} expired in good time")
