"""Removes steps in brightness between overlapping files of uncalibrated imagery.

Each overlap gives a step. One fit over all of them gives each file a gain and an offset per band.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.chunked import previewing
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.locations import file_name
from fuzzyseg.io.mosaic.gains import WithGains
from fuzzyseg.io.mosaic.placement import may_overlap, on_one_grid
from fuzzyseg.io.mosaic.views import files_of
from fuzzyseg.io.optical import NOT_LIGHT
from fuzzyseg.io.plain.overlaps import BrightnessStep, measure_step
from fuzzyseg.mosaic import Mosaic

Pair = tuple[int, int]

NEIGHBOURS = 4
"""How many of a file's overlaps are measured, the largest first, beside those that join all."""
LEAST_OVERLAP = 192
"""In pixels."""
THREADS = 4
MOST_REFLECTANCE = 2.0
MEASURED = re.compile(
    rf"(?<![a-z])(?:{NOT_LIGHT}|refl(?:ectance)?|radiance|sr|toa|boa|l2a|l2sp)(?![a-z])",
    re.IGNORECASE,
)
"""Words in the name of a file or band that tell of measurements rather than a picture."""
UNCALIBRATED_UNITS = (None, "", "dn", "none", "unknown")


def balance(parts: Sequence[Mosaic]) -> tuple[list[Mosaic], list[str]]:
    """The tiles of a mosaic without steps between them, and notes.

    The largest group of tiles that agree keeps its values, and the others are brought to it.
    """
    balanced = list(parts)
    if not may_overlap([part.grid for part in parts]):
        return balanced, []
    order = sorted(range(len(parts)), key=lambda at: parts[at].name)
    bands = sorted(set.intersection(*map(_picture_bands, parts)))
    if not bands:
        return balanced, []
    placed, places, _, _ = on_one_grid([parts[at] for at in order], None, None)
    steps = _measure(placed, places, bands)
    if all(step.is_negligible for step in steps.values()):
        return balanced, []
    is_float = any(part.dtype.kind == "f" for part in parts)
    levels = [step.first_mean for step in steps.values() if not step.is_negligible]
    if is_float and not (np.min(levels) > 0 and np.max(levels) > MOST_REFLECTANCE):
        # Reflectances, indices or decibels.
        return balanced, []

    shape = len(parts), len(parts[0].band_names)
    gains, offsets = np.ones(shape), np.zeros(shape)
    gains[:, bands], offsets[:, bands] = fit_corrections(steps, places)
    changed = np.flatnonzero((gains != 1).any(axis=1) | offsets.any(axis=1))
    for at in changed:
        balanced[order[at]] = WithGains(parts[order[at]], gains[at], offsets[at])
    if not changed.size:
        return balanced, []
    used = gains[changed][:, bands]
    note = (
        f"{len(changed)} of {len(parts)} files differed in brightness from their neighbours, "
        f"and were matched to them with gains from {used.min():.2f} to {used.max():.2f}. "
        "Set input.balance=never to keep their values."
    )
    return balanced, [note]


def _picture_bands(part: Mosaic) -> set[int]:
    """The bands that nothing shows to be calibrated.

    With fewer than three, only bytes are surely a picture: heights come in all the wider types.
    """
    files = [file for file in files_of(part) if isinstance(file, StoredMosaic)]
    is_picture = len(part.band_names) >= 3 or part.dtype == np.uint8
    if part.quantity or part.grid.is_volume or not is_picture:
        return set()
    if any(MEASURED.search(file_name(file.name).name) for file in files):
        return set()
    stored = [band for file in files for band in file.bands]
    return {
        at
        for at, (name, band) in enumerate(zip(part.band_names, stored, strict=False))
        if not (band.is_scaled or band.palette is not None or MEASURED.search(name))
        and (band.unit and band.unit.lower()) in UNCALIBRATED_UNITS
    }


def _measure(
    placed: Sequence[Mosaic], places: Sequence[Box], bands: list[int]
) -> dict[Pair, BrightnessStep]:
    """The steps that could be measured. Few are read if those that join all the files agree."""

    def measure(pair: Pair) -> BrightnessStep | None:
        first, second = pair
        with previewing():
            return measure_step(placed[first], places[first], placed[second], places[second], bands)

    joining, others = _overlapping(places)
    with ThreadPoolExecutor(THREADS) as pool:
        steps = dict(zip(joining, pool.map(measure, joining), strict=True))
        if not all(step and step.is_negligible for step in steps.values()):
            steps |= zip(others, pool.map(measure, others), strict=True)
    return {pair: step for pair, step in steps.items() if step}


