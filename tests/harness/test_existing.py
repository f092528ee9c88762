"""What a run may touch in an existing cluster, against an API server in memory."""

import argparse

import pytest

from stress.clients.kube import NAMESPACES, NODES, Kind, KubeError
from stress.cluster import cleanup, tools
from stress.cluster.existing import pods, registry, removal, survey, warm_up
from stress.cluster.existing.ownership import CRDS, RUN_LABEL, Creator
from stress.cluster.kind.storage import STORAGE_CLASSES
from stress.config.settings import Settings
from stress.errors import StressError
from stress.observer.labels import parse_selector, selects

RUN, HOME = "etcd-stress-abc123", "etcd-operator-system"
CRD_NAME = "etcdclusters.operator.etcd.io"
ROLES = Kind("rbac.authorization.k8s.io/v1", "clusterroles")
RESOURCES = Kind("operator.etcd.io/v1alpha1", "etcdclusters")
SERVED = {
    "Namespace": (NAMESPACES, False),
    "CustomResourceDefinition": (CRDS, False),
    "ClusterRole": (ROLES, False),
    "Deployment": (Kind("apps/v1", "deployments"), True),
}
CRD_SPEC = {
    "group": "operator.etcd.io",
    "names": {"plural": "etcdclusters"},
    "versions": [{"name": "v1alpha1", "served": True}],
}


class Api:
    def __init__(self):
        self.objects, self.deleted, self.forbidden = {}, [], set()

    def put(self, kind, name, namespace=None, labels=None, **fields):
        self.create(kind, namespace, {"metadata": {"name": name, "labels": labels}, **fields})

    def create(self, kind, namespace, body):
        if kind.plural == "selfsubjectaccessreviews":
            asked = body["spec"]["resourceAttributes"]
            return {"status": {"allowed": (asked["verb"], asked["resource"]) not in self.forbidden}}
        key = kind, namespace, body["metadata"]["name"]
        if key in self.objects:
            raise KubeError(409, "already exists")
        body["metadata"] |= {"uid": str(key)} | ({"namespace": namespace} if namespace else {})
        return self.objects.setdefault(key, body)

    def get(self, kind, namespace, name):
        return self.objects.get((kind, namespace, name))

    def list(self, kind, _namespace, selector=""):
        return [
            item
            for key, item in self.objects.items()
            if key[0] == kind
            and selects(parse_selector(selector), item["metadata"].get("labels") or {})
        ]

    def delete(self, kind, namespace, name, uid):
        assert self.objects.pop((kind, namespace, name))["metadata"]["uid"] == uid
        self.deleted.append(name)
        self.objects = {key: item for key, item in self.objects.items() if key[1] != name}

    def request(self, _method, _path):
        resources = [
            {"kind": name, "name": kind.plural, "namespaced": namespaced}
            for name, (kind, namespaced) in SERVED.items()
        ]
        return {"resources": resources}

    def close(self):
        pass


@pytest.fixture
def api(monkeypatch):
    api = Api()
    monkeypatch.setattr(removal, "BlockingKube", lambda _: api)
    cleanup.state_folder(RUN).mkdir(parents=True)
    return api


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Settings.from_args(argparse.Namespace()).target


def manifests():
    return [
        pods.manifest("v1", "Namespace", HOME),
        pods.manifest(CRDS.api_version, "CustomResourceDefinition", CRD_NAME, spec=CRD_SPEC),
        pods.manifest(ROLES.api_version, "ClusterRole", "etcd-operator"),
        pods.manifest("apps/v1", "Deployment", "etcd-operator"),
    ]


def install(api):
    creator = Creator(api, RUN)
    for item in manifests():
        creator.create(item, HOME)


@pytest.mark.parametrize("item", manifests(), ids=lambda item: item["kind"])
def test_anything_of_the_operators_that_is_there_already_is_refused(api, target, item):
    survey.require_room(api, target, manifests())
    (kind, namespaced), name = SERVED[item["kind"]], item["metadata"]["name"]
    api.put(kind, name, HOME if namespaced else None)
    with pytest.raises(StressError, match=f"already has {kind.plural}/{name}"):
        survey.require_room(api, target, manifests())


def test_a_crd_that_the_manifests_leave_out_is_refused_too(api, target):
    api.put(CRDS, CRD_NAME)
    with pytest.raises(StressError, match="already has customresourcedefinitions"):
        survey.require_room(api, target, [])


def test_another_runs_operator_is_named_with_the_way_to_remove_it(api, target):
    install(api)
    with pytest.raises(StressError, match=f"of the run {RUN}.*kubectl delete .*{RUN_LABEL}={RUN}"):
        survey.require_room(api, target, manifests())


def test_what_could_not_be_removed_is_not_created(api, target):
    api.forbidden = {("delete", "clusterroles")}
    with pytest.raises(StressError, match="may not delete clusterroles"):
        survey.require_room(api, target, manifests())


