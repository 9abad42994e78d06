"""What a set of classes makes of the sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyseg.fitting.fit_sample import FitSample, WeightedPixels
from fuzzyseg.geometry.box import Box
from fuzzyseg.kernels import cpu
from fuzzyseg.methods.base import Classes, Field

STABLE_LABELS = 0.0005
"""The share of labels that may still change in a further round."""
SAME_CENTRE = 0.05
"""Centres closer than this share of a class's spread count as one."""


def duplicates(classes: Classes) -> list[int]:
    """Indices of the classes that repeat an earlier one."""
    if classes.covariances is not None:
        return []  # They can share a centre and still differ, as rough and smooth ground do.
    gaps = np.linalg.norm(classes.centres[:, None] - classes.centres, axis=2)
    same = gaps <= SAME_CENTRE * np.sqrt(classes.variance)
    return np.flatnonzero(np.tril(same, -1).any(axis=1)).tolist()


@dataclass(frozen=True)
class SampleLabels:
    """The whole sample or its coreset, labelled as any tile would be."""

    fit_sample: FitSample
    pixels: WeightedPixels
    classes: Classes

    @cached_property
    def _swept(self) -> tuple[Field, np.ndarray, np.ndarray]:
        method = self.fit_sample.method
        field = method.field_on_device(self.pixels.field)
        costs = method.costs(field, self.classes)
        return field, costs, method.sweep(field, self.classes, costs)

    @cached_property
    def planes(self) -> tuple[np.ndarray, np.ndarray]:
        """(class, z, y, x) own costs and memberships."""
        method, (field, costs, memberships) = self.fit_sample.method, self._swept
        to_host = method.backend.to_host
        return to_host(costs), to_host(method.finish(memberships.copy(), field))

    @cached_property
    def labels(self) -> np.ndarray:
        """(z, y, x) classes from 1, and 0 where a pixel is not counted."""
        return self._decide(self.planes[1])

    def _decide(self, memberships: np.ndarray) -> np.ndarray:
        counts = self.pixels.counts
        return cpu.decide(memberships, Box.whole(counts.shape))[0] * (counts > 0)

    def sweeps_needed(self) -> int:
        """The fewest of the method's `auto_sweeps` after which hardly a label changes."""
        method, (field, costs, memberships) = self.fit_sample.method, self._swept
        labels = self.labels
        for sweeps in method.auto_sweeps[:-1]:
            memberships = method.sweep(field, self.classes, costs, start=memberships)
            labels, before = self._decide(method.backend.to_host(memberships)), labels
            if np.count_nonzero(labels != before) < STABLE_LABELS * self.sizes.sum():
                return sweeps
        return method.auto_sweeps[-1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels.ravel(), minlength=len(self.classes.centres) + 1)[1:]

    def collapsed(self) -> list[int]:
        """Indices of the classes that hold no pixel, or that repeat an earlier one."""
        return sorted({*duplicates(self.classes), *np.flatnonzero(self.sizes == 0).tolist()})

    def mean_cost(self) -> float:
        """The counted pixels' mean own cost in the classes that they were given."""
        labels, costs = self.labels.ravel(), self.planes[0]
        pixels = np.flatnonzero(labels)
        return float(costs.reshape(len(costs), -1)[labels[pixels] - 1, pixels].mean(dtype=float))

    def usual_costs(self) -> np.ndarray:
        """Per class, the cost that 99% of the points that suit it best stay under."""
        costs = self.fit_sample.at_points(self.planes[0])
        best, suited = costs.min(axis=0), costs.argmin(axis=0)
        members = [np.sort(best[suited == k]) for k in range(len(costs))]
        return np.array([own[len(own) * 99 // 100] if len(own) else best.min() for own in members])
