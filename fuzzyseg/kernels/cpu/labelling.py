"""From stored values to labels a line at a time, so that no step's planes leave the cache."""

from collections.abc import Callable
from functools import cache

import numpy as np

from fuzzyseg.core.box import Box
from fuzzyseg.core.strides import flattened
from fuzzyseg.kernels.coefficients import Pricing, Scale
from fuzzyseg.kernels.cpu.compiling import aligned_zeros, kernel, read_only
from fuzzyseg.kernels.cpu.lanes import LANES, load, write
from fuzzyseg.kernels.cpu.pixelwise import price, scale_run, take_roots, top_class
from fuzzyseg.kernels.cpu.wavefront import Strip, advance, cut_into_strips
from fuzzyseg.kernels.formulas import f32
from fuzzyseg.kernels.schedule import Schedule

NO_GATE = np.empty((0, 0, 0), f32)


def label_by_lines(
    values: np.ndarray,
    valid: np.ndarray,
    how: Scale,
    pricing: Pricing,
    schedule: Schedule,
    softens: bool,
    box: Box,
    lines: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, confidence and memberships inside a box.

    They are those of `scale`, `costs`, `sweep`, perhaps `soften`, and `decide` in turn.
    Memberships are written only where the (z, y) booleans `lines` ask for them.
    """
    classes, rule = len(pricing.centres), schedule.rule
    found = np.empty(box.shape, np.uint8), np.empty(box.shape, f32)
    memberships = np.empty((classes, *box.shape), f32)
    pixels = *flattened(values), read_only(np.ascontiguousarray(valid))
    for strip in cut_into_strips((classes, *valid.shape), schedule, box.x):
        width = strip.shares.shape[1]
        buffers = (
            aligned_zeros(how.planes, width),
            aligned_zeros(width),
            aligned_zeros(how.planes, LANES),
        )
        _compile(int(rule.family), rule.takes_powers)(
            pixels,
            how,
            pricing,
            NO_GATE,
            softens,
            strip,
            buffers,
            box.start,
            (*found, memberships, lines),
        )
    return *found, memberships


@cache
def _compile(family: int, takes_powers: bool) -> Callable[..., None]:
    @kernel
    def run(
        pixels: tuple,
        how: Scale,
        pricing: Pricing,
        gate: np.ndarray,
        softens: bool,
        strip: Strip,
        buffers: tuple,
        corner: tuple,
        out: tuple,
    ) -> None:
        (stored, steps, valid), (line, spare, gaps) = pixels, buffers
        (z0, y0, x0), (labels, confidence, memberships, lines) = corner, out
        first, span, shares = strip.first, strip.span, strip.shares
        pitch, trail = strip.patches.pitch, strip.patches.trail
        for front in range(len(valid) * pitch + trail):
            z, y = divmod(front, pitch)
            if z < len(valid) and y < valid.shape[1]:
                source = stored[z * steps[1] + y * steps[2] + first :]
                scale_run(source, steps[0], valid[z, y, first : first + span], how, line, 0, spare)
                price(line, span, pricing, strip.held[front % len(strip.held)], gaps)
            advance(family, takes_powers, front, valid, gate, False, strip)
            z, y = divmod(front - trail, pitch)
            z, y = z - z0, y - y0
            if 0 <= z < len(labels) and 0 <= y < labels.shape[1]:
                if softens:
                    take_roots(shares, span)
                for x in range(strip.kept[0], strip.kept[1], LANES):
                    label, top = top_class(shares, (x - first,))
                    write(labels, (z, y, x - x0), label)
                    write(confidence, (z, y, x - x0), top)
                for k in range(len(shares) if lines[z, y] else 0):
                    for x in range(strip.kept[0], strip.kept[1], LANES):
                        write(memberships, (k, z, y, x - x0), load(shares, (k, x - first)))

    return run
