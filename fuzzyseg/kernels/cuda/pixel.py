"""One pixel's classes taken together, as every kind of sweep needs them."""

import numpy as np

from fuzzyseg.kernels.cuda.compiling import device_function
from fuzzyseg.kernels.formulas import GIBBS, affinity, f32, message, objection, sharpened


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


@device_function
def from_costs(
    family: int, takes_powers: bool, exponent: f32, costs: np.ndarray, shares: np.ndarray
) -> None:
    for k in range(len(shares)):
        shares[k] = affinity(family, costs[k])
    normalise(shares, takes_powers, exponent)


@device_function
def first_messages(
    family: int,
    takes_powers: bool,
    fuzziness: f32,
    pooled: bool,
    costs: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Turn memberships into what the first sweep hears."""
    for k in range(len(shares)):
        told = message(family, takes_powers, shares[k], costs[k], fuzziness)
        shares[k] = objection(costs[k]) if pooled else told
