import os

from stress.observer.stalls import parse_steal
from stress.observer.wal import fsyncs_between, parse_histogram


def histogram(fast, slow, beyond, total_s):
    name, count = "etcd_disk_wal_fsync_duration_seconds", fast + slow + beyond
    lines = [
        f"# TYPE {name} histogram",
        f'{name}_bucket{{le="0.001"}} {fast}',
        f'{name}_bucket{{le="0.064"}} {fast + slow}',
        f'{name}_bucket{{le="+Inf"}} {count}',
        f"{name}_sum {total_s}",
        f"{name}_count {count:e}",
        "etcd_disk_wal_write_duration_seconds_count 77",
    ]
    return parse_histogram("\n".join(lines).encode())


def figures(old, new):
    event = fsyncs_between(old, new, "c", "c-0")
    return event and (event.count, event.total_ms, event.slowest_under_ms)


def test_only_fsyncs_since_the_last_scrape_count():
    old = histogram(10, 5, 1, 9.0)
    assert figures(old, old) is None
    assert figures(old, histogram(14, 5, 1, 9.002)) == (4, 2.0, 1.0)
    assert figures(old, histogram(14, 6, 1, 9.05)) == (5, 50.0, 64.0)
    assert figures(old, histogram(10, 5, 2, 19.0)) == (1, 10000.0, None)


def test_a_restarted_member_counts_from_zero():
    assert figures(histogram(10, 5, 1, 9.0), histogram(3, 0, 0, 0.001)) == (3, 1.0, 1.0)


def test_a_page_without_the_histogram_gives_none():
    assert parse_histogram(b"404 page not found") is None


def test_steal_is_read_for_each_cpu():
    stat = b"cpu  1 2 3 4 5 6 7 50 0 0\ncpu0 1 2 3 4 5 6 7 50 0 0\nintr 1 2 3 4 5 6 7 8 9\n"
    assert parse_steal(stat) == {b"cpu0": 50 / os.sysconf("SC_CLK_TCK")}
