"""Decoded chunks, shared by all threads.

Tiles come back to a chunk for their halo, or for the next part of a strip. Chunks that are
waiting for that stay in memory, and overflow into temporary files. Retired ones soon go.
"""

import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np

from fuzzyseg.io.lease import RELEASERS

MEMORY_BYTES = 40 << 20
RETIRED_BYTES = 8 << 20
DISK_BYTES = 1 << 30
SEGMENT_BYTES = 128 << 20

Key = tuple[str, Hashable]
"""A lease's key, and which of its chunks."""


class _Segment:
    """A nameless file that only grows, and vanishes with its last reader or its process."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="fuzzyseg-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self.size = 0
        self.places: dict[Key, tuple[int, np.dtype, tuple[int, ...]]] = {}

    def append(self, key: Key, chunk: np.ndarray) -> None:
        self.file.seek(self.size)
        if self.file.write(np.ascontiguousarray(chunk).data) == chunk.nbytes:
            self.places[key] = self.size, chunk.dtype, chunk.shape
            self.size += chunk.nbytes

    def view(self, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        """Mapped only while in use, so that the file never counts as the process's memory."""
        return np.memmap(self.file, dtype, "r", offset, shape)


class _Shelf(OrderedDict[Key, np.ndarray]):
    """Chunks in memory, oldest first."""

    nbytes = 0

    def add(self, key: Key, chunk: np.ndarray) -> None:
        self.take(key)
        self[key] = chunk
        self.nbytes += chunk.nbytes

    def take(self, key: Key) -> np.ndarray | None:
        if (chunk := self.pop(key, None)) is not None:
            self.nbytes -= chunk.nbytes
        return chunk

    def overflow(self, limit: int) -> Iterator[tuple[Key, np.ndarray]]:
        """Remove the oldest, but never the only one, however large it is."""
        while self.nbytes > limit and len(self) > 1:
            key, chunk = self.popitem(last=False)
            self.nbytes -= chunk.nbytes
            yield key, chunk


class ChunkCache:
    def __init__(self) -> None:
        # Re-entrant because the garbage collector can end a lease at any moment.
        self._lock = threading.RLock()
        self._waiting, self._retired = _Shelf(), _Shelf()
        self._segments: list[_Segment] = []

    def get(self, key: Key) -> np.ndarray | None:
        with self._lock:
            for shelf in (self._waiting, self._retired):
                if (chunk := shelf.get(key)) is not None:
                    shelf.move_to_end(key)
                    return chunk
            for segment in self._segments:
                if place := segment.places.get(key):
                    return segment.view(*place)
        return None

    def put(self, key: Key, chunk: np.ndarray, working_set: int) -> None:
        """Keep a chunk of an input that needs `working_set` bytes kept to be decoded only once."""
        with self._lock:
            self._waiting.add(key, chunk)
            list(self._retired.overflow(RETIRED_BYTES))
            for oldest, evicted in self._waiting.overflow(MEMORY_BYTES):
                # Without room on the disk, chunks are merely decoded again.
                with suppress(OSError):
                    self._spill(oldest, evicted, max(DISK_BYTES, working_set + SEGMENT_BYTES))

    def retire(self, key: Key) -> None:
        """Say that a chunk is unlikely to be read again."""
        with self._lock:
            if (chunk := self._waiting.take(key)) is not None:
                self._retired.add(key, chunk)

    def release(self, lease: str) -> None:
        with self._lock:
            for shelf in (self._waiting, self._retired):
                for key in list(shelf):
                    if key[0] == lease:
                        shelf.take(key)
            for segment in self._segments:
                for key in list(segment.places):
                    if key[0] == lease:
                        segment.places.pop(key, None)
            self._segments = [segment for segment in self._segments if segment.places]

    def _spill(self, key: Key, chunk: np.ndarray, limit: int) -> None:
        segments = self._segments
        if not segments or segments[-1].size >= SEGMENT_BYTES:
            segments = self._segments = [*segments[-(limit // SEGMENT_BYTES) :], _Segment()]
        segments[-1].append(key, chunk)


CHUNKS = ChunkCache()
RELEASERS.append(CHUNKS.release)
