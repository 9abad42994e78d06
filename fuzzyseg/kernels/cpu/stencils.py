"""Stencils as the wavefront applies them: down the columns first, then across.

A load that straddles two cache lines costs several that do not, and every load from the next
column does. Stencils are symmetric in x, so summing each column first leaves only two such
loads for each step of the radius.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from fuzzyseg.kernels.cpu.compiling import helper
from fuzzyseg.kernels.cpu.lanes import LANES, load, splat, store
from fuzzyseg.kernels.schedule import Schedule


class Patches(NamedTuple):
    """Stencils' right halves in patches of 3 lines × 2 columns: one loop serves every window."""

    weights: np.ndarray
    """(patch, 6), a line at a time."""
    places: np.ndarray
    """(patch, 3): its first line from the pixel's own, its first column, and whether it is the
    first patch in that column. A stencil ends with those of column 0."""
    spans: np.ndarray
    """(sweep, 2, 3): for the gated stencil and the plain one, the first patch, the end, and
    the radius along x. Sweep 0 has no patches."""
    pitch: int
    """Lines from one plane to the next, with the blank ones that keep them apart."""
    lag: int
    """How many lines ahead the widest stencil reads."""
    trail: int
    """How many lines the last sweep is behind the opening."""


def cut_into_patches(schedule: Schedule, height: int) -> Patches:
    stencils = [stencil for stencil in (schedule.gated, *schedule.stencils) if stencil is not None]
    pitch = height + max((stencil.shape[1] // 2 for stencil in stencils), default=0)
    weights: list[np.ndarray] = []
    places: list[tuple[int, int, bool]] = []
    spans = {id(None): (0, 0, 0)}
    for stencil in {id(stencil): stencil for stencil in stencils}.values():
        first, (up, above, radius) = len(places), (side // 2 for side in stencil.shape)
        half = np.zeros((2 * up + 1, 2 * above + 3, radius + 2), np.float32)
        half[:, :-2, :-1] = stencil[..., radius:]
        for x, z, y in product(
            range(radius // 2 * 2, -1, -2), range(len(half)), range(0, 2 * above + 1, 3)
        ):
            weights.append(half[z, y : y + 3, x : x + 2].ravel())
            places.append(((z - up) * pitch + y - above, x, z == y == 0))
        spans[id(stencil)] = first, len(places), radius
    sweeps = [(None, None), *((schedule.gated, stencil) for stencil in schedule.stencils)]
    lag = max((-line for line, _, _ in places), default=0)
    return Patches(
        np.array(weights, np.float32).reshape(-1, 6),
        np.array(places, np.int64).reshape(-1, 3),
        np.array([[spans[id(stencil)] for stencil in sweep] for sweep in sweeps]),
        pitch,
        lag,
        lag * len(schedule.stencils),
    )


@helper
def patch_at(ring: np.ndarray, middle: int, patches: Patches, patch: int) -> tuple:
    """The slots of a patch's three lines around the `middle` one, and its weights."""
    top, w = (middle + patches.places[patch, 0]) % len(ring), patches.weights[patch]
    second = top + 1 if top + 1 < len(ring) else 0
    third = second + 1 if second + 1 < len(ring) else 0
    return (top, second, third), (w[0], w[1], w[2], w[3], w[4], w[5])


@helper
def down(ring: np.ndarray, slots: tuple, w: tuple, k: int, x: int) -> tuple:
    """The weighted sums down a patch's nearer column and its further one."""
    a, b = load(ring, (slots[0], k, x)), load(ring, (slots[1], k, x))
    c = load(ring, (slots[2], k, x))
    return w[0] * a + w[2] * b + w[4] * c, w[1] * a + w[3] * b + w[5] * c


@helper
def add_patches(
    ring: np.ndarray,
    middle: int,
    k: int,
    patches: Patches,
    which: tuple,
    span: int,
    columns: np.ndarray,
) -> None:
    """Leave class `k`'s sum over some patches in `columns[0]`. Rows begin with `LANES` zeros."""
    begin, end, radius = which
    for patch in range(begin, end):
        slots, weights = patch_at(ring, middle, patches, patch)
        column, fresh = patches.places[patch, 1], patches.places[patch, 2]
        for x in range(0, span, LANES):
            near, far = down(ring, slots, weights, k, x)
            if not fresh:
                near += load(columns, (column, LANES + x))
                far += load(columns, (column + 1, LANES + x))
            store(columns, (column, LANES + x), near)
            store(columns, (column + 1, LANES + x), far)
    nearest = patches.places[end - 1, 1]
    for x in range(LANES, LANES + span, LANES):
        total = splat(0) if nearest else load(columns, (0, x))
        for step in range(max(nearest, 1), radius + 1):
            total += load(columns, (step, x - step)) + load(columns, (step, x + step))
        store(columns, (0, x), total)
