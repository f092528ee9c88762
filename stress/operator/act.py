"""Carrying out steps. Nothing is decided here."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import assert_never

from stress.clients.etcd import Etcd, EtcdError
from stress.clients.kube import (
    BUDGETS,
    CLAIMS,
    CONFIG_MAPS,
    PODS,
    SECRETS,
    SERVICES,
    Kind,
    Kube,
    KubeError,
    Object,
)
from stress.operator import events, manifests, sites, sources, steps, tasks
from stress.operator.connections import Connections
from stress.operator.names import NEEDS_ROOT_ANNOTATION
from stress.operator.observation import Claim, Member, Observation, Pod
from stress.operator.observe import is_owned_by
from stress.operator.obstacles import Obstacles
from stress.operator.profiles import PROFILES
from stress.operator.roster import Roster

log = logging.getLogger(__name__)

# Longer than a probe: giving up doesn't undo a change, it only hides the outcome.
CHANGE_TIMEOUT_S = 5.0
# etcd refuses an add until its voters have been connected for 5 s. Asking again costs far less
# than observing every member again, and a learner that comes a moment too late does no harm.
ADD_TRIES, ADD_RETRY_S = 5, 0.05

NOT_CONNECTED = "unhealthy cluster"
# etcd's ways to say "not yet" or "done already". The next observation tells which.
NOT_NOW = (
    NOT_CONNECTED,
    "in sync with leader",
    "can only promote a learner",
    "too many learner",
    "not enough started members",
    "Peer URLs already exists",
    "member not found",
    "ID removed",
    "not leader",
    "leader changed",
    "no leader",
)


@dataclass(frozen=True, slots=True)
class Actor:
    kube: Kube
    connections: Connections
    seen: Observation
    obstacles: Obstacles = field(default_factory=Obstacles)

    async def attempt(self, step: steps.Step) -> bool:
        """Return False if it is too early for the step, or too late."""
        try:
            await self.perform(step)
        except EtcdError as error:
            self.obstacles.met(step, error.detail or error.code)
            if not any(phrase in error.detail for phrase in NOT_NOW):
                raise
            log.debug("etcd put off %s: %s", type(step).__name__, error.detail)
            return False
        except KubeError as error:
            self.obstacles.met(step, str(error))
            if error.reason not in ("Conflict", "NotFound"):
                raise
            return False
        return True

    async def perform(self, step: steps.Step) -> None:
        match step:
            case steps.WriteRoster(roster):
                await self.write_roster(roster)
            case steps.WriteTuning(profile):
                await self.write_tuning(profile)
            case steps.WriteService():
                await self.write_service(manifests.service(self.seen.cluster))
            case steps.WriteClientService():
                await self.write_service(manifests.client_service(self.seen.cluster))
            case steps.WriteBudget(min_available):
                await self.write_budget(min_available)
            case steps.CreatePod(name, with_claim):
                await self.create_pod(name, with_claim)
            case steps.PatchPod():
                await self.patch_pod(step)
            case steps.DeletePod(pod):
                await self.delete_pod(pod)
            case steps.RestartPod(pod, outage):
                await self.restart_pod(pod, outage)
            case steps.DeleteClaim(claim):
                await self.kube.delete(CLAIMS, self._namespace, claim.name, uid=claim.uid)
                await sites.AFTER_CLAIM_DELETE.hit_async()
            case steps.MarkNeedsRoot(claim):
                await self.mark_needs_root(claim)
            case steps.AddLearner(name):
                await self.add_learner(name)
            case steps.Promote(member):
                await self.promote(member)
            case steps.Remove(member, why):
                await self.remove(member, why)
            case steps.MoveLeader(heir):
                await self.move_leader(heir)
            case steps.WriteAuthority():
                await self.write_authority()
            case steps.WriteBundle():
                await self.write_bundle(step)
            case steps.DeleteBundle(name):
                await self.kube.delete(SECRETS, self._namespace, name)
            case steps.WriteClientSecret():
                await self.write_client_secret()
            case steps.StartSnapshot(name, member):
                await self.start_task(tasks.snapshot_pod(self.seen, name, member))
            case steps.StartRestore(member):
                await self.create_claim(member)
                await self.start_task(tasks.restore_pod(self.seen, member))
            case steps.DeleteTask(task):
                await self.kube.delete(PODS, self._namespace, task.name, uid=task.uid)
            case _:
                assert_never(step)

    async def write_roster(self, roster: Roster) -> None:
        body = manifests.roster_map(self.seen.cluster, roster)
        if self.seen.roster_version:
            body["metadata"]["resourceVersion"] = self.seen.roster_version
            await self.kube.replace(CONFIG_MAPS, self._namespace, body)
        else:
            await self.kube.create(CONFIG_MAPS, self._namespace, body)
        await sites.AFTER_CONFIG_WRITE.hit_async()
        size, before = roster.spec.size, self.seen.roster
        if size % 2 == 0 and (not before or before.spec.size != size):
            await self._warn("EvenSize", f"{size} members survive no more failures than {size - 1}")

    async def write_tuning(self, profile: str) -> None:
        cluster = self.seen.cluster
        if self.seen.tuning is None:
            body = manifests.tuning_map(cluster, profile)
            await self.kube.create(CONFIG_MAPS, self._namespace, body)
        else:
            metadata = {"resourceVersion": self.seen.tuning_version}
            patch = {"metadata": metadata, "data": {"profile": profile}}
            await self.kube.patch(CONFIG_MAPS, self._namespace, cluster.tuning_name, patch)
            problem = f"{self.seen.tuning[:60]!r} is not one of {', '.join(PROFILES)}"
            await self._warn("InvalidProfile", f"{problem}: reset to {profile}")
        await sites.AFTER_CONFIG_WRITE.hit_async()

    async def write_service(self, body: Object) -> None:
        await self._create_or_replace(SERVICES, body)
        await sites.AFTER_SERVICE_WRITE.hit_async()

    async def write_budget(self, min_available: int) -> None:
        await self._create_or_replace(BUDGETS, manifests.budget(self.seen.cluster, min_available))
        await sites.AFTER_BUDGET_WRITE.hit_async()

    async def write_authority(self) -> None:
        cluster, source = self.seen.cluster, self.seen.source
        assert source
        files = sources.new_authority(cluster)
        await self._write_secret(
            manifests.secret(cluster, cluster.ca_name, files, source.tls.ca_token)
        )

    async def write_bundle(self, step: steps.WriteBundle) -> None:
        cluster, source, old = self.seen.cluster, self.seen.source, self.seen.bundle
        assert source
        if old and not step.renews:
            files, made_from = old.files, old.source
        else:
            files, made_from = sources.new_certificates(source, cluster), source.fingerprint
        files = files | {"ca.crt": "".join(sorted(step.trust))}
        body = manifests.secret(cluster, cluster.bundle_name(step.number), files, made_from)
        await self.kube.create(SECRETS, self._namespace, body | {"immutable": True})

    async def write_client_secret(self) -> None:
        cluster, bundle = self.seen.cluster, self.seen.bundle
        assert bundle
        body = manifests.secret(cluster, cluster.client_secret_name, bundle.for_clients())
        await self._write_secret(body)

    async def start_task(self, pod: Object) -> None:
        await self.kube.create(PODS, self._namespace, pod)
        await sites.AFTER_POD_CREATE.hit_async()

    async def create_claim(self, name: str) -> None:
        await self.kube.create(CLAIMS, self._namespace, manifests.claim(self.seen, name))
        await sites.AFTER_CLAIM_CREATE.hit_async()

    async def create_pod(self, name: str, with_claim: bool) -> None:
        if with_claim:
            await self.create_claim(name)
        await self.kube.create(PODS, self._namespace, manifests.pod(self.seen, name))
        await sites.AFTER_POD_CREATE.hit_async()

    async def patch_pod(self, step: steps.PatchPod) -> None:
        metadata = {"uid": step.pod.uid, "labels": step.labels, "annotations": step.annotations}
        await self.kube.patch(PODS, self._namespace, step.pod.name, {"metadata": metadata})
        await sites.AFTER_POD_PATCH.hit_async()

    async def delete_pod(self, pod: Pod) -> None:
        await self.kube.delete(PODS, self._namespace, pod.name, uid=pod.uid)
        await sites.AFTER_POD_DELETE.hit_async()

    async def restart_pod(self, pod: Pod, outage: bool) -> None:
        if outage:
            message = f"restarting {pod.name} is a brief outage: quorum needs every voter"
            await self._warn("RolloutOutage", message)
        await self.delete_pod(pod)
        await self._note("MemberRestarted", f"restarted {pod.name} to update it")

    async def mark_needs_root(self, claim: Claim) -> None:
        metadata = {"uid": claim.uid, "annotations": {NEEDS_ROOT_ANNOTATION: "true"}}
        await self.kube.patch(CLAIMS, self._namespace, claim.name, {"metadata": metadata})
        user = manifests.ETCD_USER
        await self._warn(
            "RunsAsRoot",
            f"{claim.member} will run as root: etcd was denied a file as user {user}, as on "
            f"storage that ignores fsGroup. To end that, let user {user} write to new volumes, "
            f"then delete the claim {claim.name}, and the member is replaced",
        )

    async def add_learner(self, name: str) -> None:
        url = self.seen.cluster.peer_url(name)
        for tries_left in reversed(range(ADD_TRIES)):
            try:
                await self._change_members(
                    lambda etcd: etcd.add_member(url, learner=True, timeout=CHANGE_TIMEOUT_S)
                )
                break
            except EtcdError as error:
                if NOT_CONNECTED not in error.detail or not tries_left:
                    raise
                await asyncio.sleep(ADD_RETRY_S)
        await sites.AFTER_MEMBER_ADD.hit_async()
        await self._note("LearnerAdded", f"added {name} as a learner")

    async def promote(self, member: Member) -> None:
        await self._leader.promote_member(member.id, CHANGE_TIMEOUT_S)
        await sites.AFTER_MEMBER_PROMOTE.hit_async()
        await self._note("MemberPromoted", f"promoted {member.name} to a voter")

    async def remove(self, member: Member, why: str) -> None:
        await self._change_members(
            lambda etcd: etcd.remove_member(member.id, CHANGE_TIMEOUT_S), leaving=member
        )
        await sites.AFTER_MEMBER_DELETE.hit_async()
        # The next plan would delete the pod too, but by then the kubelet may have restarted it.
        if pod := self.seen.pod_of(member):
            await self.delete_pod(pod)
        await self._note("MemberRemoved", f"removed {member.name or f'{member.id:x}'}: {why}")

    async def move_leader(self, heir: Member) -> None:
        await self._leader.move_leader(heir.id, CHANGE_TIMEOUT_S)
        await sites.AFTER_LEADER_MOVE.hit_async()
        await self._note("LeaderMoved", f"moved leadership to {heir.name}")

    @property
    def _namespace(self) -> str:
        return self.seen.cluster.namespace

    @property
    def _leader(self) -> Etcd:
        leader = self.seen.leader
        assert leader is not None, "a change to etcd is planned only with a known leader"
        return self._client_of(leader)

    def _client_of(self, member: Member) -> Etcd:
        return self.connections.to(self.seen, self.seen.pods[member.name or ""])

    async def _change_members(
        self, request: Callable[[Etcd], Awaitable[object]], leaving: Member | None = None
    ) -> None:
        """Ask the leader, and if it refuses, another voter: each goes by its own connections.

        A member can take a live peer for inactive until one of them restarts (etcd-io/etcd#14523).
        """
        try:
            await request(self._leader)
        except EtcdError as error:
            seen = self.seen
            others = [
                v for v in seen.voters if seen.is_healthy(v) and v not in (seen.leader, leaving)
            ]
            if NOT_CONNECTED not in error.detail or not others:
                raise
            # One will do, since a refused step is soon tried again.
            await request(self._client_of(random.choice(others)))

    async def _write_secret(self, body: Object) -> None:
        await self._create_or_replace(SECRETS, body | {"type": "kubernetes.io/tls"})

    async def _create_or_replace(self, kind: Kind, body: Object) -> None:
        current = await self.kube.get(kind, self._namespace, body["metadata"]["name"])
        if current and is_owned_by(current, self.seen.cluster):
            notes = current["metadata"].get("annotations", {}) | body["metadata"].get(
                "annotations", {}
            )
            metadata = current["metadata"] | {"annotations": notes}
            await self.kube.replace(kind, self._namespace, current | body | {"metadata": metadata})
        else:  # fails, as it should, if the name is someone else's
            await self.kube.create(kind, self._namespace, body)

    async def _note(self, reason: str, message: str) -> None:
        await events.record(self.kube, self.seen.cluster, reason, message)

    async def _warn(self, reason: str, message: str) -> None:
        await events.record(self.kube, self.seen.cluster, reason, message, warning=True)
