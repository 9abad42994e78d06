"""What labelling notes down on its way, so that nothing has to read the input again."""

import io
import json
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.labelling.labeller import LabelledTile, Labeller
from fuzzyseg.labelling.overview import (
    OVERVIEW_SIDE,
    Lattice,
    picture_of,
    picture_planes,
    planes_through,
)
from fuzzyseg.mosaic import Block
from fuzzyseg.stats.moments import class_moments, combine_moments

MANY_CLASSES = 24


def overview_lattices(grid: Grid, classes: int) -> list[Lattice]:
    """Coarser for many classes, as each has a plane of memberships."""
    side = OVERVIEW_SIDE // 2 if classes > MANY_CLASSES else OVERVIEW_SIDE
    return [Lattice.over(plane, side) for plane in planes_through(grid)]


def lines_shown(labeller: Labeller, box: Box) -> np.ndarray:
    """(z, y) booleans: the lines of a box that some overview takes pixels from."""
    lines = np.zeros(box.shape[:2], bool)
    for lattice in overview_lattices(labeller.mosaic.grid, labeller.model.classes):
        if lattice.place(box).size:
            lines[lattice.picks(box)[:2]] = True
    return lines


class Overview(NamedTuple):
    """(…, z, y, x) values on a lattice."""

    picture: np.ndarray
    labels: np.ndarray
    memberships: np.ndarray
    """In 255ths."""
    clear_dates: np.ndarray
    """One plane for a composite, and otherwise none."""

    @classmethod
    def blank(cls, labeller: Labeller, shape: tuple[int, ...]) -> "Overview":
        return cls(
            np.full((picture_planes(labeller.mosaic), *shape), np.nan, np.float32),
            np.zeros(shape, np.uint8),
            np.zeros((labeller.model.classes, *shape), np.uint8),
            np.zeros((1 if labeller.mosaic.dates else 0, *shape), np.uint16),
        )

    @classmethod
    def of_tile(
        cls, labeller: Labeller, lattice: Lattice, box: Box, tile: LabelledTile
    ) -> "Overview":
        if not lattice.place(box).size:
            return cls.blank(labeller, lattice.place(box).shape)
        block = tile.block[lattice.picks(box)]
        clear_dates = np.zeros((1 if labeller.mosaic.dates else 0, *block.valid.shape), np.uint16)
        if block.clear_dates is not None:
            clear_dates[:] = block.clear_dates
        memberships = labeller.backend.to_host(lattice.pick(tile.memberships, box))
        levels = np.empty(memberships.shape, np.uint8)
        # A class at a time, as float copies of hundreds would triple a task's memory.
        for level, membership in zip(levels, memberships, strict=True):
            level[...] = np.rint(membership * 255)
        return cls(
            picture_of(labeller.mosaic, block),
            lattice.pick(tile.labels, box).copy(),
            levels,
            clear_dates,
        )


def _counts(filled: Block) -> np.ndarray:
    labelled = whole = with_data = np.count_nonzero(filled.valid)
    if filled.present is not None:
        whole, with_data = map(np.count_nonzero, (filled.present.all(axis=0), filled.has_data))
    return np.array([labelled, labelled - whole, with_data - labelled], np.int64)


@dataclass
class TileSummary:
    """Of a tile or of the whole mosaic."""

    moments: np.ndarray
    """See `fuzzyseg.stats.moments`."""
    counts: np.ndarray
    """The pixels that have a label, those of them with gaps, and those with too few bands."""
    anchor: np.ndarray
    """The (z, y, x) of the first valid pixel, else the grid's shape. Overviews may miss all."""
    notes: list[str]
    """What reading the pixels brought up, which only a worker may have seen."""
    overviews: list[Overview]
    """One for each of `overview_lattices`."""

    @classmethod
    def blank(cls, labeller: Labeller, box: Box) -> "TileSummary":
        mosaic, classes = labeller.mosaic, labeller.model.classes
        shapes = (lattice.place(box).shape for lattice in overview_lattices(mosaic.grid, classes))
        return cls(
            np.zeros((3, classes, len(mosaic.band_names))),
            np.zeros(3, np.int64),
            np.array(mosaic.grid.shape),
            [],
            [Overview.blank(labeller, shape) for shape in shapes],
        )

    @classmethod
    def of_tile(cls, labeller: Labeller, box: Box, tile: LabelledTile) -> "TileSummary":
        grid, classes = labeller.mosaic.grid, labeller.model.classes
        first = np.unravel_index(
            0 if tile.labels.flat[0] else (tile.labels > 0).argmax(), box.shape
        )
        return cls(
            class_moments(labeller.model.without_extremes(tile.block), tile.labels, classes),
            _counts(tile.block),
            np.add(box.start, first) if tile.labels[first] else np.array(grid.shape),
            list(labeller.mosaic.notes),
            [Overview.of_tile(labeller, at, box, tile) for at in overview_lattices(grid, classes)],
        )

    def add(self, tile: "TileSummary", box: Box, grid: Grid) -> None:
        self.moments = combine_moments(self.moments, tile.moments)
        self.counts += tile.counts
        self.anchor = min(self.anchor, tile.anchor, key=tuple)
        self.notes += [note for note in tile.notes if note not in self.notes]
        lattices = overview_lattices(grid, self.moments.shape[1])
        for lattice, wholes, parts in zip(lattices, self.overviews, tile.overviews, strict=True):
            for whole, part in zip(wholes, parts, strict=True):
                whole[..., *lattice.place(box)] = part

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [self.moments, self.counts, self.anchor, *chain(*self.overviews)]

    def to_bytes(self) -> bytes:
        return b"".join([*map(np.ndarray.tobytes, self._arrays), json.dumps(self.notes).encode()])

    @classmethod
    def from_bytes(cls, labeller: Labeller, box: Box, content: bytes) -> "TileSummary":
        """The box decides every shape, so the bytes need no headers."""
        summary, stream = cls.blank(labeller, box), io.BytesIO(content)
        for array in summary._arrays:
            stream.readinto(array.reshape(-1).data)
        summary.notes = json.load(stream)
        return summary
