"""What was decided about one value, as a rule that gives a pixel the same answer in any box."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.fill.sentinels import Sentinels
from fuzzyseg.io.fill.shapes import SOLID_REACH, closed, dilated, grown, solid, without_tips
from fuzzyseg.mosaic import Block, Mosaic

JPEG_BLOCK = 16
"""Compression smears a border over the block that it crosses, and no further."""
JPEG_DRIFT = 2
"""What compression may add to a value that fills whole blocks."""
JPEG_PEAKS = 2
"""The radius of the peaks of ringing, which are as bright as dark ground."""
MARGIN_CELLS = 1 << 20
SCANNED_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Fill:
    number: float
    """As it is stored."""
    extent: Literal["every", "solid", "margin"]
    """Which pixels of that number are fill: all, those in solid areas, or those of the margin."""
    fringe: float = 0
    """In a lossy file, how far from the number the pixels next to the fill may have been pushed."""
    gappy: tuple[range, ...] = ()
    """The bands, or the files of a band set, whose data never has the number. Their edges may
    differ a little, so there it is a gap even where the others hold data."""
    margin: np.ndarray | None = None
    """Coarse cells that cover the margin, with their bits packed along x."""
    cell: int = 1
    ceiling: float | None = None
    """In a CT, the physical value below which everything is padding, or mixed with it."""
    is_amid_data: bool = False
    """Whether data goes higher, and so may have the number by chance."""
    is_doubtful: bool = False
    """Whether the file is blank, which only the other tiles of its mosaic can explain."""

    @property
    def reach(self) -> int:
        if self.fringe:
            return SOLID_REACH + JPEG_BLOCK + 2 * JPEG_PEAKS
        return SOLID_REACH + 1 if self.extent == "solid" or self.is_amid_data else 0

    def described(self, value: float) -> str:
        """What is left out, for a note. `value` is the number in physical units."""
        areas = {"every": "Pixels", "solid": "Solid areas", "margin": "Margins"}[self.extent]
        return f"{areas} of {value:.7g}" + (", with their JPEG fringe," if self.fringe else "")

    def may_cover(self, block: Block, sentinels: Sentinels) -> np.ndarray:
        """A superset of `covers` that needs no pixel from outside the block."""
        return np.ones_like(block.valid) if self.fringe else self.holds(block, sentinels)

    def holds(self, block: Block, sentinels: Sentinels) -> np.ndarray:
        """Where a block has the number, whether as fill or as data."""
        if self.fringe:
            return self._distances(block) <= JPEG_DRIFT
        if self.ceiling is not None:
            return block.values[0] < self.ceiling
        return sentinels.equal(block, self.number)

    def covers(self, block: Block, box: Box, sentinels: Sentinels) -> np.ndarray:
        """Where a block is fill. Only the pixels at least `reach` inside it can be trusted."""
        found = self.holds(block, sentinels)
        if self.is_amid_data and sentinels.may_be_chance(self.number):
            # A block that holds only a tip could not tell it from data.
            found = without_tips(found)
        if self.margin is not None and found.any():
            rows, columns = (np.arange(span.start, span.stop) // self.cell for span in box[1:])
            cells = np.unpackbits(self.margin[rows[0] : rows[-1] + 1], axis=1).view(bool)
            found &= cells[:, columns][rows - rows[0]]
        if self.reach and found.any():
            found = solid(found)
        if self.fringe and found.any():
            found = grown(found, self._distances(block) <= self.fringe, JPEG_BLOCK)
            found = closed(found, JPEG_PEAKS)
        return found

    def with_margin(self, mosaic: Mosaic, sentinels: Sentinels) -> "Fill":
        """Read a flat mosaic once, to find which areas of the number are joined to its edge."""
        from scipy import ndimage

        _, height, width = mosaic.grid.shape
        cell = int(np.ceil(np.sqrt(height * width / MARGIN_CELLS)))
        side = cell * max(int(np.sqrt(SCANNED_VALUES / len(mosaic.band_names))) // cell, 1)
        is_open = np.zeros((-(-height // cell), -(-width // cell)), bool)
        for box in Tiles.cubes(mosaic.grid.shape, side):
            block = mosaic.read(box)
            counts = (self.holds(block, sentinels) | ~block.has_data)[0]
            for axis in (0, 1):
                starts = np.arange(0, counts.shape[axis], cell)
                counts = np.add.reduceat(counts, starts, axis, np.int32)
            y, x = box.y.start // cell, box.x.start // cell
            is_open[y : y + len(counts), x : x + counts.shape[1]] = 3 * counts >= cell**2
        regions, _ = ndimage.label(np.pad(is_open, 1, constant_values=True), np.ones((3, 3)))
        # The cells that the border crosses, and those of a thin rim, hold mostly data.
        cells = dilated(regions == regions[0, 0], 2)[1:-1, 1:-1]
        return replace(self, extent="margin", margin=np.packbits(cells, axis=1), cell=cell)

    def _distances(self, block: Block) -> np.ndarray:
        """Averaged over the bands, because compression smears colour more than brightness."""
        return np.abs(block.values.mean(axis=0, dtype=np.float32) - self.number)
