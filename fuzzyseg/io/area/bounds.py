"""Cropping a mosaic to a box of pixels, or to bounds in its CRS."""

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import (
    WGS84,
    crs_of,
    from_map,
    points_across,
    subgrid,
    to_pixels,
    x_range,
)
from fuzzyseg.geometry.longitude import period
from fuzzyseg.io.mosaic.placement import span_of
from fuzzyseg.io.mosaic.views import cut_to
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.input import Bounds

MARGIN = 0.01
"""Degrees by which a mosaic may bulge between the points that outline it."""


def within_bounds(mosaic: Mosaic, bounds: Bounds) -> Mosaic:
    """Longitudes may count from either meridian, and run from 170 to -170."""
    left, bottom, right, top = bounds
    grid, whole = mosaic.grid, mosaic.grid.box

    def box(shift: float) -> Box:
        corners = np.array([left, left, right, right]) + shift, np.array([bottom, top] * 2)
        x, y = map(span_of, from_map(grid, corners))
        return Box(whole.z, y, x)

    if not (turn := period(crs_of(grid))):
        if left > right:
            raise InputError("input.bounds: the order is left, bottom, right, top.")
        return cropped(mosaic, box(0), "bounds")

    right += turn * (left > right)
    if right - left >= turn:
        left, right = x_range(grid)
        return cropped(mosaic, box(0), "bounds")
    shifts = [shift for shift in (0, -turn, turn) if box(shift).overlap(whole)]
    if len(shifts) < 2:
        return cropped(mosaic, box(sum(shifts)), "bounds")
    # The bounds take in both ends of a world map, which become neighbours.
    wanted = box(shifts[0])
    return on_grid(mosaic, subgrid(grid, (wanted.overlap(whole) or whole)._replace(x=wanted.x)))


def within_degrees(mosaic: Mosaic, bbox: Bounds) -> Mosaic:
    """The least box of pixels that holds a box of longitudes and latitudes."""
    west, south, east, north = bbox
    if not crs_of(mosaic.grid):
        raise InputError(f"{mosaic.name} has no CRS, so input.bbox does not apply. Use input.crop.")

    x, y = (axis[np.isfinite(axis)] for axis in points_across(mosaic.grid, WGS84))
    east += 360 * (west > east)
    shift = 360 * round(((x.min() + x.max()) - (west + east)) / 720)
    # Far outside the mosaic, its projection may not hold.
    west, east = np.clip([west + shift, east + shift], x.min() - MARGIN, x.max() + MARGIN)
    south, north = np.clip([south, north], y.min() - MARGIN, y.max() + MARGIN)
    points = np.meshgrid(np.linspace(west, east, 33), np.linspace(south, north, 33))
    columns, rows = to_pixels(mosaic.grid, (points[0], points[1]), WGS84)
    whole = mosaic.grid.box
    box = Box(whole.z, span_of(rows), span_of(columns)).overlap(whole)
    if box is None or west == east or south == north:
        raise InputError(
            f"input.bbox lies outside {mosaic.name}, whose west, south, east and north are "
            f"{x.min():.4f}, {y.min():.4f}, {x.max():.4f}, {y.max():.4f}."
        )
    return cut_to(mosaic, box)


def cropped(mosaic: Mosaic, box: Box, key: str) -> Mosaic:
    whole, (_, y, x) = mosaic.grid.box, box
    if (shared := box.overlap(whole)) is None:
        raise InputError(
            f"input.{key} covers columns {x.start} to {x.stop} and rows {y.start} to {y.stop}, "
            f"outside the {whole.x.stop} × {whole.y.stop} pixels of {mosaic.name}. "
            "input.crop is in pixels, and input.bounds in the units of the CRS."
        )
    return cut_to(mosaic, shared)
