"""Handing a view to a compiled loop without copying it."""

import numpy as np
from numpy.lib.stride_tricks import as_strided


def flattened(values: np.ndarray) -> tuple[np.ndarray, tuple[int, ...]]:
    """The memory that an array spans, and its strides in elements. The last of them is 1.

    Numba would compile again for a view, and not know that its rows are contiguous.
    """
    size = values.itemsize
    if values.strides[-1] != size or min(values.strides) < 0 or not values.flags.aligned:
        values = np.require(values, requirements=["C", "ALIGNED"])
    steps = tuple(stride // size for stride in values.strides)
    extent = 1 + sum(step * (count - 1) for step, count in zip(steps, values.shape, strict=True))
    return as_strided(values, (extent,), (size,), writeable=False), steps
