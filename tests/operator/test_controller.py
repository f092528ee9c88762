"""The whole controller, against an API server and an etcd in memory."""

import asyncio
import functools
from dataclasses import replace

import pytest

from failpoints import Site
from stress.clients.etcd import EtcdError, Member, Status
from stress.operator import controller, obstacles, reconcile, settings, sites
from stress.operator.connections import Connections
from stress.operator.names import Cluster
from stress.operator.runtime.metrics import Metrics
from tests.operator.fakes import FakeKube, until

CLUSTER = Cluster("ns", "c")
RUNNING = {
    "conditions": [{"type": "Ready", "status": "True"}],
    "containerStatuses": [{"name": "etcd", "state": {"running": {}}}],
    "phase": "Running",
}


class Rig:
    """One cluster, `c`. Pods run as soon as they exist, and a pod's IP is its name."""

    def __init__(self):
        self.kube = FakeKube()
        self.metrics = Metrics()
        self.members = {}
        self.leader = None
        self.frozen = set()
        self.misled = set()  # these take a live peer for inactive
        self.membership_changes = []
        self.alarms = ()
        self.needs_a_user = set()  # of these calls
        self.tasks = [asyncio.create_task(self._kubelet())]

    def start(self, *flags):
        connections = Connections(functools.partial(FakeEtcd, self))
        operator = controller.Controller(
            self.kube, connections, settings.parse(flags, {}), self.metrics
        )
        self.tasks.append(asyncio.create_task(operator.run()))

    async def create(self, size, *flags):
        self.start(*flags)
        spec = {"size": size, "version": "v3.5.26", "storageSpec": {"volumeSizeRequest": "1Gi"}}
        self.kube.put("etcdclusters", {"metadata": {"name": "c"}, "spec": spec})
        await self.settled()

    def edit(self, **spec):
        self.kube.edit("etcdclusters", "c", {"spec": spec})

    def annotate(self, value):
        self.edit(podTemplate={"metadata": {"annotations": {"edit": str(value)}}})

    @property
    def annotations(self):
        return {pod["metadata"]["annotations"].get("edit") for pod in self.pods.values()}

    @property
    def pods(self):
        return self.kube.all("pods")

    @property
    def status(self):
        return self.kube.objects["etcdclusters", "c"].get("status", {})

    def condition(self, kind):
        found = next(each for each in self.status["conditions"] if each["type"] == kind)
        return f"{found['status']} {found['reason']}: {found['message']}"

    @property
    def warnings(self):
        return [e["reason"] for e in self.kube.all("events").values() if e["type"] == "Warning"]

    @property
    def reconciles(self):
        return self.metrics.registry.get_sample_value(
            "controller_runtime_reconcile_time_seconds_count", {"controller": "etcdcluster"}
        )

    async def settled(self):
        generation = self.kube.objects["etcdclusters", "c"]["metadata"]["generation"]
        await until(
            lambda: (
                self.status.get("observedGeneration") == generation
                and any(each["reason"] == "Settled" for each in self.status["conditions"])
            )
        )

    async def _kubelet(self):
        while True:
            await asyncio.sleep(0.005)
            for name, pod in self.pods.items():
                if "status" not in pod:
                    self._start_etcd(name)
                    self.kube.edit("pods", name, {"status": RUNNING | {"podIP": name}})

    def _start_etcd(self, name):
        if not self.members:
            peers = self.kube.objects["configmaps", "c-members"]["data"][f"{name}.peers"]
            for number, peer in enumerate(peers.split(","), start=0xA):
                founder, _, url = peer.partition("=")
                self.members[founder] = Member(number, founder, (url,), (), False)
                self.leader = number
        if name in self.members:
            self.members[name] = replace(self.members[name], client_urls=("url",))


