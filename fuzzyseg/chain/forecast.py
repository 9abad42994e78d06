"""What a run would take, found without reading the mosaic's pixels."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from fuzzyseg.chain.disk import disk_needed, free_disk
from fuzzyseg.chain.memory import plan_fit
from fuzzyseg.chain.request import Request
from fuzzyseg.chain.run import open_in_memory
from fuzzyseg.examples.learner import Learner
from fuzzyseg.execute.executor import Executor
from fuzzyseg.execute.planning import TilePlan, plan_tiles
from fuzzyseg.fitting.training import Training
from fuzzyseg.geometry.box import Box
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params import Params
from fuzzyseg.params.loading import with_overrides
from fuzzyseg.store.folders import folder_at

# Assumed, per thread: decoding a compressed input, and storing, measuring and exporting the map.
READ_BYTES_PER_SECOND = 200e6
OUTPUT_PIXELS_PER_SECOND = 40e6
START_SECONDS = 2
EXACT_ROUNDS = 30


@dataclass(frozen=True)
class Forecast:
    mosaic: Mosaic
    classes: int
    """With `auto`, the most that it may choose."""
    plan: TilePlan
    memory: int
    """The higher of the peaks while fitting and while labelling."""
    disk: int
    free_disk: int | None
    seconds: float


class StandIn(Mosaic):
    """Noise with a mosaic's grid and bands. A model fitted to it has the real halo and cost."""

    def __init__(self, mosaic: Mosaic) -> None:
        self.name, self.grid, self.rgb = mosaic.name, mosaic.grid, mosaic.rgb
        self.band_names, self.dtype = mosaic.band_names, np.dtype(np.uint8)

    def read(self, box: Box) -> Block:
        shape = (len(self.band_names), *box.shape)
        noise = np.frombuffer(np.random.default_rng(box.start).bytes(math.prod(shape)), np.uint8)
        return Block(noise.reshape(shape) | 1, np.ones(box.shape, bool))


def forecast(request: Request) -> Forecast:
    # Balancing would read the overlaps.
    unbalanced = with_overrides(request.params, {"input.balance": "never"})
    inputs, context = open_in_memory(replace(request, params=unbalanced), "files")
    mosaic, params, resources = inputs.mosaic, request.params, request.resources
    stand_in, fit_plan = StandIn(mosaic), plan_fit(inputs, resources, context.reserved)
    if inputs.examples:
        model = Learner.open([stand_in], params, Executor()).fit(inputs.examples)
    else:
        model = inputs.model or _rough_model(stand_in, params)
    labeller = Labeller(stand_in, model, context.backend)
    # The stand-in holds bytes, where the mosaic may hold wider numbers.
    needs = (
        mosaic.grid,
        Labeller(mosaic, model, context.backend).planes,
        labeller.halo,
        resources,
    )
    plan = plan_tiles(*needs, mosaic.read_memory, context.reserved)

    tile = plan.tiles[len(plan.tiles) // 2]
    labeller.label(tile)  # The first call loads the kernels.
    started = time.thread_time()
    labeller.label(tile)
    planes_read = len(mosaic.band_names) * _dates_per_band(mosaic, params)
    read_bytes = plan.padded_pixels * planes_read * mosaic.dtype.itemsize
    per_pass = time.thread_time() - started + read_bytes / READ_BYTES_PER_SECOND
    per_tile = per_pass * (EXACT_ROUNDS if params.segment.exact and not inputs.examples else 1)
    seconds = mosaic.grid.size * (per_tile / tile.size + 1 / OUTPUT_PIXELS_PER_SECOND)
    return Forecast(
        mosaic,
        model.classes,
        plan,
        max(fit_plan.memory, plan.memory),
        disk_needed(mosaic, params, model.classes),
        free_disk(folder_at(request.out)),
        START_SECONDS + seconds / min(plan.workers, len(plan.tiles)),
    )


def _dates_per_band(mosaic: Mosaic, params: Params) -> float:
    dates = mosaic.dates
    if not dates or params.input.composite == "stack":
        return 1
    months = {(date.year, date.month) for date in dates}
    return len(dates) / (len(months) if params.input.composite == "monthly" else 1)


def _rough_model(stand_in: StandIn, params: Params) -> FittedModel:
    segment = params.segment
    classes = len(segment.centres or ()) or segment.classes
    quick = {"classes": segment.max_classes if classes == "auto" else classes, "centres": None}
    quick |= {"restarts": 1, "max_rounds": 1, "exact": False}
    training = Training.start([stand_in], with_overrides(params, {"segment": quick}), Executor())
    return training.denoise().normalise().fit()
