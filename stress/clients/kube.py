"""An asyncio Kubernetes client that speaks plain dicts, which cost far less than typed classes."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client.configuration import Configuration
from kubernetes.aio.client.rest import RESTClientObject

Object = dict[str, Any]

REQUEST_TIMEOUT_S = 15.0
LOGIN_TIMEOUT_S = 120.0  # a credential plugin may wait for a person
# The server ends a watch after this long, so longer silence means a dead connection.
WATCH_TIMEOUT_S = 45
WATCH_GRACE_S = 5


class KubeError(Exception):
    """A refusal by the API server, or with status 0, no answer from it."""

    def __init__(self, status: int, message: str, reason: str = "") -> None:
        super().__init__(f"{message} (HTTP {status})" if status else message)
        self.status = status
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Kind:
    api_version: str
    plural: str

    def path(self, namespace: str | None = None, name: str = "", subresource: str = "") -> str:
        parts = ["apis" if "/" in self.api_version else "api", self.api_version]
        if namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [self.plural, quote(name, safe=":"), subresource]
        return "/" + "/".join(part for part in parts if part)


PODS = Kind("v1", "pods")
NODES = Kind("v1", "nodes")
NAMESPACES = Kind("v1", "namespaces")
SERVICES = Kind("v1", "services")
SECRETS = Kind("v1", "secrets")
SERVICE_ACCOUNTS = Kind("v1", "serviceaccounts")
CONFIG_MAPS = Kind("v1", "configmaps")
CLAIMS = Kind("v1", "persistentvolumeclaims")
VOLUMES = Kind("v1", "persistentvolumes")
EVENTS = Kind("v1", "events")
BUDGETS = Kind("policy/v1", "poddisruptionbudgets")
LEASES = Kind("coordination.k8s.io/v1", "leases")
DEPLOYMENTS = Kind("apps/v1", "deployments")
STATEFUL_SETS = Kind("apps/v1", "statefulsets")
JOBS = Kind("batch/v1", "jobs")
ADMISSION_POLICIES = Kind("admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
ADMISSION_BINDINGS = Kind("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings")


def label_selector(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


class Kube:
    """Make one inside a running loop, and `close` it. Only a request whose token had expired
    is sent again.
    """

    def __init__(self, configuration: Any) -> None:
        self._configuration = configuration
        self._renew_token: Callable[[], Awaitable[object]] | None = None
        self._route: dict[str, Any] = {}
        tls = RESTClientObject(configuration).ssl_context
        # From Python 3.13 this is on, and refuses the CAs of older clusters, which kubectl takes.
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0), read_bufsize=2**21
        )
        # Called with the method and the status (0 for no answer) of every request.
        self.on_response: Callable[[str, int], None] = lambda method, status: None

    @classmethod
    def in_cluster(cls) -> Self:
        configuration = Configuration()
        config.load_incluster_config(client_configuration=configuration)
        return cls(configuration)

    @classmethod
    async def from_kubeconfig(cls, path: str) -> Self:
        configuration = Configuration()

        async def load() -> Any:
            try:
                async with asyncio.timeout(LOGIN_TIMEOUT_S):
                    return await config.load_kube_config(
                        config_file=path, client_configuration=configuration, persist_config=False
                    )
            except Exception as error:  # the library's messages quote the credentials
                raise KubeError(0, f"cannot load the credentials: {type(error).__name__}") from None

        loader = await load()
        try:
            kube = cls(configuration)
        except OSError as error:
            raise KubeError(0, f"a certificate or key is not valid PEM: {error}") from None
        kube._renew_token = load if configuration.api_key else None
        kube._route = {
            "proxy": getattr(loader, "proxy", None),
            "server_hostname": getattr(loader, "tls_server_name", None),
        }
        return kube

    async def close(self) -> None:
        await self._session.close()

    async def get(self, kind: Kind, namespace: str | None, name: str) -> Object | None:
        try:
            return await self.request("GET", kind.path(namespace, name))
        except KubeError as error:
            if error.status == 404:
                return None
            raise

    async def list(self, kind: Kind, namespace: str | None, selector: str = "") -> list[Object]:
        page = await self.request("GET", kind.path(namespace), params={"labelSelector": selector})
        return list(page["items"] or [])

    async def create(self, kind: Kind, namespace: str | None, body: Object) -> Object:
        return await self.request("POST", kind.path(namespace), body)

    async def replace(
        self, kind: Kind, namespace: str | None, body: Object, subresource: str = ""
    ) -> Object:
        path = kind.path(namespace, body["metadata"]["name"], subresource)
        return await self.request("PUT", path, body)

    async def patch(
        self, kind: Kind, namespace: str | None, name: str, patch: Object, subresource: str = ""
    ) -> Object:
        """Apply a JSON merge patch."""
        path = kind.path(namespace, name, subresource)
        return await self.request("PATCH", path, patch, content_type="application/merge-patch+json")

    async def apply(self, kind: Kind, namespace: str | None, body: Object, manager: str) -> Object:
        """Apply on the server, taking over any field in conflict."""
        return await self.request(
            "PATCH",
            kind.path(namespace, body["metadata"]["name"]),
            body,
            params={"fieldManager": manager, "force": "true"},
            content_type="application/apply-patch+yaml",
        )

    async def delete(
        self,
        kind: Kind,
        namespace: str | None,
        name: str,
        *,
        uid: str | None = None,
        grace_s: int | None = None,
    ) -> bool:
        """Return False if the object, or the one with this `uid`, had gone already."""
        options: Object = {"propagationPolicy": "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        if grace_s is not None:
            options["gracePeriodSeconds"] = grace_s
        try:
            await self.request("DELETE", kind.path(namespace, name), options)
        except KubeError as error:
            if error.status == 404 or (uid and error.status == 409):
                return False
            raise
        return True

    async def request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        timeout: float = REQUEST_TIMEOUT_S,
    ) -> Object:
        text = await self.request_text(
            method, path, body, params=params, content_type=content_type, timeout=timeout
        )
        answer: Object = json.loads(text)
        return answer

    async def request_text(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        timeout: float = REQUEST_TIMEOUT_S,
    ) -> str:
        async def send() -> tuple[int, str]:
            async with self._session.request(
                method,
                self._configuration.host + path,
                data=None if body is None else json.dumps(body),
                params=params,
                headers={"Content-Type": content_type, **await self._credentials()},
                timeout=aiohttp.ClientTimeout(total=timeout),
                **self._route,
            ) as response:
                return response.status, await response.text("utf-8", errors="replace")

        try:
            status, text = await send()
            if status == 401 and self._renew_token:
                await self._renew_token()
                status, text = await send()
        except (aiohttp.ClientError, OSError) as error:
            self.on_response(method, 0)
            raise _no_answer(method, path, error) from error
        self.on_response(method, status)
        if status >= 300:
            raise _refusal(status, text)
        return text

    async def watch(
        self, kind: Kind, namespace: str | None, selector: str, version: str
    ) -> AsyncIterator[tuple[str, Object]]:
        """Yield the type and object of each change after `version`, until the server hangs up."""
        path = kind.path(namespace)
        try:
            async with self._session.get(
                self._configuration.host + path,
                params={
                    "watch": "true",
                    "labelSelector": selector,
                    "resourceVersion": version,
                    "allowWatchBookmarks": "true",
                    "timeoutSeconds": str(WATCH_TIMEOUT_S),
                },
                headers=await self._credentials(),
                timeout=aiohttp.ClientTimeout(total=WATCH_TIMEOUT_S + WATCH_GRACE_S),
                **self._route,
            ) as response:
                self.on_response("GET", response.status)
                if response.status >= 300:
                    raise _refusal(response.status, await response.text())
                async for line in response.content:
                    change = json.loads(line)
                    if change["type"] == "ERROR":
                        status = change["object"]
                        raise _refusal(status.get("code", 500), json.dumps(status))
                    yield change["type"], change["object"]
        except (aiohttp.ClientError, OSError, json.JSONDecodeError) as error:
            raise _no_answer("watch", path, error) from error

    async def _credentials(self) -> dict[str, str]:
        settings = await self._configuration.auth_settings()
        # A token's file usually ends in a newline.
        return {auth["key"]: auth["value"].strip() for auth in settings.values() if auth["value"]}


def _no_answer(verb: str, path: str, error: Exception) -> KubeError:
    return KubeError(0, f"no answer to {verb} {path}: {str(error) or type(error).__name__}")


def _refusal(status: int, text: str) -> KubeError:
    try:
        body = json.loads(text)
        return KubeError(status, body["message"], body.get("reason", ""))
    except (ValueError, KeyError, TypeError):
        return KubeError(status, text.strip()[:300])
