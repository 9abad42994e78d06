"""A cheap look at a file: all of a small one, and fixed windows of a large one.

Which pixels are seen depends on the file alone, so that every worker decides alike.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.mosaic.ahead import start_fetching
from fuzzyseg.io.remote import map_for
from fuzzyseg.mosaic import Block, Mosaic, join_blocks

WHOLE_PIXELS = 512**2
WHOLE_VALUES = 1 << 23
SIDE = 48
"""Low enough that the chunk cache keeps what a window decodes, for the tiles to use."""
SPACING = 128
MOST_PER_SIDE = 9
MOST_PLANES = 5
MOST_BORDERS = 24


@dataclass(frozen=True)
class Windows:
    boxes: list[Box]
    block: Block
    """The windows, one after another along z."""
    frame: np.ndarray
    """The pixels on the edge of the file."""
    outer: np.ndarray
    """The pixels that, if they are fill, are taken to be joined to that edge."""

    @classmethod
    def read(cls, mosaic: Mosaic, boxes: Sequence[Box]) -> "Windows":
        start_fetching(mosaic, boxes)
        block = join_blocks([mosaic.read(box) for box in boxes], axis=1)
        _, height, width = mosaic.grid.shape
        frame = np.zeros(block.valid.shape, bool)
        for own, box in zip(frame, boxes, strict=True):
            own[0] |= box.y.start == 0
            own[-1] |= box.y.stop == height
            own[:, 0] |= box.x.start == 0
            own[:, -1] |= box.x.stop == width
        return cls(list(boxes), block, frame, frame)

    @property
    def corners(self) -> np.ndarray:
        """The pixels at the corners of the file."""
        found, frame = np.zeros_like(self.frame), self.frame
        for y, x in itertools.product((0, -1), repeat=2):
            found[:, y, x] = frame[:, y].all(axis=-1) & frame[:, :, x].all(axis=-1)
        return found

    def with_borders(self, mosaic: Mosaic, is_fill: Callable[[Block], np.ndarray]) -> "Windows":
        """Add windows on the border of the fill, found by bisection between those either side."""
        shares = is_fill(self.block).mean(axis=(1, 2))
        full, free = np.flatnonzero(shares > 0.9), np.flatnonzero(shares < 0.1)
        if not (len(full) and len(free)):
            return self
        starts = np.array([box.start for box in self.boxes])
        ends, outer = [], []
        for at in full[:: -(-len(full) // MOST_BORDERS)]:
            gaps = np.abs(starts[free] - starts[at])
            if (level := gaps[:, 0] == 0).any():
                nearest = free[level][gaps[level].sum(axis=1).argmin()]
                ends.append((self.boxes[at], self.boxes[nearest]))
                outer.append(self.frame[at].any())
        if not ends:
            return self
        each = map_for(mosaic.sources)
        found = list(each(lambda pair: _bisected(mosaic, pair[0], pair[1], is_fill), ends))
        more = Windows.read(mosaic, found)
        return Windows(
            self.boxes + found,
            join_blocks([self.block, more.block], axis=1),
            np.concatenate([self.frame, more.frame]),
            np.concatenate([self.outer, more.frame | np.reshape(outer, (-1, 1, 1))]),
        )


def spread_over(mosaic: Mosaic) -> list[Box]:
    """A lattice of windows that reaches every edge, or whole planes if they are small."""
    _, height, width = mosaic.grid.shape
    if height * width <= min(WHOLE_PIXELS, WHOLE_VALUES / len(mosaic.band_names)):
        return [Box(z, slice(0, height), slice(0, width)) for z in _planes(mosaic)]
    counts = np.clip([height // SPACING, width // SPACING], 2, MOST_PER_SIDE)
    return _lattice(mosaic, *counts.tolist())


def on_the_rim(mosaic: Mosaic) -> list[Box]:
    """The corners and the middle of each side, unless one read of it all is quicker."""
    _, height, width = mosaic.grid.shape
    if len(whole := spread_over(mosaic)) == 1:
        return whole
    return [
        box
        for box in _lattice(mosaic, 3, 3)
        if 0 in (box.y.start, box.x.start) or box.y.stop == height or box.x.stop == width
    ]


def _planes(mosaic: Mosaic) -> list[slice]:
    depths = np.linspace(0, mosaic.grid.shape[0] - 1, MOST_PLANES, dtype=int)
    return [slice(z, z + 1) for z in np.unique(depths).tolist()]


def _lattice(mosaic: Mosaic, rows: int, columns: int) -> list[Box]:
    def spans(size: int, count: int) -> list[slice]:
        side = min(SIDE, size)
        starts = np.unique(np.linspace(0, size - side, count, dtype=int))
        return [slice(start, start + side) for start in starts.tolist()]

    _, height, width = mosaic.grid.shape
    axes = _planes(mosaic), spans(height, rows), spans(width, columns)
    return [Box(*place) for place in itertools.product(*axes)]


def _bisected(mosaic: Mosaic, full: Box, free: Box, is_fill: Callable[[Block], np.ndarray]) -> Box:
    while True:
        middle = Box(
            *(
                slice((one.start + other.start) // 2, (one.stop + other.stop) // 2)
                for one, other in zip(full, free, strict=True)
            )
        )
        share = is_fill(mosaic.read(middle)).mean()
        if 0.25 < share < 0.75 or middle in (full, free):
            return middle
        full, free = (middle, free) if share >= 0.75 else (full, middle)
