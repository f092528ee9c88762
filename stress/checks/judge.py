"""Runs the checks, weighs what they find, and gives one result for each that applies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import get_args

from stress.checks.availability.clients import clients
from stress.checks.availability.convergence import converged, members_match_pods
from stress.checks.availability.elections import no_unplanned_election
from stress.checks.availability.gaps import write_gap
from stress.checks.availability.readiness import voters_ready
from stress.checks.availability.requests import requests
from stress.checks.availability.restarts import restarts
from stress.checks.availability.silences import voters_answer
from stress.checks.blame import weighed
from stress.checks.data.durability import durability
from stress.checks.data.hashes import hashes
from stress.checks.data.leases import leases_expire, leases_live
from stress.checks.data.linearizable import linearizable
from stress.checks.data.restored import restored_data, restored_revision
from stress.checks.data.watches import watches
from stress.checks.evidence.cpu import cpu_budget
from stress.checks.evidence.faults import faults
from stress.checks.evidence.proxy import proxy
from stress.checks.evidence.record import evidence
from stress.checks.membership.identity import identity
from stress.checks.membership.learners import learners
from stress.checks.membership.margin import quorum_margin
from stress.checks.membership.ownership import ownership
from stress.checks.membership.volumes import volumes
from stress.checks.reporting.disruption import disruption_budget
from stress.checks.reporting.quiet import quiet
from stress.checks.reporting.status import status
from stress.checks.results import Check, CheckKind, Violation, inconclusive, timed
from stress.model.machine import machine_of
from stress.model.record import Record
from stress.model.time import Span
from stress.record.events import Breakdown, Canary, Expectation, Verdict
from stress.record.summary import KUBERNETES, PREMISE, PROXY, TESTBED, CheckResult, worst

# Causes stand before what follows from them, and reports keep this order.
STANDING_CHECKS: Mapping[str, Check] = {
    "ownership": ownership,
    "quorum-margin": quorum_margin,
    "identity": identity,
    "learners": learners,
    "volumes": volumes,
    "durability": durability,
    "linearizable": linearizable,
    "watches": watches,
    "leases-live": leases_live,
    "restored-data": restored_data,
    "restored-revision": restored_revision,
    "hashes": hashes,
    "disruption-budget": disruption_budget,
    "converged": converged,
    "restarts": restarts,
    "elections": no_unplanned_election,
    "write-gap": write_gap,
    "voters-answer": voters_answer,
    "voters-ready": voters_ready,
    "requests": requests,
    "clients": clients,
    "leases-expire": leases_expire,
    "members-match-pods": members_match_pods,
    "status": status,
    "quiet": quiet,
    PROXY: proxy,
    "evidence": evidence,
    "faults": faults,
    "cpu-budget": cpu_budget,
}


def judge(
    record: Record,
    extra: Sequence[Check] = (),
    *,
    known: Callable[[str, str], str | None] = lambda *_: None,
) -> list[CheckResult]:
    """What broke in the testbed, the standing checks, `extra`, and the scenario's expectations.

    `known` gives the reason if a failure, by its check's name and its detail, is a known one.
    """
    by_name: dict[str, list[CheckResult]] = defaultdict(list)
    for death in record.of(Breakdown):
        by_name[TESTBED].append(inconclusive(death.detail, death.t))
    for canary in record.of(Canary):
        if canary.trouble:
            by_name[KUBERNETES].append(inconclusive(canary.trouble, canary.t))
    for name, check in [*STANDING_CHECKS.items(), *((_name_of(check), check) for check in extra)]:
        for result in _run(check, record):
            by_name[result.name or name].append(result)
    for each in record.of(Expectation):
        by_name[each.name].append(_of_expectation(record, each))
    for name, results in by_name.items():
        marked = [
            replace(r, known=known(name, r.detail)) if r.verdict == "fail" else r for r in results
        ]
        # A known failure may not hide another that the same check found.
        unknown = [each for each in marked if each.verdict == "fail" and not each.known]
        by_name[name] = unknown or marked
    return [_combined(record, name, results) for name, results in by_name.items()]


def _name_of(check: Check) -> str:
    name: str = getattr(check, "__name__", type(check).__name__)
    return name.replace("_", "-")


def _run(check: Check, record: Record) -> Iterator[CheckResult]:
    kind: CheckKind | None = getattr(check, "kind", None)
    try:
        given = check(record)
        for found in (
            [given]
            if isinstance(given, CheckResult | Violation)
            else ()
            if given is None
            else given
        ):
            yield replace(_as_result(record, kind, found), kind=kind)
    except Exception as error:
        yield inconclusive(f"the check crashed: {type(error).__name__}: {error}")


def _as_result(record: Record, kind: CheckKind | None, found: object) -> CheckResult:
    if isinstance(found, Violation):
        return weighed(record, kind, found)
    if not isinstance(found, CheckResult):
        raise TypeError(f"a check gives results, not {found!r}")
    if found.verdict not in get_args(Verdict):
        raise ValueError(f"{found.verdict!r} is not a verdict")
    if found.verdict == "fail":
        judged = weighed(record, kind, Violation(found.detail, found.t or 0.0))
        return replace(found, verdict=judged.verdict, detail=judged.detail)
    if found.verdict == "inconclusive" and kind in ("evidence", "membership"):
        return replace(found, machine=_was_busy(record))
    return found


def _of_expectation(record: Record, each: Expectation) -> CheckResult:
    if each.verdict == "fail":
        untimed = Violation(each.detail, each.t)
        return weighed(
            record, None, timed(each.detail, each.t, each.timing) if each.timing else untimed
        )
    t = None if each.verdict == "pass" else each.t
    machine = each.name == PREMISE and _was_busy(record)
    return CheckResult(name="", verdict=each.verdict, detail=each.detail, t=t, machine=machine)


def _was_busy(record: Record) -> bool:
    """On a busy machine the harness can miss its moment, and the observer a brief state."""
    return machine_of(record).was_busy(Span(0.0, record.duration))


def _combined(record: Record, name: str, results: list[CheckResult]) -> CheckResult:
    verdict = worst(result.verdict for result in results)
    results = [result for result in results if result.verdict == verdict]
    if verdict == "pass":
        details = dict.fromkeys(result.detail for result in results)
        return replace(results[0], name=name, detail="; ".join(details))
    # The earliest is the likeliest cause of the rest.
    first = min(results, key=lambda result: inf if result.t is None else result.t)
    headline, *rest = first.detail.split("\n")
    more = f" (and {len(results) - 1} more)" if len(results) > 1 else ""
    return replace(
        first,
        name=name,
        detail="\n".join([headline + more, *rest]),
        step=first.step or (None if first.t is None else record.step_at(first.t)),
        machine=all(result.machine for result in results),
    )
