"""Lays tiles on one grid: side by side where they share a lattice, warped where they do not."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from affine import Affine

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import (
    WGS84,
    Points,
    coefficients,
    crs_of,
    from_map,
    has_control_points,
    is_georeferenced,
    points_across,
    reproject,
    same_crs,
    subgrid,
    to_map,
    to_pixels,
    transform_of,
    x_range,
)
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.longitude import gathering_shifts, nearest_copy, period
from fuzzyseg.io.mosaic.views import Patchwork
from fuzzyseg.io.mosaic.warp import on_grid
from fuzzyseg.mosaic import Mosaic

TOLERANCE = 0.01
"""Pixels by which a file's corners may miss the lattice, as rounded coordinates do."""
MAX_PIXELS = 10**13


def lay_out(parts: Sequence[Mosaic], crs: str | None, resolution: float | None) -> Mosaic:
    """One mosaic, on the CRS of most parts and the finest pixels unless told otherwise."""
    if len(parts) == 1 and not (crs or resolution):
        return parts[0]
    if len(parts) > 1 and (crs or resolution):
        native = _lattice(parts, None, None)
        if all(_is_on(part.grid, native) for part in parts):
            # Warped as a whole, a scene is the same however it was cut.
            parts = [lay_out(parts, None, None)]
    return Patchwork(*on_one_grid(parts, crs, resolution))


def on_one_grid(
    parts: Sequence[Mosaic], crs: str | None, resolution: float | None
) -> tuple[list[Mosaic], list[Box], Grid, list[str]]:
    """The parts with the pixels of a grid that holds them all, their places, it, and notes."""
    if not (crs or resolution or any(is_georeferenced(part.grid) for part in parts)):
        # A map's rows run from north to south, which would turn pictures over.
        return list(parts), [part.grid.box for part in parts], parts[0].grid, []
    lattice = _lattice(parts, crs, resolution)
    places = _places(parts, lattice)
    starts, stops = [place.start for place in places], [place.stop for place in places]
    extent = Box.between(np.min(starts, axis=0), np.max(stops, axis=0))
    grid = subgrid(lattice, extent)
    if grid.size > MAX_PIXELS:
        raise InputError(
            f"The mosaic would be {grid.shape[2]} × {grid.shape[1]} pixels, past the limit of "
            f"{MAX_PIXELS:.0e}. Check input.resolution, and that the files are of one region."
        )

    notes = []
    if moved := sum(not _is_on(part.grid, lattice) for part in parts):
        notes.append(
            f"{f'{moved} of {len(parts)} files were' if len(parts) > 1 else 'The input was'} "
            f"resampled (nearest neighbour) to {_crs_name(grid.crs)} with pixels of "
            f"{pixel_size(grid):.6g}. input.crs and input.resolution choose the grid."
        )
    placed = [
        on_grid(part, subgrid(lattice, place)) for part, place in zip(parts, places, strict=True)
    ]
    return placed, [place.within(extent) for place in places], grid, notes


def may_overlap(grids: Sequence[Grid]) -> bool:
    """False for upright grids in one flat CRS that at most touch. Placing them takes longer."""
    if len({grid.crs for grid in grids}) > 1 or period(grids[0].crs):
        return True
    if not all(grid.transform and grid.transform[1] == grid.transform[3] == 0 for grid in grids):
        return True
    across, _, left, _, down, top = np.array([grid.transform for grid in grids]).T
    _, heights, widths = np.array([grid.shape for grid in grids]).T
    # The centres of the outermost pixels, since edges that touch may differ by rounding.
    first = np.array([left + across / 2, top + down / 2])
    last = first + np.array([across * (widths - 1), down * (heights - 1)])
    lows, highs = np.minimum(first, last), np.maximum(first, last)
    return any(
        ((lows[:, :at] <= highs[:, [at]]) & (highs[:, :at] >= lows[:, [at]])).all(axis=0).any()
        for at in range(1, len(grids))
    )


def pixel_size(grid: Grid, crs: str | None = None) -> float:
    """The side of a square as large as the middle pixel, in the units of a CRS or of the grid."""
    _, height, width = grid.shape
    corners = width / 2 + np.array([0, 1, 0]), height / 2 + np.array([0, 0, 1])
    x, y = reproject(to_map(grid, corners), crs_of(grid), crs)
    if not has_control_points(grid) and same_crs(grid.crs, crs):
        return math.sqrt(abs(transform_of(grid).determinant))
    if turn := period(crs):
        x = nearest_copy(x, x[0], turn)
    return math.sqrt(abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])))


def footprint(grid: Grid, lattice: Grid, name: str) -> Box:
    """The lattice's pixels that a grid touches. They may lie outside the lattice's own shape."""
    x, y = _points_on(grid, lattice, name)
    if turn := period(crs_of(lattice)):
        x = x + turn * np.round((sum(x_range(lattice)) - x.min() - x.max()) / 2 / turn)
    return _box_around((x, y), lattice, grid.shape[0])


