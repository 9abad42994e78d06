"""Each class's mean and spread in each band of the input, for the map as it was delivered."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.model import FittedModel
from fuzzyseg.mosaic import Block, Mosaic
from fuzzyseg.stats.moments import class_moments, combine_moments, remove_moments
from fuzzyseg.store.layers import ClassMap, Layer

ALWAYS_READ = 10_000_000
"""Pixels up to which spectra follow every change."""
NEGLIGIBLE = 0.002
"""The share of a class that clean-up may move without its spectrum being measured again."""


@dataclass(frozen=True)
class Spectra:
    """The moments that labelling gathered, with what it takes to follow the clean-up."""

    mosaic: Mosaic
    labels: Layer
    """The raw labels, that `moments` describe."""
    moments: np.ndarray
    model: FittedModel | None = None

    def may_ignore_clean_up(self, class_map: ClassMap) -> bool:
        """Following a few moved pixels would decode a large input again, for no visible change."""
        sizes = self.moments[0].max(axis=1)
        is_large = bool(sizes.sum() > ALWAYS_READ)
        return class_map.labels is not self.labels and is_large and class_map.classes == len(sizes)

    def describe(
        self, class_map: ClassMap, moved: np.ndarray, executor: Executor
    ) -> list[dict[str, list[float | None] | None]]:
        """A figure is None where no pixel of the class has that band.

        `moved` are the pixels that left or joined each class, if `may_ignore_clean_up`.
        """
        moments, is_same = self.moments, class_map.labels is self.labels
        if self.may_ignore_clean_up(class_map):
            is_slight = (moved <= NEGLIGIBLE * moments[0].max(axis=1)).all()
            # The size of a change is no spectrum, and reading it again would take both dates.
            is_same = is_slight or bool(self.mosaic.compared)
        if not is_same:
            moments = self._after_clean_up(class_map, executor)
        figures = _means_and_spreads(moments)
        # What should be 0 comes out as rounding noise, whose digits vary with the tiling.
        # The faintest class sets the scale, as one extreme pixel could lift another too far.
        sizes = np.ma.masked_equal(abs(_means_and_spreads(self.moments)).max(axis=0), 0)
        scale = np.maximum(sizes.min(axis=0).filled(0), abs(figures).max(axis=0))
        figures[abs(figures) < 1e-12 * scale] = 0
        return [
            {
                key: [
                    rounded(value, digits) if count else None
                    for value, count in zip(values[index], counts, strict=True)
                ]
                if counts.any()
                else None
                for key, digits, values in zip(("mean", "spread"), (9, 6), figures, strict=True)
            }
            for index, counts in enumerate(moments[0, : class_map.classes])
        ]

    def _after_clean_up(self, class_map: ClassMap, executor: Executor) -> np.ndarray:
        classes = max(class_map.classes, self.moments.shape[1])
        raw = np.pad(self.moments, [(0, 0), (0, classes - self.moments.shape[1]), (0, 0)])
        left = joined = np.zeros_like(raw)
        find = partial(self._moved, class_map.labels, classes)
        for moved in executor.map(find, class_map.tiles.filled, "Measuring spectra"):
            if moved:
                left, joined = combine_moments(left, moved[0]), combine_moments(joined, moved[1])
        return combine_moments(remove_moments(raw, left), joined)

    def _moved(self, final: Layer, classes: int, box: Box) -> list[np.ndarray]:
        """The moments of a tile's changed pixels, under their old and their new labels."""
        before, after = self.labels[box].ravel(), final[box].ravel()
        changed = np.flatnonzero(before != after)
        if not changed.size:
            return []
        block = self.mosaic.read(box)
        block = self.model.without_extremes(block) if self.model else block
        return [_scattered_moments(block, changed, each, classes) for each in (before, after)]


def _scattered_moments(
    block: Block, pixels: np.ndarray, labels: np.ndarray, classes: int
) -> np.ndarray:
    """The pixels are laid out class by class, as `class_moments` is quick on regions."""
    ordered = pixels[np.argsort(labels[pixels], kind="stable")]
    places = np.resize(ordered, (1, len(pixels) // 256 + 1, 256))
    laid = labels[places]
    laid.flat[len(pixels) :] = 0
    picked = block.rearranged(lambda part: part.reshape(*part.shape[:-3], -1).take(places, -1))
    return class_moments(picked, laid, classes)


def _means_and_spreads(moments: np.ndarray) -> np.ndarray:
    count, means, squares = moments
    return np.stack([means, np.sqrt(np.maximum(squares, 0) / np.maximum(count, 1))])
