"""Measurements on full-resolution patches, which the diagnosis rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzyseg.report.survey import Patch

MOST_BANDS = 8
FOREIGN, AT_HOME = 3.0, 1.5
"""In a class's deviations: further is unlike the class, and nearer is typical of it."""
LINES = [[(dy * at, dx * at) for at in range(5)] for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))]
SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]


@dataclass(frozen=True)
class Signs:
    pairs: int
    """Of neighbouring classified pixels, among which `structure` was measured."""
    structure: float
    """The strongest correlation between neighbours in the input: 0 for pure noise."""
    cohesion: Mapping[int, float]
    """For each class seen often enough, the share of its pixels' neighbours that share it."""
    lost_lines: float
    """The share of pixels that plainly belong to another class than the map's, and form lines."""
    lost_spots: float
    """The same, for those that form small blocks instead."""

    @classmethod
    def measure(cls, patches: Sequence[Patch], classes: Sequence[Mapping[str, Any]]) -> "Signs":
        """`classes` is that of `metrics.json`."""
        bands = slice(None, None, -(-len(patches[0].values) // MOST_BANDS))
        labels = _side_by_side([patch.labels for patch in patches])
        values = np.where(labels > 0, _side_by_side([p.values[bands] for p in patches]), 0)
        first, second = _neighbours(labels)
        paired = (first > 0) & (second > 0)
        ends = np.bincount(np.append(first[paired], second[paired]), minlength=len(classes) + 1)
        alike = 2 * np.bincount(first[paired & (first == second)], minlength=len(ends))
        lost, total = _overruled(values, labels, classes, bands), max(np.count_nonzero(labels), 1)
        lines = np.logical_or.reduce([_in_shape(lost, line) for line in LINES])
        return cls(
            int(paired.sum()),
            max(_correlation(*(end[paired] for end in _neighbours(band))) for band in values),
            {int(label): alike[label] / ends[label] for label in np.flatnonzero(ends >= 200)},
            np.count_nonzero(lines) / total,
            np.count_nonzero(_in_shape(lost, SQUARE) & ~lines) / total,
        )


def _side_by_side(planes: Sequence[np.ndarray]) -> np.ndarray:
    """Each is framed with zeros, so that nothing reaches from one into the next."""
    frame = [(0, 0)] * (planes[0].ndim - 2) + [(0, 1), (0, 1)]
    return np.concatenate([np.pad(plane, frame) for plane in planes], axis=-1)


def _neighbours(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.append(plane[1:], plane[:, 1:]), np.append(plane[:-1], plane[:, :-1])


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Of the values, or of their sizes, which tells rough ground from smooth."""
    strongest, ends = 0.0, np.array([first, second], np.float64)
    for _ in range(2 if first.size else 0):
        ends -= ends.mean()
        power = np.vdot(ends, ends) / 2
        strongest = max(strongest, abs(ends[0] @ ends[1]) / power if power else 1.0)
        np.abs(ends, out=ends)
    return strongest


def _overruled(
    values: np.ndarray, labels: np.ndarray, classes: Sequence[Mapping[str, Any]], bands: slice
) -> np.ndarray:
    """The class that a pixel is typical of, where it is unlike its own; 0 elsewhere."""
    found = np.zeros_like(labels)
    shapes = {
        entry["class"]: np.array([entry["mean"], entry["spread"]], float)[:, bands, None]
        for entry in classes
        if entry["pixels"]
    }

    def distance(label: int, pixels: np.ndarray) -> np.ndarray:
        mean, spread = shapes[label]
        # A class without any spread is unlike every other value.
        spread = np.maximum(spread, 1e-4 * np.abs(mean) + 1e-30)
        return np.sqrt((((pixels - mean) / spread) ** 2).mean(axis=0))

    foreign = np.zeros(labels.shape, bool)
    for label in shapes:
        foreign[labels == label] = distance(label, values[:, labels == label]) > FOREIGN
    if shapes:
        distances = np.array([distance(label, values[:, foreign]) for label in shapes])
        nearest = np.array(list(shapes))[distances.argmin(axis=0)]
        found[foreign] = nearest * (distances.min(axis=0) < AT_HOME)
    return found


def _in_shape(labels: np.ndarray, shape: Sequence[tuple[int, int]]) -> np.ndarray:
    """The pixels that lie in a copy of the shape that is all of one class."""
    rolled = (np.roll(labels, (-dy, -dx), (0, 1)) for dy, dx in shape)
    starts = np.logical_and.reduce([labels > 0, *(each == labels for each in rolled)])
    return np.logical_or.reduce([np.roll(starts, step, (0, 1)) for step in shape])
