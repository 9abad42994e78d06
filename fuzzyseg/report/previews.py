"""The pixels that the report shows: overviews from the labelling pass, and a few small crops."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.labelling.overview import Lattice, picture_of, planes_through
from fuzzyseg.labelling.summary import Overview, overview_lattices
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Block
from fuzzyseg.report.evaluated import EvaluatedMap
from fuzzyseg.report.panels import Panel, in_255ths

CROP_SIDE = 128
"""It divides the blocks of tiled files, so that a crop decodes only one."""
UNCERTAIN_CROPS, TYPICAL_CROPS = 4, 6
MOST_CROPS = 16
"""In all, counting those that are read only to show a rare class."""
FEW_PIXELS = 200
RELABELLED_PIXELS = 512**2
SMOOTHING_STEPS = ("median", "gaussian", "bilateral")


class Patch(NamedTuple):
    """A crop at full resolution, as (…, row, column)."""

    values: np.ndarray
    labels: np.ndarray
    unsmoothed: np.ndarray
    """The class that each pixel would get on its own."""


@dataclass(frozen=True)
class Previews:
    run: EvaluatedMap

    @cached_property
    def _overviews(self) -> Mapping[Lattice, Overview]:
        """Those of the labelling pass, cropped to the data if the mosaic is mostly empty."""
        run, grid = self.run, self.run.mosaic.grid
        lattices = overview_lattices(grid, run.model.classes)
        overviews = dict(zip(lattices, run.summary.overviews, strict=True))
        anchor = tuple(run.summary.anchor.tolist())
        if not any(overview.labels.any() for overview in overviews.values()):
            near = Box.of_pixel(anchor).padded((CROP_SIDE,) * 3, grid.shape)
            return self._relabelled(
                each.overlap(near) or near for each in planes_through(grid, anchor)
            )
        if grid.is_volume:
            return overviews
        ((lattice, overview),) = overviews.items()
        extent = _extent(lattice, overview.labels, anchor)
        if extent.size > grid.size / 8:
            return overviews
        if extent.size <= RELABELLED_PIXELS:
            return self._relabelled([extent])
        return {
            lattice.inside(extent): Overview(*(a[..., *lattice.place(extent)] for a in overview))
        }

    def _relabelled(self, boxes: Iterable[Box]) -> dict[Lattice, Overview]:
        labeller = self.run.labeller
        return {
            Lattice.over(box): Overview.of_tile(
                labeller, Lattice.over(box), box, labeller.label(box)
            )
            for box in boxes
        }

    @cached_property
    def panels(self) -> list[Panel]:
        """The whole map, or a volume's three slices."""
        run, panels = self.run, []
        for lattice, (picture, labels, memberships, _) in self._overviews.items():
            if run.final.labels is not run.raw.labels:
                labels = lattice.gather(run.final.labels.__getitem__, run.final.tiles, run.executor)
            panels.append(Panel.of(run.mosaic, lattice, picture, labels, memberships.max(axis=0)))
        return panels

    @cached_property
    def main(self) -> Panel:
        return next(panel for panel in self.panels if panel.valid.any())

    def memberships(self) -> list[np.ndarray]:
        """On the main panel, for each class of the clean map."""
        planes = self._overviews[self.main.lattice].memberships
        groups = self.run.legend.groups
        totals = (planes[np.subtract(group, 1)].sum(axis=0, dtype=np.uint16) for group in groups)
        return [np.minimum(total, 255).astype(np.uint8) for total in totals]

    def clear_dates(self) -> np.ndarray:
        """On the main panel of a composite."""
        return self._overviews[self.main.lattice].clear_dates[0]

    @cached_property
    def uncertain_crops(self) -> list[Panel]:
        """The squares of the main panel with the lowest mean confidence, lowest first."""
        panel = self.main
        side = min(max(max(panel.lattice.box.shape) // 4, 32), CROP_SIDE)
        squares, uncertainty = _squares(panel, (255 - panel.confidence) * panel.valid, side)
        counts = _squares(panel, panel.valid, side)[1]
        # A sliver of data with one uncertain pixel should not come first.
        scores = (uncertainty + 1) * (counts > 0) / np.maximum(counts, counts.max() / 2)
        ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(counts)]
        return list(map(self.crop, islice(squares.apart(ranked), UNCERTAIN_CROPS)))

    def crop(self, box: Box) -> Panel:
        return self._panel(box, self._read(box))

    def _read(self, box: Box) -> Block:
        return self.run.model.fill_gaps(self.run.mosaic.read(box))

    def _panel(self, box: Box, block: Block) -> Panel:
        run = self.run
        picture = picture_of(run.mosaic, block)
        layers = run.final.labels[box], in_255ths(run.final.confidence[box])
        return Panel.of(run.mosaic, Lattice.over(box), picture, *layers)

    @cached_property
    def _typical_blocks(self) -> list[tuple[Box, Block]]:
        """Squares of the main panel that hold data, drawn with a fixed seed."""
        squares, counts = _squares(self.main, self.main.valid, CROP_SIDE)
        filled = np.flatnonzero(counts >= counts.max() / 4)
        drawn = squares.apart(np.random.default_rng(0).permutation(filled))
        return [(box, self._read(box)) for box in islice(drawn, TYPICAL_CROPS)]

    def chip_sources(self) -> list[Panel]:
        """Panels at full resolution that show as many of the classes as a few reads allow."""
        main, classes = self.main, len(self.run.legend.names)
        if main.lattice.shape == main.lattice.box.shape:
            return self.panels
        crops = [*self.uncertain_crops, *(self._panel(*each) for each in self._typical_blocks)]
        seen = np.bincount(np.concatenate([c.labels for c in crops], None), minlength=classes + 1)
        for label in range(1, classes + 1):
            if seen[label] >= FEW_PIXELS or len(crops) >= MOST_CROPS:
                continue
            squares, counts = _squares(main, main.labels == label, CROP_SIDE)
            if counts.any():
                crops.append(self.crop(squares[int(counts.argmax())]))
                seen += np.bincount(crops[-1].labels.ravel(), minlength=classes + 1)
        return crops

    def typical_patches(self) -> list[Patch]:
        run, upright = self.run, self.main.upright
        plain = Labeller(run.mosaic, _without_smoothing(run.model), run.labeller.backend)
        return [
            Patch(
                upright(block.values),
                upright(run.final.labels[box]),
                upright(run.legend.merged(plain.costs(box).argmin(axis=0) + 1)),
            )
            for box, block in self._typical_blocks
        ]


def _without_smoothing(model: FittedModel) -> FittedModel:
    steps = tuple(step for step in model.steps if step.step not in SMOOTHING_STEPS)
    method = "fcm" if model.covariances is None else model.method
    settings = model.settings.model_copy(update={"method": method, "sweeps": 1})
    return model.model_copy(update={"steps": steps, "settings": settings})


def _extent(lattice: Lattice, labels: np.ndarray, anchor: Sequence[int]) -> Box:
    """The box around a flat overview's data and the anchor, with what the strides may skip."""
    spans = [slice(0, 1)]
    for axis, at, others in zip(lattice[1:], anchor[1:], ((0, 2), (0, 1)), strict=True):
        first, last = np.flatnonzero(labels.any(axis=others))[[0, -1]]
        spans.append(slice(min(axis[first], at), max(axis[last], at) + 1))
    return Box(*spans).padded((0, lattice.y.step - 1, lattice.x.step - 1), lattice.box.stop)


@dataclass(frozen=True)
class _Squares:
    """Boxes by number. The last along each axis moves inwards to keep its size."""

    lattice: Lattice
    starts: Sequence[np.ndarray]
    side: int

    def __getitem__(self, index: int) -> Box:
        spans = []
        places = np.unravel_index(index, [len(each) for each in self.starts])
        for axis, starts, place in zip(self.lattice, self.starts, places, strict=True):
            stop = min((axis[starts[place]] // self.side + 1) * self.side, axis.stop)
            start = max(stop - self.side, axis.start)
            spans.append(slice(start, min(start + self.side, axis.stop)))
        return Box(*spans)

    def apart(self, indices: np.ndarray) -> Iterator[Box]:
        """Their boxes in order, without those that mostly repeat an earlier one."""
        taken: list[Box] = []
        for box in map(self.__getitem__, indices):
            if all(2 * shared.size < box.size for shared in filter(None, map(box.overlap, taken))):
                taken.append(box)
                yield box


def _squares(panel: Panel, values: np.ndarray, side: int) -> tuple[_Squares, np.ndarray]:
    """Cut a panel into squares of the mosaic's own pixels, and total its values in each."""
    starts = [np.flatnonzero(np.diff(np.array(axis) // side, prepend=-1)) for axis in panel.lattice]
    for axis in (2, 1, 0):
        values = np.add.reduceat(values, starts[axis], axis, np.int32)
    return _Squares(panel.lattice, starts, side), values.ravel()
