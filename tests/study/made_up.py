"""Records of trials with known figures, and a stand-in for the cluster that would run them."""

from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

from stress.checks import Record, judge
from stress.record import events as ev
from stress.record.codec import encode
from stress.record.summary import worst
from stress.study import runner, window
from stress.study.figures import RATES
from tests.checks.story import Story

ENVIRONMENT = {"cgroup": 1, "machine": "Linux, 2 cores, 8 GiB", "target": "reference"}


@contextmanager
def step(story, name):
    begin = ev.Step(id=next(story.serial), phase="begin", name=name)
    story.emit(begin)
    yield
    story.emit(replace(begin, phase="end")).wait(0.1)


def new_story(size=3, cluster="c", qos="Burstable", shares=51):
    story = Story(size, cluster=cluster)
    group = ev.Cgroup(group="etcd", role="etcd", cluster=cluster, pod=story.name(0))
    return story.emit(replace(group, qos=qos, shares=shares))


def request_events(request_m, *, qos=None, confirmed=True):
    """25 writes a second of 5 ms each, on half a core. With no request, the hog stops them all."""
    story = new_story(qos=qos or ("Burstable" if request_m else "BestEffort"), shares=request_m)
    with step(story, window.IDLE):
        story.wait(2)
    hog = story.fault("hog", confirmed=confirmed)
    if not request_m:
        story.freeze(4.5)
    story.wait(0.3)
    with step(story, window.HOG):
        story.wait(4)
    with step(story.wait(1), window.LIGHT):
        story.wait(2)
    return story.heal(hog).finish()


def offer(story, name, rate, latency_s):
    """Two seconds of reads by the workload."""
    with step(story, name):
        for number in range(2 * rate):
            t = story.now + number / rate
            read = ev.ObjectOp(cluster="c", pod="c-0", kind="get", key="k", outcome="ok", end=0)
            story.events.append(replace(read, t=t, end=t + latency_s))
        story.wait(2)


def capacity_events(latencies_s=(0.01, 0.02, 0.4), share_sent=1.0):
    story = new_story()
    for rate, latency_s in zip(RATES, latencies_s, strict=False):
        offer(story, window.at_rate(rate), round(rate * share_sent), latency_s)
    return story.wait(1).finish()


def limit_events(limit_m):
    story = new_story()
    story.events[-1].quota_cores = limit_m / 1000 or None
    with step(story, window.LIMITED):
        (story.freeze(0.4) if limit_m == 100 else story).wait(3)
    return story.finish()


def profile_events(profiles):
    events = []
    for number, profile in enumerate(profiles):
        story = new_story(cluster=profile)
        story.serial = iter(range(1000 * (number + 1), 9999))
        failover_s, ridden_out_s = {"default": (1.2, 0.7), "slow": (3.0, 1.8)}[profile]
        with step(story, window.IDLE if number == 0 else "other"):
            story.wait(2)
        story.emit(ev.Measure(name=f"ridden_out_s {profile}", value=ridden_out_s))
        kill = story.fault("kill", 0)
        story.freeze(failover_s).down(0).wait(1).elect(1).heal(kill).wait(3).restart(0).up(0)
        disk = story.settle().wait(1).fault("slow_disk", 0, 1, 2)
        with step(story, window.SLOW_DISK if number == 0 else "other"):
            story.wait(3)
        events += story.heal(disk).finish()
    return events


def burst_events(size=7, frozen_s=0):
    story = new_story(1)
    with step(story, window.GROWTH):
        story.freeze(frozen_s).scale(size)
    return story.finish()


def footprint_events():
    one, three = new_story(1, "one"), new_story(3, "three")
    three.events[-1].group = "etcd3"
    with step(one, window.IDLE):
        one.wait(3)
    events = one.finish()
    for usage in (event for event in events if isinstance(event, ev.Usage)):
        usage.cpu_s["etcd3"] = 2 * usage.cpu_s["etcd"]
        usage.memory |= {"etcd": 20 * 2**20, "etcd3": 60 * 2**20}
    return events + [e for e in three.wait(3).finish() if not isinstance(e, ev.Usage)]


