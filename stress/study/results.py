"""Gathers a study's trials into one table for each part and budget."""

from dataclasses import dataclass, field

from stress.record.run_folder import RunFolder
from stress.record.summary import TESTBED, ScenarioResult, Summary
from stress.report import wording
from stress.report.evidence import read_record
from stress.study.contrast import Outcome, contrast, interval
from stress.study.design import PARTS, Part
from stress.study.figures import DESCRIPTIONS, Description
from stress.study.plan import CONTROL, Trial
from stress.study.readings import FOOTPRINT_ARMS, Reading, read
from stress.study.saved import Study

# Starvation explains gaps and elections. It never explains these.
_DATA_CHECKS = ("durability", "hashes", "linearizable", "watches")
# When these don't pass, the harness broke, or the budget was not in force.
_HARNESS_CHECKS = (TESTBED, "scenario", "observer", "cpu-budget")


@dataclass
class Arm:
    name: str
    trial: Trial  # one of those that make it up
    samples: dict[str, list[float]] = field(default_factory=dict)
    cgroups: set[str] = field(default_factory=set)


@dataclass
class Table:
    part: Part
    cpus: float
    arms: list[Arm]

    @property
    def description(self) -> Description:
        return DESCRIPTIONS[self.part]

    @property
    def budget(self) -> str:
        return f"{self.cpus:g} core{'s' * (self.cpus != 1)}"

    @property
    def pairs(self) -> list[tuple[Arm, Arm]]:
        """The arms to compare, the reference first."""
        by_name = {arm.name: arm for arm in self.arms}
        pairs = []
        for arm in self.arms:
            like = (each for each in self.arms if each.trial.clusters == arm.trial.clusters)
            is_control = self.part == "request" and arm.name.endswith(CONTROL)
            reference = by_name[arm.name.removesuffix(CONTROL)] if is_control else next(like)
            if reference is not arm:
                pairs.append((reference, arm))
        return pairs

    def contrast(self, a: Arm, b: Arm) -> dict[str, Outcome]:
        return contrast(self.description.figures, a.samples, b.samples)

    def outcomes_in_words(self, a: Arm, b: Arm) -> dict[str, str]:
        """Each with its interval."""
        words: dict[str, str] = {}
        for key, outcome in self.contrast(a, b).items():
            samples = (arm.samples.get(key, []) for arm in (a, b))
            bounds = interval(self.description.figure(key), *samples)
            words[key] = f"{outcome} ({bounds})" if bounds else outcome
        return words

    def has(self, key: str) -> bool:
        return any(key in arm.samples for arm in self.arms)

    @property
    def load(self) -> str:
        trial = self.arms[0].trial
        if not trial.rate:
            return "Each cluster is nearly empty, and takes 20 writes a second."
        rate = "each step's rate" if self.part == "capacity" else f"{trial.rate} requests a second"
        weights = " Beside a neighbour, pods have cgroup v2's weights, set by hand."
        return (
            f"Each cluster holds {trial.fill_mib} MiB, and takes the kubernetes workload at "
            f"{rate}, and 20 small writes a second.{weights * trial.v2_weights}"
        )


@dataclass
class StudyResults:
    summary: Summary
    tables: list[Table]
    readings: list[tuple[Trial, Reading]]
    errors: list[str]  # each makes the study fail
    notes: list[str]


def data_faults(result: ScenarioResult) -> list[str]:
    failed = (check for check in result.checks if check.verdict == "fail")
    return [f"{check.name}: {check.detail}" for check in failed if check.name in _DATA_CHECKS]


def breakage(result: ScenarioResult) -> str | None:
    """Why the trial says nothing of its arm, and has to be run again."""
    if result.duration_s is None:
        return "it was cut short"
    # `cpu-budget` is inconclusive at no moment when the trial ended too soon to be sampled.
    broken = (c for c in wording.problems(result) if c.name in _HARNESS_CHECKS)
    return next((c.detail for c in broken if c.name != "cpu-budget" or c.t is not None), None)


def gather(run: RunFolder) -> StudyResults:
    study, summary = Study.load(run), run.summary()
    stored = {result.id: result for result in summary.scenarios}
    trials = [trial for trial in study.trials if trial.id not in summary.skipped]
    readings, errors = [], []
    notes = [f"Skipped {wording.short_name(id)}: {why}." for id, why in summary.skipped.items()]
    for trial in trials:
        if not (result := stored.get(trial.id)):
            continue
        name = wording.short_name(trial.id)
        errors += [f"DATA LOST OR WRONG in {name}. {fault}" for fault in data_faults(result)]
        record, damage = read_record(run, result)
        if why := breakage(result) or damage:
            errors.append(f"{name} gave no figures: {why}")
            continue
        reading = read(trial, record)
        readings.append((trial, reading))
        notes += [f"Figures of {name} are left out: {why}." for why in reading.omissions]
        notes += [
            f"The data of {name} could not be verified: {check.detail}."
            for check in result.checks
            if check.name == "durability" and check.verdict == "inconclusive"
        ]
    if missing := sum(trial.id not in stored for trial in trials):
        errors.append(f"{missing} of {len(trials)} trials have not run. Go on with --resume.")
    tables = tabulate(trials, readings)
    for part in PARTS:
        arms = [arm for table in tables if table.part == part for arm in table.arms]
        if arms and not missing and not any(arm.samples for arm in arms):
            errors.append(f"No trial of the part {part} gave a figure.")
    if not trials:
        errors.append("Every trial was skipped, so this study proves nothing.")
    return StudyResults(summary, tables, readings, errors, notes)


def tabulate(trials: list[Trial], readings: list[tuple[Trial, Reading]]) -> list[Table]:
    arms: dict[tuple[Part, float], dict[str, Arm]] = {}
    for trial in sorted(trials, key=_place):
        for name in _arm_names(trial):
            arms.setdefault((trial.part, trial.cpus), {}).setdefault(name, Arm(name, trial))
    for trial, reading in readings:
        for name, key, value in reading.values:
            arm = arms[trial.part, trial.cpus][name]
            arm.samples.setdefault(key, []).append(value)
            arm.cgroups |= reading.cgroups
    return [Table(part, cpus, list(found.values())) for (part, cpus), found in arms.items()]


def _place(trial: Trial) -> tuple[object, ...]:
    within_table = (
        trial.request_m,
        trial.limit_m,
        trial.debounce_s,
        trial.clusters,
        trial.pool or 0,
        trial.arm,
    )
    return PARTS.index(trial.part), trial.cpus, *within_table


def _arm_names(trial: Trial) -> list[str]:
    if trial.part == "profile":  # the trial's name has them by election timeout
        return sorted(trial.profiles, key=trial.arm.split(" and ").index)
    return list(FOOTPRINT_ARMS) if trial.part == "footprint" else [trial.arm]
