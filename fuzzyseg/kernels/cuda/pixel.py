"""One pixel's classes taken together, as every kind of sweep needs them."""

import numpy as np

from fuzzyseg.kernels.cuda.compiling import device_function
from fuzzyseg.kernels.formulas import GIBBS, f32, sharpened


@device_function
def shift_to_zero(family: int, costs: np.ndarray) -> None:
    """Make Gibbs costs start from 0, which changes no membership but stops underflow."""
    if family == GIBBS:
        lowest = costs[0]
        for k in range(1, len(costs)):
            lowest = min(lowest, costs[k])
        for k in range(len(costs)):
            costs[k] -= lowest


@device_function
def normalise(shares: np.ndarray, takes_powers: bool, exponent: f32) -> None:
    """Turn affinities into memberships."""
    if takes_powers:
        highest = shares[0]
        for k in range(1, len(shares)):
            highest = max(highest, shares[k])
        for k in range(len(shares)):
            # The GPU's division can miss 1, an error that k-means raises to the power of 10⁹.
            ratio = min(shares[k] / highest, f32(1)) if shares[k] < highest else f32(1)
            shares[k] = sharpened(ratio, f32(1), exponent)
    total = shares[0]
    for k in range(1, len(shares)):
        total += shares[k]
    factor = f32(1) / total
    for k in range(len(shares)):
        shares[k] *= factor
