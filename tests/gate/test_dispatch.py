"""xdist's own scheduler runs here, against workers that only keep time."""

from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st
from xdist.scheduler import LoadScheduling

from stress.pytest_run import dispatch


class Worker:
    def __init__(self):
        self.gateway = SimpleNamespace(id="gw")
        self.shutting_down = False
        self.queue, self.ran, self.ends_at = [], [], None

    def send_runtest_some(self, indices):
        assert not self.shutting_down
        self.queue += indices

    def shutdown(self):
        self.shutting_down = True

    def may_start(self):
        return self.ends_at is None and len(self.queue) >= (1 if self.shutting_down else 2)


def config_of(workers, **options):
    options = {"tx": ["popen"] * workers, "maxschedchunk": None, **options}
    return SimpleNamespace(getoption=options.get, getvalue=options.get)


def play(expected, taken, count, dies_in=None):
    """Returns when the last test ends, and what each worker ran."""
    now, names = [0.0], list(map(str, range(len(taken))))
    known = {name: each for name, each in zip(names, expected, strict=True) if each is not None}
    scheduler = dispatch.ByExpectedTime(config_of(count), known, lambda: now[0])
    workers = []

    def join():
        workers.append(Worker())
        scheduler.add_node(workers[-1])
        scheduler.add_node_collection(workers[-1], names)
        if scheduler.collection_is_completed:
            scheduler.schedule()

    for _ in range(count):
        join()
    while True:
        for worker in workers if scheduler.tests_finished else ():
            worker.shutdown()
        for worker in filter(Worker.may_start, workers):
            worker.ends_at = now[0] + taken[worker.queue[0]]
        if not (busy := [each for each in workers if each.ends_at is not None]):
            return now[0], [each.ran for each in workers]
        worker = min(busy, key=lambda each: each.ends_at)
        now[0], worker.ends_at = worker.ends_at, None
        worker.ran.append(worker.queue.pop(0))
        if worker.ran[-1] == dies_in:
            worker.queue, worker.shutting_down = [], True
            scheduler.remove_node(worker)
            join()
        else:
            scheduler.mark_test_complete(worker, worker.ran[-1])


def test_nothing_waits_behind_a_scenario_that_outlasts_all_the_others():
    seconds = [23, 12, 10, 8, 7, 6, 6, 5]
    ended, ran = play(seconds, seconds, 4)
    assert (ended, ran[0]) == (23, [0])


def test_each_worker_begins_with_one_of_the_longest():
    seconds = list(range(30, 0, -1))
    assert [each[0] for each in play(seconds, seconds, 3)[1]] == [0, 1, 2]


def test_scenarios_that_run_alone_are_handed_out_in_order():
    _, ran = play([None] * 9, [5, 1, 9, 2, 2, 7, 1, 1, 3], 3)
    assert all(each == sorted(each) for each in ran)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.none() | st.floats(0, 100), st.floats(0, 100)), min_size=1, max_size=20),
    st.integers(1, 6),
    st.none() | st.integers(0, 19),
)
def test_each_test_runs_once_however_wrong_the_times_and_whichever_worker_dies(times, count, dies):
    expected, taken = zip(*times, strict=True)
    _, ran = play(expected, taken, count, dies)
    assert sorted(index for each in ran for index in each) == list(range(len(times)))


def test_a_scheduler_that_the_user_has_tuned_stays():
    for chunk, kind in ((None, dispatch.ByExpectedTime), (5, LoadScheduling)):
        config = config_of(2, maxschedchunk=chunk)
        session = SimpleNamespace(sched=LoadScheduling(config))
        session.sched.add_node(worker := Worker())
        config.pluginmanager = SimpleNamespace(get_plugin={"dsession": session}.get)
        dispatch.take_over(config, {})
        assert (type(session.sched), session.sched.nodes) == (kind, [worker])