def _places(parts: Sequence[Mosaic], lattice: Grid) -> list[Box]:
    """Each part's footprint. Parts on either side of the antimeridian become neighbours."""
    points = [_points_on(part.grid, lattice, part.name) for part in parts]
    shifts = np.zeros(len(parts))
    if turn := period(lattice.crs):
        wests, easts = np.array([(x.min(), x.max()) for x, _ in points]).T
        shifts = gathering_shifts(wests, easts, turn)
    return [
        _box_around((x + shift, y), lattice, part.grid.shape[0])
        for (x, y), shift, part in zip(points, shifts, parts, strict=True)
    ]


def _points_on(grid: Grid, lattice: Grid, name: str) -> Points:
    x, y = points_across(grid, crs_of(lattice))
    if not (shown := np.isfinite(x) & np.isfinite(y)).any():
        raise InputError(f"{name} lies outside {_crs_name(lattice.crs)}. Choose another input.crs.")
    turn = period(crs_of(lattice))
    steps = (np.diff(np.where(shown, x, np.nan), axis=axis) for axis in (0, 1))
    is_split = turn and any((np.abs(step) > turn / 2).any() for step in steps)
    x, y = x[shown], y[shown]
    if turn and is_split:
        # The lattice's edge runs through the grid, between the points, and so may a pole.
        poles = np.array([-90.0, 90.0])
        columns, rows = to_pixels(grid, (np.zeros(2), poles), WGS84)
        is_held = (columns > 0) & (columns < grid.shape[2]) & (rows > 0) & (rows < grid.shape[1])
        latitudes = [y[0], *poles[is_held & (turn == 360)]]
        x, y = np.append(x, [-turn / 2, turn / 2]), np.append(y, [min(latitudes), max(latitudes)])
    return x, y


def _box_around(points: Points, lattice: Grid, planes: int) -> Box:
    x, y = from_map(lattice, points)
    # Far from a scene, its RPCs have no answer.
    x, y = (
        axis[np.isfinite(x + y)] if np.isfinite(x + y).any() else np.zeros(1) for axis in (x, y)
    )
    return Box(slice(0, planes), span_of(y), span_of(x))


def span_of(positions: np.ndarray) -> slice:
    """The pixels along one axis that reach from the least position to the greatest."""
    return slice(math.floor(positions.min() + TOLERANCE), math.ceil(positions.max() - TOLERANCE))


def _lattice(parts: Sequence[Mosaic], crs: str | None, resolution: float | None) -> Grid:
    """A grid whose pixels, continued without end, are those of the mosaic."""
    for part in parts:
        if (crs and not crs_of(part.grid)) or (resolution and not is_georeferenced(part.grid)):
            raise InputError(
                f"{part.name} is not georeferenced, so input.crs and input.resolution do not "
                "apply. input.downsample makes any image coarser."
            )
    grids = [part.grid for part in parts]
    crs = _parse_crs(crs) if crs else Counter(map(crs_of, grids)).most_common(1)[0][0]
    native = [grid for grid in grids if grid.transform and same_crs(grid.crs, crs)]
    # Among equals the top left one leads, so that the mosaic's corner is exactly its corner.
    finest = min(
        native or grids, key=lambda grid: (_rounded(pixel_size(grid, crs)), *_corner(grid))
    )
    size = pixel_size(finest, crs)
    if not native:
        size = resolution or size
        transform = Affine.scale(size, -size)
    elif resolution:
        own = transform_of(finest)
        sides = math.hypot(own.a, own.d), math.hypot(own.b, own.e)
        transform = own @ Affine.scale(resolution / sides[0], resolution / sides[1])
    else:
        transform = transform_of(finest)
    return replace(finest, crs=crs, transform=coefficients(transform), gcps=(), rpcs=None)


def _rounded(size: float) -> float:
    return float(f"{size:.6g}")


def _corner(grid: Grid) -> tuple[float, float]:
    transform = transform_of(grid)
    return transform.f * np.sign(transform.e), transform.c * np.sign(transform.a)


def _is_on(grid: Grid, lattice: Grid) -> bool:
    if has_control_points(grid) or not same_crs(grid.crs, lattice.crs):
        return False
    _, height, width = grid.shape
    corners = np.array([[0, width, 0], [0, 0, height]])
    found = np.array(from_map(lattice, to_map(grid, (corners[0], corners[1]))))
    return bool(np.abs(found - np.round(found[:, :1]) - corners).max() <= TOLERANCE)


def _parse_crs(given: str) -> str:
    from rasterio.crs import CRS
    from rasterio.errors import CRSError

    from fuzzyseg.io.gdal import environment

    try:
        with environment():
            return CRS.from_user_input(given).to_wkt()
    except CRSError as error:
        raise InputError(
            f"input.crs: {given!r} is not a known CRS. Give one like EPSG:32633."
        ) from error


def _crs_name(wkt: str | None) -> str:
    return wkt.split('"')[1] if wkt else "the input's coordinates"
