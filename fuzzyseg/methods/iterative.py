"""Methods whose memberships depend on the neighbours' memberships, and so take several sweeps."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fuzzyseg.geometry.box import NO_REACH, Triple, add_reaches
from fuzzyseg.kernels.formulas import Family
from fuzzyseg.kernels.schedule import Schedule
from fuzzyseg.methods.base import Classes, Field, Method
from fuzzyseg.methods.neighbours import neighbour_distances
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.windows import window_mean

SWEEPS_PER_ROUND = 2
"""Fitting moves the centres after this many. One would let pixels flip back and forth."""


class IterativeMethod(Method):
    auto_sweeps = range(12, 13)

    def weights(self, distances: np.ndarray) -> np.ndarray:
        """The weight of each neighbour's message. Other pixels are infinitely far."""
        raise NotImplementedError

    @property
    def adaptive(self) -> bool:
        return self.settings.window_mode == "adaptive"

    @property
    def filter_reach(self) -> Triple:
        return add_reaches(self.grid.reach(1), self.grid.reach(1)) if self.adaptive else NO_REACH

    @cached_property
    def schedule(self) -> Schedule:
        narrow = self.weights(neighbour_distances(self.grid, self.radius))
        wide = self.weights(neighbour_distances(self.grid, self.radius + 1))
        sweeps = self.auto_sweeps[0] if self.settings.sweeps == "auto" else self.settings.sweeps
        coarse = sweeps // 2 if self.settings.window_mode == "coarse_to_fine" else 0
        stencils = (wide,) * coarse + (narrow,) * (sweeps - coarse)
        pooled = self.rule.family == Family.GIBBS
        if not self.adaptive:
            return Schedule(self.rule, stencils, pooled=pooled)
        # Adding these weights, in proportion to a pixel's flatness, widens its window.
        frame = [(extra // 2,) * 2 for extra in np.subtract(wide.shape, narrow.shape)]
        return Schedule(self.rule, stencils, gated=wide - np.pad(narrow, frame), pooled=pooled)

    def prepare(self, block: Block, place: Place) -> Field:
        gradient = self._squared_gradient(block) if self.adaptive else None
        return Field(block.values, block.valid, gradient=gradient)

    def sweep(
        self,
        field: Field,
        classes: Classes,
        costs: np.ndarray,
        start: np.ndarray | None = None,
    ) -> np.ndarray:
        schedule = self.schedule if start is None else self.round
        schedule = schedule.times(self.strength(classes))
        flatness = None if field.gradient is None else _flatness(field.gradient, classes.centres)
        return self.backend.sweep(costs, field.valid, schedule, start=start, gate=flatness)

    @cached_property
    def round(self) -> Schedule:
        """The sweeps of one round of fitting."""
        stencils = self.schedule.stencils
        last = stencils[-1:] * min(SWEEPS_PER_ROUND, len(stencils))
        return replace(self.schedule, stencils=last, pooled=False)

    def _squared_gradient(self, block: Block) -> np.ndarray:
        """The squared step in the local mean across each pixel, summed over bands and axes."""
        reach = self.grid.reach(1)
        gradient = np.zeros(block.valid.shape, np.float32)
        for band in window_mean(block, reach):
            for axis in np.flatnonzero(reach):
                mean, valid, total = (
                    np.moveaxis(a, axis, 0) for a in (band, block.valid, gradient)
                )
                total[1:-1] += (mean[2:] - mean[:-2]) ** 2 * (valid[2:] * valid[:-2])
        return gradient


def _flatness(gradient: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """1 in flat areas, falling to 0 where the gradient nears the gap between two classes."""
    gaps = ((centres[:, None] - centres) ** 2).sum(axis=2)
    # A 3×3 mean shows two thirds of a step; flatness is ½ at three quarters of that.
    midpoint = max(gaps[np.triu_indices(len(centres), 1)].min() / 4, 1e-6)
    steepness = gradient * np.float32(1 / midpoint)
    return 1 / (1 + steepness * steepness)
