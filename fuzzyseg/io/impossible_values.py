"""Numbers that no measurement has, and so are fill wherever they occur.

Fill that could be a measurement, such as 0, takes a look at its surroundings: see `fill`.
"""

from collections.abc import Collection

import numpy as np

from fuzzyseg.jit import compiled, flattened

# All lie far enough from zero that one comparison rules them out for most blocks.
LOW_FILLS = (-9999, -32767, -32768, -99999, -999999, -(2**31), -(2**31) + 1)
NETCDF_FILL = 9.969209968386869e36
FLOAT32_LIMIT = 3.39e38


def is_clean(stored: np.ndarray, nodata: Collection[float]) -> bool:
    """Whether a quick pass shows all (layer, z, y, x) numbers to be possible, and not nodata."""
    dtype = stored.dtype
    if dtype.kind in "bu" and not nodata:
        return True
    if not isinstance(stored, np.ndarray) or dtype.char not in "BHILQhilqfd":
        return False
    if dtype.kind == "f":
        low, high = max(LOW_FILLS) + 1, NETCDF_FILL / 2
    else:
        low, high = max(max(LOW_FILLS) + 1, np.iinfo(dtype).min), np.iinfo(dtype).max
    inside = [number for number in nodata if low <= number <= high]
    if len(inside) > 1:
        return False
    limits = (dtype.type(number) for number in (low, high, inside[0] if inside else low))
    return _all_between(*flattened(stored), stored.shape, *limits)


@compiled
def _all_between(
    stored: np.ndarray, steps: tuple, shape: tuple, low: float, high: float, except_for: float
) -> bool:
    for layer, z, y in np.ndindex(shape[:3]):
        row, inside = stored[layer * steps[0] + z * steps[1] + y * steps[2] :], True
        for x in range(shape[3]):
            inside &= (low <= row[x]) & (row[x] <= high) & (row[x] != except_for)
        if not inside:
            return False
    return True


def clear_impossible(plane: np.ndarray, valid: np.ndarray) -> list[float]:
    """Make such pixels invalid, each by its own value. Returns a few of the values."""
    suspect = plane <= max(LOW_FILLS)
    if plane.dtype.kind == "f" and plane.itemsize > 2:
        suspect |= plane >= NETCDF_FILL
    suspect &= valid
    if not suspect.any():
        return []
    values = plane[suspect].astype(np.float64)
    fills = np.array((*LOW_FILLS, NETCDF_FILL), like=values)
    is_fill = np.isin(values, fills) | (np.abs(values) >= FLOAT32_LIMIT)
    valid[suspect] = ~is_fill
    return np.unique(values[is_fill])[:3].tolist()


def fill_note(subject: str) -> str:
    return f"{subject} look like a fill, and are left out. input.detect_fill=false keeps them."
