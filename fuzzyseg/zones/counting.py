"""The pixels and hectares of each code in each zone, in one pass over a layer's tiles.

A pixel belongs to every zone that holds its centre. Each zone's rows are filled between the
crossings of its edges, so zones may overlap, and no polygon is clipped or drawn into an image.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.area import pixel_hectares
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.jit import compiled
from fuzzyseg.store.layers import Layer
from fuzzyseg.zones.edges import Zones

WAITING_ROWS = 1_000_000
"""The tiles' counts are added up whenever this many more have arrived."""


@dataclass(frozen=True)
class ZoneCounts:
    """An entry for each zone and code that meet, sorted by both. Code 0 is nodata."""

    zones: np.ndarray
    codes: np.ndarray
    pixels: np.ndarray
    hectares: np.ndarray | None
    """None without a CRS. Those of nodata leave out the tiles that hold nothing else."""


def count_by_zone(
    zones: Zones, layer: Layer, codes: int, tiles: Tiles, grid: Grid, executor: Executor
) -> ZoneCounts:
    """`layer` holds unsigned integers under `codes`. In a volume, zones pierce every plane."""
    count = partial(_count_tile, layer, codes, grid)
    total, waiting, rows = np.empty((0, 3)), [], 0
    for found in executor.map(count, _TileEdges(zones.edges, tiles), "Summing by zone"):
        waiting.append(found)
        if (rows := rows + len(found)) > WAITING_ROWS + len(total):
            total, waiting, rows = _summed([total, *waiting]), [], 0
    keys, pixels, hectares = _summed([total, *waiting]).T
    has_area = pixel_hectares(grid, Box.whole((1, 1, 1))) is not None
    of_zone, of_code = np.divmod(keys.astype(np.int64), codes)
    return ZoneCounts(of_zone, of_code, pixels.astype(np.int64), hectares if has_area else None)


class _TileEdges:
    """Each tile with only the edges that it needs, so that no worker is sent them all.

    Tiles without data are joined along their row, and marked as such.
    """

    def __init__(self, edges: np.ndarray, tiles: Tiles) -> None:
        self.edges, self.tiles, filled = edges, tiles, tiles.are_filled
        begins = filled.copy()
        begins[..., 1:] |= filled[..., :-1]
        begins[..., 0] = True
        self.bounds, self.are_filled = (
            [*np.flatnonzero(begins).tolist(), len(tiles)],
            filled.ravel(),
        )

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __contains__(self, item: object) -> bool:
        return any(item is each for each in self)

    def __iter__(self) -> Iterator[tuple[Box, bool, np.ndarray]]:
        top, bottom = self.edges["top"].copy(), self.edges["bottom"].copy()
        for first, after in pairwise(self.bounds):
            box = self.tiles[first]
            box = box._replace(x=slice(box.x.start, self.tiles[after - 1].x.stop))
            if box.x.start == 0:
                row = self.edges[(top < box.y.stop) & (bottom > box.y.start)]
            edges = row[(row["left"] < box.x.stop) & (row["right"] > box.x.start)]
            yield box, bool(self.are_filled[first]), edges


def _count_tile(
    layer: Layer, codes: int, grid: Grid, task: tuple[Box, bool, np.ndarray]
) -> np.ndarray:
    """Rows of `zone · codes + code`, pixels and hectares."""
    box, is_filled, edges = task
    if not edges.size:
        return np.empty((0, 3))
    if not is_filled:
        return _count_nodata(edges, *box.shape, box.y.start, box.x.start, codes)
    areas = pixel_hectares(grid, box)
    varies = areas is not None and areas.size > 1
    weights = np.broadcast_to(areas, box.shape)[0] if varies else np.empty((0, 0))  # type: ignore[arg-type]
    values = np.array(layer[box], order="C")
    found = _fill_zones(
        edges, values, np.array(weights, order="C"), box.y.start, box.x.start, codes
    )
    if areas is not None and not varies:
        found[:, 2] = found[:, 1] * areas.item()
    return found


def _summed(parts: list[np.ndarray]) -> np.ndarray:
    keys, pixels, hectares = np.concatenate(parts).T
    keys, places = np.unique(keys, return_inverse=True)
    return np.column_stack([keys, np.bincount(places, pixels), np.bincount(places, hectares)])


@compiled
def _fill_zones(
    edges: np.ndarray, values: np.ndarray, weights: np.ndarray, top: int, left: int, codes: int
) -> np.ndarray:
    planes, height, width = values.shape
    pixels, areas, met = np.zeros(codes, np.int64), np.zeros(codes), np.empty(codes, np.int64)
    found, rows, first = np.empty((1024, 3)), 0, 0
    while first < len(edges):
        last = first
        while last < len(edges) and edges[last].zone == edges[first].zone:
            last += 1
        crossings, winding, kinds = _crossings(edges[first:last], top, left, height, width), 0, 0
        for at in range(len(crossings) - 1):
            winding += 1 if crossings[at] & 1 else -1
            if winding == 0:
                continue
            y, start, stop = crossings[at] >> 32, _column(crossings[at]), _column(crossings[at + 1])
            for z in range(planes):
                span = values[z, y, start:stop]
                for x in range(len(span)):
                    code = span[x]
                    if pixels[code] == 0:
                        met[kinds], kinds = code, kinds + 1
                    pixels[code] += 1
                    if weights.size:
                        areas[code] += weights[y, start + x]
        while rows + kinds > len(found):
            found = np.concatenate((found, found))
        for code in met[:kinds]:
            found[rows, 0], found[rows, 1] = edges[first].zone * codes + code, pixels[code]
            found[rows, 2], pixels[code], areas[code], rows = areas[code], 0, 0, rows + 1
        first = last
    return found[:rows].copy()


@compiled
def _count_nodata(
    edges: np.ndarray, planes: int, height: int, width: int, top: int, left: int, codes: int
) -> np.ndarray:
    """What `_fill_zones` gives for a box without data, from the edges alone."""
    found, rows, first = np.zeros((len(edges), 3)), 0, 0
    for last in range(1, len(edges) + 1):
        if last < len(edges) and edges[last].zone == edges[first].zone:
            continue
        crossings, winding = _crossings(edges[first:last], top, left, height, width), 0
        for at in range(len(crossings) - 1):
            winding += 1 if crossings[at] & 1 else -1
            if winding:
                found[rows, 1] += planes * (_column(crossings[at + 1]) - _column(crossings[at]))
        found[rows, 0], first = edges[first].zone * codes, last
        rows += found[rows, 1] > 0
    return found[:rows].copy()


@compiled
def _crossings(edges: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    """Where edges cross a tile's rows, sorted. Their bits hold the row, column and winding."""
    count = 0
    for edge in edges:
        count += min(edge.bottom, top + height) - max(edge.top, top)
    crossings, at = np.empty(count, np.int64), 0
    for edge in edges:
        for y in range(max(edge.top, top), min(edge.bottom, top + height)):
            x = np.floor(edge.x + (y + 0.5 - edge.y) * edge.slope + 0.5)
            column = int(min(max(x - left, 0), width))
            crossings[at], at = (y - top) << 32 | column << 1 | (edge.winding > 0), at + 1
    crossings.sort()
    return crossings


@compiled
def _column(crossing: int) -> int:
    return (crossing & 0xFFFFFFFF) >> 1
