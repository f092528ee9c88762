"""`etcd-stress explore` and `etcd-stress replay`."""

import argparse
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

from stress import progress
from stress.checks.results import count
from stress.cluster.kind import lifecycle
from stress.config.flags import read_minutes, read_whole
from stress.config.settings import ETCD_RELEASES, Settings
from stress.errors import StressError
from stress.explore.exploration import Exploration, ExplorationLimits
from stress.explore.files import write_exploration
from stress.explore.findings import ExplorationResults
from stress.explore.generator import DEFAULT_MAX_SIZE, Generator
from stress.explore.reading import read_schedule
from stress.explore.runner import ScheduleRunner
from stress.explore.schedule import MAX_SIZE
from stress.record.redaction import redact
from stress.record.run_folder import SUMMARY, RunFolder
from stress.record.summary import Summary
from stress.report import wording, write_junit, write_reports
from stress.report.terminal import explain
from stress.scenario.link import ObserverError

DEFAULT_MINUTES = 10
DEFAULT_SHRINK_MINUTES = 5
MOST_TIMES = 1000
SHRINKING = "shrinking"


def explore(args: argparse.Namespace, words: Sequence[str]) -> int:
    settings, results = Settings.from_args(args), ExplorationResults()
    shrink_minutes = read_minutes("--shrink-minutes", args.shrink_minutes, DEFAULT_SHRINK_MINUTES)
    limits = ExplorationLimits(
        explore_s=60 * read_minutes("--minutes", args.minutes, DEFAULT_MINUTES),
        shrink_s=60 * shrink_minutes,
        findings=read_whole("--findings", args.findings, 1, MOST_TIMES),
    )
    max_size = read_whole("--max-size", args.max_size, 2, MAX_SIZE) or DEFAULT_MAX_SIZE
    # A run that names a release is about that release.
    upgrades = {"upgrades", "volumes"} <= settings.target.features and not settings.etcd_version
    generator = Generator(settings.target, settings.seed, max_size, upgrades, settings.proxy)
    progress.say(f"exploring with seed {settings.seed}")
    versions = [ETCD_RELEASES["3.5"], ETCD_RELEASES["3.6"]] if upgrades else []
    with _recorded(settings, words, versions) as (runner, run):

        @cache
        def shrinking() -> RunFolder:
            heading = replace(run.summary(), started=time.time(), scenarios=[])
            return RunFolder.create_at(run.path / SHRINKING, heading)

        save = partial(write_exploration, run, results, settings)
        exploration = Exploration(
            target=settings.target,
            generator=generator,
            limits=limits,
            results=results,
            play=partial(runner.play, run),
            play_candidate=lambda name, schedule: runner.play(shrinking(), name, schedule),
            save=save,
        )
        try:
            exploration.run()
            run.mark_ended()
        finally:
            print(save(), flush=True)
            if (run.path / SHRINKING / SUMMARY).exists():
                shrinking().mark_ended()
                write_reports(shrinking())
    if not results.covered:
        progress.say("no step was taken, so this exploration proves nothing")
        return 1
    return _exit_code(run, settings)


def replay(args: argparse.Namespace, words: Sequence[str]) -> int:
    settings = Settings.from_args(args)
    times = read_whole("--times", args.times, 1, MOST_TIMES) or 1
    schedule = read_schedule(args.file, settings.target)
    if args.dry_run:
        print(f"{schedule.as_yaml()}# fair to the target {wording.one_line(settings.target.name)}")
        return 0
    failures: Counter[str] = Counter()
    with _recorded(settings, words, schedule.versions()) as (runner, run):
        for number in range(1, times + 1):
            outcome = runner.play(run, f"replay-{number}", schedule, strict=True)
            failures.update(check.name for check in outcome.failed_checks)
            if account := explain(outcome.result, run.evidence_folder(outcome.result)):
                print(redact(account), end="\n\n")
        run.mark_ended()
    for check, failed in failures.items():
        print(f"{check} failed {failed} of {times}")
    print(f"{count(times, 'run')}: {wording.counts(run.summary())}")
    print(f"Report: {run.path / 'report.html'}")
    return _exit_code(run, settings)


@contextmanager
def _recorded(
    settings: Settings, words: Sequence[str], versions: list[str]
) -> Iterator[tuple[ScheduleRunner, RunFolder]]:
    """A cluster and a run, whose usual reports are written however the block ends."""
    started = time.time()
    with lifecycle.running(settings) as testbed:
        runner = ScheduleRunner(testbed, settings)
        runner.load_etcd(versions)
        command = redact(shlex.join(["etcd-stress", *words]))
        summary = Summary(started=started, command=command, environment=testbed.environment)
        run = RunFolder.create(settings.reports, summary)
        try:
            yield runner, run
        except ObserverError as error:
            raise StressError(str(error)) from None
        finally:
            write_junit(run)
            write_reports(run)


def _exit_code(run: RunFolder, settings: Settings) -> int:
    outcomes = set(map(wording.outcome, run.summary().scenarios))
    if "fail" in outcomes or outcomes == {"inconclusive"}:
        return 1
    return int("inconclusive" in outcomes and not settings.allow_inconclusive)
