"""The gain and offset of each band that turn one date into another where nothing changed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzyseg.blas import one_blas_thread
from fuzzyseg.stats.otsu import last_below

MOST_PIXELS = 8192
ROUNDS = 6
CORE = 0.35
"""The share of the pixels, closest first, that the first rounds are fitted on."""
CLOSE = 0.5
"""In standard deviations of the scene: a pixel that differs by more gives a fit no support."""
FAR = 1.0
"""In the same units, the most that season or tide is thought to alter a cover that stays."""
BEYOND_DOUBT = 10
"""A pixel has changed if it differs by this many times the lower quartile of the differences."""
FAINT_BAND = 0.05
"""No band's spread counts as less than this share of the widest band's."""
UNRELATED, RELATED = 0.1, 0.4
"""Between these correlations of the dates, a band's gain goes from 1 to the ratio of spreads."""
ORDINARY, TIGHTENING_ROUNDS = 0.8, 3
ALIKE = 2.5
"""A pixel is like a group within this many times the distance that is usual in the group."""
MORE_VARIED, VARIED = 2.5, 0.4
"""A blanket hides ground that is this many times as varied, and this varied beside the rest."""
FEWEST_LEFT = 48
TINY = 1e-100
RIDGE = 0.01
"""As a share of a band's variance. It keeps a regression from leaning on noise."""


