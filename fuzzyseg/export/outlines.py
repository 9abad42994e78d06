"""From the corners of regions to valid polygons.

A region's outline is kept as the mixed second difference of its mask: ±1 at each corner, ±2 where
it touches itself diagonally, and 0 along straight edges. That adds up over any way of cutting the
region, so its parts are joined by summing, and no vertex is left on a seam.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from fuzzyseg.geometry.georeference import to_map
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.jit import compiled
from fuzzyseg.postprocess.regions import Pieces


class Corners(NamedTuple):
    """Columns with an entry per corner. Pixel (y, x) has its top left corner at (y, x)."""

    region: np.ndarray
    y: np.ndarray
    x: np.ndarray
    turn: np.ndarray

    @classmethod
    def of(cls, pieces: Pieces) -> "Corners":
        """Of every piece that has a class, numbered as the pieces are."""
        runs, box = pieces.runs, pieces.box
        classified = (pieces.classes != 0)[pieces.joined.whole_of]
        row, left = np.divmod(runs.starts[classified], box.shape[2])
        top, left = row + box.y.start, left + box.x.start
        right = left + runs.lengths[classified]
        return cls(
            np.tile(pieces.joined.whole_of[classified], 4),
            np.concatenate([top + 1, top + 1, top, top], dtype=np.int32),
            np.concatenate([left, right, left, right], dtype=np.int32),
            np.repeat(np.array([-1, 1, 1, -1], np.int8), len(top)),
        ).summed()

    @classmethod
    def concatenate(cls, parts: Sequence["Corners"]) -> "Corners":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: np.ndarray | slice) -> "Corners":
        return Corners(*(column[which] for column in self))

    def summed(self) -> "Corners":
        """Sorted by region, y and x, with corners at one place added up and zeros dropped."""
        if not len(self.region):
            return self
        ordered = self.take(_order(self.region, self.y, self.x))
        moves = np.diff(ordered.region) | np.diff(ordered.y) | np.diff(ordered.x)
        firsts = np.flatnonzero(np.concatenate([[True], moves != 0]))
        turns = np.add.reduceat(ordered.turn, firsts, dtype=np.int8)
        return ordered.take(firsts[turns != 0])._replace(turn=turns[turns != 0])


def polygons(corners: Corners, grid: Grid) -> np.ndarray:
    """A shapely polygon for each region of summed corners, in the regions' order.

    Shells run anticlockwise, in map coordinates or, for a plain picture, in (column, row).
    """
    pinches = np.flatnonzero(corners.turn == 2)
    copies = np.abs(corners.turn)
    region, y, x, _ = corners.take(np.repeat(np.arange(len(copies)), copies))
    # Along any row or column, a region's corners pair off into its edges. At a pinch, the ring
    # must turn round each outside pixel, or it would touch itself; on one of the two diagonals,
    # that takes the two copies in the other order.
    by_column = _order(region, x, y)
    place = np.empty_like(by_column)
    place[by_column] = np.arange(len(place))
    second = np.cumsum(copies)[pinches] - 1
    place[second - 1], place[second] = place[second], place[second - 1]
    by_column[place] = np.arange(len(place))

    unmirrored = shapely.LinearRing(_on_map(grid, np.array([0, 1, 1]), np.array([0, 0, 1]))).is_ccw
    opens_region = np.diff(region, prepend=-1) != 0
    path = np.empty(len(region) * 5 // 4, np.intp)
    ring_starts = np.zeros(len(region) // 4 + 1, np.intp)
    rings = _trace(by_column[place ^ 1], opens_region == unmirrored, path, ring_starts)
    ring_starts = ring_starts[: rings + 1]
    shells = np.flatnonzero(opens_region[path[ring_starts[:-1]]])
    points = _on_map(grid, x, y)[path[: ring_starts[-1]]]
    offsets = ring_starts, np.append(shells, rings)
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets)


def _on_map(grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack(to_map(grid, (x, y)), axis=1, dtype=np.float64)


def _order(region: np.ndarray, major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    return np.lexsort((major.astype(np.int64) << 32 | minor, region))


@compiled
def _trace(
    in_column: np.ndarray, sets_off_along_row: np.ndarray, path: np.ndarray, ring_starts: np.ndarray
) -> int:
    """Walk closed rings into `path` and return their count. This uses up `in_column`.

    A corner's partner in its row is next to it in the list; `in_column` holds the other.
    """
    rings = length = 0
    for first in range(len(in_column)):
        if in_column[first] < 0:
            continue
        corner, along_row = first, sets_off_along_row[first]
        while in_column[corner] >= 0:
            path[length] = corner
            length += 1
            following = corner ^ 1 if along_row else in_column[corner]
            in_column[corner] = -1
            corner, along_row = following, not along_row
        path[length] = first
        length += 1
        rings += 1
        ring_starts[rings] = length
    return rings
