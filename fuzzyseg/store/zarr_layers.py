"""Layers as Zarr 3 arrays whose chunks are the tiles.

Chunks are encoded here, not by zarr-python: its event loop doubles the cost of a tile, and the
format is small. The tests read everything back with zarr-python and xarray.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import imagecodecs
import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.jit import compiled
from fuzzyseg.store.folders import Folder

METADATA = "zarr.json"
BYTES_CODEC = {"name": "bytes", "configuration": {"endian": "little"}}
STEP = 1 / 255
"""Fractions are stored as uint8, in these steps."""


def array_metadata(
    sizes: dict[str, int], chunk: tuple[int, ...], dtype: np.dtype, attributes: dict[str, Any]
) -> dict[str, Any]:
    """The `zarr.json` of an array with these named dimensions, for chunks from `encode`."""
    blosc = {"cname": "lz4", "clevel": 5, "shuffle": "noshuffle", "typesize": 1, "blocksize": 0}
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(sizes.values()),
        "dimension_names": list(sizes),
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(chunk)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": dtype.type(0).item(),
        "codecs": [BYTES_CODEC, {"name": "blosc", "configuration": blosc}],
        "attributes": attributes,
    }


def encode(chunk: np.ndarray) -> bytes:
    """LZ4 takes half the time of Zstandard's fastest level, in both directions."""
    flat: Any = np.ascontiguousarray(chunk).reshape(-1).view(np.uint8)
    return bytes(
        imagecodecs.blosc_encode(flat, 5, compressor="lz4", shuffle=0, typesize=1, numthreads=1)
    )


@compiled
def _round_to_steps(fractions: np.ndarray, steps: np.ndarray) -> None:
    """NumPy would take three passes, and a float copy of every class's plane."""
    for at in range(len(steps)):
        steps[at] = np.int32(np.rint(fractions[at] * np.float32(255)))


@dataclass(frozen=True)
class ZarrLayer:
    """A flat image is stored as (y, x), and planes as a leading `class` dimension."""

    store: Folder
    name: str
    tiles: Tiles
    dtype: np.dtype
    planes: int | None = None
    fractions: bool = False

    @cached_property
    def folder(self) -> Folder:
        return self.store / self.name

    def __getitem__(self, box: Box) -> np.ndarray:
        tiles = self._tiles_under(box)
        if len(tiles) == 1:
            stored = self._read(tiles[0])[..., *box.within(tiles[0])]
        else:
            stored = np.empty((*self._lead, *box.shape), self.dtype)
            for tile in tiles:
                if shared := box.overlap(tile):
                    stored[..., *shared.within(box)] = self._read(tile)[..., *shared.within(tile)]
        return stored * np.float32(STEP) if self.fractions else np.ascontiguousarray(stored)

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        self.folder.write(self.key(box), self.encode(box, values))

    def encode(self, box: Box, values: np.ndarray) -> bytes:
        """A tile's chunk."""
        if box != self.tiles[self.tiles.index(box)]:
            raise ValueError(f"{box} is not a whole tile")
        if self.fractions:
            fractions = np.require(values, np.float32, ["C", "W"]).reshape(-1)
            values = np.empty(values.shape, self.dtype)
            _round_to_steps(fractions, values.reshape(-1))
        chunk = np.asarray(values, self.dtype)
        if chunk.shape != self.chunk_shape:
            chunk = np.zeros(self.chunk_shape, self.dtype)
            chunk[..., *box.within(box)] = values
        return encode(chunk)

    def metadata(self, attributes: dict[str, Any]) -> dict[str, Any]:
        sizes = dict(
            zip("zyx"[self._first_axis :], self.tiles.shape[self._first_axis :], strict=True)
        )
        return array_metadata(
            {"class": self.planes, **sizes} if self.planes else sizes,
            (*self._lead, *self.tiles.tile[self._first_axis :]),
            self.dtype,
            {"scale_factor": STEP, **attributes} if self.fractions else attributes,
        )

    def encoded(self, tile: Box) -> bytes | None:
        return self.folder.read(self.key(tile))

    def linked(self, store: Folder, name: str) -> "ZarrLayer":
        """The same chunks under another name, where they take no more room on a disk."""
        chunks = [file for file in self.folder.names() if file.startswith("c.")]
        self.folder.copy(chunks, store / name)
        return replace(self, store=store, name=name)

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        return *self._lead, *self.tiles.tile

    @property
    def _lead(self) -> tuple[int, ...]:
        return (self.planes,) if self.planes else ()

    @property
    def _first_axis(self) -> int:
        return 0 if self.tiles.shape[0] > 1 else 1

    def _tiles_under(self, box: Box) -> list[Box]:
        """Whole chunks, which at the far edges reach past the image."""
        spans = (
            [slice(at, at + side) for at in range(axis.start // side * side, axis.stop, side)]
            for axis, side in zip(box, self.tiles.tile, strict=True)
        )
        return [Box(*tile) for tile in product(*spans)]

    def key(self, tile: Box) -> str:
        """The name of the chunk that holds a box's first pixel."""
        position = [start // side for start, side in zip(tile.start, self.tiles.tile, strict=True)]
        return ".".join(map(str, ["c", *[0] * len(self._lead), *position[self._first_axis :]]))

    def _read(self, tile: Box) -> np.ndarray:
        shape, stored = self.chunk_shape, self.encoded(tile)
        if stored is None:
            return np.zeros(shape, self.dtype)
        chunk = np.empty(shape, self.dtype)
        imagecodecs.blosc_decode(stored, numthreads=1, out=chunk.data.cast("B"))
        return chunk


@dataclass(frozen=True)
class ZarrStore:
    folder: Folder
    tiles: Tiles
    resume: bool = False
    """Whether a created layer keeps the tiles that an earlier process stored under its name."""

    def create(self, name: str, dtype: type, planes: int | None = None) -> ZarrLayer:
        return self._begin(ZarrLayer(self.folder, name, self.tiles, np.dtype(dtype), planes))

    def create_fractions(self, name: str, planes: int | None = None) -> ZarrLayer:
        stored = np.dtype(np.uint8)
        return self._begin(ZarrLayer(self.folder, name, self.tiles, stored, planes, fractions=True))

    def retiled(self, tiles: Tiles) -> "ZarrStore":
        return replace(self, tiles=tiles)

    def _begin(self, layer: ZarrLayer) -> ZarrLayer:
        if not self.resume:
            self.folder.remove(layer.name)
        layer.folder.write(METADATA, json.dumps(layer.metadata({})).encode())
        return layer
