"""All the sweeps of a tile in one pass through memory.

The tile is a list of lines along x, with blank lines between the planes of a volume.
Each sweep follows `lag` lines behind the one before, and writes its messages into one small
ring, over the line that it has just heard for the last time. So they all run in cache.
Sweep 0 has no neighbours and only opens.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from fuzzyseg.kernels.cpu.compiling import aligned_zeros, helper, kernel, read_only
from fuzzyseg.kernels.cpu.lanes import LANES, either_side, load, read, splat, store, write
from fuzzyseg.kernels.cpu.stencils import Patches, add_patches, cut_into_patches, down, patch_at
from fuzzyseg.kernels.formulas import GIBBS, SMOOTH, affinity, f32, message, objection, sharpened
from fuzzyseg.kernels.schedule import Schedule

CACHE_BYTES = 600_000
NARROWEST = 384
"""Shorter lines lose more to starting their loops than they gain from the cache."""


class Strip(NamedTuple):
    """Some columns of a tile, with the lines that they have under way."""

    first: int
    span: int
    """The columns that are swept, in whole lanes."""
    kept: tuple[int, int]
    """Those whose result counts. The others overlap the next strip, or are the halo."""
    patches: Patches
    settings: tuple[bool, f32, f32]
    held: np.ndarray
    """Each class's costs, and then the validity, waiting for their last sweep."""
    ring: np.ndarray
    shares: np.ndarray
    """Each class's unnormalised membership, and in the end the memberships."""
    columns: np.ndarray


