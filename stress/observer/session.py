"""One scenario's session. Each method named in `CALLS` answers a call of the link."""

import asyncio
from collections import defaultdict
from typing import Any

import aiohttp
from yarl import URL

from stress.clients.kube import Object
from stress.observer.account import Account
from stress.observer.administration import Administrator
from stress.observer.audit import audit
from stress.observer.cluster import WatchedCluster
from stress.observer.handshakes import served_tls
from stress.observer.labels import parse_selector, selects
from stress.observer.objects import labels_of, pod_event
from stress.observer.protocol import HOG_LABELS, Rule, RuleState, ServedTls, Session, View, Watch
from stress.observer.proxy.log import CallLog
from stress.observer.proxy.rules import Rules
from stress.observer.recorder import Recorder
from stress.observer.roster import PodSet
from stress.observer.shared import Shared
from stress.observer.wire import CallRefused
from stress.observer.workloads.keys import Tally
from stress.record.codec import decode, from_dict
from stress.record.events import Cgroup, Pod

CALLS = frozenset(
    {"now", "mark", "watch", "view", "probe", "start_load", "stop_load", "write_keys"}
    | {"audit", "move_leader", "administer", "http", "operator_pods", "close"}
    | {"age", "set_rate", "metrics", "served_tls", "unwatch"}
    | {"is_proxied", "add_rule", "await_rule", "remove_rule", "yet_to_list"}
)
CONTROL_PLANE_NAMESPACE = "kube-system"
CALL_END_S = 10.0  # for the API server to answer a call that a trap has let go


