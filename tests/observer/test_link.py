"""How the link fails. Its calls are exercised on real kind."""

import sys

import pytest

from stress.observer.protocol import Session
from stress.record.codec import read_events
from stress.record.events import End
from stress.scenario import link
from stress.scenario.link import Link, ObserverError

SESSION = Session(namespace="n", seed=1, operator_namespace="o", operator_selector="a=b")
OPENS = """import sys
input()
print('{"reply":1,"result":5.0}', flush=True)
"""


def connect(script, tmp_path):
    return Link([sys.executable, "-I", "-S", "-c", script], SESSION, tmp_path / "events.jsonl")


def test_a_bridge_that_fails_is_quoted(tmp_path):
    with pytest.raises(ObserverError, match="no such container"):
        connect("import sys; sys.exit('no such container')", tmp_path)


def test_a_death_fails_calls_and_leaves_whole_lines_only(tmp_path):
    dies = """input(); print('{"type":"end","t":1}'); print('{"type":"op",', end='')"""
    observer = connect(OPENS + dies, tmp_path)
    for call in (observer.now, observer.close):
        with pytest.raises(ObserverError, match="has gone"):
            call()
    assert (tmp_path / "events.jsonl").read_text().endswith("}\n")
    assert list(read_events(tmp_path / "events.jsonl")) == [End(t=1)]


def test_a_silent_observer_times_out(tmp_path, monkeypatch):
    observer = connect(OPENS + "sys.stdin.read()", tmp_path)
    monkeypatch.setattr(link, "CALL_TIMEOUT_S", 0.05)
    with pytest.raises(ObserverError, match="no answer"):
        observer.close()
