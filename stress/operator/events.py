"""Kubernetes Events about a cluster. They are logged too, and never fail a reconcile."""

import logging
import time
from datetime import UTC, datetime

from stress.clients.kube import EVENTS, Kube, KubeError
from stress.operator.names import API_VERSION, Cluster

log = logging.getLogger(__name__)


def timestamp(at: float | None = None) -> str:
    return datetime.fromtimestamp(time.time() if at is None else at, UTC).strftime(
        "%Y-%m-%dT%H:%M:%SZ"
    )


async def record(
    kube: Kube, cluster: Cluster, reason: str, message: str, *, warning: bool = False
) -> None:
    fields = {"cluster": f"{cluster.namespace}/{cluster.name}", "reason": reason}
    log.log(logging.WARNING if warning else logging.INFO, message, extra=fields)
    event = {
        "metadata": {"generateName": f"{cluster.name}-"},
        "involvedObject": {
            "apiVersion": API_VERSION,
            "kind": "EtcdCluster",
            "namespace": cluster.namespace,
            "name": cluster.name,
            "uid": cluster.uid,
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": "etcd-operator"},
        "count": 1,
        "firstTimestamp": timestamp(),
        "lastTimestamp": timestamp(),
    }
    try:
        await kube.create(EVENTS, cluster.namespace, event)
    except KubeError as error:
        log.warning("could not record an Event: %s", error, extra=fields)
