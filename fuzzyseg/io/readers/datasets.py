"""Zarr stores and NetCDF files, opened lazily."""

import gc
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dask.array
import xarray
import zarr

from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.units import with_voxel_size
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.listing import natural_order
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.quiet import ignoring_warnings
from fuzzyseg.io.readers.arrays import LazyMosaic, from_array
from fuzzyseg.io.readers.cf import plane_dims
from fuzzyseg.io.readers.groups import variables_of
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.io.readers.xarray import from_variables, from_xarray
from fuzzyseg.io.remote import local_copy, storage_options
from fuzzyseg.redaction import redact

ELSEWHERE = r"Variable\(s\) referenced in"
"""xarray's warning when a group names a variable of another, which `variables_of` then finds."""


def open_zarr(location: str, variables: Sequence[str] | None) -> Layers:
    name = redact(location)
    options = storage_options(location) if is_url(location) else None
    node = zarr.open(location, mode="r", storage_options=options)
    if isinstance(node, zarr.Group) and "bioformats2raw.layout" in _attributes(node):
        node = node["0"]
    attributes, pyramid = _attributes(node), None
    dims = getattr(node.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS")
    if isinstance(node, zarr.Group) and isinstance(attributes.get("multiscales"), list):
        pyramid = attributes["multiscales"][0]
        node = node[pyramid["datasets"][0]["path"]]
        dims = [axis["name"] for axis in _ome_axes(pyramid)]
    if isinstance(node, zarr.Array) and not dims:
        layers = Layers({"": from_array(dask.array.from_zarr(node), 0, name)})
    elif isinstance(node, zarr.Array):
        image = xarray.DataArray(dask.array.from_zarr(node), dims=dims, attrs=dict(node.attrs))
        layers = from_xarray(image, 0, variables, name)
        if pyramid:
            layers.by_name[""].grid = _with_ome_scale(layers.by_name[""].grid, pyramid)
    else:
        with ignoring_warnings(message=ELSEWHERE):
            groups = xarray.open_groups(
                location,
                engine="zarr",
                chunks={},
                storage_options=options,
                consolidated=node.metadata.consolidated_metadata is not None,
                mask_and_scale=False,
                decode_coords="all",
            )
        arrays = variables_of(groups)
        # A store lists its arrays in no fixed order.
        arrays = {title: arrays[title] for title in sorted(arrays, key=natural_order)}
        layers = from_variables(arrays, 0, variables, name)
    for mosaic in layers.by_name.values():
        mosaic.sources = (location,)
    return layers


def _attributes(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)


def _ome_axes(pyramid: dict[str, Any]) -> list[dict[str, str]]:
    """Before version 0.4 they were bare names, and before 0.3 always the same five."""
    axes = pyramid.get("axes", "tczyx")
    return [{"name": axis} if isinstance(axis, str) else axis for axis in axes]


def _with_ome_scale(grid: Grid, pyramid: dict[str, Any]) -> Grid:
    """The finest level's own scale, times the one that all levels share."""
    axes = {axis["name"].lower(): axis for axis in _ome_axes(pyramid)}
    sizes = dict.fromkeys(axes, 1.0)
    for level in (pyramid["datasets"][0], pyramid):
        for step in level.get("coordinateTransformations", ()):
            for axis, scale in zip(axes, step.get("scale", ()), strict=False):
                sizes[axis] *= abs(scale) or 1.0
    names = "zyx" if grid.is_volume else "xyx"
    if not axes.keys() >= set(names):
        return grid
    return with_voxel_size(
        grid, map(sizes.__getitem__, names), (axes[n].get("unit") for n in names)
    )


def open_netcdf(location: str, variables: Sequence[str] | None) -> Layers:
    """GDAL would turn a file upside down unless its coordinates carry CF attributes."""
    name, lease = redact(location), Lease()
    path = Path(local_copy(location, lease))
    _check_classic_netcdf(path)
    with ignoring_warnings(message=ELSEWHERE):
        groups = xarray.open_groups(path, engine="netcdf4", decode_times=False, decode_coords="all")
    arrays = {title: _north_up(array) for title, array in variables_of(groups).items()}
    layers = from_variables(arrays, 0, variables, name)
    for mosaic in layers.by_name.values():
        mosaic.sources = (location,)
        if isinstance(mosaic, LazyMosaic):
            mosaic.lease = Lease(within=lease)
    return layers


def _north_up(array: Any) -> Any:
    for dim in plane_dims(array)[:1]:
        if dim in array.coords and array[dim][0] < array[dim][-1]:
            return array.isel({dim: slice(None, None, -1)})
    return array


def _check_classic_netcdf(path: Path) -> None:
    """The NetCDF library reads zeros past the end of a truncated file, but SciPy refuses it."""
    with path.open("rb") as file:
        is_classic = file.read(4) in (b"CDF\x01", b"CDF\x02")
    if is_classic:
        from scipy.io import netcdf_file

        with ignoring_warnings():
            with suppress(ValueError, IndexError), netcdf_file(path):
                return
            # The half-built reader warns as it is collected.
            gc.collect()
        raise OSError("it is smaller than its header promises")
