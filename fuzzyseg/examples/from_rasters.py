"""Examples from a raster or an array of classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.examples.drawing import BACKGROUND, REGION_SIDE, Drawn, draw_from, gather, quota_for
from fuzzyseg.examples.examples import EXAMPLE_PIXEL, Examples
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import as_mosaic, open_codes
from fuzzyseg.io.categorical import aligned
from fuzzyseg.io.coded_raster import CodedRaster, reading_tiles
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.evaluate import EvaluateParams
from fuzzyseg.params.input import InputParams

BLANKS = (0, 255, -1, -9999)
"""The commonest of these marks a raster's unlabelled ground, unless nodata is commoner still."""
SURVEYED_TILES = 64
TOUCHING = np.ones((3, 3, 3))


def from_array(array: Any, grid: Grid, params: EvaluateParams, executor: Executor) -> Examples:
    array = array if hasattr(array, "dtype") else np.asarray(array)
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3):
        raise InputError(
            "examples should be a file, a GeoDataFrame, or an array of class numbers with the "
            "image's shape and 0 for none."
        )
    array = array.clip(0) if array.dtype.kind in "if" else array  # −1 is a common mark for none.
    codes = as_mosaic(array, InputParams(detect_fill=False), None if grid.is_volume else 0)
    codes.name = "The array of examples"
    return _from_raster(aligned(codes, grid), "the array of examples", params, executor, 0)


def from_raster_file(
    path: str, source: str, grid: Grid, params: EvaluateParams, executor: Executor
) -> Examples:
    whole, on_scene = open_codes(path), open_codes(path, grid)
    tiles = reading_tiles(whole)
    # The file may be far larger than the scene, so only so many of its tiles are looked at.
    boxes = [tiles[at] for at in range(0, len(tiles), -(-len(tiles) // SURVEYED_TILES))]
    blank, notes = params.unlabelled, list[str]()
    if blank is None:
        counts = sum(executor.local.map(partial(_count_blanks, whole), boxes, "Reading examples"))
        blank = (None, *BLANKS)[int(np.argmax(counts))]
        if blank is not None and not params.background:
            notes = [f"In {source}, {blank} is taken as no example. See evaluate.unlabelled."]
    off_scene = 0
    if whole.grid != grid and whole.grid.transform and grid.transform:
        count = partial(_regions_outside, whole, grid, blank)
        off_scene = sum(executor.local.map(count, boxes, "Reading examples"))
    examples = _from_raster(on_scene, source, params, executor, blank)
    return replace(examples, off_scene=off_scene, notes=tuple(notes))


def _count_blanks(codes: Mosaic, box: Box) -> np.ndarray:
    """The pixels of nodata, and then those of each of `BLANKS`."""
    block = codes.read(box)
    blanks = ((block.values == value).all(axis=0) & block.valid for value in BLANKS)
    return np.array([np.count_nonzero(each) for each in (~block.valid, *blanks)])


def _regions_outside(codes: Mosaic, grid: Grid, blank: float | None, box: Box) -> int:
    from scipy import ndimage

    block = codes.read(box)
    regions, count = ndimage.label(block.valid & (block.values != blank).any(axis=0), TOUCHING)
    _, rows, columns = np.nonzero(regions)
    x, y = between(codes.grid, grid, (columns + box.x.start + 0.5, rows + box.y.start + 0.5))
    inside = (x >= 0) & (x < grid.shape[2]) & (y >= 0) & (y < grid.shape[1])
    return count - len(np.unique(regions[regions > 0][inside]))


def _from_raster(
    codes: Mosaic, source: str, params: EvaluateParams, executor: Executor, blank: float | None
) -> Examples:
    raster = CodedRaster.scan(
        codes, blank if params.unlabelled is None else params.unlabelled, executor
    )
    names, read = raster.names, raster.__getitem__
    if not names:
        return Examples(np.zeros(0, EXAMPLE_PIXEL), (), ((source, "region"),))
    if params.background and len(names) == 1:
        names, read = (*names, BACKGROUND), partial(_with_background, read)
    draw = partial(_draw_regions, read, codes.grid, quota_for(names))
    pixels = gather(executor.map(draw, reading_tiles(codes), "Reading examples"), quota_for(names))
    return Examples(pixels, names, ((source, "region"),))


def _with_background(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return 2 - read(box)


def _draw_regions(read: Callable[[Box], np.ndarray], grid: Grid, quota: int, box: Box) -> Drawn:
    from scipy import ndimage

    codes = read(box)
    places = np.flatnonzero(codes)
    is_dense = 2 * len(places) > codes.size
    pixels, keys = draw_from(box, places, codes.ravel()[places] - 1, 1.0, quota)
    for code in np.unique(pixels["code"]):
        own = pixels["code"] == code
        regions = ndimage.label(codes == code + 1, TOUCHING)[0]
        found = regions[*(pixels["pixel"][own] - box.start).T]
        is_large = (np.bincount(regions.ravel())[found] > REGION_SIDE**2) & is_dense
        squares = np.ravel_multi_index(tuple((pixels["pixel"][own] // REGION_SIDE).T), grid.shape)
        # A region is numbered by one of its own pixels, which no other tile has.
        _, first, group = np.unique(
            np.where(is_large, -squares, found), return_index=True, return_inverse=True
        )
        heads = pixels["pixel"][own][first]
        pixels["example"][own] = np.ravel_multi_index(tuple(heads.T), grid.shape)[group]
    return pixels, keys
