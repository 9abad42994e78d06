"""Finding classes that belong to one date. Each scene fits them well, so only the areas tell."""

from collections.abc import Sequence

import numpy as np

from fuzzyseg.fitting.drift import DRIFT_SHARE
from fuzzyseg.geometry.georeference import WGS84, crs_of, points_across
from fuzzyseg.geometry.grid import Grid

Footprint = tuple[float, float, float, float]
"""West, south, east and north."""

SAME_GROUND = 0.7
"""The share of each one's footprint that two dates of one place have in common."""
LACKING = 0.1
"""A date lacks a class if it has under this fraction of another date's share of it."""


def footprint_of(grid: Grid, is_dated: bool) -> Footprint | None:
    """In degrees. Without a CRS, only dated pictures of one size are taken for one place."""
    if not crs_of(grid):
        return (1000, 0, 1000 + grid.shape[2], grid.shape[1]) if is_dated else None
    x, y = (axis[np.isfinite(axis)].round(6).tolist() for axis in points_across(grid, WGS84, 5))
    return (min(x), min(y), max(x), max(y)) if x and y else None


def own_class_shares(footprints: Sequence[Footprint], pixels: np.ndarray) -> np.ndarray:
    """For (scene, class) counts, each scene's share in classes that its place's other dates lack.

    It is 0 unless the scene also lacks theirs: a flood adds a class, but leaves the others. Classes
    that several dates share are a season's.
    """
    shares = pixels / np.maximum(pixels.sum(axis=1, keepdims=True), 1)
    low, high = np.reshape(footprints, (-1, 2, 2)).swapaxes(0, 1)
    areas, found = (high - low).prod(axis=1), np.zeros(len(shares))
    for at, own in enumerate(shares):
        common = (np.minimum(high, high[at]) - np.maximum(low, low[at])).clip(0).prod(axis=1)
        others = common > SAME_GROUND * np.maximum(areas, areas[at])
        others[at] = False
        if others.any():
            usual = np.median(shares[others], axis=0)
            if usual[own < LACKING * usual].sum() > DRIFT_SHARE:
                found[at] = own[shares[others].max(axis=0) < LACKING * own].sum()
    return found
