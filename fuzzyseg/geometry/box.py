"""Boxes of pixels. Every image is (z, y, x); a flat one has a single plane."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

Triple = tuple[int, int, int]
NO_REACH: Triple = (0, 0, 0)


def add_reaches(*reaches: Triple) -> Triple:
    """The reach of several steps that run one after another."""
    z, y, x = (sum(axis) for axis in zip(NO_REACH, *reaches, strict=True))
    return z, y, x


class Box(NamedTuple):
    """Three slices with explicit bounds: index with `array[box]` or `array[:, *box]`."""

    z: slice
    y: slice
    x: slice

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls(*(slice(0, size) for size in shape))

    @classmethod
    def between(cls, start: Iterable[int], stop: Iterable[int]) -> "Box":
        """From its first pixel, up to but without `stop`."""
        return cls(*map(slice, map(int, start), map(int, stop)))

    @classmethod
    def of_pixel(cls, pixel: Iterable[int]) -> "Box":
        return cls(*(slice(at, at + 1) for at in pixel))

    @classmethod
    def around(cls, pixels: np.ndarray) -> "Box":
        """The least box that holds (3, pixel) places."""
        return cls.between(pixels.min(axis=1), pixels.max(axis=1) + 1)

    @property
    def start(self) -> Triple:
        return self.z.start, self.y.start, self.x.start

    @property
    def stop(self) -> Triple:
        return self.z.stop, self.y.stop, self.x.stop

    @property
    def shape(self) -> Triple:
        return self.z.stop - self.z.start, self.y.stop - self.y.start, self.x.stop - self.x.start

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def holds(self, pixels: np.ndarray) -> np.ndarray:
        """Which of (3, pixel) places lie inside."""
        is_within = (self.start <= pixels.T) & (self.stop > pixels.T)
        return np.logical_and.reduce(is_within, axis=1)

    def padded(self, halo: Triple, shape: Triple) -> "Box":
        """Grown by `halo` on every side, but not past an image of `shape`."""
        return Box(
            *(
                slice(max(axis.start - reach, 0), min(axis.stop + reach, size))
                for axis, reach, size in zip(self, halo, shape, strict=True)
            )
        )

    def within(self, outer: "Box") -> "Box":
        """The same pixels, counted from the corner of `outer`."""
        # This runs for every chunk that is read, and a loop takes thrice as long.
        (z, y, x), (front, top, left) = self, outer.start
        return Box(
            slice(z.start - front, z.stop - front),
            slice(y.start - top, y.stop - top),
            slice(x.start - left, x.stop - left),
        )

    def overlap(self, other: "Box") -> "Box | None":
        spans = []
        for own, others in zip(self, other, strict=True):
            if (start := max(own.start, others.start)) >= (stop := min(own.stop, others.stop)):
                return None
            spans.append(slice(start, stop))
        return Box(*spans)
