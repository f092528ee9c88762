"""study.json: the plan, kept in the run's folder so that a study can be resumed and redrawn."""

from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import TypeAdapter, ValidationError

from stress.config.settings import CpuMode
from stress.record import RecordError
from stress.record.run_folder import RunFolder, broken
from stress.study.design import Part
from stress.study.plan import Trial

STUDY = "study.json"


@dataclass(frozen=True)
class CpuBudget:
    cpus: float
    mode: CpuMode


@dataclass(frozen=True, kw_only=True)
class Study:
    format: Literal[1] = 1
    flags: list[str]  # what is tested, as `Settings.rerun_args` gives it
    budgets: list[CpuBudget]
    trials: list[Trial]
    most_s: float = 0  # until then, what is too few to tell gets further rounds
    repeated: list[tuple[Part, float]] = field(default_factory=list)  # with the budget

    @classmethod
    def load(cls, run: RunFolder) -> Self:
        file = run.path / STUDY
        try:
            return TypeAdapter(cls).validate_json(file.read_bytes())
        except FileNotFoundError:
            raise RecordError(f"{run.path} is not a study: it has no {STUDY}") from None
        except ValidationError as error:
            raise broken(file, error) from None

    def save(self, run: RunFolder) -> None:
        run.write(STUDY, TypeAdapter(Study).dump_json(self, indent=1).decode() + "\n")
