"""A mixture of Student-t classes, each with its own covariance, under a hidden Markov random field.

A pixel's own cost is −ln of a Student-t density, and each sweep is a mean-field update:
`u ∝ exp(β · Σ neighbours' u − cost)`.
"""

import numpy as np

from fuzzyseg.kernels.coefficients import CostModel
from fuzzyseg.kernels.formulas import Family, Rule
from fuzzyseg.kernels.sums import ClassSums
from fuzzyseg.methods.base import Classes
from fuzzyseg.methods.iterative import SWEEPS_PER_ROUND, IterativeMethod

BETA = 1.0
NU = 3.0
"""Degrees of freedom. Tails this heavy keep mixed pixels and outliers from bending a class."""
RIDGE = 1e-4
"""The share of each band's variance added to every class, for classes of one exact value."""
HAZE = 0.03
"""An offset common to all bands that every class allows for, as a share of the scene's spread.
Without it, smooth bands make a class so narrow that a little haze empties it."""
COVARIANCE_SHRINKAGE = 0.03
"""The share of the pooled covariance in each class's, so that none becomes singular."""
VOLUME_SHRINKAGE = 2 / 3
"""How far each class's volume moves towards the typical one. Left alone, the widest class
would take every mixed pixel along its boundaries."""


class Hmrf(IterativeMethod):
    tolerance = 5e-3
    auto_sweeps = range(4, 13, SWEEPS_PER_ROUND)
    has_covariances = True
    # Mean-field memberships are overconfident, as neighbours count one another's evidence twice.
    softens = True

    @property
    def rule(self) -> Rule:
        return Rule(Family.GIBBS)

    @property
    def can_label_in_one_pass(self) -> bool:
        return not self.adaptive

    def weights(self, distances: np.ndarray) -> np.ndarray:
        """Any window weighs as much in all as the eight neighbours of a 3×3 one."""
        beta = BETA if self.settings.beta is None else self.settings.beta
        near = np.isfinite(distances)
        return -8 * beta * near / near.sum()

    def first_classes(
        self, centres: np.ndarray, points: np.ndarray, nearest: np.ndarray
    ) -> Classes:
        gaps = [points[:, nearest == k] - centre[:, None] for k, centre in enumerate(centres)]
        sizes = np.array([gap.shape[1] for gap in gaps], float)
        scatters = np.array([gap @ gap.T for gap in gaps])
        return _shrunk(centres, scatters, sizes, _quantisation_variance(points, len(centres)))

    def cost_model(self, classes: Classes) -> CostModel:
        if classes.covariances is None:  # A classifier has already judged the pixels.
            return CostModel.by_distance(classes.centres)
        return CostModel.by_density(classes.centres, classes.whiteners, classes.half_log_dets, NU)

    def update(self, classes: Classes, sums: ClassSums) -> Classes:
        centres = super().update(classes, sums).centres
        shifts = centres - classes.centres
        scatters = sums.scatters + np.tril(sums.scatters, -1).transpose(0, 2, 1)
        scatters -= sums.weights[:, None, None] * shifts[:, :, None] * shifts[:, None]
        return _shrunk(centres, scatters, sums.sizes, classes.least_variance)


def _quantisation_variance(points: np.ndarray, count: int) -> float:
    """The variance of one step of a lone band, unless each of its levels can be a class.

    Without it a class shrinks onto a single level, which no neighbours can then outvote.
    """
    levels = np.unique(points) if len(points) == 1 else ()
    return float(np.diff(levels).min()) ** 2 / 12 if len(levels) > count else 0.0


def _shrunk(centres: np.ndarray, scatters: np.ndarray, sizes: np.ndarray, least: float) -> Classes:
    """Classes whose covariances are their scatters, shrunk towards the pooled one."""
    shares, bands = sizes / sizes.sum(), centres.shape[1]
    pooled = scatters.sum(axis=0) / sizes.sum()
    variances = np.diag(pooled) + shares @ (centres - shares @ centres) ** 2
    ridge = np.diag(RIDGE * variances + 1e-9 * variances.max() + 1e-20 + least)
    if bands > 1:
        ridge += HAZE**2 * variances.mean()
    own = (scatters + pooled) / (sizes[:, None, None] + 1)
    own += COVARIANCE_SHRINKAGE * (pooled - own) + ridge
    volumes = np.linalg.slogdet(own)[1]
    excess = volumes - shares @ volumes
    covariances = own * np.exp(-VOLUME_SHRINKAGE * excess / bands)[:, None, None]
    return Classes(centres, float(np.trace(pooled)), covariances, least)