def _overlapping(places: Sequence[Box]) -> tuple[list[Pair], list[Pair]]:
    """The largest overlaps that join all the files (a spanning tree), and each one's next largest.

    The upper left of a pair is its first, so that nothing depends on the files' names.
    """
    starts = np.array([place.start for place in places])
    stops = np.array([place.stop for place in places])
    areas, largest = {}, set()
    for at in range(len(places)):
        sides = np.minimum(stops, stops[at]) - np.maximum(starts, starts[at])
        shared = sides.clip(0).prod(axis=1)
        shared[at] = 0
        near = np.flatnonzero(shared >= LEAST_OVERLAP)
        for rank, other in enumerate(near[np.argsort(-shared[near], kind="stable")].tolist()):
            first, second = sorted((at, other), key=lambda file: (places[file].start, file))
            areas[first, second] = shared[other]
            if rank < NEIGHBOURS:
                largest.add((first, second))
    joining, group = [], np.arange(len(places))
    for first, second in sorted(areas, key=lambda pair: (-areas[pair], places[pair[0]].start)):
        if group[first] != group[second]:
            group[group == group[second]] = group[first]
            joining.append((first, second))
    return sorted(joining), sorted(largest.difference(joining))


def fit_corrections(
    steps: dict[Pair, BrightnessStep], places: Sequence[Box]
) -> tuple[np.ndarray, np.ndarray]:
    """(file, band) gains and offsets that best remove the steps.

    Files that agree form a group with one correction, so that they go on agreeing exactly.
    """
    group = _components(len(places), [pair for pair, step in steps.items() if step.is_negligible])
    steps = {pair: step for pair, step in steps.items() if group[pair[0]] != group[pair[1]]}
    if not steps:
        return np.ones((len(places), 1)), np.zeros((len(places), 1))
    pairs = group[np.array(list(steps))]
    gains, first_means, second_means, cells = (
        np.array([getattr(step, field) for step in steps.values()], float)
        for field in ("gain", "first_mean", "second_mean", "cells")
    )
    # Of all the groups that overlaps link, the largest is the reference, or else the upper left.
    area = np.bincount(group, [place.size for place in places])
    linked = _components(len(area), pairs.tolist())
    leaders: dict[int, int] = {}
    for file in sorted(range(len(places)), key=lambda at: (-area[group[at]], places[at].start)):
        leaders.setdefault(linked[group[file]], group[file])
    reference = np.array([leaders[component] for component in linked])

    # Where loops of overlaps contradict each other, the odd one out loses its weight.
    weights = trust = np.minimum(cells / 100, 1)
    for tolerance in np.geomspace(0.3, 0.02, 8):
        logs = _solve(pairs, np.log(gains), weights, reference)
        misfit = logs[pairs[:, 0]] - logs[pairs[:, 1]] - np.log(gains)
        weights = trust / (1 + (misfit**2).mean(axis=1) / tolerance**2) ** 2
    scales = np.exp(logs)
    jumps = scales[pairs[:, 1]] * second_means - scales[pairs[:, 0]] * first_means
    return scales[group], _solve(pairs, jumps, weights, reference)[group]


def _solve(
    pairs: np.ndarray, differences: np.ndarray, weights: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Least squares for each group's value, given first minus second. References have 0."""
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import splu

    rows = np.repeat(np.arange(len(pairs)), 2)
    signs = np.tile([1.0, -1.0], len(pairs))
    free = np.flatnonzero(reference != np.arange(len(reference)))
    design = csc_array((signs, (rows, pairs.ravel())), (len(pairs), len(reference)))[:, free]
    weighted = design.T @ diags_array(weights)
    values = np.zeros((len(reference), differences.shape[1]))
    values[free] = splu((weighted @ design).tocsc()).solve(weighted @ differences)
    return values


def _components(count: int, pairs: Sequence[Sequence[int]]) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ends = tuple(np.array(pairs, int).reshape(-1, 2).T)
    return connected_components(coo_array((np.ones(len(pairs)), ends), (count, count)), False)[1]
