"""Plays schedules one after another on a cluster, each as a scenario of a run."""

import shlex
from dataclasses import dataclass

from stress import progress
from stress.cluster.testbed import Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.explore.played import Played
from stress.explore.player import Player
from stress.explore.schedule import Schedule, keys_of
from stress.explore.shrinker import Failure
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import KUBERNETES, CheckResult, ScenarioResult
from stress.report import wording
from stress.scenario import Scenario
from stress.scenario.run import forget_known_passes, run_scenario

SCHEDULE_FILE = "schedule.yaml"


@dataclass(frozen=True)
class Outcome:
    result: ScenarioResult
    played: list[Played]
    evidence: str  # its folder

    @property
    def failed_checks(self) -> list[CheckResult]:
        """Less the target's known failures. The likeliest cause comes first."""
        return [check for check in wording.problems(self.result) if check.verdict == "fail"]

    def failures(self) -> dict[str, Failure]:
        """By check, in that order."""
        skipped = frozenset(index for index, each in enumerate(self.played) if not each.pair)
        failures: dict[str, Failure] = {}
        for check in self.failed_checks:
            begun = sum(check.t is None or each.t <= check.t for each in self.played)
            failures.setdefault(check.name, Failure(check.detail, self.evidence, begun, skipped))
        return failures

    def decides(self, check: str) -> bool:
        """Whether the run shows that the check fails, or that it holds."""
        verdicts = {each.verdict for each in self.result.checks if each.name == check}
        if not verdicts:  # it did not apply, unless the run broke off before it could
            return wording.outcome(self.result) != "inconclusive"
        return "fail" in verdicts or "inconclusive" not in verdicts


def act_out(etcd: Scenario, schedule: Schedule, played: list[Played], strict: bool) -> None:
    """`played` is filled even if the scenario stops."""
    player = Player(etcd, **keys_of(schedule.start))
    try:
        for step in schedule.steps:
            keys = keys_of(step)
            player.do(keys.pop("do"), **keys)
        player.finish()
    finally:
        played += player.played
    if strict:
        player.require_every_step()


def replay_command(file: object, settings: Settings) -> str:
    flags = [flag for flag in settings.rerun_args() if not flag.startswith("--stress-tier2")]
    return redact(shlex.join(["etcd-stress", "replay", str(file), *flags]))


class ScheduleRunner:
    def __init__(self, testbed: Testbed, settings: Settings) -> None:
        self._testbed = testbed
        self._settings = settings

    def load_etcd(self, versions: list[str]) -> None:
        for version in versions:
            image = self._settings.target.members.image_for(version)
            self._testbed.ensure_etcd(image, version)

    def play(self, run: RunFolder, name: str, schedule: Schedule, strict: bool = False) -> Outcome:
        """With `strict`, a step that is skipped keeps it from passing."""
        progress.say(wording.one_line(f"{name}: {schedule}"))
        scenario_id = f"explore::test_schedule[{name}]"
        file = run.scenario_folder(scenario_id) / SCHEDULE_FILE
        file.write_text(schedule.as_yaml(), encoding="utf-8")
        rerun = replay_command(file, self._settings)
        unjudged = ScenarioResult(id=scenario_id, tier=None, verdict="inconclusive", rerun=rerun)
        played: list[Played] = []
        result = run_scenario(
            self._testbed,
            self._settings,
            run,
            unjudged,
            lambda etcd: act_out(etcd, schedule, played, strict),
        )
        forget_known_passes(result)
        run.put(result)
        remarks = [f"{check.name}: {check.detail}" for check in wording.problems(result)]
        remarks += [f"{each.step}: {each.missed}" for each in played if each.missed]
        progress.say(f"  {wording.outcome(result)} in {wording.duration(result.duration_s)}")
        for remark in remarks:
            progress.say(f"    {wording.one_line(redact(remark))}")
        for check in result.checks:
            if check.name == KUBERNETES:  # every later schedule would wait in vain too
                raise StressError(
                    f"the kind cluster is broken: {check.detail}. Run again on a new one"
                )
        return Outcome(result, played, str(file.parent))
