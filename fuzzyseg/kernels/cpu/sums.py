"""The sums over pixels from which classes are estimated."""

import numpy as np

from fuzzyseg.kernels.cpu.compiling import RUN, aligned_zeros, as_planes, summing_kernel
from fuzzyseg.kernels.formulas import Family, Rule, centre_weight, f32, student_trust
from fuzzyseg.kernels.sums import ClassSums


def class_sums(
    values: np.ndarray,
    counts: np.ndarray,
    memberships: np.ndarray,
    previous: np.ndarray,
    costs: np.ndarray,
    centres: np.ndarray,
    rule: Rule,
    floors: np.ndarray | None = None,
    freedom: float = 1.0,
) -> ClassSums:
    """Sum over pixels, each as often as `counts` says.

    Runs of pixels are summed in float32 and the runs in float64, so nothing drifts.
    `floors` and `freedom` are those of `student_costs`, for the Gibbs family.
    """
    sums = ClassSums.zeros(*centres.shape)
    change = _accumulate(
        as_planes(values),
        counts.ravel(),
        as_planes(memberships),
        as_planes(previous),
        as_planes(costs),
        centres.astype(f32),
        rule.family == Family.GIBBS,
        rule.takes_powers,
        f32(rule.fuzziness),
        np.zeros(len(centres), f32) if floors is None else floors.astype(f32),
        f32(freedom),
        *sums[:-1],
        aligned_zeros(len(values) + 2, RUN + 16),
    )
    return sums._replace(change=change)


@summing_kernel
def _accumulate(
    values: np.ndarray,
    counts: np.ndarray,
    memberships: np.ndarray,
    previous: np.ndarray,
    costs: np.ndarray,
    centres: np.ndarray,
    gibbs: bool,
    takes_powers: bool,
    fuzziness: f32,
    floors: np.ndarray,
    freedom: f32,
    sizes: np.ndarray,
    weights: np.ndarray,
    objectives: np.ndarray,
    shifts: np.ndarray,
    scatters: np.ndarray,
    work: np.ndarray,
) -> f32:
    bands = len(values)
    tail = f32(0.5) * (freedom + f32(bands))
    weight, pulled = work[-1], work[-2]
    change = f32(0)
    for at in range(0, len(counts), RUN):
        count = counts[at : at + RUN]
        for k in range(len(centres)):
            u, before, cost, floor = memberships[k, at:], previous[k, at:], costs[k, at:], floors[k]
            if gibbs:
                for x in range(len(count)):
                    weight[x] = count[x] * u[x] * student_trust(cost[x], floor, tail, freedom)
            else:
                for x in range(len(count)):
                    weight[x] = count[x] * centre_weight(takes_powers, u[x], fuzziness)
            size = total = objective = f32(0)
            for x in range(len(count)):
                size += count[x] * u[x]
                total += weight[x]
                objective += (count[x] * u[x] if gibbs else weight[x]) * cost[x]
                change = max(change, abs(u[x] - before[x]) * min(count[x], f32(1)))
            sizes[k] += size
            weights[k] += total
            objectives[k] += objective

            for band in range(bands):
                source, centre, gap = values[band, at:], centres[k, band], work[band]
                total = f32(0)
                for x in range(len(count)):
                    gap[x] = source[x] - centre
                    pulled[x] = weight[x] * gap[x]
                    total += pulled[x]
                shifts[k, band] += total
                for other in range(band + 1 if gibbs else 0):
                    gap, total = work[other], f32(0)
                    for x in range(len(count)):
                        total += pulled[x] * gap[x]
                    scatters[k, band, other] += total
    return change
