"""Takes one scenario from an empty namespace to a verdict."""

import contextlib
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from stress import progress
from stress.checks import Record, judge, measure
from stress.clients.kube import (
    NAMESPACES,
    SERVICE_ACCOUNTS,
    KubeError,
    label_selector,
)
from stress.cluster import watchdog
from stress.cluster.testbed import SCENARIO_LABEL, Testbed
from stress.config.settings import Settings
from stress.errors import StressError
from stress.observer.protocol import Session
from stress.record import FORMAT
from stress.record.codec import encode, read_events
from stress.record.events import Begin, Breakdown, End, Expectation, Verdict
from stress.record.redaction import redact
from stress.record.run_folder import EVENTS, RunFolder
from stress.record.summary import CheckResult, ScenarioResult, worst
from stress.scenario import canary, clearing, evidence, secrecy
from stress.scenario.context import ScenarioContext
from stress.scenario.host import record_host
from stress.scenario.journal import Journal, Stopped
from stress.scenario.link import Link, ObserverError
from stress.scenario.scenario import Scenario
from stress.waiting import poll

DEATH_NOTICE_S = 3.0
FIRST_CALL_S = 3.0  # an operator with no Lease may be Ready before it has made one

_CUT_SHORT = CheckResult(name="evidence", verdict="inconclusive", detail="it was cut short")


class ScenarioRun:
    """Enter it, let the scenario act on `scenario`, call `conclude`, and leave it."""

    def __init__(
        self,
        testbed: Testbed,
        settings: Settings,
        run: RunFolder,
        result: ScenarioResult,
        alone: bool,
    ) -> None:
        self._testbed = testbed
        self._settings = settings
        self._run = run
        self._alone = alone
        self._stack = ExitStack()
        self._over = threading.Event()
        self.death: str | None = None  # of a node, the engine or the observer
        self.result = replace(result, started=time.time(), checks=[*result.checks, _CUT_SHORT])
        words = re.findall("[a-z0-9]+", result.id.rpartition("::")[2].lower())
        self.namespace = "-".join([*(word[:10] for word in words[1:4]), secrets.token_hex(3)])
        self.folder = run.scenario_folder(result.id)

    def __enter__(self) -> "ScenarioRun":
        self._run.put(self.result)
        with self._stack:
            self.scenario = self._open()
            watchdog.watch(self._testbed, self._over, self._stop_for)
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        try:
            self._stack.close()
        except Exception:
            # What has died can't be cleaned up, and the verdict already tells of it.
            if not (self.death or self._testbed.breakdown()):
                raise

    def has_failed(self) -> bool:
        """Whether the events so far show a failure that is not a known one."""
        with contextlib.suppress(ObserverError):
            self.scenario.now()  # the events before a reply are in the file
        events = self.scenario.context.link.unmasked(read_events(self.folder / EVENTS))
        checks = judge(Record(events), self.scenario.checks, known=self._known)
        return any(check.verdict == "fail" and not check.known for check in checks)

    def conclude(
        self, error: BaseException | None, also: Sequence[CheckResult] = ()
    ) -> ScenarioResult:
        """`error` is what the scenario's body raised. The audit and the checks run regardless.

        `also` are results that its events don't show.
        """
        scenario, context = self.scenario, self.scenario.context
        unrecorded: list[CheckResult] = []
        try:
            self._look_for_a_death()
            self._note(error)
            for closing in (context.journal.heal_all, scenario.operator.release):
                with self._noting_errors():
                    closing()
            for cluster in scenario.clusters:
                with self._noting_errors():
                    cluster.finish()
            context.background.close()
            with self._noting_errors():
                self._rule_out_kubernetes()
            self._look_for_a_death()
            self._over.set()
            context.link.mark(End())
            context.link.close()
        except ObserverError as lost:
            _quietly(context.link.close)
            # The engine takes a moment to learn that a container has ended.
            if not poll(self._look_for_a_death, DEATH_NOTICE_S, 0.5):
                unrecorded.append(
                    CheckResult(name="observer", verdict="inconclusive", detail=str(lost))
                )
        if not self.death:
            secrecy.gather(context)
        record = self._final_record()
        checks = [*judge(record, scenario.checks, known=self._known), *unrecorded]
        checks = [*map(self._marked_if_expected_to_fail, checks), *also]
        self.result = replace(
            self.result,
            verdict=worst(check.verdict for check in checks),
            checks=secrecy.masked(checks),
            metrics=measure(record),
            clusters=len(scenario.clusters),
            duration_s=time.time() - self.result.started,
        )
        self._run.put(self.result)
        with contextlib.suppress(KubeError):
            evidence.save_all(context, with_objects=self.result.verdict != "pass")
        return self.result

    def _look_for_a_death(self) -> str | None:
        if not self.death and (what := self._testbed.breakdown()):
            self._stop_for(what)
        return self.death

    def _stop_for(self, death: str) -> None:
        self.death = death
        progress.say(f"{death}. The run stops as inconclusive.")
        self.scenario.context.link.abort(death)

    def _final_record(self) -> Record:
        path = self.folder / EVENTS
        unmasked = self.scenario.context.link.unmasked
        record = Record(unmasked(read_events(path)))
        if not self.death:
            return record
        # The observer can't stamp this one, so it stands at the last time that the record has.
        with path.open("a", encoding="utf-8") as file:
            print(encode(Breakdown(t=record.duration, detail=self.death)), file=file)
        return Record(unmasked(read_events(path)))

    def _open(self) -> Scenario:
        testbed, settings, target = self._testbed, self._settings, self._settings.target
        namespace = self._stack.enter_context(self._namespace())
        self._stack.enter_context(secrecy.guard(testbed, target, namespace, self.folder))
        operator = target.operator
        session = Session(
            namespace=namespace,
            seed=settings.seed,
            operator_namespace=operator.namespace if operator else "",
            operator_selector=label_selector(operator.labels) if operator else "",
            workload=settings.workload,
            rate=settings.rate,
        )
        bridge = testbed.bridge_to(namespace)
        (self.folder / EVENTS).unlink(missing_ok=True)
        link = Link(bridge, session, self.folder / EVENTS)
        self._stack.callback(_quietly, link.close)
        limits = target.limits.model_dump(exclude={"step_s", "create_s"})
        link.mark(
            Begin(
                format=FORMAT,
                scenario=self.result.id,
                started=link.started,
                cpus=0.0 if settings.existing else settings.cpus,
                seed=settings.seed,
                features=sorted(target.features),
                has_operator=operator is not None,
                proxied="proxy" not in testbed.lacks and bool(poll(link.is_proxied, FIRST_CALL_S)),
                workload=settings.workload,
                rate=settings.rate,
                strategy=target.strategy.as_recorded(),
                **limits,
            )
        )
        context = ScenarioContext(testbed, target, namespace, self.folder, Journal(link))
        sampling = (link, self._over, testbed.engine)
        threading.Thread(target=record_host, args=sampling, daemon=True).start()
        self._stack.callback(self._over.set)
        scenario = Scenario(context, settings, self.result.id, self._alone)
        self._stack.callback(scenario.operator.restore)
        self._stack.callback(scenario.uncordon)
        self._stack.callback(clearing.empty, testbed, target, namespace)
        self._stack.callback(context.background.close)
        self._stack.callback(_quietly, context.journal.heal_all)
        return scenario

    @contextlib.contextmanager
    def _namespace(self) -> Iterator[str]:
        kube, name = self._testbed.kube, self.namespace
        labels = {SCENARIO_LABEL: "", **self._testbed.labels}
        kube.create(NAMESPACES, None, {"metadata": {"name": name, "labels": labels}})
        try:
            poll(lambda: kube.get(SERVICE_ACCOUNTS, name, "default"), 30, 0.02)
            yield name
        finally:
            kube.delete(NAMESPACES, None, name)

    def _rule_out_kubernetes(self) -> None:
        context = self.scenario.context
        if stuck := [cluster for cluster in self.scenario.clusters if cluster.is_stuck]:
            names = [cluster.name for cluster in stuck]
            with context.journal.step("send a canary"):
                if outcome := canary.send(context, names, bool(self.scenario.cordoned)):
                    context.link.mark(outcome)

    def _known(self, check: str, detail: str) -> str | None:
        expected = self.scenario.expected_failures.get(check)
        listed = partial(self._settings.target.known_failure, self.result.id, check)
        return expected or listed(detail) or listed(redact(detail))  # as a report words it

    def _marked_if_expected_to_fail(self, check: CheckResult) -> CheckResult:
        """So that the run can warn of an entry that is no longer needed."""
        if check.verdict == "fail":
            return check
        listed = self._settings.target.expected_failure(self.result.id, check.name)
        return replace(check, known=self.scenario.expected_failures.get(check.name) or listed)

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._note(error)

    def _note(self, error: BaseException | None) -> None:
        if error is None or isinstance(error, Stopped):
            return
        asserted = is_assertion(error)
        verdict: Verdict = "fail" if asserted else "inconclusive"
        detail = str(error) if asserted else f"{type(error).__name__}: {error}"
        self.scenario.context.link.mark(
            Expectation(name="scenario", verdict=verdict, detail=detail)
        )


