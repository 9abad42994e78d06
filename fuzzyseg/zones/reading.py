"""Named polygons, as the edges that cross a grid's rows."""

from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.shapes import single_parts
from fuzzyseg.io.vectors import as_features, read_features
from fuzzyseg.zones.edges import EDGE, Zones
from fuzzyseg.zones.naming import name_zones

BATCH = 4096
"""Features that become edges at a time, which takes several times the edges' own memory."""


def whole_scene(grid: Grid) -> Zones:
    scene = shapely.box(0, 0, grid.shape[2], grid.shape[1])
    return Zones([""], _edges(np.array([scene]), np.zeros(1, int), grid))


def open_zones(given: Any, grid: Grid, field: str | None) -> Zones:
    """Like `read_zones`, for a single scene, which some zone must reach."""
    if isinstance(given, Zones):
        return given
    zones = read_zones(given, grid, field)
    if not zones.edges.size:
        raise InputError(
            f"No polygon of {given if isinstance(given, str | Path) else 'zones'} lies on the "
            "scene. Check that it is the right file, and that it names its CRS."
        )
    return zones


def read_zones(given: Any, grid: Grid, field: str | None) -> Zones:
    """From a file, a GeoDataFrame, GeoJSON or geometries."""
    if isinstance(given, str | Path):
        layer = read_features(given, grid)
    else:
        layer = as_features(given, grid, "zones")
    is_polygon = shapely.get_dimensions(layer.geometries) == 2
    if not is_polygon.any():
        raise InputError(f"{layer.name} holds no polygons. Buffer its points or lines first.")

    names, notes = name_zones(layer.columns, layer.numbers.tolist(), field, layer.name)
    if not is_polygon.all():
        notes.append(f"{np.sum(~is_polygon):,} zone(s) are points or lines, and have no area.")

    places: dict[str, int] = {}
    owners = [places.setdefault(name, len(places)) for name in names]
    order, zones = np.argsort(owners, kind="stable"), np.array(owners)
    batches = np.array_split(order, len(order) // BATCH + 1)
    edges = np.concatenate([_edges(layer.geometries[at], zones[at], grid) for at in batches])
    return Zones(list(places), edges, tuple(notes))


def _edges(shapes: np.ndarray, zones: np.ndarray, grid: Grid) -> np.ndarray:
    """Of the polygons on the grid. Outlines wind one way and holes the other."""
    _, height, width = grid.shape
    parts, zones = single_parts(shapes, zones)
    bounds = shapely.bounds(parts)
    left, right = np.floor(bounds[:, 0]).clip(0, width), np.ceil(bounds[:, 2]).clip(0, width)
    shown = np.flatnonzero((left < right) & (shapely.get_dimensions(parts) == 2))
    rings, of_part = shapely.get_rings(shapely.orient_polygons(parts[shown]), return_index=True)
    points, of_ring = shapely.get_coordinates(rings, return_index=True)

    x, y = points.T
    rows = np.ceil(y - 0.5).clip(0, height)
    starts = np.flatnonzero((of_ring[:-1] == of_ring[1:]) & (rows[:-1] != rows[1:]))
    # Two neighbours must compute the same crossings of their shared edge, so it always runs down.
    descends = y[starts] < y[starts + 1]
    upper, lower, part = starts + ~descends, starts + descends, shown[of_part[of_ring[starts]]]
    edges = np.empty(len(starts), EDGE)
    edges["zone"], edges["left"], edges["right"] = zones[part], left[part], right[part]
    edges["winding"], edges["top"], edges["bottom"] = 2 * descends - 1, rows[upper], rows[lower]
    edges["x"], edges["y"] = x[upper], y[upper]
    edges["slope"] = (x[lower] - x[upper]) / (y[lower] - y[upper])
    return edges
