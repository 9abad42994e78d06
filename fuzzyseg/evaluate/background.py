"""The values of a truth raster that mean "not labelled", though the file does not declare them.

Only the truth decides, since a choice that depended on the map could flatter it.
"""

from functools import partial

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.io.coded_raster import CodedRaster, reading_tiles

HIGHEST_CODE = 99
"""Classes are numbered up to this. Higher values may be greys, among which 255 is one more."""
APART = 0.9
"""At least this share of the boundaries of plots lies against the ground around them."""


def undeclared_blanks(raster: CodedRaster, executor: Executor) -> list[str]:
    """Their names. Two classes always remain, so both values of a mask count."""
    names = raster.names
    codes = [name for name in names if name not in ("-1", "255")]
    are_codes = all(name.isdigit() and int(name) <= HIGHEST_CODE for name in codes)
    blanks = [name for name in names if name not in codes] if are_codes and codes[1:] else []
    # In a picture or a scan, what surrounds the objects is a class of its own.
    if "0" in names and len(names) - len(blanks) > 2 and raster.mosaic.grid.crs:
        count = partial(_count, raster, names.index("0") + 1)
        counts = executor.map(count, reading_tiles(raster.mosaic).filled, "Reading classes")
        zeros, pixels, beside_zero, boundaries = np.sum(list(counts), axis=0)
        if 2 * zeros > pixels and beside_zero >= APART * boundaries:
            blanks.append("0")
    return blanks


def _count(raster: CodedRaster, code: int, box: Box) -> tuple[int, ...]:
    """A class's pixels, all labelled pixels, the class's boundaries, and all boundaries."""
    codes = raster[box]
    own = boundaries = 0
    for one, other in (codes[:, 1:], codes[:, :-1]), (codes[..., 1:], codes[..., :-1]):
        differ = (one != other) & (one > 0) & (other > 0)
        boundaries += int(differ.sum())
        own += int(np.sum((one[differ] == code) | (other[differ] == code)))
    return int(np.sum(codes == code)), int(np.count_nonzero(codes)), own, boundaries
