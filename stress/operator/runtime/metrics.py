"""Prometheus metrics under controller-runtime's names, so that any operator reads the same."""

from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

M = TypeVar("M", Counter, Gauge, Histogram)

CONTROLLER = "etcdcluster"


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        def controller(kind: type[M], name: str, text: str) -> M:
            family = kind(
                f"controller_runtime_{name}", text, ["controller"], registry=self.registry
            )
            return family.labels(CONTROLLER)

        def queue(kind: type[M], name: str, text: str) -> M:
            family = kind(f"workqueue_{name}", text, ["controller", "name"], registry=self.registry)
            return family.labels(CONTROLLER, CONTROLLER)

        self.active_workers = controller(Gauge, "active_workers", "Reconciles in progress")
        self.max_workers = controller(Gauge, "max_concurrent_reconciles", "The size of the pool")
        self.reconcile_time = controller(Histogram, "reconcile_time_seconds", "Time per reconcile")
        self._errors = controller(Counter, "reconcile_errors_total", "Reconciles that failed")

        self.depth = queue(Gauge, "depth", "Keys waiting for a worker")
        self.adds = queue(Counter, "adds_total", "Keys queued")
        self.retries = queue(Counter, "retries_total", "Keys queued again after an error")
        self.queue_duration = queue(Histogram, "queue_duration_seconds", "Time spent waiting")
        self.work_duration = queue(Histogram, "work_duration_seconds", "Time spent in a worker")
        self.unfinished_work = queue(Gauge, "unfinished_work_seconds", "Age of all work in hand")
        self.longest_running = queue(
            Gauge, "longest_running_processor_seconds", "Age of the oldest work in hand"
        )

        self._reconciles = Counter(
            "controller_runtime_reconcile_total",
            "Reconciles, by outcome",
            ["controller", "result"],
            registry=self.registry,
        )
        for result in ("success", "error", "requeue", "requeue_after"):
            self._reconciles.labels(CONTROLLER, result)
        self._requests = Counter(
            "rest_client_requests_total",
            "Requests to the API server",
            ["code", "method"],
            registry=self.registry,
        )
        self.leading = Gauge(
            "leader_election_master_status",
            "1 while this replica holds the Lease",
            ["name"],
            registry=self.registry,
        ).labels("etcd-operator")

    def count_reconcile(self, result: str) -> None:
        self._reconciles.labels(CONTROLLER, result).inc()
        if result == "error":
            self._errors.inc()

    def count_request(self, method: str, status: int) -> None:
        self._requests.labels(status or "<error>", method).inc()
