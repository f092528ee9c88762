"""Harm that comes on a timer, and edits that can't be taken back."""

import pytest

pytestmark = pytest.mark.tier2
ANNOTATION = "example.com/undone"


@pytest.mark.beside
def test_cluster_at_rest_stays_as_it_is(etcd):
    """For two minutes, or as long as --stress-soak says. The standing checks do the judging."""
    cluster = etcd.create(3)
    before = cluster.ids()
    etcd.rest(etcd.settings.soak_s)
    etcd.expect("same-ids", cluster.ids() == before, f"{before} became {cluster.ids()}")


def test_growth_is_undone(etcd):
    larger = etcd.target.strategy.next_size(3)
    if reason := etcd.target.strategy.refusal(3, larger, 3):
        pytest.skip(reason)
    cluster = etcd.create(3)
    with etcd.ends_as_it_began():
        cluster.scale(larger)
        cluster.scale(3)


@pytest.mark.needs("rollouts", "volumes", keys="resource.paths.options")
def test_option_is_undone(etcd):
    cluster = etcd.create(3)
    before = cluster.resource.value_of("options") or []
    with etcd.ends_as_it_began():
        cluster.set_options([*before, "--snapshot-count=5000"])
        cluster.set_options(before)


@pytest.mark.needs("profiles", "volumes")
def test_profile_is_undone(etcd):
    first, *others = etcd.target.profiles.election_timeouts_ms
    if not others:
        pytest.skip("the target has only one profile")
    cluster = etcd.create(3, profile=first)
    with etcd.ends_as_it_began():
        cluster.set_profile(others[0])
        cluster.set_profile(first)


@pytest.mark.needs("upgrades", "volumes", etcd=("v3.5.16", "3.5"))
def test_patch_upgrade_is_undone(etcd):
    cluster = etcd.create(3, version="v3.5.16")
    with etcd.ends_as_it_began():
        cluster.upgrade("3.5")
        cluster.upgrade("v3.5.16")


@pytest.mark.needs("pod-annotations")
def test_pod_annotation_is_undone(etcd):
    def all_have_it():
        notes = (pod["metadata"].get("annotations", {}) for pod in cluster.resource.pods())
        return all(ANNOTATION in each for each in notes)

    cluster = etcd.create(3)
    with etcd.ends_as_it_began():
        cluster.resource.annotate_pods({ANNOTATION: "yes"})
        etcd.eventually("annotated", "every pod gets the annotation", all_have_it)
        cluster.resource.annotate_pods({ANNOTATION: None})