def test_an_object_that_appears_after_the_survey_is_neither_adopted_nor_removed(api):
    api.put(ROLES, "etcd-operator")
    with pytest.raises(StressError, match="refused the ClusterRole etcd-operator"):
        install(api)
    removal.remove_run(RUN)
    assert list(api.objects) == [(ROLES, None, "etcd-operator")]


def test_removal_takes_the_scenarios_first_and_only_this_runs_objects(api):
    for name, run in (("bystander", None), ("theirs", "etcd-stress-other")):
        api.put(NAMESPACES, name, labels=run and {RUN_LABEL: run, "etcd-stress/scenario": ""})
    before = dict(api.objects)
    install(api)
    api.put(NAMESPACES, "scenario", labels={RUN_LABEL: RUN, "etcd-stress/scenario": ""})
    removal.remove_run(RUN)
    assert api.objects == before
    assert api.deleted[0] == "scenario"


def test_a_crd_that_someone_has_begun_to_use_stays(api):
    install(api)
    api.put(NAMESPACES, "team")
    api.put(RESOURCES, "precious", "team")
    with pytest.raises(StressError, match="someone else's team/precious"):
        removal.remove_run(RUN)
    assert {name for _, _, name in api.objects} == {CRD_NAME, "team", "precious"}


def add_node(api, name, effect=None, architecture=None):
    info = {"operatingSystem": "linux", "architecture": architecture or tools.architecture()}
    spec = {"taints": [{"effect": effect}]} if effect else {}
    api.put(NODES, name, spec=spec, status={"nodeInfo": info})


def test_only_nodes_that_take_pods_count_and_they_must_fit_the_images(api):
    add_node(api, "control-plane", "NoSchedule", "s390x")
    with pytest.raises(StressError, match="no ready node"):
        survey.usable_nodes(api)
    add_node(api, "worker", "PreferNoSchedule")
    assert len(survey.usable_nodes(api)) == 1
    add_node(api, "odd", architecture="s390x")
    with pytest.raises(StressError, match="odd is linux/s390x"):
        survey.usable_nodes(api)


def test_a_cluster_with_no_default_storage_is_refused(api, target):
    api.put(STORAGE_CLASSES, "fast")
    with pytest.raises(StressError, match="no default StorageClass"):
        survey.require_volumes(api, target)
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    api.get(STORAGE_CLASSES, None, "fast")["metadata"]["annotations"] = default
    survey.require_volumes(api, target)


@pytest.mark.parametrize(
    ("image", "name"),
    [("etcd-stress/observer:1a", "observer"), ("localhost:5000/team/my_op", "my-op")],
)
def test_images_go_to_repositories_of_the_harnesss_own(image, name):
    assert registry.repository("example.com/ci", image) == f"example.com/ci/etcd-stress-{name}"


@pytest.mark.parametrize(
    ("image_user", "of_pod", "of_container", "user"),
    [("", None, None, 0), ("7:8", None, None, 7), ("7", 9, None, 9), ("7", 9, 11, 11)],
)
def test_the_freezer_runs_as_the_operators_user(target, image_user, of_pod, of_container, user):
    container = {
        "name": "operator",
        "securityContext": of_container and {"runAsUser": of_container},
    }
    pod = {"containers": [container], "securityContext": of_pod and {"runAsUser": of_pod}}
    pods.add_freezer({"spec": {"template": {"spec": pod}}}, target, "image", image_user)
    assert pod["containers"][1]["securityContext"]["runAsUser"] == user


def test_the_observer_reads_secrets_only_for_a_target_with_tls(target):
    def rights(target):
        return {(r["resources"][0], v) for r in pods.scenario_rules(target) for v in r["verbs"]}

    assert ("secrets", "get") in rights(target)  # its scenarios may ask for TLS
    target = target.model_copy(update={"tls": None})
    members = target.members.model_copy(update={"tls_secret": "{name}-client"})
    with_tls = target.model_copy(update={"members": members})
    assert {verb for _, verb in rights(target)} == {"list", "watch"}
    assert rights(with_tls) - rights(target) == {("secrets", "get")}


@pytest.mark.parametrize(
    ("phase", "waiting", "trouble"),
    [
        ("Succeeded", None, None),
        ("Failed", None, None),
        ("Pending", {"reason": "ErrImagePull", "message": "denied"}, "on b: denied"),
        ("Pending", {"reason": "InvalidImageName"}, "on b: InvalidImageName"),
        ("Pending", {"reason": "ContainerCreating"}, "on b: not done in 120 s"),
    ],
)
def test_only_a_node_left_without_the_image_is_warned_of(phase, waiting, trouble):
    status = {"phase": phase, "containerStatuses": [{"state": {"waiting": waiting}}]}
    found = [
        {"spec": {"nodeName": "a"}, "status": {"phase": "Succeeded"}},
        {"spec": {"nodeName": "b"}, "status": status},
    ]
    assert warm_up.trouble_in(found) == trouble
