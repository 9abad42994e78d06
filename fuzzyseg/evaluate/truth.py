"""Truth from rasters, polygons, points and tables, checked against the scene's grid."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.adjusted import Strata
from fuzzyseg.evaluate.background import undeclared_blanks
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import is_vector, open_codes
from fuzzyseg.io.class_fields import read_classes
from fuzzyseg.io.coded_raster import CodedRaster
from fuzzyseg.io.locations import file_name
from fuzzyseg.params.evaluate import EvaluateParams

if TYPE_CHECKING:
    from fuzzyseg.io.vectors import VectorLayer

logger = logging.getLogger("fuzzyseg")


@dataclass(frozen=True)
class AreaTruth:
    source: str
    names: tuple[str, ...]
    read: Callable[[Box], np.ndarray]
    """Gives uint8 classes from 1, and 0 where unlabelled."""


@dataclass(frozen=True)
class PointTruth:
    """Every point counts, even when several fall in one pixel."""

    source: str
    names: tuple[str, ...]
    pixels: np.ndarray
    """(3, n) integers, all inside the grid."""
    codes: np.ndarray
    strata: Strata | None


Truth = AreaTruth | PointTruth


def open_truth(
    path: Any, grid: Grid, params: EvaluateParams, executor: Executor | None = None
) -> Truth:
    """Read enough to refuse bad truth now, rather than after the segmentation.

    In place of a path it takes features, such as a GeoDataFrame.
    """
    if not isinstance(path, str | Path):
        from fuzzyseg.io.vectors import as_features

        return _from_features(as_features(path, grid, "the truth"), grid, params, "the truth")
    source = file_name(str(path)).name
    if is_vector(path):
        from fuzzyseg.io.vectors import read_features

        return _from_features(read_features(path, grid), grid, params, source)
    executor = executor or Executor()
    raster = CodedRaster.scan(open_codes(path, grid), params.unlabelled, executor)
    is_told = params.background or params.unlabelled is not None
    if blanks := [] if is_told else undeclared_blanks(raster, executor):
        logger.warning(
            "In %s, pixels of %s are taken as not labelled. If they are a class, add "
            "--set evaluate.background=true.",
            source,
            " and ".join(blanks),
        )
        raster = replace(raster, values=raster.values[~np.isin(raster.names, blanks)])
    hint = "If its nodata value is really a class, such as the background, remove that declaration."
    _check_classes(len(raster.values), source, hint)
    return AreaTruth(source, raster.names, raster.__getitem__)


def _from_features(
    features: "VectorLayer", grid: Grid, params: EvaluateParams, source: str
) -> Truth:
    import shapely

    geometries = features.geometries
    has_planes = features.planes is not None or not grid.is_volume
    if has_planes and not np.any(shapely.get_dimensions(geometries) > 0):
        places, owners = shapely.get_coordinates(geometries, return_index=True)
        planes = np.zeros(len(geometries)) if features.planes is None else features.planes
        pixels = np.array([planes[owners], places[:, 1], places[:, 0]])
        columns = {name: cells[owners] for name, cells in features.columns.items()}
        return _from_points(pixels, columns, grid, params, source)

    # Outlines of one kind of thing often come with no attributes at all.
    columns = features.columns or {"class": np.full(len(geometries), "inside")}
    codes, names = read_classes(columns, params.field, params.unlabelled, source)
    _, height, width = grid.shape
    inside = shapely.intersects(geometries, shapely.box(0, 0, width, height))
    found = len(np.unique(codes[inside & (codes > 0)]))
    hint = "If all outside its polygons is a class too, add --set evaluate.background=true."
    _check_classes(found and found + params.background, source, hint)
    if params.background:
        names = (*names, "background")
    fill = len(names) if params.background else 0
    return AreaTruth(source, names, partial(features.burn, codes, fill=fill))


def _from_points(
    pixels: np.ndarray, columns: Mapping[str, Any], grid: Grid, params: EvaluateParams, source: str
) -> PointTruth:
    codes, names = read_classes(columns, params.field, params.unlabelled, source)
    checked = codes > 0
    kept = checked & grid.box.holds(pixels)
    _check_classes(len(np.unique(codes[kept])), source, "Add points of the other classes.")

    strata = None
    if outside := np.count_nonzero(checked & ~kept):
        logger.warning("%d points of %s lie outside the scene, and are left out.", outside, source)
    else:
        strata = Strata.of(columns, checked, source)
    return PointTruth(source, names, pixels[:, kept].astype(np.int64), codes[kept], strata)


def _check_classes(found: int, source: str, hint: str) -> None:
    if found == 0:
        raise InputError(
            f"{source} does not overlap the scene: nothing that it labels lies inside. "
            "Check that it is this scene's truth, and that both have the right CRS."
        )
    if found == 1:
        raise InputError(
            f"{source} labels only one class inside the scene, so any map would match it. {hint}"
        )
