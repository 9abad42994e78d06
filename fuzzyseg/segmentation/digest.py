"""What labelling notes down on its way, so that nothing has to read the input again."""

import io
from dataclasses import dataclass

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.core.grid import Grid
from fuzzyseg.core.moments import class_moments, combine_moments
from fuzzyseg.core.mosaic import Mosaic
from fuzzyseg.kernels import kernels_for
from fuzzyseg.segmentation.labelling import LabelledTile, Labeller

OVERVIEW_SIDE = 1024


def overview_strides(grid: Grid) -> tuple[int, int, int]:
    """An overview holds the pixels at multiples of these. A volume's is only a token."""
    stride = -(-max(grid.shape) // (16 if grid.is_volume else OVERVIEW_SIDE))
    return stride, stride, stride


def display_bands(mosaic: Mosaic) -> list[int]:
    """The bands to show as red, green and blue, or the one to show as grey."""
    count = len(mosaic.band_names)
    if mosaic.rgb or count < 3:
        return list(mosaic.rgb or [0])
    return (
        [0, 1, 2]
        if count == 3
        else [3 * count // 4, count // 2 - (count == 4), count // 4 - (count == 4)]
    )


@dataclass
class Digest:
    """Of a tile or of the whole mosaic. All but `moments` are (…, z, y, x) overviews."""

    moments: np.ndarray
    """See `fuzzyseg.core.moments`."""
    picture: np.ndarray
    """The display bands as float32, NaN at nodata."""
    memberships: np.ndarray
    """In 255ths."""

    @classmethod
    def blank(cls, labeller: Labeller) -> "Digest":
        mosaic, classes = labeller.mosaic, labeller.model.classes
        shape = _in_overview(mosaic.grid.box, mosaic.grid).shape
        return cls(
            np.zeros((3, classes, len(mosaic.band_names))),
            np.full((len(display_bands(mosaic)), *shape), np.nan, np.float32),
            np.zeros((classes, *shape), np.uint8),
        )

    @classmethod
    def of_tile(cls, labeller: Labeller, box: Box, tile: LabelledTile) -> "Digest":
        strides = overview_strides(labeller.mosaic.grid)
        picks = [slice(-at % n, None, n) for at, n in zip(box.start, strides, strict=True)]
        values = tile.block.values[:, *picks][display_bands(labeller.mosaic)]
        memberships = kernels_for(labeller.device).to_host(tile.memberships[:, *picks])
        return cls(
            class_moments(tile.block, tile.labels, labeller.model.classes),
            np.where(tile.block.valid[*picks], values, np.nan).astype(np.float32),
            np.rint(memberships * 255).astype(np.uint8),
        )

    def add(self, tile: "Digest", box: Box, grid: Grid) -> None:
        self.moments = combine_moments(self.moments, tile.moments)
        self.picture[:, *_in_overview(box, grid)] = tile.picture
        self.memberships[:, *_in_overview(box, grid)] = tile.memberships

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        for array in vars(self).values():
            np.save(stream, array)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Digest":
        stream = io.BytesIO(content)
        return cls(np.load(stream), np.load(stream), np.load(stream))


def _in_overview(box: Box, grid: Grid) -> Box:
    strides = overview_strides(grid)
    return Box(
        *(slice(-(-s.start // n), -(-s.stop // n)) for s, n in zip(box, strides, strict=True))
    )
