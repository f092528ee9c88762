"""What a request, a limit and a budget do for clients. Pure."""

from collections.abc import Iterator
from statistics import median

from stress.study.contrast import LEAST_N, differs
from stress.study.figures import RATES, p99_at
from stress.study.plan import CONTROL
from stress.study.results import Arm, Table
from stress.study.verdicts import (
    TOO_FEW,
    WITHHELD,
    StudyAnswer,
    beats,
    compared,
    figures_of,
    gains,
    is_in_doubt,
)


def request(table: Table) -> Iterator[StudyAnswer]:
    arms = [arm for arm in table.arms if not arm.name.endswith(CONTROL)]
    evidence = (
        f"Committed beside a CPU hog: {figures_of(table, 'hog_writes', arms)}. "
        f"Write p99 there: {figures_of(table, 'hog_p99', arms)}."
    )
    if table.has("light_p99"):
        evidence += f" Beside a light neighbour: {figures_of(table, 'light_p99', arms)}."
    yield StudyAnswer("Which CPU request?", _request_verdict(table, arms), evidence, table.budget)
    for twin, control in table.pairs:
        if control.name.endswith(CONTROL):
            yield _control(table, twin, control)


def _request_verdict(table: Table, arms: list[Arm]) -> str:
    least, *larger = arms
    if not larger:
        return "Only one request was tried."
    if better := [arm for arm in larger if beats(table, arm, least)]:
        unbeaten = (arm for arm in better if not any(beats(table, o, arm) for o in larger))
        best = next(unbeaten, better[-1])
        *_, beaten = (arm for arm in arms[: arms.index(best)] if beats(table, best, arm))
        verdict = (
            f"Request {best.name}: on a busy node it does better than {beaten.name}. "
            f"A cluster of 3 then reserves {3 * best.trial.request_m}m."
        )
        if any(is_in_doubt(table, best, arm) for arm in arms[arms.index(best) + 1 :]):
            verdict += f" Does more help? {TOO_FEW}"
        return verdict
    if any(gains(table, arm, least) for arm in larger):
        return WITHHELD
    if any(is_in_doubt(table, least, arm) for arm in larger):
        return TOO_FEW
    if any(gains(table, least, arm) for arm in larger):
        return f"No larger request did better than {least.name}, and one did worse."
    return "No request can be preferred: the differences are within the noise."


def _control(table: Table, twin: Arm, control: Arm) -> StudyAnswer:
    outcomes = table.contrast(twin, control)
    tested = [
        figure
        for figure in table.description.figures
        if all(len(arm.samples.get(figure.key, ())) >= LEAST_N for arm in (twin, control))
    ]
    if false := [figure.label for figure in tested if differs(outcomes[figure.key])]:
        verdict = f"Yes, in {'; '.join(false)}. Doubt this budget's differences, and repeat more."
    else:
        verdict = f"No: none of {len(tested)} figures differs." if tested else TOO_FEW
    evidence = f"Committed beside a CPU hog: {figures_of(table, 'hog_writes', [twin, control])}."
    return StudyAnswer(
        "Do two identical arms differ (A/A control)?", verdict, evidence, table.budget
    )


def limit(table: Table) -> Iterator[StudyAnswer]:
    p99 = table.description.figure("limit_p99")
    subjects = {"limit_p99": "Write p99", "limit_writes": "Committed"}
    verdicts, evidence = [], []
    for free, limited in table.pairs:
        evidence.append(compared(table, subjects, free, limited))
        name = f"{limited.trial.limit_m}m"
        if beats(table, free, limited):
            before, after = (p99.amount(median(a.samples[p99.key])) for a in (free, limited))
            verdicts.append(f"At {name}, the p99 of writes goes from {before} to {after}.")
        elif gains(table, limited, free):
            verdicts.append(f"At {name}? {WITHHELD}")
        elif is_in_doubt(table, free, limited):
            verdicts.append(f"At {name}? {TOO_FEW}")
        else:
            verdicts.append(f"At {name}, this load notices no large cost.")
    yield StudyAnswer(
        "What does a CPU limit cost?", " ".join(verdicts), " ".join(evidence), table.budget
    )


def capacity(table: Table) -> Iterator[StudyAnswer]:
    (arm,) = table.arms
    held, bound = arm.samples.get("capacity", []), f"a p99 of {arm.trial.bound_ms:g} ms"
    if not held:
        verdict = "Not measured."
    elif not max(held):
        verdict = f"Less than {RATES[0]} requests a second, at {bound}."
    else:
        low, high = min(held), max(held)
        extent = f"{low:g}" if low == high else f"Between {low:g} and {high:g}"
        extent = f"At least {low:g}" if low == RATES[-1] else extent
        verdict = f"{extent} requests a second, at {bound}."
    if len(held) == 1:
        verdict += " That is from a single trial."
    curve = "; ".join(
        f"{rate} → {table.description.figure(p99_at(rate)).summary(sample)}"
        for rate in RATES
        if (sample := arm.samples.get(p99_at(rate)))
    )
    evidence = f"The p99 at each rate: {curve or 'not measured'}."
    yield StudyAnswer("How much load can 3 members take?", verdict, evidence, table.budget)
