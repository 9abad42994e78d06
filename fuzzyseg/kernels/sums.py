"""What a round of fitting gathers, on any device."""

from typing import NamedTuple

import numpy as np


class ClassSums(NamedTuple):
    """Float64 sums per class. A pixel's weight `w` is u^m, or u times its Student-t trust."""

    sizes: np.ndarray
    """Σ u."""
    weights: np.ndarray
    """Σ w."""
    objectives: np.ndarray
    """Σ u^m · cost, or Σ u · cost in the Gibbs family."""
    shifts: np.ndarray
    """(class, band): Σ w · (x − centre)."""
    scatters: np.ndarray
    """(class, band, band): the lower triangle of Σ w · (x − centre)(x − centre)ᵀ; Gibbs only."""
    change: float
    """The most that any membership moved."""

    @classmethod
    def zeros(cls, classes: int, bands: int) -> "ClassSums":
        sizes, weights, objectives = np.zeros((3, classes))
        shifts, scatters = np.zeros((classes, bands)), np.zeros((classes, bands, bands))
        return cls(sizes, weights, objectives, shifts, scatters, 0.0)

    def plus(self, other: "ClassSums") -> "ClassSums":
        added = [mine + theirs for mine, theirs in zip(self[:-1], other[:-1], strict=True)]
        return ClassSums._make([*added, max(self.change, other.change)])
