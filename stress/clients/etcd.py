"""An asyncio client for one etcd endpoint. It never retries, so a write happens at most once.

It uses aetcd's raw stubs: the high-level `status()` also lists members, which a learner refuses.
"""

from dataclasses import dataclass
from typing import Any

import grpc
from aetcd import rpc

DEFAULT_TIMEOUT_S = 1.0

_CHANNEL_OPTIONS = (
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_channelz", 0),  # these two only cost CPU here
    ("grpc.http2.bdp_probe", 0),
    ("grpc.use_local_subchannel_pool", 1),
    # A member that comes back must be noticed at once, not after gRPC's usual back-off.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
    ("grpc.min_reconnect_backoff_ms", 1000),  # despite its name, the time allowed to connect
    ("grpc.max_receive_message_length", -1),
)


class EtcdError(Exception):
    """`code` is the gRPC status name, such as DEADLINE_EXCEEDED, and `detail` etcd's text."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail

    @property
    def had_no_effect(self) -> bool:
        """True only where the request provably never reached raft."""
        if "rpc not supported for learner" in self.detail:
            return self.code in ("UNAVAILABLE", "FAILED_PRECONDITION")  # the second from etcd 3.6
        return self.code == "UNAVAILABLE" and self.detail.startswith(
            "failed to connect to all addresses"
        )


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


@dataclass(frozen=True, slots=True)
class KeyValue:
    key: str
    value: str
    mod_revision: int


@dataclass(frozen=True, slots=True)
class ClientCertificate:
    ca: bytes
    certificate: bytes
    key: bytes
    server_name: str  # members are dialled by address, which their certificates don't name


class Etcd:
    """`address` is `host:port`. Make one inside a running loop, and `close` it."""

    def __init__(self, address: str, tls: ClientCertificate | None = None) -> None:
        if tls:
            self._channel = grpc.aio.secure_channel(
                address,
                grpc.ssl_channel_credentials(tls.ca, tls.key, tls.certificate),
                (*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", tls.server_name)),
            )
        else:
            self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self._kv = rpc.KVStub(self._channel)
        self._cluster = rpc.ClusterStub(self._channel)
        self._maintenance = rpc.MaintenanceStub(self._channel)

    async def close(self) -> None:
        await self._channel.close()

    async def status(self, timeout: float = DEFAULT_TIMEOUT_S) -> Status:
        """The member's own view: an answer does not prove quorum."""
        reply = await _call(self._maintenance.Status, rpc.StatusRequest(), timeout)
        return Status(
            cluster_id=reply.header.cluster_id,
            member_id=reply.header.member_id,
            leader=reply.leader,
            term=reply.raftTerm,
            raft_index=reply.raftIndex,
            applied_index=reply.raftAppliedIndex,
            version=reply.version,
            is_learner=reply.isLearner,
        )

    async def members(
        self, *, linearizable: bool = False, timeout: float = DEFAULT_TIMEOUT_S
    ) -> list[Member]:
        request = rpc.MemberListRequest(linearizable=linearizable)
        reply = await _call(self._cluster.MemberList, request, timeout)
        return [_member(member) for member in reply.members]

    async def add_member(
        self, peer_url: str, *, learner: bool = True, timeout: float = DEFAULT_TIMEOUT_S
    ) -> Member:
        request = rpc.MemberAddRequest(peerURLs=[peer_url], isLearner=learner)
        return _member((await _call(self._cluster.MemberAdd, request, timeout)).member)

    async def promote_member(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        await _call(self._cluster.MemberPromote, rpc.MemberPromoteRequest(ID=member_id), timeout)

    async def remove_member(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        await _call(self._cluster.MemberRemove, rpc.MemberRemoveRequest(ID=member_id), timeout)

    async def move_leader(self, member_id: int, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        """Only the leader accepts this."""
        request = rpc.MoveLeaderRequest(targetID=member_id)
        await _call(self._maintenance.MoveLeader, request, timeout)

    async def hash_kv(self, revision: int, timeout: float = DEFAULT_TIMEOUT_S) -> tuple[int, int]:
        """Return the hash at `revision`, and the revision that was last compacted."""
        reply = await _call(self._maintenance.HashKV, rpc.HashKVRequest(revision=revision), timeout)
        return reply.hash, reply.compact_revision

    async def put(self, key: str, value: str, timeout: float = DEFAULT_TIMEOUT_S) -> int:
        """Return the revision of the write."""
        request = rpc.PutRequest(key=key.encode(), value=value.encode())
        return int((await _call(self._kv.Put, request, timeout)).header.revision)

    async def get(
        self, key: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[KeyValue | None, int]:
        """Read linearizably. Return the entry, and the revision that it was read at."""
        reply = await _call(self._kv.Range, rpc.RangeRequest(key=key.encode()), timeout)
        return (_entry(reply.kvs[0]) if reply.kvs else None), reply.header.revision

    async def get_range(
        self,
        start: str,
        end: str,
        *,
        limit: int,
        revision: int = 0,
        timeout: float = DEFAULT_TIMEOUT_S,
    ) -> tuple[list[KeyValue], int]:
        """Read linearizably from `start` up to `end`. Return the entries and the revision."""
        request = rpc.RangeRequest(
            key=start.encode(), range_end=end.encode(), limit=limit, revision=revision
        )
        reply = await _call(self._kv.Range, request, timeout)
        return [_entry(entry) for entry in reply.kvs], revision or reply.header.revision

    async def compare_and_swap(
        self, key: str, mod_revision: int, value: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[bool, int]:
        """Write if the key was last changed at `mod_revision` (0: absent).

        Return whether it was written, and the revision after the attempt.
        """
        unchanged = rpc.Compare(
            key=key.encode(),
            target=rpc.Compare.MOD,
            result=rpc.Compare.EQUAL,
            mod_revision=mod_revision,
        )
        write = rpc.RequestOp(request_put=rpc.PutRequest(key=key.encode(), value=value.encode()))
        request = rpc.TxnRequest(compare=[unchanged], success=[write])
        reply = await _call(self._kv.Txn, request, timeout)
        return reply.succeeded, reply.header.revision


async def _call(method: Any, request: Any, timeout: float) -> Any:
    try:
        return await method(request, timeout=timeout)
    except grpc.aio.AioRpcError as error:
        raise EtcdError(error.code().name, error.details() or "") from None
    except grpc.aio.UsageError as error:  # the channel was closed under the call
        raise EtcdError("CANCELLED", str(error)) from None


def _member(raw: Any) -> Member:
    return Member(raw.ID, raw.name, tuple(raw.peerURLs), tuple(raw.clientURLs), raw.isLearner)


def _entry(raw: Any) -> KeyValue:
    return KeyValue(
        raw.key.decode(errors="replace"), raw.value.decode(errors="replace"), raw.mod_revision
    )
