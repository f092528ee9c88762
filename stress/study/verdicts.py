"""What the answers of all parts are made of. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from stress.study.contrast import differs, improves
from stress.study.figures import Figure
from stress.study.results import Arm, Table

TOO_FEW = "Too few to tell."
WITHHELD = "No advice, because the figures disagree."


@dataclass(frozen=True)
class StudyAnswer:
    question: str
    verdict: str
    evidence: str
    budget: str

    @property
    def is_open(self) -> bool:
        """Whether more repeats could settle it."""
        return TOO_FEW in self.verdict


def figures_of(table: Table, key: str, arms: Sequence[Arm]) -> str:
    figure = table.description.figure(key)
    return "; ".join(f"{arm.name} → {figure.summary(arm.samples.get(key, []))}" for arm in arms)


def compared(table: Table, subjects: dict[str, str], a: Arm, b: Arm) -> str:
    """`subjects` names each figure to show, by its key."""
    outcomes = table.outcomes_in_words(a, b)
    return " ".join(
        f"{what}: {figures_of(table, key, [a, b])}; {outcomes[key]}."
        for key, what in subjects.items()
    )


def gains(table: Table, arm: Arm, over: Arm) -> list[Figure]:
    """The deciding figures in which it was shown to do better."""
    outcomes = table.contrast(over, arm)
    return [f for f in table.description.deciding if improves(f, outcomes[f.key])]


def beats(table: Table, arm: Arm, other: Arm) -> bool:
    return bool(gains(table, arm, other)) and not gains(table, other, arm)


def is_in_doubt(table: Table, a: Arm, b: Arm) -> bool:
    """Whether nothing was shown, though a large difference may be there."""
    outcomes = [table.contrast(a, b)[figure.key] for figure in table.description.deciding]
    return "too few to tell" in outcomes and not any(map(differs, outcomes))
