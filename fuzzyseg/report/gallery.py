"""A comparison's pictures, in which a class has the same colour in every map."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from fuzzyseg.evaluate import Truth
from fuzzyseg.evaluate.agreement import ONE_TO_ONE, cross_tabulate, match_classes
from fuzzyseg.evaluate.truth import AreaTruth
from fuzzyseg.geometry.box import Box
from fuzzyseg.legend import Legend, default_colour
from fuzzyseg.mosaic import Mosaic
from fuzzyseg.params.clustering import MAX_CLASSES
from fuzzyseg.report.comparison import Noise
from fuzzyseg.report.notebook import painted
from fuzzyseg.report.panels import Painter, Panel
from fuzzyseg.store.layers import ClassMap

MAP_SIDE = 512
POINT_SHARE = 1 / 100
"""How far a point of truth is drawn around its pixel, as a share of the picture's side."""


class Framing(NamedTuple):
    """What all the pictures have in common."""

    aspect: float
    sides: str
    title: str


class Gallery:
    """Pictures are encoded as the results come, so that none of those has to be kept.

    Each map's classes take the colours of the true classes that they are scored as. Without
    truth, they take those of the classes that they overlap most in the first map.
    """

    def __init__(self) -> None:
        self.inputs: dict[Noise, str] = {}
        self.truth = ""
        """As a data URI, like the inputs."""
        self.frame = Framing(1.0, "", "")
        self.names: list[str] = []
        self.colours: list[str] = []
        """Of the named classes, and then of those that match none."""
        self.has_nodata = self.has_unassigned = False
        self._first: np.ndarray | None = None

    def draw(
        self,
        noise: Noise,
        mosaic: Mosaic,
        class_map: ClassMap,
        legend: Legend,
        truth: Truth | None,
        matching: str,
    ) -> str:
        """The map as a data URI. The first result under each noise also gives the input."""
        labels = class_map.labels[mosaic.grid.box]
        if truth:
            self._name(truth.names, map(default_colour, range(len(truth.names))))
            recoding = self._recoding(*_at_truth(truth, labels), class_map.classes, matching)
        else:
            self._name(legend.names, legend.colours)
            self._first = labels if self._first is None else self._first
            first = _resized(self._first, labels.shape)
            recoding = self._recoding(first, labels, class_map.classes, ONE_TO_ONE)
        shared = Legend(("",) * len(self.colours), tuple(self.colours))
        panels, painter = painted(mosaic, class_map, shared)
        panel = next((panel for panel in panels if panel.valid.any()), panels[0])
        self.has_nodata |= not panel.valid.all()
        self.has_unassigned |= not panel.labels[panel.valid].all()
        if noise not in self.inputs:
            self.inputs[noise] = painter.scene(panel, MAP_SIDE)
            self.frame = Framing(panel.aspect, panel.sides, panel.title)
        if truth and not self.truth:
            self.truth = _draw_truth(truth, panel, painter)
        return painter.classes(replace(panel, labels=recoding[panel.labels]), MAP_SIDE)

    def _name(self, names: Iterable[str], colours: Iterable[str]) -> None:
        if not self.names:
            self.names, self.colours = list(names), list(colours)

    def _recoding(
        self, reference: np.ndarray, labels: np.ndarray, classes: int, matching: str
    ) -> np.ndarray:
        """For each label, its place in `colours`, counted from 1."""
        counts = cross_tabulate(reference, labels, (len(self.names), classes + 1))
        codes = match_classes(counts, matching)[0]
        codes[counts[codes.astype(int) - 1, np.arange(classes + 1)] == 0] = 0
        unmatched = np.flatnonzero(codes[1:] == 0) + 1
        codes[unmatched] = np.minimum(len(self.names) + 1 + np.arange(len(unmatched)), MAX_CLASSES)
        unused = (each for each in map(default_colour, count()) if each not in self.colours)
        while len(self.colours) < codes.max():
            self.colours.append(next(unused))
        return codes


def _at_truth(truth: Truth, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true classes, and the labels at the same pixels."""
    if isinstance(truth, AreaTruth):
        return truth.read(Box.whole(labels.shape)), labels
    return truth.codes, labels[*truth.pixels]


def _resized(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By the nearest pixel. A swept `input` key may change the grid."""
    picks = (np.arange(new) * old // new for new, old in zip(shape, labels.shape, strict=True))
    return labels if labels.shape == shape else labels[np.ix_(*picks)]


def _draw_truth(truth: Truth, panel: Panel, painter: Painter) -> str:
    """What is unlabelled is drawn like nodata, and a point as a small square."""
    lattice, whole = panel.lattice, panel.grid.box
    if isinstance(truth, AreaTruth):
        codes = lattice.pick(truth.read(whole), whole)
    else:
        codes = np.zeros(lattice.shape, np.uint8)
        reach = int(POINT_SHARE * max(lattice.box.shape))
        for pixel, code in zip(truth.pixels.T.tolist(), truth.codes, strict=True):
            point = Box.of_pixel(pixel)
            codes[lattice.place(point.padded((reach,) * 3, panel.grid.shape))] = code
    picture = np.where(codes, np.float32(0), np.nan)[None]
    return painter.classes(replace(panel, picture=picture, labels=codes), MAP_SIDE)
