"""A threshold on one class's membership, in whole 255ths."""

import math
from functools import partial

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.postprocess.evidence import LEVELS, MergedView
from fuzzyseg.tiling.runner import Runner


def lowest_level(fraction: float) -> int:
    """The lowest level that is at least the fraction."""
    return math.ceil(round(fraction * LEVELS, 6))


def otsu_level(view: MergedView, target: int, runner: Runner) -> int:
    """The lowest level of the upper of the two most distinct groups (Otsu, 1979)."""
    histograms = runner.map(
        partial(_histogram, view, target), view.raw.tiles, "Finding a threshold"
    )
    counts = sum(histograms, np.zeros(LEVELS + 1))
    pixels, totals = np.cumsum(counts), np.cumsum(counts * np.arange(LEVELS + 1))
    cuts = np.flatnonzero((pixels > 0) & (pixels < pixels[-1]))
    if not len(cuts):  # All memberships are equal.
        return lowest_level(0.5)
    below, above = pixels[cuts], pixels[-1] - pixels[cuts]
    gaps = (totals[-1] - totals[cuts]) / above - totals[cuts] / below
    return int(cuts[np.argmax(below * above * gaps**2)]) + 1


def apply_threshold(labels: np.ndarray, levels: np.ndarray, target: int, lowest: int) -> np.ndarray:
    """Pixels that the target loses go to their best other class."""
    passes = levels[target - 1] >= lowest
    result = np.where(passes & (labels != 0), np.uint8(target), labels)
    lost = (labels == target) & ~passes
    rivals = levels[:, lost].astype(np.int16)
    rivals[target - 1] = -1
    result[lost] = rivals.argmax(axis=0) + 1
    return result


def _histogram(view: MergedView, target: int, box: Box) -> np.ndarray:
    levels = view.membership_levels(box)[target - 1]
    return np.bincount(levels[view.raw.labels[box] != 0], minlength=LEVELS + 1)