@dataclass(frozen=True)
class Gains:
    """`gains · source + offsets` is the target, at the pixels that did not change."""

    gains: np.ndarray
    offsets: np.ndarray
    spreads: np.ndarray
    """Each band's standard deviation in the target's units, on the date where it is smaller.
    Widespread change, such as a flood, inflates the other."""

    def standardised(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both dates' (band, pixel) values, matched, in `spreads`."""
        matched = self.gains[:, None] * source + self.offsets[:, None]
        return matched / self.spreads[:, None], target / self.spreads[:, None]

    def residuals(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Each pixel's root mean square difference that is left, in `spreads`."""
        first, second = self.standardised(source, target)
        return _root_mean_square(second - first)


@dataclass(frozen=True)
class DateMatch(Gains):
    source: np.ndarray
    target: np.ndarray
    """(band, pixel) values of the unchanged pixels that the gains were fitted on."""
    share: float
    """Their share of all the pixels. Where nothing changed, half may be left out as noisier."""
    blanket: float = 0.0
    """The share under a flood, a burn or snow, if that covers most of one date."""

    @property
    def correlation(self) -> float:
        return float(_correlations(self.source, self.target).mean())

    def tightened(self) -> Gains:
        """Fitted again on the most ordinary of those pixels, by their Mahalanobis distance.

        That suits the commonest covers better, but may lose a smaller one that differs throughout.
        """
        fit: Gains = self
        kept = np.ones(self.source.shape[1], bool)
        for _ in range(TIGHTENING_ROUNDS):
            gaps = np.subtract(*fit.standardised(self.source, self.target))
            lengths = _mahalanobis_squares(gaps, kept)
            kept = lengths <= np.quantile(lengths, ORDINARY)
            first, second = self.source.compress(kept, axis=1), self.target.compress(kept, axis=1)
            gains = _gains(first, second)
            fit = Gains(gains, second.mean(axis=1) - gains * first.mean(axis=1), self.spreads)
        return fit


@one_blas_thread()
def match_dates(source: np.ndarray, target: np.ndarray, with_gain: bool = True) -> DateMatch:
    """Fit finite (band, pixel) values of the same places on two dates."""
    stride = -(-source.shape[1] // MOST_PIXELS)
    source, target = (date[:, ::stride].astype(np.float64, "C") for date in (source, target))
    match = _match(source, target, with_gain)
    if with_gain and (others := ~_blanketed(source, target)).mean() < 1:
        beside = _match(source.compress(others, axis=1), target.compress(others, axis=1), True)
        usual = np.median(beside.residuals(beside.source, beside.target))
        changed = np.mean(~others & (beside.residuals(source, target) > ALIKE * usual))
        if changed > 0.5 and beside.correlation > max(match.correlation, RELATED):
            return replace(beside, share=beside.share * others.mean(), blanket=float(changed))
    return match


def _match(source: np.ndarray, target: np.ndarray, with_gain: bool) -> DateMatch:
    """Each round matches the means and spreads of the pixels that the last one found unchanged."""
    whole = np.array([_floored(date.std(axis=1)) for date in (source, target)])

    average: Any = np.mean if with_gain else np.median

    def fitted(kept: np.ndarray) -> Gains:
        # A boolean index would lay each pixel's bands together, which makes the sums far slower.
        first, second = source.compress(kept, axis=1), target.compress(kept, axis=1)
        gains = _gains(first, second) if with_gain else np.ones(len(first))
        offsets = average(second - gains[:, None] * first, axis=1)
        return Gains(gains, offsets, np.minimum(gains * whole[0], whole[1]))

    def refined(kept: np.ndarray) -> np.ndarray:
        for _ in range(ROUNDS):
            residuals = fitted(kept).residuals(source, target)
            kept = residuals <= np.quantile(residuals, CORE if with_gain else 0.5)
        return kept

    def support(kept: np.ndarray) -> float:
        closeness = np.maximum(CLOSE - fitted(kept).residuals(source, target), 0).mean()
        # An offset alone turns a forest into a flood, but only unchanged ground keeps its pattern.
        return closeness * max(_correlations(source[:, kept], target[:, kept]).mean(), UNRELATED)

    # Where much has changed, a start from all the pixels lies between the changed and the rest.
    side = _lower_side(_main_component(target / whole[1, :, None] - source / whole[0, :, None]))
    starts = (np.ones_like(side), side, ~side)
    kept = max((refined(start) for start in starts if start.any()), key=support)
    if with_gain:
        # That can settle on forest alone, and leave out a sea that is merely a little darker.
        residuals = fitted(kept).residuals(source, target)
        kept = kept | (residuals < min(FAR, _beyond_doubt(residuals)))
        for _ in range(ROUNDS):
            kept = _unchanged(_unexplained(*fitted(kept).standardised(source, target), kept))
    return DateMatch(
        **vars(fitted(kept)), source=source[:, kept], target=target[:, kept], share=kept.mean()
    )


def ridge_slopes(given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The matrix that best turns standardised (band, pixel) values into others, less an offset."""
    centred = given - given.mean(axis=1, keepdims=True)
    scatter = centred @ centred.T + RIDGE * given.shape[1] * np.eye(len(given))
    return np.linalg.solve(scatter, centred @ wanted.T).T


def _blanketed(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The pixels under a flood, a burn or snow that covers most of one date, if there is one.

    They would outvote the unchanged ground. They all look alike on that date and, unlike a sea or
    a forest, are far more varied on the other.
    """
    dates = [date / _floored(date.std(axis=1))[:, None] for date in (source, target)]
    found, strongest = np.zeros(source.shape[1], bool), MORE_VARIED
    for here, there in (dates, dates[::-1]):
        alike = _commonest_look(here)
        if alike.mean() > 0.5 and np.sum(~alike) >= FEWEST_LEFT:
            own, other = (_width(date, alike) for date in (here, there))
            if other > max(strongest * own, VARIED):
                found, strongest = alike, other / own
    return found


def _commonest_look(date: np.ndarray) -> np.ndarray:
    """The tightest half of the pixels, by Mahalanobis distance, and all that are like them."""
    lengths = _root_mean_square(date - np.median(date, axis=1, keepdims=True))
    for _ in range(TIGHTENING_ROUNDS):
        half = lengths <= np.median(lengths)
        gaps = date - date.compress(half, axis=1).mean(axis=1, keepdims=True)
        lengths = np.sqrt(_mahalanobis_squares(gaps, half))
    return lengths <= ALIKE * np.quantile(lengths, 0.25)


def _width(date: np.ndarray, group: np.ndarray) -> float:
    """How far a group's pixels lie from its middle, as a share of how far the others do."""
    lengths = _root_mean_square(date - np.median(date[:, group], axis=1, keepdims=True)) + TINY
    return float(np.median(lengths[group]) / np.median(lengths[~group]))


def _mahalanobis_squares(gaps: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Of standardised (band, pixel) gaps, by the scatter of the kept ones."""
    scatter = np.cov(gaps.compress(kept, axis=1), bias=True) + 1e-6 * np.eye(len(gaps))
    return (gaps * (np.linalg.inv(scatter) @ gaps)).sum(axis=0)


def _unexplained(first: np.ndarray, second: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """How much of each pixel's difference its cover does not account for.

    A cover that differs throughout can be told on either date. A clearing can be told on the later
    date alone, and a flood that has gone on the earlier.
    """
    difference = second - first
    left = [
        difference - ridge_slopes(date[:, kept], difference[:, kept]) @ date
        for date in (first, second)
    ]
    return np.max([_root_mean_square(e - e[:, kept].mean(axis=1)[:, None]) for e in left], axis=0)


def _gains(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Ratios of spreads. A regression's slopes would be flattened by the source's noise."""
    ratios = (target.std(axis=1) + TINY) / (source.std(axis=1) + TINY)
    # In a featureless band the ratio is one of two noises, which says nothing about the light.
    return ratios ** np.interp(_correlations(source, target), [UNRELATED, RELATED], [0, 1])


def _correlations(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    first, second = (date - date.mean(axis=1, keepdims=True) for date in (source, target))
    return (first * second).mean(axis=1) / (first.std(axis=1) * second.std(axis=1) + TINY)


def _main_component(bands: np.ndarray) -> np.ndarray:
    return np.linalg.eigh(np.atleast_2d(np.cov(bands, bias=True)))[1][:, -1] @ bands


def _root_mean_square(bands: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(bands**2, axis=0))


def _floored(spreads: np.ndarray) -> np.ndarray:
    return np.maximum(spreads, FAINT_BAND * spreads.max() or 1)


def _unchanged(residuals: np.ndarray) -> np.ndarray:
    """Otsu's threshold alone may fall between a strong change and a weaker one."""
    return _lower_side(residuals) & (residuals <= _beyond_doubt(residuals))


def _beyond_doubt(residuals: np.ndarray) -> float:
    return BEYOND_DOUBT * float(np.quantile(residuals, 0.25))


def _lower_side(values: np.ndarray) -> np.ndarray:
    """Which values lie under Otsu's threshold."""
    ranked = np.sort(values)
    return values <= ranked[last_below(ranked, np.ones(len(ranked))) if len(ranked) > 1 else 0]
