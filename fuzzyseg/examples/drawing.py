"""Drawing a bounded number of example pixels from each class, tile by tile."""

from collections.abc import Iterable, Sequence

import numpy as np

from fuzzyseg.examples.examples import EXAMPLE_PIXEL
from fuzzyseg.geometry.box import Box, Triple

MOST_PIXELS = 4096
"""The most example pixels that one file gives. Its classes share them equally."""
LEAST_PER_CLASS = 64
REGION_SIDE = 32
"""A raster's regions are its polygons. But in one that labels most of its ground, a region may be
nearly all of its class, so large ones are cut into squares of this side."""
BACKGROUND = "background"

Drawn = tuple[np.ndarray, np.ndarray]
"""Example pixels, and their random keys. The lowest keys of each class are kept."""
EarlierDraws = dict[Triple, tuple[tuple, Drawn]]
"""The labelling page's cache: for each tile's corner, its polygons and the pixels drawn there."""


def draw_from(
    box: Box, places: np.ndarray, codes: np.ndarray, odds: np.ndarray | float, quota: int
) -> Drawn:
    """Draw up to `quota` pixels of each class from the flat `places` in a box.

    A pixel with twice the `odds` is half as likely to be drawn.
    """
    keys = np.random.default_rng(box.start).standard_exponential(len(places)) * odds
    kept = _lowest(codes, keys, quota)
    pixels = np.zeros(len(kept), EXAMPLE_PIXEL)
    pixels["pixel"] = np.transpose(np.unravel_index(places[kept], box.shape)) + box.start
    pixels["code"] = codes[kept]
    return pixels, keys[kept]


def _lowest(codes: np.ndarray, keys: np.ndarray, quota: int) -> np.ndarray:
    kept = [np.zeros(0, int)]
    for code in np.flatnonzero(np.bincount(codes)):
        own = np.flatnonzero(codes == code)
        kept.append(own[np.argpartition(keys[own], quota)[:quota]] if len(own) > quota else own)
    return np.sort(np.concatenate(kept))


def gather(parts: Iterable[Drawn], quota: int) -> np.ndarray:
    pixels, keys = np.zeros(0, EXAMPLE_PIXEL), np.zeros(0)
    for more, more_keys in parts:
        pixels, keys = np.concatenate([pixels, more]), np.concatenate([keys, more_keys])
        kept = _lowest(pixels["code"], keys, quota)
        pixels, keys = pixels[kept], keys[kept]
    return pixels


def quota_for(names: Sequence[str]) -> int:
    return max(MOST_PIXELS // max(len(names), 1), LEAST_PER_CLASS)
