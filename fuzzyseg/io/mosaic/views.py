"""Mosaics made of other mosaics, whose pixels are computed as they are read."""

import itertools
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.georeference import subgrid
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.decode import StoredMosaic, find_rgb
from fuzzyseg.mosaic import Block, Mosaic, join_blocks

Value = TypeVar("Value")

SOURCE_PIXELS = 1 << 22
"""The most that a view which shrinks its source reads from it at once."""


class View(Mosaic):
    def __init__(self, parts: Sequence[Mosaic], grid: Grid, notes: Sequence[str] = ()) -> None:
        first = parts[0]
        self.parts, self.grid, self.own_notes = tuple(parts), grid, tuple(notes)
        self.name, self.band_names, self.rgb = first.name, first.band_names, first.rgb
        self.dtype = np.result_type(*{part.dtype for part in parts})
        self.sources = _merged(*(part.sources for part in parts))
        self.date = _shared(part.date for part in parts)
        self.dates = first.dates if len(parts) == 1 else ()
        self.compared = first.compared if len(parts) == 1 else ()
        self.read_memory = max(part.read_memory for part in parts)
        self.quantity = _shared(part.quantity for part in parts)
        # B5 is near infrared on Landsat 8, but shortwave infrared on Landsat 7.
        aliases = {alias for part in parts for alias in part.band_aliases.items()}
        meanings = Counter(alias for alias, _ in aliases)
        self.band_aliases = {alias: name for alias, name in sorted(aliases) if meanings[alias] == 1}

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        """Asked of the parts each time, as they meet fill values only while being read."""
        return _merged(self.own_notes, *(part.notes for part in self.parts))

    @property
    def footprints(self) -> tuple[Box, ...]:
        """Those of the parts, since a view that keeps their grid only takes data away."""
        if any(part.grid != self.grid for part in self.parts):
            return super().footprints
        return tuple(box for part in self.parts for box in part.footprints)

    def read(self, box: Box) -> Block:
        return self.parts[0].read(box)

    def confine(self, box: Box) -> None:
        """Promise that nothing outside a box will be read, which spares a composite the rest."""
        for part in self.parts:
            if isinstance(part, View) and part.grid == self.grid:
                part.confine(box)

    def empty(self, box: Box) -> Block:
        shape = len(self.band_names), *box.shape
        return Block(np.zeros(shape, self.dtype), np.zeros(box.shape, bool))


class Cropped(View):
    def __init__(self, source: Mosaic, box: Box) -> None:
        super().__init__([source], subgrid(source.grid, box))
        self.box, self.source_box = box, source.grid.box.within(box)

    @property
    def footprints(self) -> tuple[Box, ...]:
        shared = filter(None, map(self.box.overlap, self.parts[0].footprints))
        return tuple(box.within(self.box) for box in shared)

    def confine(self, box: Box) -> None:
        if isinstance(source := self.parts[0], View):
            source.confine(box.within(self.source_box))

    def read(self, box: Box) -> Block:
        return self.parts[0].read(box.within(self.source_box))


def cut_to(source: Mosaic, box: Box) -> Cropped:
    """A crop of a mosaic that nothing else will read."""
    view = Cropped(source, box)
    view.confine(view.grid.box)
    return view


class Masked(View):
    """Only the pixels where a mask on the same grid is valid and not 0."""

    def __init__(self, source: Mosaic, mask: Mosaic) -> None:
        super().__init__([source], source.grid)
        self.mask = mask
        self.sources = _merged(source.sources, mask.sources)

    @property
    def footprints(self) -> tuple[Box, ...]:
        """The source's or the mask's, whichever cover less."""
        mask, inside = self.mask, self.mask.footprints
        if isinstance(mask, StoredMosaic) and mask.source_boxes and not mask.outside.values.any():
            inside = mask.source_boxes
        return min(super().footprints, inside, key=lambda boxes: sum(box.size for box in boxes))

    def read(self, box: Box) -> Block:
        mask = self.mask.read(box)
        inside = mask.valid & mask.values.any(axis=0)
        if not inside.any():
            return self.empty(box)
        return self.parts[0].read(box).masked(inside)


class Flagged(View):
    """An image of which a quality layer may hide some pixels."""

    leaves_out: str | None = None
    """What the layer flags, in words for the user. None if there is no layer."""

    @abstractmethod
    def hidden(self, box: Box) -> np.ndarray:
        """(z, y, x) booleans: where the image has data, but the layer hides it."""


