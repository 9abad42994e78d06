"""What a pixel looks like at several scales, for learning from examples."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from fuzzyseg.geometry.box import Box, Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.kernels.coefficients import Scale
from fuzzyseg.kernels.cpu.pixelwise import scale
from fuzzyseg.mosaic import Block
from fuzzyseg.params.clustering import NormalizeParams
from fuzzyseg.preprocess.atrous import FlatPlanes, row_starts
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.scaling import Scaling, with_fixed_signs
from fuzzyseg.preprocess.step import Matrix, ModelPart

MOST_PLANES = 12
"""More bands are averaged in runs, and only this many noise-whitened components are kept."""
FARTHEST = 50.0
"""Standard deviations at which a band is clipped."""
EDGE_QUANTILE = 0.75
"""Steps between neighbours that are larger than this share of the sample's count as edges."""
WIDE_RANGE, SKEW = 15, 4
"""A band is compressed if its 99th percentile is this many times its 5th, and lies this many
times as far from the median."""
MEASURED_PIXELS = 20_000
FLAT_PIECE, VOLUME_PIECE = 288, 64
"""Blocks are described in pieces of at most this side, so that the planes stay in cache."""


class Group(NamedTuple):
    """Descriptors of one kind."""

    size: int
    width: float
    """From −1 for the pixel alone to about 1 for its widest surroundings."""
    weight: float = 1.0


class Piece(NamedTuple):
    box: Box
    planes: np.ndarray
    """(descriptor, pixel), of the box and what surrounds it."""
    starts: np.ndarray
    """(z, y): where each row of the box starts in the planes."""


class Descriptors(ModelPart):
    """A pixel's bands, their ratios, its components at three scales, and its texture.

    None of them depends on where the pixel lies, so they carry over to another scene.
    """

    floors: tuple[PositiveFloat, ...] = ()
    """If there are any, each band first becomes `ln(1 + value / floor)`."""
    offsets: tuple[float, ...]
    factors: tuple[float, ...]
    """With `offsets`, they standardise the bands."""
    components: Matrix
    """Minimum noise fractions (Green et al. 1988): rows whose noise has a variance of 1."""
    edge: float = Field(gt=0)
    """The squared step in the components that smoothing takes for an edge."""
    levels: int = Field(ge=2, le=6)
    """The levels of smoothing. Each reaches twice as far as the last."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if {len(row) for row in (self.floors or self.factors, self.factors, *self.components)} != {
            len(self.offsets)
        }:
            raise ValueError("floors, factors and components should have a number for each band")
        return self

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        grid, block = sample.place.grid, sample.block
        counted = np.flatnonzero(sample.counted)
        counted = counted[:: len(counted) // MEASURED_PIXELS + 1]
        bands, valid = block.values.reshape(len(block.values), -1), block.valid.ravel()
        floors = _floors(bands[:, counted])
        standard = Scaling.from_pixels(_compressed(bands[:, counted], floors), _STANDARDISE)

        def at(indices: np.ndarray) -> np.ndarray:
            values = _compressed(bands[:, indices], floors)
            return standard.forward(values.T).clip(-FARTHEST, FARTHEST)

        # The noise is taken from differences between neighbours, down and along.
        width = block.valid.shape[2]
        first, second = np.tile(counted, 2), np.concatenate([counted + 1, counted + width])
        paired = (second < valid.size) & valid.take(second, mode="clip")
        pixels = at(counted)
        steps = at(second[paired]) - at(first[paired]) if paired.any() else pixels
        components = _noise_fractions(pixels, steps)
        squares = ((steps @ components.T) ** 2).sum(axis=1)
        return cls(
            floors=floors,
            offsets=standard.offsets,
            factors=standard.factors,
            components=components.tolist(),
            edge=max(float(np.quantile(squares, EDGE_QUANTILE)), 1e-3),
            levels=levels_for(grid),
        )

    @property
    def groups(self) -> list[Group]:
        """In the order of the planes."""
        bands, components = min(len(self.offsets), MOST_PLANES), len(self.components)
        return [
            Group(bands, -1.0),
            Group(components, -1.0),
            Group(bands * (bands > 1), -1.0),
            Group(components, 0.1),
            Group(components, 0.7),
            Group(self.levels, 0.4, weight=0.5),
        ]

    @property
    def count(self) -> int:
        return sum(group.size for group in self.groups)

    def reach(self, grid: Grid) -> Triple:
        return reach_of(self.levels, grid)

    def weights(self, deviations: np.ndarray) -> np.ndarray:
        """Factors that make each group count alike, from the descriptors' standard deviations."""
        parts = np.split(deviations.astype(float) + 1e-6, self._ends[:-1])
        # Within a group, a descriptor that varies little keeps some of its smallness.
        return np.concatenate(
            [
                group.weight * part**-0.7 / np.linalg.norm(part**0.3)
                for group, part in zip(self.groups, parts, strict=True)
            ]
        )

    def looks(self, described: np.ndarray) -> np.ndarray:
        """The columns of (pixel, descriptor) values that say how the ground looks, without noise.

        They are the components, smoothed within edges.
        """
        return described[:, self._ends[2] : self._ends[3]]

    @property
    def _ends(self) -> np.ndarray:
        return np.cumsum([group.size for group in self.groups])

    def at(self, block: Block, grid: Grid, wanted: np.ndarray) -> np.ndarray:
        """(pixel, descriptor) for the (3, pixel) places in a block."""
        found = np.zeros((wanted.shape[1], self.count), np.float32)
        for box, planes, starts in self.pieces(block, grid, Box.around(wanted)):
            z, y, x = wanted - np.array(box.start)[:, None]
            inside = box.holds(wanted)
            found[inside] = planes[:, starts[z[inside], y[inside]] + x[inside]].T
        return found

    def pieces(self, block: Block, grid: Grid, part: Box) -> Iterator[Piece]:
        """The pieces of a block's `part` that hold data. Each overwrites the last one's planes."""
        reach, shape = self.reach(grid), block.valid.shape
        side = VOLUME_PIECE if grid.is_volume else FLAT_PIECE
        # Equal pieces, since a sliver would take as long as a whole one.
        z, y, x = (math.ceil(size / math.ceil(size / side)) for size in part.shape)
        tiles = Tiles(part.shape, (z, y, x))
        canvas = FlatPlanes(add_reaches(tiles.tile, reach, reach))
        # After the descriptors come two sets of components to work in.
        planes = canvas.planes(self.count + 2 * max(len(self.components), self.levels))
        how = self._projection(np.dtype(np.float32) if self.floors else block.values.dtype)
        for tile in tiles:
            box = Box.between(np.add(tile.start, part.start), np.add(tile.stop, part.start))
            if not block.valid[box].any():
                continue
            padded = box.padded(reach, (shape[0], shape[1], shape[2]))
            frame = Box.between(np.subtract(box.start, reach), np.add(box.stop, reach))
            canvas.lay(block.valid[padded], padded.within(frame))
            values = _compressed(block.values[:, *padded], self.floors)
            projected = scale(values, block.valid[padded], how)
            canvas.shaped(planes)[: len(projected), *padded.within(frame)] = projected
            self._derive(planes, canvas, grid)
            yield Piece(box, planes[: self.count], row_starts(box.within(frame), canvas.shape))

    def _projection(self, dtype: np.dtype) -> Scale:
        rows = np.concatenate([self._band_runs(), self.components])
        limits = -FARTHEST, FARTHEST
        return Scale.of(dtype, self.offsets, self.factors, limits, tuple(map(tuple, rows)))

    def _band_runs(self) -> np.ndarray:
        """Rows that average runs of neighbouring bands."""
        count = len(self.offsets)
        runs = min(count, MOST_PLANES)
        members = np.arange(count) * runs // count == np.arange(runs)[:, None]
        return members / members.sum(axis=1, keepdims=True)

    def _derive(self, planes: np.ndarray, canvas: FlatPlanes, grid: Grid) -> None:
        """Fill in the other groups from the bands and the components."""
        bands, components, ratios, within_edges, wide, texture, spare = np.split(planes, self._ends)
        first, second = np.split(spare, 2)
        # Dividing by the brightness leaves what sun and shade have in common.
        zeros = -self._band_runs() @ np.multiply(self.offsets, self.factors)
        canvas.directions(bands, zeros, ratios)

        dilations = [grid.reach(2**level) for level in range(self.levels)]
        canvas.smooth(components, dilations[:-1], within_edges, first, self.edge)
        finer = components
        for level, dilation in enumerate(dilations):
            coarser = (wide, second[: len(wide)])[(self.levels - 1 - level) % 2]
            canvas.smooth(finer, [dilation], coarser, first)
            if level < self.levels - 1:
                canvas.distance(finer, coarser, texture[level])
            if level == 0:
                canvas.distance(finer[:1], coarser[:1], texture[-1])
            finer = coarser
        canvas.smooth(texture, dilations[:-1], second, first)
        canvas.logarithm(second[: len(texture)], 0.05, texture)


