"""Sizes in pixels, hectares or millilitres, as integers that add up exactly."""

import math
from dataclasses import dataclass

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.area import pixel_hectares, pixel_square_mm, voxel_millilitres
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.params.postprocess import UNITS, parse_size

UNITS_PER_PIXEL = 1 << 20
ANY_SIZE = 1 << 61
# File headers round pixel sizes, and 0.5 ha must still be 50 pixels of 10 m, not 51.
SLACK = 1e-6


@dataclass(frozen=True)
class Minimum:
    """The size under which a region is small: in pixels, unless their area varies."""

    units: int
    grid: Grid
    hectares_per_unit: float | None = None

    @classmethod
    def of(cls, size: int | str, grid: Grid, key: str) -> "Minimum":
        """`True` is larger than any region."""
        if isinstance(size, int):
            return cls(ANY_SIZE if size is True else min(size, ANY_SIZE), grid)
        amount, quantity = parse_size(size)
        is_area = quantity == "hectares"
        pixels = _central_hectares(grid) if is_area else voxel_millilitres(grid)
        if pixels is None:
            cause = "has no known pixel size"
            if is_area == grid.is_volume:
                cause = "is a volume, measured in ml or mm3" if is_area else "is flat, not a volume"
            raise InputError(
                f"postprocess.{key} is '{size}', but the input {cause}. "
                "Give a number of pixels instead."
            )
        varies = np.size(pixels) > 1
        unit = (float(np.max(pixels)) or amount) / (UNITS_PER_PIXEL if varies else 1)
        units = math.ceil(min(amount / unit * (1 - SLACK), ANY_SIZE))
        return cls(units, grid, unit if varies else None)

    def weights(self, box: Box) -> np.ndarray | None:
        """Each pixel's size, broadcastable to the box; None if each counts as 1."""
        if self.hectares_per_unit is None:
            return None
        hectares = np.asarray(pixel_hectares(self.grid, box))
        return np.rint(hectares / self.hectares_per_unit).astype(np.int64).clip(min=1)


def _central_hectares(grid: Grid) -> np.ndarray | float | None:
    """The areas of the middle few pixels, or a single area if all pixels share it."""
    if square_mm := pixel_square_mm(grid):
        return square_mm * UNITS["mm2"][0]
    middle = Box(*(slice(size // 2, size // 2 + 1) for size in grid.shape))
    return pixel_hectares(grid, middle.padded((0, 1, 1), grid.shape))
