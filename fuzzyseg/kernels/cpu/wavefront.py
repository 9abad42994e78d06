"""All the sweeps of a tile in one pass through memory.

The tile is a list of lines along x, with blank lines between the planes of a volume.
Each sweep follows `lag` lines behind the one before, reading its messages from a small
ring of lines, so they all run in cache. Sweep 0 has no neighbours and only opens.
"""

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from fuzzyseg.kernels.cpu.compiling import aligned_zeros, inline, kernel
from fuzzyseg.kernels.formulas import GIBBS, affinity, f32, message, objection, sharpened
from fuzzyseg.kernels.schedule import Schedule

EDGE = 16
"""Zeros on either side of a line of messages: a cache line, and wider than any window."""


class Squares(NamedTuple):
    """Stencils cut into 3×3 squares, so that one unrolled loop serves every window."""

    weights: np.ndarray
    """(square, 9)."""
    corners: np.ndarray
    """(square, 2): the line and column of its first weight, from the pixel's own."""
    bounds: np.ndarray
    """(sweep, 3): a sweep's first square, its first that is not gated, and its last."""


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
    blank = max(
        (s.shape[1] // 2 for s in (*schedule.stencils, schedule.gated) if s is not None), default=0
    )
    squares, lag = _cut_into_squares(schedule, pitch=height + blank)
    sweeps, padded = len(schedule.stencils), -(-width // 16) * 16
    out = np.empty_like(costs) if out is None else out
    _compile(int(schedule.rule.family), schedule.rule.takes_powers)(
        costs,
        valid,
        costs[:0] if start is None else start,
        costs[0, :0] if gate is None else gate,
        out,
        *squares,
        lag,
        height + blank,
        schedule.pooled,
        f32(schedule.rule.fuzziness),
        f32(schedule.rule.exponent),
        aligned_zeros(sweeps * lag + 1, classes + 1, padded),
        aligned_zeros(sweeps + 1, 2 * lag + 1, classes, padded + 2 * EDGE),
        aligned_zeros(classes + 3, padded),
    )
    return out


def _cut_into_squares(schedule: Schedule, pitch: int) -> tuple[Squares, int]:
    """The squares of every sweep, and how many lines ahead the farthest one reads."""
    weights: list[np.ndarray] = []
    corners: list[tuple[int, int]] = []
    lag = 0

    def add(stencil: np.ndarray) -> None:
        nonlocal lag
        depth, height, width = stencil.shape
        lag = max(lag, depth // 2 * pitch + height // 2)
        for z, y, x in product(range(depth), range(0, height, 3), range(0, width, 3)):
            part, square = stencil[z, y : y + 3, x : x + 3], np.zeros((3, 3), f32)
            square[: part.shape[0], : part.shape[1]] = part
            weights.append(square.ravel())
            corners.append(((z - depth // 2) * pitch + y - height // 2, x - width // 2))

    add(np.zeros((1, 1, 1)))
    bounds = [(0, 0, 0)]
    for stencil in schedule.stencils:
        first = len(weights)
        if schedule.gated is not None:
            add(schedule.gated)
        ungated = len(weights)
        add(stencil)
        bounds.append((first, ungated, len(weights) - 1))
    return Squares(np.array(weights), np.array(corners), np.array(bounds)), lag


@inline
def _rows_under(ring: np.ndarray, line: int, corner: np.ndarray, k: int) -> tuple:
    top, left = line + corner[0], EDGE + corner[1]
    return (
        ring[top % len(ring), k, left:],
        ring[(top + 1) % len(ring), k, left:],
        ring[(top + 2) % len(ring), k, left:],
    )


@inline
def _nine(w: np.ndarray) -> tuple:
    """Weights as scalars, which stay in registers where an array would be read again."""
    return w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]


@inline
def _add_square(total: f32, w: tuple, rows: tuple, x: int) -> f32:
    a, b, c = rows
    total = total + w[0] * a[x] + w[1] * a[x + 1] + w[2] * a[x + 2]
    total = total + w[3] * b[x] + w[4] * b[x + 1] + w[5] * b[x + 2]
    return total + w[6] * c[x] + w[7] * c[x + 1] + w[8] * c[x + 2]


@cache
def _compile(family: int, takes_powers: bool) -> Callable[..., None]:
    """A kernel with the rule fixed at compile time, so that its loops have no branches."""

    @kernel
    def run(
        costs,
        valid,
        start,
        gate,
        out,
        weights,
        corners,
        bounds,
        lag,
        pitch,
        pooled,
        fuzziness,
        exponent,
        held,
        rings,
        work,
    ):  # type: ignore[no-untyped-def]
        classes, depth, height, width = costs.shape
        last, padded = len(bounds) - 1, work.shape[1]
        total, partial, highest = work[classes], work[classes + 1], work[classes + 2]
        for front in range(depth * pitch + last * lag):
            for t in range(last + 1):
                line = front - t * lag
                if line < 0:
                    break
                z, y = line // pitch, line % pitch
                heard, sent = rings[max(t - 1, 0)], rings[t, line % rings.shape[1]]
                if z >= depth or y >= height:
                    for k in range(classes):
                        for x in range(sent.shape[1]):
                            sent[k, x] = 0
                    continue

                # A line's costs and validity wait in `held` until its last sweep.
                own = held[line % len(held)]
                live = own[classes]
                if t == 0:
                    for x in range(width):
                        live[x] = f32(1) if valid[z, y, x] else f32(0)
                        partial[x] = costs[0, z, y, x] if family == GIBBS else f32(0)
                    if family == GIBBS:
                        for k in range(1, classes):
                            for x in range(width):
                                partial[x] = min(partial[x], costs[k, z, y, x])
                    for k in range(classes):
                        for x in range(width):
                            own[k, x] = costs[k, z, y, x] - partial[x]

                for x in range(padded):
                    total[x] = 0
                first, ungated, final = bounds[t, 0], bounds[t, 1], bounds[t, 2]
                for k in range(classes):
                    cost, share = own[k], work[k]
                    if first < final:
                        for x in range(padded):
                            partial[x] = 0
                        for square in range(first, final):
                            w, rows = (
                                _nine(weights[square]),
                                _rows_under(heard, line, corners[square], k),
                            )
                            for x in range(padded):
                                partial[x] = _add_square(partial[x], w, rows, x)
                            if square + 1 == ungated:
                                for x in range(width):
                                    partial[x] *= gate[z, y, x]
                        for x in range(padded):
                            partial[x] += cost[x]
                        cost = partial
                    w, rows = _nine(weights[final]), _rows_under(heard, line, corners[final], k)
                    for x in range(padded):
                        liking = affinity(family, _add_square(cost[x], w, rows, x))
                        share[x] = liking
                        total[x] = max(total[x], liking) if takes_powers else total[x] + liking

                if takes_powers:
                    for x in range(padded):
                        highest[x], total[x] = total[x], 0
                    for k in range(classes):
                        for x in range(padded):
                            work[k, x] = sharpened(work[k, x], highest[x], exponent)
                            total[x] += work[k, x]
                if t == 0 and len(start):
                    for x in range(padded):
                        total[x] = 1
                    for k in range(classes):
                        for x in range(width):
                            work[k, x] = start[k, z, y, x]
                for x in range(padded):
                    total[x] = live[x] / total[x]

                for k in range(classes):
                    cost, share, told = own[k], work[k], sent[k, EDGE:]
                    if t == last:
                        for x in range(width):
                            out[k, z, y, x] = share[x] * total[x]
                    elif family == GIBBS and t == 0 and pooled:
                        for x in range(padded):
                            told[x] = live[x] * objection(cost[x])
                    else:
                        for x in range(padded):
                            membership = share[x] * total[x]
                            told[x] = live[x] * message(
                                family, takes_powers, membership, cost[x], fuzziness
                            )

    return run
