"""One band that says how much each pixel changed, from the bands of two dates in turn."""

from typing import Literal, Self

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.geometry.box import Triple, add_reaches
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.jit import compiled
from fuzzyseg.kernels import kernels_for
from fuzzyseg.kernels.coefficients import Scale
from fuzzyseg.mosaic import Block
from fuzzyseg.params.features import Direction
from fuzzyseg.preprocess.noise import forward_differences
from fuzzyseg.preprocess.sample import Place, Sample
from fuzzyseg.preprocess.step import Step
from fuzzyseg.preprocess.unchanged import DateMatch, match_dates, ridge_slopes
from fuzzyseg.preprocess.windows import filled, gaussian_mean, gaussian_reach
from fuzzyseg.stats.otsu import last_below

Measure = Literal["ratio", "vector"]

_FLOOR = 0.02
"""Added before a logarithm, as a share of the mean, so that zeros and shadow do not dominate."""
_FAINTEST = 1e-3
"""The least change that counts, as a share of the dates' spread."""
_FAINTEST_COLOUR = 0.1
"""The same for optical bands, in which thin haze differs by that much from place to place."""
_ROUNDING = 0.6
"""The least change that counts between whole numbers, as a share of a step of 1."""
TEXTURE_SIGMA = 2.0
"""Of the Gaussian window in which the roughness of the ground is measured, in pixels."""
_RIM = 0.45
"""A straight edge's last pixel has 0.7 of the change after smoothing, its corner 0.49, and the
first pixel outside 0.3."""
_SHRINKAGE = 0.04
"""Added to each variance of the differences, as a share of their mean, to bound the weights."""


