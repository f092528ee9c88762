"""An asyncio client for one etcd endpoint. A write happens at most once.

It repeats only a call that was refused for want of a token.
It uses aetcd's raw stubs: the high-level `status()` also lists members, which a learner refuses.
"""

import asyncio
import re
import time
from dataclasses import dataclass
from typing import Any

import grpc
from aetcd import rpc

DEFAULT_TIMEOUT_S = 1.0
ROOT = "root"  # etcd's name for both the user and the role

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
_NO_VALID_TOKEN = ("user name is empty", "invalid auth token", "revision of auth store is old")


class EtcdError(Exception):
    """`code` is the gRPC status name, such as DEADLINE_EXCEEDED, and `detail` etcd's text."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.code = code
        self.detail = detail

    @property
    def wants_a_user(self) -> bool:
        return any(words in self.detail for words in _NO_VALID_TOKEN)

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
    alarms: tuple[str, ...] = ()  # of any member, such as NOSPACE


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
        self.login: tuple[str, str] | None = None  # a user and a password, for when etcd asks
        self._token = ""
        self._logging_in = asyncio.Lock()
        self._auth = rpc.AuthStub(self._channel)
        self._kv = rpc.KVStub(self._channel)
        self._cluster = rpc.ClusterStub(self._channel)
        self._maintenance = rpc.MaintenanceStub(self._channel)

    async def close(self) -> None:
        await self._channel.close()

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

    async def put(self, key: str, value: str, timeout: float = DEFAULT_TIMEOUT_S) -> int:
        """Return the revision of the write."""
        request = rpc.PutRequest(key=key.encode(), value=value.encode())
        return int((await self._call(self._kv.Put, request, timeout)).header.revision)

    async def get(
        self, key: str, timeout: float = DEFAULT_TIMEOUT_S
    ) -> tuple[KeyValue | None, int]:
        """Read linearizably. Return the entry, and the revision that it was read at."""
        reply = await self._call(self._kv.Range, rpc.RangeRequest(key=key.encode()), timeout)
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
        reply = await self._call(self._kv.Range, request, timeout)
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
        reply = await self._call(self._kv.Txn, request, timeout)
        return reply.succeeded, reply.header.revision

    async def delete(self, key: str, timeout: float = DEFAULT_TIMEOUT_S) -> int:
        """Return the revision after it."""
        request = rpc.DeleteRangeRequest(key=key.encode())
        return int((await self._call(self._kv.DeleteRange, request, timeout)).header.revision)

    async def compact(self, revision: int, timeout: float) -> None:
        """Return once this member has dropped the older revisions."""
        request = rpc.CompactionRequest(revision=revision, physical=True)
        await self._call(self._kv.Compact, request, timeout)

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

    async def _call(self, method: Any, request: Any, timeout: float) -> Any:
        token, deadline = self._token, time.monotonic() + timeout
        try:
            return await _send(method, request, timeout, token)
        except EtcdError as error:
            if not (self.login and error.wants_a_user):
                raise
            login = self.login
        # Each costs the member a bcrypt, so the calls that were refused together share one.
        async with self._logging_in:
            if self._token == token:
                self._token = await self._new_token(*login, deadline - time.monotonic())
        return await _send(method, request, deadline - time.monotonic(), self._token)

    async def _new_token(self, user: str, password: str, timeout: float) -> str:
        request = rpc.AuthenticateRequest(name=user, password=password)
        try:
            return str((await _send(self._auth.Authenticate, request, timeout)).token)
        except EtcdError as error:
            if "authentication is not enabled" not in error.detail:
                raise
            return ""


async def _send(method: Any, request: Any, timeout: float, token: str = "") -> Any:
    try:
        return await method(
            request, timeout=timeout, metadata=[("token", token)] if token else None
        )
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
