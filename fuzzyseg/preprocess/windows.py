"""Sums and means over windows, dropping nodata and whatever lies outside the block.

Every pixel adds its neighbours in one fixed order, so results do not depend on the tiling.
Running sums would be quicker for wide windows, but their rounding depends on where they start.
"""

import math
from collections.abc import Sequence

import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.jit import compiled
from fuzzyseg.mosaic import Block

GAUSSIAN_EXTENT = 3.0
"""Standard deviations after which a Gaussian is cut off."""


def window_sum(
    planes: np.ndarray,
    valid: np.ndarray,
    taps_z: np.ndarray,
    taps_y: np.ndarray,
    taps_x: np.ndarray,
) -> np.ndarray:
    """Correlate (..., z, y, x) planes with one odd run of weights per axis.

    Sums are float32, unless the planes are float64.
    """
    dtype = np.float64 if planes.dtype == np.float64 else np.float32
    known = np.require(planes if valid.all() else np.where(valid, planes, 0), dtype, ["C", "W"])
    total = np.empty(known.shape, dtype)
    volumes = (-1, *known.shape[-3:])
    taps = (np.array(each, dtype) for each in (taps_z, taps_y, taps_x))
    _correlate(known.reshape(volumes), *taps, total.reshape(volumes))
    return total


def box_taps(reach: Triple) -> list[np.ndarray]:
    return [np.ones(2 * radius + 1) for radius in reach]


def gaussian_reach(sigma: float, grid: Grid) -> Triple:
    return grid.reach(math.ceil(GAUSSIAN_EXTENT * sigma))


def gaussian_taps(sigma: float, grid: Grid, reach: Triple | None = None) -> list[np.ndarray]:
    """Weights along z, y and x that peak at 1. `sigma` counts the grid's finest pixels."""
    return [
        np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma / step)) ** 2)
        if radius
        else np.ones(1)
        for radius, step in zip(reach or gaussian_reach(sigma, grid), grid.steps, strict=True)
    ]


def weighted_mean(
    planes: np.ndarray, valid: np.ndarray, taps: Sequence[np.ndarray], include_centre: bool = True
) -> np.ndarray:
    """The mean of the valid pixels under taps that peak at 1.

    A pixel without any keeps its own value.
    """
    total, weight = window_sum(planes, valid, *taps), window_sum(valid, valid, *taps)
    if not include_centre:
        total -= np.where(valid, planes, 0)
        weight -= valid
    alone = weight <= 0
    weight[alone] = 1
    total /= weight
    if not include_centre:
        np.copyto(total, planes, where=alone & valid)
    return total


def window_mean(block: Block, reach: Triple, include_centre: bool = True) -> np.ndarray:
    """(band, z, y, x) float32 means over a box window."""
    return weighted_mean(as_float32(block), block.valid, box_taps(reach), include_centre)


def gaussian_mean(block: Block, sigma: float, grid: Grid) -> np.ndarray:
    """(band, z, y, x) float32 means that read as far as `gaussian_reach`."""
    return weighted_mean(as_float32(block), block.valid, gaussian_taps(sigma, grid))


def as_float32(block: Block) -> np.ndarray:
    """A block's values. Nodata marks such as -1e308 may overflow, which is harmless."""
    with np.errstate(over="ignore"):
        return block.values.astype(np.float32, copy=False)


def filled(block: Block) -> np.ndarray:
    """A float32 copy of a block's values with 0 at nodata, which is safe to compute on."""
    return np.where(block.valid, as_float32(block), 0)


def brightness(block: Block) -> np.ndarray:
    """The (z, y, x) mean of the bands, 0 at nodata."""
    # Unlike `np.mean`, this adds in the same order whatever the block's shape.
    bands = filled(block)
    return sum(bands[1:], bands[0]) / len(bands)


@compiled
def _correlate(
    volumes: np.ndarray, taps_z: np.ndarray, taps_y: np.ndarray, taps_x: np.ndarray, out: np.ndarray
) -> None:
    """Along z, y and x in turn. The last two go a row at a time, which stays in cache."""
    count, depth, height, width = volumes.shape
    reach_z, reach_y, reach_x = len(taps_z) // 2, len(taps_y) // 2, len(taps_x) // 2
    is_flat = len(taps_z) == 1 and taps_z[0] == 1
    plane = np.empty(0 if is_flat else height * width, out.dtype)
    row = np.zeros(width + 2 * reach_x, out.dtype)
    for index in range(count):
        volume = volumes[index].reshape(-1)
        for z in range(depth):
            if not is_flat:
                first, last = max(z - reach_z, 0), min(z + reach_z + 1, depth)
                taps = taps_z[first - z + reach_z : last - z + reach_z]
                _add_shifted(volume[first * len(plane) :], len(plane), taps, plane)
            source = volume[z * height * width :] if is_flat else plane
            for y in range(height):
                first, last = max(y - reach_y, 0), min(y + reach_y + 1, height)
                taps = taps_y[first - y + reach_y : last - y + reach_y]
                _add_shifted(source[first * width :], width, taps, row[reach_x : reach_x + width])
                _add_shifted(row, 1, taps_x, out[index, z, y])


@compiled
def _add_shifted(source: np.ndarray, stride: int, taps: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the weighted sum of runs of `source` that start `stride` apart."""
    for at in range(len(out)):
        out[at] = taps[0] * source[at]
    # Three taps at a time, in the same order, store a third as often.
    index = 1
    while index + 3 <= len(taps):
        first = source[index * stride :]
        second, third = first[stride:], first[2 * stride :]
        a, b, c = taps[index], taps[index + 1], taps[index + 2]
        for at in range(len(out)):
            out[at] = out[at] + a * first[at] + b * second[at] + c * third[at]
        index += 3
    for rest in range(index, len(taps)):
        run, tap = source[rest * stride :], taps[rest]
        for at in range(len(out)):
            out[at] += tap * run[at]
