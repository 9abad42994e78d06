"""Choosing among the fits from several starts, by what each pays per pixel to describe the scene.

A random field describes flat classes under noise well, and pays only for boundaries. But where
classes vary from place to place, as real covers do, it gains by cutting the largest into zones,
and loses the small ones. There the ICL ranks the fits, as it pays for each pixel's class.
"""

from collections.abc import Sequence

import numpy as np

from fuzzyseg.fitting.correlation import correlations
from fuzzyseg.fitting.sample_labels import SampleLabels

FLAT, LAG = 0.15, 4
"""Classes are flat if pixels this far apart stray from their centres with less correlation."""
BOUNDARY_COST = 4.0
"""Nats per pixel, times the share of adjacent pixels that differ."""


def best_start(fits: Sequence[SampleLabels]) -> int:
    """The index of the best."""
    cost = _energy if _residual_correlation(fits[0]) < FLAT else _icl
    return int(np.argmin([np.inf if fit.collapsed() else cost(fit) for fit in fits]))


def _residual_correlation(fit: SampleLabels) -> float:
    centres = fit.classes.centres.T.astype(np.float32).take(fit.labels - 1, axis=1, mode="clip")
    return correlations(fit.pixels.field.values - centres, fit.labels > 0, LAG)[0]


def _energy(fit: SampleLabels) -> float:
    pairs = unlike = 0
    for axis in range(3):
        labels = np.moveaxis(fit.labels, axis, 0)
        both = (labels[1:] > 0) & (labels[:-1] > 0)
        pairs += int(np.count_nonzero(both))
        unlike += int(np.count_nonzero(both & (labels[1:] != labels[:-1])))
    # Where regions are a pixel wide, naming each pixel's class is cheaper than their boundaries.
    return _value_cost(fit) + min(BOUNDARY_COST * unlike / max(pairs, 1), _class_cost(fit))


def _icl(fit: SampleLabels) -> float:
    """The integrated completed likelihood: each pixel pays for its class, then for its value."""
    return _value_cost(fit) + _class_cost(fit)


def _value_cost(fit: SampleLabels) -> float:
    if fit.fit_sample.method.has_covariances:
        return fit.mean_cost()
    # Squared distances are the costs of round classes that share one variance.
    return len(fit.fit_sample.points) / 2 * np.log(fit.mean_cost() + 1e-12)


def _class_cost(fit: SampleLabels) -> float:
    shares = fit.sizes[fit.sizes > 0] / fit.sizes.sum()
    return -shares @ np.log(shares)
