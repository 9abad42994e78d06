"""Examples from points, polygons, tables, rasters and arrays, in memory that does not grow."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from fuzzyseg.examples.class_file import saved_colours
from fuzzyseg.examples.drawing import (
    EarlierDraws,
)
from fuzzyseg.examples.examples import Examples
from fuzzyseg.examples.from_rasters import from_array, from_raster_file
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import is_vector
from fuzzyseg.io.area.masks import holds_geometries
from fuzzyseg.io.locations import file_name
from fuzzyseg.params.evaluate import EvaluateParams


def read_examples(
    given: Any,
    grid: Grid,
    params: EvaluateParams,
    executor: Executor | None = None,
    earlier: EarlierDraws | None = None,
) -> Examples:
    """From a path, a GeoDataFrame, GeoJSON, an array with 0 for none, or a list of those.

    Pass one `earlier` each time that an edited file is read, and only changed tiles are burnt.
    """
    read = partial(
        _read, grid=grid, params=params, executor=executor or Executor(), earlier=earlier
    )
    return Examples.joined([read(each) for each in as_list(given)])


def as_list(given: Any) -> list[Any]:
    if isinstance(given, list | tuple) and not any(isinstance(g, list | int) for g in given):
        return list(given)
    return [] if given is None else [given]


def paths_among(given: Any) -> list[str]:
    return [str(each) for each in as_list(given) if isinstance(each, str | os.PathLike)]


def _read(
    given: Any, grid: Grid, params: EvaluateParams, executor: Executor, earlier: EarlierDraws | None
) -> Examples:
    if isinstance(given, Examples):
        return given
    path = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if path and not is_vector(path):
        return from_raster_file(path, file_name(path).name, grid, params, executor)
    if path is None and not holds_geometries(given):
        return from_array(given, grid, params, executor)
    # Importing these loads shapely and GDAL's vector drivers.
    from fuzzyseg.examples.from_features import from_features
    from fuzzyseg.io.vectors import as_features, read_features

    if path is None:
        source = "the examples"
        return from_features(as_features(given, grid, source), source, params, executor, earlier)
    found = from_features(
        read_features(path, grid), file_name(path).name, params, executor, earlier
    )
    return replace(found, colours=saved_colours(path))
