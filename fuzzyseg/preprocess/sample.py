"""Patches from all over a mosaic, laid out as one block so that they need no code of their own."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzyseg.core.mosaic import Block, Mosaic
from fuzzyseg.preprocess.step import Place, Step


@dataclass(frozen=True)
class Sample:
    """Equal patches, each inside a margin that keeps windows from reaching the next."""

    block: Block
    place: Place
    core: np.ndarray
    """(z, y, x) booleans: the patches without their margins."""
    source: Mosaic | None = None
    """Where the patches came from, for a step that needs more; None if this is the whole image."""

    @cached_property
    def counted(self) -> np.ndarray:
        """The pixels that statistics are taken from."""
        return self.core & self.block.valid

    def pixels(self) -> np.ndarray:
        """(band, pixel) values of the counted pixels."""
        bands = self.block.values.reshape(len(self.block.values), -1)
        return np.compress(self.counted.ravel(), bands, axis=1)

    def after(self, step: Step) -> "Sample":
        return replace(self, block=step.apply(self.block, self.place))
