"""Scenarios that end in every way that pytest knows. `test_outcomes.py` runs a copy of this.

A name starts with what every report must say of it.
"""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from stress.checks import inconclusive
from stress.record.summary import CheckResult
from tests.harness.fake_testbed import NAMESPACES, operator


def holds(etcd, holds=True):
    etcd.expect("no-data-loss", holds, "an acknowledged write is gone")


def is_first(request):
    mark = Path(f"{request.node.name}.tried")
    first = not mark.exists()
    mark.touch()
    return first


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def spoil(etcd):
    slow = CheckResult(name="slow", verdict="inconclusive", detail="a stall", machine=True)
    etcd.add_check(lambda record: slow)


@pytest.fixture
def bucket():
    raise RuntimeError("no bucket")


@pytest.fixture
def around(etcd, request):
    """Does one thing before the body, and another after it."""
    before, after = request.param
    before(etcd)
    yield
    after(etcd)


def with_fixture(before=holds, after=lambda etcd: None):
    return pytest.mark.parametrize("around", [(before, after)], indirect=True, ids=[""])


def test_pass(etcd):
    holds(etcd)


def test_fail(etcd):
    holds(etcd, False)


def test_inconclusive(etcd):
    etcd.presume(False, "the moon is full")


def test_inconclusive_exits(etcd):
    sys.exit(0)


def test_skipped_in_the_body(etcd):
    holds(etcd)
    pytest.skip("the kernel cannot throttle")


@pytest.mark.skip(reason="not today")
def test_skipped_by_a_mark(etcd):
    holds(etcd)


@pytest.mark.needs(nodes=3)
def test_skipped_for_a_need(etcd):
    holds(etcd)


def test_fail_then_skips(etcd):
    holds(etcd, False)
    pytest.skip("the kernel cannot throttle")


@with_fixture(before=lambda etcd: (holds(etcd, False), pytest.skip("no")))
def test_fail_then_a_fixture_skips(around):
    pass


def test_error_before_etcd(bucket, etcd):
    holds(etcd)


def test_error_after_etcd(etcd, bucket):
    holds(etcd)


@with_fixture(before=lambda etcd: pytest.fail("no quorum"))
def test_fail_in_a_fixture(around):
    pass


@with_fixture(after=lambda etcd: pytest.fail("the operator leaked a volume"))
def test_fail_in_teardown(around):
    pass


@with_fixture(after=lambda etcd: 1 / 0)
def test_error_in_teardown(around):
    pass


@with_fixture(after=lambda etcd: pytest.skip("too late"))
def test_pass_though_teardown_skips(around):
    pass


def test_fail_in_a_subtest(etcd, subtests):
    holds(etcd)
    with subtests.test("sizes"):
        assert 1 == 2


def test_fail_in_a_subtest_then_skips(etcd, subtests):
    with subtests.test("sizes"):
        assert 1 == 2
    pytest.skip("no")


def test_error_in_a_subtest(etcd, subtests):
    holds(etcd)
    with subtests.test("sizes"):
        raise RuntimeError("no bucket")


def test_pass_though_a_subtest_skips(etcd, subtests):
    holds(etcd)
    with subtests.test("sizes"):
        pytest.skip("no")


@pytest.mark.xfail(strict=True, reason="a bug")
def test_fail_as_a_strict_xfail_passes(etcd):
    holds(etcd)


@pytest.mark.xfail(reason="a bug")
def test_pass_though_marked_xfail(etcd):
    holds(etcd)


@pytest.mark.xfail(reason="a bug")
def test_known_by_a_mark(etcd):
    holds(etcd, False)


def test_known_by_a_call(etcd):
    pytest.xfail("a bug")


def test_known_by_the_scenario(etcd):
    etcd.expect_failure("no-data-loss", "a bug")
    holds(etcd, False)


def test_fail_then_calls_xfail(etcd):
    holds(etcd, False)
    pytest.xfail("another bug")


@pytest.mark.xfail(strict=True, reason="a bug")
def test_inconclusive_though_marked_xfail(etcd):
    holds(etcd)
    etcd.add_check(lambda record: inconclusive("too little load"))


@pytest.mark.xfail(reason="a bug")
def test_error_though_marked_xfail(bucket, etcd):
    holds(etcd)


@pytest.mark.xfail(run=False, reason="it hangs")
def test_skipped_by_xfail(etcd):
    holds(etcd)


@pytest.mark.timeout(0.5)
def test_inconclusive_timed_out(etcd):
    holds(etcd)
    time.sleep(30)


@pytest.mark.timeout(0.5, func_only=True)
def test_fail_then_timed_out(etcd):
    holds(etcd, False)
    time.sleep(30)


@pytest.mark.timeout(0.5)
def test_pass_though_judging_is_slow(etcd):
    holds(etcd)
    etcd.add_check(lambda record: time.sleep(0.7))


@pytest.mark.flaky(reruns=2)
def test_fail_once_in_3_attempts(etcd, request):
    holds(etcd, not is_first(request))


@pytest.mark.flaky(reruns=1)
def test_fail_then_skipped_in_2_attempts(etcd, request):
    if not is_first(request):
        pytest.skip("no")
    holds(etcd, False)


@pytest.mark.flaky(reruns=2)
def test_pass_after_an_error_in_2_attempts(etcd, request):
    holds(etcd)
    if is_first(request):
        request.addfinalizer(lambda: 1 / 0)


@pytest.mark.flaky(reruns=1)
def test_fail_in_a_subtest_once_in_2_attempts(etcd, request, subtests):
    holds(etcd)
    with subtests.test("sizes"):
        assert not is_first(request)


def test_pass_after_the_machine_in_2_attempts(etcd, request):
    holds(etcd)
    if is_first(request):
        spoil(etcd)


def test_fail_after_the_machine_in_2_attempts(etcd, request):
    if is_first(request):
        spoil(etcd)
    else:
        holds(etcd, False)
    etcd.expect("ok", True, "fine")


def test_inconclusive_by_the_machine_in_2_attempts(etcd):
    holds(etcd)
    spoil(etcd)


def test_inconclusive_by_more_than_the_machine(etcd):
    spoil(etcd)
    etcd.presume(False, "the moon is full")


def test_inconclusive_with_a_known_failure_and_the_machine(etcd):
    etcd.expect_failure("no-data-loss", "a bug")
    holds(etcd, False)
    spoil(etcd)


def test_fail_on_a_busy_machine(etcd):
    holds(etcd, False)
    spoil(etcd)


def test_fail_without_the_fixture():
    assert 1 == 2


@pytest.mark.tier3
def test_error_as_the_worker_dies(etcd):
    holds(etcd)
    etcd.operator.configure(workers=7)
    etcd.operator.trap(etcd.target.failpoints.after_add)
    die()


@pytest.mark.tier3
@pytest.mark.flaky(reruns=1)
def test_fail_then_the_worker_dies_in_2_attempts(etcd, request):
    if is_first(request):
        holds(etcd, False)
        etcd.operator.trap(etcd.target.failpoints.after_add)
        die()
    holds(etcd)


@pytest.mark.tier3
def test_pass_after_the_worker_dies(etcd):
    assert (operator()["args"], operator()["armed"]) == ([], [])
    assert [path.name for path in NAMESPACES.iterdir()] == [etcd.context.namespace]
    holds(etcd)
