"""The chart, rendered by a real helm and read back by the operator's own parser."""

import subprocess
from dataclasses import replace

import yaml

from stress.cluster.tools import tool_path
from stress.operator.settings import parse
from tests.operator.fakes import CHART
from tests.operator.model import settled


def render(**values):
    command = [tool_path("helm"), "template", "test", CHART, "--include-crds", "--values", "-"]
    output = subprocess.check_output(
        command, input=yaml.safe_dump(values), text=True, env={"KUBECONFIG": "/dev/null"}
    )
    return {document["kind"]: document for document in yaml.safe_load_all(output) if document}


def settings_of(documents):
    (container,) = documents["Deployment"]["spec"]["template"]["spec"]["containers"]
    environ = {each["name"]: each["value"] for each in container["env"] if "value" in each}
    return parse(container["args"], environ)


def test_the_charts_defaults_are_the_operators():
    assert settings_of(render()) == replace(parse([], {}), workers_source="environment")


def test_every_value_reaches_the_operator_even_zero_false_and_empty():
    values = {
        "maxConcurrentReconciles": 0,
        "debounce": "1s",
        "debounceMaxWait": "3s",
        "etcdCpuRequest": "",
        "platform": "azure",
        "imageRegistry": "example.test/etcd",
        "watchNamespace": "only",
        "leaderElect": False,
        "leaseDuration": "30s",
        "logLevel": "debug",
        "metricsPort": 1,
        "healthPort": 2,
    }
    assert values.keys() == yaml.safe_load((CHART / "values.yaml").read_text())["operator"].keys()
    documents = render(operator=values)
    assert "ClusterRole" not in documents
    assert settings_of(documents) == replace(
        parse([], {}),
        workers=1000,
        workers_source="environment",
        debounce_s=1,
        debounce_max_wait_s=3,
        etcd_cpu_request_m=0,
        platform="azure",
        image_registry="example.test/etcd",
        watch_namespace="only",
        leader_elect=False,
        lease_duration_s=30,
        log_level="debug",
        metrics_address=("", 1),
        health_address=("", 2),
    )


def test_extra_arguments_and_variables_come_last():
    variable = {"name": "MAX_CONCURRENT_RECONCILES", "value": "7"}
    settings = settings_of(render(extraArgs=["--debounce=2s"], extraEnv=[variable]))
    assert (settings.debounce_s, settings.workers) == (2, 7)


def test_the_schema_keeps_every_field_of_the_example_and_of_status():
    """A status field that the API server pruned would be written again for ever."""

    def assert_fits(value, schema):
        if isinstance(value, dict):
            assert set(schema.get("required", ())) <= value.keys() <= schema["properties"].keys()
            for key, item in value.items():
                assert_fits(item, schema["properties"][key])
        elif isinstance(value, list):
            for item in value:
                assert_fits(item, schema["items"])

    example = yaml.safe_load((CHART.parents[1] / "examples" / "etcdcluster.yaml").read_text())
    (version,) = render()["CustomResourceDefinition"]["spec"]["versions"]
    resource = {"spec": example["spec"], "status": settled(3).status}
    assert_fits(resource, version["schema"]["openAPIV3Schema"])
