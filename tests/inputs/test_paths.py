import copy
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stress.errors import StressError
from stress.observer.paths import Match, dig, parse
from stress.targets.editing import patch_for, put

QUICK = settings(max_examples=150, derandomize=True, deadline=None, database=None)
WORDS = st.text("abc_-019", min_size=1, max_size=4)
TEXTS = st.text("ab./=[] 'é", max_size=5)
MATCHES = st.builds(Match, WORDS.map("by".__add__), TEXTS)
STEPS = st.lists(st.tuples(TEXTS | st.just(0)) | st.tuples(MATCHES, TEXTS), max_size=4).map(
    lambda groups: [step for group in groups for step in group]
)
POD = {
    "metadata": {"annotations": {"a.b/c": "yes"}},
    "containers": [{"name": "side", "port": 1}, {"name": "etcd", "image": "old", "main": True}],
}


def written(step):
    if isinstance(step, Match):
        return f'[{step.key}="{step.text}"]'
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if re.fullmatch("[ab]+", step) else f'["{step}"]'


def path_of(steps):
    return "top" + "".join(map(written, steps))


@QUICK
@given(STEPS)
def test_a_path_reads_back_as_its_steps(steps):
    assert parse(path_of(steps)) == ("top", *steps)


@QUICK
@given(STEPS, WORDS)
def test_what_is_put_is_found_and_a_second_put_changes_nothing(steps, value):
    path = path_of([*steps, "leaf"])
    once = put(POD, path, value)
    assert dig(once, path) == value
    assert put(once, path, value) == once
    assert POD.items() <= once.items()
    assert dig(put(once, path, None), path) is None


@QUICK
@given(st.text("a.[]0=\"' ", max_size=8))
def test_any_text_is_a_path_or_is_refused_with_examples(text):
    try:
        outcome = "parsed" if parse(text) else "empty"
    except ValueError as error:
        outcome = str(error)
    assert outcome == "parsed" or "like spec.size" in outcome or "put a key" in outcome


@pytest.mark.parametrize("text", ["", "a..b", "a.", "[0]", "a[]", "a[-1]", "a[b]", "a[b=]", "a b"])
def test_what_is_not_a_path(text):
    with pytest.raises(ValueError, match="not a dotted path"):
        parse(text)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("containers[1].image", "old"),
        ("containers[name=etcd].image", "old"),
        ("containers[port=1].name", "side"),
        ("containers[main=true].name", "etcd"),
        ("metadata.annotations['a.b/c']", "yes"),
        ("containers[2].name", None),
        ("containers[image=None].name", None),
        ("containers.name", None),
        ("metadata[0]", None),
    ],
)
def test_reading(path, value):
    assert dig(POD, path) == value


def test_a_patch_holds_the_whole_list_and_nothing_beside_it():
    before = copy.deepcopy(POD)
    side, etcd = POD["containers"]
    patch = patch_for(POD, "containers[name=etcd].image", "new")
    assert patch == {"containers": [side, etcd | {"image": "new"}]}
    assert patch_for(POD, "containers[name=side]", None) == {"containers": [etcd]}
    assert before == POD


def test_a_matched_item_is_never_a_list():
    with pytest.raises(ValueError, match=r"put a key before \[0\]"):
        parse("containers[name=etcd][0]")


def test_an_index_past_the_end_is_refused():
    with pytest.raises(StressError, match=r"cannot set containers\[3\].image: .*no item 3"):
        put(POD, "containers[3].image", "new")
