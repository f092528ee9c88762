"""A connection to one etcd endpoint. It repeats only a call that wanted a token."""

import asyncio
import time
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import cached_property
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
# The last is for a client whose certificate names a user that has no rights.
_NO_VALID_TOKEN = (
    "user name is empty",
    "invalid auth token",
    "revision of auth store is old",
    "etcdserver: permission denied",
)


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
class ClientCertificate:
    ca: bytes
    certificate: bytes
    key: bytes
    server_name: str  # members are dialled by address, which their certificates don't name


class EtcdConnection:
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

    async def close(self) -> None:
        await self._channel.close()

    @cached_property
    def _auth(self) -> Any:
        return rpc.AuthStub(self._channel)

    async def _stream(self, method: Any, request: Any) -> AsyncGenerator[Any]:
        """The replies to one request. It takes the token of an earlier call, and needs a leader."""
        metadata = [("hasleader", "true"), *([("token", self._token)] if self._token else [])]
        call = None
        try:
            call = method(metadata=metadata)
            await call.write(request)
            while (reply := await call.read()) is not grpc.aio.EOF:
                yield reply
        except grpc.aio.AioRpcError as error:
            raise EtcdError(error.code().name, error.details() or "") from None
        except (grpc.aio.UsageError, asyncio.InvalidStateError) as error:  # it had ended already
            raise EtcdError("CANCELLED", str(error)) from None
        finally:
            if call:
                call.cancel()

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


def address_of(ip: str, port: int) -> str:
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"
