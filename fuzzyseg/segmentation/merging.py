"""A start made by joining many small clusters, which keeps rare classes and long thin ones."""

import os

import numpy as np

from fuzzyseg.kernels import cpu
from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.kmeans import cluster_means

BOUNDARY_COST = float(os.environ.get("BC", 10))
"""What a map pays, in nats per pixel, times the share of adjacent pixels that differ."""


def merge_down(ground: Ground, clusters: np.ndarray, count: int) -> np.ndarray:
    """Join the pair whose union fits a Gaussian best, or that touch most, until `count` remain."""
    total = max(int(clusters.max()) + 1, count)
    points = np.vstack([np.ones(len(clusters)), ground.points])
    # Each cluster's count, sums and sums of products, in one matrix that adds under joining.
    moments = np.array([(own := points[:, clusters == k]) @ own.T for k in range(total)])
    prior = _scatters(moments).sum(axis=0) / len(clusters)
    prior += np.eye(len(prior)) * (1e-6 * ground.points.var(axis=1).max() + 1e-20)
    contacts = _contacts(ground, clusters, total)

    def cost(moments: np.ndarray) -> np.ndarray:
        sizes = moments[:, 0, 0]
        # A few borrowed pixels keep a tiny cluster from looking perfectly tight.
        shapes = (_scatters(moments) + len(prior) * prior) / (sizes + len(prior))[:, None, None]
        return sizes / 2 * np.linalg.slogdet(shapes)[1]

    def price_of_joining(k: int) -> np.ndarray:
        prices = cost(moments + moments[k]) - own_costs - own_costs[k] - BOUNDARY_COST * contacts[k]
        return np.where((owners == np.arange(total)) & (owners != k), prices, np.inf)

    owners, own_costs = np.arange(total), cost(moments)
    prices = np.array([price_of_joining(k) for k in range(total)])
    for _ in range(total - count):
        kept, gone = np.unravel_index(prices.argmin(), prices.shape)
        owners[owners == gone] = kept
        moments[kept] += moments[gone]
        contacts[kept] = contacts[:, kept] = contacts[kept] + contacts[gone]
        own_costs[kept] = cost(moments[kept, None])[0]
        prices[kept] = prices[:, kept] = price_of_joining(int(kept))
        prices[gone] = prices[:, gone] = np.inf
    return np.unique(owners, return_inverse=True)[1][clusters]


def _scatters(moments: np.ndarray) -> np.ndarray:
    sums = moments[:, 1:, :1]
    return moments[:, 1:, 1:] - sums * sums.transpose(0, 2, 1) / np.maximum(moments[:, :1, :1], 1)


def _contacts(ground: Ground, clusters: np.ndarray, total: int) -> np.ndarray:
    """For each pair of clusters, how many probes of either have the other next to them."""
    centres = cluster_means(ground.calm_points, clusters, total)
    contacts = np.zeros((total, total))
    for beside in ground.calm_neighbours:
        theirs = cpu.distances(beside, centres).argmin(axis=0)
        contacts += np.bincount(clusters * total + theirs, minlength=total**2).reshape(total, total)
    return (contacts + contacts.T) / len(ground.calm_neighbours)
