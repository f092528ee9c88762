"""The quorum watcher: one cluster's pods, their statuses and the member list."""

import asyncio
import contextlib
from dataclasses import replace

from stress.clients.etcd import Etcd, EtcdError, Status
from stress.clients.etcd_connection import address_of
from stress.clients.kube import Object
from stress.observer.endpoint import Endpoint
from stress.observer.membership import MemberList, place
from stress.observer.objects import has_finished, labels_of, pod_event
from stress.observer.protocol import KEY_ROOT, View, Watch
from stress.observer.recorder import Recorder
from stress.observer.roster import PodSet
from stress.observer.routing import Rotation, Voter
from stress.observer.tasks import Tasks, until_tick
from stress.observer.tls import Credentials
from stress.observer.wire import CallRefused
from stress.record.events import Member, Members, MemberStatus

PREFIX = KEY_ROOT + "/"
POLL_PERIOD_S = 0.25
BRING_UP_POLL_PERIOD_S = 0.05
POLL_TIMEOUT_S = 1.0
PROBE_TIMEOUT_S = 2.0
REQUEST_TIMEOUT_S = 5.0
# Longer than any request, because closing a client cancels the tasks that wait on it.
RETIREMENT_S = REQUEST_TIMEOUT_S + 1


class Watcher:
    def __init__(self, watch: Watch, recorder: Recorder, tasks: Tasks) -> None:
        self.cluster = watch.cluster
        self.key_root = watch.key_root
        self.login: tuple[str, str] | None = None
        self.roster = PodSet(recorder)
        self.endpoints: dict[str, Endpoint] = {}
        self.members: list[Member] = []
        self.credentials: Credentials | None = None
        self.poll_period = BRING_UP_POLL_PERIOD_S
        self._watch = watch
        self._recorder = recorder
        self._tasks = tasks
        self._list = MemberList()
        self._statuses: dict[str, MemberStatus] = {}
        self._clients: set[Etcd] = set()
        self._serial = 0
        self._changed = asyncio.Event()

    async def run(self) -> None:
        while True:
            # Polls overlap, so one that hangs doesn't put off the next.
            for endpoint in self.endpoints.values():
                self._tasks.spawn("a status poll", self._poll_status(endpoint))
            self._tasks.spawn("a poll of the member list", self._poll_members())
            await asyncio.sleep(until_tick(self.poll_period))

    async def close(self) -> None:
        for client in list(self._clients):
            await client.close()

    def follow(self, namespace_pods: list[Object]) -> None:
        watch, earlier = self._watch, dict(self.roster.pods)
        pods = [pod for pod in namespace_pods if watch.labels.items() <= labels_of(pod).items()]
        pods = [pod for pod in pods if pod["metadata"]["uid"] not in watch.earlier_pods]
        changed = self.roster.update([pod_event(p, self.cluster, watch.container) for p in pods])
        finished = {pod["metadata"]["uid"] for pod in pods if has_finished(pod)}
        wanted = {
            pod.name: (pod.uid, pod.ip)
            for pod in self.roster.pods.values()
            if pod.ip and pod.uid not in finished and (self.credentials or not watch.tls_sources)
        }
        for name, endpoint in list(self.endpoints.items()):
            if wanted.get(name) != (endpoint.uid, endpoint.ip):
                self._retire(endpoint)
        for name, (uid, ip) in wanted.items():
            if name not in self.endpoints:
                self.endpoints[name] = self._dial(name, uid, ip)
            if earlier.get(name) is not self.roster.pods[name]:
                self._tasks.spawn("a status poll", self._poll_status(self.endpoints[name]))
        if changed:
            self._place_members()
            self._announce()
            self._tasks.spawn("a poll of the member list", self._poll_members())

    async def view(self, after_serial: int, timeout: float) -> View:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while self._serial <= after_serial:
                    await self._changed.wait()
        return View(
            t=self._recorder.now(),
            serial=self._serial,
            members=self.members,
            pods=dict(self.roster.pods),
            statuses=dict(self._statuses),
        )

    def voters(self) -> list[Voter]:
        """The voters that have an address."""
        now, voters = self._recorder.now(), []
        for member in self.members:
            if member.learner or not (endpoint := self.endpoints.get(member.pod)):
                continue
            status = endpoint.status
            suspect = (
                status is None
                or status.is_learner
                or not status.leader
                or self.roster.pods[member.pod].terminating
                or endpoint.responsiveness.in_doubt(now)
            )
            voters.append(Voter(member.pod, status is not None, suspect, _leads(status)))
        return voters

    def log_in_as(self, user: str, password: str) -> None:
        """On every connection, present and future, whenever etcd asks for a user."""
        self.login = user, password
        for client in self._clients:
            client.login = self.login

    def use_credentials(self, credentials: Credentials) -> None:
        """Requests under way end on their old connections."""
        self.credentials = credentials
        for endpoint in self.endpoints.values():
            self._close_later(endpoint.client)
            endpoint.client = self._connect(endpoint.pod, endpoint.ip)

    def next_voter(self, rotation: Rotation) -> Endpoint | None:
        voter = rotation.choose(self.voters())
        return self.endpoints[voter.pod] if voter else None

    def advertised_urls(self) -> list[str]:
        return [
            url for each in self._list.members if not each.is_learner for url in each.client_urls
        ]

    async def refresh(self) -> None:
        await asyncio.gather(*map(self._poll_status, self.endpoints.values()))
        await self._poll_members()

    async def probe(self) -> dict[str, str]:
        names = list(self.roster.pods)
        errors = await asyncio.gather(*map(self._read_through, names))
        await self.refresh()  # after the reads, each member has applied all that came before
        results = dict(zip(names, errors, strict=True))
        return {name: results.get(name, "the pod has just appeared") for name in self.roster.pods}

    async def move_leader(self, pod: str) -> None:
        await self.refresh()
        target, leader = self.endpoints.get(pod), self._best_informed()
        if not target or not target.status:
            raise CallRefused(f"{pod} does not answer")
        if not leader or not _leads(leader.status):
            raise CallRefused(f"{self.cluster} has no leader")
        if leader is not target:
            try:
                await leader.client.move_leader(target.status.member_id, REQUEST_TIMEOUT_S)
            except EtcdError as error:
                raise CallRefused(f"{leader.pod} did not hand over to {pod}: {error}") from None
            await self.refresh()

    async def _read_through(self, pod: str) -> str:
        if not (endpoint := self.endpoints.get(pod)):
            if self._watch.tls_sources and not self.credentials:
                names = dict.fromkeys(each.secret for each in self._watch.tls_sources)
                return f"the secret {' or '.join(names)} has no client certificate"
            return "the pod has no address"
        try:
            await endpoint.client.get(PREFIX + "probe", PROBE_TIMEOUT_S)
        except EtcdError as error:
            return str(error)
        return ""

    def _dial(self, pod: str, uid: str, ip: str) -> Endpoint:
        address = address_of(ip, self._watch.client_port)
        return Endpoint(pod, uid, ip, address, self._connect(pod, ip))

    def _connect(self, pod: str, ip: str) -> Etcd:
        tls = self.credentials.for_pod(pod, ip) if self.credentials else None
        client = Etcd(address_of(ip, self._watch.client_port), tls)
        client.login = self.login
        self._clients.add(client)
        return client

    def _retire(self, endpoint: Endpoint) -> None:
        self._record_status(endpoint.pod, self._recorder.now(), None)
        del self.endpoints[endpoint.pod], self._statuses[endpoint.pod]
        self._announce()
        self._close_later(endpoint.client)

    def _close_later(self, client: Etcd) -> None:
        async def close() -> None:
            await asyncio.sleep(RETIREMENT_S)
            await client.close()
            self._clients.discard(client)

        self._tasks.spawn("closing a client", close())

    async def _poll_status(self, endpoint: Endpoint) -> Status | None:
        asked = self._recorder.now()
        try:
            status = await endpoint.client.status(POLL_TIMEOUT_S)
        except EtcdError:
            status = None
        if asked > endpoint.asked and self.endpoints.get(endpoint.pod) is endpoint:
            endpoint.asked, endpoint.status = asked, status
            if self._record_status(endpoint.pod, asked, status) and status:
                endpoint.member_id = f"{status.member_id:x}"
                self._place_members()
        return status

    def _record_status(self, pod: str, asked: float, status: Status | None) -> bool:
        event = MemberStatus(
            t=self._recorder.now(),
            cluster=self.cluster,
            pod=pod,
            asked=asked,
            answered=status is not None,
        )
        if status:
            event.id = f"{status.member_id:x}"
            event.cluster_id = f"{status.cluster_id:x}"
            event.leader = f"{status.leader:x}" if status.leader else ""
            event.alarms = list(status.alarms)
            event.term, event.learner, event.version = (
                status.term,
                status.is_learner,
                status.version,
            )
        known = self._statuses.get(pod)
        if known and known == replace(event, t=known.t, asked=known.asked):
            return False
        self._statuses[pod] = event
        self._recorder.emit(event)
        self._announce()
        return True

    def _best_informed(self) -> Endpoint | None:
        """The leader, or else the most advanced voter that answers."""
        recent = self._recorder.now() - 2 * POLL_PERIOD_S
        ranks = {
            endpoint: (
                status.cluster_id == self._list.cluster_id,
                endpoint.asked > recent,
                status.term,
                _leads(status),
                status.applied_index,
            )
            for endpoint in self.endpoints.values()
            if (status := endpoint.status) and not status.is_learner
        }
        return max(ranks, key=ranks.__getitem__, default=None)

    async def _poll_members(self) -> None:
        source = self._best_informed()
        if not source or not (before := source.status):
            return
        try:
            members = await source.client.members(timeout=POLL_TIMEOUT_S)
        except EtcdError:
            return
        members.sort(key=lambda member: member.id)
        if members == self._list.members:
            self._list.offer(members, before, before)
        elif members and (after := await self._poll_status(source)):
            self._list.offer(members, before, after)
            self._place_members()

    def _place_members(self) -> None:
        ids = {name: endpoint.member_id for name, endpoint in self.endpoints.items()}
        members = [place(member, self.roster.pods, ids) for member in self._list.members]
        if members != self.members:
            self.members = members
            event = Members(t=self._recorder.now(), cluster=self.cluster, members=members)
            self._recorder.emit(event)
            self._announce()

    def _announce(self) -> None:
        self._serial += 1
        self._changed.set()
        self._changed = asyncio.Event()


def _leads(status: Status | None) -> bool:
    return status is not None and status.leader == status.member_id
