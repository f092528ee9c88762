"""Creates objects under the run's label, and notes their kinds so that they can be found again."""

from collections.abc import Iterable
from pathlib import Path

from stress.clients.blocking import BlockingKube
from stress.clients.kube import ADMISSION_BINDINGS, ADMISSION_POLICIES, Kind, KubeError, Object
from stress.cluster import cleanup, deploy
from stress.errors import StressError

RUN_LABEL = "etcd-stress/run"
CRDS = Kind("apiextensions.k8s.io/v1", "customresourcedefinitions")
HOLD_KINDS = (ADMISSION_POLICIES, ADMISSION_BINDINGS)  # which a scenario may add


def run_of(item: Object) -> str | None:
    run: str | None = (item["metadata"].get("labels") or {}).get(RUN_LABEL)
    return run


def label(item: Object, run: str) -> None:
    item["metadata"]["labels"] = {**(item["metadata"].get("labels") or {}), RUN_LABEL: run}


def note_kind(run: str, kind: Kind) -> None:
    with _notes(run).open("a") as notes:
        notes.write(f"{kind.api_version} {kind.plural}\n")


def noted_kinds(run: str) -> list[Kind]:
    return list(dict.fromkeys(Kind(*line.split()) for line in _notes(run).read_text().splitlines()))


def _notes(run: str) -> Path:
    return cleanup.state_folder(run) / cleanup.CREATED_KINDS


class Creator:
    """It only ever creates, so an object that is there already is never adopted."""

    def __init__(self, kube: BlockingKube, run: str, own_namespaces: Iterable[str] = ()) -> None:
        self._kube = kube
        self._run = run
        self._namespaces = set(own_namespaces)

    def create(self, item: Object, home: str) -> None:
        """`home` is its namespace, if it needs one and names none."""
        kind, namespaced = deploy.discover(self._kube, item["apiVersion"], item["kind"])
        name = item["metadata"]["name"]
        where = (item["metadata"].get("namespace") or home) if namespaced else None
        if where not in self._namespaces:  # what is in ours goes with them
            note_kind(self._run, kind)
        label(item, self._run)
        try:
            self._kube.create(kind, where, item)
        except KubeError as error:
            raise StressError(f"the cluster refused the {item['kind']} {name}: {error}") from None
        if item["kind"] == "Namespace":
            self._namespaces.add(name)
