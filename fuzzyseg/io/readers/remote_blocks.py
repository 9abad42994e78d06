"""The tiles or strips of a TIFF on a server, fetched in few requests and decoded by tifffile.

GDAL fetches a block only when it is about to decode it, and so waits for the server at every
read. Here blocks can be asked for long before.
"""

import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPage

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.quiet import ignoring_logs
from fuzzyseg.io.ranges import RangeRequest, RemoteFile
from fuzzyseg.io.remote import read_range

HEAD_BYTES = 1 << 16
"""The headers of a satellite's band fit in one request of this size."""
MOST_INDEX_BYTES = 8 << 20
"""A larger index of blocks is left to GDAL, which reads only the entries that it needs."""
REQUEST_BYTES = 4 << 20
GAP_BYTES = 1 << 12
"""Blocks this close share a request. A COG has a few bytes between any two."""


class Headers(io.RawIOBase):
    """A remote TIFF as a file that keeps whatever has been read of it, by offset."""

    def __init__(self, url: str, parts: dict[int, bytes]) -> None:
        self.url, self.parts, self._position, self._is_whole = url, parts, 0, True
        self.etag: str | None = None

    @contextmanager
    def parsed(self) -> Iterator[TiffFile]:
        # Its size would cost a request, and tifffile only checks offsets against it.
        with ignoring_logs("tifffile"), TiffFile(self, size=1 << 62) as tiff:  # type: ignore[arg-type]
            yield tiff
        if not self._is_whole:  # tifffile passes over what it cannot read.
            raise OSError("its headers cannot be read")

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + whence * self._position
        return self._position

    def readinto(self, buffer: Any) -> int:
        was_whole, self._is_whole = self._is_whole, False
        target = memoryview(buffer).cast("B")
        target[:] = self._bytes(self._position, self._position + len(target))
        self._position, self._is_whole = self._position + len(target), was_whole
        return len(target)

    def _bytes(self, start: int, stop: int) -> bytes:
        for offset, part in self.parts.items():
            if offset <= start and stop <= offset + len(part):
                return part[start - offset : stop - offset]
        if stop - start > MOST_INDEX_BYTES:
            raise OSError("its index is too large")
        head = self.parts.get(0, b"")
        if start <= 2 * len(head):
            # The offsets of a COG's blocks come first, and the rest of its index is as long again.
            more, self.etag = read_range(self.url, len(head), max(2 * stop, HEAD_BYTES))
            self.parts[0] = head + more
            return self.parts[0][start:stop]
        self.parts[start], _ = read_range(self.url, start, stop + HEAD_BYTES)
        return self.parts[start][: stop - start]


class RemoteBlocks:
    """Those of the file's first image. `headers` are the parts that `Headers` has kept."""

    def __init__(self, file: RemoteFile, headers: dict[int, bytes]) -> None:
        self.file, self.headers = file, headers
        with Headers(file.url, headers).parsed() as tiff:
            self.page: TiffPage = tiff.pages.first
        self._lock = threading.RLock()
        self._requests: dict[int, RangeRequest] = {}
        """By the number of each block that has been asked for."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.file, self.headers)

    def missing(self, indices: tuple[int, ...], box: Box) -> dict[int, int]:
        """The size of each block under a box that has not been asked for, by its number."""
        sizes, blocks = self.page.databytecounts, self._blocks(indices, box)
        return {block: sizes[block] for block in blocks if block not in self._requests}

    def runs(self, blocks: Mapping[int, int]) -> Iterator[list[int]]:
        """Blocks with their sizes, grouped into those that one request can fetch."""
        offsets, run = self.page.dataoffsets, list[int]()
        for block in sorted(filter(blocks.__getitem__, blocks), key=offsets.__getitem__):
            if run and (
                offsets[block] > offsets[run[-1]] + blocks[run[-1]] + GAP_BYTES
                or offsets[block] + blocks[block] > offsets[run[0]] + REQUEST_BYTES
            ):
                yield run
                run = []
            run.append(block)
        if run:
            yield run

    def request(self, run: list[int]) -> None:
        """Start fetching those of a run's blocks that no other thread has asked for meanwhile."""
        offsets, sizes = self.page.dataoffsets, self.page.databytecounts
        with self._lock:
            if run := [block for block in run if block not in self._requests]:
                stop = max(offsets[block] + sizes[block] for block in run)
                request = RangeRequest(self.file, offsets[run[0]], stop)
                self._requests |= dict.fromkeys(run, request)

    def read(self, indices: tuple[int, ...], box: Box, fill: float) -> np.ndarray:
        """(layer, z, y, x) numbers. `fill` is for the blocks that a sparse file leaves out."""
        page = self.page
        values = np.empty((len(indices), *box.shape), page.dtype)
        for block, content in self._contents(self._blocks(indices, box)):
            pixels, (plane, _, y, x, _), (_, height, width, bands) = page.decode(content, block)
            place = Box(box.z, slice(y, y + height), slice(x, x + width))
            shared = place.overlap(box) or box
            source, target = shared.within(place), shared.within(box)
            for layer, index in zip(values, indices, strict=True):
                if index // bands == plane:
                    layer[target] = fill if pixels is None else pixels[*source, index % bands]
        return values

    def _contents(self, blocks: list[int]) -> Iterator[tuple[int, Any]]:
        offsets, sizes = self.page.dataoffsets, self.page.databytecounts
        with self._lock:
            for block in blocks:
                if block in self._requests and self._requests[block].is_lost:
                    del self._requests[block]
            for run in self.runs({at: sizes[at] for at in blocks if at not in self._requests}):
                self.request(run)
            requests = [self._requests.get(block) for block in blocks]
        for block, request in zip(blocks, requests, strict=True):
            start = offsets[block]
            content = request.read(start, start + sizes[block]) if request else None
            if content is not None and len(content) < sizes[block]:
                raise OSError("it ends before its last pixels")
            yield block, content

    def _blocks(self, indices: tuple[int, ...], box: Box) -> list[int]:
        page = self.page
        _, _, height, width, interleaved = page.shaped
        tall, wide = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, width)
        )
        down, across = -(-height // tall), -(-width // wide)
        planes = sorted({index // interleaved for index in indices})
        rows = range(box.y.start // tall, -(-box.y.stop // tall))
        columns = range(box.x.start // wide, -(-box.x.stop // wide))
        return [(at * down + y) * across + x for at, y, x in product(planes, rows, columns)]


def _unpickled(file: RemoteFile, headers: dict[int, bytes]) -> RemoteBlocks:
    """A worker's passes share one copy, so that its tiles find what its sample has fetched."""
    if not (copies := _copies(file.lease.key)):
        copies.append(RemoteBlocks(file, headers))
    return copies[0]


@lru_cache(maxsize=4096)
def _copies(lease: str) -> list[RemoteBlocks]:
    return []
