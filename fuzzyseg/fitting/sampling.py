"""Drawing a seeded sample that depends on neither the tiles nor how a mosaic is cut into files."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzyseg.errors import NoValidPixel
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.mosaic.ahead import start_fetching
from fuzzyseg.io.readers.arrays import ArrayMosaic
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.preprocess.sample import Place, Sample

WHOLE_PIXELS = 512**2
"""An image up to this size is its own sample."""
PATCHES = 400
"""On a 20 × 20 grid, a compact class of 1% of the area covers at least one whole cell."""
PATCH_SIDE, CUBE_SIDE = 16, 8
MOST_PIXELS = 4_000_000
"""A limit on the sample, margins included. Wide margins therefore mean fewer patches."""
MOST_VALUES = 1 << 25
"""A limit on pixels times bands, for stacks of dates. Fitting holds the sample about four times."""
FILE_BLOCK = 256
"""Patches avoid multiples of this, where they would cost two blocks of a file to read."""
SPARSE = 1 / 8
"""When fewer patches than this find data, it is quicker to look at every pixel."""


@dataclass(frozen=True)
class _Patches:
    """Equal boxes of one mosaic. Corners are (patch, 3), of the patches without margins.

    Their validity has a first axis too: one entry for each band if there are gaps, else one.
    """

    mosaic: Mosaic
    side: np.ndarray
    margin: np.ndarray

    @property
    def inside(self) -> Box:
        return Box.between(self.margin, self.margin + self.side)

    def read_row(self, corners: np.ndarray) -> tuple[np.ndarray, ...]:
        """Corners, (band, patch, z, y, x) values and validity of the patches that hold data."""
        width = self.side[2] + 2 * self.margin[2]
        # Skipping a short gap saves less than another call costs.
        gaps = np.flatnonzero(np.diff(corners[:, 2]) > FILE_BLOCK + width)
        return _join([self._read_strip(strip) for strip in np.split(corners, gaps + 1)])

    def _read_strip(self, corners: np.ndarray) -> tuple[np.ndarray, ...]:
        start, stop = corners[0] - self.margin, corners[-1] + self.side + self.margin
        strip = Box.between(start, stop)
        box = strip.overlap(self.mosaic.grid.box) or strip
        block = self.mosaic.read(box)
        values, valid = block.values, _validity(block)
        if box != strip:
            values = np.zeros((len(values), *strip.shape), values.dtype)
            valid = np.zeros((len(valid), *strip.shape), bool)
            values[:, *box.within(strip)] = block.values
            valid[:, *box.within(strip)] = _validity(block)
        columns = corners[:, 2:] - corners[0, 2] + np.arange(self.side[2] + 2 * self.margin[2])
        values, valid = (np.moveaxis(part.take(columns, -1), -2, -4) for part in (values, valid))
        return self._holding_data(corners, values, valid)

    def _pick(self, array: ArrayMosaic, corners: np.ndarray) -> tuple[np.ndarray, ...]:
        wanted = self.coordinates(corners)
        z, y, x = (
            np.clip(at, 0, size - 1) for at, size in zip(wanted, array.grid.shape, strict=True)
        )
        inside = (z == wanted[0]) & (y == wanted[1]) & (x == wanted[2])
        block = array.read_at(z, y, x)
        values, valid = (p.reshape(-1, *inside.shape) for p in (block.values, _validity(block)))
        return self._holding_data(corners, values, valid & inside)

    def coordinates(self, corners: np.ndarray) -> list[np.ndarray]:
        """z, y and x, which broadcast to (patch, z, y, x). Margins may lie outside the mosaic."""
        starts = (corners - self.margin).T.reshape(3, -1, 1, 1, 1)
        offsets = np.ix_(*map(np.arange, self.side + 2 * self.margin))
        return [start + along for start, along in zip(starts, offsets, strict=True)]

    def _holding_data(
        self, corners: np.ndarray, values: np.ndarray, valid: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        found = valid[..., *self.inside].any(axis=(0, 2, 3, 4))
        if found.all():
            return corners, values, valid
        return corners[found], values[:, found], valid[:, found]

    def gather(self, corners: np.ndarray, executor: Executor) -> tuple[np.ndarray, ...]:
        """The patches that hold data, a row of them to a task."""
        is_covered = np.zeros(len(corners), bool)
        for box in self.mosaic.footprints:
            is_covered |= ((corners < box.stop) & (corners + self.side > box.start)).all(axis=1)
        corners = corners[is_covered]
        if not len(corners):
            shape = (len(self.mosaic.band_names), 0, *self.side + 2 * self.margin)
            return corners, np.empty(shape, self.mosaic.dtype), np.empty((1, *shape[1:]), bool)
        if isinstance(self.mosaic, ArrayMosaic):
            return self._pick(self.mosaic, corners)
        if executor.scheduler is None:
            start_fetching(self.mosaic, map(self._padded, corners))
        rows = np.split(corners, np.flatnonzero(np.diff(corners[:, :2], axis=0).any(axis=1)) + 1)
        return _join(list(executor.map(self.read_row, rows, "Sampling")))

    def _padded(self, corner: np.ndarray) -> Box:
        patch = Box.between(corner, corner + self.side)
        return patch.padded(tuple(self.margin.tolist()), self.mosaic.grid.shape)

    def on_grid(self, count: float, rng: np.random.Generator) -> np.ndarray:
        """One corner in each cell of a grid. A row shares its y, to spare striped files."""
        shape = np.array(self.mosaic.grid.shape)
        cells = np.ones(3, int)
        for done, axis in enumerate(np.argsort(shape / self.side)):
            rest = np.sort(shape / self.side)[done:]
            even = rest[0] * (count / cells.prod() / rest.prod()) ** (1 / len(rest))
            cells[axis] = np.clip(round(even), 1, max(shape[axis] // self.side[axis], 1))
        corners = np.empty((*cells, 3), int)
        for axis, side, margin in zip(range(3), self.side, self.margin, strict=True):
            edges = np.linspace(0, shape[axis], cells[axis] + 1).astype(int)
            at = rng.integers(
                edges[:-1], np.maximum(edges[1:] - side, edges[:-1]) + 1, cells[: axis + 1]
            )
            overhang = (at + side + margin) % FILE_BLOCK
            moved = np.where(overhang < side + 2 * margin, at - overhang, at)
            at = np.where(moved >= edges[:-1], moved, at)
            corners[..., axis] = at.reshape(at.shape + (1,) * (2 - axis))
        return corners.reshape(-1, 3)

    def by_scanning(
        self, count: int, seed: int, known: np.ndarray, executor: Executor
    ) -> np.ndarray:
        """Corners drawn evenly from all the cells that hold a valid value not among `known`."""
        grid = self.mosaic.grid
        pixels = 2**22 / len(self.mosaic.band_names)
        cells = max(int((pixels / self.side.prod()) ** (1 / (3 if grid.is_volume else 2))), 1)
        blocks = Tiles(grid.shape, tuple((self.side * cells).tolist()), self.mosaic.footprints)
        keyed = np.empty((0, 4))
        for more in executor.map(
            partial(self._candidates, seed, known), blocks.filled, "Looking for data"
        ):
            keyed = np.concatenate([keyed, more])
            keyed = keyed[np.argsort(keyed[:, 0])[:count]]
        return np.unique(keyed[:, 1:].astype(int), axis=0)

    def _candidates(self, seed: int, known: np.ndarray, box: Box) -> np.ndarray:
        """Rows of a random sort key and a corner, for reservoir sampling."""
        block = self.mosaic.read(box)
        wanted = block.has_data
        for value in known:
            wanted = wanted & (block.values != value.reshape(-1, 1, 1, 1)).any(axis=0)
        if not wanted.any():
            return np.empty((0, 4))
        for axis in (2, 1, 0):
            starts = np.arange(0, wanted.shape[axis], self.side[axis])
            wanted = np.logical_or.reduceat(wanted, starts, axis=axis)
        corners = np.argwhere(wanted) * self.side + box.start
        numbers = np.random.default_rng([seed, *box.start]).random(len(corners))
        return np.column_stack([numbers, corners])[np.argsort(numbers)[:PATCHES]]


def draw_sample(
    mosaics: Sequence[Mosaic],
    seed: int,
    margin: Triple,
    executor: Executor,
    distinct: int = 1,
    patches: int = PATCHES,
) -> Sample:
    """Patches from all over the mosaics' valid data, which they share equally.

    Every pixel is looked at before concluding that none is valid, or that there are fewer
    than `distinct` values.
    """
    grid = mosaics[0].grid
    bands = len(mosaics[0].band_names)
    if len(mosaics) == 1 and _is_own_sample(grid, bands):
        block = mosaics[0].read(grid.box)
        if not block.has_data.any():
            raise _nothing_valid(mosaics)
        return Sample.whole(block, grid)

    side, frame, count = _layout(grid, bands, margin, patches, len(mosaics))
    count = max(int(count / len(mosaics)), 4)
    rng = np.random.default_rng(seed)
    sources = [_Patches(mosaic, side, frame) for mosaic in mosaics]
    parts = [_draw_patches(source, count, rng, executor) for source in sources]
    if not any(len(corners) for corners, _, _ in parts):
        raise _nothing_valid(mosaics)
    sample = _as_sample(sources, parts)

    known = distinct_values(sample, distinct)
    if len(known) < distinct:
        for source in sources:
            parts.append(source.gather(source.by_scanning(count, seed, known, executor), executor))
        sample = _as_sample(sources, parts)
    return sample


def sample_size(grid: Grid, bands: int, margin: Triple, mosaics: int = 1) -> int:
    """The pixels that `draw_sample` will hold, margins included."""
    if mosaics == 1 and _is_own_sample(grid, bands):
        return grid.size
    side, frame, count = _layout(grid, bands, margin, PATCHES, mosaics)
    return int(max(count, 4 * mosaics) * (side + 2 * frame).prod())


def _is_own_sample(grid: Grid, bands: int) -> bool:
    return grid.size <= min(WHOLE_PIXELS, MOST_VALUES / bands)


def _layout(
    grid: Grid, bands: int, margin: Triple, patches: int, mosaics: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """A patch's sides, its margins, and how many there are in all."""
    side = np.minimum(CUBE_SIDE if grid.is_volume else PATCH_SIDE, grid.shape)
    frame = np.where(side < grid.shape, margin, 0) if mosaics == 1 else np.array(margin)
    count = min(
        patches * PATCH_SIDE**2 / side.prod() * (2 if grid.is_volume else 1),
        min(MOST_PIXELS, MOST_VALUES / bands) / (side + 2 * frame).prod(),
    )
    return side, frame, count


