"""Heavy-tailed classes with their own shapes, under a hidden Markov random field."""

import numpy as np

from fuzzyseg.kernels import kernels_for
from fuzzyseg.kernels.formulas import Family, Rule
from fuzzyseg.kernels.sums import ClassSums
from fuzzyseg.methods.base import Classes, Field
from fuzzyseg.methods.iterative import IterativeMethod

FREEDOM = 4.0
RIDGE = 1e-4


class Hmrf(IterativeMethod):
    @property
    def rule(self) -> Rule:
        return Rule(Family.GIBBS)

    def weights(self, distances: np.ndarray) -> np.ndarray:
        beta = 1.0 if self.settings.beta is None else self.settings.beta
        near = np.isfinite(distances)
        return -8 * beta * near / near.sum()

    def first_classes(self, centres: np.ndarray, points: np.ndarray) -> Classes:
        nearest = ((points.T[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        gaps = points.T - centres[nearest]
        pooled = gaps.T @ gaps / len(gaps) + np.diag(RIDGE * points.var(axis=1) + 1e-12)
        return Classes(centres, covariances=np.array([pooled] * len(centres)))

    def costs(self, field: Field, classes: Classes) -> np.ndarray:
        factors = np.linalg.cholesky(classes.covariances)
        return kernels_for(self.device).student_costs(
            field.values,
            classes.centres,
            np.tril(np.linalg.inv(factors)),
            _floors(classes),
            FREEDOM,
        )

    def sums(self, field, classes, counts, memberships, previous, costs) -> ClassSums:
        return kernels_for(self.device).class_sums(
            field.values,
            counts,
            memberships,
            previous,
            costs,
            classes.centres,
            self.rule,
            _floors(classes),
            FREEDOM,
        )

    def update(self, classes: Classes, sums: ClassSums) -> Classes:
        moved = super().update(classes, sums)
        shifts = moved.centres - classes.centres
        scatters = sums.scatters + np.tril(sums.scatters, -1).transpose(0, 2, 1)
        scatters -= sums.weights[:, None, None] * shifts[:, :, None] * shifts[:, None]
        shares = sums.sizes / sums.sizes.sum()
        pooled = scatters.sum(axis=0) / sums.sizes.sum()
        variances = np.diag(pooled) + shares @ (moved.centres - shares @ moved.centres) ** 2
        ridge = np.diag(RIDGE * variances + 1e-9 * variances.max() + 1e-20)
        own = (scatters + pooled) / (sums.sizes[:, None, None] + 1) + ridge
        excess = np.linalg.slogdet(own)[1] - np.linalg.slogdet(pooled + ridge)[1]
        return Classes(
            moved.centres, covariances=own * np.exp(-0.5 * excess / len(ridge))[:, None, None]
        )


def _floors(classes: Classes) -> np.ndarray:
    return np.linalg.slogdet(classes.covariances)[1] / 2
