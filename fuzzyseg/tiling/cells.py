"""Reading in cells that are anchored to the mosaic, whatever its tiles."""

from fuzzyseg.core.box import Triple
from fuzzyseg.tiling.tiles import Tiles


def in_whole_cells(tiles: Tiles, cell: Triple) -> Tiles:
    """The tiles, grown as little as it takes to hold a whole number of cells."""
    z, y, x = (-(-side // unit) * unit for side, unit in zip(tiles.tile, cell, strict=True))
    return Tiles(tiles.shape, (z, y, x))
