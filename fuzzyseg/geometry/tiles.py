"""Tile geometry, which holds no pixels."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzyseg.geometry.box import Box, Triple


@dataclass(frozen=True)
class Tiles:
    """The boxes that cover an image, row by row. The last along each axis may be short."""

    shape: Triple
    tile: Triple
    footprints: tuple[Box, ...] = field(default=(), repr=False, compare=False)
    """Boxes outside which the image holds no data. Without any, it may hold data anywhere."""

    @classmethod
    def cubes(cls, shape: Triple, side: int) -> "Tiles":
        z, y, x = (min(side, size) for size in shape)
        return cls(shape, (z, y, x))

    @classmethod
    def for_reading(cls, shape: Triple) -> "Tiles":
        """Of a million or two pixels each, for a pass that only looks at them."""
        return cls.cubes(shape, 128 if shape[0] > 1 else 1024)

    @property
    def counts(self) -> Triple:
        z, y, x = (-(-size // side) for size, side in zip(self.shape, self.tile, strict=True))
        return z, y, x

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, index: int) -> Box:
        if not 0 <= index < len(self):
            raise IndexError(index)
        _, rows, columns = self.counts
        position = index // (rows * columns), index // columns % rows, index % columns
        return Box(
            *(
                slice(at * side, min((at + 1) * side, size))
                for at, side, size in zip(position, self.tile, self.shape, strict=True)
            )
        )

    def __iter__(self) -> Iterator[Box]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, box: object) -> bool:
        return isinstance(box, Box) and self[self.index(box)] == box

    def index(self, box: Box) -> int:
        """The number of the tile that holds a box's first pixel."""
        z, y, x = (start // side for start, side in zip(box.start, self.tile, strict=True))
        _, rows, columns = self.counts
        return (z * rows + y) * columns + x

    @property
    def filled(self) -> Collection[Box]:
        """The tiles that may hold data, row by row. A pass over them can skip the others."""
        if (are_filled := self.are_filled).all():
            return self
        return [self[index] for index in np.flatnonzero(are_filled).tolist()]

    @property
    def are_filled(self) -> np.ndarray:
        """(z, y, x) booleans, one for each tile: whether it may hold data."""
        touched = np.zeros(self.counts, bool)
        for box in self.footprints:
            spans = zip(box, self.tile, strict=True)
            touched[*(slice(s.start // side, -(-s.stop // side)) for s, side in spans)] = True
        return touched if touched.any() else ~touched


def in_whole_cells(tiles: Tiles, cell: Triple) -> Tiles:
    """The tiles, grown as little as it takes to hold a whole number of cells."""
    z, y, x = (-(-side // unit) * unit for side, unit in zip(tiles.tile, cell, strict=True))
    return replace(tiles, tile=(z, y, x))
