import psutil
import pytest

from stress.cluster import programs
from stress.errors import StressError
from stress.waiting import poll


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_environment_is_added_to_and_only_standard_output_is_returned(monkeypatch):
    monkeypatch.setenv("INHERITED", "a")
    script = 'echo "$INHERITED $ADDED"; echo noise >&2'
    assert programs.run("sh", "-c", script, env={"ADDED": "b"}) == "a b\n"


def test_a_failure_shows_the_end_of_what_was_printed():
    with pytest.raises(StressError, match=r"^`sh -c .* failed:") as raised:
        programs.run("sh", "-c", r"seq 9999; printf 'the cause \377' >&2; exit 3")
    assert str(raised.value).endswith("9999\nthe cause \ufffd")
    assert len(str(raised.value)) < programs.SHOWN_OUTPUT + 200


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(StressError, match=r"cannot run .*absent"):
        programs.run(tmp_path / "absent")


@pytest.mark.parametrize("parent_then", ["wait", "exit"])
def test_a_timeout_kills_the_programs_children_too(tmp_path, monkeypatch, parent_then):
    pid_file = tmp_path / "pid"
    # Listeners are told before the timeout starts, so a slow start can't use it up.
    monkeypatch.setattr(programs, "listeners", [lambda *_: poll(pid_file.exists, 10, 0.01)])
    script = f"sleep 30 & echo $! > new; mv new pid; {parent_then}"
    with pytest.raises(StressError, match="took over"):
        programs.run("sh", "-c", script, cwd=tmp_path, timeout_s=0.05)
    assert poll(lambda: has_ended(int(pid_file.read_text())), 5, 0.01)


def test_listeners_hear_of_the_group_as_it_starts_and_ends(monkeypatch):
    heard = []
    monkeypatch.setattr(programs, "listeners", [lambda *news: heard.append(news)])
    leader = int(programs.run("sh", "-c", "echo $$"))
    assert heard == [(leader, True), (leader, False)]
