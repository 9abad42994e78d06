"""Choosing the tile size and the number of threads before any pixel is read."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pydantic import ByteSize

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import dask_setting
from fuzzyseg.execute.limits import usable_cores, usable_memory
from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.params.resources import Resources

SIDES = (1024, 512, 256, 128, 96, 64, 48, 32)
MAX_TILES = 1_000_000
# The interpreter, the libraries and the report; and the caches that a large input fills.
BASE_BYTES = 300_000_000
CACHE_BYTES = 65_000_000
# What the first run of a kind needs on top, to compile its kernels. It is left free if it can be.
COMPILER_BYTES = 60_000_000
# Larger tiles only cost memory: 1024² or 128³ pixels already outweigh a task's overhead.
TILE_PIXELS = 128**3
TASK_BYTES = 256_000_000
# Past this, a cluster gets larger tiles, to store a quarter as many objects.
HUGE_PIXELS, HUGE_SIDE = 65_536**2, 2048
# Dask pauses a worker at this share of its memory limit.
WORKER_SHARE = 0.8
GPU_TASK_BYTES = 2_000_000_000
# A small image is cut finer to keep threads busy, down to tiles of this many pixels.
ENOUGH_TILES = 16
SMALL_TILE_PIXELS = 512**2


@dataclass(frozen=True)
class TilePlan:
    tiles: Tiles
    workers: int
    halo: Triple
    planes: int
    read_memory: int = 0
    """What reading takes on top, as a composite does for its dates."""
    reserved: int = 0
    """What the process holds for other ends."""

    @property
    def padded_pixels(self) -> int:
        """The most pixels that one task reads."""
        sides = zip(self.tiles.tile, self.halo, self.tiles.shape, strict=True)
        return math.prod(min(side + 2 * reach, size) for side, reach, size in sides)

    @property
    def overhead(self) -> float:
        """Pixels computed per pixel kept."""
        return self.padded_pixels / math.prod(self.tiles.tile)

    @property
    def task_memory(self) -> int:
        return 4 * self.planes * self.padded_pixels + self.read_memory

    @property
    def memory(self) -> int:
        """The process's projected peak, in bytes."""
        cached = min(CACHE_BYTES, self.planes * math.prod(self.tiles.shape) // 2 + self.read_memory)
        tasks = min(self.workers, len(self.tiles)) * self.task_memory
        return BASE_BYTES + self.reserved + cached + tasks


def plan_tiles(
    grid: Grid,
    planes: int,
    halo: Triple,
    resources: Resources,
    read_memory: int = 0,
    reserved: int = 0,
    cluster: Sequence[tuple[int, int]] = (),
) -> TilePlan:
    """Tiles and threads for tasks that hold `planes` float32 values per pixel, halo included.

    While memory allows, the tiles do not depend on the machine, so neither do a store's chunks.
    `cluster` holds each worker's memory limit and threads.
    """
    threads = count_workers(resources)
    sides = [resources.tile] if resources.tile else _sides(grid, planes, halo)
    if resources.scheduler and not resources.tile and grid.size > HUGE_PIXELS:
        large = TilePlan(Tiles.cubes(grid.shape, HUGE_SIDE), 1, halo, planes)
        sides = [HUGE_SIDE, *sides] if large.task_memory <= 2 * TASK_BYTES else sides

    def suits_cluster(side: int) -> bool:
        one = TilePlan(Tiles.cubes(grid.shape, side), 1, halo, planes, read_memory, reserved)
        return all(replace(one, workers=n).memory <= WORKER_SHARE * size for size, n in cluster)

    # If none does, the libraries alone fill a worker, and the projection is no guide.
    sides = list(filter(suits_cluster, sides)) or sides
    plans = [
        TilePlan(Tiles.cubes(grid.shape, side), workers, halo, planes, read_memory, reserved)
        for side in sides
        for workers in ([threads] if resources.workers else range(threads, 0, -1))
    ]
    limit = memory_limit(resources)
    fitting = [plan for plan in plans if plan.memory <= limit]
    if not fitting:
        raise InputError(
            f"This job needs {readable(plans[-1].memory)} of memory, and the limit is "
            f"{readable(limit)}. Allow more with --memory, or lower --tile, --workers, "
            "segment.sweeps or the number of bands."
        )
    fitting = [plan for plan in fitting if plan.memory + COMPILER_BYTES <= limit] or fitting
    fastest = max(fitting, key=lambda plan: plan.workers / plan.overhead)
    plan = plans[0] if plans[0] is fitting[0] else fastest
    if len(plan.tiles) > MAX_TILES:
        raise InputError(
            f"This job has {len(plan.tiles):,} tiles, and the limit is {MAX_TILES:,}. "
            "Raise --tile, or run the mosaic in parts that share one --model."
        )
    return plan


def plan_on_gpu(grid: Grid, planes: int, halo: Triple) -> TilePlan:
    """For an image that is on a GPU already, where a launch costs as much as a million pixels."""
    plans = [
        TilePlan(Tiles.cubes(grid.shape, side), 1, halo, planes) for side in (4096, 2048, *SIDES)
    ]
    return next((plan for plan in plans if plan.task_memory <= GPU_TASK_BYTES), plans[-1])


def count_workers(resources: Resources) -> int:
    """The threads asked for, here or of Dask, or else the cores that this process may use."""
    return resources.workers or dask_setting("num_workers") or usable_cores()


def readable(size: float) -> str:
    """Bytes as people read them, such as `1.5 GB`."""
    return ByteSize(size).human_readable(decimal=True, separator=" ")


def _sides(grid: Grid, planes: int, halo: Triple) -> list[int]:
    """The side to use when memory is plentiful, then the smaller ones."""
    plans = [TilePlan(Tiles.cubes(grid.shape, side), 1, halo, planes) for side in SIDES]
    for index, (plan, finer) in enumerate(pairwise(plans)):
        heavy = math.prod(plan.tiles.tile) > TILE_PIXELS or plan.task_memory > TASK_BYTES
        few = len(plan.tiles) < ENOUGH_TILES and math.prod(finer.tiles.tile) >= SMALL_TILE_PIXELS
        # A finer tile is refused when too much of its work would go into the halo.
        if not ((heavy and finer.overhead < 4) or (few and finer.overhead < 1.25)):
            return list(SIDES[index:])
    return [SIDES[-1]]


def memory_limit(resources: Resources) -> int:
    return resources.memory if resources.memory is not None else usable_memory()


def require_memory(size: int, resources: Resources) -> None:
    """Refuse to hold a result of `size` bytes that memory has no room for."""
    if size > BASE_BYTES and size > (limit := memory_limit(resources)):
        raise InputError(
            f"The result needs {readable(size)} of memory, and the limit is {readable(limit)}. "
            "Write it to disk with fuzzyseg.run instead."
        )
