"""Measures the step in brightness between two files from the ground that both show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.jit import compiled
from fuzzyseg.mosaic import Block, Mosaic

WINDOW = 128
"""The side of the squares of an overlap that are read."""
WINDOWS, MOST_WINDOWS = 8, 64
"""How many with data are enough, and how many are tried, as collars may fill most of an overlap."""
CELL = 8
"""Means of cells this wide are compared, which noise and a shift of a pixel or two hardly move."""
LEAST_CELLS = 12
STARTS = 12
UNCHANGED = 0.6
"""The share of the cells that is fitted. The others may hold clouds, cars or a harvest."""
LEAST_STEP = 0.015
"""Files agree if they differ by less than this share of their brightness."""
MOST_TINT = 1.8
"""Light and white balance do not set two bands' gains further apart than this ratio."""
MOST_HAZE = 2.0
"""Beside an offset, a gain further from 1 than this ratio is a cloud's."""


@dataclass(frozen=True)
class BrightnessStep:
    """Per band, `second - second_mean = gain * (first - first_mean)` on unchanged ground."""

    gain: np.ndarray
    first_mean: np.ndarray
    second_mean: np.ndarray
    cells: int
    is_negligible: bool


def measure_step(
    first: Mosaic, first_place: Box, second: Mosaic, second_place: Box, bands: list[int]
) -> BrightnessStep | None:
    """For mosaics at places that overlap. None if they share too little data, or unlike ground."""
    overlap = first_place.overlap(second_place) or first_place
    found = []
    for window in _windows(overlap):
        ours = first.read(window.within(first_place))
        theirs = second.read(window.within(second_place))
        usable = _is_exposed(ours) & _is_exposed(theirs)
        if not usable.any():
            continue
        if _are_copies(ours, theirs, usable):
            ones = np.ones(len(bands))
            return BrightnessStep(ones, ones, ones, int(usable.sum()), is_negligible=True)
        found.append((np.stack([ours.values[bands], theirs.values[bands]]), usable))
        if len(found) == WINDOWS:
            break
    # Wider cells come second: they bear a larger shift, but fewer of them are free of change.
    is_small = sum(usable.sum() for _, usable in found) < 64 * CELL**2
    for side in (CELL // 2, CELL) if is_small else (CELL, 2 * CELL, 3 * CELL):
        cells = [_cell_means(values, usable, side) for values, usable in found]
        if sum(means.shape[-1] for means in cells) < LEAST_CELLS:
            break
        if step := fit_step(*np.concatenate(cells, axis=-1)):
            return step
    return None


def fit_step(first: np.ndarray, second: np.ndarray) -> BrightnessStep | None:
    """From (band, cell) means, by least trimmed squares. A gain is preferred to gain and offset."""
    level = np.abs(first).mean(axis=1) + np.abs(second).mean(axis=1)
    if not level.all():
        return None
    fit = partial(_trimmed_fit, first, second, level, _starting_errors(first, second, level))
    kept, gain, scatter = fit(has_offset=False)
    hazy_kept, hazy_gain, hazy_scatter = fit(has_offset=True)
    if hazy_scatter < 0.7 * scatter and (np.abs(np.log(hazy_gain)) < np.log(MOST_HAZE)).all():
        # Even ground tells nothing of contrast, so it cannot tell a gain from an offset.
        contrast = _size(_centred(second[:, hazy_kept]), second[:, hazy_kept])
        if hazy_scatter < 0.3 * contrast:
            kept, gain, scatter = hazy_kept, hazy_gain, hazy_scatter

    first, second = first[:, kept], second[:, kept]
    is_same_ground = scatter < max(0.8 * _size(_centred(second), second), 0.02)
    if not (is_same_ground and gain.min() > 0 and gain.max() < MOST_TINT * gain.min()):
        return None
    first_mean, second_mean = first.mean(axis=1), second.mean(axis=1)
    jump = gain[:, None] * _centred(first) + second_mean[:, None] - first
    is_negligible = _size(jump, second) < max(LEAST_STEP, scatter / 2)
    return BrightnessStep(gain, first_mean, second_mean, len(kept), bool(is_negligible))


def _starting_errors(first: np.ndarray, second: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Under the gains of the best single cell, as a cloud would spoil those of all the cells."""
    seeds = np.arange(STARTS) * (first.shape[1] - 1) // (STARTS - 1)
    ratios = np.ones((len(first), STARTS))
    np.divide(second[:, seeds], first[:, seeds], out=ratios, where=first[:, seeds] != 0)
    errors = (((second - ratios.T[..., None] * first) / level[:, None]) ** 2).sum(axis=1)
    return errors[np.argmin(np.median(errors, axis=1))]


def _trimmed_fit(
    first: np.ndarray, second: np.ndarray, level: np.ndarray, start: np.ndarray, has_offset: bool
) -> tuple[np.ndarray, np.ndarray, float]:
    """The cells that fit, the gains, and the misfit as a share of the brightness."""
    count = max(round(UNCHANGED * first.shape[1]), LEAST_CELLS * 2 // 3)
    errors, gain, misfit = start.copy(), np.empty(len(first)), np.empty(first.shape)
    # The last rounds take back the cells that nearly fit, as trimming alone favours its start.
    for slack in (1, 1, 1, 1, 3, 3):
        kept = (errors <= slack**2 * np.partition(errors, count - 1)[count - 1]).nonzero()[0]
        _refit(first, second, level, kept, has_offset, gain, misfit, errors)
    return kept, gain, _size(misfit[:, kept], second[:, kept])


@compiled
def _refit(
    first: np.ndarray,
    second: np.ndarray,
    level: np.ndarray,
    kept: np.ndarray,
    has_offset: bool,
    gain: np.ndarray,
    misfit: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Write the `gain` of the kept cells, and every cell's `misfit` and `errors` under it."""
    for cell in range(len(errors)):
        errors[cell] = 0
    for band in range(len(first)):
        x, y = first[band], second[band]
        x_sum = y_sum = x_spread = y_spread = 0.0
        for cell in kept:
            x_sum, y_sum = x_sum + x[cell], y_sum + y[cell]
        x_mean, y_mean = x_sum / len(kept), y_sum / len(kept)
        for cell in kept:
            x_spread += (x[cell] - x_mean) ** 2
            y_spread += (y[cell] - y_mean) ** 2
        # Unlike regression, a ratio of spreads is not pulled down by noise or a shift.
        ratio = np.sqrt(y_spread / x_spread) if has_offset else y_mean / x_mean
        gain[band] = ratio if np.isfinite(ratio) and ratio != 0 else 1.0
        for cell in range(len(errors)):
            misfit[band, cell] = y[cell] - y_mean - gain[band] * (x[cell] - x_mean)
            errors[cell] += (misfit[band, cell] / level[band]) ** 2


def _centred(cells: np.ndarray) -> np.ndarray:
    return cells - cells.mean(axis=1, keepdims=True)


def _size(differences: np.ndarray, cells: np.ndarray) -> float:
    """Their root mean square, with each band's as a share of its brightness in the cells."""
    level = np.maximum(np.abs(cells).mean(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return float(np.sqrt(np.mean((differences / level) ** 2)))


def _windows(overlap: Box) -> Iterator[Box]:
    """Spread over the overlap, in an order that depends on its shape alone."""
    tiles = Tiles.cubes(overlap.shape, WINDOW)
    corner = Box(*(slice(-start, 0) for start in overlap.start))
    for index in np.random.default_rng(0).permutation(len(tiles))[:MOST_WINDOWS].tolist():
        yield tiles[index].within(corner)


def _is_exposed(block: Block) -> np.ndarray:
    """Valid, and neither black nor saturated: those are collars, or say nothing of the gain."""
    values = block.values
    usable = block.valid & values.any(axis=0)
    if values.dtype.kind in "iu":
        usable &= values.max(axis=0) < np.iinfo(values.dtype).max
    return usable


def _are_copies(first: Block, second: Block, usable: np.ndarray) -> bool:
    """Whether both were cut from one image, which one window that is not blank proves."""
    if not ((first.values == second.values).all(axis=0) | ~usable).all():
        return False
    shown = first.values[0][usable]
    return bool(shown.size >= CELL**2 and shown.min() < shown.max())


def _cell_means(values: np.ndarray, usable: np.ndarray, side: int) -> np.ndarray:
    """(file, band, cell) means of the usable pixels, in the cells where those are the most."""
    planes = values.reshape(-1, *usable.shape[1:]).astype(np.float32)
    means = np.empty((len(planes), math.prod(-(-size // side) for size in usable.shape)))
    count = _write_cell_means(planes, usable[0], side, means)
    return means[:, :count].reshape(*values.shape[:2], count)


@compiled
def _write_cell_means(planes: np.ndarray, usable: np.ndarray, side: int, means: np.ndarray) -> int:
    cell, (height, width) = 0, usable.shape
    for top in range(0, height, side):
        for left in range(0, width, side):
            rows, columns = (
                range(top, min(top + side, height)),
                range(left, min(left + side, width)),
            )
            for plane in range(len(planes)):
                total, count = 0.0, 0
                for y in rows:
                    for x in columns:
                        total += planes[plane, y, x] if usable[y, x] else 0.0
                        count += usable[y, x]
                means[plane, cell] = total / count
            cell += 2 * count > len(rows) * len(columns)
    return cell
