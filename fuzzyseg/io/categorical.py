"""Categorical rasters and volumes, such as truth and masks, on the grid of a scene."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import (
    counts_pixels,
    has_control_points,
    is_georeferenced,
    to_map,
)
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.listing import expand
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.mosaic.placement import footprint
from fuzzyseg.io.mosaic.views import View
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.io.plain.assembly import assemble
from fuzzyseg.io.readers.variables import Layers
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.params.input import InputParams

BLURRED_SHARE = 0.01
"""The pixels of a black and white JPEG that may lie far from both."""


def open_codes(path: str | Path, grid: Grid | None = None) -> Mosaic:
    """The numbers that a file stores, not its palette's colours, on `grid` or on its own.

    Pixels are invalid where the file has nodata or does not reach.
    """
    from fuzzyseg.io.readers.formats import open_files

    params = InputParams()
    files = open_files(expand([path]), params)
    codes = assemble({file: _as_codes(layers) for file, layers in files.items()}, params)
    if all(file_name(file).suffix.lower() in (".jpg", ".jpeg") for file in files):
        codes = _BlackAndWhite(codes)
    return codes if grid is None else aligned(codes, grid)


class _BlackAndWhite(View):
    """A JPEG without the ringing around its edges. Any more than two tones cannot be recovered."""

    def __init__(self, picture: Mosaic) -> None:
        super().__init__([picture], picture.grid)
        self.band_names, self.rgb = ("code",), None
        blocks = (picture.read(box).values for box in Tiles.cubes(self.grid.shape, 1024))
        between = sum(
            np.count_nonzero((v.min(axis=0) < 192) & (v.max(axis=0) > 64)) for v in blocks
        )
        if between > BLURRED_SHARE * self.grid.size:
            raise InputError(
                f"{picture.name} is a JPEG with greys or colours, which its compression has "
                "blurred into each other. Save the original as PNG or TIFF."
            )

    def read(self, box: Box) -> Block:
        block = self.parts[0].read(box)
        return Block((block.values[:1] > 127) * np.uint8(255), block.valid)


def _as_codes(layers: Layers) -> Layers:
    if labels := layers.by_name.get("labels"):
        return Layers({"": labels})
    image = layers.by_name.get("")
    if image is None or image.bands[0].palette is None:
        return layers
    return Layers({"": image.with_bands([replace(image.bands[0], name="code", palette=None)])})


def aligned(codes: Mosaic, grid: Grid) -> Mosaic:
    own = codes.grid
    if own.affine and grid.affine:
        return on_grid(codes, grid)
    are_placed = is_georeferenced(own) and is_georeferenced(grid)
    if own.shape == grid.shape and (not are_placed or _share_control_points(own, grid)):
        return View([codes], grid)
    if own.shape[0] == grid.shape[0] and (are_placed or _is_part_of(grid, own)):
        if not footprint(grid, own, codes.name).overlap(own.box):
            raise InputError(
                f"{codes.name} does not overlap the scene. Check its CRS, and the file."
            )
        return on_grid(codes, grid)
    raise InputError(
        f"{codes.name} is {_size(own)} pixels and the scene {_size(grid)}, and they lack the "
        "georeferencing to align them. Give a file of the scene's size."
    )


def _share_control_points(first: Grid, second: Grid) -> bool:
    return has_control_points(first) and (first.gcps, first.rpcs) == (second.gcps, second.rpcs)


def _is_part_of(grid: Grid, picture: Grid) -> bool:
    """Whether a grid is a crop, or a coarser copy, of a plain picture of this size."""
    if not (grid.transform and counts_pixels(grid)):
        return False
    right, bottom = to_map(grid, (np.array(grid.shape[2] - 1), np.array(grid.shape[1] - 1)))
    return bool(right < picture.shape[2] and bottom < picture.shape[1])


def _size(grid: Grid) -> str:
    return " × ".join(map(str, grid.shape[::-1][: 3 if grid.is_volume else 2]))
