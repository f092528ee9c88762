"""Add a record to the corpus, with the verdict that it should get."""

import argparse
from pathlib import Path

from stress.record.redaction import redact
from tests.corpus.cases import ACCEPTS, Case

parser = argparse.ArgumentParser(prog="python -m tests.corpus", description=__doc__)
parser.add_argument("name")
parser.add_argument("events", type=Path, help="a scenario's events.jsonl")
parser.add_argument("verdict", choices=ACCEPTS)
parser.add_argument("about", help="what it holds, and whether it is real")
parser.add_argument("--failing", default="", help="with `fail`: the checks that must, by commas")
args = parser.parse_args()
case = Case(args.name, args.verdict, args.failing, args.about)
if case.path.exists():
    parser.error(f"{case.path} exists: choose another name")
if (args.verdict == "fail") != bool(args.failing):
    parser.error("give --failing with the verdict `fail`, and only then")
case.save(redact(args.events.read_text(encoding="utf-8")).encode())
