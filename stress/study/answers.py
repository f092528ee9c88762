"""The plain words that open the report. Each follows from a table, and claims no more. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isinf
from statistics import median

from stress.record.summary import Summary
from stress.study.contrast import LEAST_N, differs, improves
from stress.study.figures import DELAY, EDITS, RECONCILES, RIDDEN_OUT
from stress.study.plan import BURST_SIZE, CONTROL
from stress.study.results import Arm, Table

TOO_FEW = "Too few to tell."


@dataclass(frozen=True)
class StudyAnswer:
    question: str
    verdict: str
    evidence: str
    budget: str


def measured_on(summary: Summary) -> str:
    known = summary.environment
    machine = (known.get("machine", "an unknown machine"), known.get("processor"))
    return f"cgroup v{known.get('cgroup', '?')}; {', '.join(map(str, filter(None, machine)))}"


def answers(tables: list[Table]) -> list[StudyAnswer]:
    """The budgets of one question stand together."""
    found = [answer for table in tables for answer in _ANSWERERS[table.part](table)]
    questions = [answer.question for answer in found]
    return sorted(found, key=lambda answer: questions.index(answer.question))


def _figures(table: Table, key: str, arms: list[Arm]) -> str:
    figure = table.description.figure(key)
    return "; ".join(f"{arm.name} → {figure.summary(arm.samples.get(key, []))}" for arm in arms)


def _compared(table: Table, what: str, key: str, a: Arm, b: Arm) -> str:
    outcome = table.contrast(a, b)[key]
    return f"{what}: {_figures(table, key, [a, b])}{'' if differs(outcome) else f'; {outcome}'}."


def _request(table: Table) -> Iterator[StudyAnswer]:
    arms = [arm for arm in table.arms if not arm.name.endswith(CONTROL)]
    evidence = (
        f"Committed beside a CPU hog: {_figures(table, 'hog_writes', arms)}. "
        f"Write p99 there: {_figures(table, 'hog_p99', arms)}."
    )
    yield StudyAnswer("Which CPU request?", _request_verdict(table, arms), evidence, table.budget)
    for twin, control in table.pairs:
        if control.name.endswith(CONTROL):
            yield _control(table, twin, control)


def _request_verdict(table: Table, arms: list[Arm]) -> str:
    deciding = [figure for figure in table.description.figures if figure.decides]

    def beats(winner: Arm, loser: Arm) -> bool:
        outcomes = table.contrast(loser, winner)
        changed = [figure for figure in deciding if differs(outcomes[figure.key])]
        return bool(changed) and all(improves(each, outcomes[each.key]) for each in changed)

    least, *larger = arms
    if not larger:
        return "Only one request was tried."
    if better := [arm for arm in larger if beats(arm, least)]:
        unbeaten = (arm for arm in better if not any(beats(other, arm) for other in better))
        best = next(unbeaten, better[-1])
        return f"Request {best.name}: on a busy node it does better than {least.name}."
    outcomes = [table.contrast(least, arm)[figure.key] for arm in larger for figure in deciding]
    if "too few to tell" in outcomes:
        return TOO_FEW
    if any(map(differs, outcomes)):
        return f"No larger request did better than {least.name}, and one did worse."
    return "No request can be preferred: the differences are within the noise."


def _control(table: Table, twin: Arm, control: Arm) -> StudyAnswer:
    outcomes = table.contrast(twin, control)
    told = [each for each in table.description.figures if outcomes[each.key] != "too few to tell"]
    false = [figure.label for figure in told if differs(outcomes[figure.key])]
    if false:
        verdict = f"Yes, in {'; '.join(false)}. Doubt this budget's differences, and repeat more."
    else:
        verdict = (
            f"No: {len(told)} figures are within the noise, and none differs." if told else TOO_FEW
        )
    evidence = f"Committed beside a CPU hog: {_figures(table, 'hog_writes', [twin, control])}."
    return StudyAnswer(
        "Do two identical arms differ (A/A control)?", verdict, evidence, table.budget
    )


def _profile(table: Table) -> Iterator[StudyAnswer]:
    for fast, slow in table.pairs:
        outcomes = table.contrast(fast, slow)
        gains = {
            "it rides out longer pauses": outcomes[RIDDEN_OUT] == "higher",
            "it holds fewer elections on a slow disk": outcomes["disk_elections"] == "lower",
        }
        costs = {
            "fails over sooner": outcomes["failover"] == "higher",
            "writes faster": outcomes["idle_p50"] == "higher",
        }
        gain, cost = (" and ".join(filter(each.get, each)) for each in (gains, costs))
        if gain and cost:
            verdict = f"Use {fast.name}, which {cost}. Where members stall, {slow.name}: {gain}."
        elif gain:
            verdict = f"Use {slow.name} where members stall: {gain}. No cost was shown."
        elif cost:
            verdict = f"Use {fast.name}, which {cost}. No gain was shown for {slow.name}."
        elif outcomes["failover"] == "too few to tell":
            verdict = TOO_FEW
        else:
            verdict = f"Nothing beyond the noise speaks for leaving {fast.name}."
        subjects = {
            "failover": "Fail-over",
            RIDDEN_OUT: "Pause ridden out",
            "idle_p50": "Idle write p50",
            "disk_elections": f"Elections with {fast.trial.slow_disks} held to "
            f"{fast.trial.disk_writes_per_s} disk writes a second",
        }
        evidence = " ".join(_compared(table, w, key, fast, slow) for key, w in subjects.items())
        yield StudyAnswer("Which profile?", verdict, evidence, table.budget)


def _debounce(table: Table) -> Iterator[StudyAnswer]:
    for off, on in table.pairs:
        outcomes = table.contrast(off, on)
        if outcomes[RECONCILES] == "lower":
            saved = median(off.samples[RECONCILES]) - median(on.samples[RECONCILES])
            added = median(on.samples[DELAY]) - median(off.samples[DELAY])
            shown = outcomes[DELAY] == "higher"
            price = f"adds {added:.0f} ms" if shown else "adds no delay beyond the noise"
            period = f"{on.trial.debounce_s:g} s"
            verdict = f"One of {period} saves {saved:g} reconciles in {EDITS} edits, and {price}."
        elif outcomes[RECONCILES] == "too few to tell":
            verdict = TOO_FEW
        else:
            verdict = "No saving beyond the noise."
        subjects = {RECONCILES: "Reconciles", DELAY: "Delay"}
        evidence = " ".join(_compared(table, w, key, off, on) for key, w in subjects.items())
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
        evidence = " ".join(_compared(table, w, key, one, three) for key, w in subjects.items())
        yield StudyAnswer(
            "What does one member cost against three?", verdict, evidence, table.budget
        )


def _burst(table: Table) -> Iterator[StudyAnswer]:
    yield _fit(table)
    for small, large in table.pairs:
        subjects = {"healthy_max": "The slowest cluster was healthy after", "sound": "Sound"}
        evidence = " ".join(_compared(table, w, key, small, large) for key, w in subjects.items())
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
        return f"Use a pool of {safer.trial.pool}: more clusters stay sound."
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
        f"Sound clusters: {_figures(table, 'sound', table.arms)}. "
        f"The slowest was healthy after: {_figures(table, 'healthy_max', table.arms)}. "
        f"Each member requested {f'{request_m}m' if request_m else 'no CPU'}."
    )
    return StudyAnswer(
        f"How many clusters can grow to {BURST_SIZE}?", verdict, evidence, table.budget
    )


_ANSWERERS = {
    "request": _request,
    "profile": _profile,
    "debounce": _debounce,
    "footprint": _footprint,
    "burst": _burst,
}
