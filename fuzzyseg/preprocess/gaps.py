"""Estimating the bands that a pixel lacks from those that it has.

Pixels are modelled as a mixture of Gaussians that share one covariance of low rank:

    pixel = mean + loadings · z + noise,    z ~ N(one of the centres, identity)

A gap gets its expected value under that model. So it follows the kinds of ground that suit the
other bands, and within one kind, the correlation between bands. All later steps and methods then
see whole pixels. The model has many more parts than a map has classes, and knows nothing of them.
"""

import math
from typing import Self

import numpy as np
from pydantic import PositiveInt, model_validator

from fuzzyseg.jit import compiled
from fuzzyseg.kernels.cpu.compiling import helper, kernel
from fuzzyseg.kernels.formulas import LOG2_E, exp2, f32
from fuzzyseg.mosaic import Block
from fuzzyseg.preprocess.step import Matrix, ModelPart

LANES = 128
"""Pixels with the same gaps that are worked on together."""
FARTHEST = 1e3
"""Deviations from the mean at which a value is cut off, so that sums stay finite."""


class GapFiller(ModelPart):
    """A pixel's result depends on that pixel alone, to the last bit."""

    min_bands: PositiveInt
    """A pixel with fewer stays nodata."""
    means: tuple[float, ...]
    scales: tuple[float, ...]
    """Per band, the unit of `loadings` and `noise`."""
    loadings: Matrix
    """(band, factor)."""
    noise: tuple[float, ...]
    """Per band, the variance that the factors leave unexplained."""
    centres: Matrix
    """(part, factor)."""
    shares: tuple[float, ...]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        per_band = self.means, self.scales, self.loadings, self.noise
        widths = set(map(len, self.loadings + self.centres))
        if len(set(map(len, per_band))) != 1 or len(widths) != 1:
            raise ValueError("its lists should agree on the number of bands and of factors")
        if (
            len(self.centres) != len(self.shares)
            or min(self.scales + self.noise + self.shares) <= 0
        ):
            raise ValueError("it should have a share for each centre, and positive scales")
        return self

    def fill(self, block: Block, rng: np.random.Generator | None = None) -> Block:
        """The block in its own dtype, valid wherever a pixel has enough bands.

        Given `rng`, gaps get random draws rather than expected values. Fitting needs those: it
        would take the lack of noise in a cloud's footprint for a class of its own.
        """
        if block.present is None:
            return block
        present = np.ascontiguousarray(block.present).reshape(len(self.means), -1)
        counts, patterns = _patterns(present)
        valid = counts >= self.min_bands
        pixels = np.flatnonzero(valid & (counts < len(present)))
        # Pixels with the same gaps share most of the algebra. NumPy sorts 16 bits in linear time.
        pixels = pixels[np.argsort(patterns[pixels].astype(np.uint16), kind="stable")]

        dtype = block.values.dtype
        values = block.values.astype(np.float32 if dtype == np.float16 else dtype, order="C")
        is_whole = dtype.kind in "iu"
        limits = np.iinfo(dtype) if is_whole else np.finfo(dtype)
        parts, factors = len(self.centres), len(self.centres[0])
        draws = np.empty((0, factors + 1))
        if rng is not None:
            draws = rng.standard_normal((len(pixels), factors + 1))
            draws[:, -1] = rng.random(len(pixels))
        per_pattern = (factors, factors), (factors, parts), (parts,)
        per_pixel = (factors, LANES), (parts, LANES), (LANES,)
        arrays = self.means, self.scales, self.loadings, self.noise, self.centres, self.shares
        _fill(
            values.reshape(present.shape),
            present,
            pixels,
            patterns,
            draws,
            (float(limits.min), float(limits.max), is_whole),
            *(np.array(part, np.float64) for part in arrays),
            tuple(np.empty(shape) for shape in (*per_pattern, *per_pixel)),
        )
        return Block(
            values.astype(dtype, copy=False), valid.reshape(block.valid.shape), block.present
        )


