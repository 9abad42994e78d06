"""The map of a Dask array as Dask arrays, of which nothing is computed until it is asked for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import SceneMap, labeller_for, plan_for, postprocess
from fuzzyseg.chain.request import Inputs
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.chunked import previewing
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.plain.gathered import Gathered, as_task
from fuzzyseg.io.readers.arrays import Computed, LazyMosaic, reading_from
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.labelling.tiled import label_arrays
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.store.checkpoint import SceneFit
from fuzzyseg.store.layers import ClassMap, MemoryLayer

_DECISION = np.dtype([("labels", np.uint8), ("confidence", np.float32)])
"""One task makes both, and a Dask array's block is a single array."""
_Job = tuple[Labeller, list[str]]
"""With the `image_key` of each block that a task is given."""


def lazy_map(inputs: Inputs, scene_fit: SceneFit, context: Context) -> tuple[Any, Any, Any]:
    """The (z, y, x) labels and confidence, and the (class, z, y, x) memberships."""
    import dask.array

    labeller = labeller_for(inputs, scene_fit, context)
    plan, classes = plan_for(labeller, context), scene_fit.model.classes
    chunks = tuple(map(_chunk_sizes, plan.tiles.shape, plan.tiles.tile, plan.halo))
    depth = (0, *(reach * (len(sizes) > 1) for reach, sizes in zip(plan.halo, chunks, strict=True)))
    # The input's chunks become dependencies, so that Dask computes each once, wherever it likes.
    # But if the sample has computed them all, this process's threads can read them from its cache.
    is_local = context.executor.scheduler is None
    padded = {
        part.image_key: dask.array.overlap.overlap(
            part.values.rechunk((-1, *chunks)), depth, "none"
        )
        for part in _lazy_parts(labeller.mosaic)
        if not (is_local and part.is_cached())
    }
    shared = as_task((labeller, list(padded))), *padded.values()
    planes = dask.array.map_blocks(
        _memberships, *shared, chunks=((classes,), *chunks), meta=np.empty((0,) * 4, np.float32)
    )
    decided = dask.array.map_blocks(
        _decision, *shared, chunks=((1,), *chunks), meta=np.empty((0,) * 4, _DECISION)
    )[0]
    labels, confidence = decided["labels"], decided["confidence"]
    legend = scene_fit.model.legend
    merges = len(legend.groups) < classes
    if inputs.params.postprocess == PostprocessParams() and not merges:
        labels = labels.map_blocks(legend.numbered, dtype=np.uint8) if legend.renumbers else labels
        return labels, confidence, planes
    # Regions join across the whole map, so one task cleans it.
    executor = Executor(context.following(plan).executor.workers if is_local else 1)
    job = as_task((inputs, scene_fit, Context(context.resources, executor), plan.tiles))
    cleaned = dask.delayed(_cleaned)(job, labels, confidence)
    labels = dask.array.from_delayed(cleaned, labels.shape, np.uint8).rechunk(chunks)
    if merges:
        groups = (np.subtract(group, 1) for group in legend.groups)
        planes = dask.array.stack([planes[group].sum(axis=0) for group in groups]).clip(max=1)
    return labels, confidence, planes


def _chunk_sizes(size: int, tile: int, reach: int) -> tuple[int, ...]:
    """Dask takes a halo from the next chunk only, so none may be thinner than that."""
    side = max(tile, reach)
    count = max((size - max(reach, 1)) // side, 0)
    return (side,) * count + (size - count * side,)


def _lazy_parts(mosaic: Mosaic) -> Iterator[LazyMosaic]:
    """The Dask arrays on the mosaic's own grid. Cropped or resampled ones read themselves."""
    if isinstance(mosaic, LazyMosaic | Gathered):
        yield mosaic.chunks if isinstance(mosaic, Gathered) else mosaic
        return
    for part in mosaic.parts if isinstance(mosaic, View) else ():
        if part.grid.shape == mosaic.grid.shape:
            yield from _lazy_parts(part)


def _label(
    job: _Job, blocks: tuple[np.ndarray, ...], block_info: Any, memberships: bool
) -> tuple[np.ndarray, ...]:
    labeller, keys = job
    box = Box(*(slice(*span) for span in block_info[None]["array-location"][1:]))
    padded = box.padded(labeller.halo, labeller.mosaic.grid.shape)
    given = zip(keys, blocks, strict=True)
    computed = {key: Computed(padded, range(len(block)), block) for key, block in given}
    # Dask takes the tiles in any order, so no chunk may be retired.
    with reading_from(computed), previewing():
        return label_arrays(labeller, memberships, box)


def _memberships(job: _Job, *blocks: np.ndarray, block_info: Any = None) -> np.ndarray:
    return _label(job, blocks, block_info, memberships=True)[2]


def _decision(job: _Job, *blocks: np.ndarray, block_info: Any = None) -> np.ndarray:
    labels, confidence, _ = _label(job, blocks, block_info, memberships=False)
    decided = np.empty((1, *labels.shape), _DECISION)
    decided["labels"], decided["confidence"] = labels, confidence
    return decided


def _cleaned(
    job: tuple[Inputs, SceneFit, Context, Tiles], labels: np.ndarray, confidence: np.ndarray
) -> np.ndarray:
    inputs, scene_fit, context, tiles = job
    layers = (MemoryLayer(np.ascontiguousarray(each)) for each in (labels, confidence))
    raw = ClassMap(tiles, scene_fit.model.classes, *layers)
    scene_map = SceneMap(scene_fit, labeller_for(inputs, scene_fit, context), raw, None, raw)
    final = postprocess(scene_map, inputs, context).final
    return scene_fit.model.legend.numbered(final.labels[inputs.mosaic.grid.box])
