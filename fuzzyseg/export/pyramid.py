"""An image and its overviews as compressed blocks, waiting on disk to be put in order."""

import math
import threading
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product, repeat
from typing import IO

import numpy as np
from imagecodecs import deflate_decode, deflate_encode, zlibng_encode

from fuzzyseg.execute.executor import Executor, batches
from fuzzyseg.export.image import Image
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import in_whole_cells

BLOCK = 512
# Higher levels take three times as long to save a third of a file that is small anyway.
DEFLATE_LEVEL = 1
_pack_fractions = partial(deflate_encode, level=DEFLATE_LEVEL)
# On runs of one value zlib-ng packs as tightly in half the time. On noise it takes twice as long.
_pack_labels = partial(zlibng_encode, level=2)
# Larger windows leave fewer overviews to be made from decoded blocks, but take more memory.
WINDOW_BYTES, CLUSTER_WINDOW_BYTES = 4 << 20, 64 << 20
MOST_WINDOW_LEVELS = 4
OVERVIEWS_AT_ONCE = 64
"""Each holds the four blocks that it is made from."""

Packed = tuple[int, tuple[int, int, int], bytes]
"""A block's level, its (band, row, column), and its bytes."""


class Pyramid:
    """Each overview keeps every second pixel of the one before, so it invents no class."""

    def __init__(self, image: Image, spool: IO[bytes]) -> None:
        self.shapes = [image.tiles.shape[1:]]
        while max(self.shapes[-1]) > BLOCK:
            height, width = self.shapes[-1]
            self.shapes.append((math.ceil(height / 2), math.ceil(width / 2)))
        self._image, self._spool, self._lock = image, spool, threading.Lock()
        # Every block is this one, at the start of the spool, until it is stored.
        self._empty = _packed(image, np.empty((0, 0)))
        bands, size = len(image.band_names), spool.write(self._empty)
        self.sizes = [
            np.full((bands, *np.ceil(np.divide(shape, BLOCK)).astype(int)), size)
            for shape in self.shapes
        ]
        """For each level, the bytes of every block by (band, row, column)."""
        self._offsets = [np.zeros_like(sizes) for sizes in self.sizes]

    def build(self, executor: Executor) -> None:
        image = self._image
        block_bytes = BLOCK**2 * len(image.band_names) * image.dtype.itemsize
        room = CLUSTER_WINDOW_BYTES if executor.client else WINDOW_BYTES
        levels = max(int(math.log(room / block_bytes, 4)), 0) + 1
        levels = min(levels, MOST_WINDOW_LEVELS, len(self.shapes))
        side = BLOCK << levels - 1
        windows, label = in_whole_cells(image.tiles, (1, side, side)), f"Writing {image.name}"
        pack = partial(_pack_window, image, levels)
        if executor.client:
            for packed in executor.unbatched.map(lambda box: [*pack(box)], windows.filled, label):
                self._store(packed)
        else:
            # Each block is stored as it is made, so that those of many bands never pile up.
            executor = executor.local
            executor.run(lambda box: self._store(pack(box)), windows.filled, label)
        for level in range(levels, len(self.shapes)):
            stored = np.argwhere(self._offsets[level - 1]) // (1, 2, 2)
            places = map(tuple, np.unique(stored, axis=0).tolist())
            for some in batches(places, OVERVIEWS_AT_ONCE):
                quarters = [self._quarters(level, place) for place in some]
                packed_blocks = executor.map(partial(_pack_overview, image), quarters, label)
                self._store(zip(repeat(level), some, list(packed_blocks)))

    def blocks(self, level: int) -> Iterator[bytes]:
        """In the order of `sizes[level].flat`."""
        offsets, sizes = (each[level].ravel().tolist() for each in (self._offsets, self.sizes))
        return map(self._fetch, offsets, sizes)

    def _quarters(self, level: int, place: tuple[int, ...]) -> list[list[bytes]]:
        """The rows of blocks, one level finer, that an overview's block is made from."""
        band, row, column = place
        under = band, slice(2 * row, 2 * row + 2), slice(2 * column, 2 * column + 2)
        offsets, sizes = (each[level - 1][under].tolist() for each in (self._offsets, self.sizes))
        return [list(map(self._fetch, *line)) for line in zip(offsets, sizes, strict=True)]

    def _store(self, blocks: Iterable[Packed]) -> None:
        for level, place, packed in blocks:
            with self._lock:
                self._offsets[level][place] = self._spool.seek(0, 2)
                self.sizes[level][place] = self._spool.write(packed)

    def _fetch(self, offset: int, size: int) -> bytes:
        if not offset:
            return self._empty
        with self._lock:
            self._spool.seek(offset)
            return self._spool.read(size)


def _pack_overview(image: Image, quarters: list[list[bytes]]) -> bytes:
    def halved(packed: bytes) -> np.ndarray:
        unpacked = deflate_decode(packed, out=BLOCK**2 * image.dtype.itemsize)
        return np.frombuffer(unpacked, image.dtype).reshape(BLOCK, BLOCK)[::2, ::2]

    return _packed(image, np.block([list(map(halved, row)) for row in quarters]))


def _pack_window(image: Image, levels: int, box: Box) -> Iterator[Packed]:
    """The blocks of the first levels that lie in a window."""
    for band, pixels in enumerate(image.read(box)[:, 0]):
        for level in range(levels):
            pixels = np.ascontiguousarray(pixels[::2, ::2]) if level else pixels
            for top, left in product(*(range(0, size, BLOCK) for size in pixels.shape)):
                row, column = (box.y.start >> level) + top, (box.x.start >> level) + left
                packed = _packed(image, pixels[top : top + BLOCK, left : left + BLOCK])
                yield level, (band, row // BLOCK, column // BLOCK), packed


def _packed(image: Image, pixels: np.ndarray) -> bytes:
    if pixels.shape == (BLOCK, BLOCK):
        block = np.ascontiguousarray(pixels, image.dtype)
    else:
        block = np.full((BLOCK, BLOCK), image.nodata, image.dtype)
        block[: pixels.shape[0], : pixels.shape[1]] = pixels
    return bytes((_pack_labels if image.legend else _pack_fractions)(block.data.cast("B")))
