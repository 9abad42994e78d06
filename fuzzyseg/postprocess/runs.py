"""Run-length encoding along x, which makes work follow the boundaries instead of the pixels.

A bit per pixel marks where runs start, so the run at any pixel is one count of bits away.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint64
from numba.extending import intrinsic

from fuzzyseg.jit import compiled


@dataclass(frozen=True)
class Runs:
    """Stretches of one label in a (z, y, x) array. No run crosses the end of a row."""

    labels: np.ndarray
    words: np.ndarray
    """A bit for each pixel, set where a run starts, and one more for the end of the array."""
    earlier: np.ndarray
    """The number of runs that start before each word."""
    bounds: np.ndarray
    """The flat index where each run starts, and then the array's size."""

    @classmethod
    def of(cls, labels: np.ndarray) -> "Runs":
        labels = np.ascontiguousarray(labels).view()
        # Numba would compile once for writable labels and again for the others.
        labels.flags.writeable = False
        flat = labels.ravel()
        starts_run = np.empty((flat.size // 64 + 1) * 64, bool)
        np.not_equal(flat[1:], flat[:-1], out=starts_run[1 : flat.size])
        starts_run[flat.size :] = False
        words = np.packbits(starts_run, bitorder="little").view("<u8")
        return cls(labels, words, *_index(words, flat.size, labels.shape[2]))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """As compiled functions take them."""
        return self.labels, self.words, self.earlier, self.bounds

    @property
    def starts(self) -> np.ndarray:
        return self.bounds[:-1]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    def sums(self, pixels: np.ndarray, dtype: type) -> np.ndarray:
        """Each run's sum of an array that broadcasts to the labels."""
        flat = np.broadcast_to(pixels, self.labels.shape).ravel()
        return np.add.reduceat(flat, self.starts, dtype=dtype)


def _popcount(_context: Any, word: Any) -> Any:
    """The processor's own count of set bits, which numba does not expose."""
    return uint64(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


_count_bits: Any = intrinsic(_popcount)

# Indices are unsigned below wherever that spares a hot loop the check for negative ones.


@compiled
def _index(words: np.ndarray, size: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the start of each row, and give `earlier` and `bounds`."""
    one, count = uint64(1), uint64(0)
    for pixel in range(0, size + 1, width):
        words[pixel >> 6] |= one << uint64(pixel & 63)
    earlier = np.empty(len(words), np.intp)
    for index in range(len(words)):
        earlier[index] = count
        count += _count_bits(words[index])
    bounds, count = np.empty(np.intp(count), np.intp), uint64(0)
    for index in range(len(words)):
        word = words[index]
        while word:
            bounds[count] = uint64(index << 6) + _count_bits(~word & (word - one))
            count += one
            word &= word - one
    return earlier, bounds


@compiled
def run_at(words: np.ndarray, earlier: np.ndarray, pixel: int) -> int:
    """The run that holds a flat index."""
    index = uint64(pixel >> 6)
    return earlier[index] + np.intp(_count_bits(words[index] << uint64(~pixel & 63))) - 1
