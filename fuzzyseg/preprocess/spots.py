"""How far a pixel stands out from a surface that may be striped and unevenly lit.

Subtracting running medians along the columns and then the rows (a median polish) removes
lighting, machining marks and dark rims, but not a spot that covers under half of either run.
"""

from typing import Literal, Self

import numpy as np

from fuzzyseg.core.box import Triple, add_reaches
from fuzzyseg.core.grid import Grid
from fuzzyseg.core.mosaic import Block
from fuzzyseg.preprocess.median import window_median
from fuzzyseg.preprocess.noise import robust_deviation
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.step import Place, Step
from fuzzyseg.preprocess.windows import brightness, gaussian_mean, gaussian_reach

_GRAIN = 1.0
_SOUND, _CERTAIN = 4.0, 12.0
"""The score's limits, in deviations of the sound surface.

Without the lower, two classes would halve the sound surface rather than find a rare spot.
Without the upper, one glaring spot would push the fainter ones into the sound class.
"""


class Spots(Step):
    step: Literal["spots"] = "spots"
    size: int
    shade: Literal["dark", "bright", "both"]
    deviation: float = 1.0
    """Of the sound surface's contrast."""

    def fitted(self, sample: Sample) -> Self:
        contrast = self._contrast(sample.block, sample.place.grid)[0, sample.counted]
        return self.model_copy(update={"deviation": robust_deviation(contrast) or 1.0})

    def reach(self, grid: Grid) -> Triple:
        return add_reaches(*self._runs(grid), gaussian_reach(_GRAIN, grid))

    def apply(self, block: Block, place: Place) -> Block:
        score = self._contrast(block, place.grid) / self.deviation
        return Block(score.clip(_SOUND, _CERTAIN), block.valid)

    def _runs(self, grid: Grid) -> list[Triple]:
        _, rows, columns = grid.reach(self.size)
        return [(0, rows, 0), (0, 0, columns)]

    def _contrast(self, block: Block, grid: Grid) -> np.ndarray:
        # On square roots, a camera's noise is about the same in light and in shadow.
        level = brightness(block)[None]
        level = np.copysign(np.sqrt(np.abs(level)), level)
        runs = self._runs(grid)
        polished = []
        # Either order can hide a spot that lies along an edge, so the stronger one counts.
        for order in (runs, runs[::-1]):
            residual = level
            for run in order:
                residual = residual - window_median(Block(residual, block.valid), run)
            smooth = gaussian_mean(Block(residual, block.valid), _GRAIN, grid)
            polished.append({"dark": -smooth, "bright": smooth, "both": abs(smooth)}[self.shade])
        return np.maximum(*polished)
