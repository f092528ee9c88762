"""The plain words that open the report. Each follows from a table, and claims no more. Pure."""

from collections.abc import Iterator
from math import isinf
from statistics import median

from stress.record.summary import Summary
from stress.study import cpu_answers
from stress.study.contrast import LEAST_N, differs
from stress.study.figures import DELAY, EDITS, RECONCILES, RIDDEN_OUT
from stress.study.plan import BURST_SIZE
from stress.study.results import Arm, Table
from stress.study.verdicts import (
    TOO_FEW,
    WITHHELD,
    StudyAnswer,
    compared,
    figures_of,
    gains,
    is_in_doubt,
)

# What clients get. Elections, and pauses that a leader rides out, are only the means.
_PROFILE_GAINS = {
    "failover": "fails over sooner",
    "idle_p50": "writes faster",
    "disk_writes": "commits more on a slow disk",
    "disk_p50": "writes faster on a slow disk",
}


def measured_on(summary: Summary) -> str:
    known = summary.environment
    machine = (known.get("machine", "an unknown machine"), known.get("processor"))
    return f"cgroup v{known.get('cgroup', '?')}; {', '.join(map(str, filter(None, machine)))}"


def answers(tables: list[Table]) -> list[StudyAnswer]:
    """The budgets of one question stand together."""
    found = [answer for table in tables for answer in _ANSWERERS[table.part](table)]
    questions = [answer.question for answer in found]
    return sorted(found, key=lambda answer: questions.index(answer.question))


def _profile(table: Table) -> Iterator[StudyAnswer]:
    for fast, slow in table.pairs:
        disk = (
            f"{fast.trial.slow_disks} held to {fast.trial.disk_writes_per_s} disk writes a second"
        )
        subjects = {
            "failover": "Fail-over",
            "idle_p50": "Idle write p50",
            "disk_p50": f"Write p50 with {disk}",
            "disk_elections": "Elections then",
            RIDDEN_OUT: "Pause ridden out",
        }
        verdict, evidence = (
            _profile_verdict(table, fast, slow),
            compared(table, subjects, fast, slow),
        )
        yield StudyAnswer("Which profile?", verdict, evidence, table.budget)


def _profile_verdict(table: Table, fast: Arm, slow: Arm) -> str:
    def merits(arm: Arm, other: Arm) -> str:
        return " and ".join(_PROFILE_GAINS[figure.key] for figure in gains(table, arm, other))

    of_fast, of_slow = merits(fast, slow), merits(slow, fast)
    if of_fast and of_slow:
        return f"{WITHHELD} With {fast.name} it {of_fast}, and with {slow.name} it {of_slow}."
    if not (of_fast or of_slow):
        is_open = is_in_doubt(table, fast, slow)
        return TOO_FEW if is_open else f"Nothing beyond the noise speaks for leaving {fast.name}."
    best, other = (fast, slow) if of_fast else (slow, fast)
    outcomes = table.contrast(other, best)
    costs = {
        "holds more elections on a slow disk": outcomes["disk_elections"] == "higher",
        "loses its leader in shorter pauses": outcomes[RIDDEN_OUT] == "lower",
    }
    cost = " and ".join(filter(costs.get, costs))
    price = f"In return it {cost}." if cost else "No cost was shown."
    return f"Use {best.name}, which {of_fast or of_slow}. {price}"


def _debounce(table: Table) -> Iterator[StudyAnswer]:
    for off, on in table.pairs:
        outcomes = table.contrast(off, on)
        if outcomes[RECONCILES] == "lower":
            saved = median(off.samples[RECONCILES]) - median(on.samples[RECONCILES])
            added = median(on.samples[DELAY]) - median(off.samples[DELAY])
            shown = outcomes[DELAY] == "higher"
            price = f"adds {added:.0f} ms" if shown else "was not shown to add a delay"
            period = f"{on.trial.debounce_s:g} s"
            verdict = f"One of {period} saves {saved:g} reconciles in {EDITS} edits, and {price}."
        elif outcomes[RECONCILES] == "too few to tell":
            verdict = TOO_FEW
        else:
            verdict = "No saving beyond the noise."
        subjects = {RECONCILES: "Reconciles", DELAY: "Delay"}
        evidence = compared(table, subjects, off, on)
        yield StudyAnswer("What does a debounce save?", verdict, evidence, table.budget)