class LiveSession:
    def __init__(self, session: Session, shared: Shared, recorder: Recorder) -> None:
        try:
            self._operator_selector = parse_selector(session.operator_selector)
        except ValueError as error:
            raise CallRefused(str(error)) from None
        self._session = session
        self._shared = shared
        self._recorder = recorder
        self._clusters: dict[str, WatchedCluster] = {}
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._operator = PodSet(recorder)
        self._account = Account(recorder, shared.feed.everywhere())
        self._calls = CallLog(
            recorder,
            session.namespace,
            lambda: ((each.watch, each.resource.uid) for each in self._clusters.values()),
        )
        self._rules = Rules(
            session.namespace,
            self._calls,
            lambda address: any(pod.ip == address for pod in self._operator.pods.values()),
        )

    async def start(self) -> None:
        shared = self._shared
        shared.recorders.add(self._recorder)
        shared.stalls.recorders.add(self._recorder)
        shared.feed.listeners.add(self._pods_changed)
        self._pods_changed(self._session.operator_namespace)
        if shared.proxy:
            shared.proxy.join(self._rules)
        await shared.sampler.add(self._account)

    async def release(self) -> None:
        """Stop everything, whether or not the harness said `close`."""
        shared = self._shared
        shared.feed.listeners.discard(self._pods_changed)
        shared.sampler.remove(self._account)
        shared.stalls.recorders.discard(self._recorder)
        shared.recorders.discard(self._recorder)
        if shared.proxy:
            await shared.proxy.leave(self._rules)
        while self._clusters:
            await self._clusters.popitem()[1].close()

    async def now(self) -> float:
        return self._recorder.now()

    async def mark(self, line: str) -> float:
        if (event := decode(line)) is None:
            raise CallRefused("the observer doesn't know this event: its image is out of date")
        event.t = round(self._recorder.now(), 4)
        self._recorder.emit(event)
        return event.t

    async def watch(self, watch: dict[str, Any]) -> None:
        wanted = from_dict(Watch, watch)
        name = wanted.cluster
        if name in self._clusters:
            raise CallRefused(f"{name} is watched already")
        if not name or not wanted.labels:
            raise CallRefused("a watch needs the cluster's name and its pods' labels")
        self._clusters[name] = cluster = WatchedCluster(
            wanted, self._session, self._shared, self._recorder, self._tallies[name]
        )
        self._account.follow(self._shared.feed.everywhere(), self._group_of)
        try:
            await cluster.start()
        except CallRefused:
            await self._drop(name)
            raise

    async def view(self, cluster: str, after: int, timeout: float) -> View:
        return await self._cluster(cluster).watcher.view(after, timeout)

    async def probe(self, cluster: str) -> dict[str, str]:
        return await self._cluster(cluster).watcher.probe()

    async def start_load(self, cluster: str) -> None:
        await self._cluster(cluster).start_load()

    async def stop_load(self, cluster: str) -> None:
        await self._cluster(cluster).stop_load()

    async def write_keys(self, cluster: str, count: int, size: int) -> int:
        return await self._cluster(cluster).keys.write_keys(count, size)

    async def audit(self, cluster: str) -> None:
        watched = self._cluster(cluster)
        largest = max(tally.largest_value for tally in self._tallies.values())  # its source's too
        await audit(watched.watcher, self._recorder, largest, watched.watch.inherited_root)

    async def move_leader(self, cluster: str, pod: str) -> None:
        await self._cluster(cluster).watcher.move_leader(pod)

    async def administer(self, cluster: str, action: str, pod: str) -> None:
        await Administrator(self._cluster(cluster).watcher).do(action, pod)

    async def age(self, cluster: str, pod: str, writes: int) -> None:
        await Administrator(self._cluster(cluster).watcher).age(pod, writes)

    async def set_rate(self, rate: int) -> None:
        self._session.rate = rate

    async def metrics(self, cluster: str, pod: str) -> str:
        watched = self._cluster(cluster)
        endpoint = watched.watcher.endpoints.get(pod)
        return (await watched.wal.metrics_of(endpoint)).decode(errors="replace") if endpoint else ""

    async def served_tls(self, cluster: str, remember: bool) -> dict[str, ServedTls]:
        watched = self._cluster(cluster)
        if remember:
            watched.earlier_credentials = watched.watcher.credentials
        return await served_tls(watched.watcher, watched.watch, watched.earlier_credentials)

    async def unwatch(self, cluster: str) -> None:
        await self._cluster(cluster).finish()
        await self._drop(cluster)

    async def http(self, method: str, url: str, body: str, timeout: float) -> tuple[int, str]:
        try:
            target = URL(url)
        except ValueError as error:
            raise CallRefused(f"{url} is not a URL: {error}") from None
        rosters = [self._operator, *(each.watcher.roster for each in self._clusters.values())]
        if target.scheme != "http" or not target.host or timeout <= 0:
            raise CallRefused(
                f"{url} needs the form http://POD_IP:PORT/PATH, and a timeout above 0"
            )
        if not any(target.host in roster.addresses_seen for roster in rosters):
            raise CallRefused(f"{target.host} is not the address of the operator or of a member")
        if not any(pod.ip == target.host for roster in rosters for pod in roster.pods.values()):
            return 0, f"the pod at {target.host} has gone"
        try:
            async with self._shared.http.request(
                method,
                target,
                data=body.encode() or None,
                timeout=aiohttp.ClientTimeout(total=timeout),
                allow_redirects=False,
            ) as response:
                return response.status, await response.text("utf-8", errors="replace")
        except (aiohttp.ClientError, OSError) as error:
            return 0, str(error) or type(error).__name__

    async def operator_pods(self) -> list[Pod]:
        return list(self._operator.pods.values())

    async def is_proxied(self) -> bool:
        """Whether any call has come. An operator may have found its own way to the API server."""
        return bool(self._shared.proxy and self._shared.proxy.has_served)

    async def add_rule(self, rule: dict[str, Any]) -> int:
        if not self._shared.proxy:
            raise CallRefused("this run has no API proxy")
        return self._rules.add(from_dict(Rule, rule))

    async def await_rule(self, number: int, timeout: float) -> RuleState:
        """Wait until it has met a call, or has been removed."""
        if not (active := self._rules.active.get(number)):
            return RuleState()
        await active.wait(active.sprung, timeout)
        return active.state

    async def remove_rule(self, number: int, drop: bool, await_end: bool) -> RuleState:
        if not self._shared.proxy or number not in self._rules.active:
            raise CallRefused(f"there is no rule {number}")
        active = await self._shared.proxy.remove(self._rules, number, drop)
        if await_end:
            await active.wait(active.ended, CALL_END_S)
        return active.state

    async def yet_to_list(self) -> list[str]:
        """The kinds whose broken watches a running operator has not replaced."""
        broken = self._shared.proxy.yet_to_list() if self._shared.proxy else []
        return sorted({call.kind for call in broken if call.by in self._operator.pods})

    async def close(self) -> None:
        if self._shared.proxy:
            self._calls.tell_reads()
        await asyncio.gather(*(cluster.finish() for cluster in self._clusters.values()))
        await self._shared.sampler.finish(self._account)
        self._shared.stalls.finish(self._recorder)
        await self.release()

    def _cluster(self, name: str) -> WatchedCluster:
        if name not in self._clusters:
            raise CallRefused(f"{name} is not watched")
        return self._clusters[name]

    async def _drop(self, name: str) -> None:
        if cluster := self._clusters.pop(name, None):
            await cluster.close()

    def _pods_changed(self, namespace: str) -> None:
        session, feed = self._session, self._shared.feed
        if namespace == session.operator_namespace:
            pods = filter(self._is_operator, feed.within(namespace))
            self._operator.update([pod_event(pod, "") for pod in pods])
        if namespace == session.namespace:
            for cluster in self._clusters.values():
                cluster.follow_pods()
        if namespace in (session.namespace, session.operator_namespace, CONTROL_PLANE_NAMESPACE):
            self._account.follow(feed.everywhere(), self._group_of)

    def _is_operator(self, pod: Object) -> bool:
        at_home = pod["metadata"]["namespace"] == self._session.operator_namespace
        return bool(at_home) and selects(self._operator_selector, labels_of(pod))

    def _group_of(self, pod: Object) -> Cgroup | None:
        metadata, labels = pod["metadata"], labels_of(pod).items()
        if metadata["namespace"] == self._session.namespace:
            name = metadata["name"]
            group = f"{name}@{metadata['uid'][:8]}"
            if HOG_LABELS.items() <= labels:
                return Cgroup(group=group, role="hog", pod=name)
            for cluster in self._clusters.values():
                if cluster.watch.labels.items() <= labels:
                    return Cgroup(group=group, role="etcd", cluster=cluster.watch.cluster, pod=name)
        if self._is_operator(pod):
            return Cgroup(group="operator", role="operator")
        if metadata["namespace"] == CONTROL_PLANE_NAMESPACE:
            return Cgroup(group="control-plane", role="control-plane")
        return None
