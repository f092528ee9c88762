"""One image for all defects: the reference operator's, with the patches on top."""

from pathlib import Path

from stress.cluster import engine
from stress.cluster.images.python_apps import OPERATOR_USER, PythonApps
from stress.cluster.images.source import Images
from stress.cluster.kind import lifecycle

ENTRY_POINT = "tests.mutants.defective_operator"
SOURCES = {
    f"tests/mutants/{name}": Path(__file__).with_name(name)
    for name in (
        *("defective_operator.py", "defects.py", "mistakes.py", "day_two_mistakes.py"),
        *("api_defects.py", "api_mistakes.py"),
    )
}


def flags(tag: str, defect: str) -> tuple[str, str]:
    """Those that put the operator with this defect under test."""
    return f"--stress-operator-image={tag}", f"--stress-operator-arg=--defect={defect}"


def build() -> str:
    with lifecycle.reaped(name := lifecycle.new_name()):
        client = engine.connect().client
        apps = PythonApps(client, Images(client, name))
        base = apps.operator()
        return apps.extend(base, "defective-operator", SOURCES, ENTRY_POINT, OPERATOR_USER)
