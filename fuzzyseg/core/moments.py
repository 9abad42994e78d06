"""Each class's mean and spread in each band, gathered tile by tile.

Moments are a float64 array of shape (3, classes, bands): the pixel count, the mean, and the
sum of squared deviations from it. Unlike sums of squares, they lose nothing to a large offset.
"""

import numba
import numpy as np

from fuzzyseg.core.mosaic import Block

# Neighbours mostly share a class. Taking turns among several sums spares each addition the
# wait for the one before it.
LANES = 4


def class_moments(block: Block, labels: np.ndarray, classes: int) -> np.ndarray:
    """The moments of a block under (z, y, x) labels, which must be 0 at nodata."""
    bands = len(block.values)
    values = block.values.astype(np.float32) if block.values.dtype == np.float16 else block.values
    counts, origins = np.zeros(classes + 1, np.int64), np.zeros((bands, classes + 1))
    sums = np.zeros((bands, classes + 1, LANES, 2))
    _accumulate(values, labels, counts, origins, sums)

    total, squares = sums[:, 1:].sum(axis=2).T
    count = np.broadcast_to(counts[1:, None], total.shape)
    offset = total / np.maximum(count, 1)
    return np.stack([count, origins[:, 1:].T + offset, squares - offset * total])


def combine_moments(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The moments of two sets of pixels together, by the pairwise update of Chan et al."""
    count = first[0] + second[0]
    step = second[1] - first[1]
    weight = second[0] / np.maximum(count, 1)
    squares = first[2] + second[2] + step**2 * first[0] * weight
    return np.stack([count, first[1] + step * weight, squares]) * (count > 0)


def remove_moments(whole: np.ndarray, part: np.ndarray) -> np.ndarray:
    """The moments of what is left when some of the pixels are taken away."""
    rest = combine_moments(whole, part * np.reshape([-1, 1, -1], (3, 1, 1)))
    # What a subtraction leaves of a constant class is rounding, and would vary with the tiling.
    rest[2, rest[2] < 1e-12 * whole[2]] = 0
    return rest


@numba.njit(cache=True, nogil=True)
def _accumulate(
    values: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    origins: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `counts`, `origins` (each class's first pixel) and `sums` (of offsets from it)."""
    bands, depth, height, width = values.shape
    for z in range(depth):
        for y in range(height):
            row = labels[z, y]
            for x in range(width):
                if counts[row[x]] == 0:
                    for band in range(bands):
                        origins[band, row[x]] = values[band, z, y, x]
                counts[row[x]] += 1
            for band in range(bands):
                pixels, origin, total = values[band, z, y], origins[band], sums[band]
                for x in range(width):
                    label, lane = row[x], x & (LANES - 1)
                    offset = pixels[x] - origin[label]
                    total[label, lane, 0] += offset
                    total[label, lane, 1] += offset * offset
