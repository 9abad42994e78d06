"""Runs one function over many tiles with Dask."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

Progress = Callable[[str, int, int], None]
"""Called with a pass's label, the tiles done and the tiles in all."""

# Tasks go out in batches so that neither the graph nor the results grow with the mosaic.
TASKS_PER_WORKER = 32


def no_progress(label: str, done: int, total: int) -> None:
    """The progress callback for callers who do not want any."""


@dataclass(frozen=True)
class Runner:
    workers: int = 1
    progress: Progress = no_progress

    def map(
        self, function: Callable[[Item], Outcome], items: Collection[Item], label: str
    ) -> Iterator[Outcome]:
        """Yield `function(item)` in the items' order, whatever order they finish in.

        The function must pickle, and should return summaries: on a cluster, pixels
        go from the workers straight to storage.
        """
        done, waiting = 0, iter(items)
        while batch := list(islice(waiting, TASKS_PER_WORKER * self.workers)):
            for outcome in self._compute(function, batch):
                done += 1
                self.progress(label, done, len(items))
                yield outcome

    def run(self, function: Callable[[Item], object], items: Collection[Item], label: str) -> None:
        """Like `map`, for a function that stores its own result."""
        for _ in self.map(function, items, label):
            pass

    def _compute(self, function: Callable[[Item], Outcome], batch: list[Item]) -> Iterator[Outcome]:
        if self.workers == 1 or len(batch) == 1:
            return map(function, batch)
        from dask.threaded import get

        graph = {("tile", index): (partial(function, item),) for index, item in enumerate(batch)}
        return iter(get(graph, list(graph), num_workers=self.workers))
