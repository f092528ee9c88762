"""Runs the checks, and gives one result for each that applies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import get_args

from stress.checks.convergence import converged, members_match_pods
from stress.checks.cpu import cpu_budget
from stress.checks.disruption import disruption_budget
from stress.checks.durability import durability
from stress.checks.elections import no_unplanned_election
from stress.checks.evidence import evidence
from stress.checks.faults import faults
from stress.checks.gaps import write_gap
from stress.checks.hashes import hashes
from stress.checks.identity import identity
from stress.checks.kubernetes import excuse_breakdown
from stress.checks.learners import learners
from stress.checks.linearizable import linearizable
from stress.checks.margin import quorum_margin
from stress.checks.record import Record
from stress.checks.restarts import restarts
from stress.checks.results import Check, inconclusive
from stress.checks.silences import voters_answer
from stress.checks.status import status
from stress.checks.volumes import volumes
from stress.record.events import Expectation, Verdict
from stress.record.summary import CheckResult, worst

STANDING_CHECKS: Mapping[str, Check] = {
    "evidence": evidence,
    "faults": faults,
    "converged": converged,
    "write-gap": write_gap,
    "durability": durability,
    "hashes": hashes,
    "learners": learners,
    "members-match-pods": members_match_pods,
    "volumes": volumes,
    "linearizable": linearizable,
    "quorum-margin": quorum_margin,
    "elections": no_unplanned_election,
    "restarts": restarts,
    "voters-answer": voters_answer,
    "identity": identity,
    "status": status,
    "disruption-budget": disruption_budget,
    "cpu-budget": cpu_budget,
}


def judge(record: Record, extra: Sequence[Check] = ()) -> list[CheckResult]:
    """The standing checks, then `extra`, then the scenario's own expectations."""
    by_name: dict[str, list[CheckResult]] = defaultdict(list)
    for name, check in [*STANDING_CHECKS.items(), *((_name_of(check), check) for check in extra)]:
        for result in _run(check, record):
            by_name[result.name or name].append(result)
    for each in record.of(Expectation):
        t = None if each.verdict == "pass" else each.t
        by_name[each.name].append(
            CheckResult(name="", verdict=each.verdict, detail=each.detail, t=t)
        )
    judged = excuse_breakdown(record, by_name)
    return [_combined(record, name, results) for name, results in judged.items()]


def _name_of(check: Check) -> str:
    name: str = getattr(check, "__name__", type(check).__name__)
    return name.replace("_", "-")


def _run(check: Check, record: Record) -> list[CheckResult]:
    results: list[CheckResult] = []
    try:
        given = check(record)
        for result in [given] if isinstance(given, CheckResult) else () if given is None else given:
            if not isinstance(result, CheckResult):
                raise TypeError(f"a check gives results, not {result!r}")
            if result.verdict not in get_args(Verdict):
                raise ValueError(f"{result.verdict!r} is not a verdict")
            results.append(result)
    except Exception as error:
        results.append(inconclusive(f"the check crashed: {type(error).__name__}: {error}"))
    return results


def _combined(record: Record, name: str, results: list[CheckResult]) -> CheckResult:
    verdict = worst(result.verdict for result in results)
    results = [result for result in results if result.verdict == verdict]
    if verdict == "pass":
        details = dict.fromkeys(result.detail for result in results)
        return replace(results[0], name=name, detail="; ".join(details))
    # The earliest is the likeliest cause of the rest.
    first = min(results, key=lambda result: inf if result.t is None else result.t)
    more = f" (and {len(results) - 1} more)" if len(results) > 1 else ""
    step = first.step or (None if first.t is None else record.step_at(first.t))
    return replace(first, name=name, detail=first.detail + more, step=step)
