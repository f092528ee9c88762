"""Run the seeded defects on kind, and fail unless each is caught by the check that should."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from stress import progress
from stress.clients.kube import KubeError
from stress.cluster.kind import lifecycle
from stress.config import options
from stress.config.settings import Settings
from stress.errors import StressError
from tests.mutants import hunts, image, sweeps
from tests.mutants.api_defects import API_DEFECTS, ApiDefect
from tests.mutants.defects import DEFECTS, Defect
from tests.mutants.outcomes import CAUGHT, Outcome, table
from tests.mutants.runs import LOG, Runs, write_impatient_target

CONTROL = "control"
_OPTIONS = "cpus cpu-mode profile etcd-version seed node-image kind-config reuse reports"


def main(argv: Sequence[str]) -> int:
    args = _parse(argv)
    known = _known(args.sweep)
    defects = [known[name] for name in dict.fromkeys(args.names or known)]
    try:
        settings = Settings.from_args(args)
        defects = _those_that_fit(defects, len(settings.kind_config["nodes"]), bool(args.names))
        folder = settings.reports / "mutants"
        target = write_impatient_target(folder)
        tag = image.build()
        with nullcontext() if settings.reuse else lifecycle.lent(settings) as cluster:
            runs = Runs(settings, target, folder, cluster)
            if args.explore:
                return hunts.hunt_all(runs, tag, defects, args.minutes or 10, not args.no_control)
            if args.sweep:
                minutes, control = args.minutes or 20, not args.no_control
                return sweeps.sweep_all(runs, tag, defects, minutes, args.aimed, control)
            unsound = set() if args.no_control else _failures_of_the_control(runs, defects)
            outcomes = [_try(runs, tag, each, each.scenario in unsound) for each in defects]
    except (StressError, KubeError) as error:
        print(f"etcd-stress: {error}", file=sys.stderr)
        return 2
    caught = sum(outcome.verdict == CAUGHT for outcome in outcomes)
    print(table(outcomes))
    print(f"\n{caught} of {len(outcomes)} caught, with seed {settings.seed}.")
    if args.no_control:
        print("The scenarios were not run on the real operator.")
    print(f"Each run's report and {LOG} are under {folder}.")
    return 0 if caught == len(outcomes) else 1


def _known(sweep: bool) -> dict[str, Defect | ApiDefect]:
    if sweep:
        return {defect.name: defect for defect in API_DEFECTS}
    return DEFECTS | {defect.name: defect for defect in API_DEFECTS if defect.scenario}


def _those_that_fit(defects: Sequence[Defect], nodes: int, are_named: bool) -> list[Defect]:
    unfit = [defect for defect in defects if getattr(defect, "nodes", 1) > nodes]
    for defect in unfit:
        problem = f"{defect.name} needs --kind-config examples/kind-multi-node.yaml"
        if are_named:
            raise StressError(problem)
        progress.say(f"left out: {problem}")
    return [defect for defect in defects if defect not in unfit]


def _flags_for(*defects: Defect) -> set[str]:
    return {flag for defect in defects for flag in getattr(defect, "flags", ())}


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.mutants", description=__doc__)
    known = ", ".join(DEFECTS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{known} (default: all)")
    parser.add_argument(
        "--no-control", action="store_true", help="don't run the scenarios on the real operator"
    )
    parser.add_argument(
        "--explore", action="store_true", help="use `etcd-stress explore`, and no written scenario"
    )
    parser.add_argument(
        "--sweep", action="store_true", help="use `etcd-stress sweep`, on the defects in API calls"
    )
    parser.add_argument(
        "--aimed", action="store_true", help="sweep only the fault and operations that show each"
    )
    parser.add_argument(
        "--minutes", type=float, help="for each defect (default: 10 to explore, 20 to sweep)"
    )
    options.add_to_argparse(parser, _OPTIONS.split())
    args = parser.parse_intermixed_args(argv)
    if args.sweep and args.explore:
        parser.error("give --sweep or --explore, not both")
    if unknown := [name for name in args.names if name not in _known(args.sweep)]:
        known = ", ".join(_known(args.sweep))
        parser.error(f"no defect is named {', '.join(unknown)}; choose from {known}")
    return args


def _failures_of_the_control(runs: Runs, defects: Sequence[Defect]) -> set[str]:
    scenarios = sorted({defect.scenario for defect in defects})
    with progress.step("running the scenarios on the real operator"):
        results = runs.run(CONTROL, scenarios, *_flags_for(*defects))
    unsound = {each for each in scenarios if each not in results or results[each].verdict != "pass"}
    for scenario in sorted(unsound):
        progress.say(f"the real operator did not pass {scenario}: see {CONTROL}/{LOG}")
    return unsound


def _try(runs: Runs, tag: str, defect: Defect, control_failed: bool) -> Outcome:
    flags = (*image.flags(tag, defect.name), *_flags_for(defect))
    results = runs.run(defect.name, [defect.scenario], *flags)
    outcome = Outcome(defect, results.get(defect.scenario), control_failed)
    progress.say(f"{defect.name}: {outcome.verdict}")
    return outcome
