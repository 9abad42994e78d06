"""Several 3×3 sweeps in one pass through the GPU's memory.

A block of threads takes a square of one plane, with its messages in shared memory and its
costs in registers. Each sweep spoils one more ring at the square's edge, so squares overlap
and only their middles are kept.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda

from fuzzyseg.kernels.cuda.compiling import device_function, kernel, launch
from fuzzyseg.kernels.cuda.pixel import first_messages, from_costs, normalise, shift_to_zero
from fuzzyseg.kernels.formulas import Rule, affinity, f32, message

SWEEPS = 4
WIDTH, HEIGHT = 32, 32
ROWS = 4
"""Pixels per thread, one below the other, so that they share most of their neighbours."""
MOST_CLASSES = 10
"""As many squares as fit in 48 KiB, the shared memory that every GPU gives a block."""


def suits(stencil: np.ndarray, classes: int) -> bool:
    """Never a matter of the tile's size: the two kinds of kernel may round differently."""
    return stencil.shape == (1, 3, 3) and classes <= MOST_CLASSES


def sweep(
    costs: np.ndarray,
    valid: np.ndarray,
    rule: Rule,
    stencil: np.ndarray,
    sweeps: int,
    ends: tuple[bool, bool, bool],
    heard: np.ndarray,
    sent: np.ndarray,
) -> None:
    """`ends` are whether to open from the costs instead of `heard`, whether that opening is
    pooled, and whether to send memberships instead of messages."""
    classes, depth, height, width = costs.shape
    launch(
        _compile(int(rule.family), rule.takes_powers, classes, WIDTH, HEIGHT, ROWS),
        (-(-width // (WIDTH - 2 * sweeps)), -(-height // (HEIGHT - 2 * sweeps)), depth),
        (WIDTH, HEIGHT // ROWS),
        *(costs, valid, f32(rule.fuzziness), f32(rule.exponent)),
        tuple(map(tuple, stencil[0].T.astype(f32))),
        *(sweeps, *ends, heard, sent),
    )


@device_function
def _clamped(index: int, size: int) -> np.uint32:
    return np.uint32(max(min(np.int32(index), np.int32(size - 1)), np.int32(0)))


@device_function
def _add_column(
    totals: np.ndarray,
    weights: tuple[f32, f32, f32],
    square: np.ndarray,
    top: int,
    x: int,
    out: np.ndarray,
) -> None:
    rows, classes = totals.shape
    for k in range(classes):
        for row in range(rows):
            total = totals[row, k]
            for tap in range(3):
                total += weights[tap] * square[k, top + row + tap, x]
            out[row, k] = total


@cache
def _compile(
    family: int, takes_powers: bool, classes: int, width: int, height: int, rows: int
) -> Any:
    """With every count known, the loops unroll and a thread's arrays become registers."""
    framed, per_thread = (classes, height + 2, width + 2), (rows, classes)

    @kernel
    def run(
        costs: np.ndarray,
        valid: np.ndarray,
        fuzziness: f32,
        exponent: f32,
        weights: tuple[tuple[f32, f32, f32], ...],
        sweeps: int,
        opens: bool,
        pooled: bool,
        last: bool,
        heard: np.ndarray,
        sent: np.ndarray,
    ) -> None:
        # The frame is never written: whatever it holds reaches only the spoilt rings.
        square = cuda.shared.array(framed, f32)
        own, shares = cuda.local.array(per_thread, f32), cuda.local.array(per_thread, f32)
        live = cuda.local.array(rows, f32)
        top, left = cuda.threadIdx.y * rows, cuda.threadIdx.x
        z = cuda.blockIdx.z
        y = cuda.blockIdx.y * (height - 2 * sweeps) - sweeps + top
        x = cuda.blockIdx.x * (width - 2 * sweeps) - sweeps + left

        # Pixels beyond the tile read its edge, and count as nodata.
        near_x, all_rows = _clamped(x, valid.shape[2]), valid.shape[1]
        for row in range(rows):
            near_y = _clamped(y + row, all_rows)
            live[row] = valid[z, near_y, near_x] & (near_y == y + row) & (near_x == x)
            for k in range(classes):
                own[row, k] = costs[k, z, near_y, near_x]
                shares[row, k] = f32(0) if opens else heard[k, z, near_y, near_x]
        for row in range(rows):
            shift_to_zero(family, own[row])
        if opens:
            for row in range(rows):
                from_costs(family, takes_powers, exponent, own[row], shares[row])
            for row in range(rows):
                first_messages(family, takes_powers, fuzziness, pooled, own[row], shares[row])

        for done in range(sweeps):
            for row in range(rows):
                for k in range(classes):
                    square[k, top + row + 1, left + 1] = live[row] * shares[row, k]
            cuda.syncthreads()
            # As a loop this would be too long for the compiler to unroll.
            _add_column(own, weights[0], square, top, left, shares)
            _add_column(shares, weights[1], square, top, left + 1, shares)
            _add_column(shares, weights[2], square, top, left + 2, shares)
            cuda.syncthreads()
            for row in range(rows):
                for k in range(classes):
                    shares[row, k] = affinity(family, shares[row, k])
            for row in range(rows):
                normalise(shares[row], takes_powers, exponent)
            if last and done == sweeps - 1:
                break
            for row in range(rows):
                for k in range(classes):
                    share, cost = shares[row, k], own[row, k]
                    shares[row, k] = message(family, takes_powers, share, cost, fuzziness)

        if sweeps <= left < width - sweeps and x == near_x:
            for row in range(rows):
                if sweeps <= top + row < height - sweeps and y + row < all_rows:
                    for k in range(classes):
                        sent[k, z, np.uint32(y + row), near_x] = live[row] * shares[row, k]

    return run
