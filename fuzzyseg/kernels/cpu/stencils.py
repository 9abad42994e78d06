"""Stencils as the wavefront applies them: down the columns first, then across.

A load that straddles two cache lines costs several that do not, and every load from the next
column does. Stencils are symmetric in x, so summing each column first leaves only two such
loads for each step of the radius.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from fuzzyseg.kernels.schedule import Schedule


class Patches(NamedTuple):
    """Stencils' right halves in patches of 3 lines × 2 columns: one loop serves every window."""

    weights: np.ndarray
    """(patch, 6), a line at a time."""
    places: np.ndarray
    """(patch, 3): its first line from the pixel's own, its first column, and whether it is the
    first patch in that column."""
    spans: np.ndarray
    """(sweep, 2, 3): for the gated stencil and the plain one, the first patch, the end, and
    the radius along x. Sweep 0 has no patches."""
    pitch: int
    """Lines from one plane to the next, with the blank ones that keep them apart."""
    lag: int
    """How many lines ahead the widest stencil reads."""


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
            range(0, radius + 1, 2), range(len(half)), range(0, 2 * above + 1, 3)
        ):
            weights.append(half[z, y : y + 3, x : x + 2].ravel())
            places.append(((z - up) * pitch + y - above, x, z == y == 0))
        spans[id(stencil)] = first, len(places), radius
    sweeps = [(None, None), *((schedule.gated, stencil) for stencil in schedule.stencils)]
    return Patches(
        np.array(weights, np.float32).reshape(-1, 6),
        np.array(places, np.int64).reshape(-1, 3),
        np.array([[spans[id(stencil)] for stencil in sweep] for sweep in sweeps]),
        pitch,
        max((-line for line, _, _ in places), default=0),
    )
