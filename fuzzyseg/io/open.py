"""The way in: from whatever the user has to one mosaic."""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.area.narrowing import narrowed
from fuzzyseg.io.bands import match_bands
from fuzzyseg.io.listing import PRODUCT_HINT, expand, is_scene
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.plain.assembly import assemble, without_extras
from fuzzyseg.io.plain.gathered import gathered
from fuzzyseg.io.readers.objects import from_object, library_of
from fuzzyseg.io.readers.tables import refuse_table
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.io.unused import unused_by_files, unused_by_products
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
        return narrowed(plain, params, mask)
    # Importing the products takes ten times as long as opening a file.
    if params.combine == "auto" and not all(map(_is_plain_file, inputs)):
        from fuzzyseg.io.products import find_acquisitions, open_acquisitions
        from fuzzyseg.io.products.area import with_area_of_search

        params = with_area_of_search(inputs, params)
        found = find_acquisitions(inputs, params)
        if found.acquisitions:
            notes = [*found.notes, *unused_by_products(params, found.has_stac)]
            mosaic = open_acquisitions(found.acquisitions, params, model, notes, found.documents)
            return narrowed(mosaic, params, mask)
    return narrowed(_open_plain(inputs, params), params, mask)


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

    return narrowed(open_acquisitions(acquisitions, params, model), params, None)


def _open_plain(inputs: Sequence[str | Path], params: InputParams, by_date: bool = True) -> Mosaic:
    from fuzzyseg.io.readers.formats import open_files

    files, masks, notes = without_extras(expand(inputs), params)
    cloud_masks = open_files(masks, DEFAULTS) if masks else None
    opened = open_files(files, params)
    return _noting_unused(assemble(opened, params, notes, by_date, cloud_masks), opened, params)


def _noting_unused(mosaic: Mosaic, files: Mapping[str, Layers], params: InputParams) -> Mosaic:
    notes = unused_by_files(params, files, mosaic)
    return View([mosaic], mosaic.grid, notes) if notes else mosaic


def _as_version_1_did(
    inputs: Sequence[str | Path], params: InputParams, model: "SavedModel"
) -> Mosaic | None:
    """The input as plain files, since a model of format 1 was fitted on their stored numbers.

    None if those do not have the model's bands.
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
    elif library_of(image[0] if isinstance(image, list | tuple) else image).startswith("pystac"):
        image, mask = narrowed(_open_stac(image, params, model), params, mask), None
    if isinstance(image, Mosaic):
        image = narrowed(image, DEFAULTS, mask)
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
    elif library_of(image) == "xarray" and band_axis is not None and spacing is None:
        from fuzzyseg.io.products.cube import Cube

        if cube := Cube.of(image):
            return narrowed(cube.open(params, model), params, mask)
    layers = from_object(image, band_axis, params)
    if spacing is not None:
        for layer in layers.by_name.values():
            layer.grid = _spaced(layer.grid, spacing)
    files = {"": layers}
    mosaic = _noting_unused(assemble(files, params), files, params)
    return narrowed(gathered(mosaic, is_pixelwise=False), params, mask)


def _spaced(grid: Grid, spacing: Sequence[float]) -> Grid:
    sizes = np.ravel(spacing).astype(float).tolist()
    has_every_axis = len(sizes) in (3, 3 if grid.is_volume else 2)
    if not (has_every_axis and all(0 < size < math.inf for size in sizes)):
        raise InputError(f"spacing is {spacing}. Give a positive size for each of (z, y, x).")
    z, y, x = [1.0, *sizes][-3:]
    return replace(grid, spacing=(z, y, x), spacing_in_mm=True)
