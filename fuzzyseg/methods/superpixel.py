"""Fuzzy c-means on SLIC superpixels (Achanta et al. 2012)."""

import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.jit import compiled
from fuzzyseg.methods.base import Field, Method
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.windows import window_mean

ROUNDS = 4
COMPACTNESS = 0.5
"""What being one seed spacing away costs, in units of the cell's variance."""


class Superpixel(Method):
    """Each pixel takes its superpixel's mean, so clustering pixels weighs superpixels by size.

    SLIC runs inside cells anchored to the mosaic, so that no tiling can change it. It follows
    a 3×3 mean, or under heavy noise it would group pixels by their noise.
    """

    @property
    def _spacing(self) -> np.ndarray:
        return np.maximum(self.grid.reach(self.settings.superpixel_size), 1)

    @property
    def _cell(self) -> np.ndarray:
        seeds = (2, 2, 2) if self.grid.is_volume else (1, 4, 4)
        return self._spacing * seeds

    @property
    def filter_reach(self) -> Triple:
        z, y, x = (self._cell - 1 + self.grid.reach(1)).tolist()
        return z, y, x

    def prepare(self, block: Block, place: Place) -> Field:
        corner = np.array([axis.flat[0] for axis in place.coordinates])
        guide = window_mean(block, self.grid.reach(1))
        owners = np.zeros(block.valid.shape, np.int32)
        _slic(
            guide,
            block.valid,
            -(corner % self._cell),
            self._cell,
            self._spacing,
            owners,
        )
        flat = owners.ravel()
        sizes = np.maximum(np.bincount(flat), 1)
        means = [np.bincount(flat, band.ravel()) / sizes for band in block.values]
        return Field(np.take(np.array(means, np.float32), owners, axis=1), block.valid)


@compiled
def _slic(
    guide: np.ndarray,
    valid: np.ndarray,
    first: np.ndarray,
    cell: np.ndarray,
    spacing: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Number each valid pixel's superpixel from 1. The first cell's corner is at `first`."""
    bands, (depth, height, width) = len(guide), valid.shape
    rows, columns = cell[1] // spacing[1], cell[2] // spacing[2]
    seeds, area = (
        cell[0] // spacing[0] * rows * columns,
        cell[0] * cell[1] * cell[2],
    )
    points = np.empty((bands + 3, area), np.float32)
    pixels, nearest = np.empty(area, np.int64), np.empty(area, np.int32)
    numbered, flat = 1, owners.reshape(-1)
    for z0 in range(first[0], depth, cell[0]):
        for y0 in range(first[1], height, cell[1]):
            for x0 in range(first[2], width, cell[2]):
                count = 0
                for z in range(max(z0, 0), min(z0 + cell[0], depth)):
                    for y in range(max(y0, 0), min(y0 + cell[1], height)):
                        for x in range(max(x0, 0), min(x0 + cell[2], width)):
                            if not valid[z, y, x]:
                                continue
                            a, b, c = (
                                (z - z0) / spacing[0],
                                (y - y0) / spacing[1],
                                (x - x0) / spacing[2],
                            )
                            points[0, count], points[1, count], points[2, count] = a, b, c
                            for band in range(bands):
                                points[3 + band, count] = guide[band, z, y, x]
                            pixels[count] = (z * height + y) * width + x
                            nearest[count] = (int(a) * rows + int(b)) * columns + int(c)
                            count += 1
                if count:
                    _cluster_cell(points, count, seeds, nearest)
                for point in range(count):
                    flat[pixels[point]] = numbered + nearest[point]
                numbered += seeds


@compiled
def _cluster_cell(points: np.ndarray, count: int, seeds: int, nearest: np.ndarray) -> None:
    """K-means on one cell's positions (three rows) and values (the rest)."""
    variance = 1e-20
    for row in range(3, len(points)):
        variance += points[row, :count].var()
    best, cost = np.empty(count, np.float32), np.empty(count, np.float32)
    for _ in range(ROUNDS):
        sums, sizes = np.zeros((len(points), seeds)), np.zeros(seeds)
        for point in range(count):
            sizes[nearest[point]] += 1
            for row in range(len(points)):
                sums[row, nearest[point]] += points[row, point]
        best[:] = np.inf
        for seed in range(seeds):
            if sizes[seed] == 0:
                continue
            cost[:] = 0
            for row in range(len(points)):
                centre, along = np.float32(sums[row, seed] / sizes[seed]), points[row]
                weight = np.float32(COMPACTNESS * variance if row < 3 else 1.0)
                for point in range(count):
                    cost[point] += weight * (along[point] - centre) * (along[point] - centre)
            for point in range(count):
                nearest[point] = seed if cost[point] < best[point] else nearest[point]
                best[point] = min(best[point], cost[point])