def distinct_values(sample: Sample, enough: int) -> np.ndarray:
    """Up to `enough` different pixel values, as rows."""
    bands = sample.block.values.reshape(len(sample.block.values), -1)
    pixels = np.flatnonzero(sample.core & sample.block.has_data)
    if sample.block.present is not None:
        bands = np.where(sample.block.present.reshape(bands.shape), bands, 0)
    for stride in (len(pixels) // (8 * enough) + 1, 1):
        left, found = bands[:, pixels[::stride]], list[np.ndarray]()
        while left.size and len(found) < enough:
            found.append(left[:, 0])
            left = left[:, (left != left[:, :1]).any(axis=0)]
        if len(found) == enough:
            break
    return np.array(found)


def _draw_patches(
    source: _Patches, count: int, rng: np.random.Generator, executor: Executor
) -> tuple[np.ndarray, ...]:
    """About `count` patches that hold data, however little of the mosaic does."""
    corners = source.on_grid(count, rng)
    patches = source.gather(corners, executor)
    share = len(patches[0]) / len(corners)
    if share < SPARSE:
        corners = source.by_scanning(count, int(rng.integers(2**32)), np.empty(0), executor)
    elif share < 0.6:
        corners = source.on_grid(count / share, rng)
    else:
        return patches
    return source.gather(corners, executor)


def _join(parts: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    if len(parts) == 1:
        return parts[0]
    corners, values, valid = zip(*parts, strict=True)
    layers = max(map(len, valid))
    valid = tuple(np.broadcast_to(part, (layers, *part.shape[1:])) for part in valid)
    return np.concatenate(corners), np.concatenate(values, axis=1), np.concatenate(valid, axis=1)


def _validity(block: Block) -> np.ndarray:
    return block.valid[np.newaxis] if block.present is None else block.present


def _as_sample(sources: Sequence[_Patches], parts: Sequence[tuple[np.ndarray, ...]]) -> Sample:
    """The patches side by side, in rows long enough for the kernels to run at full speed.

    The parts come from the sources in turn.
    """
    source, (corners, values, valid) = sources[0], _join(parts)
    owners = np.repeat(np.arange(len(parts)) % len(sources), [len(part[0]) for part in parts])
    depth, height, width = valid.shape[2:]
    rows = math.ceil(len(corners) * width / 512)
    columns = math.ceil(len(corners) / rows)

    def sheet(patches: np.ndarray) -> np.ndarray:
        lead, (full, rest) = patches.shape[:-4], divmod(len(corners), columns)
        laid = np.zeros((*lead, depth, rows, height, columns, width), patches.dtype)
        places = np.moveaxis(laid, (-4, -2), (-5, -4))
        places[..., :full, :, :, :, :] = patches[..., : full * columns, :, :, :].reshape(
            *lead, full, columns, *patches.shape[-3:]
        )
        places[..., full : full + 1, :rest, :, :, :] = patches[..., None, full * columns :, :, :, :]
        return laid.reshape(*lead, depth, rows * height, -1)

    core = np.zeros_like(valid[0])
    core[:, *source.inside] = True
    shapes = np.array([each.mosaic.grid.shape for each in sources])[owners].T.reshape(
        3, -1, 1, 1, 1
    )
    z, y, x = (
        sheet(np.clip(at, 0, size - 1).astype(np.int32))
        for at, size in zip(source.coordinates(corners), shapes, strict=True)
    )
    block = Block.of_bands(sheet(values), sheet(valid))
    owner = sheet(owners.astype(np.int32).reshape(-1, 1, 1, 1))
    given = tuple((sources[at].mosaic, owner == at) for at in np.unique(owners).tolist())
    return Sample(block, Place(given[0][0].grid, (z, y, x)), sheet(core), given)


def _nothing_valid(mosaics: Sequence[Mosaic]) -> NoValidPixel:
    name = mosaics[0].name if len(mosaics) == 1 else "The dataset"
    return NoValidPixel(
        f"{name} has no valid pixels: all is nodata, cloud or outside the mask. Check its nodata "
        "value, the mask and --bands."
    )
