"""Fitting a given number of classes to the sample."""

import numpy as np

from fuzzyseg.segmentation.ground import Ground
from fuzzyseg.segmentation.kmeans import kmeans, seed_centres
from fuzzyseg.segmentation.rounds import Fit, fit_in_memory


def fit_classes(ground: Ground, count: int, centres: np.ndarray | None = None) -> Fit:
    method = ground.method
    if centres is None:
        rng = np.random.default_rng(ground.seed)
        points = ground.local_means(1) if method.schedule.stencils else ground.points
        tries = [
            kmeans(points, seed_centres(points, count, rng))
            for _ in range(method.settings.restarts)
        ]
        nearest = min(tries, key=lambda tried: tried[1])[0]
        centres = np.array(
            [
                points[:, nearest == k].mean(axis=1) if (nearest == k).any() else points[:, k]
                for k in range(count)
            ],
            float,
        )
    return fit_in_memory(
        method, ground.field, ground.counts, method.first_classes(centres, ground.points)
    )
