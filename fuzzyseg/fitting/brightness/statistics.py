"""Matching a scene that shares no ground with a reference, from the shapes of their covers.

The reference's pixels are described by a mixture of Student-t parts. The gains and offsets are
those that make the scene likeliest under it. The parts' shares are fitted with them, so a scene
that holds only some of the covers is not stretched to hold them all.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from fuzzyseg.fitting.kmeans import best_kmeans
from fuzzyseg.preprocess.reference import Reference

PARTS = 12
NU = 4.0
MOST_BANDS = 13
"""More are averaged in runs of neighbours, and their gains and offsets interpolated."""
FEW_BANDS = 3
"""With so few bands, one cover under haze looks like another, so their shares must agree too."""
POINTS = 768
ROUNDS = 30
SETTLED = 2e-3
"""EM stops once a round gains less than this, in nats per pixel."""
CLEAR_GAIN = 1.0
"""Nats by which the typical pixel must become likelier. A part of a scene differs from the whole
anyway, and gains less than this from being moved."""
SAME_SHARES, SLIGHT_GAIN = 0.8, 0.1
"""Less is enough for a scene that holds the covers in the reference's proportions."""
HARMED = 0.1
"""The share of the pixels that may become clearly less likely."""
FITS, MISFIT = 1.25, 1.5
"""Limits on the misfit: the typical pixel's squared distance from its part, over the reference's
own. Under `FITS`, only a common gain or offset is tried. A match over `MISFIT` is refused."""
UNUSUAL = 1.75
"""The misfit from which a scene is matched although its covers are in other proportions."""
MOST_GAIN, MOST_GAIN_OF_PART = 1.6, 1.3
COVERED = 0.6
"""The share of the reference's covers that a scene must hold for each band to be fitted alone."""