def _footprint(table: Table) -> Iterator[StudyAnswer]:
    for one, three in table.pairs:
        outcomes, subjects = table.contrast(one, three), {"cpu": "CPU", "memory": "Memory"}
        costs = [
            f"{median(three.samples[key]) / median(one.samples[key]):.1f} times the {name}"
            for key, name in (("cpu", "CPU"), ("memory", "memory"))
            if differs(outcomes[key]) and median(one.samples[key])
        ]
        if costs:
            verdict = f"Three members take {' and '.join(costs)} of one."
        elif "too few to tell" in outcomes.values():
            verdict = TOO_FEW
        else:
            verdict = "The difference is within the noise."
        evidence = compared(table, subjects, one, three)
        yield StudyAnswer(
            "What does one member cost against three?", verdict, evidence, table.budget
        )


def _burst(table: Table) -> Iterator[StudyAnswer]:
    yield _fit(table)
    for small, large in table.pairs:
        subjects = {"healthy_max": "The slowest cluster was healthy after", "sound": "Sound"}
        evidence = compared(table, subjects, small, large)
        yield StudyAnswer(
            "Which pool size?", _pool_verdict(table, small, large), evidence, table.budget
        )


def _pool_verdict(table: Table, small: Arm, large: Arm) -> str:
    outcomes = table.contrast(small, large)
    times = [arm.samples.get("healthy_max", []) for arm in (small, large)]
    if all(sample and all(map(isinf, sample)) for sample in times):
        return f"Neither: {small.trial.clusters} at once never all became healthy."
    if differs(outcomes["sound"]):
        safer = large if outcomes["sound"] == "higher" else small
        is_slower = outcomes["healthy_max"] == outcomes["sound"]
        price = " In return the last is healthy later." if is_slower else ""
        return f"Use a pool of {safer.trial.pool}: more clusters stay sound.{price}"
    if differs(outcomes["healthy_max"]):
        faster = large if outcomes["healthy_max"] == "lower" else small
        return f"Use a pool of {faster.trial.pool}: the last cluster is healthy sooner."
    if outcomes["healthy_max"] == "within the noise":
        pools = f"{small.trial.pool} or {large.trial.pool}"
        return f"Either {pools}: the difference in time to healthy is within the noise."
    n = min(map(len, times))
    repeats = LEAST_N if n < LEAST_N else 2 * n
    return f"{TOO_FEW} Run --only burst --burst-repeats {repeats}."


def _fit(table: Table) -> StudyAnswer:
    """A number of clusters fits if, with some pool, all were sound in every trial."""
    tried = [arm for arm in table.arms if "sound" in arm.samples]
    counts = sorted({arm.trial.clusters for arm in tried})
    sound = {a.trial.clusters for a in tried if min(a.samples["sound"]) == a.trial.clusters}
    too_many = next((count for count in counts if count not in sound), None)
    fitting = [count for count in counts if too_many is None or count < too_many]
    if not counts:
        verdict = "Not measured."
    elif too_many is None:
        verdict = f"At least {counts[-1]}, the most that were measured."
    elif fitting:
        verdict = f"{fitting[-1]} stayed sound, and {too_many} at once did not."
    else:
        verdict = f"Not {too_many}, the fewest that were measured."
    if any(len(arm.samples["sound"]) == 1 for arm in tried):
        verdict += " That is from single trials."
    if too_many and (untried := range(max(fitting, default=0) + 1, too_many)):
        verdict += f" To find the limit, run --only burst --clusters {','.join(map(str, untried))}."
    request_m = table.arms[0].trial.request_m
    evidence = (
        f"Sound clusters: {figures_of(table, 'sound', table.arms)}. "
        f"The slowest was healthy after: {figures_of(table, 'healthy_max', table.arms)}. "
        f"Each member requested {f'{request_m}m' if request_m else 'no CPU'}."
    )
    return StudyAnswer(
        f"How many clusters can grow to {BURST_SIZE}?", verdict, evidence, table.budget
    )


_ANSWERERS = {
    "request": cpu_answers.request,
    "limit": cpu_answers.limit,
    "capacity": cpu_answers.capacity,
    "profile": _profile,
    "debounce": _debounce,
    "footprint": _footprint,
    "burst": _burst,
}
