"""The steps of `make nightly` that are not its parts."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import time
from pathlib import Path

from stress import progress
from stress.nightly.baseline import COMPARED, Baseline
from stress.nightly.night import MERGED, PAGE, Heading, Night, Outcome
from stress.nightly.page import night_page
from stress.record import RecordError
from stress.report import commands

INTERRUPTED = 130
ALWAYS_DUE = ("default", "slow", "drain")


def begin(night: Night, arguments: list[str]) -> None:
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True).stdout
    digest = hashlib.sha256(repr(arguments).encode()).hexdigest()
    night.begin(Heading(commit=commit.decode().strip(), arguments=digest))
    if done := [part for part in night.parts if part not in night.due]:
        progress.say(f"going on with an interrupted night, which has run {', '.join(done)}")


def run_part(night: Night, part: str, shard: str, command: list[str]) -> int:
    started = time.monotonic()
    with subprocess.Popen(command) as child:
        try:
            status = child.wait()
        except KeyboardInterrupt:  # the child has had it too, and is writing its report
            child.wait()
            return INTERRUPTED
    if status < 0 or status == INTERRUPTED:
        return INTERRUPTED
    night.note(part, shard, Outcome(passed=not status, seconds=time.monotonic() - started))
    return status


def compare(night: Night, baseline: Baseline) -> int:
    for part in COMPARED:
        merged = night.folder / MERGED / part
        shutil.rmtree(merged, ignore_errors=True)
        if (night.folder / part).exists():
            commands.report([night.folder / part], merged)
    # Where parts are run one by one, as in a workflow, only the tiers and the drain must be there.
    parts = (p for p in night.parts if night.heading or night.outcome(p) or p in ALWAYS_DUE)
    results = [baseline.judge(night, part) for part in parts]
    night.folder.mkdir(parents=True, exist_ok=True)
    (night.folder / PAGE).write_text(page := night_page(results), encoding="utf-8")
    print(f"{page}\nThis page is {night.folder / PAGE}.")
    return int(any(each.trouble for each in results))


def keep(night: Night, baseline: Baseline) -> None:
    if not (night.folder / PAGE).exists():
        raise RecordError(f"{night.folder / PAGE} is missing: run make nightly-compare first")
    good = [part for part in night.parts if not baseline.judge(night, part).trouble]
    for part in good:
        baseline.keep(night, part)
    progress.say(f"added to {baseline.folder}: {', '.join(good) or 'nothing'}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m stress.nightly", description=__doc__)
    parser.add_argument("--night", type=Path, required=True)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--parts", type=str.split, required=True)
    parser.add_argument("--shard", default="1/1")
    parser.add_argument("step", choices=("begin", "due", "part", "compare", "keep", "end", "clear"))
    parser.add_argument("words", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    night, baseline = Night(args.night, args.parts), Baseline(args.baseline)
    try:
        match args.step:
            case "begin":
                begin(night, [args.shard, *args.words])
            case "due":
                print(*night.due)
            case "part":
                return run_part(night, args.words[0], args.shard, args.words[1:])
            case "compare":
                return compare(night, baseline)
            case "keep":
                keep(night, baseline)
            case "end":
                night.end()
            case "clear":
                night.clear()
    except (RecordError, OSError) as error:
        progress.say(str(error))
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
