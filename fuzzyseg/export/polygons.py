"""The map's regions as a GeoPackage, each written as soon as its last block has been read."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyogrio
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.export.outlines import Corners, polygons
from fuzzyseg.geometry.area import pixel_hectares
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import crs_of
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.locations import for_pyogrio
from fuzzyseg.io.quiet import ignoring_warnings
from fuzzyseg.legend import Legend
from fuzzyseg.postprocess.evidence import LEVELS, as_levels
from fuzzyseg.postprocess.regions import Border, Pieces, join_across_seams
from fuzzyseg.store.layers import ClassMap
from fuzzyseg.temporary import temporary_folder

# The blocks are not the map's tiles, so that tiling changes neither the order nor a rounded sum.
BLOCK = 512
CORNERS_PER_WRITE = 250_000
# SQLite refuses a value of 1 GB, and a corner takes up to 25 bytes.
MAX_CORNERS = 30_000_000
FIXED_DATE = "2000-01-01T00:00:00.000Z"


class Parts(NamedTuple):
    """Pieces of regions, with an entry per piece except in `corners`."""

    region: np.ndarray
    label: np.ndarray
    sums: np.ndarray
    """(pieces, 3): pixels, confidence in 255ths, and hectares."""
    corners: Corners

    def where(self, pieces: np.ndarray, corners: np.ndarray) -> "Parts":
        return Parts(
            self.region[pieces], self.label[pieces], self.sums[pieces], self.corners.take(corners)
        )


def write_polygons(
    class_map: ClassMap, grid: Grid, legend: Legend, path: Path, executor: Executor
) -> None:
    """One feature per 4-connected region, with its class, name, size and mean confidence."""
    if grid.is_volume:
        raise InputError(
            "output.polygons needs a flat image, but the input is a volume. "
            "Set output.polygons=false, or segment one slice."
        )
    if for_pyogrio(path) != str(path):
        # pyogrio would write somewhere else, and cannot write through GDAL's form of the path.
        with temporary_folder() as folder:
            _write(class_map, grid, legend, plain := Path(folder, "plain.gpkg"), executor)
            shutil.move(plain, path)
    else:
        _write(class_map, grid, legend, path, executor)


def _write(class_map: ClassMap, grid: Grid, legend: Legend, path: Path, executor: Executor) -> None:
    path.unlink(missing_ok=True)
    waiting: list[Parts] = []
    for parts in _whole_regions(class_map, grid, executor):
        if sum(len(earlier.corners.x) for earlier in waiting) >= CORNERS_PER_WRITE:
            _append(waiting, grid, legend, path)
            waiting = []
        waiting += parts
    _append(waiting, grid, legend, path)


def _whole_regions(class_map: ClassMap, grid: Grid, executor: Executor) -> Iterator[list[Parts]]:
    """For each block, all the parts of the regions that end in it."""
    tiles = replace(Tiles.cubes(grid.shape, BLOCK), footprints=class_map.tiles.footprints)
    blocks = tiles.filled
    classes, borders = zip(
        *executor.map(partial(_border, class_map), blocks, "Finding regions"), strict=True
    )
    counts = [len(border.pieces) for border in borders]
    offsets = np.cumsum([0, *counts])
    by_block = dict(zip(map(tiles.index, blocks), borders, strict=True))
    joined, _ = join_across_seams(tiles, by_block, np.concatenate(classes), offsets)
    last_blocks = joined.combine(np.maximum, np.repeat(np.arange(len(blocks)), counts))

    # Outlines are large, so they are traced here and one at a time, even with a cluster.
    traced = Executor(1, executor.progress).map(
        partial(_trace, class_map, grid), blocks, "Writing polygons"
    )
    unfinished: dict[int, list[Parts]] = defaultdict(list)
    next_region = len(joined.heads)
    for block, parts in enumerate(traced):
        border = borders[block].pieces
        regions, ends = parts.region + next_region, np.full(len(parts.region), block)
        next_region += len(regions)
        regions[border] = joined.whole_of[offsets[block] : offsets[block + 1]]
        ends[border] = last_blocks[regions[border]]
        corner_ends = ends[parts.corners.region]
        corners = parts.corners._replace(region=regions[parts.corners.region])
        parts = parts._replace(region=regions, corners=corners)
        for end in np.unique(ends):
            unfinished[end].append(
                parts.where((ends == end) & (parts.label != 0), corner_ends == end)
            )
        yield unfinished.pop(block, [])


def _border(class_map: ClassMap, box: Box) -> tuple[np.ndarray, Border]:
    pieces = Pieces.of(class_map.labels[box], box, class_map.tiles.shape)
    border = pieces.border()
    return pieces.classes[border.pieces], border


def _trace(class_map: ClassMap, grid: Grid, box: Box) -> Parts:
    pieces = Pieces.of(class_map.labels[box], box, grid.shape)
    pixels, hectares = pieces.pixels, pixel_hectares(grid, box)
    if hectares is None or hectares.size == 1:
        areas = pixels * (np.nan if hectares is None else hectares.item())
    else:
        areas = pieces.sums(hectares, np.float64)
    sums = np.stack([pixels, pieces.sums(as_levels(class_map.confidence[box])), areas], axis=1)
    return Parts(np.arange(len(pixels)), pieces.classes, sums, Corners.of(pieces))


def _append(batch: Sequence[Parts], grid: Grid, legend: Legend, path: Path) -> None:
    regions, labels, sums, outlines = zip(*batch, strict=True)
    _, heads, feature = np.unique(np.concatenate(regions), return_index=True, return_inverse=True)
    pixels, levels, hectares = (np.bincount(feature, column) for column in np.concatenate(sums).T)
    classes = np.concatenate(labels)[heads].astype(np.int32)
    fields = {
        "class": legend.numbered(classes).astype(np.int32),
        "name": np.array(legend.names, object)[classes - 1],
        "pixels": pixels.astype(np.int64),
        "area_ha": hectares,
        "mean_confidence": levels / pixels / LEVELS,
    }
    corners = Corners.concatenate(outlines)
    if np.unique_counts(corners.region).counts.max(initial=0) > MAX_CORNERS:
        raise InputError(
            f"output.polygons: one region has over {MAX_CORNERS:,} corners, too many for a "
            "GeoPackage feature. Remove the specks inside it with postprocess.min_size."
        )
    geometries = shapely.to_wkb(polygons(corners.summed(), grid))
    # With a fixed date, the same map gives the same bytes.
    date = pyogrio.get_gdal_config_option("OGR_CURRENT_DATE")
    pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": FIXED_DATE})
    try:
        with ignoring_warnings(UserWarning):  # About no CRS.
            pyogrio.raw.write(
                path,
                geometries,
                list(fields.values()),
                list(fields),
                layer="regions",
                driver="GPKG",
                geometry_type="Polygon",
                crs=crs_of(grid),
                append=path.exists(),
            )
    finally:
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": None if date == FIXED_DATE else date})
