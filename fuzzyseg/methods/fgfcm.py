"""Fast generalised fuzzy c-means (Cai, Chen and Zhang 2007)."""

import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.kernels.cpu.compiling import RUN, aligned_zeros, kernel
from fuzzyseg.kernels.formulas import LOG2_E, TINY, exp2, f32
from fuzzyseg.methods.base import Field, Method
from fuzzyseg.methods.neighbours import Flattened
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.sample import Place

SPACE_SCALE = 3.0
VALUE_SCALE = f32(5.0)


class FgFcm(Method):
    """Fuzzy c-means on a mean of the neighbours, weighted by nearness and likeness."""

    @property
    def filter_reach(self) -> Triple:
        return self.window_reach

    def prepare(self, block: Block, place: Place) -> Field:
        flat = Flattened(block.valid.shape, self.window_reach)
        others = flat.offsets != 0
        lengths = np.where(self.window_reach, self.grid.steps, 0)
        chebyshev = np.abs(flat.steps[others] * lengths).max(axis=1)
        values = flat.line(block.values, 0)
        means = np.zeros_like(values)
        _weigh_neighbours(
            values,
            flat.line(block.valid[None], 0)[0],
            flat.offsets[others],
            np.exp(-chebyshev / SPACE_SCALE).astype(f32),
            means,
            aligned_zeros(len(chebyshev) + 3, RUN + 16),
        )
        return Field(flat.block(means), block.valid)


@kernel
def _weigh_neighbours(
    values: np.ndarray,
    live: np.ndarray,
    offsets: np.ndarray,
    nearness: np.ndarray,
    out: np.ndarray,
    work: np.ndarray,
) -> None:
    count, spread, total = work[-1], work[-2], work[-3]
    for at in range(offsets[-1], len(live) - offsets[-1], RUN):
        size = min(RUN, len(live) - offsets[-1] - at)
        for x in range(size):
            count[x] = spread[x] = total[x] = 0
        for j in range(len(offsets)):
            gap, there = work[j], live[at + offsets[j] :]
            for band in range(len(values)):
                own, other = values[band, at:], values[band, at + offsets[j] :]
                for x in range(size):
                    step = own[x] - other[x]
                    gap[x] = (gap[x] if band else f32(0)) + there[x] * step * step
            for x in range(size):
                count[x] += there[x]
                spread[x] += gap[x]
        for j in range(len(offsets)):
            weight, there, near = work[j], live[at + offsets[j] :], nearness[j]
            for x in range(size):
                unlike = weight[x] * count[x] / (VALUE_SCALE * max(spread[x], TINY))
                weight[x] = there[x] * near * exp2(-LOG2_E * unlike)
                total[x] += weight[x]
        for band in range(len(values)):
            own, mean = values[band, at:], out[band, at:]
            for j in range(len(offsets)):
                weight, other = work[j], values[band, at + offsets[j] :]
                for x in range(size):
                    mean[x] += weight[x] * (other[x] - own[x])
            for x in range(size):
                mean[x] = own[x] + mean[x] / max(total[x], TINY)
