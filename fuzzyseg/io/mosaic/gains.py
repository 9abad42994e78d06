"""A gain and an offset for each band, which balance a mosaic's files or match two dates."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.mosaic import Block, Mosaic


class WithGains(View):
    """A file or a scene with a gain and an offset applied to each band."""

    def __init__(self, source: Mosaic, gains: np.ndarray, offsets: np.ndarray) -> None:
        super().__init__([source], source.grid)
        self.dtype = np.result_type(source.dtype, np.float32)
        self.gains, self.offsets = gains, offsets

    def read(self, box: Box) -> Block:
        return with_gains(self.parts[0].read(box), self.gains, self.offsets)


def with_gains(block: Block, gains: ArrayLike, offsets: ArrayLike) -> Block:
    dtype = np.result_type(block.values, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        values = block.values * np.array(gains, dtype).reshape(-1, 1, 1, 1)
        values += np.array(offsets, dtype).reshape(-1, 1, 1, 1)
    return replace(block, values=values)