@compiled
def _patterns(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, how many bands it has, and a hash of which."""
    counts, patterns = np.zeros(present.shape[1], np.int32), np.zeros(present.shape[1], np.uint64)
    key = np.uint64(1)
    for band in range(len(present)):
        # Marsaglia's xorshift gives each band its own bits.
        key ^= key << np.uint64(13)
        key ^= key >> np.uint64(7)
        key ^= key << np.uint64(17)
        row = present[band]
        for pixel in range(len(row)):
            counts[pixel] += row[pixel]
            patterns[pixel] += key * np.uint64(row[pixel])
    return counts, patterns


@kernel
def _fill(
    values: np.ndarray,
    present: np.ndarray,
    pixels: np.ndarray,
    patterns: np.ndarray,
    draws: np.ndarray,
    limits: tuple[float, float, bool],
    means: np.ndarray,
    scales: np.ndarray,
    loadings: np.ndarray,
    noise: np.ndarray,
    centres: np.ndarray,
    shares: np.ndarray,
    scratch: tuple[np.ndarray, ...],
) -> None:
    """Write into the gaps of (band, pixel) `values`, at `pixels`, which are sorted by pattern.

    With W the loadings of the present bands and Ψ their noise, z has the precision
    I + WᵀΨ⁻¹W = LLᵀ. Let e = L⁻¹WᵀΨ⁻¹x and d = L⁻¹c for a centre c. That part's log odds are
    ln share + (|d|² − |c|²) / 2 + d·e, and within it z has the mean L⁻ᵀ(e + d).
    """
    (bands, factors), parts = loadings.shape, len(centres)
    lower, moved, priors, z, odds, line = scratch
    low, high, is_whole = limits
    stop = 0
    while stop < len(pixels):
        start, first = stop, pixels[stop]
        pattern, has = patterns[first], present[:, first]
        while stop < min(start + LANES, len(pixels)) and patterns[pixels[stop]] == pattern:
            stop += 1
        lanes, run = stop - start, pixels[start:stop]
        if start == 0 or patterns[pixels[start - 1]] != pattern:
            _condition(has, loadings, noise, centres, shares, lower, moved, priors)

        z[:, :lanes] = 0
        for band in range(bands):
            if has[band]:
                row, mean, gain = values[band], means[band], 1 / scales[band]
                for i in range(lanes):
                    line[i] = min(max((row[run[i]] - mean) * gain, -FARTHEST), FARTHEST)
                for factor in range(factors):
                    _add(z[factor], loadings[band, factor] / noise[band], line, lanes)
        _solve(lower, z, lanes)
        for part in range(parts):
            odds[part, :lanes] = priors[part]
            for factor in range(factors):
                _add(odds[part], moved[factor, part], z[factor], lanes)
        _weigh(odds, line, lanes)
        if len(draws):
            _draw_parts(odds, draws[start:stop, factors])
        for factor in range(factors):
            for part in range(parts):
                _add(z[factor], moved[factor, part], odds[part], lanes)
            if len(draws):
                _add(z[factor], 1.0, draws[start:stop, factor], lanes)
        for factor in range(factors - 1, -1, -1):
            for later in range(factor + 1, factors):
                _add(z[factor], -lower[later, factor], z[later], lanes)
            for i in range(lanes):
                z[factor, i] /= lower[factor, factor]

        for band in range(bands):
            if not has[band]:
                line[:lanes] = means[band]
                for factor in range(factors):
                    _add(line, loadings[band, factor] * scales[band], z[factor], lanes)
                for i in range(lanes):
                    value = np.rint(line[i]) if is_whole else line[i]
                    values[band, run[i]] = min(max(value, low), high)


@helper
def _add(total: np.ndarray, factor: float, row: np.ndarray, lanes: int) -> None:
    for i in range(lanes):
        total[i] += factor * row[i]


@helper
def _condition(
    has: np.ndarray,
    loadings: np.ndarray,
    noise: np.ndarray,
    centres: np.ndarray,
    shares: np.ndarray,
    lower: np.ndarray,
    moved: np.ndarray,
    priors: np.ndarray,
) -> None:
    """Fill the last three with what a pattern of gaps decides: L, each d, and the odds at e = 0."""
    factors = len(lower)
    lower[:] = 0
    for band in range(len(has)):
        if has[band]:
            for row in range(factors):
                _add(lower[row], loadings[band, row] / noise[band], loadings[band], factors)
    for row in range(factors):
        lower[row, row] += 1
        for column in range(row + 1):
            rest = lower[row, column]
            for earlier in range(column):
                rest -= lower[row, earlier] * lower[column, earlier]
            lower[row, column] = math.sqrt(rest) if column == row else rest / lower[column, column]
        for part in range(len(centres)):
            moved[row, part] = centres[part, row]
    _solve(lower, moved, len(centres))
    for part in range(len(centres)):
        priors[part] = math.log(shares[part])
        for row in range(factors):
            priors[part] += (moved[row, part] ** 2 - centres[part, row] ** 2) / 2


@helper
def _solve(lower: np.ndarray, columns: np.ndarray, count: int) -> None:
    """Multiply the first `count` columns by the inverse of a lower triangular matrix."""
    for row in range(len(lower)):
        for earlier in range(row):
            _add(columns[row], -lower[row, earlier], columns[earlier], count)
        for i in range(count):
            columns[row, i] /= lower[row, row]


@helper
def _weigh(odds: np.ndarray, line: np.ndarray, lanes: int) -> None:
    """Turn the first columns of log odds into probabilities. `line` is scratch space."""
    line[:lanes] = -1e300
    for part in range(len(odds)):
        for i in range(lanes):
            line[i] = max(line[i], odds[part, i])
    for part in range(len(odds)):
        for i in range(lanes):
            odds[part, i] = exp2(f32(max(odds[part, i] - line[i], -50.0)) * LOG2_E)
    line[:lanes] = 0
    for part in range(len(odds)):
        _add(line, 1.0, odds[part], lanes)
    for i in range(lanes):
        line[i] = 1 / line[i]
    for part in range(len(odds)):
        for i in range(lanes):
            odds[part, i] *= line[i]


@helper
def _draw_parts(odds: np.ndarray, chances: np.ndarray) -> None:
    """Put all of each column's probability on the part that its chance, in [0, 1), falls on."""
    for i in range(len(chances)):
        reached = 0.0
        for part in range(len(odds)):
            weight = odds[part, i]
            odds[part, i] = 1.0 * (reached <= chances[i] < reached + weight)
            reached += weight
