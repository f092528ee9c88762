import asyncio
from types import SimpleNamespace

import pytest

from stress.observer.protocol import StatusPaths, Watch
from stress.observer.resource import ResourceWatcher
from stress.observer.tasks import Tasks
from stress.record.events import Budget, ResourceEdit, ResourceStatus


class Api:
    """It serves StatefulSets and disruption budgets, and nothing ever changes."""

    async def request(self, method, path, **_):
        metadata = {"name": "a-db", "uid": "1", "resourceVersion": "1"}
        items = {
            "statefulsets": [{"metadata": metadata, "status": {"readyReplicas": 2}}],
            "poddisruptionbudgets": [],
        }[path.rpartition("/")[2]]
        return {"metadata": {"resourceVersion": "1"}, "items": items}

    async def watch(self, *_):
        yield await asyncio.Future()


@pytest.mark.parametrize(
    ("api_version", "plural", "statuses"),
    [("", "", []), ("apps/v1", "statefulsets", [ResourceStatus(cluster="a", ready_count=2)])],
)
def test_a_cluster_with_no_custom_resource_is_watched(api_version, plural, statuses):
    watch = Watch(
        cluster="a",
        labels={"app": "a"},
        api_version=api_version,
        plural=plural,
        resource_name="a-db",
        status=StatusPaths(ready_count="status.readyReplicas"),
    )
    events, crashes = [], []
    recorder = SimpleNamespace(emit_if_changed=lambda _, event: events.append(event))
    feed = SimpleNamespace(within=lambda namespace: [])

    async def observe():
        tasks = Tasks(crashes.append)
        await ResourceWatcher(watch, "ns", Api(), feed, recorder).start(tasks)
        await tasks.stop()

    asyncio.run(observe())
    edits = [ResourceEdit(cluster="a", generation=0)] * len(statuses)
    assert events == [*statuses, *edits, Budget(cluster="a", keeps=None)]
    assert not crashes
