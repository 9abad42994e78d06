"""xarray objects, whose dimensions have names and whose coordinates place them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.georeference import to_map, transform_of
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.bad_data import array_range, bad_bands, bad_flags, holds_flags
from fuzzyseg.io.decode import BandTime, StoredMosaic, plain_bands
from fuzzyseg.io.readers.arrays import from_array
from fuzzyseg.io.readers.cf import (
    crs_units_in,
    in_units_of,
    is_lon_or_lat,
    map_grid,
    plane_dims,
    voxel_grid,
)
from fuzzyseg.io.readers.groups import variables_of
from fuzzyseg.io.readers.time_axis import times_along
from fuzzyseg.io.readers.variables import Layers, choose_variables

Z = ("z", "slice", "plane")
NODATA_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
LAZY_CHUNK = 512


def from_xarray(
    image: Any, band_axis: int | None, variables: Sequence[str] | None, name: str = "the array"
) -> Layers:
    if not hasattr(image, "data_vars"):
        return Layers({"": from_data_array(image, band_axis, name)})
    return from_variables(_variables(image), band_axis, variables, name)


def from_variables(
    arrays: Mapping[str, Any], band_axis: int | None, variables: Sequence[str] | None, name: str
) -> Layers:
    shapes = {
        title: tuple(array.sizes[dim] for dim in plane_dims(array) or array.dims[-2:])
        for title, array in arrays.items()
        if array.ndim >= 2 and array.dtype.kind in "biufc" and not is_lon_or_lat(array)
    }
    if arrays and not shapes:
        raise InputError(
            f"{name} holds no image, since no variable of numbers has two dimensions. It may be a "
            f"table of stations or samples. Its variables: {', '.join(arrays)}."
        )
    chosen, notes = choose_variables(shapes, variables, name)
    return Layers(
        {title: from_data_array(arrays[title], band_axis, name) for title in chosen}, notes
    )


def _variables(image: Any) -> dict[str, Any]:
    """Those of a Dataset, or of every group of a DataTree."""
    is_tree = hasattr(image, "subtree")
    return variables_of(
        {n.path: n.to_dataset() for n in image.subtree} if is_tree else {"/": image}
    )


def as_data_array(image: Any, values: Any, grid: Grid) -> Any:
    """A result on a grid, with the dimensions and coordinates of the input that it came from.

    `values` may be a Dask array, which stays uncomputed. Labels declare 0 as their nodata.
    """
    shape = grid.shape if grid.is_volume else grid.shape[1:]
    if hasattr(image, "data_vars"):
        arrays = _variables(image).values()
        image = max(arrays, key=lambda a: ({*shape} <= {*a.shape}, not is_lon_or_lat(a), a.ndim))
    plane = plane_dims(image)
    if plane and grid.is_volume:
        others = sorted(set(image.dims) - set(plane), key=lambda dim: (dim not in Z, str(dim)))
        choices = [(dim, *plane) for dim in others]
    else:
        choices = (
            [tuple(plane)] if plane else [*itertools.combinations(image.dims, len(shape))][::-1]
        )
    dims = next((dims for dims in choices if tuple(map(image.sizes.get, dims)) == shape), None)
    if dims:
        coords = {key: coord for key, coord in image.coords.items() if {*coord.dims} <= {*dims}}
        grid = in_units_of(image[dims[-1]], grid)
    else:
        # Cropped or resampled, so the input's coordinates no longer apply.
        dims, coords = ("z", "y", "x")[-len(shape) :], {}
    if grid.transform and transform_of(grid).b == transform_of(grid).d == 0:
        x, y = to_map(grid, (np.arange(shape[-1]) + 0.5, np.arange(shape[-2]) + 0.5))
        for dim, centres, step in zip(dims[-2:], (y, x), grid.transform[4::-4], strict=True):
            if dim not in coords or _misleads(coords[dim], centres[0], step, grid):
                coords[dim] = centres
    if values.ndim > len(shape):
        dims, coords = ("class", *dims), coords | {"class": np.arange(len(values)) + 1}
    # Unnamed, it would take the name of a Dask task.
    result = xarray.DataArray(values, coords, dims).rename(None)
    if grid.crs and grid.transform:
        # The input's grid mapping would compete with the new one.
        stale = [key for key, coord in result.coords.items() if "grid_mapping_name" in coord.attrs]
        result = result.drop_vars(stale)
        result.rio.set_spatial_dims(dims[-1], dims[-2], inplace=True)
        result.rio.write_crs(grid.crs, inplace=True)
        result.rio.write_transform(transform_of(grid), inplace=True)
    if values.dtype == np.uint8:
        # As _FillValue, it would make xarray read the labels back as floats.
        result.attrs["nodata"] = 0
    return result


def _misleads(coord: Any, centre: float, step: float, grid: Grid) -> bool:
    """rioxarray takes coordinates for centres in the CRS's unit, not corners or scan angles."""
    is_corner = coord.dtype.kind in "iuf" and abs((centre - float(coord[0])) / step - 0.5) < 0.01
    return is_corner or crs_units_in(coord, grid.crs) != 1


