import threading
import time

import pytest
from dask.callbacks import Callback

from fuzzyseg.execute.executor import TASKS_PER_WORKER, Executor


@pytest.mark.parametrize("workers", [1, 3])
def test_outcomes_keep_their_order_and_progress_counts_each(workers):
    shown = []
    executor = Executor(workers, lambda *step: shown.append(step))

    assert list(executor.map(lambda n: (n, [n]), range(50), "pass")) == [
        (n, [n]) for n in range(50)
    ]
    assert shown == [("pass", done, 50) for done in range(1, 51)]


def test_dask_schedules_the_tiles():
    keys = []
    with Callback(pretask=lambda key, *_: keys.append(key)):
        Executor(2).run(str, range(2), "pass")

    assert len(keys) == 2


def test_a_slow_tile_does_not_hold_up_later_batches():
    later_ran = threading.Event()

    def task(number):
        if number == 5:
            later_ran.set()
        return later_ran.wait(10) if number == 0 else True

    assert all(Executor(2).map(task, range(20), "pass"))


def test_work_runs_only_a_little_ahead_of_its_reader():
    started = []
    outcomes = Executor(2).map(started.append, range(10**9), "pass")
    next(outcomes)
    outcomes.close()

    assert len(started) <= 2 * TASKS_PER_WORKER


def test_no_task_outlives_a_failure():
    started, ended = [], []

    def task(number):
        started.append(number)
        time.sleep(0.02 * (number != 3))
        ended.append(number)
        return 1 / (number - 3)

    with pytest.raises(ZeroDivisionError):
        Executor(2).run(task, range(1000), "pass")
    assert sorted(ended) == sorted(started)
    assert len(started) < 20


def test_a_task_can_run_a_pass_of_its_own():
    sums = Executor(2).map(
        lambda n: sum(Executor(2).map(abs, range(n), "inner")), range(6), "outer"
    )

    assert list(sums) == [0, 0, 1, 3, 6, 10]


def test_light_items_share_tasks_and_keep_their_order():
    keys = []
    with Callback(pretask=lambda key, *_: keys.append(key)):
        outcomes = list(Executor(2).light.map(str, range(200), "pass"))

    assert outcomes == list(map(str, range(200)))
    assert len(keys) < 20
