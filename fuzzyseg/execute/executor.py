"""Runs one function over many tiles, on Dask's threads or on the scheduler that the caller set."""

import os
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int], None]
"""Called with a pass's label, the tiles done and the tiles in all."""

# Few enough that neither the graph nor the waiting results grow with the mosaic, and enough
# that one slow tile leaves no worker idle.
TASKS_PER_WORKER = 4
# An adaptive cluster starts workers only once it has tasks, and Dask's `processes` scheduler
# starts them anew for each graph, so both need more at a time.
REMOTE_TASKS = 64
# A task costs the client and the scheduler a twentieth of what a tile costs its worker. Neighbours
# in one task also share the chunks that their halos reach into.
ITEMS_PER_TASK = 16
THREADED, SYNCHRONOUS = ("threads", "threading"), ("sync", "synchronous", "single-threaded")


def no_progress(label: str, done: int, total: int) -> None:
    """The progress callback for callers who do not want any."""


@dataclass(frozen=True)
class Executor:
    workers: int = 1
    """Threads in this process."""
    progress: Progress = no_progress
    scheduler: Any = None
    """Where tasks go instead of those threads: anything that `dask.compute` takes as its
    `scheduler`. They may then run in other processes, so they must pickle."""
    guard: Callable[[], object] = bool
    """Called before each task that a `scheduler` runs, to refuse a worker unfit for the job."""
    batch: int = ITEMS_PER_TASK
    """The most items that a cluster gets as one task."""
    is_light: bool = False

    @property
    def light(self) -> "Executor":
        """For passes of about a millisecond an item, which threads too take several at a time."""
        return replace(self, is_light=True)

    @property
    def unbatched(self) -> "Executor":
        """For passes whose outcomes are too large for many to wait on a worker."""
        return replace(self, batch=1)

    @property
    def local(self) -> "Executor":
        """For passes that write into this process's memory, or that return many pixels."""
        return Executor(self.workers, self.progress)

    @property
    def client(self) -> Any:
        """The `distributed.Client` behind the scheduler, if there is one."""
        if self.scheduler is None:
            return None
        from dask.base import get_scheduler

        owner = getattr(get_scheduler(scheduler=self.scheduler), "__self__", None)
        return owner if hasattr(owner, "nthreads") else None

    def worker_memory(self) -> list[tuple[int, int]]:
        """The limit in bytes and the threads of each of a cluster's workers that has a limit."""
        workers = self.client.scheduler_info()["workers"].values() if self.client else ()
        return [
            (each["memory_limit"], each["nthreads"]) for each in workers if each["memory_limit"]
        ]

    def map(
        self, function: Callable[[Item], Outcome], items: Collection[Item], label: str
    ) -> Iterator[Outcome]:
        """Yield `function(item)` in the items' order, whatever order they finish in."""
        if self.scheduler is not None:
            compute = self._on_cluster if self.client else self._on_scheduler
            outcomes = compute(function, items)
        elif self.workers > 1 and len(items) > 1:
            size = self._batch_size(items, self.workers) if self.is_light else 1
            on_each = partial(_call_on_each, function)
            outcomes = chain.from_iterable(self._on_threads(on_each, batches(items, size)))
        else:
            outcomes = map(function, items)
        for done, outcome in enumerate(outcomes, 1):
            self.progress(label, done, len(items))
            yield outcome

    def run(self, function: Callable[[Item], object], items: Collection[Item], label: str) -> None:
        """Like `map`, for a function that stores its own result."""
        deque(self.map(function, items, label), maxlen=0)

    def _batch_size(self, items: Collection[Item], threads: int) -> int:
        return min(len(items) // (TASKS_PER_WORKER * threads), self.batch) or 1

    def _on_threads(self, function: Callable[[Item], Any], items: Iterable[Item]) -> Iterator[Any]:
        import dask.threaded
        from dask.callbacks import Callback

        # Several small graphs share the threads, so none idles while one graph ends. But a
        # callback, such as Dask's progress bar, can follow only one graph at a time.
        callbacks = list(Callback.active)
        at_once = 1 if callbacks else TASKS_PER_WORKER
        pool, schedulers = ThreadPoolExecutor(self.workers), ThreadPoolExecutor(at_once)
        get = partial(dask.threaded.get, pool=pool, callbacks=callbacks)
        graphs = _graphs(function, items, self.workers * TASKS_PER_WORKER // at_once)
        try:
            running = (schedulers.submit(get, graph, list(graph)) for graph in graphs)
            for outcomes in _in_order(running, at_once):
                yield from outcomes
        finally:
            # After a failure or Ctrl-C, no task may go on writing.
            pool.shutdown(cancel_futures=True)
            schedulers.shutdown()

    def _on_scheduler(
        self, function: Callable[[Item], Any], items: Iterable[Item]
    ) -> Iterator[Any]:
        from dask.base import get_scheduler

        get = get_scheduler(scheduler=self.scheduler)
        guarded = partial(_call_guarded, self.guard, function=function)
        for graph in _graphs(guarded, items, max(REMOTE_TASKS, TASKS_PER_WORKER * self.workers)):
            yield from get(graph, list(graph))

    def _on_cluster(
        self, function: Callable[[Item], Any], items: Collection[Item]
    ) -> Iterator[Any]:
        from distributed import KilledWorker

        # Sent once, as a task: unlike scattered data, that survives the loss of its worker.
        submit = partial(self.client.submit, pure=False)
        shared = submit(partial(_itself, partial(_call_on_each, function)))
        # An adaptive cluster may have no worker yet.
        threads = sum(self.client.nthreads().values()) or REMOTE_TASKS
        size = self._batch_size(items, threads)
        tasks = (partial(_call_guarded, self.guard, batch) for batch in batches(items, size))
        futures = (submit(task, shared) for task in tasks)
        try:
            for outcomes in _in_order(futures, max(REMOTE_TASKS, TASKS_PER_WORKER * threads)):
                yield from outcomes
        except KilledWorker as error:
            raise MemoryError(
                "several workers died on one tile; a lower --tile may help"
            ) from error
        except CancelledError as error:
            raise ConnectionError("the connection to the scheduler was lost") from error


def configured_executor(workers: int, progress: Progress = no_progress) -> Executor:
    """One that follows Dask's `scheduler` setting, which a new `Client` also sets."""
    scheduler = dask_setting("scheduler")
    if scheduler in SYNCHRONOUS:
        return Executor(1, progress)
    # A worker that waited for its own cluster could take the last free thread.
    stays_here = scheduler in THREADED or is_in_worker()
    return Executor(workers, progress, None if stays_here else scheduler)


def is_in_worker() -> bool:
    """Whether this thread is running a task of a dask.distributed cluster."""
    state = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    return hasattr(state, "execution_state")


def dask_setting(key: str) -> Any:
    """A program that has not imported Dask has set nothing, and a small job spares the import."""
    if "dask" not in sys.modules and f"DASK_{key.upper()}" not in os.environ:
        return None
    import dask

    return dask.config.get(key, None)


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def _graphs(
    function: Callable[[Item], Any], items: Iterable[Item], size: int
) -> Iterator[dict[Any, Any]]:
    tasks = ((("tile", at), (partial(function, item),)) for at, item in enumerate(items))
    return map(dict, batches(tasks, size))


def _in_order(futures: Iterable[Future[Outcome]], ahead: int) -> Iterator[Outcome]:
    """The results of lazily submitted futures, with at most `ahead` of them outstanding."""
    running: deque[Future[Outcome]] = deque()
    for future in futures:
        running.append(future)
        if len(running) >= ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _itself(function: Callable[[Item], Outcome]) -> Callable[[Item], Outcome]:
    return function


def _call_on_each(function: Callable[[Item], Outcome], items: list[Item]) -> list[Outcome]:
    return list(map(function, items))


def _call_guarded(
    guard: Callable[[], object], item: Item, function: Callable[[Item], Outcome]
) -> Outcome:
    guard()
    return function(item)
