"""Measurements on full-resolution patches, which the diagnosis rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyseg.report.panels import Panel
from fuzzyseg.report.previews import Previews

MOST_BANDS = 8
MOST_PIXELS = 200_000
CLEAR_CORRELATION = 0.1
OUTLIER_DEVIATIONS, TYPICAL_DEVIATIONS = 3.0, 1.5
"""Distances from a class's median, in its standard deviations."""
LINES = [[(dy * at, dx * at) for at in range(5)] for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))]
SQUARE = [(0, 0), (0, 1), (1, 0), (1, 1)]


@dataclass(frozen=True)
class MapStatistics:
    pairs: int
    """The number of pairs of classified neighbours, among which `autocorrelation` was measured."""
    autocorrelation: float
    """The correlation of neighbours in the first input band that shows any: 0 for pure noise."""
    cohesion: Mapping[int, float]
    """For each class seen often enough, the share of its pixels' neighbours that share it."""
    lost_lines: float
    """The share of pixels that plainly belong to another class than the map's, and form lines."""
    lost_spots: float
    """The same, for those that form small blocks instead."""

    @classmethod
    def measure(cls, previews: Previews) -> "MapStatistics":
        patches = previews.typical_patches()
        bands = slice(None, None, -(-len(patches[0].values) // MOST_BANDS))
        labels = _side_by_side([patch.labels for patch in patches])
        values = np.where(labels > 0, _side_by_side([p.values[bands] for p in patches]), 0)
        first, second = _neighbours(labels)
        paired = (first > 0) & (second > 0)
        ends = np.bincount(np.append(first[paired], second[paired]), minlength=256)
        alike = 2 * np.bincount(first[paired & (first == second)], minlength=256)
        unsmoothed = _side_by_side([patch.unsmoothed for patch in patches])
        lost = _overruled(values, labels) * (unsmoothed != labels)
        total = int(np.count_nonzero(labels)) or 1
        lines = np.logical_or.reduce([_in_shape(lost, line) for line in LINES])
        return cls(
            int(paired.sum()),
            _autocorrelation(values, labels > 0, previews.main),
            {int(label): alike[label] / ends[label] for label in np.flatnonzero(ends >= 200)},
            lines.sum() / total,
            (_in_shape(lost, SQUARE) & ~lines).sum() / total,
        )


def _autocorrelation(values: np.ndarray, valid: np.ndarray, panel: Panel) -> float:
    """The patches may all lie on featureless ground, so the overview is measured too."""
    strongest = 0.0
    for bands, known in (
        (values, valid),
        (panel.upright(panel.picture), panel.upright(panel.valid)),
    ):
        step = known.size // MOST_PIXELS + 1
        paired = np.logical_and(*_neighbours(known, step))
        for band in bands:
            ends = np.array([end[paired] for end in _neighbours(band, step)], np.float64)
            strongest = max(strongest, _correlation(ends))
            if strongest <= CLEAR_CORRELATION and ends.size:
                # A few extreme pixels can outweigh all the rest.
                low, high = np.percentile(ends, [5, 95])
                strongest = max(strongest, _correlation(ends.clip(low, high)) if low < high else 0)
            if strongest > CLEAR_CORRELATION:
                return strongest
    return strongest


def _side_by_side(planes: Sequence[np.ndarray]) -> np.ndarray:
    """Each is framed with zeros, so that nothing reaches from one into the next."""
    frame = [(0, 0)] * (planes[0].ndim - 2) + [(0, 1), (0, 1)]
    return np.concatenate([np.pad(plane, frame) for plane in planes], axis=-1)


def _neighbours(plane: np.ndarray, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Both ends of the adjacent pairs that start in every `step`th row."""
    rows = plane[::step]
    return np.append(plane[1::step], rows[:, 1:]), np.append(plane[:-1:step], rows[:, :-1])


def _correlation(ends: np.ndarray) -> float:
    """Of (2, pair) values or, if stronger, of their distances from the mean, as in a texture."""
    strongest = 0.0
    for _ in range(2 if ends.size else 0):
        ends = ends - ends.mean()
        power = np.vdot(ends, ends) / 2
        strongest = max(strongest, abs(ends[0] @ ends[1]) / power if power else 1.0)
        np.abs(ends, out=ends)
    return strongest


def _overruled(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The class that a pixel is typical of, where it is unlike its own; 0 elsewhere."""
    found, outliers = np.zeros_like(labels), np.zeros(labels.shape, bool)
    medians = {}  # Each with its standard deviation.
    for label in np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1:
        members = values[:, labels == label].astype(np.float32)
        # Quartiles, since the very pixels sought would inflate a standard deviation.
        ranked = np.sort(members[:, :: members.shape[1] // 2000 + 1])
        low, middle, high = (ranked[:, [ranked.shape[1] * n // 4]] for n in (1, 2, 3))
        medians[label] = middle, np.maximum((high - low) / 1.349, 1e-4 * np.abs(middle) + 1e-9)
        outliers[labels == label] = _deviations(members, *medians[label]) > OUTLIER_DEVIATIONS
    if medians:
        distances = np.array([_deviations(values[:, outliers], *each) for each in medians.values()])
        nearest = np.array(list(medians))[distances.argmin(axis=0)]
        found[outliers] = nearest * (distances.min(axis=0) < TYPICAL_DEVIATIONS)
    return found


def _deviations(pixels: np.ndarray, middle: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square((pixels - middle) / spread, dtype=np.float64).mean(axis=0))


def _in_shape(labels: np.ndarray, shape: Sequence[tuple[int, int]]) -> np.ndarray:
    """The pixels that lie in a copy of the shape that is all of one class."""
    rolled = (np.roll(labels, (-dy, -dx), (0, 1)) for dy, dx in shape)
    starts = np.logical_and.reduce([labels > 0, *(each == labels for each in rolled)])
    return np.logical_or.reduce([np.roll(starts, step, (0, 1)) for step in shape])
