"""Morphology on the last two axes of boolean arrays.

Written with slices, because importing SciPy takes longer than judging a file.
"""

import numpy as np

RUN = 8
"""So many equal pixels in a line are no accident, even among dense salt-and-pepper noise."""
RAGGED = 3
"""The pixels that the ragged border of a solid area may stick out from its runs."""
SOLID_REACH = RUN - 1 + RAGGED


def dilated(mask: np.ndarray, steps: int = 1) -> np.ndarray:
    for _ in range(steps):
        wide = mask.copy()
        wide[..., 1:] |= mask[..., :-1]
        wide[..., :-1] |= mask[..., 1:]
        mask = wide.copy()
        mask[..., 1:, :] |= wide[..., :-1, :]
        mask[..., :-1, :] |= wide[..., 1:, :]
    return mask


def closed(mask: np.ndarray, steps: int) -> np.ndarray:
    return ~dilated(~dilated(mask, steps), steps)


def grown(seeds: np.ndarray, within: np.ndarray, steps: int) -> np.ndarray:
    for _ in range(steps):
        seeds = dilated(seeds) & within
    return seeds


def in_runs(mask: np.ndarray) -> np.ndarray:
    """The pixels that lie in a run of at least `RUN`, along a row or a column."""
    found = np.zeros_like(mask)
    for lines, marked in ((mask, found), (mask.swapaxes(-1, -2), found.swapaxes(-1, -2))):
        if (count := lines.shape[-1] - RUN + 1) > 0:
            starts = lines[..., :count].copy(order="K")
            for offset in range(1, RUN):
                starts &= lines[..., offset : offset + count]
            for offset in range(RUN if starts.any() else 0):
                marked[..., offset : offset + count] |= starts
    return found


def without_tips(mask: np.ndarray) -> np.ndarray:
    """The pixels with a neighbour in the mask along both axes. Beyond the edge, all are in it."""
    padded = np.pad(mask, [(0, 0)] * (mask.ndim - 2) + [(1, 1)] * 2, constant_values=True)
    along_x = padded[..., 1:-1, 2:] | padded[..., 1:-1, :-2]
    return mask & along_x & (padded[..., 2:, 1:-1] | padded[..., :-2, 1:-1])


def solid(mask: np.ndarray) -> np.ndarray:
    """The mask without its specks. A pixel's outcome depends on those within `SOLID_REACH`."""
    return grown(in_runs(mask), mask, RAGGED)


def in_sight(seeds: np.ndarray, within: np.ndarray) -> np.ndarray:
    """The pixels that an unbroken row or column of `within` joins to a seed on the frame."""
    seen = np.zeros_like(within)
    for axis in (-1, -2):
        for turn in (np.asarray, lambda array, axis=axis: np.flip(array, axis)):
            first = np.take(turn(seeds), [0], axis)
            seen |= turn(np.logical_and.accumulate(turn(within), axis) & first)
    return seen
