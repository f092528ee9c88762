"""Starting and stopping the process."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

import failpoints
from stress.clients.kube import Kube
from stress.operator import profiles
from stress.operator.connections import Connections
from stress.operator.controller import Controller
from stress.operator.runtime import logs
from stress.operator.runtime.election import LeaseElection
from stress.operator.runtime.endpoints import health_app, metrics_app, serving
from stress.operator.runtime.metrics import Metrics
from stress.operator.settings import Settings, parse

log = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    settings = parse(sys.argv[1:] if argv is None else argv, os.environ)
    logs.configure(settings.log_level)
    if not settings.kubeconfig and "KUBERNETES_SERVICE_HOST" not in os.environ:
        log.error("not running in a pod: pass --kubeconfig")
        return 2
    announce(settings)
    failpoints.start()
    asyncio.run(run_until_signalled(settings))
    log.info("stopped")
    return 0


def announce(settings: Settings) -> None:
    for warning in settings.warnings:
        log.warning(warning)
    log.info(
        "starting with %d workers (from the %s)",
        settings.workers,
        settings.workers_source,
        extra={
            "max_concurrent_reconciles": settings.workers,
            "source": settings.workers_source,
            "debounce_s": settings.debounce_s,
            "etcd_cpu_request_m": settings.etcd_cpu_request_m,
            "default_profile": profiles.for_platform(settings.platform),
        },
    )


async def run_until_signalled(settings: Settings) -> None:
    # Reconciles are cut short, not drained: whatever is safe to crash in is safe to cancel.
    running = asyncio.create_task(run(settings))
    for stop in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stop, running.cancel)
    with suppress(asyncio.CancelledError):
        await running


async def run(settings: Settings) -> None:
    metrics = Metrics()
    metrics.max_workers.set(settings.workers)
    path = settings.kubeconfig
    kube = await Kube.from_kubeconfig(path) if path else Kube.in_cluster()
    kube.on_response = metrics.count_request
    election = LeaseElection(kube, settings.namespace, settings.identity, settings.lease_duration_s)

    async def lead() -> None:
        with metrics.leading.track_inprogress():
            await Controller(kube, Connections(), settings, metrics).run()

    def is_ready() -> bool:
        return election.has_seen_lease or not settings.leader_elect  # a standby is ready too

    async with AsyncExitStack() as stack:
        stack.push_async_callback(kube.close)
        await stack.enter_async_context(
            serving(metrics_app(metrics.registry), settings.metrics_address)
        )
        await stack.enter_async_context(serving(health_app(is_ready), settings.health_address))
        await (election.run(lead) if settings.leader_elect else lead())
