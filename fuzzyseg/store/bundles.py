"""Several chunks in one file, since each object of a bucket or a shared disk has its price.

The layout is that of a Zarr shard with its index at the start: the offset and the size of each
part as two 64-bit numbers, and then the parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.remote import side_by_side
from fuzzyseg.store.folders import BucketFolder, Folder
from fuzzyseg.store.zarr_layers import BYTES_CODEC, ZarrLayer

ENTRY = np.dtype("<u8")
ABSENT = 2**64 - 1
FIRST_READ_BYTES = 1 << 18
"""The index and the first part, which is a tile's labels, usually come in one request."""
SHARD_BYTES = 64 << 20
"""The most that a shard's chunks take before compression. A worker holds them twice."""
MOST_ACROSS = 8


def bundle(parts: Sequence[bytes | None]) -> bytes:
    index, offset = np.full((len(parts), 2), ABSENT, ENTRY), 2 * ENTRY.itemsize * len(parts)
    for entry, part in zip(index, parts, strict=True):
        if part is not None:
            entry[:], offset = (offset, len(part)), offset + len(part)
    return b"".join([index.tobytes(), *filter(None, parts)])


def read_part(folder: Folder, name: str, at: int) -> bytes | None:
    """None if the file or the part is absent. A damaged file may give any bytes."""
    start = folder.read_span(name, 0, FIRST_READ_BYTES) or b""
    if len(start) < 2 * ENTRY.itemsize * (at + 1):
        return None
    offset, size = np.frombuffer(start, ENTRY, 2, 2 * ENTRY.itemsize * at).tolist()
    if offset == ABSENT:
        return None
    if offset + size <= len(start) or len(start) < FIRST_READ_BYTES:
        return start[offset : offset + size]
    return folder.read_span(name, offset, offset + size)


@dataclass(frozen=True)
class BundledLayer(ZarrLayer):
    """Its chunks are one part of each tile's file, which `Journal` writes."""

    part: int = 0

    def encoded(self, tile: Box) -> bytes | None:
        return read_part(self.folder, str(self.tiles.index(tile)), self.part)


@dataclass(frozen=True)
class ShardedLayer(ZarrLayer):
    """A Zarr array whose files each hold the chunks of neighbouring tiles. It is written once."""

    @classmethod
    def copy_of(
        cls, source: ZarrLayer, store: Folder, name: str, executor: Executor
    ) -> "ShardedLayer":
        layer = cls(store, name, source.tiles, source.dtype, source.planes, source.fractions)
        executor.unbatched.run(partial(layer._copy_shard, source), layer.shards.filled, "Storing")
        return layer

    @property
    def per_shard(self) -> Triple:
        """Tiles along each axis."""
        counts, chunk = self.tiles.counts, prod(self.chunk_shape) * self.dtype.itemsize
        axes = max(sum(count > 1 for count in counts), 1)
        across = min(max(int((SHARD_BYTES / chunk) ** (1 / axes)), 1), MOST_ACROSS)
        z, y, x = (min(across, count) for count in counts)
        return z, y, x

    @property
    def shards(self) -> Tiles:
        z, y, x = map(prod, zip(self.tiles.tile, self.per_shard, strict=True))
        return replace(self.tiles, tile=(z, y, x))

    def metadata(self, attributes: dict[str, Any]) -> dict[str, Any]:
        plain = super().metadata(attributes)
        sharding = plain["chunk_grid"]["configuration"] | {"codecs": plain["codecs"]}
        sharding |= {"index_codecs": [BYTES_CODEC], "index_location": "start"}
        codecs = [{"name": "sharding_indexed", "configuration": sharding}]
        return self._by_shard.metadata(attributes) | {"codecs": codecs}

    def encoded(self, tile: Box) -> bytes | None:
        position = np.floor_divide(tile.start, self.tiles.tile) % self.per_shard
        at = int(np.ravel_multi_index(tuple(position), self.per_shard))
        return read_part(self.folder, self._by_shard.key(tile), at)

    @property
    def _by_shard(self) -> ZarrLayer:
        """The array as Zarr sees it from outside, where a shard is a chunk."""
        described = self.dtype, self.planes, self.fractions
        return ZarrLayer(self.store, self.name, self.shards, *described)

    def _copy_shard(self, source: ZarrLayer, shard: Box) -> None:
        def chunk(position: tuple[int, ...]) -> bytes | None:
            start = np.add(shard.start, np.multiply(position, self.tiles.tile)).tolist()
            corner = Box.of_pixel(start)
            return source.encoded(corner) if corner.overlap(shard) else None

        each = side_by_side if isinstance(source.folder, BucketFolder) else map
        chunks = list(each(chunk, product(*map(range, self.per_shard))))
        self.folder.write(self._by_shard.key(shard), bundle(chunks))