def cut_into_strips(shape: tuple[int, ...], schedule: Schedule, kept: slice) -> Iterator[Strip]:
    """Strips of a (class, z, y, x) tile that fit the cache, unless overlaps would cost more."""
    classes, _, height, width = shape
    patches, rule = cut_into_patches(schedule, height), schedule.rule
    reach, wanted = schedule.reach[2], kept.stop - kept.start
    held_lines, ring_lines = patches.trail + 1, 2 * patches.trail + 3
    fitting = max(CACHE_BYTES // (4 * classes * (held_lines + ring_lines)), 12 * reach, NARROWEST)
    step = _whole_lanes(-(-wanted // max(round(wanted / fitting), 1)))
    for left in range(kept.start, kept.stop, step):
        first, right = max(left - reach, 0), min(left + step, kept.stop)
        span = _whole_lanes(min(right + reach, width) - first)
        # Zeros for the last lanes to read, and an odd number of cache lines, which keeps the
        # lines from competing for the same cache sets.
        padded = (span + LANES) | 16
        yield Strip(
            first,
            span,
            (left, right),
            patches,
            (schedule.pooled, f32(rule.fuzziness), f32(rule.exponent)),
            aligned_zeros(held_lines, classes + 1, padded),
            aligned_zeros(ring_lines, classes, padded),
            aligned_zeros(classes, padded),
            aligned_zeros(patches.spans[..., 2].max() + 2, padded + LANES),
        )


def _whole_lanes(pixels: int) -> int:
    return -(-pixels // LANES) * LANES


def sweep(
    costs: np.ndarray,
    valid: np.ndarray,
    schedule: Schedule,
    *,
    start: np.ndarray | None = None,
    gate: np.ndarray | None = None,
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
    """
    costs = np.ascontiguousarray(costs, f32)
    out, rule = np.empty_like(costs), schedule.rule
    start, gate = costs[:0] if start is None else start, costs[0, :0] if gate is None else gate
    for strip in cut_into_strips(costs.shape, schedule, slice(0, costs.shape[3])):
        _compile(int(rule.family), rule.takes_powers)(
            costs, read_only(valid), start, gate, strip, out
        )
    return out


@cache
def _compile(family: int, takes_powers: bool) -> Callable[..., None]:
    """With the rule fixed at compile time, its loops have no branches."""

    @kernel
    def run(
        costs: np.ndarray,
        valid: np.ndarray,
        start: np.ndarray,
        gate: np.ndarray,
        strip: Strip,
        out: np.ndarray,
    ) -> None:
        first, shares, pitch, trail = (
            strip.first,
            strip.shares,
            strip.patches.pitch,
            strip.patches.trail,
        )
        for front in range(len(valid) * pitch + trail):
            z, y = divmod(front, pitch)
            if z < len(valid) and y < valid.shape[1]:
                own = strip.held[front % len(strip.held)]
                for k in range(len(costs)):
                    for x in range(0, strip.span, LANES):
                        store(own, (k, x), read(costs, (k, z, y, first + x)))
                for k in range(len(start)):
                    for x in range(0, strip.span, LANES):
                        store(shares, (k, x), read(start, (k, z, y, first + x)))
            advance(family, takes_powers, front, valid, gate, len(start) > 0, strip)
            z, y = divmod(front - trail, pitch)
            if z >= 0 and y < valid.shape[1]:
                for k in range(len(costs)):
                    for x in range(strip.kept[0], strip.kept[1], LANES):
                        write(out, (k, z, y, x), load(shares, (k, x - first)))

    return run


@helper
def _hold(own: np.ndarray, valid: np.ndarray, at: tuple, from_zero: bool) -> None:
    """Make a line's costs 0 at nodata, and put its validity after them."""
    z, y, first, span = at
    classes = len(own) - 1
    for x in range(0, span, LANES):
        live, lowest = read(valid, (z, y, first + x)), splat(3e38 if from_zero else 0)
        for k in range(classes if from_zero else 0):
            lowest = min(lowest, load(own, (k, x)))
        for k in range(classes):
            store(own, (k, x), (load(own, (k, x)) - lowest) * live)
        store(own, (classes, x), live)


@helper
def advance(
    family: int,
    takes_powers: bool,
    front: int,
    valid: np.ndarray,
    gate: np.ndarray,
    resumed: bool,
    strip: Strip,
) -> None:
    """Move every sweep on by a line, leaving the memberships of line `front − trail`.

    The caller puts line `front`'s costs in `held`, and any memberships to resume in `shares`.
    """
    first, span, _, patches, (pooled, fuzziness, exponent), held, ring, shares, columns = strip
    (depth, height, _), classes, last = valid.shape, len(shares), len(patches.spans) - 1
    for t in range(last + 1):
        line = front - t * patches.lag
        if line < 0:
            break
        (z, y), slot = divmod(line, patches.pitch), line - t * patches.lag
        own, sent = held[line % len(held)], ring[slot % len(ring)]
        if z >= depth or y >= height:
            for k in range(classes):
                for x in range(0, span, LANES):
                    store(sent, (k, x), splat(0))
            continue

        if t == 0:
            _hold(own, valid, (z, y, first, span), family == GIBBS)
            objects = family == GIBBS and pooled
            for k in range(classes if objects or not resumed else 0):
                for x in range(0, span, LANES):
                    if objects:
                        store(sent, (k, x), objection(load(own, (k, x))))
                    else:
                        store(shares, (k, x), affinity(family, load(own, (k, x))))
            if objects:
                continue

        for k in range(classes if t else 0):
            # The gated stencil's patches, then the plain one's but for the last.
            base = own
            for plain in range(2):
                begin, end = patches.spans[t, plain, 0], patches.spans[t, plain, 1] - plain
                if end > begin:
                    which = begin, end, patches.spans[t, plain, 2]
                    add_patches(ring, slot + patches.lag, k, patches, which, span, columns)
                    for x in range(0, span, LANES):
                        heard = load(columns, (0, LANES + x))
                        if not plain:
                            heard = heard * read(gate, (z, y, first + x))
                        store(shares, (k, x), load(base, (k, x)) + heard)
                    base = shares
            # The last is the whole of a 3×3 window, and stays in registers.
            slots, weights = patch_at(ring, slot + patches.lag, patches, end)
            before, (near, far) = splat(0), down(ring, slots, weights, k, 0)
            for x in range(0, span, LANES):
                next_near, after = down(ring, slots, weights, k, x + LANES)
                cost = load(base, (k, x)) + near + either_side(before, far, after)
                store(shares, (k, x), affinity(family, cost))
                before, near, far = far, next_near, after

        is_raw = t > 0 or not resumed
        for x in range(0, span, LANES):
            if takes_powers and is_raw:
                highest = splat(0)
                for k in range(classes):
                    highest = max(highest, load(shares, (k, x)))
                for k in range(classes):
                    store(shares, (k, x), sharpened(load(shares, (k, x)), highest, exponent))
            total = splat(0 if is_raw else 1)
            for k in range(classes if is_raw else 0):
                total += load(shares, (k, x))
            live = load(own, (classes, x))
            factor = live / total
            if t == last:
                for k in range(classes):
                    store(shares, (k, x), load(shares, (k, x)) * factor)
                continue
            for k in range(classes):
                membership, cost = load(shares, (k, x)) * factor, load(own, (k, x))
                said = message(family, takes_powers, membership, cost, fuzziness)
                # The other families say nothing at nodata, where u and cost are 0.
                store(sent, (k, x), said * live if family == SMOOTH else said)
