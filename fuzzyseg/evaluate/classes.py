"""What can be said of a map without truth: its classes' sizes and spectra, and how broken it is."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fuzzyseg.evaluate.rounding import ratio, rounded
from fuzzyseg.evaluate.spectra import Spectra
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.area import pixel_hectares, pixel_square_mm, voxel_millilitres
from fuzzyseg.geometry.box import Box, Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import in_whole_cells
from fuzzyseg.jit import compiled
from fuzzyseg.legend import Legend
from fuzzyseg.store.layers import ClassMap, Layer

# Neighbours are compared inside cells anchored to the mosaic. That ignores a few pairs, the same
# for every tiling, and spares a halo, which would read nine chunks for each tile.
FLAT_CELL, VOLUME_CELL = (1, 256, 256), (32, 32, 32)


class Census(NamedTuple):
    pixels: np.ndarray
    sizes: np.ndarray
    """In `size_unit`."""
    neighbours: np.ndarray
    """Pairs of classified neighbours, those of them that differ, and isolated pixels."""
    moved: np.ndarray
    """Per class, the pixels that left it or joined it since an earlier map."""


def measure_classes(
    class_map: ClassMap,
    grid: Grid,
    legend: Legend,
    executor: Executor,
    spectra: Spectra | None = None,
) -> dict[str, Any]:
    """The part of `metrics.json` that needs no truth."""
    raw = spectra.labels if spectra and spectra.may_ignore_clean_up(class_map) else None
    census, unit = take_census(class_map, grid, executor, raw), size_unit(grid)
    total = int(census.pixels.sum())
    classes: list[dict[str, Any]] = [
        {"class": legend.numbers[index], "name": name, "colour": colour}
        | {"pixels": int(census.pixels[index]), "share": ratio(census.pixels[index], total) or 0.0}
        | ({} if unit == "pixels" else {unit: rounded(census.sizes[index])})
        for index, (name, colour) in enumerate(zip(legend.names, legend.colours, strict=True))
    ]
    if spectra:
        described = spectra.describe(class_map, census.moved, executor)
        for entry, figures in zip(classes, described, strict=True):
            entry |= figures
    pairs, boundaries, isolated = census.neighbours
    return {unit: rounded(census.sizes.sum())} | {
        "pixels": total,
        "classes": classes,
        "fragmentation": {
            "boundary_share": ratio(boundaries, pairs),
            "isolated_share": ratio(isolated, total),
        },
    }


def size_unit(grid: Grid) -> str:
    if pixel_hectares(grid, Box.whole((1, 1, 1))) is not None:
        return "hectares"
    if pixel_square_mm(grid):
        return "square_mm"
    return "millilitres" if voxel_millilitres(grid) else "pixels"


def take_census(
    class_map: ClassMap, grid: Grid, executor: Executor, earlier: Layer | None = None
) -> Census:
    cell = VOLUME_CELL if grid.is_volume else FLAT_CELL
    windows = in_whole_cells(class_map.tiles, cell).filled
    count = partial(_count, class_map, earlier, grid, cell)
    counts = executor.light.map(count, windows, "Measuring")
    return reduce(lambda total, more: Census(*map(np.add, total, more)), counts)


def _count(
    class_map: ClassMap, earlier: Layer | None, grid: Grid, cell: Triple, box: Box
) -> Census:
    labels, classes = np.require(class_map.labels[box], np.uint8, ["C", "W"]), class_map.classes
    before = labels if earlier is None else np.require(earlier[box], np.uint8, ["C", "W"])
    pixels, neighbours, moved = (np.zeros(size, np.int64) for size in (classes, 3, classes + 1))
    # A loop that allocated it would make Numba import its array code, which takes 15 ms.
    marks = np.zeros((4, labels.shape[2]), bool)
    _tally(labels, before, cell, marks, pixels, neighbours, moved)
    hectares = pixel_hectares(grid, box)
    sizes: np.ndarray
    if hectares is None:
        sizes = pixels * (voxel_millilitres(grid) or pixel_square_mm(grid) or 1.0)
    elif hectares.size == 1:
        sizes = pixels * hectares.item()
    else:
        weights = np.broadcast_to(hectares, box.shape).ravel()
        sizes = np.bincount(labels.ravel(), weights, minlength=classes + 1)[1:]
    return Census(pixels, sizes, neighbours, moved[1:])


@compiled
def _tally(
    labels: np.ndarray,
    before: np.ndarray,
    cell: Triple,
    marks: np.ndarray,
    pixels: np.ndarray,
    neighbours: np.ndarray,
    moved: np.ndarray,
) -> None:
    """Fill the last three, a row at a time. Sums are kept to 32 bits, which vectorise better."""
    depth, height, width = labels.shape
    never, always, has_next, alone = marks[0], marks[1], marks[2], marks[3]
    for x in range(width):
        always[x], has_next[x] = True, (x + 1) % cell[2] != 0 and x + 1 < width
    for line in range(depth * height):
        z, y = divmod(line, height)
        row, earlier = labels[z, y], before[z, y]
        # Comparing bytes is so much faster than a histogram that a pass per class still wins.
        for index in range(len(pixels)):
            label, count = np.uint8(index + 1), np.uint32(0)
            for x in range(width):
                count = np.uint32(count + (row[x] == label))
            pixels[index] += count
        changes = np.uint32(0)
        for x in range(width):
            changes = np.uint32(changes + (row[x] != earlier[x]))
        for x in range(width if changes else 0):
            if row[x] != earlier[x]:
                moved[row[x]] += 1
                moved[earlier[x]] += 1

        for x in range(width):
            alone[x] = (row[x] != 0) & has_next[x]
        for x in range(0, width, cell[2]):
            alone[x] = False
        _compare(row[:-1], row[1:], has_next, alone, neighbours)
        _compare(row[1:], row[:-1], never, alone[1:], neighbours)
        is_inside = True
        for axis in range(0 if cell[0] > 1 else 1, 2):
            at, size, side = (y, height, cell[1]) if axis else (z, depth, cell[0])
            has_before, has_after = at % side != 0, (at + 1) % side != 0 and at + 1 < size
            is_inside &= has_before and has_after
            if has_after:
                _compare(row, labels[z + 1 - axis, y + axis], always, alone, neighbours)
            if is_inside:
                _compare(row, labels[z - 1 + axis, y - axis], never, alone, neighbours)
        isolated = np.uint32(0)
        for x in range(width if is_inside else 0):
            isolated = np.uint32(isolated + alone[x])
        neighbours[2] += isolated


@compiled
def _compare(
    row: np.ndarray, beside: np.ndarray, counted: np.ndarray, alone: np.ndarray, sums: np.ndarray
) -> None:
    """Add the `counted` pairs and boundaries to `sums`, and clear `alone` where the two agree."""
    pairs = boundaries = np.uint32(0)
    for x in range(len(row)):
        is_pair, differs = counted[x] & (row[x] != 0) & (beside[x] != 0), row[x] != beside[x]
        pairs = np.uint32(pairs + is_pair)
        boundaries = np.uint32(boundaries + (is_pair & differs))
        alone[x] &= differs
    sums[0] += pairs
    sums[1] += boundaries
