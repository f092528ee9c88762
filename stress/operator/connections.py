"""Connections to members, by pod IP: a name can resolve late, or to the pod before."""

from collections.abc import Callable, Iterable

from stress.clients.etcd import Etcd
from stress.clients.listwatch import Key
from stress.operator.names import CLIENT_PORT
from stress.operator.observation import Pod


def dial(ip: str) -> Etcd:
    return Etcd(f"[{ip}]:{CLIENT_PORT}" if ":" in ip else f"{ip}:{CLIENT_PORT}")


class Connections:
    def __init__(self, dial: Callable[[str], Etcd] = dial) -> None:
        self._dial = dial
        self._open: dict[Key, dict[tuple[str, str], Etcd]] = {}

    def to(self, key: Key, pod: Pod) -> Etcd:
        clients = self._open.setdefault(key, {})
        if (pod.uid, pod.ip) not in clients:
            clients[pod.uid, pod.ip] = self._dial(pod.ip)
        return clients[pod.uid, pod.ip]

    async def keep_only(self, key: Key, pods: Iterable[Pod]) -> None:
        clients = self._open.get(key, {})
        stale = [clients.pop(gone) for gone in clients.keys() - {(p.uid, p.ip) for p in pods}]
        if not clients:
            self._open.pop(key, None)
        for client in stale:
            await client.close()

    async def close(self) -> None:
        for key in list(self._open):
            await self.keep_only(key, ())
