"""Saved records, each with the verdict that it must get."""

import csv
import lzma
from dataclasses import astuple, dataclass
from pathlib import Path

from stress.checks import Record
from stress.record.codec import decode

FOLDER = Path(__file__).with_name("records")
TABLE = Path(__file__).with_name("expected.tsv")
ACCEPTS = {
    "pass": {"pass"},
    "fail": {"fail"},
    "inconclusive": {"inconclusive"},
    "not-fail": {"pass", "inconclusive"},
}


@dataclass(frozen=True)
class Case:
    name: str
    wanted: str  # of the whole scenario
    failing: str  # with `fail`, exactly the checks that fail, by commas
    about: str

    @property
    def path(self):
        return FOLDER / f"{self.name}.jsonl.xz"

    def events(self):
        with lzma.open(self.path) as lines:
            return list(filter(None, map(decode, lines)))

    def record(self):
        return Record(self.events())

    def save(self, events):
        self.path.write_bytes(lzma.compress(events, preset=9))
        with TABLE.open("a", encoding="utf-8", newline="") as table:
            csv.writer(table, delimiter="\t", lineterminator="\n").writerow(astuple(self))


def cases():
    with TABLE.open(encoding="utf-8", newline="") as table:
        return [Case(**row) for row in csv.DictReader(table, delimiter="\t")]
