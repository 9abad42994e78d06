"""The median of several dates on one grid, computed a chunk at a time as it is read."""

import math
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.cache import ChunkCache, Key
from fuzzyseg.io.chunked import ChunkedMosaic, single_pass
from fuzzyseg.io.decode import plain_bands
from fuzzyseg.io.lease import RELEASERS, Lease
from fuzzyseg.io.mosaic.views import View, files_of
from fuzzyseg.io.readers.arrays import LazyMosaic
from fuzzyseg.io.sharing import help_or_pause, shared_map
from fuzzyseg.io.spool import Spool
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.preprocess.median import median_of_images

HELD_BYTES = 52 << 20
"""The most that a read keeps of its dates in memory. Further dates wait in a temporary file."""
PIECE_BYTES = 8 << 20
"""How much of them is read back at once."""
CHUNK_SIDE = 512
"""Smaller chunks spend their time in Python, and larger ones fall out of the processor's cache."""
MOST_CHUNK_PIXELS = 1 << 20
MANY_CHUNKS = 1000
"""With more, a sample's patches rarely share a chunk, so they are computed on their own."""


class DateMedian(View):
    """Each band's median over the dates that have data at a pixel. The parts are the dates."""

    def __init__(self, dates: Sequence[Mosaic]) -> None:
        super().__init__(dates, dates[0].grid)
        self.dtype = np.result_type(self.dtype, np.float32)
        self.chunks = _MedianChunks(dates, self.dtype)
        self.read_memory += self.chunks.read_memory

    def confine(self, box: Box) -> None:
        self.chunks.wanted = box

    def read(self, box: Box) -> Block:
        layers = self.chunks.stored(self.chunks.indices, box)
        return Block.of_bands(layers[:-1], ~np.isnan(layers[:-1]), layers[-1].astype(np.uint16))


class _MedianChunks(ChunkedMosaic):
    """Layers of medians, with NaN where no date has data, and a last layer that counts the dates.

    Caching these rather than the dates' own chunks serves the tiles' halos and the sample
    with a fraction of the bytes.
    """

    # Its own, so that the chunks of the dates, which cost far less, never push these out.
    cache = ChunkCache()
    RELEASERS.append(cache.release)
    is_slow = True

    def __init__(self, dates: Sequence[Mosaic], dtype: np.dtype) -> None:
        first, bands = dates[0], len(dates[0].band_names)
        super().__init__(first.name, first.grid, dtype, plain_bands(bands + 1))
        self.images, self.lease = tuple(dates), Lease()
        self.wanted = self.grid.box
        """Chunks are left empty outside it."""
        image_bytes = bands * dtype.itemsize + 1
        self.chunk = _chunk_shape(first, HELD_BYTES // (len(dates) * image_bytes))
        image_bytes *= math.prod(map(min, self.chunk, self.grid.shape))
        # Beside the dates: the medians, and one date twice over while it is decoded.
        self.read_memory = min(len(dates) * image_bytes, HELD_BYTES + PIECE_BYTES) + 3 * image_bytes

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        if self._is_patch(box) and len(Tiles(self.wanted.shape, self.chunk)) > MANY_CHUNKS:
            return self._medians(box)
        return super().stored(indices, box)

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        for box in boxes:
            wanted = box.overlap(self.wanted) or box
            # What Dask has computed can be read in any pieces, and small ones need no spool.
            files = (file for image in self.images for file in files_of(image))
            is_held = all(isinstance(file, LazyMosaic) and file.is_computed(box) for file in files)
            if wanted == box and not is_held:
                yield self._medians(box)
                continue
            layers = np.zeros((len(self.bands), *box.shape), self.stored_dtype)
            for tile in Tiles.cubes(wanted.shape, CHUNK_SIDE // 2 if is_held else wanted.size):
                piece = tile.within(self.grid.box.within(wanted))
                layers[:, *piece.within(box)] = self._medians(piece)
            yield layers

    def _decoded_once(
        self, indices: tuple[int, ...], place: Box, key: Key, wait: bool
    ) -> np.ndarray | None:
        """A small area has fewer chunks than there are threads, so those that wait read dates."""
        while (chunk := super()._decoded_once(indices, place, key, False)) is None and wait:
            help_or_pause()
        return chunk

    def _medians(self, box: Box) -> np.ndarray:
        layers = np.full((len(self.bands), box.size), np.nan, self.stored_dtype)
        counts, counting = np.zeros(box.shape, np.uint16), threading.Lock()

        def keep(image: Mosaic) -> tuple[Sequence[Any], Sequence[Any]] | None:
            """The planes of a date's values and of their validity, unless it has no data."""
            block = image.read(box)
            if not (clear := block.has_data).any():
                return None
            with counting:
                np.add(counts, clear, out=counts)
            valid = block.valid[np.newaxis] if block.present is None else block.present
            return spool.keep(block.values), spool.keep(valid)

        def write_medians(piece: slice) -> None:
            masks = [own[0][piece] for _, own in dates]
            for band, medians in enumerate(layers[:-1]):
                for at, (_, own) in enumerate(dates):
                    if 0 < band < len(own):
                        masks[at] = own[band][piece]
                values = [planes[band][piece] for planes, _ in dates]
                median_of_images(values, masks, medians[piece])

        with single_pass(), Spool(HELD_BYTES) as spool:
            if dates := list(filter(None, shared_map(keep, self.images))):
                step = PIECE_BYTES // (layers.itemsize * len(dates))
                shared_map(write_medians, (slice(at, at + step) for at in range(0, box.size, step)))
        layers[-1] = counts.ravel()
        return layers.reshape(-1, *box.shape)


def _chunk_shape(date: Mosaic, pixels: int) -> Triple:
    """Whole chunks of a date's finest file, so that each is decoded once and never cached.

    They are as many as fit in `CHUNK_SIDE` and in so many pixels, and at least one.
    """
    chunked = (file for file in files_of(date) if isinstance(file, ChunkedMosaic))
    files = [file for file in chunked if math.prod(file.chunk) <= MOST_CHUNK_PIXELS]
    finest = max(files, key=lambda file: file.grid.size, default=None)
    _, rows, columns = finest.chunk if finest else (1, CHUNK_SIDE // 2, CHUNK_SIDE // 2)
    across = max(min(CHUNK_SIDE // columns, pixels // (rows * columns)), 1)
    down = max(min(CHUNK_SIDE**2, pixels) // (rows * columns * across), 1)
    return 1, rows * down, columns * across
