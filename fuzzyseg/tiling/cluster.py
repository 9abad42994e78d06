"""Runs tiles on the workers of a dask.distributed cluster."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from fuzzyseg.core.errors import InputError, import_extra
from fuzzyseg.tiling.runner import TASKS_PER_WORKER, Item, Outcome, Runner, in_order

CONNECT_SECONDS = 10
# An adaptive cluster starts workers only once it has tasks, and needs enough of them to grow.
FEWEST_TASKS = 64


@dataclass(frozen=True)
class ClusterRunner(Runner):
    """`workers` still counts this process's threads, for work that cannot leave it."""

    client: Any = None

    def _compute(
        self, function: Callable[[Item], Outcome], items: Collection[Item]
    ) -> Iterator[Outcome]:
        # Sent once, as a task: unlike scattered data, that survives the loss of its worker.
        shared = self.client.submit(partial(_itself, function), pure=False)
        futures = (self.client.submit(partial(_call, item), shared, pure=False) for item in items)
        threads = sum(self.client.nthreads().values())
        yield from in_order(futures, max(FEWEST_TASKS, TASKS_PER_WORKER * threads))


@contextmanager
def connect(address: str, local: Runner) -> Iterator[ClusterRunner]:
    distributed = import_extra("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check --scheduler, or start "
            "one with `dask scheduler`."
        ) from error
    with client:
        yield ClusterRunner(local.workers, local.progress, client)


def _itself(function: Callable[[Item], Outcome]) -> Callable[[Item], Outcome]:
    return function


def _call(item: Item, function: Callable[[Item], Outcome]) -> Outcome:
    return function(item)