def debounce_events(trial):
    story = new_story(1)
    for burst in range(trial.edit_bursts):
        story.emit(ev.Measure(name="reconciles", value=2 if trial.debounce_s else 18 + burst))
        story.emit(ev.Measure(name="delay_ms", value=40 + burst + trial.debounce_s * 1000))
    return story.finish()


def events_of(trial):
    return {
        "request": lambda: request_events(trial.request_m),
        "limit": lambda: limit_events(trial.limit_m),
        "capacity": capacity_events,
        "profile": lambda: profile_events(trial.profiles),
        "debounce": lambda: debounce_events(trial),
        "footprint": footprint_events,
        "burst": burst_events,
    }[trial.part]()


class FakeCluster:
    """Takes the place of kind and of the scenario's verbs. The runner and all above it are real."""

    def __init__(self, monkeypatch):
        self.performed = []  # the trial, and the budget and operator arguments then in force
        self.events_of = events_of
        self.environment = dict(ENVIRONMENT)
        self.starts = 0
        self.loads = set()
        self.clean_up_error = None
        self.weight = runner.cpu_weight.HIGHEST
        self.weights = set()  # the part, and the node's weight in it
        monkeypatch.setattr(runner.cpu_weight, "set_weight", self._set_weight)
        monkeypatch.setattr("stress.config.settings.available_cores", lambda: 2)
        monkeypatch.setattr("stress.study.command.available_cores", lambda: 2)
        monkeypatch.setattr("stress.cli.signal.signal", lambda *_: None)
        monkeypatch.setattr(runner.lifecycle, "running", self._running)
        monkeypatch.setattr(runner.lifecycle, "set_budget", self._set_budget)
        monkeypatch.setattr(runner.deploy, "wait_until_working", lambda *_: None)
        monkeypatch.setattr("stress.scenario.run.ScenarioRun", self._performance)
        monkeypatch.setattr(runner, "act", self._act)

    @contextmanager
    def _running(self, settings):
        self.starts += 1
        self.cpus, self.args = settings.cpus, []
        pod = {"containers": [{"name": "operator", "resources": {"requests": {"cpu": "950m"}}}]}
        objects = {"nodes": [{"status": {"allocatable": {"cpu": "2"}}}], "pods": [{"spec": pod}]}
        kube = SimpleNamespace(list=lambda kind, *_: objects.get(kind.plural), apply=self._apply)
        deployment = {"spec": {"template": {"spec": pod}}}
        yield SimpleNamespace(
            kube=kube,
            deployment=deployment,
            environment=self.environment,
            breakdown=lambda: None,
            engine=None,
            nodes=[],
        )

    def _set_weight(self, _engine, _nodes, shares):
        self.weight = shares

    def _set_budget(self, _testbed, cpus, _mode):
        self.cpus = cpus

    def _apply(self, _kind, _namespace, body, _manager):
        self.args = body["spec"]["template"]["spec"]["containers"][0]["args"]

    def _act(self, scenario, trial, _hog):
        scenario.extend(self.events_of(trial))
        self.performed.append((trial, self.cpus, self.args))
        self.weights.add((trial.part, self.weight))

    @contextmanager
    def _performance(self, _testbed, settings, run, result, _alone):
        self.loads.add((settings.workload, settings.rate))
        events = []

        def conclude(error):
            if error:
                events.append(ev.Expectation(name="scenario", verdict="fail", detail=str(error)))
            lines = "".join(f"{encode(event)}\n" for event in events)
            (run.scenario_folder(result.id) / "events.jsonl").write_text(lines)
            checks = judge(Record(events))
            verdict = worst(check.verdict for check in checks)
            run.put(judged := replace(result, checks=checks, verdict=verdict, duration_s=1))
            return judged

        run.put(result)
        yield SimpleNamespace(scenario=events, conclude=conclude, death=None)
        if self.clean_up_error:
            raise self.clean_up_error
