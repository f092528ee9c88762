"""`etcd-stress sweep`."""

import argparse
import shlex
import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from stress import progress
from stress.cluster.kind import lifecycle
from stress.config.flags import read_minutes, read_whole
from stress.config.settings import Settings
from stress.config.userfile import suggest
from stress.errors import StressError
from stress.record import RecordError
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.report import write_junit, write_reports
from stress.scenario.link import ObserverError
from stress.sweep import files, planning
from stress.sweep.faults import KINDS
from stress.sweep.operations import OPERATIONS
from stress.sweep.results import SweepResults
from stress.sweep.runner import SweepRunner
from stress.sweep.search import Sweep, SweepLimits

DEFAULT_MINUTES = 20
DEFAULT_NARROWING_RUNS = 10  # enough to find and confirm one fault among 64
MOST = 1000
RUNS_PER_CORE = 1.5  # they spend most of their time waiting for etcd and the kubelet
# A resumed sweep may have another of these, and nothing else.
_MAY_CHANGE = ("--stress-seed=", "--stress-tier2-slots=", "--stress-soak=")


def sweep(args: argparse.Namespace, words: Sequence[str]) -> int:
    settings = Settings.from_args(args)
    if reason := settings.target.lacks_operator():
        raise StressError(f"{reason}, so there are no writes to sweep")
    if not settings.proxy:
        raise StressError("a sweep works through the API proxy: turn stress_no_proxy off")
    narrowing_runs = read_whole("--narrow-runs", args.narrow_runs, 0, MOST)
    limits = SweepLimits(
        seconds=60 * read_minutes("--minutes", args.minutes, DEFAULT_MINUTES),
        at_once=_at_once(settings),
        narrowing_runs=DEFAULT_NARROWING_RUNS if narrowing_runs is None else narrowing_runs,
        findings=read_whole("--findings", args.findings, 1, MOST),
    )
    resumed = _opened(args.resume) if args.resume else None
    results = _resumed(resumed, settings, args) if resumed else _fresh(settings, args)
    started = time.time()
    with lifecycle.running(settings) as testbed:
        if reason := testbed.lacks.get("proxy"):
            raise StressError(f"this operator cannot be swept: {reason}")
        command = redact(shlex.join(["etcd-stress", *words]))
        summary = Summary(started=started, command=command, environment=testbed.environment)
        run = resumed or RunFolder.create(settings.reports, summary)
        with run.edit() as stored:
            stored.duration_s = None
        progress.say(f"sweeping into {run.path}")
        save = partial(files.write_results, run, results)
        try:
            save()
            Sweep(results, limits, SweepRunner(testbed, settings, run, results).play, save).run()
            run.mark_ended(since=time.time() - results.seconds)
        except ObserverError as error:
            raise StressError(str(error)) from None
        finally:
            write_junit(run)
            write_reports(run)
            print(save(), flush=True)
    return _exit_code(results, settings)


def _at_once(settings: Settings) -> int:
    workers = settings.target.workers_with(settings.operator_args)
    return max(1, min(int(settings.cpus * RUNS_PER_CORE), workers or MOST))


def _tested(settings: Settings) -> list[str]:
    return [redact(flag) for flag in settings.rerun_args() if not flag.startswith(_MAY_CHANGE)]


def _fresh(settings: Settings, args: argparse.Namespace) -> SweepResults:
    kinds = _chosen("--faults", args.faults, KINDS)
    if not settings.target.gives("operator.lease"):
        kinds = [name for name in kinds if not KINDS[name].standby]
    if not kinds:
        raise StressError(f"--faults {args.faults} needs `operator.lease` in the target")
    number, shards = settings.shard or (1, 1)
    if shards > len(kinds):
        raise StressError(
            f"a sweep is dealt by kind of fault, and this one has {len(kinds)}: "
            "use no more shards than that, and give `operator.lease` in the target for cut-off"
        )
    operations = _chosen("--operations", args.operations, OPERATIONS)
    left_out = planning.inapplicable(settings.target)
    if not any(planning.tour_of(name, left_out) for name in operations):
        raise StressError(f"the target {settings.target.name} allows none of these --operations")
    part = [f"--faults={','.join(kinds)}"] * (args.faults is not None)
    part += [f"--operations={','.join(operations)}"] * (len(operations) < len(OPERATIONS))
    part += [f"--shard={number}/{shards}"] * (shards > 1)
    return SweepResults(
        part=part,
        tested=_tested(settings),
        operations=operations,
        kinds=kinds[number - 1 :: shards],
        left_out=left_out,
    )


def _opened(path: Path) -> RunFolder:
    try:
        return RunFolder.open(path)
    except RecordError as error:
        raise StressError(str(error)) from None


def _resumed(run: RunFolder, settings: Settings, args: argparse.Namespace) -> SweepResults:
    if any(each is not None for each in (args.faults, args.operations, args.stress_shard)):
        raise StressError("--resume keeps the sweep's own --faults, --operations and --shard")
    results = files.read_results(run)
    if results.tested != _tested(settings):
        raise StressError(
            f"the sweep in {run.path} tested something else: give {shlex.join(results.tested)}"
        )
    return results


def _chosen(flag: str, text: str | None, known: Iterable[str]) -> list[str]:
    names = list(known)
    given = names if text is None else [word.strip().lower() for word in text.split(",")]
    for word in given:
        if word not in names:
            raise StressError(f"{flag} names `{word}`: {suggest(word, names)}")
    return [name for name in names if name in given]


def _exit_code(results: SweepResults, settings: Settings) -> int:
    if not results.count("passed", "failed") and not results.findings:
        progress.say("no fault was delivered and judged, so this sweep proves nothing")
        return 1
    is_in_doubt = results.count("inconclusive") or planning.unlearned(results)
    return int(bool(results.findings or (is_in_doubt and not settings.allow_inconclusive)))
