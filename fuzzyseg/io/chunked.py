"""Inputs that are decoded in fixed chunks, each once, whatever boxes are asked for."""

import itertools
import math
import os
import threading
import uuid
import weakref
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, cached_property, partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.cache import CHUNKS, Key, room_on_disk
from fuzzyseg.io.decode import Band, StoredMosaic
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import reading
from fuzzyseg.io.remote import PARALLEL_REQUESTS, retried

# Two rows of large tiles, or two layers of large cubes.
ROWS_IN_USE = 4096
PLANES_IN_USE = 512
OVERLAP = 96
"""Pixels that neighbouring tiles may share: two generous halos."""
PATCH_HEIGHT = 64
"""Lower boxes are taken for a sample's patches."""
LARGE_CHUNK_BYTES = 8 << 20
WIDEST_BLOCK = 512
"""Wider chunks are strips, which the next patch in the row needs at once."""

_decoding: weakref.WeakValueDictionary[Hashable, threading.Lock] = weakref.WeakValueDictionary()
_decoding_lock = threading.Lock()
_single_pass = ContextVar("single_pass", default=False)
_previewing = ContextVar("previewing", default=False)


def single_pass() -> AbstractContextManager[None]:
    """Promise that this thread's reads have no halo, so that whole chunks need not be cached."""
    return _switched_on(_single_pass)


def previewing() -> AbstractContextManager[None]:
    """Say that this thread's reads come before the tiles, which will want the same chunks."""
    return _switched_on(_previewing)


@contextmanager
def _switched_on(switch: ContextVar[bool]) -> Iterator[None]:
    token = switch.set(True)
    try:
        yield
    finally:
        switch.reset(token)


class _Overlap(NamedTuple):
    """Of a chunk and a box, along one axis."""

    start: int
    span: slice
    """The chunk's place in the image."""
    own: slice
    """The overlap's place in the chunk."""
    in_box: slice
    is_shared: bool
    """Whether the next tile along the axis may read the chunk too."""


