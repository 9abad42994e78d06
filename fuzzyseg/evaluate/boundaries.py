"""How well the map's boundaries follow the truth's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from fuzzyseg.evaluate.hausdorff import hausdorff_distances
from fuzzyseg.evaluate.rounding import ratio
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles, in_whole_cells
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.layers import Layer
from fuzzyseg.store.zarr_layers import ZarrStore
from fuzzyseg.temporary import temporary_folder

ReadPair = Callable[[Box], np.ndarray]
"""Gives (2, z, y, x): the true classes, and the map's in the same codes; 0 where not judged.

A code past the last class stands for pixels that the map leaves unassigned.
"""

SLAB_PIXELS = 1 << 21
# One pixel shows a boundary, and one more shows whether another is next to it.
HALO = (2, 2, 2)


@dataclass(frozen=True)
class Boundaries:
    false_edge_rate: float | None
    hausdorff: dict[int, tuple[float, float]]
    """By true class: the distance and its 95th percentile."""


def measure_boundaries(
    read: ReadPair, tiles: Tiles, classes: int, grid: Grid, executor: Executor
) -> Boundaries:
    """Outlines are traced tile by tile onto local disk, then read back in full-width slabs."""
    depth, _, width = grid.shape
    rows = int(np.clip(SLAB_PIXELS // (depth * width), 1, tiles.tile[1]))
    chunks = Tiles(grid.shape, (tiles.tile[0], 2 ** (rows.bit_length() - 1), tiles.tile[2]))
    windows = in_whole_cells(tiles, chunks.tile)
    filled = windows.filled
    z, y, x = grid.spacing if grid.spacing_in_mm else np.nan_to_num(grid.steps, posinf=1)

    threads = Executor(executor.workers, executor.progress)
    with temporary_folder() as folder:
        outlines = ZarrStore(folder_at(folder), chunks).create("outlines", np.uint8, planes=2)
        trace = partial(_trace, read, classes, outlines, chunks)
        counts = np.array(list(threads.map(trace, filled, "Tracing boundaries")))
        judged, true, drawn, false = counts.T

        busy = {box.y.start // windows.tile[1] for box in compress(filled, judged)}
        slabs = Tiles(grid.shape, (depth, chunks.tile[1], width))
        needed = [slab for slab in slabs if slab.y.start // windows.tile[1] in busy]
        distances = hausdorff_distances(outlines, needed, classes, (z, y, x), Path(folder), threads)
    return Boundaries(ratio(false.sum(), drawn.sum()) if true.any() else None, distances)


def _trace(read: ReadPair, classes: int, outlines: Layer, chunks: Tiles, box: Box) -> list[int]:
    """Store a window's outlines. Count its judged pixels, and its true, drawn and false edges."""
    outer = box.padded(HALO, chunks.shape)
    pair, inner = read(outer), box.within(outer)
    if not pair.any():
        return [0, 0, 0, 0]

    # An outline goes all round a class. An edge is only where it meets another, or the unassigned.
    judged = pair[0] > 0
    on_outline, on_edge = np.zeros(pair.shape, bool), np.zeros(pair.shape, bool)
    for before, after in _neighbours(chunks.shape):
        differs = pair[before] != pair[after]
        meets = differs & judged[before] & judged[after]
        for side in (before, after):
            on_outline[side] |= differs
            on_edge[side] |= meets
    for axis in np.flatnonzero(np.array(chunks.shape) > 1):
        # Only the image's own border counts: elsewhere these faces lie in the halo.
        np.moveaxis(on_outline, axis + 1, 0)[[0, -1]] = True
    true, drawn = on_edge
    near = true.copy()
    for before, after in _neighbours(chunks.shape):
        near[before] |= true[after]
        near[after] |= true[before]

    traced = pair * (on_outline & (pair <= classes))
    for top in range(box.y.start, box.y.stop, chunks.tile[1]):
        chunk = box._replace(y=slice(top, min(top + chunks.tile[1], box.y.stop)))
        outlines[chunk] = traced[:, *chunk.within(outer)]
    return [int(np.count_nonzero(mask[inner])) for mask in (judged, true, drawn, drawn & ~near)]


def _neighbours(shape: tuple[int, ...]) -> Iterator[tuple[tuple, tuple]]:
    """For each axis that has any, the indices of both pixels of every pair that shares a face."""
    for axis, size in enumerate(shape):
        if size > 1:
            rest = (slice(None),) * (2 - axis)
            yield (..., slice(None, -1), *rest), (..., slice(1, None), *rest)