def from_data_array(array: Any, band_axis: int | None, name: str) -> StoredMosaic:
    plane = plane_dims(array)
    if array.chunks is None and not array.variable._in_memory:
        array = array.chunk(
            {d: LAZY_CHUNK if d in (plane or array.dims[-2:]) else 1 for d in array.dims}
        )
    if not plane:
        mosaic, names, times = from_array(array.data, band_axis, name), [], []
    else:
        others = [dim for dim in array.dims if dim not in plane]
        depth = [dim for dim in others if str(dim).lower() in Z][:1]
        depth = depth or (others[-1:] if band_axis is None else [])
        layers = [dim for dim in others if dim not in depth]
        array = array.transpose(*layers, *depth, *plane)
        shape = -1, array.sizes[depth[0]] if depth else 1, *array.shape[-2:]
        mosaic, names = from_array(array.data.reshape(shape), 0, name), _band_names(array, layers)
        times = _band_times(array, layers)
        placed, notes = map_grid(array, plane, mosaic.grid, name)
        is_scan = depth and not placed.crs
        mosaic.grid = voxel_grid(array, [*depth, *plane], mosaic.grid) if is_scan else placed
        mosaic.notes += notes

    attributes, count = array.attrs, len(mosaic.bands)
    nodata = [v for key in NODATA_ATTRIBUTES for v in np.ravel(attributes.get(key, ())).tolist()]
    bands = [
        replace(band, nodata=tuple(filter(np.isreal, nodata)), scale=scale, offset=offset)
        for band, scale, offset in zip(
            plain_bands(count, names) if names else mosaic.bands,
            _per_band(attributes.get("scales", attributes.get("scale_factor", 1)), count),
            _per_band(attributes.get("offsets", attributes.get("add_offset", 0)), count),
            strict=True,
        )
    ]
    limits = array_range(array, bands[0].scale, bands[0].offset)
    is_coded, flags = holds_flags(attributes), bad_flags(attributes)
    bands = [replace(band, valid_range=limits, is_coded=is_coded, flags=flags) for band in bands]
    if isinstance(unit := attributes.get("units"), str):
        bands = [replace(band, unit=unit) for band in bands]
    if times:
        bands = [replace(band, time=time) for band, time in zip(bands, times, strict=True)]
    are_bad = bad_bands(array.coords.get("bbl", attributes.get("bbl")), count)
    return mosaic.with_bands([replace(band, is_bad=are_bad[band.index]) for band in bands])


def _per_band(values: Any, count: int) -> list[float]:
    return np.broadcast_to(np.asarray(values, float), count).tolist()


def _band_times(array: Any, dims: list[Any]) -> list[BandTime]:
    """For each layer, if one of the dimensions is time."""
    for axis, dim in enumerate(dims):
        if times := times_along(array[dim]):
            others = [other for other in dims if other != dim]
            sizes = array.shape[: len(dims)]
            count = math.prod(sizes) // len(times)
            names = [
                band.name for band in plain_bands(count, _band_names(array.isel({dim: 0}), others))
            ]
            steps = np.indices(sizes)[axis].ravel().tolist()
            left = [iter(names) for _ in times]
            return [BandTime(times[step], step, next(left[step])) for step in steps]
    return []


def _band_names(array: Any, dims: list[Any]) -> list[str | None]:
    described = array.attrs.get("long_name")
    if isinstance(described, tuple | list) and (len(described),) == array.shape[: len(dims)]:
        return list(described)
    labels = [array[dim].to_numpy() for dim in dims if array.sizes[dim] > 1]
    if not labels or any(label.dtype.kind not in "OSTU" for label in labels):
        return []
    return [" ".join(map(str, label)) for label in itertools.product(*labels)]
