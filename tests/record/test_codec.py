import json
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from stress.record import FORMAT, RecordError
from stress.record.codec import GrowingFile, decode, encode, read_events
from stress.record.effects import Effects
from stress.record.events import Begin, Contents, End, Fault, Member, Members, Op, ResourceStatus

PUT = Op(t=1.0, end=1.5, cluster="c", pod="c-0", kind="put", key="once/1", outcome="ok", value="")
MEMBER = Member(id="a1", pod="c-0", peer_url="http://c-0:2380", learner=False, started=True)


@pytest.mark.parametrize(
    "event",
    [
        PUT,
        End(),
        Fault(id=1, phase="begin", kind="own", effects=Effects(members="stops", lasts=True)),
        Contents(cluster="c", revision=1, values={"\ud800": "\udc00"}, last=True),
        Members(t=2.0, cluster="c", members=[MEMBER]),
        ResourceStatus(cluster="c", member_count=0, member_ids=[], available=False),
    ],
)
def test_an_event_survives_the_round_trip(event):
    assert decode(encode(event)) == event


@seed(1)
@settings(max_examples=50, database=None, deadline=None)
@given(st.dictionaries(st.text(), st.text()))
def test_any_text_stays_on_one_line(values):
    event = Contents(cluster="c", revision=1, values=values, last=True)
    assert len(encode(event).splitlines()) == 1
    assert decode(encode(event)) == event


def test_defaults_are_left_out_and_times_rounded():
    line = encode(ResourceStatus(t=1.23456789, cluster="c"))
    assert line == '{"type":"resource_status","t":1.2346,"cluster":"c"}'


def test_unknown_types_and_fields_are_ignored():
    assert decode('{"type":"novel"}') is None
    assert decode('{"type":"end","t":1,"novel":2,"\\ud800":3}') == End(t=1)


@pytest.mark.parametrize("number", ["1", "1.0", "9007199254740993", "NaN", "-Infinity"])
def test_a_number_is_kept_as_written(number):
    line = f'{{"type":"end","t":{number}}}'
    assert encode(decode(line)) == line


@pytest.mark.parametrize(
    "change",
    [
        {"outcome": "fine"},
        {"end": "1"},
        {"end": True},
        {"revision": None},
        {"revision": 1.0},
        {"swapped": 1},
    ],
)
def test_a_field_of_the_wrong_type_is_named(change):
    with pytest.raises(RecordError, match=f"Op.{next(iter(change))}"):
        decode(json.dumps(json.loads(encode(PUT)) | change))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([1], "Members.members.0: should be .*, found 1"),
        ([{}], "Members.members.0.id: missing"),
        ([{"id": 1}], "Members.members.0.id: should be a valid string, found 1"),
    ],
)
def test_a_nested_field_is_named(members, message):
    with pytest.raises(RecordError, match=message):
        decode(json.dumps({"type": "members", "cluster": "c", "members": members}))


@pytest.mark.parametrize("line", ["", "{", "[]", "{}", '{"type":"op"}'])
def test_a_malformed_line_is_refused(line):
    with pytest.raises(RecordError):
        decode(line)


def test_a_bom_crlf_and_a_torn_last_line_are_tolerated(tmp_path: Path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(f"\ufeff{encode(PUT)}\r\n\r\n{encode(PUT)[:30]}".encode())
    assert list(read_events(path)) == [PUT]


def test_a_torn_line_in_the_middle_is_refused(tmp_path: Path):
    path = tmp_path / "events.jsonl"
    path.write_text(f"{encode(PUT)}\n{encode(PUT)[:30]}\n{encode(PUT)}\n")
    with pytest.raises(RecordError, match="line 2"):
        list(read_events(path))


def test_a_newer_format_is_refused(tmp_path: Path):
    path = tmp_path / "events.jsonl"
    path.write_text(encode(Begin(format=FORMAT + 1, scenario="s", started=0, cpus=2, seed=0)))
    with pytest.raises(RecordError, match="upgrade"):
        list(read_events(path))


def test_a_growing_file_gives_each_whole_line_once_wherever_a_write_stops(tmp_path):
    events, path = [PUT, End(t=2.0)], tmp_path / "events.jsonl"
    lines = [encode(PUT), '{"type": "of-a-later-release"}', encode(events[1])]
    whole, growing = "\n".join([*lines, ""]).encode(), GrowingFile(path)
    for length in range(len(whole) + 1):
        path.write_bytes(whole[:length])
        assert growing.so_far() == events[: (whole[:length].count(b"\n") + 1) // 2]
