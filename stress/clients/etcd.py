"""An asyncio client for one etcd endpoint. A write happens at most once.

It uses aetcd's raw stubs: the high-level `status()` also lists members, which a learner refuses.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from aetcd import rpc

from stress.clients.etcd_connection import DEFAULT_TIMEOUT_S
from stress.clients.etcd_connection import ClientCertificate as ClientCertificate
from stress.clients.etcd_connection import EtcdError as EtcdError
from stress.clients.etcd_store import EtcdStore
from stress.clients.etcd_store import KeyValue as KeyValue

ROOT = "root"  # etcd's name for both the user and the role


@dataclass(frozen=True, slots=True)
class Member:
    id: int
    name: str  # empty until the member has started
    peer_urls: tuple[str, ...]
    client_urls: tuple[str, ...]
    is_learner: bool


@dataclass(frozen=True, slots=True)
class Status:
    cluster_id: int
    member_id: int
    leader: int  # 0 if it knows of none
    term: int
    raft_index: int
    applied_index: int
    version: str
    is_learner: bool
    alarms: tuple[str, ...] = ()  # of any member, such as NOSPACE


class Etcd(EtcdStore):
    """Adds what operators and administrators ask."""

    @cached_property
    def _cluster(self) -> Any:
        return rpc.ClusterStub(self._channel)

    @cached_property
    def _maintenance(self) -> Any:
        return rpc.MaintenanceStub(self._channel)

    async def status(self, timeout: float = DEFAULT_TIMEOUT_S) -> Status:
        """The member's own view: an answer does not prove quorum."""
        reply = await self._call(self._maintenance.Status, rpc.StatusRequest(), timeout)
        return Status(
            cluster_id=reply.header.cluster_id,
            member_id=reply.header.member_id,
            leader=reply.leader,
            term=reply.raftTerm,
            raft_index=reply.raftIndex,
            applied_index=reply.raftAppliedIndex,
            version=reply.version,
            is_learner=reply.isLearner,
            alarms=tuple(sorted(set(re.findall(r"alarm:\s*(\w+)", " ".join(reply.errors))))),
        )

    async def members(
        self, *, linearizable: bool = False, timeout: float = DEFAULT_TIMEOUT_S
    ) -> list[Member]:
        request = rpc.MemberListRequest(linearizable=linearizable)
        reply = await self._call(self._cluster.MemberList, request, timeout)
        return [_member(member) for member in reply.members]

    async def add_member(
        self, peer_url: str, *, learner: bool = True, timeout: float = DEFAULT_TIMEOUT_S
    ) -> Member:
        request = rpc.MemberAddRequest(peerURLs=[peer_url], isLearner=learner)
        return _member((await self._call(self._cluster.MemberAdd, request, timeout)).member)

    async def promote_member(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        await self._call(
            self._cluster.MemberPromote, rpc.MemberPromoteRequest(ID=member_id), timeout
        )

    async def remove_member(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        await self._call(self._cluster.MemberRemove, rpc.MemberRemoveRequest(ID=member_id), timeout)

    async def move_leader(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        """Only the leader accepts this."""
        request = rpc.MoveLeaderRequest(targetID=member_id)
        await self._call(self._maintenance.MoveLeader, request, timeout)

    async def hash_kv(self, revision: int, timeout: float = DEFAULT_TIMEOUT_S) -> tuple[int, int]:
        """Return the hash at `revision`, and the revision that was last compacted."""
        reply = await self._call(
            self._maintenance.HashKV, rpc.HashKVRequest(revision=revision), timeout
        )
        return reply.hash, reply.compact_revision

    async def defragment(self, timeout: float) -> None:
        await self._call(self._maintenance.Defragment, rpc.DefragmentRequest(), timeout)

    async def clear_alarms(self, timeout: float) -> None:
        listed = await self._call(self._maintenance.Alarm, rpc.AlarmRequest(), timeout)
        for each in listed.alarms:
            request = rpc.AlarmRequest(
                action=rpc.AlarmRequest.DEACTIVATE, memberID=each.memberID, alarm=each.alarm
            )
            await self._call(self._maintenance.Alarm, request, timeout)

    async def enable_auth(self, password: str, timeout: float) -> None:
        """With this password for the user `root`, which it makes."""
        for method, request in (
            (self._auth.UserAdd, rpc.AuthUserAddRequest(name=ROOT, password=password)),
            (self._auth.UserGrantRole, rpc.AuthUserGrantRoleRequest(user=ROOT, role=ROOT)),
            (self._auth.AuthEnable, rpc.AuthEnableRequest()),
        ):
            await self._call(method, request, timeout)

    async def disable_auth(self, timeout: float) -> None:
        await self._call(self._auth.AuthDisable, rpc.AuthDisableRequest(), timeout)
        await self._call(self._auth.UserDelete, rpc.AuthUserDeleteRequest(name=ROOT), timeout)


def _member(raw: Any) -> Member:
    return Member(raw.ID, raw.name, tuple(raw.peerURLs), tuple(raw.clientURLs), raw.isLearner)