class ChunkedMosaic(StoredMosaic):
    lease: Lease
    chunk: Triple
    cache = CHUNKS
    sequential = False
    """Whether the file can only be decoded from its start, so that it is best done in one go."""
    is_remote = False
    """Whether each decoding waits for a server, however many chunks it asks for."""
    is_slow = False
    """Whether decoding costs many times as much as a trip to the disk and back, as JPEG 2000 does.
    The chunks that the sample decodes then all wait there for the tiles."""

    def __init__(
        self,
        name: str,
        grid: Grid,
        stored_dtype: np.dtype,
        bands: Sequence[Band],
        masks: Sequence[Band] = (),
    ) -> None:
        super().__init__(name, grid, stored_dtype, bands, masks)
        self.image_key = uuid.uuid4().hex
        """Tells its chunks from those of other images on the same lease, such as the other
        variables of a file. Copies of it share the key, and so their chunks."""

    @cached_property
    def read_memory(self) -> int:  # type: ignore[override]
        """A chunk of hundreds of bands is large, and held by the decoder as well as by us."""
        size = math.prod(self.chunk) * len(self.band_names) * self.stored_dtype.itemsize
        return 2 * size if size > LARGE_CHUNK_BYTES else 0

    @abstractmethod
    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        """The stored (layer, z, y, x) numbers of each box in turn.

        A box is one chunk, or in a flat image a rectangle of whole chunks.
        """

    def stored(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        if _single_pass.get() and self._is_whole_chunks(box):
            with reading(self.name):
                return self._decoded_box(indices, box)
        values = np.empty((len(indices), *box.shape), self.stored_dtype)
        if self.is_remote and not self.sequential and self.chunk[2] <= WIDEST_BLOCK:
            self._fetch_together(indices, self._chunks(box))
        waiting, release = self._overlaps(box), self._releaser(indices, box)
        # Chunks that another thread is decoding are left for last, so threads share the work.
        for wait in (False, True):
            overlaps, waiting = waiting, []
            for z, y, x in overlaps:
                key = self.lease.key, (self.image_key, indices, (z.start, y.start, x.start))
                if (chunk := self.cache.get(key)) is None:
                    chunk = self._decoded_once(indices, Box(z.span, y.span, x.span), key, wait)
                if chunk is None:
                    waiting.append((z, y, x))
                    continue
                values[:, z.in_box, y.in_box, x.in_box] = chunk[:, z.own, y.own, x.own]
                release(key, y.is_shared or x.is_shared)
        return values

    def is_cached(self) -> bool:
        """Whether all of it can be read without decoding."""
        places = Tiles(self.grid.shape, self.chunk)
        return all(self.cache.get(self._key(self.indices, at)) is not None for at in places)

    def _overlaps(self, box: Box) -> list[tuple[_Overlap, ...]]:
        """For each chunk under a box, how they overlap along each axis."""
        margin, axes = 0 if _single_pass.get() else OVERLAP, []
        for axis, side, size in zip(box, self.chunk, self.grid.shape, strict=True):
            axes.append(overlaps := list[_Overlap]())
            for start in range(axis.start - axis.start % side, axis.stop, side):
                span = slice(start, min(start + side, size))
                low, high = max(start, axis.start), min(span.stop, axis.stop)
                own = slice(low - start, high - start)
                in_box = slice(low - axis.start, high - axis.start)
                is_shared = axis.stop < size and span.stop > axis.stop - margin
                overlaps.append(_Overlap(start, span, own, in_box, is_shared))
        return list(itertools.product(*axes))

    def _fetch_together(self, indices: tuple[int, ...], places: list[Box]) -> None:
        """Cache the missing chunks in one wait: GDAL asks for all the blocks of a box at once."""
        with ExitStack() as held, reading(self.name):
            missing = []
            for place in places:
                key = self._key(indices, place)
                if self.cache.get(key) is None and (lock := _lock_for(key)).acquire(blocking=False):
                    held.callback(lock.release)
                    missing.append(place)
            boxes = _rectangles(missing)
            apply = _fetchers(os.getpid()).map if len(boxes) > 1 else map
            for box, values in zip(
                boxes, apply(partial(self._decoded_box, indices), boxes), strict=True
            ):
                for place in self._chunks(box):
                    chunk = values[:, *place.within(box)].copy()
                    self.cache.put(self._key(indices, place), chunk, self._working_set(indices))

    def _decoded_box(self, indices: tuple[int, ...], box: Box) -> np.ndarray:
        (values,) = retried(self.name, lambda: list(self.decode(indices, [box])))
        return values

    def _is_whole_chunks(self, box: Box) -> bool:
        return not (self.sequential or self.grid.is_volume) and all(
            axis.start % side == 0 and (axis.stop % side == 0 or axis.stop == size)
            for axis, side, size in zip(box, self.chunk, self.grid.shape, strict=True)
        )

    def _decoded_once(
        self, indices: tuple[int, ...], place: Box, key: Key, wait: bool
    ) -> np.ndarray | None:
        """None if another thread is decoding it, and we are not to `wait`."""
        lock = _lock_for(key[0] if self.sequential else key)
        if not lock.acquire(blocking=wait):
            return None
        try:
            if (chunk := self.cache.get(key)) is not None:
                return chunk
            with reading(self.name):
                return retried(self.name, partial(self._decoded, indices, place))
        finally:
            lock.release()

    def _releaser(self, indices: tuple[int, ...], box: Box) -> Callable[[Key, bool], None]:
        """The function that releases each of a box's chunks, if the next tiles will not need it.

        It takes the chunk's key, and whether the next tile or the next row of tiles shares it.
        """
        is_patch = not _single_pass.get() and self._is_patch(box)
        is_strip = min(self.chunk[2], self.grid.shape[2]) > WIDEST_BLOCK
        is_awaited = _previewing.get() or (is_patch and (self.is_slow or is_strip))
        if self.sequential or self.grid.is_volume or is_awaited:
            return lambda key, is_shared: None
        # The tiles will want a patch's chunks too, but in a huge input not soon enough.
        size = self.grid.size * len(indices) * self.stored_dtype.itemsize
        if is_patch and (self.is_remote or size <= room_on_disk()):
            return lambda key, is_shared: self.cache.set_aside(key, is_costly=self.is_remote)
        return lambda key, is_shared: None if is_shared and not is_patch else self.cache.retire(key)

    def _is_patch(self, box: Box) -> bool:
        return box.shape[1] < PATCH_HEIGHT and 0 < box.y.start < box.y.stop < self.grid.shape[1]

    def _decoded(self, indices: tuple[int, ...], wanted: Box) -> np.ndarray:
        places = self._chunks(self.grid.box) if self.sequential else [wanted]
        working_set = self._working_set(indices)
        for place, chunk in zip(places, self.decode(indices, places), strict=True):
            self.cache.put(self._key(indices, place), chunk, working_set)
            if place == wanted:
                found = chunk
        return found

    def _working_set(self, indices: tuple[int, ...]) -> int:
        in_use = self._pixels_in_use() * len(indices) * self.stored_dtype.itemsize
        return max(in_use, room_on_disk()) if self.is_slow else in_use

    def _pixels_in_use(self) -> int:
        planes, rows, columns = self.grid.shape
        if self.sequential:
            return self.grid.size
        if self.grid.is_volume:
            return min(planes, PLANES_IN_USE) * rows * columns
        return min(rows, ROWS_IN_USE) * columns

    def _key(self, indices: tuple[int, ...], place: Box) -> Key:
        return self.lease.key, (self.image_key, indices, place.start)

    def _chunks(self, box: Box) -> list[Box]:
        return [Box(z.span, y.span, x.span) for z, y, x in self._overlaps(box)]


@cache
def _fetchers(process: int) -> ThreadPoolExecutor:
    """Lasting threads, since each keeps its own connections. A forked process needs new ones."""
    return ThreadPoolExecutor(PARALLEL_REQUESTS)


def _lock_for(key: Hashable) -> threading.Lock:
    with _decoding_lock:
        return _decoding.setdefault(key, threading.Lock())


def _rectangles(chunks: list[Box]) -> list[Box]:
    """Flat chunks, joined where they share a whole side: first into rows, then across those."""
    for along, across in (("x", "y"), ("y", "x")):
        joined: list[Box] = []
        for box in sorted(chunks, key=attrgetter(across, along)):
            span = getattr(box, along)
            is_in_line = joined and getattr(joined[-1], across) == getattr(box, across)
            if is_in_line and getattr(joined[-1], along).stop == span.start:
                span = slice(getattr(joined.pop(), along).start, span.stop)
            joined.append(box._replace(**{along: span}))
        chunks = joined
    return chunks
