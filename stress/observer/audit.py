"""The final read of the load's keys, and each member's hash at the same revision."""

import asyncio
import logging

from stress.clients.etcd import EtcdError, KeyValue
from stress.clients.etcd_store import end_of
from stress.observer.recorder import Recorder
from stress.observer.routing import Rotation
from stress.observer.watcher import REQUEST_TIMEOUT_S, Watcher
from stress.observer.workloads.values import digest
from stress.record.events import Contents, Hash, Inherited, Member

log = logging.getLogger(__name__)

PAGE_KEYS = 1000
PAGE_BYTES = 4 << 20
PAGE_PATIENCE_S = 10.0
LAGGARD_PATIENCE_S = 5.0
HASH_TIMEOUT_S = 20.0  # it reads the whole database
TIME_LIMIT_S = 80.0  # with the last page and the hashes, still inside the link's timeout
RETRY_S = 0.1


async def audit(
    watcher: Watcher, recorder: Recorder, largest_value: int, inherited_root: str = ""
) -> None:
    await watcher.probe()  # so that every member has applied the last compaction
    limit = max(1, min(PAGE_KEYS, PAGE_BYTES // max(1, largest_value)))
    deadline = recorder.now() + TIME_LIMIT_S

    async def read_all(root: str, kind: type[Contents]) -> int | None:
        """Return the revision of the read, if it finished."""
        prefix = start = root + "/"
        revision, last = 0, False
        while not last:
            page = await _read_page(watcher, recorder, start, end_of(prefix), limit, revision)
            if page is None or recorder.now() > deadline:
                return None
            entries, revision = page
            values = {entry.key.removeprefix(prefix): digest(entry.value) for entry in entries}
            last, now, cluster = len(entries) < limit, recorder.now(), watcher.cluster
            recorder.emit(kind(t=now, cluster=cluster, revision=revision, values=values, last=last))
            if not last:
                start = entries[-1].key + "\0"
                await recorder.drain()
        return revision

    if inherited_root:
        await read_all(inherited_root, Inherited)
    if revision := await read_all(watcher.key_root, Contents):
        await asyncio.gather(*(_hash(watcher, recorder, m, revision) for m in watcher.members))


async def _read_page(
    watcher: Watcher, recorder: Recorder, start: str, end: str, limit: int, revision: int
) -> tuple[list[KeyValue], int] | None:
    rotation, deadline = Rotation(), recorder.now() + PAGE_PATIENCE_S
    while recorder.now() < deadline:
        if voter := watcher.next_voter(rotation):
            try:
                return await voter.client.get_range(
                    start, end, limit=limit, revision=revision, timeout=REQUEST_TIMEOUT_S
                )
            except EtcdError as error:
                log.warning("auditing %s through %s: %s", watcher.cluster, voter.pod, error)
        await asyncio.sleep(RETRY_S)
    return None


async def _hash(watcher: Watcher, recorder: Recorder, member: Member, revision: int) -> None:
    event = Hash(cluster=watcher.cluster, pod=member.pod, revision=revision, hash=None)
    deadline = recorder.now() + LAGGARD_PATIENCE_S
    while True:
        if endpoint := watcher.endpoints.get(member.pod):
            try:
                answer = await endpoint.client.hash_kv(revision, HASH_TIMEOUT_S)
            except EtcdError as error:
                event.error = str(error)
            else:
                (event.hash, event.compact_revision), event.error = answer, ""
        else:
            event.error = f"member {member.id} has no pod with an address"
        if not event.error or member.learner or recorder.now() > deadline:
            break
        await asyncio.sleep(RETRY_S)
    event.t = recorder.now()
    recorder.emit(event)
