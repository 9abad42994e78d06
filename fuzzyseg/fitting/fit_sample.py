"""The scaled sample, in the forms that fitting works on."""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fuzzyseg.fitting.correlation import MOST_PIXELS, correlations, covariance, spread_evenly
from fuzzyseg.geometry.box import Triple, add_reaches
from fuzzyseg.kernels import CPU
from fuzzyseg.kernels.cpu.compiling import as_planes
from fuzzyseg.methods.base import Classes, Field, Method
from fuzzyseg.preprocess.sample import Sample
from fuzzyseg.preprocess.scaling import Scaling

POINTS = 4096
CORESET_PIXELS_PER_POINT = 4
CORESET_WINDOW = 8
NOISE_FLOOR = 0.002
"""The share of any variance that counts as noise, so that a smooth band cannot outweigh all."""
HISTOGRAM_BINS = {1: 1024, 2: 128, 3: 32}
"""Bins along each axis, by the number of bands."""


@dataclass(frozen=True)
class WeightedPixels:
    """A field, and how often each of its pixels counts."""

    field: Field
    counts: np.ndarray


@dataclass(frozen=True)
class FitSample:
    """The sample in three sizes: `points` to initialise from, a `coreset`, and the `whole`."""

    method: Method
    sample: Sample
    scaling: Scaling
    seed: int
    """For `segment.restarts` and the starts that use it."""
    is_weighted: bool = False
    """Whether the user has said how much each band counts."""

    def with_settings(self, **changes: float) -> Self:
        """The same pixels under other settings for the sweeps."""
        other = copy(self)  # Unlike `replace`, this keeps what is cached.
        settings = self.method.settings.model_copy(update=changes)
        vars(other)["method"] = replace(self.method, settings=settings)
        return other

    def estimate_beta(self) -> float:
        """1, or less if that would erase the scene's regions."""
        if self.is_fine_grained:
            return 0.0
        # Noise lowers both correlations alike. Their ratio is 0 for regions two pixels wide.
        adjacent, further = self.correlations
        return round(float(np.clip(0.5 + further / adjacent, 0.5, 1)), 1)

    @cached_property
    def whole(self) -> WeightedPixels:
        field = self.method.prepare(self.sample.block, self.sample.place)
        return WeightedPixels(field, self.sample.counted.astype(np.float32))

    @cached_property
    def coreset(self) -> WeightedPixels:
        """A histogram or a lattice of small windows, quicker to iterate on than the whole."""
        field, pointwise = self.whole.field, not self.method.schedule.stencils
        if len(self._counted) < 2 * CORESET_PIXELS_PER_POINT * len(self.indices):
            return self.whole
        if pointwise and field.shared_cost is None and len(field.values) in HISTOGRAM_BINS:
            return histogram(np.take(as_planes(field.values), self._counted, axis=1))
        thinning = math.sqrt(len(self._counted) / (CORESET_PIXELS_PER_POINT * len(self.indices)))
        windows = _windows(self.whole, round(CORESET_WINDOW * thinning))
        # Valid pixels can lie in a lattice of their own, which the windows miss.
        return windows if windows.counts.sum() >= len(self.indices) else self.whole

    @cached_property
    def indices(self) -> np.ndarray:
        """Flat indices of a few thousand counted pixels, one from each stretch of the sample."""
        return self._counted[spread_evenly(len(self._counted), POINTS)]

    def at_points(self, planes: np.ndarray) -> np.ndarray:
        return np.take(as_planes(planes), self.indices, axis=1)

    @cached_property
    def points(self) -> np.ndarray:
        """(band, point): the values that the method clusters."""
        return self.at_points(self.whole.field.values)

    @cached_property
    def smoothed_points(self) -> np.ndarray:
        """The same with less noise, unless the method has filtered them.

        Each is the mean of the least varied 3×3 window that holds it (Kuwahara's filter). Plain
        means would blend classes along edges, and the blends would get clusters of their own.
        """
        if not self.method.schedule.stencils or self.is_fine_grained:
            return self.points
        means, variances, sizes = self._window_statistics
        variation = (variances / (variances.mean(axis=(1, 2), keepdims=True) + 1e-20)).sum(axis=0)
        best = np.where(sizes == sizes.max(axis=0), variation, np.inf).argmin(axis=0)
        return self.points + means[:, best, np.arange(len(best))]

    @cached_property
    def whitened_points(self) -> np.ndarray:
        """`smoothed_points` in units of their noise, for methods that learn covariances.

        K-means cuts along what varies most, which is often shading. In these units that is what
        varies between regions rather than inside them.
        """
        points = self.smoothed_points
        if not self.method.has_covariances or self.is_weighted or points is self.points:
            return points
        # Steps from the middle window's mean to those of the windows beside and below it.
        means, shifts = self._window_statistics[0], _window_steps(self.method.grid.reach(1))
        beside = (shifts.sum(axis=1) == 1) & (shifts >= 0).all(axis=1)
        steps = (means[:, beside] - means[:, len(shifts) // 2, None]).reshape(len(means), -1)
        noise = covariance(steps) + NOISE_FLOOR * covariance(points)
        return (np.linalg.inv(np.linalg.cholesky(noise)) @ points).astype(np.float32)

    @property
    def is_fine_grained(self) -> bool:
        """Whether neighbours say nothing of a pixel, so that averaging would only mix classes."""
        by_chance = 3 * math.sqrt(len(self.points) / 2 / min(len(self._counted), MOST_PIXELS))
        return self.correlations[0] < min(by_chance, 0.1)

    @cached_property
    def correlations(self) -> list[float]:
        """Of pixels one and two apart."""
        return correlations(self.whole.field.values, self.sample.counted, 1, 2)

    @cached_property
    def is_gradual(self) -> np.ndarray:
        """For each band, whether it never jumps between neighbours, as terrain does not."""
        counted, at = self.sample.counted, self.indices
        _, height, width = counted.shape
        right = np.where(at % width < width - 1, at + 1, at)
        below = np.where(at // width % height < height - 1, at + width, at)
        beside = np.array([right, below])
        jumps = [
            np.abs(values.take(beside) - own).max(where=counted.take(beside), initial=0)
            for values, own in zip(self.whole.field.values, self.points, strict=True)
        ]
        return np.array(jumps) < 0.5 * self.points.std(axis=1)

    def pointwise_costs(self, values: np.ndarray, classes: Classes) -> np.ndarray:
        """(class, point) costs of (band, point) values, without their neighbours."""
        return as_planes(replace(self.method, backend=CPU).costs(as_pixels(values).field, classes))

    def around_points(self, reach: Triple) -> np.ndarray:
        """(pixel of a window, point) flat indices."""
        valid = self.sample.block.valid
        _, height, width = valid.shape
        offsets = _window_steps(reach) @ (height * width, width, 1)
        return np.clip(self.indices + offsets[:, None], 0, valid.size - 1)

    def local_means(self, reach: Triple) -> np.ndarray:
        """(band, point) means of the valid pixels around each point."""
        field, around = self.whole.field, self.around_points(reach)
        live = field.valid.take(around).astype(np.float32)
        return np.array(
            [(band.take(around) * live).sum(axis=0) for band in field.values]
        ) / live.sum(axis=0)

    @cached_property
    def _window_statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of every 3×3 window that holds a point: (band, window, point) means less the point,
        variances likewise, and (window, point) counts of valid pixels."""
        field, reach = self.whole.field, self.method.grid.reach(1)
        span = add_reaches(reach, reach)
        offsets = _window_steps(span) - _window_steps(reach)[:, None]
        windows = (np.abs(offsets) <= reach).all(axis=2).astype(np.float32)
        around = self.around_points(span)
        live = field.valid.take(around).astype(np.float32)
        sizes = windows @ live
        means, variances = np.empty((2, len(self.points), *sizes.shape), np.float32)
        for band, (values, own) in enumerate(zip(field.values, self.points, strict=True)):
            gaps = (values.take(around) - own) * live
            means[band] = windows @ gaps / sizes
            variances[band] = windows @ (gaps * gaps) / sizes - means[band] ** 2
        return means, variances, sizes

    @cached_property
    def _counted(self) -> np.ndarray:
        return np.flatnonzero(self.sample.counted)


def _window_steps(reach: Triple) -> np.ndarray:
    """(pixel of a window, 3): where it lies from the middle."""
    return np.indices(2 * np.array(reach) + 1).reshape(3, -1).T - reach


def histogram(values: np.ndarray) -> WeightedPixels:
    """(band, pixel) values as the means of the bins that they fill, weighted by their counts."""
    bins = HISTOGRAM_BINS[len(values)]
    codes = np.zeros(values.shape[1], np.intp)
    for band in values:
        low, high = band.min(), band.max()
        codes = codes * bins + ((band - low) * ((bins - 0.5) / (high - low or 1))).astype(np.intp)
    counts = np.bincount(codes)
    filled = np.flatnonzero(counts)
    means = np.array([np.bincount(codes, band)[filled] / counts[filled] for band in values])
    return as_pixels(means, counts[filled])


def as_pixels(points: np.ndarray, counts: np.ndarray | float = 1) -> WeightedPixels:
    """(band, point) values as one row of pixels, for methods that need no neighbours."""
    valid = np.ones((1, 1, points.shape[1]), bool)
    field = Field(np.ascontiguousarray(points, np.float32)[:, None, None], valid)
    return WeightedPixels(field, (valid * counts).astype(np.float32))


def _windows(pixels: WeightedPixels, period: int) -> WeightedPixels:
    """One small square from every `period` rows and columns, kept apart by lines of nodata."""
    _, height, width = pixels.counts.shape
    phases = [(np.arange(size) - min(period, size) // 4) % period for size in (height, width)]
    rows, columns = (np.flatnonzero(phase <= CORESET_WINDOW) for phase in phases)
    inside = (phases[0][rows, None] < CORESET_WINDOW) & (phases[1][columns] < CORESET_WINDOW)

    def cut(planes: np.ndarray) -> np.ndarray:
        return planes.take(rows, axis=-2).take(columns, axis=-1)

    parts = {name: cut(part) for name, part in vars(pixels.field).items() if part is not None}
    parts["valid"] &= inside
    return WeightedPixels(Field(**parts), cut(pixels.counts) * inside)
