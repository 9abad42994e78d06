"""One pixel's classes taken together, as every kind of sweep needs them."""

import numpy as np

from fuzzyseg.kernels.cuda.compiling import device_function
from fuzzyseg.kernels.formulas import GIBBS, f32, sharpened


@device_function
def baseline(family: int, costs: np.ndarray, classes: int) -> f32:
    """What to take off a pixel's costs, so that Gibbs costs start from 0."""
    if family != GIBBS:
        return f32(0)
    lowest = costs[0]
    for k in range(1, classes):
        lowest = min(lowest, costs[k])
    return lowest


@device_function
def normalise(
    shares: np.ndarray, classes: int, live: f32, takes_powers: bool, exponent: f32
) -> None:
    """Turn affinities into memberships, which are 0 unless the pixel is `live`."""
    if takes_powers:
        highest = shares[0]
        for k in range(1, classes):
            highest = max(highest, shares[k])
        for k in range(classes):
            # The GPU's division can miss 1, an error that k-means raises to the power of 10⁹.
            ratio = min(shares[k] / highest, f32(1)) if shares[k] < highest else f32(1)
            shares[k] = sharpened(ratio, f32(1), exponent)
    total = shares[0]
    for k in range(1, classes):
        total += shares[k]
    factor = live / total
    for k in range(classes):
        shares[k] *= factor
