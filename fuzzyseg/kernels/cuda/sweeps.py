"""A tile's sweeps, for any window and any number of classes.

Each launch reads the messages that the one before wrote, and the last writes memberships.
"""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numba import cuda

from fuzzyseg.kernels.cuda import fused
from fuzzyseg.kernels.cuda.compiling import device_function, kernel, launch_over
from fuzzyseg.kernels.cuda.pixel import baseline, normalise
from fuzzyseg.kernels.cuda.pixelwise import unravel
from fuzzyseg.kernels.cuda.runtime import cupy, to_device
from fuzzyseg.kernels.formulas import affinity, f32, message, objection
from fuzzyseg.kernels.schedule import Schedule


def sweep(
    costs: np.ndarray,
    valid: np.ndarray,
    schedule: Schedule,
    *,
    start: np.ndarray | None = None,
    gate: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`out` is left alone: threads would overwrite what others have yet to read."""
    rule, left = schedule.rule, len(schedule.stencils)
    opening, single = _compile(int(rule.family), rule.takes_powers)
    shared = costs, valid, f32(rule.fuzziness), f32(rule.exponent)
    heard, sent = cupy.empty_like(costs), cupy.empty_like(costs) if left else costs

    # A kernel takes no None, so an array of the same type stands in, with a flag.
    given = start is not None, costs if start is None else start
    launch_over(opening, valid.size, *shared, *given, schedule.pooled, not left, heard)
    for stencil, repeats in _repeated(schedule.stencils):
        if schedule.gated is None and fused.suits(stencil, len(costs)):
            for done in range(0, repeats, fused.SWEEPS):
                sweeps = min(fused.SWEEPS, repeats - done)
                left -= sweeps
                fused.sweep(costs, valid, rule, stencil, sweeps, not left, heard, sent)
                heard, sent = sent, heard
            continue
        weights = to_device(stencil, f32)
        gating = (
            (False, weights, weights)
            if schedule.gated is None
            else (True, gate, to_device(schedule.gated, f32))
        )
        for _ in range(repeats):
            left -= 1
            launch_over(single, valid.size, *shared, weights, *gating, not left, heard, sent)
            heard, sent = sent, heard
    return heard


def _repeated(stencils: tuple[np.ndarray, ...]) -> Iterator[tuple[np.ndarray, int]]:
    for _, group in groupby(stencils, lambda stencil: (stencil.shape, stencil.tobytes())):
        equal = list(group)
        yield equal[0], len(equal)


@device_function
def _add_window(total: f32, weights: np.ndarray, plane: np.ndarray, z: int, y: int, x: int) -> f32:
    depth, height, width = weights.shape
    z0, y0, x0 = z - depth // 2, y - height // 2, x - width // 2
    for a in range(max(z0, 0), min(z0 + depth, plane.shape[0])):
        for b in range(max(y0, 0), min(y0 + height, plane.shape[1])):
            for c in range(max(x0, 0), min(x0 + width, plane.shape[2])):
                total += weights[a - z0, b - y0, c - x0] * plane[a, b, c]
    return total


@cache
def _compile(family: int, takes_powers: bool) -> tuple[Any, Any]:
    """Kernels for the opening, which hears no neighbours, and for one sweep."""

    @kernel
    def opening(
        costs: np.ndarray,
        valid: np.ndarray,
        fuzziness: f32,
        exponent: f32,
        has_start: bool,
        start: np.ndarray,
        pooled: bool,
        last: bool,
        sent: np.ndarray,
    ) -> None:
        classes = len(costs)
        for at in range(cuda.grid(1), valid.size, cuda.gridsize(1)):
            z, y, x = unravel(at, valid.shape)
            own, shares = costs[:, z, y, x], sent[:, z, y, x]
            live, lowest = f32(valid[z, y, x]), baseline(family, own, classes)
            if has_start:
                for k in range(classes):
                    shares[k] = live * start[k, z, y, x]
            else:
                for k in range(classes):
                    shares[k] = affinity(family, own[k] - lowest)
                normalise(shares, classes, live, takes_powers, exponent)
            for k in range(0 if last else classes):
                cost = own[k] - lowest
                told = message(family, takes_powers, shares[k], cost, fuzziness)
                shares[k] = live * (objection(cost) if pooled else told)

    @kernel
    def single(
        costs: np.ndarray,
        valid: np.ndarray,
        fuzziness: f32,
        exponent: f32,
        weights: np.ndarray,
        has_gate: bool,
        gate: np.ndarray,
        gated: np.ndarray,
        last: bool,
        heard: np.ndarray,
        sent: np.ndarray,
    ) -> None:
        classes = len(costs)
        for at in range(cuda.grid(1), valid.size, cuda.gridsize(1)):
            z, y, x = unravel(at, valid.shape)
            own, shares = costs[:, z, y, x], sent[:, z, y, x]
            live, lowest = f32(valid[z, y, x]), baseline(family, own, classes)
            for k in range(classes):
                cost = own[k] - lowest
                if has_gate:
                    cost += gate[z, y, x] * _add_window(f32(0), gated, heard[k], z, y, x)
                shares[k] = affinity(family, _add_window(cost, weights, heard[k], z, y, x))
            normalise(shares, classes, live, takes_powers, exponent)
            for k in range(0 if last else classes):
                cost = own[k] - lowest
                shares[k] = live * message(family, takes_powers, shares[k], cost, fuzziness)

    return opening, single
