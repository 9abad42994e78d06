"""Decoded chunks, shared by all threads: the latest in memory, earlier ones in temporary files.

Decoding costs many times more than reading back, and tiles come back to a chunk for their
halo, or for the next part of a strip, long after a small memory cache would have lost it.
"""

import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress

import numpy as np

from fuzzyseg.io.lease import RELEASERS

MEMORY_BYTES = 64 << 20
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


class ChunkCache:
    def __init__(self) -> None:
        # Re-entrant because the garbage collector can end a lease at any moment.
        self._lock = threading.RLock()
        self._memory: OrderedDict[Key, np.ndarray] = OrderedDict()
        self._bytes = 0
        self._segments: list[_Segment] = []

    def get(self, key: Key) -> np.ndarray | None:
        with self._lock:
            if (chunk := self._memory.get(key)) is not None:
                self._memory.move_to_end(key)
                return chunk
            for segment in self._segments:
                if place := segment.places.get(key):
                    return segment.view(*place)
        return None

    def put(self, key: Key, chunk: np.ndarray, working_set: int) -> None:
        """Keep a chunk of an input that needs `working_set` bytes kept to be decoded only once."""
        with self._lock:
            self._drop(key)
            self._memory[key] = chunk
            self._bytes += chunk.nbytes
            while self._bytes > MEMORY_BYTES:
                oldest, evicted = self._memory.popitem(last=False)
                self._bytes -= evicted.nbytes
                # Without room on the disk, chunks are merely decoded again.
                with suppress(OSError):
                    self._spill(oldest, evicted, max(DISK_BYTES, working_set + SEGMENT_BYTES))

    def release(self, lease: str) -> None:
        with self._lock:
            for key in list(self._memory):
                if key[0] == lease:
                    self._drop(key)
            for segment in self._segments:
                for key in list(segment.places):
                    if key[0] == lease:
                        segment.places.pop(key, None)
            self._segments = [segment for segment in self._segments if segment.places]

    def _drop(self, key: Key) -> None:
        if (chunk := self._memory.pop(key, None)) is not None:
            self._bytes -= chunk.nbytes

    def _spill(self, key: Key, chunk: np.ndarray, limit: int) -> None:
        segments = self._segments
        if not segments or segments[-1].size >= SEGMENT_BYTES:
            segments = self._segments = [*segments[-(limit // SEGMENT_BYTES) :], _Segment()]
        segments[-1].append(key, chunk)


CHUNKS = ChunkCache()
RELEASERS.append(CHUNKS.release)
