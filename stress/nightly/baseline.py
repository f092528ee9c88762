"""Each part's last good nights, and how tonight differs from them."""

import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import RootModel

from stress.nightly import night
from stress.nightly.night import MERGED, Night, Outcome
from stress.record import RecordError
from stress.record.run_folder import SUMMARY, RunFolder
from stress.record.summary import Summary
from stress.report import wording
from stress.report.comparison import Comparison, compare_runs
from stress.report.runs import MERGED_FROM

# These run the same scenarios every night. Each has its own past: a profile changes the figures.
COMPARED = ("default", "slow", "clients", "drain")
NIGHTS_KEPT = 5


class LastGood(RootModel[dict[str, str]]):
    """The date, by part."""


@dataclass
class PartResult:
    name: str
    outcome: Outcome | None
    last_good: str | None
    summary: Summary | None = None
    earlier: list[Summary] = field(default_factory=list)  # oldest first
    comparison: Comparison | None = None

    @property
    def trouble(self) -> str | None:
        if self.outcome and not self.outcome.passed:
            return "ran out of time" if self.outcome.overran else "failed"
        if self.name not in COMPARED:
            return None if self.outcome else "did not run"
        if not self.summary:
            return "left no run" if self.outcome else "did not run"
        if self.summary.duration_s is None:
            return "is not whole"
        # Whether an inconclusive scenario may pass was for the part's own flags to say.
        if not wording.is_success(self.summary, allow_inconclusive=bool(self.outcome)):
            return "failed"
        if self.comparison and not self.comparison.common:
            return "has no scenario of its baseline"
        return "got worse" if self.comparison and self.comparison.regressions else None


@dataclass(frozen=True)
class Baseline:
    folder: Path

    def judge(self, tonight: Night, part: str) -> PartResult:
        result = PartResult(part, tonight.outcome(part), self._last_good().get(part))
        if (merged := tonight.folder / MERGED / part / SUMMARY).exists():
            run = RunFolder.open(merged.parent)
            result.summary = run.summary()
            others = (each for each in self._nights(part) if each.name != _name_of(run))
            result.earlier = [RunFolder.open(each).summary() for each in others]
            if result.earlier:
                result.comparison = compare_runs(result.earlier, [result.summary])
        return result

    def keep(self, tonight: Night, part: str) -> None:
        if part in COMPARED:
            run = RunFolder.open(tonight.folder / MERGED / part)
            kept = self.folder / part / _name_of(run)
            kept.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(run.path / SUMMARY, kept / SUMMARY)
            for old in self._nights(part)[:-NIGHTS_KEPT]:
                shutil.rmtree(old)
        dates = self._last_good() | {part: f"{datetime.now(UTC):%Y-%m-%d}"}
        night.write(self.folder / "last-good.json", LastGood(dates))

    def _last_good(self) -> dict[str, str]:
        stored = night.read(self.folder / "last-good.json", LastGood)
        return stored.root if stored else {}

    def _nights(self, part: str) -> list[Path]:
        return sorted(file.parent for file in (self.folder / part).glob(f"[0-9]*-*-*/{SUMMARY}"))


def _name_of(merged: RunFolder) -> str:
    """The night's first run, so that keeping a night twice does not count it twice."""
    names = (merged.path / MERGED_FROM).read_text().split()
    if not names:
        raise RecordError(f"{merged.path} names no source: run make nightly-compare again")
    return Path(min(names)).name