class Downsampled(View):
    """The mean of the valid pixels in each square, or cube, of `factor` a side.

    Where all of them have gaps, each band is the mean of the pixels that have it.
    """

    def __init__(self, source: Mosaic, factor: int) -> None:
        self.factors = factor if source.grid.is_volume else 1, factor, factor
        super().__init__([source], subgrid(source.grid, source.grid.box, self.factors))
        self.dtype = np.result_type(source.dtype, np.float32)

    @property
    def footprints(self) -> tuple[Box, ...]:
        spans = (zip(box, self.factors, strict=True) for box in self.parts[0].footprints)
        return tuple(Box(*(slice(s.start // f, -(-s.stop // f)) for s, f in box)) for box in spans)

    def read(self, box: Box) -> Block:
        values, source = self.empty(box).values, self.parts[0]
        present = np.zeros(values.shape, bool)
        clear_dates = np.zeros(box.shape, np.uint16) if self.dates else None
        side = SOURCE_PIXELS ** (1 / (3 if source.grid.is_volume else 2)) / 2 / self.factors[2]
        for piece in Tiles.cubes(box.shape, max(int(side), 1)):
            spans = zip(piece, box.start, self.factors, source.grid.shape, strict=True)
            fine = source.read(
                Box(
                    *(slice((at + s.start) * f, min((at + s.stop) * f, n)) for s, at, f, n in spans)
                )
            )
            counts = self._sums(fine.valid)
            if clear_dates is not None and fine.clear_dates is not None:
                seen = np.maximum(self._sums(fine.has_data), 1)
                clear_dates[piece] = np.rint(self._sums(fine.clear_dates * fine.has_data) / seen)
            for band, plane in enumerate(fine.values):
                total, count = self._sums(np.where(fine.valid, plane, 0)), counts
                if fine.present is not None:
                    own = fine.present[band]
                    total = np.where(counts, total, self._sums(np.where(own, plane, 0)))
                    count = np.where(counts, counts, self._sums(own))
                values[band][piece], present[band][piece] = total / np.maximum(count, 1), count > 0
        return Block.of_bands(values, present, clear_dates)

    def _sums(self, fine: np.ndarray) -> np.ndarray:
        """Added in a fixed order, as NumPy's own order depends on the shape."""
        for axis, factor in enumerate(self.factors):
            lines = np.moveaxis(fine, axis, 0)
            total = lines[::factor].astype(np.float64)
            for offset in range(1, factor):
                total[: len(lines[offset::factor])] += lines[offset::factor]
            fine = np.moveaxis(total, 0, axis)
        return fine


class Stacked(View):
    """The bands of several mosaics on one grid."""

    def __init__(
        self, parts: Sequence[Mosaic], band_names: Sequence[str], notes: Sequence[str] = ()
    ) -> None:
        super().__init__(parts, parts[0].grid, notes)
        self.band_names, self.rgb = tuple(band_names), find_rgb(band_names)

    def read(self, box: Box) -> Block:
        return join_blocks([part.read(box) for part in self.parts], axis=0)


class Patchwork(View):
    """Mosaics laid at their places on a grid. The first with the most bands at a pixel gives it."""

    def __init__(
        self, parts: Sequence[Mosaic], places: Sequence[Box], grid: Grid, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(parts, grid, notes)
        self.places = tuple(places)
        self.starts = np.array([place.start for place in places])
        self.stops = np.array([place.stop for place in places])

    @property
    def footprints(self) -> tuple[Box, ...]:
        return tuple(
            box.within(self.grid.box.within(place))
            for part, place in zip(self.parts, self.places, strict=True)
            for box in part.footprints
        )

    def touching(self, box: Box) -> np.ndarray:
        """The positions of the parts that reach into a box."""
        return np.flatnonzero(((self.starts < box.stop) & (self.stops > box.start)).all(axis=1))

    def read(self, box: Box) -> Block:
        touching = self.touching(box)
        if len(touching) == 1 and (place := self.places[touching[0]]).overlap(box) == box:
            block = self.parts[touching[0]].read(box.within(place))
            return replace(block, values=block.values.astype(self.dtype, copy=False))
        whole, present = self.empty(box), None
        for index in touching:
            place = self.places[index]
            shared = place.overlap(box) or box
            here = shared.within(box)
            taken = whole.valid[here]
            if taken.all():
                continue
            block = self.parts[index].read(shared.within(place))
            if present is None and block.present is not None:
                present = whole.valid_by_band.copy()
            if present is None:
                wins: np.ndarray | bool = ~taken if taken.any() else True
            else:
                wins = block.valid_by_band.sum(axis=0) > present[:, *here].sum(axis=0)
                np.copyto(present[:, *here], block.valid_by_band, where=wins)
            np.copyto(whole.values[:, *here], block.values, where=wins)
            taken |= block.valid
        return whole if present is None else Block.of_bands(whole.values, present)


def files_of(mosaic: Mosaic) -> Iterator[Mosaic]:
    """The files or arrays that a mosaic is made of."""
    if not isinstance(mosaic, View):
        yield mosaic
        return
    for part in mosaic.parts:
        yield from files_of(part)


def flagged_parts(mosaic: Mosaic) -> list[Flagged]:
    """The images within a mosaic that have a quality layer."""
    if isinstance(mosaic, Flagged) and mosaic.leaves_out:
        return [mosaic]
    parts = mosaic.parts if isinstance(mosaic, View) else ()
    return [found for part in parts for found in flagged_parts(part)]


def _merged(*groups: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(itertools.chain(*groups)))


def _shared(values: Iterable[Value | None]) -> Value | None:
    first, *others = set(values)
    return None if others else first
