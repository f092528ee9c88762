import codecs
import time

import pytest

from stress.config import userfile
from stress.errors import StressError

TEXT = "# café\nname: é\nitems:\n  - 1\n  - two\n"


def load(tmp_path, content):
    path = tmp_path / "file.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return userfile.load(path)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-le"),
        TEXT.encode("utf-16-be"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        TEXT.encode("utf-32-le"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        f"{TEXT}---\n".encode(),
    ],
    ids=range(11),
)
def test_values_and_lines_survive_the_way_a_file_was_saved(tmp_path, content):
    document = load(tmp_path, content)
    assert document.data == {"name": "é", "items": [1, "two"]}
    assert document.lines["items", 1] == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "is empty"),
        ("- a\n", "line 1: expected `key: value`"),
        ("a: 1\nb: 2\na: 3\n", "line 3: `a` is already set on line 1"),
        ("a: 1\n---\nb: 2\n", "line 3: a second YAML document"),
        ("a:\n\tb: 1\n", "line 2: .*not tabs"),
        ("a: 1\nb:\xa02\nc: 3\n", "line 2: replace the no-break space"),
        ("a:\n\xa0\xa0b: 1\n", "line 2: replace the no-break space"),
        ("```yaml\na: 1\n```\n", "line 1: .*Markdown fence"),
        ("a: 1\nb: 'open\nc: 2\n", "from line 2"),
        ("a: 1\nb: {name}\n", 'line 2: put {name} in quotes: "{name}"'),
        ("a: 1\nb: \x07\n", "line 2: remove the control character"),
        (b"a: 1\nb: caf\xe9\n", "line 2: .*UTF-8"),
        (codecs.BOM_UTF8 + b"a: 1\n\xe9: 2\n", "line 2: .*UTF-8"),
        ("a: !!python/name:os.getcwd ''\n", "tag .* is not supported"),
        ("a: !include [other.yaml]\n", "tag .* is not supported"),
        ("a: !!int one\n", "not a valid int"),
        ("a: &a [*a]\n", "contains itself"),
        ("a: *nowhere\n", "undefined alias"),
        ("? [a]\n: 1\n", "key must be plain text"),
        ("a: {<<: 1}\n", "`<<` takes a mapping"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(StressError, match=message):
        load(tmp_path, content)


def chain(link, length):
    lines = (f"a{n}: &a{n} {link.replace('@', f'*a{n - 1}')}\n" for n in range(1, length))
    return "a0: &a0 {x: 1}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (chain("[@, @, @, @, @, @, @, @, @]", 20), "10,000 values"),
        (chain("{<<: [@, @, @, @, @, @, @, @, @]}", 20), "10,000 values"),
        (chain("[@]", 50), "32 levels"),
        ("a: " + "[" * 100_000, "32 levels"),
        ("a: " + "x" * userfile.MAX_BYTES, "256 KiB"),
    ],
    ids=["aliases", "merges", "stacked", "deep", "large"],
)
def test_a_file_over_a_limit_is_refused_at_once(tmp_path, content, message):
    started = time.process_time()
    with pytest.raises(StressError, match=message):
        load(tmp_path, content)
    assert time.process_time() - started < 1


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(tmp_path):
    document = load(tmp_path, "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}\n")
    assert document.data["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    "merges", ["<<: [*a, *b]", "<<: [*a, *b, *a]", "<<: *a, <<: *b"], ids=range(3)
)
def test_the_earlier_merge_wins_over_one_that_builds_on_it(tmp_path, merges):
    document = load(tmp_path, f"a: &a {{x: 1}}\nb: &b {{<<: *a, x: 2, y: 2}}\nc: {{{merges}}}\n")
    assert document.data == {"a": {"x": 1}, "b": {"x": 2, "y": 2}, "c": {"x": 1, "y": 2}}
    assert document.lines["c", "x"] == 1


def test_dates_times_and_keys_stay_text(tmp_path):
    document = load(tmp_path, "on: 2024-01-02\n1: 1:30\nempty: {a: }\n")
    assert document.data == {"on": "2024-01-02", "1": "1:30", "empty": {"a": None}}


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_what_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(StressError, match="cannot read"):
        userfile.load(tmp_path / name)
