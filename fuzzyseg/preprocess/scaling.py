"""The last step: any bands in any units become float32 of about unit spread."""

import math
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from fuzzyseg.errors import InputError
from fuzzyseg.kernels import CPU, Backend
from fuzzyseg.kernels.coefficients import Scale
from fuzzyseg.kernels.formulas import FARTHEST
from fuzzyseg.mosaic import Block
from fuzzyseg.params.clustering import NormalizeParams
from fuzzyseg.preprocess.sample import Place
from fuzzyseg.preprocess.step import Matrix, Step, check_counts
from fuzzyseg.preprocess.units import by_unit, shared_spreads

MOST_PLAIN_BANDS = 16
MOST_AUTO_COMPONENTS = 8
MOST_PIXELS = 32_768
"""Components are measured on this many."""
KEPT_VARIANCE = 0.9995


class Scaling(Step):
    """`(values − offsets) · factors`, perhaps clipped to [0, 1], then perhaps projected."""

    step: Literal["scaling"] = "scaling"
    offsets: tuple[float, ...]
    factors: tuple[PositiveFloat, ...]
    clip: bool = False
    limit: float = Field(float(FARTHEST), gt=0, le=float(FARTHEST))
    """Without `clip`, how far from 0 a scaled value may lie."""
    components: Matrix | None = None
    """Orthonormal rows: the principal components that are kept."""

    @classmethod
    def from_pixels(
        cls, pixels: np.ndarray, params: NormalizeParams, units: np.ndarray | None = None
    ) -> "Scaling":
        """Measure (band, pixel) values. `units` number the bands, as `unit_groups` does."""
        if params.per_band is True:
            units = np.arange(len(pixels))
        elif params.per_band is False or units is None:
            units = np.zeros(len(pixels), int)
        offsets, spreads = _offsets_and_spreads(pixels, params, units)
        factors = 1 / np.where(spreads > 0, spreads, 1)
        scaling = cls(offsets=offsets, factors=factors, clip=params.method == "percentile")
        if params.components == 0 or (
            params.components == "auto" and len(pixels) <= MOST_PLAIN_BANDS
        ):
            return scaling
        points = scaling.forward(pixels[:, :: pixels.shape[1] // MOST_PIXELS + 1].T)
        covariance = np.atleast_2d(np.cov(points.T, bias=True))
        if params.components == "auto" and params.method == "zscore":
            # The loudest components are then also the cleanest.
            noise = _noise_by_regression(covariance)
            covariance /= np.outer(noise, noise)
            scaling = scaling.model_copy(update={"factors": tuple((factors / noise).tolist())})
        components = _principal_components(covariance, params.components)
        return scaling.model_copy(update={"components": tuple(map(tuple, components.tolist()))})

    def limited_to(self, pixels: np.ndarray) -> "Scaling":
        """With a `limit` a little beyond the (band, pixel) values."""
        ends = (np.array([pixels.min(axis=1), pixels.max(axis=1)]) - self.offsets) * self.factors
        return self.model_copy(update={"limit": min(4 * np.abs(ends).max() + 1, self.limit)})

    def bands_after(self, bands: int, axes: int) -> int:
        check_counts(bands, offsets=self.offsets, factors=self.factors)
        if self.components is None:
            return bands
        for row in self.components:
            check_counts(bands, components=row)
        axes_kept = np.array(self.components).reshape(-1, bands)
        if not np.allclose(axes_kept @ axes_kept.T, np.eye(len(axes_kept)), atol=1e-3):
            raise ValueError("components should be orthonormal rows")
        return len(axes_kept)

    def apply(self, block: Block, place: Place, backend: Backend = CPU) -> Block:
        valid = backend.to_device(block.valid)
        how = self.for_kernels(block.values.dtype)
        return Block(backend.scale(backend.to_device(block.values), valid, how), valid)

    def for_kernels(self, dtype: np.dtype) -> Scale:
        return Scale.of(dtype, self.offsets, self.factors, self._limits, self.components or ())

    def forward(self, points: np.ndarray) -> np.ndarray:
        """Rows of band values as they are clustered."""
        scaled = np.clip((points - np.array(self.offsets)) * self.factors, *self._limits)
        return scaled if self.components is None else scaled @ np.transpose(self.components)

    def backward(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `forward`, as far as clipping and projecting have one."""
        scaled = points if self.components is None else points @ np.array(self.components)
        return scaled / self.factors + self.offsets

    @property
    def _limits(self) -> tuple[float, float]:
        return (0.0, 1.0) if self.clip else (-self.limit, self.limit)


def _offsets_and_spreads(
    pixels: np.ndarray, params: NormalizeParams, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if params.method == "none":
        # A power of two changes no digit, but keeps squares inside float32's range.
        largest = max(abs(float(pixels.min())), abs(float(pixels.max())))
        return np.zeros(len(pixels)), np.full(len(pixels), np.ldexp(1.0, np.frexp(largest)[1]))
    if params.method == "zscore":
        offsets, spreads = np.array([_mean_and_deviation(band) for band in pixels]).T
        return offsets, shared_spreads(spreads, units)
    low, high = np.array([_range(band, params.method == "percentile") for band in pixels]).T
    low, high = by_unit(low, units, np.minimum), by_unit(high, units, np.maximum)
    return low, high - low


def _mean_and_deviation(band: np.ndarray) -> tuple[float, float]:
    """Of the band without its wildest values, one of which could flatten all the others."""
    low, high = _range(band[:: len(band) // 4096 + 1], trimmed=True)
    band = band.astype(np.float64)
    if low < high:
        band.clip(low - 100 * (high - low), high + 100 * (high - low), out=band)
    band -= (mean := band.mean())
    return mean, math.sqrt(band @ band / len(band))


def _range(band: np.ndarray, trimmed: bool) -> tuple[float, float]:
    if trimmed:
        low, high = np.interp([0.02, 0.98], np.linspace(0, 1, len(band)), np.sort(band))
        if low < high:
            return low, high
    return float(band.min()), float(band.max())


def _noise_by_regression(covariance: np.ndarray) -> np.ndarray:
    """Each band's noise: what the other bands cannot predict (Bioucas-Dias and Nascimento 2008).

    It is in a unit that leaves the bands, once divided by it, a mean variance of 1.
    """
    spreads = np.sqrt(np.diag(covariance))
    spreads[spreads <= 1e-9 * spreads.max()] = spreads.max() or 1
    correlation = covariance / np.outer(spreads, spreads) + 1e-8 * np.eye(len(spreads))
    unexplained = np.diag(np.linalg.inv(correlation)) ** -0.5
    # A band that was copied or interpolated from others only seems free of noise.
    unexplained = np.maximum(unexplained, np.median(unexplained) / 3)
    return spreads * unexplained * np.sqrt(np.mean(unexplained**-2))


def _principal_components(covariance: np.ndarray, count: int | str) -> np.ndarray:
    if isinstance(count, int) and count > len(covariance):
        raise InputError(
            f"normalize.components is {count}, but there are only {len(covariance)} bands. "
            "Ask for fewer."
        )
    variances, axes = np.linalg.eigh(covariance)
    variances, axes = variances[::-1], axes.T[::-1]
    if not isinstance(count, int):
        enough = np.searchsorted(np.cumsum(variances), KEPT_VARIANCE * variances.sum()) + 1
        count = min(int(enough), MOST_AUTO_COMPONENTS)
    return with_fixed_signs(axes)[:count]


def with_fixed_signs(rows: np.ndarray) -> np.ndarray:
    """An eigenvector's sign is arbitrary, and would vary with the linear algebra library."""
    return rows * np.sign(rows[np.arange(len(rows)), np.abs(rows).argmax(axis=1)])[:, None]
