"""A client that knows only a name: the clients' Service, or else the advertised URLs."""

import asyncio
import ipaddress
import random
from contextlib import suppress
from dataclasses import replace

from yarl import URL

from stress.clients.etcd import Etcd, EtcdError
from stress.clients.etcd_connection import ClientCertificate, address_of
from stress.observer.names import ClusterDns, DnsDown
from stress.observer.tasks import Tasks, until_tick
from stress.observer.workloads.interface import WorkloadContext
from stress.record.events import Visit

PERIOD_S = 0.5
TRIES = 3  # as etcd's own client tries again, and a Service may then choose another member
TIMEOUT_S = 1.0


class Application:
    """It connects anew each time, since an old connection outlives a Service that has broken."""

    def __init__(self, context: WorkloadContext) -> None:
        self._watcher, self._recorder, self._watch = (
            context.watcher,
            context.recorder,
            context.watch,
        )
        self._dns, self._namespace = context.dns, context.session.namespace
        self._random = random.Random(f"{context.session.seed}/{self._watch.cluster}/application")
        self._tasks = Tasks(self._recorder.fail)
        self._running = False

    async def start(self) -> None:
        if self._dns and not self._running:
            self._running = True
            self._tasks.spawn("the application", self._run(self._dns))

    async def stop(self) -> None:
        self._running = False
        await self._tasks.stop()

    close = stop

    async def _run(self, dns: ClusterDns) -> None:
        while True:
            if places := self._places():
                self._recorder.emit(await self._visit(dns, places))
            await asyncio.sleep(until_tick(PERIOD_S))

    def _places(self) -> list[tuple[str, int]]:
        """Hosts and ports. A URL that means "this machine" would lead to the node's own etcd."""
        if service := self._watch.client_service:
            name, _, port = service.partition(":")
            return [(f"{name}.{self._namespace}.svc", int(port or self._watch.client_port))]
        pods = {pod.ip for pod in self._watcher.roster.pods.values()}
        places = []
        for text in self._watcher.advertised_urls():
            with suppress(ValueError):
                host, number = URL(text).host, URL(text).port
                if host and number and host != "localhost" and (host in pods or not _is_ip(host)):
                    places.append((host, number))
        return self._random.sample(places, len(places))

    async def _visit(self, dns: ClusterDns, places: list[tuple[str, int]]) -> Visit:
        visit = Visit(t=self._recorder.now(), end=0, cluster=self._watch.cluster, via="")
        for turn in range(max(TRIES, len(places))):
            host, port = places[turn % len(places)]
            visit.via = f"{host}:{port}"
            try:
                found = [host] if _is_ip(host) else await dns.addresses(host, self._namespace)
            except DnsDown as error:
                visit.error, visit.dns_down = str(error)[:200], True
                break
            visit.error = await self._read(host, found, port) if found else "it has no address"
            if not visit.error:
                break
        visit.end = self._recorder.now()
        return visit

    async def _read(self, host: str, addresses: list[str], port: int) -> str:
        etcd = Etcd(address_of(self._random.choice(addresses), port), self._certificate(host))
        etcd.login = self._watcher.login
        try:
            await etcd.get(f"{self._watcher.key_root}-application", TIMEOUT_S)
        except EtcdError as error:
            return str(error)[:200]
        finally:
            await etcd.close()
        return ""

    def _certificate(self, host: str) -> ClientCertificate | None:
        """It expects the name that it dialled. Given only an address, it is told the target's."""
        if not (credentials := self._watcher.credentials):
            return None
        for pod in self._watcher.roster.pods.values():
            if pod.ip == host:
                return credentials.for_pod(pod.name, host)
        return replace(credentials.for_pod("", ""), server_name=host)


def _is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
