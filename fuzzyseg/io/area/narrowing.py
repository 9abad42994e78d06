"""The parameters that mask, crop or coarsen a mosaic, applied in their order."""

from dataclasses import replace
from typing import Any

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.area.bounds import cropped, within_bounds, within_degrees
from fuzzyseg.io.area.masks import open_mask
from fuzzyseg.io.mosaic.views import Downsampled, Masked
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import InputParams


def narrowed(mosaic: Mosaic, params: InputParams, mask: Any) -> Mosaic:
    """`mask` is an array or geometries, which apply on top of `params.mask`."""
    for area in (params.mask or None, mask):
        if area is not None:
            mosaic = Masked(mosaic, open_mask(area, mosaic.grid))
    if params.bounds:
        mosaic = within_bounds(mosaic, params.bounds)
    if params.bbox:
        mosaic = within_degrees(mosaic, params.bbox)
    if params.area:
        from fuzzyseg.io.area.clipping import clipped

        mosaic = clipped(mosaic, params.area)
    return (
        _cropped_and_downsampled(mosaic, params) if params.crop or params.downsample > 1 else mosaic
    )


def _cropped_and_downsampled(mosaic: Mosaic, params: InputParams) -> Mosaic:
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