class FakeEtcd:
    def __init__(self, rig, name):
        self.rig, self.name = rig, name

    async def status(self):
        me = self.rig.members.get(self.name)
        if not me or self.name in self.rig.frozen:
            raise EtcdError("DEADLINE_EXCEEDED", "")
        return Status(1, me.id, self.rig.leader, 1, 1, 1, "3.5.26", me.is_learner, self.rig.alarms)

    async def members(self, *, linearizable):
        assert linearizable
        self._check_user("members")
        return list(self.rig.members.values())

    async def add_member(self, url, *, learner, timeout):
        self._begin_change("add")
        number = 0x100 + len(self.rig.membership_changes)
        self.rig.members[CLUSTER.member_at(url)] = Member(number, "", (url,), (), learner)

    async def promote_member(self, member_id, timeout):
        name = self._name_of(member_id)
        self.rig.members[name] = replace(self.rig.members[name], is_learner=False)

    async def remove_member(self, member_id, timeout):
        assert self._name_of(member_id) != self.name, "its reply might never come"
        self._begin_change("remove")
        del self.rig.members[self._name_of(member_id)]

    async def move_leader(self, member_id, timeout):
        assert self.rig.members[self.name].id == self.rig.leader
        self.rig.leader = member_id

    async def close(self):
        self.rig = None

    def _check_user(self, call):
        if call in self.rig.needs_a_user:
            raise EtcdError("INVALID_ARGUMENT", "etcdserver: user name is empty")

    def _begin_change(self, change):
        self._check_user(change)
        if self.name in self.rig.misled:
            raise EtcdError("UNAVAILABLE", "etcdserver: unhealthy cluster")
        self.rig.membership_changes.append(change)

    def _name_of(self, member_id):
        return next(name for name, member in self.rig.members.items() if member.id == member_id)


@pytest.fixture
def run(monkeypatch, caplog):
    monkeypatch.setattr(controller, "POLL_INTERVAL_S", 0.03)
    yield lambda story: asyncio.run(with_rig(story))
    assert not [record for record in caplog.get_records("call") if record.exc_info]


async def with_rig(story):
    rig = Rig()
    await story(rig)
    assert not any(task.done() for task in rig.tasks)


def test_a_settled_cluster_is_reported_and_then_costs_no_writes_or_reconciles(run):
    async def story(rig):
        await rig.create(3)
        assert [member["id"] for member in rig.status["members"]] == ["a", "b", "c"]
        assert rig.status["profile"] == "default"
        await asyncio.sleep(0.15)
        before = len(rig.kube.writes), rig.reconciles
        await asyncio.sleep(0.2)
        assert (len(rig.kube.writes), rig.reconciles) == before

    run(story)


@pytest.mark.parametrize(("size", "change"), [(5, "add"), (3, "remove")])
def test_a_resize_needs_only_one_voter_that_sees_its_peers(run, size, change):
    async def story(rig):
        await rig.create(4)
        rig.leader = 0xA
        rig.misled = {"c-0", "c-1"}
        rig.edit(size=size)
        await rig.settled()
        assert rig.membership_changes == [change]

    run(story)


def test_status_follows_etcd_with_no_event(run):
    async def story(rig):
        await rig.create(3)
        rig.leader = 0xA
        rig.frozen.add("c-1")
        await until(lambda: rig.status.get("leaderID") == "a")
        assert [member["isHealthy"] for member in rig.status["members"]] == [True, False, True]

    run(story)


def test_a_long_reconcile_reports_before_it_ends(run, monkeypatch):
    async def story(rig):
        async def hang_at_the_second_removal(self):
            if self is sites.AFTER_MEMBER_DELETE:
                await asyncio.sleep(0.05 if len(rig.members) == 4 else 3600)

        await rig.create(5)
        monkeypatch.setattr(reconcile, "REPORT_EVERY_S", 0.02)
        monkeypatch.setattr(Site, "hit_async", hang_at_the_second_removal)
        rig.edit(size=3)
        await until(lambda: len(rig.members) == 3)
        assert rig.status["memberCount"] == 4

    run(story)


