"""The raw tiles that a run has finished, saved so that the next run can trust them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np
from xxhash import xxh3_128

from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.store.bundles import BundledLayer, bundle, read_part
from fuzzyseg.store.folders import Folder
from fuzzyseg.store.zarr_layers import ZarrLayer

HASH_BYTES = 16
ENTRIES = "journal"


@dataclass
class Draft:
    """Takes one tile of a layer, and holds its chunk until `Journal.put` saves it."""

    layer: ZarrLayer
    chunk: bytes = b""

    def __getitem__(self, box: Box) -> np.ndarray:
        raise TypeError("a draft is write-only")

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        self.chunk = self.layer.encode(box, values)


@dataclass(frozen=True)
class Journal:
    """An entry for each finished tile: a hash of its record and chunks, and then the record."""

    folder: Folder
    tiles: Tiles
    layers: tuple[ZarrLayer, ...]
    """Labels, confidence and perhaps memberships."""
    is_bundled: bool
    """Whether a tile is one file: its chunks, and then its entry. Otherwise each chunk is a file
    of its own, which `result.zarr` can share by a hard link."""

    @classmethod
    def in_folder(
        cls, folder: Folder, tiles: Tiles, memberships: int | None, is_bundled: bool
    ) -> "Journal":
        """`memberships` is the number of their planes, if they are kept."""
        kinds = [("labels", None, False), ("confidence", None, True)]
        kinds += [("memberships", memberships, True)] if memberships else []  # type: ignore[list-item]
        stored = tiles, np.dtype(np.uint8)
        layers = (
            BundledLayer(folder, ENTRIES, *stored, planes, fractions, part)
            if is_bundled
            else ZarrLayer(folder, name, *stored, planes, fractions)
            for part, (name, planes, fractions) in enumerate(kinds)
        )
        return cls(folder / ENTRIES, tiles, tuple(layers), is_bundled)

    def get(self, index: int) -> bytes | None:
        """A tile's record, if it is finished."""
        entry = self._entry(index)
        return entry and bytes(imagecodecs.blosc_decode(entry[HASH_BYTES:], numthreads=1))

    def put(self, index: int, record: bytes, drafts: Sequence[Draft]) -> None:
        # Records are mostly float32 pixels, which pack best with like bytes together.
        options: Any = {"compressor": "lz4", "shuffle": 1, "typesize": 4, "numthreads": 1}
        packed = bytes(imagecodecs.blosc_encode(record, 1, **options))
        chunks = [draft.chunk for draft in drafts]
        entry = _hash(packed, chunks) + packed
        if self.is_bundled:
            self.folder.write(str(index), bundle([*chunks, entry]))
            return
        for layer, chunk in zip(self.layers, chunks, strict=True):
            layer.folder.write(layer.key(self.tiles[index]), chunk)
        self.folder.write(str(index), entry)

    def drop_damaged(self, executor: Executor) -> None:
        """After a power cut, an entry can be on the disk while its chunks are not."""
        indices = [int(name) for name in self.folder.names() if name.isdecimal()]
        executor.run(self._drop_if_damaged, indices, "Checking saved tiles")

    def _drop_if_damaged(self, index: int) -> None:
        entry = self._entry(index) or b""
        chunks = (layer.encoded(self.tiles[index]) or b"" for layer in self.layers)
        if entry[:HASH_BYTES] != _hash(entry[HASH_BYTES:], chunks):
            self.folder.remove(str(index))

    def _entry(self, index: int) -> bytes | None:
        if self.is_bundled:
            return read_part(self.folder, str(index), len(self.layers))
        return self.folder.read(str(index))


def _hash(record: bytes, chunks: Iterable[bytes]) -> bytes:
    digest = xxh3_128(record)
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
