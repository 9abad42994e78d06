"""How well classes suit a sample, judged without truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.kernels import cpu, kernels_for
from fuzzyseg.methods.base import Classes
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.model import Indices

SILHOUETTE_POINTS = 1024


@dataclass(frozen=True)
class Verdict:
    """The sample, labelled as any tile would be."""

    ground: Ground
    classes: Classes

    @cached_property
    def _planes(self) -> tuple[np.ndarray, np.ndarray]:
        method = self.ground.method
        field, to_host = (
            method.field_on_device(self.ground.field),
            kernels_for(method.device).to_host,
        )
        costs = method.costs(field, self.classes)
        memberships = method.finish(method.sweep(field, self.classes, costs), field)
        return to_host(costs), to_host(memberships)

    @cached_property
    def labels(self) -> np.ndarray:
        """(z, y, x) classes from 1, and 0 where a pixel is not counted."""
        counted = self.ground.sample.counted
        return cpu.decide(self._planes[1], Box.whole(counted.shape))[0] * counted

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels.ravel(), minlength=len(self.classes.centres) + 1)[1:]

    @cached_property
    def memberships(self) -> np.ndarray:
        """(class, probe)."""
        return self.ground.at_probes(self._planes[1]).astype(np.float64)

    def usual_costs(self) -> np.ndarray:
        """Per class, the cost that 99% of the probes that suit it best stay under."""
        costs = self.ground.at_probes(self._planes[0])
        best, suited = costs.min(axis=0), costs.argmin(axis=0)
        members = [np.sort(best[suited == k]) for k in range(len(costs))]
        return np.array([own[len(own) * 99 // 100] if len(own) else best.min() for own in members])

    def unusual_share(self, usual_costs: np.ndarray) -> float:
        """The share of probes that no class would call usual: 1% or less where it was fitted."""
        costs = self.ground.at_probes(self._planes[0])
        return float((costs > usual_costs[:, None]).all(axis=0).mean())

    def indices(self) -> Indices:
        u, points, centres = self.memberships, self.ground.points, self.classes.centres
        labels, few = u.argmax(axis=0), slice(None, None, -(-u.shape[1] // SILHOUETTE_POINTS))
        fuzziness = self.ground.method.rule.fuzziness
        return Indices(
            classes=len(centres),
            partition_coefficient=(u**2).sum(axis=0).mean(),
            partition_entropy=-(u * np.log(np.where(u > 0, u, 1))).sum(axis=0).mean(),
            xie_beni=xie_beni(points, centres, u**fuzziness),
            silhouette=silhouette(points[:, few], labels[few]),
            bic=bic(points, labels),
        )


def xie_beni(points: np.ndarray, centres: np.ndarray, weights: np.ndarray) -> float | None:
    """The weighted mean squared distance, over the squared gap between the nearest centres."""
    gaps = ((centres[:, None] - centres) ** 2).sum(axis=2)[np.triu_indices(len(centres), 1)]
    compactness = (weights * cpu.distances(points, centres)).sum(axis=0).mean()
    return float(compactness / gaps.min()) if gaps.min() > 0 else None


def silhouette(points: np.ndarray, labels: np.ndarray) -> float | None:
    """The mean silhouette (Rousseeuw 1987) of (band, point) values; None for a single class."""
    present, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(present) < 2:
        return None
    distances = cpu.distances(np.ascontiguousarray(points), points.T, squared=False)
    totals = np.array([distances[labels == k].sum(axis=0) for k in range(len(present))], np.float64)
    each = np.arange(len(labels))
    own = totals[labels, each] / np.maximum(sizes[labels] - 1, 1)
    totals[labels, each] = np.inf
    other = (totals / sizes[:, None]).min(axis=0)
    scores = (other - own) / np.maximum(np.maximum(own, other), 1e-30)
    return float(np.mean(scores * (sizes[labels] > 1)))


def bic(points: np.ndarray, labels: np.ndarray) -> float:
    """The Bayesian information criterion of a Gaussian mixture with one part per class."""
    bands, count = points.shape
    points = points.astype(np.float64)
    ridge = np.eye(bands) * (1e-6 * points.var(axis=1).mean() + 1e-30)
    densities = []
    for k in np.unique(labels):
        members = points[:, labels == k]
        factor = np.linalg.cholesky(np.cov(members, bias=True) + ridge)
        white = np.linalg.inv(factor) @ (points - members.mean(axis=1, keepdims=True))
        scale = np.log(np.diag(factor)).sum() + bands / 2 * np.log(2 * np.pi)
        densities.append(np.log(members.shape[1] / count) - scale - (white**2).sum(axis=0) / 2)
    parameters = len(densities) * (1 + bands + bands * (bands + 1) / 2) - 1
    return float(parameters * np.log(count) - 2 * np.logaddexp.reduce(densities).sum())
