"""Methods that blend each pixel with its window: FCM_S, its two variants, and EnFCM.

With `y = (x + α·z) / (1 + α)`, a cost of `‖x − v‖² + α·‖z − v‖²` is `1 + α` times
`‖y − v‖² + α·‖x − z‖² / (1 + α)²`. So each is fuzzy c-means on `y`, plus a cost
that is the same for every class, and none needs its neighbours again while iterating.
"""

import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.methods.base import Field, Method
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.median import window_median
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.windows import window_mean

ALPHA = 3.8


class EnFcm(Method):
    """Szilágyi et al. (2003): `z` is the neighbours' mean, and no cost is shared."""

    @property
    def filter_reach(self) -> Triple:
        return self.window_reach

    @property
    def alpha(self) -> float:
        return ALPHA if self.settings.alpha is None else self.settings.alpha

    def prepare(self, block: Block, place: Place) -> Field:
        around = self.around(block)
        blend = (block.values + self.alpha * around) / (1 + self.alpha)
        return Field(blend, block.valid, shared_cost=self.shared_cost(block, around))

    def around(self, block: Block) -> np.ndarray:
        return window_mean(block, self.window_reach, include_centre=False)

    def shared_cost(self, block: Block, around: np.ndarray) -> np.ndarray | None:
        return None


class FcmS1(EnFcm):
    """Chen and Zhang (2004): `z` is the window's mean."""

    def around(self, block: Block) -> np.ndarray:
        return window_mean(block, self.window_reach)

    def shared_cost(self, block: Block, around: np.ndarray) -> np.ndarray:
        return self.alpha / (1 + self.alpha) ** 2 * _over_bands((block.values - around) ** 2)


class FcmS2(FcmS1):
    """Chen and Zhang (2004): `z` is the window's median."""

    def around(self, block: Block) -> np.ndarray:
        return window_median(block, self.window_reach)


class FcmS(FcmS1):
    """Ahmed et al. (2002): the neighbours' mean distance, which adds their variance."""

    around = EnFcm.around

    def shared_cost(self, block: Block, around: np.ndarray) -> np.ndarray:
        squares = self.around(Block(block.values**2, block.valid))
        variance = _over_bands(np.maximum(squares - around**2, 0))
        return super().shared_cost(block, around) + self.alpha / (1 + self.alpha) * variance


def _over_bands(planes: np.ndarray) -> np.ndarray:
    """Unlike `np.sum`, this adds in the same order whatever the block's shape."""
    return sum(planes[1:], planes[0])
