"""Hierarchical clustering, which needs no seed: split into many small clusters, then merge them.

Merging by likelihood is the model-based agglomeration of Fraley (1998).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fuzzyseg.fitting.kmeans import cluster_means, kmeans

LEAVES = 32
"""The fewest small clusters. A distinct class needs one of its own in order to be found."""
LEAF_ROUNDS = 15
BLUR = 2.0
"""This many times a leaf's usual covariance is added to each group's, so that a group does not seem
likely merely by being thin."""


@dataclass(frozen=True)
class Hierarchy:
    points: np.ndarray
    """(band, point)."""
    leaves: np.ndarray
    """Each point's small cluster."""
    moments: np.ndarray
    """(leaf, 1 + band, 1 + band): counts, sums and sums of products, which add under merging."""

    @classmethod
    def of(cls, points: np.ndarray, most_classes: int, fewest_leaves: int = LEAVES) -> Self:
        centres = _bisect(points, max(fewest_leaves, 2 * most_classes))
        leaves = np.unique(kmeans(points, centres, LEAF_ROUNDS)[0], return_inverse=True)[1]
        rows = np.vstack([np.ones(len(leaves)), points])[:, np.argsort(leaves, kind="stable")]
        parts = np.split(rows, np.cumsum(np.bincount(leaves))[:-1], axis=1)
        return cls(points, leaves, np.array([part @ part.T for part in parts]))

    def by_variance(self, counts: range) -> dict[int, np.ndarray]:
        """Clusters by count: Ward's, refined by k-means. They tend to be of like size."""
        merged = self._merge(lambda moments: _scatters(moments).trace(axis1=1, axis2=2), counts)
        return {
            count: kmeans(self.points, cluster_means(self.points, clusters, count))[0]
            for count, clusters in merged.items()
        }

    def by_likelihood(self, counts: range) -> dict[int, np.ndarray]:
        """Clusters by count, as Gaussians with shares of their own.

        Cutting one wide cloud in two makes the points no likelier, however large it is, so its
        leaves are merged before a small, distinct cluster is given up.
        """
        blur = BLUR * _scatters(self.moments).sum(axis=0) / len(self.leaves)
        blur += np.eye(len(blur)) * (1e-6 * self.points.var(axis=1).max() + 1e-20)

        def cost(moments: np.ndarray) -> np.ndarray:
            sizes = moments[:, 0, 0]
            volumes = np.linalg.slogdet(_scatters(moments) / sizes[:, None, None] + blur)[1]
            return sizes * (volumes / 2 - np.log(sizes))

        return self._merge(cost, counts)

    def _merge(
        self, cost: Callable[[np.ndarray], np.ndarray], counts: range
    ) -> dict[int, np.ndarray]:
        """Each point's group at each count, always merging the pair that adds least to `cost`."""
        moments, total = self.moments.copy(), len(self.moments)
        groups, costs = np.arange(total), cost(moments)
        increases = np.full((total, total), np.inf)

        def compare(group: int | np.ndarray, others: np.ndarray) -> None:
            added = cost(moments[others] + moments[group]) - costs[others] - costs[group]
            increases[group, others] = increases[others, group] = added

        pairs = np.array(np.triu_indices(total, 1))
        for some in np.array_split(pairs, pairs.shape[1] // 1024 + 1, axis=1):  # To bound memory.
            compare(*some)
        found = dict.fromkeys(counts, self.leaves)
        for count in range(total - 1, counts[0] - 1, -1):
            kept, gone = divmod(int(increases.argmin()), total)
            groups[groups == gone] = kept
            moments[kept] += moments[gone]
            costs[kept] += costs[gone] + increases[kept, gone]
            increases[gone] = increases[:, gone] = np.inf
            compare(kept, np.flatnonzero(increases[kept] < np.inf))
            if count in counts:
                found[count] = np.unique(groups, return_inverse=True)[1][self.leaves]
        return found


def _bisect(points: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` centres, by halving the most scattered part across its principal axis."""
    parts, centres, scatters, spreads = [], [], [], []

    def add(part: np.ndarray) -> None:
        centres.append(part.mean(axis=1))
        gaps = part - centres[-1][:, None]
        parts.append(part)
        scatters.append(gaps @ gaps.T)
        spreads.append(scatters[-1].trace())

    add(points.astype(np.float64))
    # What is left of a constant part's spread is rounding.
    while len(parts) < count and max(spreads) > 1e-20 * (1 + np.abs(centres).max() ** 2):
        widest = int(np.argmax(spreads))
        part, centre, scatter, _ = (of.pop(widest) for of in (parts, centres, scatters, spreads))
        axis = np.linalg.eigh(scatter)[1][:, -1]
        beyond = axis @ part > axis @ centre
        add(part.compress(beyond, axis=1))
        add(part.compress(~beyond, axis=1))
    return np.array(centres)


def _scatters(moments: np.ndarray) -> np.ndarray:
    sums = moments[:, 1:, :1]
    return moments[:, 1:, 1:] - sums * sums.transpose(0, 2, 1) / moments[:, :1, :1]
