"""Connections to members, by pod IP: a name can resolve late, or to the pod before."""

from collections.abc import Callable, Iterable

from stress.clients.etcd import ClientCertificate, Etcd
from stress.clients.etcd_connection import address_of
from stress.clients.listwatch import Key
from stress.operator.bundles import Bundle
from stress.operator.names import CLIENT_PORT
from stress.operator.observation import Observation, Pod


def dial(ip: str, tls: ClientCertificate | None = None) -> Etcd:
    return Etcd(address_of(ip, CLIENT_PORT), tls)


class Connections:
    def __init__(self, dial: Callable[..., Etcd] = dial) -> None:
        self._dial = dial
        self._open: dict[Key, dict[tuple[str, str, str], Etcd]] = {}  # by uid, address and bundle

    def to(self, seen: Observation, pod: Pod) -> Etcd:
        clients = self._open.setdefault((seen.cluster.namespace, seen.cluster.name), {})
        bundle = seen.bundle
        if (which := (pod.uid, pod.ip, bundle.name if bundle else "")) not in clients:
            tls = [bundle.to_reach(seen.cluster, pod.name)] if bundle else []
            clients[which] = self._dial(pod.ip, *tls)
        return clients[which]

    async def keep_only(
        self, key: Key, pods: Iterable[Pod], bundles: Iterable[Bundle] = ()
    ) -> None:
        clients, names = self._open.get(key, {}), ["", *(each.name for each in bundles)]
        kept = {(pod.uid, pod.ip, name) for pod in pods for name in names}
        stale = [clients.pop(gone) for gone in clients.keys() - kept]
        if not clients:
            self._open.pop(key, None)
        for client in stale:
            await client.close()

    async def close(self) -> None:
        for key in list(self._open):
            await self.keep_only(key, ())
