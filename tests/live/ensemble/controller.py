"""A small etcd operator that has no name, port or rule in common with the reference one.

Its members are bare pods with random names, which serve only clients that have a certificate.
"""

import argparse
import asyncio
import base64
import secrets
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from stress.clients.etcd import ClientCertificate, Etcd, EtcdError
from stress.clients.kube import PODS, SECRETS, SERVICES, Kind, Kube, KubeError, Object

ENSEMBLES = Kind("quorum.example.org/v2", "ensembles")
LABEL = "quorum.example.org/ensemble"
CLIENT_PORT, PEER_PORT = 4001, 7001
ELECTION_TIMEOUTS_MS = {"brisk": 1000, "patient": 2000}
PERIOD_S = 0.3


class Ensemble:
    def __init__(self, kube: Kube, resource: Object, pki: dict[str, bytes]) -> None:
        self._kube = kube
        self._pki = pki
        self._spec = resource["spec"]
        self._name, self._namespace, self._uid = (
            resource["metadata"][key] for key in ("name", "namespace", "uid")
        )

    async def reconcile(self) -> None:
        try:
            listed = await self._kube.list(PODS, self._namespace, f"{LABEL}=of-{self._name}")
            pods = {pod["metadata"]["name"]: pod["status"].get("podIP") for pod in listed}
            if not pods:
                await self._found()
            for address in filter(None, pods.values()):
                async with AsyncExitStack() as stack:
                    client = self._dial(address)
                    stack.push_async_callback(client.close)
                    if leader_id := await _id_if_leading(client):
                        await self._take_one_step(client, leader_id, set(pods))
                        return
        except (EtcdError, KubeError) as error:  # such as etcd's "not yet": the next round retries
            print(f"{self._namespace}/{self._name}: {error}")

    async def _found(self) -> None:
        data = {name: base64.b64encode(pem).decode() for name, pem in self._pki.items()}
        peers = {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {LABEL: f"of-{self._name}"},
            "ports": [{"port": PEER_PORT}],
        }
        for kind, body in (
            (SECRETS, {"kind": "Secret", "data": data, **self._owned(f"{self._name}-pki")}),
            (SERVICES, {"kind": "Service", "spec": peers, **self._owned(f"{self._name}-peers")}),
        ):
            await self._kube.apply(kind, self._namespace, body, "ensemble")
        founder = _new_pod_name()
        await self._start(founder, [founder])

    async def _take_one_step(self, leader: Etcd, leader_id: int, pods: set[str]) -> None:
        members = {_pod_at(m.peer_urls[0]): m for m in await leader.members(linearizable=True)}
        wanted = self._spec["topology"]["voters"]
        if strays := pods - members.keys():
            await self._kube.delete(PODS, self._namespace, strays.pop())
        elif unstarted := members.keys() - pods:
            await self._start(unstarted.pop(), list(members))
        elif learners := [member for member in members.values() if member.is_learner]:
            await leader.promote_member(learners[0].id)
        elif len(members) < wanted:
            await leader.add_member(self._peer_url(_new_pod_name()), learner=True)
        elif len(members) > wanted:
            await leader.remove_member(next(m.id for m in members.values() if m.id != leader_id))

    async def _start(self, name: str, peers: list[str]) -> None:
        timeout_ms = ELECTION_TIMEOUTS_MS[self._spec.get("timing", "brisk")]
        flags = {
            "name": f"voice-of-{name}",
            "data-dir": "/srv/store/raft",
            "listen-client-urls": f"https://0.0.0.0:{CLIENT_PORT}",
            "advertise-client-urls": f"https://$(POD_IP):{CLIENT_PORT}",
            "listen-peer-urls": f"http://0.0.0.0:{PEER_PORT}",
            "initial-advertise-peer-urls": self._peer_url(name),
            "initial-cluster": ",".join(f"voice-of-{p}={self._peer_url(p)}" for p in peers),
            "initial-cluster-state": "new" if peers == [name] else "existing",
            "initial-cluster-token": self._uid,
            "election-timeout": timeout_ms,
            "client-cert-auth": "true",
            "trusted-ca-file": "/pki/ca.crt",
            "cert-file": "/pki/tls.crt",
            "key-file": "/pki/tls.key",
            "enable-grpc-gateway": "false",
        }
        container = {
            "name": "store",
            "image": self._spec["image"],
            "command": ["/usr/local/bin/etcd"],
            "args": [f"--{flag}={value}" for flag, value in flags.items()],
            "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
            "resources": {"requests": {"cpu": "20m"}},
            "volumeMounts": [
                {"name": "store", "mountPath": "/srv/store"},
                {"name": "pki", "mountPath": "/pki"},
            ],
        }
        spec = {
            "hostname": name,
            "subdomain": f"{self._name}-peers",
            "restartPolicy": "OnFailure",  # a member that was removed exits with 0
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 2,
            "containers": [container],
            "volumes": [
                {"name": "store", "emptyDir": {}},
                {"name": "pki", "secret": {"secretName": f"{self._name}-pki"}},
            ],
        }
        pod = {"kind": "Pod", "spec": spec, **self._owned(name)}
        await self._kube.create(PODS, self._namespace, pod)

    def _owned(self, name: str) -> Object:
        owner = {"apiVersion": ENSEMBLES.api_version, "kind": "Ensemble"}
        metadata = {
            "name": name,
            "labels": {LABEL: f"of-{self._name}"},
            "ownerReferences": [{**owner, "name": self._name, "uid": self._uid}],
        }
        return {"apiVersion": "v1", "metadata": metadata}

    def _peer_url(self, pod: str) -> str:
        return f"http://{pod}.{self._name}-peers.{self._namespace}.svc.cluster.local:{PEER_PORT}"

    def _dial(self, address: str) -> Etcd:
        pems = (self._pki[name] for name in ("ca.crt", "tls.crt", "tls.key"))
        return Etcd(f"{address}:{CLIENT_PORT}", ClientCertificate(*pems, "any.ensemble.test"))


def _new_pod_name() -> str:
    return f"seat{secrets.token_hex(4)}"


def _pod_at(peer_url: str) -> str:
    return urlsplit(peer_url).netloc.partition(".")[0]


async def _id_if_leading(client: Etcd) -> int | None:
    with suppress(EtcdError):
        status = await client.status()
        if status.leader == status.member_id:
            return status.member_id
    return None


async def run(pki_folder: Path) -> None:
    pki = {name: (pki_folder / name).read_bytes() for name in ("ca.crt", "tls.crt", "tls.key")}
    kube = Kube.in_cluster()
    while True:
        try:
            resources = await kube.list(ENSEMBLES, None)
        except KubeError as error:
            print(error)
        else:
            await asyncio.gather(*(Ensemble(kube, each, pki).reconcile() for each in resources))
        await asyncio.sleep(PERIOD_S)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pki", type=Path, required=True, help="holds ca.crt, tls.crt and tls.key")
    asyncio.run(run(parser.parse_args().pki))
