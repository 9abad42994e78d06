"""Reading a scene at the places whose pixels a model's reference keeps."""

from functools import partial

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.sampling import FILE_BLOCK
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.readers.arrays import ArrayMosaic
from fuzzyseg.mosaic import Block, Mosaic, join_blocks
from fuzzyseg.preprocess.sample import Sample


def read_pixels(
    mosaic: Mosaic, y: np.ndarray, x: np.ndarray, sample: Sample, executor: Executor
) -> Block:
    """(band, pixel) values at places in a flat mosaic. Those in its sample are not read again."""
    if isinstance(mosaic, ArrayMosaic):
        return mosaic.read_at(0 * y, y, x).rearranged(lambda planes: planes[..., 0, 0, :])
    width, core = mosaic.grid.shape[2], np.flatnonzero(sample.core)
    _, rows, columns = sample.place.coordinates
    numbers = np.broadcast_to(rows.astype(np.int64) * width + columns, sample.core.shape).take(core)
    order, wanted = np.argsort(numbers, kind="stable"), y * width + x
    nearest = order.take(np.searchsorted(numbers, wanted, sorter=order), mode="clip")
    is_held = numbers[nearest] == wanted
    cells = y // FILE_BLOCK * width + x // FILE_BLOCK
    groups = [np.flatnonzero(~is_held & (cells == cell)) for cell in np.unique(cells[~is_held])]
    read = executor.map(partial(_read_near, mosaic), [(y[at], x[at]) for at in groups], "Matching")
    parts = [_picked(sample.block, core[nearest[is_held]]), *read]
    in_turn = np.argsort(np.hstack([np.flatnonzero(is_held), *groups]))
    return join_blocks(parts, 3).rearranged(lambda planes: planes[..., 0, 0, in_turn])


def _read_near(mosaic: Mosaic, places: tuple[np.ndarray, np.ndarray]) -> Block:
    y, x = places
    box = Box.around(np.array([0 * y, y, x]))
    return _picked(mosaic.read(box), (y - y.min()) * box.shape[2] + x - x.min())


def _picked(block: Block, flat: np.ndarray) -> Block:
    """The pixels at flat indices, as one row."""
    z, y, x = np.unravel_index(flat.reshape(1, 1, -1), block.valid.shape)
    return block.rearranged(lambda planes: planes[..., z, y, x])
