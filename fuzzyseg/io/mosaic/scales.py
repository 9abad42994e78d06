"""Refusing tiles or dates whose values are not on one scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.mosaic import Mosaic

PROBE_SIDE = 32
MOST_PROBED = 16
"""Files of each data type whose values are looked at."""


class _Level(NamedTuple):
    top: float
    """Nearly the largest value seen."""
    mosaic: Mosaic

    def __str__(self) -> str:
        return f"{self.mosaic.name} holds {self.mosaic.dtype} values up to about {self.top:.4g}"


def check_scales(mosaics: Sequence[Mosaic], advice: str) -> None:
    """Refuse 8 bits beside 16, and fractions of 1 beside counts.

    Classes would follow the files rather than the ground. Nothing says how to convert: 16 bits
    may hold 12, or reflectance times 10,000.
    """
    dtypes = {mosaic.dtype for mosaic in mosaics}
    # A lone band, such as height, may well be near 0 in one tile and large in the next.
    may_be_fractions = len(mosaics[0].band_names) > 2 or len(dtypes) > 1
    has_fractions = may_be_fractions and any(dtype.kind == "f" for dtype in dtypes)
    has_bytes = np.dtype(np.uint8) in dtypes and len(dtypes) > 1
    # Products state their scale, and it has been applied.
    if len(mosaics) < 2 or all(m.quantity for m in mosaics) or not (has_fractions or has_bytes):
        return
    levels = []
    for dtype in sorted(dtypes, key=str):
        alike = [mosaic for mosaic in mosaics if mosaic.dtype == dtype]
        levels += [_level(mosaic) for mosaic in alike[:: -(-len(alike) // MOST_PROBED)]]
    levels = sorted((level for level in levels if level.top > 0), key=lambda level: level.top)
    for low in levels:
        high = levels[-1]
        is_shallower = low.mosaic.dtype == np.uint8 and high.top > 2 * 255
        is_fraction = low.mosaic.dtype.kind == "f" and low.top <= 1.5
        if is_shallower or (is_fraction and high.top > max(20, 100 * low.top)):
            raise InputError(f"{low}, but {high}, so they are not on one scale. {advice}")


def _level(mosaic: Mosaic) -> _Level:
    """From a window in the middle, or if that is empty, from one nearer a corner."""
    for share in (0.5, 0.2, 0.8):
        point = Box(*(slice(int(n * share), int(n * share) + 1) for n in mosaic.grid.shape))
        block = mosaic.read(point.padded((0, PROBE_SIDE // 2, PROBE_SIDE // 2), mosaic.grid.shape))
        if (values := block.values[block.valid_by_band]).any():
            return _Level(float(np.percentile(np.abs(values.astype(np.float64)), 90)), mosaic)
    return _Level(0.0, mosaic)
