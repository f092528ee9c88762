"""The `etcd-stress` command. Each subcommand imports only what it needs."""

import argparse
import signal
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

from stress.config import options
from stress.errors import StressError
from stress.record.redaction import redact, redact_values

BAD_INPUT = 2
INTERRUPTED = 130

_WHAT_IS_TESTED = ("target", "operator-image", "operator-manifests", "etcd-version", "node-image")
_CLUSTER = (*_WHAT_IS_TESTED, "operator-arg", "cpus", "cpu-mode", "kind-config")
_INIT = ("operator-image", "operator-manifests", "node-image", "cpus", "kind-config")
_STUDY = (
    *_WHAT_IS_TESTED,
    *("operator-arg", "cpu-mode", "kind-config", "seed", "reports", "reuse", "no-proxy"),
)
_RUN = (*_CLUSTER, "profile", "seed", "reports", "keep", "reuse", "allow-inconclusive")
_SCHEDULES = (*_RUN, "no-proxy")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Everything after `run` is pytest's, which argparse can't be told.
    passes_through = words[:1] == ["run"] and words[1:] not in (["-h"], ["--help"])
    if not passes_through and _names_a_cluster(words):
        print(
            f"etcd-stress: `{words[0]}` does not work on an existing cluster. "
            "Only `etcd-stress run` and pytest take --stress-kubeconfig.",
            file=sys.stderr,
        )
        return BAD_INPUT
    args = _parser().parse_args(words[:1] if passes_through else words)
    if passes_through:
        args.pytest_args = words[1:]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if args.command == "run":
            from stress.commands.run import run

            run(args.pytest_args)
        if args.command == "qos":
            from stress.study.command import qos

            return qos(args, words)
        if args.command == "init":
            from stress.discovery.command import init

            return init(args)
        if args.command in ("explore", "replay"):
            from stress.explore.command import explore, replay

            return (explore if args.command == "explore" else replay)(args, words)
        if args.command == "prune":
            from stress.commands.prune import prune

            return prune(args.reports, args.keep, args.images, args.dry_run)
        if args.command == "sweep":
            from stress.sweep.command import sweep

            return sweep(args, words)
        return _with_records(args) if args.on_records else _with_clusters(args)
    except (StressError, OSError) as error:
        print(f"etcd-stress: {redact_values(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        sys.excepthook = _print_masked
        raise


def _print_masked(_kind: object, error: BaseException, _trace: object) -> None:
    print(redact("".join(traceback.format_exception(error))), end="", file=sys.stderr)


def _names_a_cluster(words: Sequence[str]) -> bool:
    """The `--kubeconfig` of `up` is a file to write."""
    short = words[:1] != ["up"] and options.is_among("--kubeconfig", words[1:])
    return short or options.is_among("--stress-kubeconfig", words[1:])


def _with_records(args: argparse.Namespace) -> int:
    from stress.report import commands

    if args.command == "check":
        return commands.check(args.run, bool(args.stress_allow_inconclusive))
    if args.command == "report":
        from stress.study.redraw import redraw_studies

        status = commands.report(args.runs, args.into)
        if not status and not args.into:
            redraw_studies(args.runs)
        return status
    return commands.compare(args.a, args.b)


def _with_clusters(args: argparse.Namespace) -> int:
    from stress.commands import clusters, doctor
    from stress.commands.run import run
    from stress.config.settings import Settings

    if args.command == "down":
        return clusters.down()
    if args.command == "load":
        return clusters.load(args.archives)
    settings = Settings.from_args(args)
    if args.command == "setup":
        return clusters.setup(settings)
    if args.command == "up":
        return clusters.up(settings, args.kubeconfig)
    status = doctor.diagnose(settings)
    if args.self_test and not status:
        run(["-m", "calibration", *settings.rerun_args()])
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="etcd-stress",
        description="Stress tests for Kubernetes etcd operators, on real kind clusters.",
        epilog="example: etcd-stress setup && etcd-stress run -m tier1",
    )
    parser.add_argument("--version", action="version", version=version("etcd-stress"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(
        name: str, does: str, example: str, flags: Sequence[str] = (), on_records: bool = False
    ) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=does, description=does, epilog=f"example: etcd-stress {name} {example}"
        )
        command.set_defaults(on_records=on_records)
        options.add_to_argparse(command, flags)
        return command

    add("setup", "fetch and build what a run needs", "--etcd-version 3.6", _WHAT_IS_TESTED)
    example = "--operator-manifests config/default --operator-image my-operator:dev --sample e.yaml"
    _add_init_flags(add("init", "write a target, by trying an operator on kind", example, _INIT))
    load = add("load", "put images into the engine that runs use", "my-operator.tar")
    load.add_argument(
        "archives", type=Path, nargs="+", metavar="IMAGE.tar", help="as `docker save` writes"
    )
    doctor = add("doctor", "say what is missing, and how to mend it", "--self-test", _CLUSTER)
    doctor.add_argument(
        "--self-test", action="store_true", help="also calibrate the watcher and the sampler"
    )
    run = add("run", "run the shipped scenarios, from any folder", "-m tier1 -n 4 --stress-cpus 1")
    run.add_argument("pytest_args", nargs="*", help="pytest's; `pytest --help` lists ours too")
    up = add("up", "keep a cluster with the operator in it", "--kubeconfig kc.yaml", _CLUSTER)
    up.add_argument(
        "--kubeconfig", type=Path, required=True, metavar="PATH", help="a new file to write"
    )
    add("down", "remove the kept clusters", "")
    _add_prune_flags(add("prune", "remove old runs and images", "reports --keep 20 --images"))
    qos = add("qos", "measure what requests, profiles and pools do", "--cpus 1,2", _STUDY)
    _add_study_flags(qos)
    does = "play generated schedules of edits and faults, and shrink those that fail"
    _add_exploration_flags(add("explore", does, "--minutes 30 --seed 7", _SCHEDULES))
    example = "reports/latest/finding-1.yaml --times 5"
    replay = add("replay", "play a schedule file", example, _SCHEDULES)
    replay.add_argument("file", type=Path, metavar="FILE")
    replay.add_argument("--times", metavar="N", help="how often to play it (default: 1)")
    replay.add_argument("--dry-run", action="store_true", help="only check the file, and print it")
    does = "try each kind of API fault at each of the operator's writes"
    _add_sweep_flags(add("sweep", does, "--minutes 20", (*_RUN, "shard")))
    check = add(
        "check",
        "judge a saved run again",
        "reports/latest",
        ["allow-inconclusive"],
        on_records=True,
    )
    check.add_argument("run", type=Path, metavar="RUN")
    report = add("report", "draw a saved run again", "reports/latest", on_records=True)
    report.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    report.add_argument("--into", type=Path, metavar="DIR", help="merge the runs into one here")
    compare = add(
        "compare", "show what changed beyond the noise", "baseline/ reports/latest", on_records=True
    )
    compare.add_argument(
        "a", type=Path, metavar="A", help="the baseline: a run or a folder of runs"
    )
    compare.add_argument("b", type=Path, metavar="B", help="a run or a folder of runs")
    return parser


def _add_init_flags(init: argparse.ArgumentParser) -> None:
    add = partial(init.add_argument, type=Path, metavar="FILE")
    add("--sample", required=True, help="one resource that asks for an etcd cluster")
    add("--values", help="values for the operator's chart")
    add("--output", default=Path("target.yaml"), help="a new file to write (default: target.yaml)")


def _add_prune_flags(prune: argparse.ArgumentParser) -> None:
    add = prune.add_argument
    add("reports", type=Path, metavar="DIR", help="the folder that holds the runs")
    add("--keep", type=int, default=10, metavar="N", help="the newest runs to keep (default: 10)")
    add("--images", action="store_true", help="also images of earlier versions of the harness")
    add("--dry-run", action="store_true", help="only say what would go")


def _add_exploration_flags(explore: argparse.ArgumentParser) -> None:
    for flag, metavar, does in (
        ("--minutes", "M", "begin no schedule after this long (default: 10)"),
        ("--shrink-minutes", "M", "the search for each finding's smallest form (default: 5)"),
        ("--findings", "N", "stop after this many (default: no limit)"),
        ("--max-size", "N", "the largest cluster (default: 5)"),
    ):
        explore.add_argument(flag, metavar=metavar, help=does)


def _add_sweep_flags(sweep: argparse.ArgumentParser) -> None:
    for flag, metavar, does in (
        ("--minutes", "M", "begin no run after this long, but to narrow a failure (default: 20)"),
        ("--faults", "KIND,...", "only these kinds, like crash-after,error-500 (default: all)"),
        ("--operations", "NAME,...", "only in these, like grow,shrink (default: all)"),
        ("--narrow-runs", "N", "the most runs that narrow and confirm a failure (default: 10)"),
        ("--findings", "N", "stop after this many (default: no limit)"),
    ):
        sweep.add_argument(flag, metavar=metavar, help=does)
    sweep.add_argument("--resume", type=Path, metavar="DIR", help="go on with an earlier sweep")


def _add_study_flags(qos: argparse.ArgumentParser) -> None:
    qos.add_argument(
        "--cpus",
        "--stress-cpus",
        dest="budgets",
        metavar="N,...",
        help="the CPU budgets, fractions by quota (default: 1,2; with --quick, 1)",
    )
    for flag, metavar, does in (
        (
            "--only",
            "PART,...",
            "some of request, limit, capacity, profile, debounce, footprint, burst",
        ),
        ("--repeats", "N", "measurements of each arm (default: 3, the fewest that can tell)"),
        ("--minutes", "M", "until then, repeat what is too few to tell (default: 40)"),
        ("--requests", "CPU,...", "the members' requests; 0 is none (default: 0,10m,50m,150m)"),
        ("--limits", "CPU,...", "the members' CPU limits, against none (default: 100m,250m)"),
        ("--p99", "MS", "the latency within which a rate counts as served (default: 100)"),
        ("--clusters", "N,...", "how many clusters Burst grows at once (default: 1,3)"),
        ("--pools", "N,...", "the operator's worker pools in Burst (default: 1,5)"),
        (
            "--burst-repeats",
            "N",
            "trials of each arm of Burst (default: 3 to compare pools, else 1)",
        ),
        ("--disk-writes", "N", "the slow disk's writes a second (default: 5)"),
    ):
        qos.add_argument(flag, metavar=metavar, help=does)
    does = "on cgroup v1, give pods the weights of cgroup v2 beside a neighbour"
    qos.add_argument("--v2-weights", action="store_true", help=does)
    qos.add_argument("--quick", action="store_true", help="a first look, in under 5 minutes")
    qos.add_argument("--full", action="store_true", help="every arm under every budget, repeated")
    qos.add_argument("--resume", type=Path, metavar="DIR", help="go on with an interrupted study")


if __name__ == "__main__":
    sys.exit(main())
