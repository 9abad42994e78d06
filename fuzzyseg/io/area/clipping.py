"""`input.area`: a mosaic cropped to some polygons, and masked by them."""

from pathlib import PurePath
from typing import Any

import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import to_pixels
from fuzzyseg.io.listing import conditions_in, is_vector
from fuzzyseg.io.mosaic.placement import span_of
from fuzzyseg.io.mosaic.views import Masked, cut_to
from fuzzyseg.io.vector_files import read_vector_file
from fuzzyseg.io.vectors import CoordinateSystem, VectorLayer, as_features, placed_on
from fuzzyseg.mosaic import Mosaic

NEARLY_ALL = 0.995


def clipped(mosaic: Mosaic, area: Any) -> Mosaic:
    """`area` is a file, or geometries."""
    if not isinstance(area, str):
        layer = as_features(area, mosaic.grid, "the area")
        return _cut(Masked(mosaic, layer), _on_scene(layer, "the area"))
    if not is_vector(area):
        raise InputError(f"input.area takes polygons, which {area} is not. Try input.mask.")
    grid, features = mosaic.grid, read_vector_file(area)
    layer = placed_on(grid, features, area)
    inside, masked = _on_scene(layer, area), Masked(mosaic, layer)
    if len(layer.geometries) > 1 and not conditions_in(area):
        name = PurePath(layer.name).name
        masked.own_notes = (
            f"The area is all {len(inside):,} of the polygons of {name} that lie on the scene. "
            f"To pick one by its name or code, write '{name}|NAME'.",
        )
    else:
        # What lies off the grid has been cut from `layer`, so the whole is measured apart.
        crs = CoordinateSystem.of(features.geometries, features.crs, grid).crs
        whole = shapely.transform(
            features.geometries, lambda at: np.column_stack(to_pixels(grid, tuple(at.T), crs))
        )
        with np.errstate(invalid="ignore"):
            share = shapely.area(inside).sum() / np.nansum(shapely.area(whole))
        if 0 < share < NEARLY_ALL:
            masked.own_notes = (
                f"The scene reaches only {share:.0%} of the area, and every figure is of that "
                "part. Add the scenes that cover the rest.",
            )
    return _cut(masked, inside)


def _on_scene(layer: VectorLayer, name: str) -> np.ndarray:
    inside = shapely.intersection(layer.geometries, shapely.box(0, 0, *layer.grid.shape[:0:-1]))
    inside = inside[shapely.area(inside) > 0]
    if not len(inside):
        raise InputError(
            f"input.area: {name} has no polygon on the scene. Check that it is the right place, "
            "and its CRS."
        )
    return inside


def _cut(mosaic: Mosaic, polygons: np.ndarray) -> Mosaic:
    columns, rows = shapely.total_bounds(polygons).reshape(2, 2).T
    return cut_to(mosaic, Box(mosaic.grid.box.z, span_of(rows), span_of(columns)))