@dataclass(frozen=True)
class Mixture:
    centres: np.ndarray
    """(part, band)."""
    whiteners: np.ndarray
    """(part, band, band): the inverses of the Cholesky factors of the covariances."""
    shares: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray) -> Self:
        count = points.shape[1]
        spreads = np.maximum(points.std(axis=1), 0.05 * points.std(axis=1).max())
        scaled = (points / spreads[:, None]).astype(np.float32)
        nearest = best_kmeans(scaled, min(PARTS, count // 32 + 1), 1, np.random.default_rng(0))
        weights = members = (nearest == np.unique(nearest)[:, None]).astype(float)
        for _ in range(6):
            sizes = members.sum(axis=1) + 1e-9
            centres = weights @ points.T / (weights.sum(axis=1)[:, None] + 1e-9)
            gaps = points - centres[:, :, None]
            scatters = (gaps * weights[:, None]) @ gaps.swapaxes(1, 2)
            # A few pixels' worth of the pooled covariance keeps small parts from collapsing.
            own = (scatters + 2 * scatters.sum(axis=0) / count) / (sizes[:, None, None] + 2)
            factors = np.linalg.cholesky(own + np.diag((0.01 * spreads) ** 2))
            mixture = cls(centres, np.linalg.inv(factors), sizes / count)
            members, weights, _ = mixture.e_step(points, mixture.shares)
        return mixture

    @cached_property
    def precisions(self) -> np.ndarray:
        return self.whiteners.swapaxes(1, 2) @ self.whiteners

    def squares(self, points: np.ndarray) -> np.ndarray:
        """(part, point) squared Mahalanobis distances of (band, point) values."""
        whitened = self.whiteners @ (points - self.centres[:, :, None])
        return np.einsum("kbn,kbn->kn", whitened, whitened)

    def e_step(self, points: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, ...]:
        """(part, point) memberships and weights, and each point's log-likelihood."""
        squares, bands = self.squares(points), len(points)
        heights = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(axis=1)
        logs = (heights + np.log(shares))[:, None] - (NU + bands) / 2 * np.log1p(squares / NU)
        top = logs.max(axis=0)
        members = np.exp(logs - top)
        totals = members.sum(axis=0)
        members /= totals
        return members, members * (NU + bands) / (NU + squares), top + np.log(totals)

    def misfit(self, points: np.ndarray) -> float:
        return float(np.median(self.squares(points).min(axis=0)))


@dataclass(frozen=True)
class _Candidate:
    gains: np.ndarray
    offsets: np.ndarray
    shares: np.ndarray
    likelihoods: np.ndarray
    """Of each point, as logarithms."""

    @property
    def pair(self) -> tuple[np.ndarray, np.ndarray]:
        return self.gains, self.offsets

    def applied(self, points: np.ndarray) -> np.ndarray:
        return self.gains[:, None] * points + self.offsets[:, None]


def match_statistics(
    reference: Reference, values: np.ndarray, size: int
) -> tuple[np.ndarray, ...] | None:
    """Gains and offsets for a scene's (band, pixel) values, if they clearly help.

    `size` is the number of pixels in the whole scene.
    """
    is_part = size < math.prod(reference.scenes[0].shape) / 3
    mixture, target, unit = _described(reference)
    points = _condensed(values[:, :: -(-values.shape[1] // POINTS)]) / unit
    bands, usual = len(points), mixture.misfit(target) + 1e-9
    ones, zeros = np.ones(bands), np.zeros(bands)

    def best_from(free: np.ndarray, *starts: tuple[np.ndarray, np.ndarray]) -> _Candidate:
        return max((_fitted(mixture, points, *start, free) for start in starts), key=_likelihood)

    def is_covering(candidate: _Candidate) -> bool:
        return bool(np.minimum(2 * candidate.shares, mixture.shares).sum() > COVERED)

    def is_alike(candidate: _Candidate) -> bool:
        return not is_part and np.minimum(candidate.shares, mixture.shares).sum() > SAME_SHARES

    def helps(candidate: _Candidate, other: _Candidate) -> bool:
        gained = candidate.likelihoods - other.likelihoods
        is_clear = np.median(gained) > (SLIGHT_GAIN if is_alike(candidate) else CLEAR_GAIN)
        return bool(is_clear and np.mean(gained < -CLEAR_GAIN) < HARMED)

    # From few unknowns to many, each kept only if it clearly adds something.
    common = np.repeat(np.eye(2), bands, axis=0)  # One gain, and one offset, for all the bands.
    plain = best_from(common[:, :0], (ones, zeros))
    best = max((best_from(common[:, [at]], (ones, zeros)) for at in (0, 1)), key=_likelihood)
    misfit = mixture.misfit(points) / usual
    if misfit > FITS or helps(best, plain):
        both = best_from(common, best.pair)
        # Haze lifts the darkest pixels, which a scene may well share with the reference.
        dark = np.quantile(target, 0.02, axis=1) - np.quantile(points, 0.02, axis=1)
        by_band = best_from(np.eye(2 * bands), both.pair, (ones, dark))
        for candidate in (both, by_band) if is_covering(by_band) else (both,):
            best = candidate if helps(candidate, best) else best
    is_explained = helps(best, plain) and mixture.misfit(best.applied(points)) < MISFIT * usual
    # A part of a scene is a little unusual anyway, and enough gain makes one cover look like many.
    is_safe = is_alike(best) or (bands > FEW_BANDS and misfit > UNUSUAL)
    most_gain = MOST_GAIN if is_covering(best) else MOST_GAIN_OF_PART
    if not (is_explained and is_safe and np.abs(np.log(best.gains)).max() < np.log(most_gain)):
        return None
    every = np.arange(len(values))
    middles = _condensed(every[:, None]).ravel()
    return np.interp(every, middles, best.gains), np.interp(every, middles, best.offsets) * unit


def kept_share(reference: Reference, first: np.ndarray, second: np.ndarray) -> float:
    """How far two dates' (band, pixel) values of the same places belong to the same parts."""
    mixture, _, unit = _described(reference)
    one, other = (mixture.e_step(_condensed(d) / unit, mixture.shares)[0] for d in (first, second))
    return float(np.minimum(one, other).sum(axis=0).mean())


def _likelihood(candidate: _Candidate) -> float:
    return float(candidate.likelihoods.mean())


def _fitted(
    mixture: Mixture, points: np.ndarray, gains: np.ndarray, offsets: np.ndarray, free: np.ndarray
) -> _Candidate:
    """EM from a start. The columns of `free` are the ways in which gains and offsets may move."""
    (bands, count), shares, before = points.shape, mixture.shares, -np.inf
    both = np.vstack([points, np.ones_like(points)])
    precisions = np.tile(mixture.precisions, (1, 2, 2))
    pulls = np.tile(np.einsum("kab,kb->ka", mixture.precisions, mixture.centres), 2)
    for _ in range(ROUNDS):
        members, weights, logs = mixture.e_step(gains[:, None] * points + offsets[:, None], shares)
        # Without the Jacobian, shrinking the scene onto one centre would fit best.
        candidate = _Candidate(gains, offsets, shares, logs + np.log(gains).sum())
        if _likelihood(candidate) < before + SETTLED:
            break
        before, shares = _likelihood(candidate), (members.sum(axis=1) + 0.5) / count
        curvature = (precisions * ((both * weights[:, None]) @ both.T)).sum(axis=0) / count
        slope = (pulls * (weights @ both.T)).sum(axis=0) / count
        slope -= curvature @ np.concatenate([gains, offsets])
        slope[:bands] += 1 / gains
        curvature += np.diag(np.concatenate([gains**-2, np.full(bands, 1e-6)]))
        step = free @ np.linalg.solve(free.T @ curvature @ free, free.T @ slope)
        gains, offsets = (gains + step[:bands]).clip(0.1, 10), offsets + step[bands:]
    return candidate


@lru_cache(maxsize=4)
def _described(reference: Reference) -> tuple[Mixture, np.ndarray, float]:
    """The mixture, and the reference's points in the unit that it takes."""
    points = _condensed(reference.values)
    unit = float(points.std(axis=1).max())
    return Mixture.fit(points / unit), points / unit, unit


def _condensed(values: np.ndarray) -> np.ndarray:
    runs = np.array_split(values.astype(float), min(len(values), MOST_BANDS))
    return np.array([run.mean(axis=0) for run in runs])