@pytest.mark.parametrize("site", [name for name in vars(sites) if name.startswith("AFTER_")])
def test_a_crash_at_any_site_causes_no_second_add_or_remove(run, monkeypatch, site):
    async def story(rig):
        crashes = []

        async def crash_once(self):
            if self is getattr(sites, site) and not crashes:
                crashes.append(rig.tasks.pop())
                crashes[0].cancel()
                rig.start()
                await asyncio.Event().wait()

        monkeypatch.setattr(Site, "hit_async", crash_once)
        await rig.create(3)
        for size in (1, 2):
            rig.edit(size=size)
            await rig.settled()
        assert crashes
        assert rig.membership_changes == ["remove", "remove", "add"]
        assert set(rig.pods) == set(rig.members) == {"c-0", "c-1"}
        assert len(rig.kube.all("persistentvolumeclaims")) == 2

    run(story)


@pytest.mark.parametrize(
    ("plural", "name"),
    [
        ("pods", "c-1"),
        ("services", "c"),
        ("services", "c-client"),
        ("poddisruptionbudgets", "c"),
        ("configmaps", "c-members"),
        ("configmaps", "c-tuning"),
    ],
)
def test_a_deleted_object_comes_back(run, plural, name):
    async def story(rig):
        await rig.create(3)
        old = rig.kube.objects[plural, name]
        rig.kube.remove(plural, name)
        await until(lambda: (plural, name) in rig.kube.objects)
        new = rig.kube.objects[plural, name]
        assert (new.get("spec"), new.get("data")) == (old.get("spec"), old.get("data"))
        assert not rig.membership_changes

    run(story)


def test_an_edited_budget_is_put_right(run):
    async def story(rig):
        await rig.create(3)
        key = "poddisruptionbudgets", "c"
        wanted = rig.kube.objects[key]["spec"]
        rig.kube.edit(*key, {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})
        await until(lambda: rig.kube.objects[key]["spec"] == wanted)
        assert wanted["minAvailable"] == 2

    run(story)


def test_a_pod_that_cannot_be_created_does_not_block_scaling_in(run):
    async def story(rig):
        await rig.create(5)
        rig.kube.refuse = lambda verb, plural, name: (verb, name) == ("create", "c-4")
        rig.leader = rig.members["c-0"].id
        rig.kube.remove("pods", "c-4")
        rig.edit(size=3)
        await rig.settled()
        assert set(rig.members) == {"c-0", "c-1", "c-2"}

    run(story)


def test_each_warning_is_an_event_once(run):
    async def story(rig):
        await rig.create(2)
        rig.kube.edit("configmaps", "c-tuning", {"data": {"profile": "junk"}})
        await until(lambda: "InvalidProfile" in rig.warnings)
        for edit in ({"etcdOptions": ["--log-level=warn"]}, {"tls": {"provider": "auto"}}):
            rig.edit(**edit)
            await rig.settled()
        await until(lambda: "UnsupportedTLS" in rig.warnings)
        outages = ["RolloutOutage"] * 2
        assert rig.warnings == ["EvenSize", "InvalidProfile", *outages, "UnsupportedTLS"]

    run(story)


def test_a_member_that_is_denied_its_volume_returns_as_root_with_one_warning(run):
    async def story(rig):
        def users():
            return {n: p["spec"]["securityContext"].get("runAsUser") for n, p in rig.pods.items()}

        await rig.create(3)
        claims = set(rig.kube.all("persistentvolumeclaims"))
        exited = {"terminated": {"message": "open /var/lib/etcd/data: permission denied"}}
        status = {"containerStatuses": [{"name": "etcd", "state": exited}]}
        rig.kube.edit("pods", "c-1", {"status": status})
        await until(lambda: users() == {"c-0": 65532, "c-1": None, "c-2": 65532})
        assert rig.warnings == ["RunsAsRoot"]
        assert set(rig.kube.all("persistentvolumeclaims")) == claims
        assert not rig.membership_changes

    run(story)


