"""The à trous scheme: three taps along each axis, twice as far apart at each level.

Four levels smooth as widely as 31 taps would. Weighting the taps by likeness makes the smoothing
stop at edges (Dammertz et al. 2010).
"""

import math
from collections.abc import Sequence

import numpy as np

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.kernels.cpu.compiling import aligned_zeros, kernel
from fuzzyseg.kernels.cpu.lanes import LANES, load, splat, store
from fuzzyseg.kernels.formulas import LN_2, f32, log2


class FlatPlanes:
    """Planes of one shape, each a single line in which a neighbour lies at a fixed offset.

    Taps near the border wrap around to the next row, so results hold only further inside than
    the taps reach.
    """

    def __init__(self, shape: Triple) -> None:
        self.shape, self._size = shape, math.prod(shape)
        self._valid = self.planes(1)

    def planes(self, count: int) -> np.ndarray:
        # An odd number of vectors keeps the planes from sharing the same sets of the cache.
        return aligned_zeros(count, ((self._size // LANES + 2) | 1) * LANES)

    def shaped(self, planes: np.ndarray) -> np.ndarray:
        """A (plane, z, y, x) view."""
        return planes[:, : self._size].reshape(len(planes), *self.shape)

    def lay(self, valid: np.ndarray, box: Box) -> None:
        """Say which pixels of a box hold data. No others do."""
        self._valid[:] = 0
        self.shaped(self._valid)[0][box] = valid

    def smooth(
        self,
        planes: np.ndarray,
        dilations: Sequence[Triple],
        out: np.ndarray,
        spare: np.ndarray,
        edge: float | None = None,
    ) -> None:
        """Means of the valid pixels. A squared step of `edge` quarters a neighbour's weight."""
        strides = self.shape[1] * self.shape[2], self.shape[2], 1
        offsets = [offset for each in dilations for offset in np.multiply(each, strides) if offset]
        for left, offset in zip(range(len(offsets), 0, -1), offsets, strict=True):
            target = (out if left % 2 else spare)[: len(planes)]
            _smooth(planes, self._valid[0], self._size, offset, f32(edge or 0), target)
            planes = target

    def distance(self, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
        _distance(first, second, out)

    def directions(self, planes: np.ndarray, zeros: np.ndarray, out: np.ndarray) -> None:
        """Each pixel as a unit vector from `zeros`, after giving every plane the same level."""
        if len(out):
            _directions(planes, zeros.astype(f32), (1 / np.hypot(zeros, 1)).astype(f32), out)

    def logarithm(self, planes: np.ndarray, floor: float, out: np.ndarray) -> None:
        _logarithm(planes, f32(floor), out)


def row_starts(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """(z, y): where each row of a box starts, in a flattened array of `shape`."""
    z, y = np.ogrid[box.z, box.y]
    return (z * shape[1] + y) * shape[2] + box.x.start


@kernel
def _smooth(
    planes: np.ndarray, valid: np.ndarray, size: int, offset: int, edge: f32, out: np.ndarray
) -> None:
    for x in range(offset, size - offset, LANES):
        before, after = load(valid, (x - offset,)), load(valid, (x + offset,))
        if edge > 0:
            back = ahead = splat(edge)
            for plane in range(len(planes)):
                own = load(planes, (plane, x))
                step = load(planes, (plane, x - offset)) - own
                back += step * step
                step = load(planes, (plane, x + offset)) - own
                ahead += step * step
            back, ahead = edge / back, edge / ahead
            before, after = before * back * back, after * ahead * ahead
        else:
            before, after = before * f32(0.5), after * f32(0.5)
        share = f32(1) / (f32(1) + before + after)
        for plane in range(len(planes)):
            own = load(planes, (plane, x))
            pull = before * (load(planes, (plane, x - offset)) - own)
            pull += after * (load(planes, (plane, x + offset)) - own)
            store(out, (plane, x), own + pull * share)


@kernel
def _distance(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for x in range(0, len(out), LANES):
        total = splat(0)
        for plane in range(len(first)):
            step = load(first, (plane, x)) - load(second, (plane, x))
            total += step * step
        store(out, (x,), math.sqrt(total))


@kernel
def _directions(planes: np.ndarray, zeros: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    for x in range(0, out.shape[1], LANES):
        total = splat(1e-6)
        for plane in range(len(planes)):
            value = (load(planes, (plane, x)) - zeros[plane]) * gains[plane]
            store(out, (plane, x), value)
            total += value * value
        factor = f32(1) / math.sqrt(total)
        for plane in range(len(planes)):
            store(out, (plane, x), load(out, (plane, x)) * factor)


@kernel
def _logarithm(planes: np.ndarray, floor: f32, out: np.ndarray) -> None:
    for plane in range(len(planes)):
        for x in range(0, out.shape[1], LANES):
            store(out, (plane, x), LN_2 * log2(max(load(planes, (plane, x)), f32(0)) + floor))
