"""Why pixels have no data: they lie outside the area, a quality layer hides them, or neither."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.coded_raster import reading_tiles
from fuzzyseg.io.mosaic.placement import footprint
from fuzzyseg.io.mosaic.views import Cropped, Downsampled, Flagged, Masked, View, flagged_parts
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.store.layers import ClassMap

OUTSIDE, NO_IMAGERY = "outside the area", "nodata or fill"
PROBES = 4096
"""Of a tile's pixels without data, at most so many are looked up in the quality layers."""


def count_causes(
    mosaic: Mosaic, class_map: ClassMap, no_data: int, executor: Executor
) -> dict[str, float]:
    """How many of the `no_data` pixels each cause accounts for."""
    if not no_data:
        return {}
    counts, area, tiles = Counter[str](), _area_of(mosaic), reading_tiles(mosaic)
    if area:
        boxes = replace(tiles, footprints=area.footprints).filled
        inside = sum(executor.map(partial(_count_valid, area), boxes, "Measuring the area"))
        counts[OUTSIDE] = mosaic.grid.size - inside
    if no_data > counts[OUTSIDE] and (parts := flagged_parts(mosaic)):
        grid = mosaic.grid
        places = [grid.box if p.grid == grid else footprint(p.grid, grid, p.name) for p in parts]
        probe = _Probe(class_map, grid, area, list(zip(parts, places, strict=True)))
        boxes = replace(tiles, footprints=mosaic.footprints).filled
        for found in executor.map(probe, boxes, "Measuring cloud"):
            counts.update(found)
    causes: dict[str, float] = {}
    for cause, count in [*counts.items(), (NO_IMAGERY, no_data)]:
        causes[cause] = min(count, no_data - sum(causes.values()))
    return {cause: count for cause, count in causes.items() if count >= 0.5}


def _count_valid(area: Mosaic, box: Box) -> int:
    return int(np.count_nonzero(area.read(box).valid))


@dataclass(frozen=True)
class _Probe:
    class_map: ClassMap
    grid: Grid
    area: Mosaic | None
    flagged: list[tuple[Flagged, Box]]
    """Each with its place on the grid."""

    def __call__(self, box: Box) -> dict[str, float]:
        is_missing = (self.class_map.labels[box] == 0) & (self.class_map.confidence[box] == 0)
        if self.area and is_missing.any():
            is_missing &= self.area.read(box).valid
        missing = np.flatnonzero(is_missing)
        probes = np.random.default_rng(box.start).choice(missing, min(len(missing), PROBES), False)
        z, y, x = np.add(np.unravel_index(probes, box.shape), np.array(box.start)[:, None])
        is_open, found = np.ones(len(probes), bool), dict[str, float]()
        for part, place in self.flagged:
            if not (place.overlap(box) and is_open.any()):
                continue
            at = np.array([z, y, x], float)
            if part.grid != self.grid:
                at[2], at[1] = between(self.grid, part.grid, (x + 0.5, y + 0.5))
            asked = is_open & part.grid.box.holds(at)
            if asked.any():
                hidden = _look_up(part, at[:, asked].astype(int))
                is_open[asked] = ~hidden
                pixels_each = len(missing) / len(probes)
                cause = str(part.leaves_out)
                found[cause] = found.get(cause, 0) + int(hidden.sum()) * pixels_each
        return found


def _look_up(part: Flagged, pixels: np.ndarray) -> np.ndarray:
    """Tile by tile, since under a downsampled map the pixels lie far apart."""
    hidden, around = np.zeros(pixels.shape[1], bool), Box.around(pixels)
    for tile in reading_tiles(part):
        if (box := tile.overlap(around)) and (here := box.holds(pixels)).any():
            hidden[here] = part.hidden(box)[*(pixels[:, here].T - box.start).T]
    return hidden


def _area_of(mosaic: Mosaic) -> Mosaic | None:
    """A mosaic that is valid wherever no mask leaves a pixel out. None if there is no mask."""
    if not isinstance(mosaic, View):
        return None
    source = mosaic.parts[0]
    if isinstance(mosaic, Masked):
        return Masked(_area_of(source) or _Everywhere(source.grid), mosaic.mask)
    if not (area := _area_of(source)):
        return None
    if isinstance(mosaic, Cropped):
        return Cropped(area, mosaic.box)
    if isinstance(mosaic, Downsampled):
        return Downsampled(area, mosaic.factors[2])
    return area if area.grid.shape == mosaic.grid.shape else None


class _Everywhere(Mosaic):
    name, band_names, dtype = "the area", ("inside",), np.dtype(np.uint8)

    def __init__(self, grid: Grid) -> None:
        self.grid = grid

    def read(self, box: Box) -> Block:
        return Block(np.ones((1, *box.shape), self.dtype), np.ones(box.shape, bool))
