"""Kernels in which a pixel needs no neighbours."""

import math

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.kernels.coefficients import Pricing, Scale
from fuzzyseg.kernels.cpu.compiling import as_planes
from fuzzyseg.kernels.cuda.compiling import kernel, launch_over, my_share, unravel
from fuzzyseg.kernels.cuda.runtime import cupy, to_device
from fuzzyseg.kernels.formulas import TINY, f32, scaled, student_cost


def scale(values: np.ndarray, valid: np.ndarray, how: Scale) -> np.ndarray:
    out, projects = cupy.empty((how.planes, *valid.shape), f32), len(how.components) > 0
    launch_over(
        _scale,
        valid.size,
        as_planes(values),
        valid.ravel(),
        to_device(np.array([how.offsets, how.factors])),
        how.low,
        how.high,
        projects,
        to_device(how.components) if projects else as_planes(out),
        as_planes(out),
    )
    return out


def costs(values: np.ndarray, pricing: Pricing) -> np.ndarray:
    out = cupy.empty((len(pricing.centres), *values.shape[1:]), f32)
    planes, centres = as_planes(values), to_device(pricing.centres)
    if len(pricing.whiteners):
        shapes = to_device(pricing.whiteners), to_device(pricing.floors), pricing.freedom
        launch_over(_student_costs, planes.shape[1], planes, centres, *shapes, as_planes(out))
    else:
        launch_over(_distances, planes.shape[1], planes, centres, pricing.squared, as_planes(out))
    return out


def soften(memberships: np.ndarray) -> np.ndarray:
    planes = as_planes(memberships)
    launch_over(_soften, planes.shape[1], planes)
    return memberships


def decide(memberships: np.ndarray, box: Box) -> tuple[np.ndarray, np.ndarray]:
    labels, confidence = cupy.empty(box.shape, np.uint8), cupy.empty(box.shape, f32)
    launch_over(_decide, box.size, memberships, *box.start, labels, confidence)
    return labels, confidence


@kernel
def _scale(
    values: np.ndarray,
    valid: np.ndarray,
    offsets_and_factors: np.ndarray,
    low: f32,
    high: f32,
    projects: bool,
    components: np.ndarray,
    out: np.ndarray,
) -> None:
    for at in my_share(len(valid)):
        for band in range(len(values)):
            offset, factor = offsets_and_factors[0, band], offsets_and_factors[1, band]
            value = scaled(values[band, at] if valid[at] else offset, offset, factor, low, high)
            if not projects:
                out[band, at] = value
                continue
            for plane in range(len(out)):
                so_far = out[plane, at] if band else f32(0)
                out[plane, at] = so_far + components[plane, band] * value


@kernel
def _distances(values: np.ndarray, centres: np.ndarray, squared: bool, out: np.ndarray) -> None:
    for at in my_share(values.shape[1]):
        for k in range(len(centres)):
            total = f32(0)
            for band in range(len(values)):
                gap = values[band, at] - centres[k, band]
                total += gap * gap
            out[k, at] = total if squared else math.sqrt(total)


@kernel
def _student_costs(
    values: np.ndarray,
    centres: np.ndarray,
    whiteners: np.ndarray,
    floors: np.ndarray,
    freedom: f32,
    out: np.ndarray,
) -> None:
    tail = f32(0.5) * (freedom + f32(len(values)))
    for at in my_share(values.shape[1]):
        for k in range(len(centres)):
            mahalanobis = f32(0)
            for band in range(len(values)):
                white = f32(0)
                for other in range(band + 1):
                    white += whiteners[k, band, other] * (values[other, at] - centres[k, other])
                mahalanobis += white * white
            out[k, at] = student_cost(mahalanobis, floors[k], tail, freedom)


@kernel
def _soften(memberships: np.ndarray) -> None:
    for at in my_share(memberships.shape[1]):
        total = TINY
        for k in range(len(memberships)):
            total += math.sqrt(memberships[k, at])
        for k in range(len(memberships)):
            memberships[k, at] = math.sqrt(memberships[k, at]) / total


@kernel
def _decide(
    memberships: np.ndarray, z0: int, y0: int, x0: int, labels: np.ndarray, confidence: np.ndarray
) -> None:
    for at in my_share(labels.size):
        z, y, x = unravel(at, labels.shape)
        label, top = 0, f32(0)
        for k in range(len(memberships)):
            membership = memberships[k, z0 + z, y0 + y, x0 + x]
            if membership > top:
                label, top = k + 1, membership
        labels[z, y, x], confidence[z, y, x] = label, top
