"""Medians of the valid pixels: of each window, or of several images of one place.

A sorting network makes the same comparisons for every pixel, so it sorts a whole run of
pixels at once with vector instructions.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from fuzzyseg.geometry.box import Triple
from fuzzyseg.jit import compiled
from fuzzyseg.kernels.cpu.compiling import aligned_zeros
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.windows import as_float32, window_sum

_RUN = 256


def window_median(block: Block, reach: Triple, every: int = 1) -> np.ndarray:
    """(band, z, y, x) float32 medians, centre included; 0 where a window holds nothing.

    With `every`, only the neighbours at multiples of it count, which is quicker on long windows.
    """
    taps = [np.arange(-radius, radius + 1) % every == 0 for radius in reach]
    # Missing pixels sort last, so the median lies halfway through the counted ones.
    padded = np.pad(
        np.where(block.valid, as_float32(block), np.float32(np.inf)),
        [(0, 0), *((radius, radius) for radius in reach)],
        constant_values=np.inf,
    )
    counts = window_sum(block.valid, block.valid, *taps).astype(np.int32)
    offsets = np.argwhere(np.einsum("i,j,k", *taps)).copy()
    medians = np.zeros(block.values.shape, np.float32)
    windows = aligned_zeros(len(offsets), _RUN)
    for band, out in zip(np.ascontiguousarray(padded), medians, strict=True):
        _medians(band, counts, offsets, median_network(len(offsets)), windows, out)
    return medians


def median_of_images(
    images: Sequence[np.ndarray], valid: Sequence[np.ndarray], out: np.ndarray
) -> None:
    """Write each pixel's median over the images that are valid there, or NaN, into `out`.

    All arrays have one shape, and `out` is contiguous floats.
    """
    # The kernel takes addresses, as copying the images into one array would double its time.
    images = [np.ascontiguousarray(image, out.dtype) for image in images]
    valid = [np.ascontiguousarray(mask, bool) for mask in valid]
    if any(array.shape != out.shape for array in (*images, *valid)) or not out.flags.c_contiguous:
        raise ValueError("The images, their masks and the contiguous result must have one shape.")
    pairs = zip(images, valid, strict=True)
    addresses = np.array([(image.ctypes.data, mask.ctypes.data) for image, mask in pairs], np.uintp)
    slots = aligned_zeros(len(images) + 3, _RUN * out.itemsize // 4).view(out.dtype)
    _image_medians(addresses, median_network(len(images)), slots, out.reshape(-1))


@cache
def median_network(size: int) -> np.ndarray:
    """The pairs of Batcher's odd-even merge sort that decide the lower half of the order."""
    powers = [1 << exponent for exponent in range((size - 1).bit_length())]
    pairs = [
        (low, low + gap)
        for merged in powers
        for gap in reversed(powers)
        if gap <= merged
        for start in range(gap % merged, size - gap, 2 * gap)
        for low in range(start, min(start + gap, size - gap))
        if low // (2 * merged) == (low + gap) // (2 * merged)
    ]
    needed, kept = set(range(size // 2 + 1)), []
    for pair in reversed(pairs):
        if needed.intersection(pair):
            needed.update(pair)
            kept.append(pair)
    return np.array(kept[::-1], np.int64).reshape(-1, 2)


@compiled
def _medians(
    padded: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
    network: np.ndarray,
    windows: np.ndarray,
    out: np.ndarray,
) -> None:
    depth, height, width = out.shape
    for row in range(depth * height):
        z, y = row // height, row % height
        for start in range(0, width, _RUN):
            run = min(_RUN, width - start)
            for slot in range(len(offsets)):
                plane = padded[z + offsets[slot, 0]]
                source = plane[y + offsets[slot, 1], start + offsets[slot, 2] :]
                for at in range(run):
                    windows[slot, at] = source[at]
            _sort(windows, network, run)
            for at in range(run):
                count = counts[z, y, start + at]
                if count > 0:
                    lower, upper = windows[(count - 1) >> 1, at], windows[count >> 1, at]
                    out[z, y, start + at] = lower + (upper - lower) * np.float32(0.5)


@compiled
def _image_medians(
    addresses: np.ndarray, network: np.ndarray, slots: np.ndarray, out: np.ndarray
) -> None:
    """`slots` has a row for each image, and three more to work in."""
    counts, lower, upper = slots[-3], slots[-2], slots[-1]
    number = out.dtype.type
    for start in range(0, len(out), _RUN):
        run = min(_RUN, len(out) - start)
        for at in range(run):
            counts[at], lower[at], upper[at] = 0, np.nan, np.nan
        for image in range(len(addresses)):
            values = numba.carray(_pointer(addresses[image, 0]), len(out), out.dtype)[start:]
            valid = numba.carray(_pointer(addresses[image, 1]), len(out), np.uint8)[start:]
            slot = slots[image]
            for at in range(run):
                value = values[at]
                slot[at] = value if valid[at] else number(np.inf)
                counts[at] += number(valid[at] != 0)
        _sort(slots, network, run)
        # Unlike indexing by the count, this takes the middle two with vector instructions.
        for rank in range(len(addresses) // 2 + 1):
            slot, below = slots[rank], number(2 * rank)
            for at in range(run):
                value, count, low, high = slot[at], counts[at], lower[at], upper[at]
                lower[at] = (value if count > below else low) + number(0)  # As in `_sort`.
                upper[at] = value if count >= below else high
        result = out[start:]
        for at in range(run):
            result[at] = (lower[at] + upper[at]) * number(0.5)


@compiled
def _sort(slots: np.ndarray, network: np.ndarray, run: int) -> None:
    """Order the lower half of each of the first `run` columns."""
    for pair in range(len(network)):
        low, high = slots[network[pair, 0]], slots[network[pair, 1]]
        for at in range(run):
            first, second = low[at], high[at]
            # Without the zero, LLVM writes only the values that move. AMD's processors take five
            # times as long over such a masked store.
            low[at], high[at] = min(first, second) + np.float32(0), max(first, second)


def _as_pointer(_context: Any, address: Any) -> Any:
    """Numba's recipe for turning an integer into a pointer, inside a compiled loop."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), emit


_pointer: Any = intrinsic(_as_pointer)
