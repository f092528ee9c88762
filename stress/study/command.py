"""`etcd-stress qos`: starts or resumes a study, and reports on it."""

import argparse
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

from stress import progress
from stress.clients.kube import KubeError
from stress.cluster.kind import lifecycle
from stress.config import options
from stress.config.settings import Settings, available_cores
from stress.errors import StressError
from stress.record import RecordError
from stress.record.redaction import redact
from stress.record.run_folder import RunFolder
from stress.record.summary import Summary
from stress.report import wording, write_junit, write_reports
from stress.scenario.link import ObserverError
from stress.study.answers import answers, measured_on
from stress.study.design import Design, listed
from stress.study.files import write_study
from stress.study.plan import plan, reason_to_skip
from stress.study.results import gather
from stress.study.runner import TrialRunner, pending
from stress.study.saved import CpuBudget, Study

# A resumed study keeps its plan. Operator arguments may be needed again, as secrets aren't saved.
_MAY_GO_WITH_RESUME = {"command", "on_records", "resume", "stress_operator_arg", "stress_reuse"}
_SAME_ON_RESUME = ("cgroup", "arch", "machine", "etcd", "kubernetes", "target")


def qos(args: argparse.Namespace, words: Sequence[str]) -> int:
    try:
        run = _resume(args) if args.resume else _start(args, words)
    except RecordError as error:
        raise StressError(str(error)) from None
    return _report(run)


def _start(args: argparse.Namespace, words: Sequence[str]) -> RunFolder:
    design, started = Design.from_args(args), time.time()
    usual = ["1"] if design.quick or available_cores() < 2 else ["1", "2"]
    by_budget = [
        Settings.from_args(argparse.Namespace(**vars(args) | {"stress_cpus": cpus}))
        for cpus in listed("--cpus", args.budgets, str) or usual
    ]
    budgets = [CpuBudget(each.cpus, each.cpu_mode) for each in by_budget]
    if len(set(budgets)) < len(budgets):
        raise StressError(f"--cpus is `{args.budgets}`: name each value once")
    settings = max(by_budget, key=lambda each: each.cpus)
    if reason := settings.target.lacks_operator():
        raise StressError(f"{reason}, and the study measures one: use `etcd-stress run` instead")
    if len(settings.kind_config.get("nodes") or []) > 1:
        raise StressError("a study needs a kind config of one node, so that all share its CPU")
    skipped = {part: why for part in design.parts if (why := reason_to_skip(part, settings.target))}
    trials = plan(design, [budget.cpus for budget in budgets], settings.target, settings.seed)
    if not trials:
        raise StressError(f"there is nothing to run: {'; '.join(skipped.values())}")
    for trial in trials:
        if 0 < trial.limit_m < trial.request_m:
            raise StressError(f"--limits: give none below the members' request, {trial.request_m}m")
    for part, why in skipped.items():
        progress.say(f"skipping {part}: {why}")
    expected = wording.duration(sum(trial.expected_s for trial in trials))
    progress.say(f"{len(trials)} trials, about {expected} once the cluster is up")
    study = Study(
        flags=_flags(settings), budgets=budgets, trials=trials, most_s=design.minutes * 60
    )
    with lifecycle.running(settings) as testbed:
        if design.v2_weights and testbed.environment.get("cgroup") != 1:
            raise StressError("this machine has the weights of cgroup v2: leave out --v2-weights")
        budgets_shown = {
            "cpus": " / ".join(f"{budget.cpus:g}" for budget in budgets),
            "cpu_mode": " / ".join(dict.fromkeys(budget.mode for budget in budgets)),
        }
        loads = {"workload": "as each part says"}
        if design.v2_weights:
            loads["weights"] = "those of cgroup v2, set by hand"
        summary = Summary(
            started=started,
            command=redact(shlex.join(["etcd-stress", *words])),
            environment={**testbed.environment, **budgets_shown, **loads},
            skipped={f"qos::{part}": why for part, why in skipped.items()},
        )
        run = RunFolder.create(settings.reports, summary)
        study.save(run)
        _carry_out(TrialRunner(testbed, settings, study, run), run, started)
    return run


def _resume(args: argparse.Namespace) -> RunFolder:
    given = {key for key, value in vars(args).items() if value not in (None, False)}
    if given - _MAY_GO_WITH_RESUME:
        raise StressError("--resume goes on with the saved plan: leave the other flags out")
    run = RunFolder.open(args.resume)
    study, summary = Study.load(run), run.summary()
    if not pending(study, run):
        return run
    parser = argparse.ArgumentParser(prog="the saved study")
    options.add_to_argparse(parser)
    saved = parser.parse_args(study.flags)
    saved.stress_operator_arg = args.stress_operator_arg or saved.stress_operator_arg
    settings = replace(Settings.from_args(saved), reuse=bool(args.stress_reuse))
    if _flags(settings) != study.flags:
        raise StressError(f"--resume: the study was begun with {shlex.join(study.flags)}")
    started = time.time() - sum(result.duration_s or 0 for result in summary.scenarios)
    with lifecycle.running(settings) as testbed:
        for key in _SAME_ON_RESUME:
            if (was := summary.environment.get(key)) != (now := testbed.environment.get(key)):
                raise StressError(f"--resume: {key} was {was}, and is now {now}. Start afresh.")
        _carry_out(TrialRunner(testbed, settings, study, run), run, started)
    return run


def _flags(settings: Settings) -> list[str]:
    return [redact(flag) for flag in settings.rerun_args()]


def _carry_out(runner: TrialRunner, run: RunFolder, started: float) -> None:
    try:
        runner.run(started)
    except BaseException as error:
        _report(run)
        progress.say(f"to go on: etcd-stress qos --resume {shlex.quote(str(run.path))}")
        if isinstance(error, KubeError | ObserverError):
            raise StressError(str(error)) from None
        raise
    run.mark_ended(since=started)


def _report(run: RunFolder) -> int:
    write_junit(run)
    write_reports(run)
    results = gather(run)
    page = write_study(run, results)
    lines = [f"{a.question} On {a.budget}: {a.verdict}" for a in answers(results.tables)]
    lines.append(f"Measured on {measured_on(results.summary)}.")
    lines += [*results.notes, *(f"error: {error}" for error in results.errors), f"Report: {page}"]
    print("\n".join(map(wording.one_line, lines)))
    return 1 if results.errors else 0