def test_a_tuning_config_map_may_come_first_and_beats_the_platform(run):
    async def story(rig):
        rig.kube.put("configmaps", {"metadata": {"name": "c-tuning"}, "data": {"profile": "slow"}})
        await rig.create(1, "--platform=aws")
        assert "--election-timeout=2500" in rig.pods["c-0"]["spec"]["containers"][0]["args"]

    run(story)


@pytest.mark.parametrize(("text", "resources"), [("0.2", {"requests": {"cpu": "200m"}}), ("x", {})])
def test_members_get_a_cpu_request_and_never_a_limit(run, text, resources):
    async def story(rig):
        await rig.create(1, f"--etcd-cpu-request={text}")
        assert rig.pods["c-0"]["spec"]["containers"][0]["resources"] == resources

    run(story)


def test_a_debounced_burst_is_one_reconcile_with_no_echo(run):
    async def story(rig):
        await rig.create(3, "--debounce=200ms")
        await asyncio.sleep(0.4)
        before = rig.reconciles
        for number in range(10):
            rig.annotate(number)
            await asyncio.sleep(0.005)
        await rig.settled()
        await asyncio.sleep(0.4)
        assert (rig.reconciles - before, rig.annotations) == (1, {"9"})

    run(story)


def test_edits_that_outpace_every_write_still_reach_the_pods(run):
    async def story(rig):
        def edit_again(verb, plural, name):
            if verb == "update":
                rig.annotate(len(rig.kube.writes))

        await rig.create(3)
        rig.kube.refuse = edit_again
        rig.annotate(0)
        await until(lambda: None not in rig.annotations)
        assert not rig.membership_changes

    run(story)


def test_the_status_tells_of_an_alarm_while_it_lasts(run):
    async def story(rig):
        await rig.create(3)
        rig.alarms = ("NOSPACE",)
        await until(lambda: rig.condition("Degraded").startswith("True AlarmRaised: NOSPACE"))
        rig.alarms = ()
        await until(lambda: rig.condition("Degraded").startswith("False"))

    run(story)


def test_the_status_tells_why_a_step_keeps_failing(monkeypatch):
    async def story(rig):
        await rig.create(3)
        rig.needs_a_user = {"add"}
        rig.edit(size=4)
        said = "True StepFailing: AddLearner keeps failing: etcdserver: user name is empty"
        await until(lambda: rig.condition("Progressing") == said)
        rig.needs_a_user = set()
        await rig.settled()
        assert len(rig.members) == 4

    monkeypatch.setattr(obstacles, "TELL_AFTER_S", 0.1)
    asyncio.run(with_rig(story))


def test_an_etcd_that_wants_a_user_is_left_alone_and_not_called_lost(run):
    async def story(rig):
        await rig.create(3)
        before = {pod["metadata"]["uid"] for pod in rig.pods.values()}
        rig.needs_a_user = {"members"}
        rig.edit(etcdOptions=["--log-level=warn"])
        await until(lambda: rig.condition("Available").startswith("False AuthRequired"))
        await asyncio.sleep(0.3)
        assert {pod["metadata"]["uid"] for pod in rig.pods.values()} == before

    run(story)


def test_a_users_own_clients_service_is_left_alone_and_costs_no_reconcile(run):
    async def story(rig):
        theirs = rig.kube.put("services", {"metadata": {"name": "c-client"}, "spec": {}})
        await rig.create(3)
        await asyncio.sleep(0.15)
        before = rig.reconciles
        await asyncio.sleep(0.2)
        assert (rig.kube.objects["services", "c-client"], rig.reconciles) == (theirs, before)
        rig.kube.remove("services", "c-client")
        await until(lambda: ("services", "c-client") in rig.kube.objects)

    run(story)
