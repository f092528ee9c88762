import random
import re
from pathlib import Path

import pytest

from stress.errors import StressError
from stress.explore.reading import read_schedule
from tests.explore.stand_in import REFERENCE, drawn
from tests.manual import examples

ROOT = Path(__file__).parents[2]
HEAD = "format: 1\nstart: {size: 3}\nsteps:\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "s.yaml").write_text(text)
        return read_schedule(tmp_path / "s.yaml", REFERENCE)

    return read


def test_what_is_written_is_read_back(read):
    for each in drawn(2, 60):
        assert read(each.as_yaml()) == each


def test_the_manual_shows_the_example(read):
    shown = examples("explore.md", "yaml")[0]
    assert read(shown) == read_schedule(ROOT / "examples/schedule.yaml", REFERENCE)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name: reference\n", "line 1: format: missing; if this is a schedule"),
        ("plan: []\nformat: 2\n", "line 2: format: this version reads only format 1"),
        (HEAD, "steps: missing"),
        (HEAD + "  []", "line 3: steps: unfair: there are none"),
        (HEAD + "- {do: kil}", "line 4: steps[0].do: `kil` is not known; did you mean `kill`?"),
        (HEAD + "- {do: kill}", "line 4: steps[0].member: missing"),
        (HEAD + "- do: hog\n  size: 3", "line 5: steps[0].size: `hog` takes no `size`"),
        (HEAD + "- {do: scale, size: 10}", "less than or equal to 9"),
        (HEAD + "- {do: hog, after_s: 2s}", "a number with no unit"),
        (HEAD + "- {do: hog, after_s: .nan}", "line 4: steps[0].after_s"),
        (HEAD + "- {do: upgrade, version: latest}", "write 3.5 or 3.6"),
        (HEAD + "- {do: crash_operator}\n" * 51, "at most 50"),
        (HEAD + "- {do: wipe, member: last}\n" * 2, "line 5: steps[1]: unfair: with data lost"),
        (HEAD + "- do: hog\n  When: learner", "line 5: steps[0].When: unfair: `learner` cannot"),
        (HEAD + "- {do: scale, size: 4, crash_at: afterPodDelete}", "reaches as it grows"),
        (HEAD + "- {do: evict, member: cut_off}", "line 4: steps[0].member: `evict` cannot aim"),
        (HEAD + "- {do: kill, member: cut_off}", "put a `partition` before it"),
        (HEAD + "- {do: heal}", "no fault is in force"),
        (HEAD + "- {do: hog}\n" + "- {do: crash_operator, after_s: 30}\n" * 3, "over 60 s"),
    ],
)
def test_a_mistake_names_its_line_its_key_and_the_fix(read, text, said):
    with pytest.raises(StressError, match=re.escape(said)):
        read(text)


def test_a_damaged_file_is_read_or_refused_and_never_crashes(read):
    rng, junk = random.Random(1), ["", "[]", "{}", "~", "-1", "1e999", "true", "[a]", "{a: b}", "é"]
    refusals = []
    for each in drawn(3, 20) * 15:
        words = re.split(r"(\w+)", each.as_yaml())
        words[rng.randrange(len(words))] = rng.choice(junk)
        try:
            read("".join(words))
        except StressError as error:
            refusals.append(str(error))
    assert len(refusals) > 200
    assert all("s.yaml, line " in refusal for refusal in refusals)
