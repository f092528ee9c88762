"""An API server in memory, which allows only what the chart's roles do, and a clock."""

import asyncio
import copy
import json
import re
from itertools import count
from pathlib import Path

import yaml

from stress.clients.kube import Kube, KubeError
from stress.operator.events import timestamp

CHART = Path(__file__).parents[2] / "charts" / "etcd-operator"


def granted() -> set[tuple[str, str]]:
    text = re.sub(r"{{.*?}}", "", (CHART / "templates" / "rbac.yaml").read_text())
    return {
        (verb, resource)
        for document in yaml.safe_load_all(text)
        for rule in document.get("rules", ())
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }


def merge(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        merged[key] = merge(merged.get(key), value)
    return {key: value for key, value in merged.items() if value is not None}


class FakeKube(Kube):
    def __init__(self):
        self.objects = {}  # by plural and name; every test uses one namespace
        self.writes = []
        self.refuse = lambda verb, plural, name: False
        self._granted = granted()
        self._versions = count(1)
        self._changes = []
        self._changed = asyncio.Event()

    def all(self, plural):
        return {name: item for (kind, name), item in self.objects.items() if kind == plural}

    def put(self, plural, body):
        """Write as someone other than the operator."""
        item, version = copy.deepcopy(body), next(self._versions)
        metadata = item["metadata"]
        metadata.setdefault("name", f"generated-{version}")
        old = self.objects.get((plural, metadata["name"]), {})
        metadata.setdefault("uid", f"{version:08x}-uid")
        metadata.setdefault("creationTimestamp", timestamp(version))
        generation = metadata.get("generation", 0) + (item.get("spec") != old.get("spec"))
        metadata.update(namespace="ns", resourceVersion=str(version), generation=generation)
        self.objects[plural, metadata["name"]] = item
        self._announce(plural, "MODIFIED", item)
        return item

    def edit(self, plural, name, patch):
        return self.put(plural, merge(self.objects[plural, name], patch))

    def remove(self, plural, name):
        self._announce(plural, "DELETED", self.objects.pop((plural, name)))

    def _announce(self, plural, change, item):
        self._changes.append((plural, change, item))
        self._changed.set()
        self._changed.clear()

    async def watch(self, kind, namespace, selector, version):
        assert ("watch", kind.plural) in self._granted
        position = int(version)
        while True:
            if position == len(self._changes):
                await self._changed.wait()
            plural, change, item = self._changes[position]
            position += 1
            if plural == kind.plural and _selected(item, selector):
                yield change, copy.deepcopy(item)

    async def request_text(self, method, path, body=None, *, params=None, **options):
        await asyncio.sleep(0)
        tail = re.sub(r"^/(api/v1|apis/[^/]+/[^/]+)/(namespaces/[^/]+/)?", "", path)
        plural, name, subresource = [*tail.split("/"), "", ""][:3]
        verbs = {"GET": "get" if name else "list", "POST": "create", "PUT": "update"}
        verb = verbs.get(method, method.lower())
        assert (verb, f"{plural}/{subresource}".rstrip("/")) in self._granted
        name = name or (body["metadata"].get("name", "") if body else "")
        if self.refuse(verb, plural, name):
            raise KubeError(503, "refused by the test")
        if verb == "list":
            items = [i for i in self.all(plural).values() if _selected(i, params["labelSelector"])]
            return json.dumps({"items": items, "metadata": {"resourceVersion": len(self._changes)}})
        if verb != "get":
            self.writes.append((verb, plural, name))
        return json.dumps(self._answer(verb, plural, name, body))

    def _answer(self, verb, plural, name, body):
        old = self.objects.get((plural, name))
        if verb == "create":
            if old:
                raise KubeError(409, f"{name} exists", "AlreadyExists")
            return self.put(plural, body)
        if not old:
            raise KubeError(404, f"no {name}", "NotFound")
        expected = (body or {}).get("preconditions") or (body or {}).get("metadata") or {}
        for guard in expected.keys() & {"uid", "resourceVersion"}:
            if expected[guard] != old["metadata"][guard]:
                raise KubeError(409, f"{name} has changed", "Conflict")
        if verb == "update":
            return self.put(plural, merge(body, {"metadata": {"uid": old["metadata"]["uid"]}}))
        if verb == "patch":
            return self.edit(plural, name, body)
        if verb == "delete":
            self.remove(plural, name)
        return old


def _selected(item, selector):
    labels = item["metadata"].get("labels", {}).items()
    return all(tuple(term.split("=")) in labels for term in selector.split(",") if term)


class FakeClock:
    def __init__(self):
        self._now = 0.0
        self._timers = []

    def time(self):
        return self._now

    def call_at(self, when, callback):
        return _Timer(self._timers, when, callback)

    def advance(self, seconds):
        self._now += seconds
        for timer in [timer for timer in self._timers if timer.when() <= self._now]:
            timer.cancel()
            timer.callback()


class _Timer:
    def __init__(self, pending, when, callback):
        self._pending, self._when, self.callback = pending, when, callback
        pending.append(self)

    def when(self):
        return self._when

    def cancel(self):
        if self in self._pending:
            self._pending.remove(self)


async def until(condition, timeout=10):
    async with asyncio.timeout(timeout):
        while not condition():  # noqa: ASYNC110 - there is no event to wait on
            await asyncio.sleep(0.005)
