from functools import partial
from types import SimpleNamespace

from stress.cluster import testbed as cluster_testbed
from stress.errors import StressError
from stress.pytest_run.etcd_images import load_once

TARGET = SimpleNamespace(members=SimpleNamespace(image_for="etcd:{}".format))


def test_each_missing_release_is_tried_once_and_a_failure_stops_no_other(tmp_path):
    tried = []

    def load_etcd(image, version):
        tried.append(image)
        if version == "v3.5.0":
            raise StressError("no such release")

    testbed = SimpleNamespace(has_image="etcd:v3.5.16".__eq__, load_etcd=load_etcd)
    testbed.ensure_etcd = partial(cluster_testbed.Testbed.ensure_etcd, testbed)
    for _worker in range(2):
        load_once(tmp_path, testbed, TARGET, ["v3.6.1", "v3.5.0", "v3.5.16", "v3.6.1"])
    assert tried == ["etcd:v3.5.0", "etcd:v3.6.1"]
