"""The area of interest, from a file, an array or geometries, as a mosaic on the scene's grid."""

import os
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import between, is_georeferenced
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.categorical import aligned, open_codes
from fuzzyseg.io.listing import is_vector
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.readers.objects import from_object
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params.input import InputParams

if TYPE_CHECKING:
    from fuzzyseg.io.vectors import VectorLayer


def open_mask(mask: Any, grid: Grid) -> Mosaic:
    """A mosaic that is valid and not 0 inside the area."""
    if isinstance(mask, str | os.PathLike):
        if not is_vector(os.fspath(mask)):
            return open_codes(os.fspath(mask), grid)
        from fuzzyseg.io.vectors import read_features

        return _with_an_area(read_features(os.fspath(mask), grid))
    if holds_geometries(mask):
        from fuzzyseg.io.vectors import as_features

        return _with_an_area(as_features(mask, grid, "the mask"))
    if isinstance(mask, list | tuple):
        mask = np.asarray(mask)
    if not (hasattr(mask, "shape") or hasattr(mask, "getbands")):
        raise InputError(
            f"The mask is a {type(mask).__name__}. Give a file, an array that is true inside the "
            "area, or polygons."
        )
    if len(getattr(mask, "shape", "yx")) < 2:
        raise InputError(f"The mask has shape {mask.shape}. Give one value for each pixel.")
    read_array = partial(from_object, band_axis=None, params=InputParams())
    codes, *others = read_array(mask).by_name.values()
    if others:
        raise InputError("The mask is a Dataset of several variables. Give one of them.")
    if grid.crs and codes.grid.transform and not codes.grid.crs:
        # A DataArray that has lost its grid mapping. Its axes may be in km, which the CRS converts.
        (codes,) = read_array(mask.rio.write_crs(grid.crs)).by_name.values()
    codes.name = "the mask"
    return _on_scene(codes, grid)


def holds_geometries(given: Any) -> bool:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim == 1)
    # Asked of the class, since a GeoDataFrame would convert all its rows to answer.
    return any(
        hasattr(type(each), "__geo_interface__")
        or "__geo_interface__" in getattr(each, "__dict__", ())
        or (isinstance(each, Mapping) and "type" in each)
        for each in (given if is_list else [given])
    )


def _with_an_area(features: "VectorLayer") -> Mosaic:
    if not features.covers_an_area():
        raise InputError(
            f"input.mask: {features.name} has no polygon that overlaps the scene. "
            "Check its CRS, and that it is not made of lines or points."
        )
    return features


def _on_scene(codes: Mosaic, grid: Grid) -> Mosaic:
    own = codes.grid
    if own.shape == (1, *grid.shape[1:]) and grid.is_volume and not own.affine:
        return _OnEverySlice([codes], grid)
    if own.shape == grid.shape and own.transform and grid.transform:
        # A mask computed from a cube may have lost the attributes that mark its coordinates as
        # corners, which would move it by half a pixel.
        corners = np.array([0, own.shape[2], 0]), np.array([0, 0, own.shape[1]])
        if np.allclose(between(own, grid, corners), corners, rtol=0, atol=0.51):
            return View([codes], grid)
    if own.shape != grid.shape and not (own.affine or (is_georeferenced(own) and grid.transform)):
        wanted, given = (each.shape[not each.is_volume :] for each in (grid, own))
        raise InputError(
            f"The mask has shape {given} and the image {wanted}. Give one value for each pixel, "
            "without an axis for bands."
        )
    return aligned(codes, grid)


class _OnEverySlice(View):
    def read(self, box: Box) -> Block:
        flat = self.parts[0].read(box._replace(z=slice(0, 1)))
        return Block(flat.values.repeat(box.shape[0], axis=1), flat.valid.repeat(box.shape[0], 0))
