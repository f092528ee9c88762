"""Saves stories as the harness would save their scenarios."""

from dataclasses import replace
from datetime import UTC, datetime

from stress.checks import Record, judge, measure
from stress.record import events as ev
from stress.record.codec import encode
from stress.record.run_folder import RunFolder
from stress.record.summary import ScenarioResult, Summary, worst
from tests.checks.story import Story

STARTED = 1_800_000_000.0
GAP_AT = 17.0


def new_run(reports, **environment):
    summary = Summary(started=STARTED, duration_s=90, environment={"cpus": 2, **environment})
    return RunFolder.create(reports, summary)


def healthy():
    return Story().finish()


def frozen(step="scale to 4"):
    """Writes stop for 3 s at GAP_AT for no reason. A member joins, and the leader is killed."""
    story = Story().step(step).freeze(3).wait(4).scale(4)
    kill = story.fault("kill", 0)
    story.freeze(1.5).down(0).wait(1.4).elect(1).heal(kill).wait(2).restart(0).up(0)
    return story.finish()


def proxied(name="c-2"):
    """A deletion at GAP_AT stops writes. A call fails, and a fault refuses another."""
    story = Story().proxied().call("delete", "services", name).freeze(3).wait(4)
    story.call("update", "etcdclusters/status", "c", 409).wait(1)
    fault = story.api_fault("refuse_calls")
    story.call("create", "pods", "c-3", 500, fault=fault.id).wait(2).heal(fault)
    story.emit(ev.Pod(cluster="", name="standby", uid="op2", running=True, ready=True))
    return story.scale(4).finish()


def save(run, name, events, **overrides):
    events = [replace(e, started=STARTED) if isinstance(e, ev.Begin) else e for e in events]
    node_id = f"tiers/test_x.py::test_{name}"
    folder = run.scenario_folder(node_id)
    (folder / "events.jsonl").write_text("".join(f"{encode(event)}\n" for event in events))
    record = Record(events)
    checks = judge(record)
    result = ScenarioResult(
        id=node_id,
        tier=1,
        verdict=worst(check.verdict for check in checks),
        checks=checks,
        metrics=measure(record),
        folder=folder.name,
        started=STARTED,
        duration_s=record.duration,
        rerun=f"pytest {node_id}",
    )
    result = replace(result, **overrides)
    run.put(result)
    return result


def save_cut_short(run, name, events, at):
    """As a kill leaves it: never judged, and with half of a last line."""
    early = [event for event in events if event.t < at]
    result = save(run, name, early, verdict="inconclusive", checks=[], metrics={}, duration_s=None)
    with run.events_path(result).open("a") as file:
        file.write('{"type":"op","t":')
    return result


def save_log(run, result, name, lines):
    log = run.path / result.folder / "logs" / name
    log.parent.mkdir(exist_ok=True)
    stamped = (
        f"{datetime.fromtimestamp(STARTED + t, UTC):%Y-%m-%dT%H:%M:%S.%f}123Z {text}\n"
        for t, text in lines
    )
    log.write_text("".join(stamped))
    return log
