"""Loops in which a pixel needs no neighbours."""

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.kernels.cpu.compiling import RUN, aligned_zeros, as_planes, kernel
from fuzzyseg.kernels.formulas import TINY, f32, scaled, student_cost


def scale(
    values: np.ndarray,
    valid: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    limits: tuple[float, float],
    components: np.ndarray | None,
) -> np.ndarray:
    """Float32 `(values − offsets) · factors` within limits, times `components`; 0 at nodata."""
    # Float64 only where float32 would round the stored values.
    exact = np.result_type(values.dtype, f32)
    planes = len(values) if components is None else len(components)
    out = np.empty((planes, *valid.shape), f32)
    _scale(
        _read_only(as_planes(np.ascontiguousarray(values))),
        _read_only(valid.ravel()),
        offsets.astype(exact),
        factors.astype(exact),
        *map(f32, limits),
        np.empty((0, 0), f32) if components is None else components.astype(f32),
        as_planes(out),
        aligned_zeros(RUN),
    )
    return out


def distances(values: np.ndarray, centres: np.ndarray, *, squared: bool = True) -> np.ndarray:
    """Each pixel's Euclidean distance to each centre."""
    out = np.empty((len(centres), *values.shape[1:]), f32)
    _distances(as_planes(values), centres.astype(f32), squared, as_planes(out))
    return out


def student_costs(
    values: np.ndarray,
    centres: np.ndarray,
    whiteners: np.ndarray,
    floors: np.ndarray,
    freedom: float,
) -> np.ndarray:
    """Each pixel's −ln density in each class. `whiteners` are inverse Cholesky factors."""
    classes, bands = centres.shape
    out = np.empty((classes, *values.shape[1:]), f32)
    # Bands go four at a time, which saves three in four of the stores.
    wide = np.zeros((classes, bands, -(-bands // 4) * 4), f32)
    wide[..., :bands] = whiteners
    _student_costs(
        as_planes(values),
        centres.astype(f32),
        wide,
        floors.astype(f32),
        f32(freedom),
        as_planes(out),
        aligned_zeros(wide.shape[2] + 2, RUN + 16),
    )
    return out


def soften(memberships: np.ndarray) -> np.ndarray:
    """Renormalised square roots, in place: the same ranking at twice the temperature."""
    _soften(as_planes(memberships), aligned_zeros(RUN))
    return memberships


def decide(memberships: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Inside a box, the top class counted from 1 and its membership. Both are 0 at nodata."""
    labels, confidence = np.empty(box.shape, np.uint8), np.empty(box.shape, f32)
    _decide(memberships, *box.start, labels, confidence)
    return labels, confidence


def _read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile once for writable arrays and again for the others."""
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _scale(
    values: np.ndarray,
    valid: np.ndarray,
    offsets: np.ndarray,
    factors: np.ndarray,
    low: f32,
    high: f32,
    components: np.ndarray,
    out: np.ndarray,
    spare: np.ndarray,
) -> None:
    for at in range(0, len(valid), RUN):
        live = valid[at : at + RUN]
        for band in range(len(values)):
            source, offset, factor = values[band, at:], offsets[band], factors[band]
            target = spare if len(components) else out[band, at:]
            for x in range(len(live)):
                target[x] = scaled(source[x] if live[x] else offset, offset, factor, low, high)
            for plane in range(len(components)):
                weight, total = components[plane, band], out[plane, at:]
                for x in range(len(live)):
                    total[x] = (total[x] if band else f32(0)) + weight * spare[x]


@kernel
def _distances(values: np.ndarray, centres: np.ndarray, squared: bool, out: np.ndarray) -> None:
    for at in range(0, values.shape[1], RUN):
        for k in range(len(centres)):
            total = out[k, at : at + RUN]
            for band in range(len(values)):
                source, centre = values[band, at:], centres[k, band]
                for x in range(len(total)):
                    gap = source[x] - centre
                    total[x] = (total[x] if band else f32(0)) + gap * gap
            if not squared:
                for x in range(len(total)):
                    total[x] = np.sqrt(total[x])


@kernel
def _student_costs(
    values: np.ndarray,
    centres: np.ndarray,
    whiteners: np.ndarray,
    floors: np.ndarray,
    freedom: f32,
    out: np.ndarray,
    work: np.ndarray,
) -> None:
    bands = len(values)
    tail = f32(0.5) * (freedom + f32(bands))
    white, mahalanobis = work[-1], work[-2]
    for at in range(0, values.shape[1], RUN):
        for k in range(len(centres)):
            cost = out[k, at : at + RUN]
            for band in range(bands):
                source, centre, gap = values[band, at:], centres[k, band], work[band]
                for x in range(len(cost)):
                    gap[x] = source[x] - centre
            for band in range(bands):
                for first in range(0, band + 1, 4):
                    w = whiteners[k, band, first:]
                    w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
                    a, b, c, d = work[first], work[first + 1], work[first + 2], work[first + 3]
                    for x in range(len(cost)):
                        so_far = white[x] if first else f32(0)
                        white[x] = so_far + w0 * a[x] + w1 * b[x] + w2 * c[x] + w3 * d[x]
                for x in range(len(cost)):
                    mahalanobis[x] = (mahalanobis[x] if band else f32(0)) + white[x] * white[x]
            floor = floors[k]
            for x in range(len(cost)):
                cost[x] = student_cost(mahalanobis[x], floor, tail, freedom)


@kernel
def _soften(memberships: np.ndarray, total: np.ndarray) -> None:
    for at in range(0, memberships.shape[1], RUN):
        for k in range(len(memberships)):
            row = memberships[k, at : at + RUN]
            for x in range(len(row)):
                row[x] = np.sqrt(row[x])
                total[x] = (total[x] if k else TINY) + row[x]
        for k in range(len(memberships)):
            row = memberships[k, at : at + RUN]
            for x in range(len(row)):
                row[x] /= total[x]


@kernel
def _decide(
    memberships: np.ndarray, z0: int, y0: int, x0: int, labels: np.ndarray, confidence: np.ndarray
) -> None:
    depth, height, width = labels.shape
    for z in range(depth):
        for y in range(height):
            label, top = labels[z, y], confidence[z, y]
            for x in range(width):
                label[x], top[x] = 0, 0
            for k in range(len(memberships)):
                row, number = memberships[k, z0 + z, y0 + y, x0:], np.uint8(k + 1)
                for x in range(width):
                    label[x] = max(label[x], number if row[x] > top[x] else np.uint8(0))
                    top[x] = max(top[x], row[x])
