"""Named polygons, as the edges that cross a grid's rows."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.fields import field_key
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.shapes import single_parts
from fuzzyseg.io.vector_files import cell_text
from fuzzyseg.io.vectors import as_features, read_features
from fuzzyseg.zones.edges import EDGE, Zones

NAME_LIKE = re.compile(r".*name.*|zone.*|nom|nombre|nome|naam|label|title|(.*_)?(id|code)")
"""Without a field called `name`, one of these will do if it tells all the features apart."""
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
    """From a file, a GeoDataFrame, GeoJSON or geometries. Features of one name are one zone."""
    if isinstance(given, str | Path):
        layer = read_features(given, grid)
    else:
        layer = as_features(given, grid, "zones")
    columns = layer.columns
    is_polygon = shapely.get_dimensions(layer.geometries) == 2
    if not is_polygon.any():
        raise InputError(f"{layer.name} holds no polygons. Buffer its points or lines first.")

    chosen = _name_field(columns, field, layer.name)
    texts = _texts(columns[chosen]) if chosen else [""] * len(layer.numbers)
    counts = Counter(texts)
    notes = []
    if not chosen:
        notes.append(
            "The zones are numbered in their order, as no field names them. "
            "output.zone_field can pick one."
        )
    elif not field and field_key(chosen) != "name":
        notes.append(f"The zones are called by their field {chosen!r} (output.zone_field).")
    if chosen and counts[""]:
        notes.append(f"{counts['']:,} zone(s) have no {chosen!r}, and are numbered instead.")
    if repeated := [text for text, count in counts.items() if text and count > 1]:
        notes.append(
            f"Polygons with the same {chosen!r}, such as {repeated[0]!r}, count as one zone. "
            "To keep them apart, pick another output.zone_field."
        )
    if not is_polygon.all():
        notes.append(f"{np.sum(~is_polygon):,} zone(s) are points or lines, and have no area.")

    places: dict[str, int] = {}
    owners = [
        places.setdefault(text or _unused(f"zone {number}", counts), len(places))
        for text, number in zip(texts, layer.numbers.tolist(), strict=True)
    ]
    order, zones = np.argsort(owners, kind="stable"), np.array(owners)
    batches = np.array_split(order, len(order) // BATCH + 1)
    edges = np.concatenate([_edges(layer.geometries[at], zones[at], grid) for at in batches])
    return Zones(list(places), edges, tuple(notes))


def _name_field(columns: Mapping[str, np.ndarray], field: str | None, source: str) -> str | None:
    asked = field_key(field or "name")
    named = [title for title in columns if field_key(title) == asked]
    if named and (field or any(_texts(columns[named[0]]))):
        return field if field in named else named[0]
    if field:
        raise InputError(
            f"{source} has no field {field!r}. Its fields are: {', '.join(columns) or 'none'}. "
            "Give one of those as output.zone_field."
        )
    likely = [title for title in columns if NAME_LIKE.fullmatch(field_key(title))]
    for title in sorted(likely, key=lambda title: "name" not in field_key(title)):
        if len(set(_texts(columns[title])) - {""}) == len(columns[title]):
            return title
    return None


def _texts(cells: np.ndarray) -> list[str]:
    return list(map(cell_text, cells.tolist()))


def _unused(name: str, taken: Mapping[str, int]) -> str:
    return _unused(f"{name} (unnamed)", taken) if name in taken else name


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