_STANDARDISE = NormalizeParams(method="zscore", per_band=True, components=0)


def levels_for(grid: Grid) -> int:
    """A volume's window holds many more voxels, so it need not reach as far."""
    return 3 if grid.is_volume else 4


def reach_of(levels: int, grid: Grid) -> Triple:
    *finer, widest = (grid.reach(2**level) for level in range(levels))
    # Texture is measured at the finer levels, and then smoothed by them again.
    z, y, x = map(max, add_reaches(*finer, widest), add_reaches(*finer, *finer))
    return z, y, x


def _floors(pixels: np.ndarray) -> tuple[float, ...]:
    """Each band's dark end, if most bands span orders of magnitude, as radar's power does.

    On a linear scale, all but the brightest classes of such a scene would look alike.
    """
    low, middle, high = np.quantile(pixels.astype(float), (0.05, 0.5, 0.99), axis=1)
    is_skewed = (high > WIDE_RANGE * low) & (high - middle > SKEW * (middle - low))
    return tuple(low.tolist()) if low.min() > 0 and is_skewed.mean() > 0.5 else ()


def _compressed(bands: np.ndarray, floors: tuple[float, ...]) -> np.ndarray:
    if not floors:
        return bands
    with np.errstate(all="ignore"):  # Nodata may hold anything.
        return np.log1p((bands.T / np.array(floors)).T.clip(0).astype(np.float32, order="C"))


def _noise_fractions(pixels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The directions with the most signal for their noise, best first."""
    signal = np.atleast_2d(np.cov(pixels.T, bias=True))
    noise = steps.T @ steps / (2 * len(steps))
    noise += np.eye(len(noise)) * (1e-3 * np.trace(noise) / len(noise) + 1e-8)
    whitener = np.linalg.inv(np.linalg.cholesky(noise))
    rows = np.linalg.eigh(whitener @ signal @ whitener.T)[1].T[::-1][:MOST_PLANES] @ whitener
    return with_fixed_signs(rows)
