"""The way in: from whatever the user has to one mosaic."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.bands import match_bands
from fuzzyseg.io.bounds import cropped, within_bounds, within_degrees
from fuzzyseg.io.listing import PRODUCT_HINT, expand, is_scene
from fuzzyseg.io.masks import open_mask
from fuzzyseg.io.mosaic.assembly import assemble, without_extras
from fuzzyseg.io.mosaic.gathered import gathered
from fuzzyseg.io.mosaic.views import Downsampled, Masked, View
from fuzzyseg.io.readers.arrays import from_array, is_on_gpu
from fuzzyseg.io.readers.tables import refuse_table
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.io.unused import unused_by_files, unused_by_products
from fuzzyseg.kernels import kernels_for
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams, Version1Input

if TYPE_CHECKING:
    from fuzzyseg.io.products import Acquisition, SavedModel

DEFAULTS = InputParams()
SLICES_LIKELY = 32
"""An array with this many bands is as likely to be a volume."""


def open_mosaic(
    inputs: Sequence[str | Path],
    params: InputParams = DEFAULTS,
    mask: Any = None,
    model: "SavedModel | None" = None,
) -> Mosaic:
    """Files, folders, patterns and URLs as one mosaic. Its pixels are read only when asked for.

    Satellite products open in the bands and units of the `model` that is to label them.
    """
    if model and model.format_version == 1 and (plain := _as_version_1_did(inputs, params, model)):
        return _narrowed(plain, params, mask)
    # Importing the products takes ten times as long as opening a file.
    if params.combine == "auto" and not all(map(_is_plain_file, inputs)):
        from fuzzyseg.io.products import find_acquisitions, open_acquisitions
        from fuzzyseg.io.products.area import with_area_of_search

        params = with_area_of_search(inputs, params)
        found = find_acquisitions(inputs, params)
        if found.acquisitions:
            notes = [*found.notes, *unused_by_products(params, found.has_stac)]
            mosaic = open_acquisitions(found.acquisitions, params, model, notes, found.documents)
            return _narrowed(mosaic, params, mask)
    return _narrowed(_open_plain(inputs, params), params, mask)


def _open_stac(given: Any, params: InputParams, model: "SavedModel | None") -> Mosaic:
    from fuzzyseg.io.products import open_acquisitions
    from fuzzyseg.io.products.stac import from_pystac

    acquisitions, notes = from_pystac(given, params)
    acquisitions.sort(key=lambda each: (str(each.date), each.name))
    return open_acquisitions(acquisitions, params, model, notes + unused_by_products(params, True))


def _is_plain_file(given: str | Path) -> bool:
    path = Path(given).absolute()
    return path.is_file() and is_scene(str(path)) and not PRODUCT_HINT.search(path.as_posix())


def open_products(
    acquisitions: Sequence["Acquisition"], params: InputParams, model: "SavedModel | None" = None
) -> Mosaic:
    """Some of those that `products.find_acquisitions` lists."""
    from fuzzyseg.io.products import open_acquisitions

    return _narrowed(open_acquisitions(acquisitions, params, model), params, None)


def _open_plain(inputs: Sequence[str | Path], params: InputParams, by_date: bool = True) -> Mosaic:
    from fuzzyseg.io.readers.formats import open_files

    files, masks, notes = without_extras(expand(inputs), params)
    cloud_masks = open_files(masks, DEFAULTS) if masks else None
    return _assembled(open_files(files, params), params, notes, by_date, cloud_masks)


def _assembled(files: Mapping[str, Layers], params: InputParams, *more: Any) -> Mosaic:
    mosaic = assemble(files, params, *more)
    notes = unused_by_files(params, files, mosaic)
    return View([mosaic], mosaic.grid, notes) if notes else mosaic


def _as_version_1_did(
    inputs: Sequence[str | Path], params: InputParams, model: "SavedModel"
) -> Mosaic | None:
    """It knew neither products nor dates, so its models hold the files' stored numbers.

    None if it could not have given the model this input.
    """
    by_date = bool(params.dates or params.composite)
    with suppress(InputError):
        as_then = Version1Input(**dict(params) | {"balance": "never"})
        mosaic = _open_plain(inputs, as_then, by_date)
        if match_bands(model.band_names, mosaic):
            return mosaic
    return None


def as_mosaic(
    image: Any,
    params: InputParams = DEFAULTS,
    band_axis: int | None = 0,
    spacing: Sequence[float] | None = None,
    mask: Any = None,
    model: "SavedModel | None" = None,
) -> Mosaic:
    """An array, paths, pystac items, or an xarray, Pillow or nibabel image as a mosaic.

    `spacing` is in millimetres: (y, x) for a flat image, or (z, y, x), which makes a volume of
    an array with three axes. `mask` is an array that is true, or geometries that lie, where the
    image is to be used. It applies on top of `params.mask`.
    """
    if isinstance(image, str | os.PathLike):
        image = [image]
    if isinstance(image, list | tuple) and all(isinstance(i, str | os.PathLike) for i in image):
        image, mask = open_mosaic(image, params, mask, model), None
    elif _library(image[0] if isinstance(image, list | tuple) else image).startswith("pystac"):
        image, mask = _narrowed(_open_stac(image, params, model), params, mask), None
    if isinstance(image, Mosaic):
        image = _narrowed(image, DEFAULTS, mask)
        return image if spacing is None else View([image], _spaced(image.grid, spacing))
    if band_axis == 0 and getattr(image, "ndim", None) == 3:
        if spacing is not None and np.size(spacing) == 3:
            band_axis = None
        elif isinstance(image, np.ndarray) and len(image) >= SLICES_LIKELY and image.shape[2] > 4:
            logging.getLogger("fuzzyseg").warning(
                "The array is taken as %d bands of a flat image. Pass band_axis=None if it is a "
                "volume, or band_axis=-3 to confirm the bands.",
                len(image),
            )
    refuse_table(image)
    if model and model.format_version == 1:
        params = Version1Input(**dict(params))
    elif _library(image) == "xarray" and band_axis is not None and spacing is None:
        from fuzzyseg.io.products.cube import Cube

        if cube := Cube.of(image):
            return _narrowed(cube.open(params, model), params, mask)
    layers = _layers(image, band_axis, params)
    if spacing is not None:
        for layer in layers.by_name.values():
            layer.grid = _spaced(layer.grid, spacing)
    return _narrowed(gathered(_assembled({"": layers}, params), is_pixelwise=False), params, mask)


def like_input(image: Any, values: np.ndarray, grid: Grid) -> Any:
    """A result as a DataArray for an xarray input, as a CuPy array for one on a GPU."""
    if is_on_gpu(image):
        return kernels_for("cuda").to_device(values)
    if _library(image) != "xarray":
        return values
    from fuzzyseg.io.readers.xarray import as_data_array

    return as_data_array(image, values, grid)


def _library(image: Any) -> str:
    """Told by name, as `isinstance` would need every optional library imported."""
    return type(image).__module__.partition(".")[0]


def _layers(image: Any, band_axis: int | None, params: InputParams) -> Layers:
    library = _library(image)
    if library == "xarray":
        from fuzzyseg.io.readers.xarray import from_xarray

        return from_xarray(image, band_axis, params.variables)
    if library == "zarr":
        import dask.array

        image = dask.array.from_zarr(image)
    elif library == "PIL":
        from fuzzyseg.io.readers.pictures import picture_values

        image, band_axis = picture_values(image), -1
    elif library == "nibabel":
        from fuzzyseg.io.readers.nifti import from_nibabel

        return Layers({"": from_nibabel(image)})
    elif is_on_gpu(image):
        image = kernels_for("cuda").cupy.asarray(image)  # type: ignore[attr-defined]
    elif library != "dask":
        image = image if np.ma.isMaskedArray(image) else np.asarray(image)
    return Layers({"": from_array(image, band_axis)})


def _spaced(grid: Grid, spacing: Sequence[float]) -> Grid:
    sizes = np.ravel(spacing).astype(float).tolist()
    has_every_axis = len(sizes) in (3, 3 if grid.is_volume else 2)
    if not (has_every_axis and all(0 < size < math.inf for size in sizes)):
        raise InputError(f"spacing is {spacing}. Give a positive size for each of (z, y, x).")
    z, y, x = [1.0, *sizes][-3:]
    return replace(grid, spacing=(z, y, x), spacing_in_mm=True)


def _narrowed(mosaic: Mosaic, params: InputParams, mask: Any) -> Mosaic:
    read_array = partial(_layers, band_axis=None, params=DEFAULTS)
    for area in (params.mask or None, mask):
        if area is not None:
            mosaic = Masked(mosaic, open_mask(area, mosaic.grid, read_array))
    if params.bounds:
        mosaic = within_bounds(mosaic, params.bounds)
    if params.bbox:
        mosaic = within_degrees(mosaic, params.bbox)
    if params.area:
        from fuzzyseg.io.clipping import clipped

        mosaic = clipped(mosaic, params.area)
    return _for_a_trial(mosaic, params) if params.crop or params.downsample > 1 else mosaic


def _for_a_trial(mosaic: Mosaic, params: InputParams) -> Mosaic:
    start, factors = (0, 0, 0), (1, 1, 1)
    if params.crop:
        column, row, width, height = params.crop
        box = Box(mosaic.grid.box.z, slice(row, row + height), slice(column, column + width))
        mosaic, start = cropped(mosaic, box, "crop"), (0, row, column)
    if params.downsample > 1:
        mosaic = Downsampled(mosaic, params.downsample)
        factors = mosaic.factors
    # Without a transform our own tables have no x and y, and must count the map's pixels.
    if mosaic.grid.transform:
        mosaic.grid = replace(mosaic.grid, input_pixels=(start, factors))
    return mosaic
