import threading

import pytest
from dask.callbacks import Callback

from fuzzyseg.tiling.runner import TASKS_PER_WORKER, Runner


@pytest.mark.parametrize("workers", [1, 3])
def test_outcomes_keep_their_order_and_progress_counts_each(workers):
    shown = []
    runner = Runner(workers, lambda *step: shown.append(step))

    assert list(runner.map(lambda n: (n, [n]), range(50), "pass")) == [(n, [n]) for n in range(50)]
    assert shown == [("pass", done, 50) for done in range(1, 51)]


def test_dask_schedules_the_tiles():
    keys = []
    with Callback(pretask=lambda key, *_: keys.append(key)):
        Runner(2).run(str, range(2), "pass")

    assert len(keys) == 2


def test_a_slow_tile_does_not_hold_up_later_batches():
    later_ran = threading.Event()

    def task(number):
        if number == 5:
            later_ran.set()
        return later_ran.wait(10) if number == 0 else True

    assert all(Runner(2).map(task, range(20), "pass"))


def test_work_runs_only_a_little_ahead_of_its_reader():
    started = []
    outcomes = Runner(2).map(started.append, range(10**9), "pass")
    next(outcomes)
    outcomes.close()

    assert len(started) <= 2 * TASKS_PER_WORKER


def test_a_failure_stops_the_pass_and_its_threads():
    threads, started = threading.active_count(), []

    def task(number):
        started.append(number)
        return 1 / (number - 3)

    with pytest.raises(ZeroDivisionError):
        Runner(2).run(task, range(1000), "pass")
    assert len(started) < 20
    assert threading.active_count() <= threads
