"""The model, with Secrets that the real actor writes, and the pods of snapshots and restores."""

import asyncio
import time
from dataclasses import replace
from itertools import product

from cryptography import x509

from stress.operator import manifests, observe, steps, tasks
from stress.operator.act import Actor
from stress.operator.bundles import bundles_among, certificates_in, files_in
from stress.operator.events import timestamp
from stress.operator.observation import Claim, Member
from stress.operator.sources import source_of
from tests.operator.fakes import FakeKube
from tests.operator.model import CLUSTER, World

SECRET_STEPS = (
    steps.WriteAuthority,
    steps.WriteBundle,
    steps.DeleteBundle,
    steps.WriteClientSecret,
)
RESTORED_ID = 1000


def accepts(trust_pem, certificate_pem):
    certificate = x509.load_pem_x509_certificate(certificate_pem.encode())
    for pem in certificates_in(trust_pem):
        try:
            certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(pem.encode()))
        except Exception:
            continue
        return True
    return False


class DayTwoWorld(World):
    def __init__(self, size=3, **spec):
        super().__init__(size)
        self.edit(**spec)
        self.cluster = replace(CLUSTER, tls=bool(self.spec.tls))
        self.kube, self.now = FakeKube(), time.time()
        self.tasks, self.commands, self.task_ends_as = {}, [], "Succeeded"
        self.client_files = None  # what an application last read

    @property
    def secrets(self):
        return self.kube.all("secrets")

    def observe(self):
        tls = self.roster.spec.tls_wanted if self.roster else None
        return replace(
            super().observe(),
            cluster=self.cluster,
            now=self.now,
            snapshots=tuple(map(observe._parse_snapshot, self.status.get("snapshots", ()))),
            tasks=dict(self.tasks),
            bundles=bundles_among(self.secrets.values(), self.cluster),
            source=tls and source_of(tls, self.cluster, self.secrets, self.now),
            client_secret=files_in(self.secrets.get(self.cluster.client_secret_name)),
        )

    def give_secret(self, name, certificate, *authorities):
        files = {"tls.crt": certificate.certificate_pem(), "tls.key": certificate.key_pem()}
        files["ca.crt"] = "".join(each.certificate_pem() for each in authorities)
        self.kube.put("secrets", manifests.secret(self.cluster, name, files))

    def mounted(self):
        return [process.files for process in self.processes.values()]

    def tick(self):
        self.now += 1
        for name, task in list(self.tasks.items()):
            if task.terminating:
                del self.tasks[name]
            elif task.phase == "Pending":
                self.tasks[name] = replace(task, phase=self.task_ends_as, message="its last words")
                if name == self.cluster.restore_pod and self.task_ends_as == "Succeeded":
                    (disk,) = self.claims
                    self.disks[disk] = RESTORED_ID
                    self.members = {RESTORED_ID: Member(RESTORED_ID, "c-0", False, False)}
        super().tick()
        if self.cluster.tls:
            self._check_trust()

    def _check_trust(self):
        seen = self.observe()
        for one, other in product(self.mounted(), repeat=2):
            assert accepts(one["ca.crt"], other["peer.crt"]), "two members refuse each other"
        clients = [seen.bundle.for_clients()] if seen.bundle else []
        # An application reads its Secret late, but within the overlap.
        if seen.client_secret and (not self.client_files or int(self.now) % 3 == 0):
            self.client_files = seen.client_secret
        for client, member in product(filter(None, [*clients, self.client_files]), self.mounted()):
            assert accepts(member["ca.crt"], client["tls.crt"]), "a member refuses a client"
            assert accepts(client["ca.crt"], member["server.crt"]), "a client refuses a member"

    def check(self, step):
        if isinstance(step, steps.DeleteBundle):
            in_use = {each.pod.bundle for each in self.processes.values()}
            assert step.name not in in_use, "deleted a Secret that a pod mounts"
        super().check(step)

    def apply(self, seen, step):
        match step:
            case _ if isinstance(step, SECRET_STEPS):
                asyncio.run(Actor(self.kube, None, seen).perform(step))
                if isinstance(step, steps.WriteBundle):
                    made = self.secrets[self.cluster.bundle_name(step.number)]
                    made["metadata"]["creationTimestamp"] = timestamp(self.now)
            case steps.StartSnapshot(name, member):
                self._start_task(tasks.snapshot_pod(seen, name, member))
            case steps.StartRestore(member):
                incarnation = seen.accepted.seats[member].incarnation
                name = f"{member}-{incarnation}"
                self.claims[name] = Claim(name, name, member, incarnation)
                self._start_task(tasks.restore_pod(seen, member))
            case steps.DeleteTask(task):
                self.tasks[task.name] = replace(task, terminating=True)
            case _:
                super().apply(seen, step)
                return
        self.history.append(step)

    def _start_task(self, pod):
        task = tasks.parse_task(pod | {"metadata": pod["metadata"] | {"uid": "uid"}})
        assert task.name not in self.tasks
        self.tasks[task.name] = task
        self.commands.append(pod["spec"]["containers"][0]["command"])

    def _create_pod(self, seen, name, with_claim):
        super()._create_pod(seen, name, with_claim)
        process = self.processes[name]
        process.pod = replace(process.pod, bundle=manifests.bundle_in(manifests.pod(seen, name)))
        process.files = files_in(self.secrets.get(process.pod.bundle))

    def rest(self):
        """Settle, and again for what the new status then allows."""
        for _ in range(3):
            self.settle()
        return self
