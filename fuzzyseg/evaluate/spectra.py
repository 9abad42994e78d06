"""Each class's mean and spread in each band of the input, for the map as it was delivered."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.core.moments import class_moments, combine_moments, remove_moments
from fuzzyseg.core.mosaic import Block, Mosaic
from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.tiling.layers import ClassMap, Layer
from fuzzyseg.tiling.runner import Runner


@dataclass(frozen=True)
class Spectra:
    """The moments that labelling gathered, with what it takes to follow the clean-up."""

    mosaic: Mosaic
    labels: Layer
    """The raw labels, that `moments` describe."""
    moments: np.ndarray

    def describe(self, class_map: ClassMap, runner: Runner) -> list[dict[str, list[float] | None]]:
        moments = self.moments
        if class_map.labels is not self.labels:
            moments = self._after_clean_up(class_map, runner)
        return [_figures(*moments[:, index]) for index in range(class_map.classes)]

    def _after_clean_up(self, class_map: ClassMap, runner: Runner) -> np.ndarray:
        classes = max(class_map.classes, self.moments.shape[1])
        raw = np.pad(self.moments, [(0, 0), (0, classes - self.moments.shape[1]), (0, 0)])
        left = joined = np.zeros_like(raw)
        find = partial(self._moved, class_map.labels, classes)
        for moved in runner.map(find, class_map.tiles, "Measuring spectra"):
            if moved:
                left, joined = combine_moments(left, moved[0]), combine_moments(joined, moved[1])
        return combine_moments(remove_moments(raw, left), joined)

    def _moved(self, final: Layer, classes: int, box: Box) -> list[np.ndarray]:
        """The moments of a tile's changed pixels, under their old and their new labels."""
        before, after = self.labels[box].ravel(), final[box].ravel()
        changed = np.flatnonzero(before != after)
        if not changed.size:
            return []
        values = self.mosaic.read(box).values.reshape(-1, 1, 1, box.size).take(changed, axis=-1)
        row = Block(values, np.ones(values.shape[1:], bool))
        return [class_moments(row, each[None, None, changed], classes) for each in (before, after)]


def _figures(
    count: np.ndarray, means: np.ndarray, squares: np.ndarray
) -> dict[str, list[float] | None]:
    if not count.any():
        return {"mean": None, "spread": None}
    spreads = np.sqrt(np.maximum(squares, 0) / count)
    # A mean of zero comes out as rounding noise, which has no stable digits at all.
    means = np.where(abs(means) < 1e-7 * spreads, 0, means)
    return {
        "mean": [rounded(mean) for mean in means],
        "spread": [rounded(spread, 6) for spread in spreads],
    }
