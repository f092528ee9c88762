"""Which differences between two namespaces count."""

import pytest

from stress.scenario.state import ABSENT, LONGEST_VALUE, agreed, differences, in_words, state_of


def state(plural="pods", name="etcd-0", metadata=(), namespace="ns-a", own=False, **body):
    item = {"metadata": {"name": name, **dict(metadata)}, "spec": {}, **body}
    return state_of([(plural, item, own)], namespace)


def resource(generation=1, **status):
    return state("etcdclusters", "etcd", {"generation": generation}, own=True, status=status)


def env(name, value):
    return state(spec={"containers": [{"name": "etcd", "env": [{"name": name, "value": value}]}]})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (state(metadata={"uid": "1", "resourceVersion": "2"}), state()),
        (state(name="etcd-0-x7k2p"), state(name="etcd-0-b9qzz")),
        (state(spec={"a": "x.ns-a.svc"}), state(spec={"a": "x.ns-b.svc"}, namespace="ns-b")),
        (state(spec={"nodeName": "a"}, status={"phase": "Running"}), state()),
        (env("CLAIM", "etcd-0-8e9e05c5"), env("CLAIM", "etcd-0-12345678")),
        (env("TOKEN", "kube-api-access-x7k2p"), env("TOKEN", "kube-api-access-bcdfg")),
        (env("IP", "10.0.0.1"), env("IP", "10.244.3.17")),
        (env("AT", "2026-01-02T03:04:05Z"), env("AT", "2027-11-12T13:14:15.5+01:00")),
        (env("ETCD_INITIAL_CLUSTER_STATE", "new"), env("ETCD_INITIAL_CLUSTER_STATE", "existing")),
        (state(metadata={"annotations": {"etcd-stress/x": "1"}}), state()),
        (resource(leader="etcd-0", term=2, reason="A"), resource(leader="etcd-2", term=9)),
        (resource(2, observedGeneration=2), resource(5, observedGeneration=5)),
    ],
)
def test_what_follows_chance_or_history_is_the_same(one, other):
    assert differences(one, other, ()) == {}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (state(name="etcd-3"), state()),
        (env("MEMORY", "512Mi"), env("MEMORY", "256Mi")),
        (env("COUNT", "10000"), env("COUNT", "20000")),
        (env("PEERS", "etcd-0,etcd-1,etcd-2"), env("PEERS", "etcd-0,etcd-1,etcd-3")),
        (state(metadata={"finalizers": ["keep"]}), state()),
        (state(metadata={"deletionTimestamp": "now"}), state()),
        (state(metadata={"ownerReferences": [{"kind": "Etcd", "name": "etcd"}]}), state()),
        (state(metadata={"labels": {"role": "learner"}}), state()),
        (state(spec={"replicas": 3}), state(spec={"replicas": 4})),
        (env("A", "on"), env("A", "off")),
        (env("A", "a " * LONGEST_VALUE + "on"), env("A", "a " * LONGEST_VALUE + "off")),
        (resource(ready=True), resource(ready=False)),
        (resource(2, observedGeneration=2), resource(2, observedGeneration=1)),
    ],
)
def test_what_an_operator_left_otherwise_differs(one, other):
    assert differences(one, other, ())


def test_a_secrets_values_are_not_kept():
    assert "opensesame" not in str(state("secrets", data={"key": "opensesame"}))


def test_what_clean_runs_differ_in_is_ignored():
    wanted, ignored = agreed([{"a": "1", "b": "1", "c": "1"}, {"a": "1", "b": "2"}])
    assert (wanted, ignored) == ({"a": "1"}, {"b", "c"})
    assert differences({"a": "1", "b": "3", "d": "1"}, wanted, ignored) == {"d": ("1", ABSENT)}
    assert differences({"a": "1", "d": "1"}, wanted, None) == {}


def test_a_missing_object_is_named_without_its_fields():
    unlike = differences({}, state(spec={"a": "b"}), ())
    assert in_words(unlike) == "pods/etcd-0 is absent, not 1"


def test_long_values_are_quoted_from_where_they_part():
    said = in_words(dict.fromkeys("abcd", ("x" * 500 + "left", "x" * 500 + "right")), most=1)
    assert said == f"a is ...{'x' * 30}left, not ...{'x' * 30}right; and 3 more"