def run_scenario(
    testbed: Testbed,
    settings: Settings,
    run: RunFolder,
    unjudged: ScenarioResult,
    act: Callable[[Scenario], None],
    on_failed_clean_up: Callable[[KubeError], None] | None = None,
    alone: bool = True,
) -> ScenarioResult:
    """For a command that has the cluster to itself, outside pytest."""
    if death := testbed.breakdown():
        raise _stopped_by(death)
    with ExitStack() as stack:
        scenario_run = stack.enter_context(ScenarioRun(testbed, settings, run, unjudged, alone))
        error = None
        try:
            act(scenario_run.scenario)
        except Exception as raised:
            error = raised
        result = scenario_run.conclude(error)
        try:
            stack.close()
        except KubeError as failed:
            if not on_failed_clean_up:
                raise
            on_failed_clean_up(failed)
    if scenario_run.death:
        raise _stopped_by(scenario_run.death)
    return result


def forget_known_passes(result: ScenarioResult) -> None:
    """In generated scenarios a known failure shows only at times, so its passing is no news."""
    result.checks = [replace(c, known=None) if c.verdict == "pass" else c for c in result.checks]


def _stopped_by(death: str) -> StressError:
    return StressError(f"{death}, so the run has stopped as inconclusive")


def is_assertion(error: BaseException) -> bool:
    """Only an assertion speaks of the operator. Anything else is the harness or the scenario."""
    return isinstance(error, AssertionError | pytest.fail.Exception)


def _quietly(close: Callable[[], None]) -> None:
    """The verdict already tells of an observer that has gone."""
    with contextlib.suppress(ObserverError):
        close()