class Change(Step):
    """The length of the log-ratio or of the difference, once each date has been smoothed.

    Smoothing comes first because speckle averages out of a signed change, but not out of its size.
    """

    measure: Measure
    sigma: float
    calibrate: bool
    direction: Direction = "both"
    whiten: bool = True
    """Whether a calibrated change vector is weighed by `_whitening`."""
    floors: tuple[float, ...] = ()
    gains: tuple[float, ...] = (1.0,)
    offsets: tuple[float, ...] = (0.0,)
    """Per band, what turns the first date into the second where nothing changed."""
    origin: tuple[float, ...] = ()
    matrix: tuple[tuple[float, ...], ...] = ()
    """From both dates' bands, less `origin`, to each date's mean in standard deviations, then the
    sum of the differences, and then the change vector."""
    usual_noise: float = 0.0
    """The size that is given to pixels which are known not to count."""
    threshold: float | None = None
    """Where change begins, if two clusters would split the sizes in the wrong place."""
    sharpens: bool = False

    @one_blas_thread()
    def fitted(self, sample: Sample) -> Self:
        means = np.abs(sample.pixels()).mean(axis=1, dtype=np.float64)
        step = self._with(floors=_FLOOR * means + 1e-30)
        dates = step._dates(sample.block, sample.place.grid)
        match = step._match(dates, sample) if self.calibrate else None
        step = step._calibrated(match) if match else step
        signed, brightening = step._signed(sample.block, sample.place.grid)
        noise = step._noise(signed, sample)
        step = step._with(usual_noise=np.median(noise))
        if match and match.blanket:
            # Two clusters would split the blanket itself, by what lay under it.
            middles = [(1 - match.blanket) / 2, 1 - match.blanket / 2]
            return step._with(
                threshold=np.quantile(_length(signed)[sample.counted], middles).mean()
            )
        sizes = step._sizes(signed, brightening)[sample.counted]
        threshold, sharpens = _threshold(sizes, noise, step._faintest(dates, sample))
        return step.model_copy(update={"threshold": threshold, "sharpens": sharpens})

    def _match(self, dates: np.ndarray, sample: Sample) -> DateMatch | None:
        tolerance = np.quantile(self._noise(self._difference(dates), sample), 0.9)
        before, after = np.split(dates[:, sample.counted], 2)
        match = match_dates(before, after, with_gain=self.measure == "vector")
        return None if _describes_the_change(match, before, after, tolerance) else match

    def _calibrated(self, match: DateMatch) -> Self:
        bands = len(match.gains)
        step = self._with(gains=match.gains, offsets=match.offsets)
        if not self.whiten or self.measure == "ratio" or bands == 1:
            return step
        origin, matrix = _whitening(match)
        weights = np.array([match.gains, np.ones(bands)]) / match.spreads / bands
        brightness = np.repeat(np.eye(2), bands, axis=1) * weights.ravel()
        summed = np.concatenate([-match.gains, np.ones(bands)])
        return step._with(origin=origin, matrix=np.vstack([brightness, summed, matrix]))

    def _faintest(self, dates: np.ndarray, sample: Sample) -> float:
        """The least change that counts, however small the noise."""
        spreads = np.split(dates, 2)[1][:, sample.counted].std(axis=1, dtype=np.float64)
        share = _FAINTEST_COLOUR if self.matrix and len(spreads) > 2 else _FAINTEST
        faintest = share * float(np.linalg.norm(spreads)) or share
        points = sample.points(1024).values
        if (points != np.rint(points)).any():
            return faintest
        # Rounding errs alike all over even ground, so it does not show as noise.
        if self.matrix:
            step = np.linalg.norm(self.matrix[3:]) / np.sqrt(2)
        else:
            raised = Block(filled(sample.block) + np.float32(1), sample.block.valid)
            steps = np.split(self._dates(raised, sample.place.grid) - dates, 2)[1]
            step = np.quantile(_length(steps[:, sample.counted]), 0.99)
        return max(faintest, _ROUNDING * float(step))

    def _with(self, **fields: np.ndarray | np.floating) -> Self:
        return self.model_validate(dict(self) | {k: value.tolist() for k, value in fields.items()})

    def reach(self, grid: Grid) -> Triple:
        widest = gaussian_reach(max(self.sigma, TEXTURE_SIGMA * bool(self.matrix)), grid)
        return add_reaches(widest, gaussian_reach(self.sigma * self.sharpens, grid))

    def apply(self, block: Block, place: Place) -> Block:
        sizes = self._sizes(*self._signed(block, place.grid))
        if self.sharpens:
            sizes = self._sharpened(sizes, block.valid, place.grid)
        return Block(sizes[None], block.valid)

    def _sharpened(self, sizes: np.ndarray, valid: np.ndarray, grid: Grid) -> np.ndarray:
        """Without the rim that smoothing spreads around strong change."""
        from scipy.ndimage import maximum_filter, minimum_filter

        window = [
            2 * min(reach, round(2 * self.sigma)) + 1 for reach in gaussian_reach(self.sigma, grid)
        ]
        highest = maximum_filter(np.where(valid, sizes, 0), window, mode="nearest")
        lowest = minimum_filter(np.where(valid, sizes, np.inf), window, mode="nearest")
        is_rim = (sizes < _RIM * highest) & (lowest < self.threshold)
        return np.where(is_rim, np.minimum(sizes, np.float32(self.usual_noise)), sizes)

    def _dates(self, block: Block, grid: Grid) -> np.ndarray:
        """Both dates' smoothed bands, on the scale on which they are subtracted."""
        values = filled(block)
        if self.measure == "ratio":
            # The mean of square roots is steadier under speckle than that of the values, and
            # depends less on the number of looks than that of their logarithms.
            values = np.sqrt(np.maximum(values, 0) / _per_band(self.floors) + 1)
        smooth = gaussian_mean(Block(values, block.valid), self.sigma, grid)
        if self.measure == "ratio":
            smooth = 2 * np.log(np.maximum(smooth, 1)) + np.log(_per_band(self.floors))
        return smooth

    def _difference(self, dates: np.ndarray) -> np.ndarray:
        before, after = np.split(dates, 2)
        return after - (_per_band(self.gains) * before + _per_band(self.offsets))

    def _signed(self, block: Block, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The vector whose length is the size of the change, and bands that sum to its sign."""
        if not self.matrix:
            difference = self._difference(self._dates(block, grid))
            return difference, difference
        # Unlike a matrix product by BLAS, this adds in the same order in any tile.
        values, ones = block.values, (1.0,) * len(self.origin)
        how = Scale.of(values.dtype, self.origin, ones, (-np.inf, np.inf), self.matrix)
        bright, differences = np.split(kernels_for("cpu").scale(values, block.valid, how), [2])
        smooth = gaussian_mean(Block(differences, block.valid), self.sigma, grid)
        # Ground that is rough on both dates, such as a city, differs by its shadows alone.
        moments = Block(np.concatenate([bright, bright**2]), block.valid)
        mean, square = np.split(gaussian_mean(moments, TEXTURE_SIGMA, grid), 2)
        smooth /= np.sqrt(1 + np.maximum(np.minimum(*(square - mean**2)), 0))
        return smooth[1:], smooth[:1]

    def _sizes(self, signed: np.ndarray, brightening: np.ndarray) -> np.ndarray:
        sizes = _length(signed)
        if self.direction == "both":
            return sizes
        is_wanted = (sum(brightening) > 0) == (self.direction == "increase")
        # Zero would stand apart from the noise, as a class of its own.
        return np.where(is_wanted, sizes, np.minimum(sizes, np.float32(self.usual_noise)))

    def _noise(self, signed: np.ndarray, sample: Sample) -> np.ndarray:
        """Sizes of change as noise alone gives them.

        Pixels a little further apart than the smoothing share their real change, but no noise.
        """
        lag = round(3 * self.sigma) + 1
        steps = [forward_differences(Block(signed, sample.counted), axis, lag) for axis in (1, 2)]
        sizes = np.hstack([_length(step.values[:, step.valid]) for step in steps])
        return sizes / np.sqrt(2) if sizes.size else np.zeros(1)


def _threshold(sizes: np.ndarray, noise: np.ndarray, faintest: float) -> tuple[float | None, bool]:
    """Where change begins, or None if two clusters will find that; and whether it was lowered."""
    sizes, (usual, high) = np.sort(sizes), np.quantile(noise, [0.5, 0.9])
    # Five standard deviations of one band's noise, and as rare for any number of bands.
    # With many bands that is close to the usual noise, which is higher at the image's corners.
    noisiest = float(max(usual + 4.5 * (high - usual), 2 * usual))
    certain = max(noisiest, faintest)
    last = last_below(sizes, np.ones(len(sizes))) if len(sizes) > 1 else 0
    split = float(sizes[last : last + 2].mean())
    if split >= certain and sizes[len(sizes) // 50] > certain:  # Nearly everything changed.
        return certain, False
    clear = max(2 * noisiest, faintest)
    if split > clear:  # Two clusters could part strong change from weaker change.
        return max(clear, split / 3), True
    if split >= certain:
        return None, False
    for level in np.linspace(max(split, faintest), certain, 20):  # They could halve the noise.
        seen = len(sizes) - np.searchsorted(sizes, level, side="right")
        if seen > 2 * len(sizes) * np.mean(noise > level) + 100:
            return None if level == split else float(level), False
    return certain, False


def _per_band(numbers: tuple[float, ...]) -> np.ndarray:
    return np.array(numbers, np.float32).reshape(-1, 1, 1, 1)


def _length(bands: np.ndarray) -> np.ndarray:
    rows = np.require(bands, np.float32, ["C", "W"]).reshape(len(bands), -1)
    return _column_lengths(rows).reshape(bands.shape[1:])


@compiled
def _column_lengths(rows: np.ndarray) -> np.ndarray:
    """Squares are summed in float64, where no float32 overflows."""
    lengths, totals = np.empty(rows.shape[1], np.float32), np.empty(2048)
    for start in range(0, len(lengths), len(totals)):
        out = lengths[start : start + len(totals)]
        totals[:] = 0
        for band in range(len(rows)):
            run = rows[band, start:]
            for at in range(len(out)):
                totals[at] += np.float64(run[at]) ** 2
        for at in range(len(out)):
            out[at] = np.sqrt(totals[at])
    return lengths


def _describes_the_change(
    match: DateMatch, before: np.ndarray, after: np.ndarray, tolerance: float
) -> bool:
    """Whether most of the scene changed in one way, and the rest agrees without any matching."""
    matched = match.gains[:, None] * before + match.offsets[:, None]
    agreeing, agreed = (_length(after - date) <= tolerance for date in (matched, before))
    are_others = np.sum(agreeing & agreed) < agreed.sum() / 10
    return bool(are_others and agreed.sum() > agreeing.sum() / 10)


def _whitening(match: DateMatch) -> tuple[np.ndarray, np.ndarray]:
    """The origin and matrix that turn both dates' bands into what is unusual about their change.

    Covers that differ throughout, such as a calmer sea or greener fields, are regressed out. What
    is left is weighed by how little it varies among the unchanged pixels (Mahalanobis), so that
    shadows and slight misregistration, which move all bands together, count for little.
    """
    first, second = match.standardised(match.source, match.target)
    count, middle = len(first), (first + second) / 2
    same, slopes = np.eye(count), ridge_slopes(middle, second - first)
    variances, axes = np.linalg.eigh(np.cov(second - first - slopes @ middle, bias=True))
    variances = variances + _FAINTEST**2
    usual = variances.mean()
    # The result stays near the input's units, so that a saved model suits another pair.
    weights = np.sqrt(usual * np.mean(match.spreads**2) / (variances + _SHRINKAGE * usual))
    matrix = (weights * axes).T @ np.hstack([-same - slopes / 2, same - slopes / 2])
    origin = np.concatenate([match.source.mean(axis=1), match.target.mean(axis=1)])
    return origin, matrix * np.concatenate([match.gains, np.ones(count)]) / np.tile(
        match.spreads, 2
    )
