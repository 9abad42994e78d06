"""All the sweeps of a tile in one pass through memory.

The tile is a list of lines along x, with blank lines between the planes of a volume.
Each sweep follows `lag` lines behind the one before, and writes its messages into one small
ring, over the line that it has just heard for the last time. So they all run in cache.
Sweep 0 has no neighbours and only opens.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from fuzzyseg.kernels.cpu.compiling import aligned_zeros, inline, kernel
from fuzzyseg.kernels.cpu.stencils import Patches, cut_into_patches
from fuzzyseg.kernels.formulas import GIBBS, SMOOTH, affinity, f32, message, objection, sharpened
from fuzzyseg.kernels.schedule import Schedule

CACHE_BYTES = 600_000
NARROWEST = 384
"""Shorter lines lose more to starting their loops than they gain from the cache."""
EDGE = 16
"""Zeros on either side of a line of column sums: a cache line, and wider than any window."""


def sweep(
    costs: np.ndarray,
    valid: np.ndarray,
    schedule: Schedule,
    *,
    start: np.ndarray | None = None,
    gate: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Memberships after the schedule's sweeps, holding the classes fixed.

    Parameters
    ----------
    costs : (class, z, y, x) float32
        Each pixel's own cost, finite even at nodata.
    valid : (z, y, x) bool
        Other pixels send nothing, and get memberships of 0.
    start : (class, z, y, x) float32, optional
        Memberships to go on from, in place of those that the costs alone give.
    gate : (z, y, x) float32, optional
        Scales `schedule.gated`.
    out : optional
        Spare memory, such as `costs` or `start`, that a device may return the result in.
    """
    classes, _, height, width = costs.shape
    patches, rule = cut_into_patches(schedule, height), schedule.rule
    sweeps, reach = len(schedule.stencils), schedule.reach[2]
    held_lines, ring_lines = sweeps * patches.lag + 1, 2 * sweeps * patches.lag + 3
    # Wide tiles go in strips that fit the cache, unless their overlaps would cost more.
    fitting = max(CACHE_BYTES // (4 * classes * (held_lines + ring_lines)), 12 * reach, NARROWEST)
    edges = np.linspace(0, width, max(round(width / fitting), 1) + 1).astype(int).tolist()
    out = np.empty_like(costs) if out is None or (len(edges) > 2 and out is costs) else out
    start, gate = costs[:0] if start is None else start, costs[0, :0] if gate is None else gate
    for left, right in pairwise(edges):
        first, end = max(left - reach, 0), min(right + reach, width)
        # An odd number of cache lines keeps the lines from competing for the same cache sets.
        padded = (-((first - end) // 16) | 1) * 16
        _compile(int(rule.family), rule.takes_powers)(
            (costs, valid, start, gate),
            (first, end, left, right),
            out,
            patches,
            (schedule.pooled, f32(rule.fuzziness), f32(rule.exponent)),
            aligned_zeros(held_lines, classes + 1, padded),
            aligned_zeros(ring_lines, classes, padded),
            aligned_zeros(classes + 2, padded),
            aligned_zeros(patches.spans[..., 2].max() + 3, padded + 2 * EDGE),
        )
    return out


@kernel
def _hold(
    costs: np.ndarray,
    valid: np.ndarray,
    at: tuple,
    from_zero: bool,
    own: np.ndarray,
    lowest: np.ndarray,
) -> None:
    """Copy a line's costs, 0 at nodata, and then its validity, to wait for its last sweep."""
    z, y, first, width = at
    classes = len(costs)
    live, there = own[classes], valid[z, y, first:]
    for x in range(width):
        live[x] = f32(1) if there[x] else f32(0)
        lowest[x] = f32(3e38) if from_zero else f32(0)
    for k in range(classes if from_zero else 0):
        given = costs[k, z, y, first:]
        for x in range(width):
            lowest[x] = min(lowest[x], given[x])
    for k in range(classes):
        cost, given = own[k], costs[k, z, y, first:]
        for x in range(width):
            cost[x] = (given[x] - lowest[x]) * live[x]


@inline
def _listen(
    ring: np.ndarray,
    middle_slot: int,
    k: int,
    patches: Patches,
    span: np.ndarray,
    cost: np.ndarray,
    columns: np.ndarray,
) -> None:
    """Leave `cost` plus the stencil's sum at x as `columns[0, x] + columns[1, x ± 1]`."""
    for patch in range(span[0], span[1]):
        place = patches.places[patch]
        top, column, fresh = place[0], place[1], place[2]
        slot = (middle_slot + top) % len(ring)
        a, b, c = ring[slot, k], ring[slot + 1 - len(ring), k], ring[slot + 2 - len(ring), k]
        w = patches.weights[patch]
        w0, w1, w2, w3, w4, w5 = w[0], w[1], w[2], w[3], w[4], w[5]
        near, far = columns[column, EDGE:], columns[column + 1, EDGE:]
        base = columns[-1] if column else cost
        for x in range(len(cost)):
            p, q, r = a[x], b[x], c[x]
            near[x] = (base[x] if fresh else near[x]) + w0 * p + w2 * q + w4 * r
            far[x] = (f32(0) if fresh else far[x]) + w1 * p + w3 * q + w5 * r
    middle = columns[0, EDGE:]
    for step in range(2, span[2] + 1):
        left, right = columns[step, EDGE - step :], columns[step, EDGE + step :]
        for x in range(len(cost)):
            middle[x] += left[x] + right[x]


@inline
def _sharpen(work: np.ndarray, exponent: f32) -> None:
    """Raise the shares to a power. Their total comes in as their highest, and leaves as a sum."""
    total, highest = work[-2], work[-1]
    for x in range(len(total)):
        highest[x], total[x] = total[x], 0
    for k in range(len(work) - 2):
        share = work[k]
        for x in range(len(total)):
            share[x] = sharpened(share[x], highest[x], exponent)
            total[x] += share[x]


@inline
def _resume(start: np.ndarray, at: tuple, work: np.ndarray) -> None:
    """Put a line of earlier memberships in place of the shares."""
    z, y, first, width = at
    total = work[-2]
    for x in range(width):
        total[x] = 1
    for k in range(len(start)):
        share, earlier = work[k], start[k, z, y, first:]
        for x in range(width):
            share[x] = earlier[x]


@inline
def _deliver(work: np.ndarray, skipped: int, at: tuple, out: np.ndarray) -> None:
    """Write a line's memberships, without the strip's overlaps."""
    z, y, first, end = at
    for k in range(len(out)):
        result, share, scale = out[k, z, y, first:end], work[k, skipped:], work[-2, skipped:]
        for x in range(len(result)):
            result[x] = share[x] * scale[x]


@cache
def _compile(family: int, takes_powers: bool) -> Callable[..., None]:
    """A kernel with the rule fixed at compile time, so that its loops have no branches.

    Its buffers hold lines. `held` has each class's costs and then the validity, `ring` the
    messages, and `work` each class's unnormalised share, their total, and a spare.
    """

    @kernel
    def run(
        given: tuple,
        strip: tuple,
        out: np.ndarray,
        patches: Patches,
        settings: tuple,
        held: np.ndarray,
        ring: np.ndarray,
        work: np.ndarray,
        columns: np.ndarray,
    ) -> None:
        costs, valid, start, gate = given
        pooled, fuzziness, exponent = settings
        first, end, first_kept, end_kept = strip
        (classes, depth, height, _), width = costs.shape, end - first
        last, padded = len(patches.spans) - 1, work.shape[1]
        total, spare, zeros = work[classes], work[classes + 1], columns[-1, :padded]
        for front in range(depth * patches.pitch + last * patches.lag):
            for t in range(last + 1):
                line = front - t * patches.lag
                if line < 0:
                    break
                z, y = line // patches.pitch, line % patches.pitch
                slot = line - t * patches.lag
                sent = ring[slot % len(ring)]
                if z >= depth or y >= height:
                    for k in range(classes):
                        for x in range(padded):
                            sent[k, x] = 0
                    continue
                own = held[line % len(held)]
                if t == 0:
                    _hold(costs, valid, (z, y, first, width), family == GIBBS, own, spare)

                live = own[classes]
                if family == GIBBS and pooled and t == 0:
                    for k in range(classes):
                        for x in range(padded):
                            sent[k, x] = objection(own[k, x])
                    continue

                for x in range(padded):
                    total[x] = 0
                for k in range(classes):
                    middle, left, right = own[k], zeros, zeros
                    # The gated stencil if there is one, then the plain one; neither in sweep 0.
                    for plain in range(0 if len(gate) else 1, 2 if t else 0):
                        span, base = patches.spans[t, plain], middle if plain else zeros
                        _listen(ring, slot + patches.lag, k, patches, span, base, columns)
                        middle = columns[0, EDGE:]
                        left, right = columns[1, EDGE - 1 :], columns[1, EDGE + 1 :]
                        if not plain:
                            opening, cost = gate[z, y, first:], own[k]
                            for x in range(width):
                                spare[x] = cost[x] + opening[x] * (middle[x] + left[x] + right[x])
                            middle = spare
                    share = work[k]
                    for x in range(padded):
                        liking = affinity(family, middle[x] + left[x] + right[x])
                        share[x] = liking
                        total[x] = max(total[x], liking) if takes_powers else total[x] + liking

                if takes_powers:
                    _sharpen(work, exponent)
                if t == 0 and len(start):
                    _resume(start, (z, y, first, width), work)
                for x in range(padded):
                    total[x] = live[x] / total[x]

                if t == last:
                    _deliver(work, first_kept - first, (z, y, first_kept, end_kept), out)
                    continue
                for k in range(classes):
                    cost, share, told = own[k], work[k], sent[k]
                    for x in range(padded):
                        said = message(
                            family, takes_powers, share[x] * total[x], cost[x], fuzziness
                        )
                        # The other families say nothing at nodata, where u and cost are 0.
                        told[x] = said * live[x] if family == SMOOTH else said

    return run
