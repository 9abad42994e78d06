"""A mosaic is anything that hands out blocks of pixels, from memory, files or a bucket."""

import datetime
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid

Quantity = Literal["reflectance", "radiance", "decibels", "temperature", "height"]


@dataclass(frozen=True)
class Block:
    """Pixels in memory. Nobody writes into them: they may be the caller's own array."""

    values: np.ndarray
    """(band, z, y, x), of any real dtype. Where `valid` is false they may be anything."""
    valid: np.ndarray
    """(z, y, x) booleans: true where every band holds finite data."""
    present: np.ndarray | None = None
    """(band, z, y, x) booleans: true where that band holds finite data. It is None unless a pixel
    has gaps: some bands but not all. Such a pixel is not `valid` until a model has filled its
    gaps, and `present` then still tells measured values from estimated ones."""
    clear_dates: np.ndarray | None = None
    """(z, y, x): in a composite, how many dates have data at each pixel."""
    compared: np.ndarray | None = None
    """(band, z, y, x): in a mosaic of change, the display bands of one date and then the other."""

    @classmethod
    def of_bands(
        cls, values: np.ndarray, present: np.ndarray, clear_dates: np.ndarray | None = None
    ) -> "Block":
        """A block from each band's own validity, which is kept only if the bands differ."""
        valid = present.min(axis=0)
        has_gaps = (present.max(axis=0) != valid).any()
        return cls(values, valid, present if has_gaps else None, clear_dates)

    @property
    def has_data(self) -> np.ndarray:
        """(z, y, x) booleans: true where any band holds data."""
        return self.valid if self.present is None else self.present.max(axis=0)

    @property
    def valid_by_band(self) -> np.ndarray:
        """Like `present`, but never None. It may be a read-only view."""
        if self.present is None:
            return np.broadcast_to(self.valid, self.values.shape)
        return self.present

    def masked(self, keep: np.ndarray) -> "Block":
        """The block with nodata wherever the (z, y, x) booleans are false."""
        if self.present is None:
            return replace(self, valid=self.valid & keep)
        return Block.of_bands(self.values, self.present & keep, self.clear_dates)

    def with_bands(self, places: list[int]) -> "Block":
        if self.present is None:
            return replace(self, values=self.values[places])
        return Block.of_bands(self.values[places], self.present[places], self.clear_dates)

    def rearranged(self, move: Callable[[np.ndarray], np.ndarray]) -> "Block":
        """The block after a function that picks or moves the pixels of (…, z, y, x) arrays."""
        optional = self.present, self.clear_dates, self.compared
        moved = (None if planes is None else move(planes) for planes in optional)
        return Block(move(self.values), move(self.valid), *moved)

    def __getitem__(self, box: Box) -> "Block":
        return self.rearranged(lambda planes: planes[..., *box])


def join_blocks(blocks: Sequence[Block], axis: int) -> Block:
    """Blocks side by side, along an axis of their (band, z, y, x) values."""
    values = np.concatenate([block.values for block in blocks], axis)
    valids = [block.valid for block in blocks]
    if all(block.present is None for block in blocks):
        if axis != 0:
            return Block(values, np.concatenate(valids, axis - 1))
        if all(np.array_equal(valid, valids[0]) for valid in valids[1:]):
            return Block(values, valids[0])
    return Block.of_bands(values, np.concatenate([block.valid_by_band for block in blocks], axis))


class Mosaic(ABC):
    """Subclasses pickle without their pixels or handles, and serve several threads at once."""

    name: str
    """For messages and reports. It never holds credentials."""
    grid: Grid
    band_names: tuple[str, ...]
    dtype: np.dtype
    """Of the values that `read` returns, in native byte order."""
    sources: tuple[str, ...] = ()
    """Every file or URL whose content decides the pixels."""
    notes: tuple[str, ...] = ()
    """Decisions taken while opening that the user should hear about."""
    rgb: tuple[int, int, int] | None = None
    """Which bands are red, green and blue, counted from 0, where the input says so."""
    date: datetime.date | None = None
    """The day of acquisition (UTC), where the input tells it and all its pixels share it."""
    dates: tuple[datetime.date, ...] = ()
    """Those of a composite, whose blocks count their `clear_dates`."""
    compared: tuple["Mosaic", ...] = ()
    """The two dates of a mosaic of change, whose blocks carry pictures of them for the report."""
    read_memory: int = 0
    """The bytes that one read may hold on its way, whatever the size of its box."""
    quantity: Quantity | None = None
    """What calibrated values measure. None for uncalibrated imagery, and where nothing tells."""
    band_aliases: Mapping[str, str] = {}
    """Other names of bands. A satellite product's `band_names` are the common ones (`red`, `nir`),
    and its own are found here: `{"B04": "red"}`."""

    @property
    def footprints(self) -> tuple[Box, ...]:
        """Boxes in the grid, perhaps overlapping, outside which no pixel holds data."""
        return (self.grid.box,)

    @abstractmethod
    def read(self, box: Box) -> Block:
        """The pixels of a box that lies inside the grid, in the input's physical units."""

    def read_in_place(self, box: Box) -> Block:
        """Like `read`, but pixels that are kept on a GPU stay there."""
        return self.read(box)


def spelling(name: str) -> str:
    """A band's name without its case, spaces or leading zeros, so that `b4` equals `B04`."""
    return re.sub(r"[\s_]|(?<!\d)0+(?=\d)", "", name.casefold())
