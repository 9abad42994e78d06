"""Where the stages run and keep their layers. Nothing here changes a result."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ParamSpec, TypeVar

from fuzzyseg.chain.memory import FitPlan
from fuzzyseg.execute.executor import Executor
from fuzzyseg.execute.planning import TilePlan
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.params.resources import Resources
from fuzzyseg.store.checkpoint import Checkpoint
from fuzzyseg.store.layers import MemoryStore, Store

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

StageCaller = Callable[..., Any]
"""Takes a stage and its arguments, calls it, and returns its value. Prefect's makes it a task."""


def call_directly(stage: Callable[..., Value], *arguments: Any) -> Value:
    return stage(*arguments)


@dataclass(frozen=True)
class Context:
    resources: Resources
    executor: Executor
    checkpoint: Checkpoint | None = None
    """The fit and the layers, in Zarr. Without it they stay in memory."""
    home: Backend = CPU
    """Where the image is held, and so the map too."""
    reserved: int = 0
    """Bytes of memory that are not for the sample or the tiles."""
    caller: StageCaller = call_directly
    timings: dict[str, float] = field(default_factory=dict)
    """Seconds by stage. These and the `notes` go into the report and `run.json`."""
    notes: list[str] = field(default_factory=list)

    @property
    def backend(self) -> Backend:
        """Where the kernels run."""
        return Backend(self.resources.device)

    def stage(self, function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        """The function, timed and called as this context calls its stages."""

        def timed(*arguments: Arguments.args, **named: Arguments.kwargs) -> Value:
            started = time.perf_counter()
            value = self.caller(function, *arguments, **named)
            self.timings[function.__name__] = round(time.perf_counter() - started, 3)
            return value

        return timed

    def tell(self, *notes: str) -> None:
        """Say each thing to the user once."""
        for note in notes:
            if note not in self.notes:
                self.notes.append(note)
                logging.getLogger("fuzzyseg").warning(note)

    def following(self, plan: TilePlan | FitPlan) -> "Context":
        """With only as many threads as the plan has memory for."""
        workers = min(plan.workers, self.executor.workers)
        return replace(self, executor=replace(self.executor, workers=workers))

    def scratch(self, name: str, tiles: Tiles) -> Store:
        """A place for layers that need not outlive the job."""
        return self.checkpoint.scratch_store(name, tiles) if self.checkpoint else MemoryStore(tiles)

    @property
    def writer(self) -> Executor:
        """For passes that write layers. Other processes cannot write into this one's memory."""
        return self.executor if self.checkpoint else self.executor.local
