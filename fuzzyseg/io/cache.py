"""Decoded chunks, shared by all threads.

Tiles come back to a chunk for their halo, or for the next part of a strip. Chunks that are
waiting for that stay in memory, and overflow into temporary files. Retired ones soon go.
"""

import math
import mmap
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from typing import IO

import numpy as np

from fuzzyseg.io.lease import RELEASERS

MEMORY_BYTES = 40 << 20
RETIRED_BYTES = 8 << 20
DISK_BYTES = 1 << 30
MOST_DISK_BYTES = 8 << 30
"""For chunks that are slow to make: six Sentinel-2 granules, or the composite of one."""
MOST_SEGMENTS = 64

Key = tuple[str, Hashable]
"""A lease's key, and which of its chunks."""


@cache
def room_on_disk() -> int:
    return min(MOST_DISK_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)


def _new_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="fuzzyseg-", buffering=0)


class _Mapping(mmap.mmap):
    segment: "_Segment"
    """Held so that its file is not used again while this is being read."""


class _Segment:
    """A nameless file that only grows, and vanishes with its last reader or its process."""

    def __init__(self, spare: list[IO[bytes]]) -> None:
        """It overwrites a `spare` file, which is several times as quick as filling a new one."""
        self.file = spare.pop() if spare else _new_file()
        self.ending: weakref.finalize = weakref.finalize(self, self.file.close)
        self.size = 0
        self.places: dict[Key, tuple[int, np.dtype, tuple[int, ...]]] = {}
        self.awaited: set[Key] = set()

    def append(self, key: Key, chunk: np.ndarray) -> None:
        self.file.seek(self.size)
        if self.file.write(np.ascontiguousarray(chunk).data) == chunk.nbytes:
            self.awaited.add(key)
            self.places[key] = self.size, chunk.dtype, chunk.shape
            self.size += chunk.nbytes

    def view(self, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        """Mapped only while in use, so that the file never counts as the process's memory."""
        # np.memmap would move the file's position under a writer.
        skipped = offset % mmap.ALLOCATIONGRANULARITY
        size = skipped + dtype.itemsize * math.prod(shape)
        mapped = _Mapping(
            self.file.fileno(), size, access=mmap.ACCESS_READ, offset=offset - skipped
        )
        mapped.segment = self
        return np.ndarray(shape, dtype, mapped, skipped)

    def recycle(self, spare: list[IO[bytes]]) -> None:
        """Let the file join `spare` after its last reader, instead of closing."""
        self.ending.detach()
        self.ending = weakref.finalize(self, spare.append, self.file)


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

    def trim(self, limit: int) -> None:
        while self.is_over(limit):
            self.take(next(iter(self)))

    def is_over(self, limit: int) -> bool:
        """A lone chunk stays, however large it is."""
        return self.nbytes > limit and len(self) > 1


class ChunkCache:
    def __init__(self) -> None:
        # Re-entrant because the garbage collector can end a lease at any moment.
        self._lock = threading.RLock()
        # A lock of its own, so that readers never wait for the disk.
        self._writing = threading.Lock()
        self._waiting, self._retired = _Shelf(), _Shelf()
        self._segments: list[_Segment] = []
        self._spare: list[IO[bytes]] = []

    def get(self, key: Key) -> np.ndarray | None:
        with self._lock:
            for shelf in (self._waiting, self._retired):
                if (chunk := shelf.get(key)) is not None:
                    shelf.move_to_end(key)
                    return chunk
            segments = self._segments
        for segment in segments:
            if place := segment.places.get(key):
                return segment.view(*place)
        return None

    def put(self, key: Key, chunk: np.ndarray, working_set: int) -> None:
        """Keep a chunk of an input that needs `working_set` bytes kept to be decoded only once."""
        with self._lock:
            self._waiting.add(key, chunk)
            self._retired.trim(RETIRED_BYTES)
        while self._waiting.is_over(MEMORY_BYTES):
            with self._writing:
                with self._lock:
                    if not self._waiting.is_over(MEMORY_BYTES):
                        return
                    oldest, evicted = next(iter(self._waiting.items()))
                self._spill(oldest, evicted, working_set)
                with self._lock:
                    self._waiting.take(oldest)

    def set_aside(self, key: Key, is_costly: bool = False) -> None:
        """Say that a chunk is wanted much later. Only a costly one queues for the disk."""
        if (chunk := self._waiting.get(key)) is not None and self._writing.acquire(is_costly):
            try:
                self._spill(key, chunk, 0)
            finally:
                self._writing.release()
        self._demote(key)

    def retire(self, key: Key) -> None:
        """Say that a chunk is unlikely to be read again."""
        self._demote(key)
        for segment in self._segments:
            segment.awaited.discard(key)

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
                        segment.awaited.discard(key)
            self._segments = [segment for segment in self._segments if segment.places]
            self._close_spare(0)

    def _demote(self, key: Key) -> None:
        with self._lock:
            if (chunk := self._waiting.take(key)) is not None:
                self._retired.add(key, chunk)

    def _spill(self, key: Key, chunk: np.ndarray, working_set: int) -> None:
        # Without room on the disk, chunks are merely decoded again.
        with suppress(OSError):
            self._open_segment(max(DISK_BYTES, working_set)).append(key, chunk)

    def _open_segment(self, limit: int) -> _Segment:
        """The segment to append to.

        Segments whose chunks have all been read are dropped, before the system writes them out.
        The newest of those stays, for a thread that is behind the others.
        """
        with self._lock:
            segments = self._segments
            if not segments or segments[-1].size >= limit // MOST_SEGMENTS:
                spent = [segment for segment in segments if not segment.awaited][:-1]
                kept = [segment for segment in segments if segment not in spent]
                segments = self._segments = [*kept[-MOST_SEGMENTS:], _Segment(self._spare)]
                self._close_spare(1)
                for segment in spent[:1]:
                    segment.recycle(self._spare)
            return segments[-1]

    def _close_spare(self, kept: int) -> None:
        while len(self._spare) > kept:
            self._spare.pop().close()


CHUNKS = ChunkCache()
RELEASERS.append(CHUNKS.release)
