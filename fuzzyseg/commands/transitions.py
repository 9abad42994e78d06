"""What changed into what: both dates' class maps, and the areas that passed between classes.

A pixel takes the later date's class only where the change map says that it changed. Two maps that
are each right nine times in ten would otherwise show change over a fifth of the scene.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyseg.chain.context import Context
from fuzzyseg.chain.mapping import plan_for
from fuzzyseg.commands.change import UNCHANGED_COLOUR
from fuzzyseg.evaluate.rounding import rounded
from fuzzyseg.export import export_map, file_names
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.labelling.labeller import Labeller
from fuzzyseg.legend import Legend, default_colour
from fuzzyseg.model import FittedModel
from fuzzyseg.params.output import OutputParams
from fuzzyseg.report.transitions import PairMap, Transitions
from fuzzyseg.spreadsheet import csv_cell, write_lines
from fuzzyseg.store.layers import ClassMap, Layer, Recoded
from fuzzyseg.zones.counting import ZoneCounts, count_by_zone
from fuzzyseg.zones.edges import Zones
from fuzzyseg.zones.reading import whole_scene
from fuzzyseg.zones.tables import MOST_LISTED, figure_cells

TABLE = "transitions.csv"
CLASS_MODEL = "class_model.json"
MAPS = ("classes_before", "classes_after", "transitions")
CHANGED = 2
STRONG_COLOURS = ("#d7191c", "#0b4fd1", "#00802b", "#ffd400", "#8b1fb8", "#00c8e0", "#5a3214")
"""For the largest transitions, whose small patches must stand out from the ground that stayed."""
MOST_COLUMNS = 6
"""Kinds of transition in the report's table of zones."""
MOST_DRAWN = 252
"""Kinds of transition that a byte tells apart, beside nodata, none and all the others."""


def transition_files(grid: Grid) -> list[str]:
    labels = file_names(grid, OutputParams())
    return [TABLE, CLASS_MODEL, *(name.replace("labels", to) for to in MAPS for name in labels)]


def map_transitions(
    changes: ClassMap,
    model: FittedModel,
    labellers: list[Labeller],
    zones: Zones | None,
    folder: Path,
    context: Context,
) -> Transitions:
    """Write the `transition_files`."""
    grid, legend, plan = labellers[0].mosaic.grid, model.legend, plan_for(labellers[0], context)
    context, width = context.following(plan), len(legend.names) + 1
    pairs = context.scratch("transitions", plan.tiles).create("pairs", np.uint16)
    labelling = _PairLabeller(changes.labels, labellers[0], labellers[1], legend, pairs)
    context.writer.run(labelling.write, plan.tiles, "Labelling both dates")

    def count(by: Zones) -> ZoneCounts:
        return count_by_zone(by, pairs, width**2, plan.tiles, grid, context.writer)

    totals = count(whole_scene(grid))
    by_zone = count(zones) if zones else totals
    _write_table(by_zone, zones, legend, folder / TABLE)
    model.save(folder / CLASS_MODEL)
    dates = (PairMap(at.astype(np.uint8), legend) for at in np.divmod(np.arange(width**2), width))
    maps = dict(zip(MAPS, (*dates, _kinds(totals, legend)), strict=True))
    for name, (labels, own) in maps.items():
        layer = Recoded(pairs, partial(np.take, labels))
        class_map = replace(changes, tiles=plan.tiles, classes=len(own.names), labels=layer)
        export_map(class_map, grid, own, OutputParams(), folder, context.executor.local)
        for file in file_names(grid, OutputParams()):
            (folder / file).rename(folder / file.replace("labels", name))
    listed = _zone_table(by_zone, zones, maps["transitions"]) if zones else ([], {})
    return Transitions(pairs, plan.tiles, maps, _matrices(totals, legend), *listed)


@dataclass(frozen=True)
class _PairLabeller:
    changes: Layer
    before: Labeller
    after: Labeller
    legend: Legend
    pairs: Layer

    def write(self, box: Box) -> None:
        def classes(date: Labeller) -> np.ndarray:
            return self.legend.merged(date.label(box, lines=False).labels).astype(np.uint16)

        changes = self.changes[box]
        first = second = classes(self.before)
        if (is_changed := changes == CHANGED).any():
            second = np.where(is_changed, classes(self.after), first)
        is_known = (changes > 0) & (first > 0) & (second > 0)
        self.pairs[box] = (first * (len(self.legend.names) + 1) + second) * is_known


def _write_table(counts: ZoneCounts, zones: Zones | None, legend: Legend, path: Path) -> None:
    """A row for each pair of classes that occurs, and so for what stayed too."""
    classes = [""] + [
        str(number) if name == f"class {number}" else csv_cell(name)
        for number, name in legend.names_by_number.items()
    ]
    starts = [f"{csv_cell(name)}," for name in zones.names] if zones else [""]
    columns = counts.zones, *np.divmod(counts.codes, len(classes)), figure_cells(counts)
    lines = (
        f"{starts[zone]}{classes[first]},{classes[second]},{figures}"
        for zone, first, second, figures in zip(*(each.tolist() for each in columns), strict=True)
        if first
    )
    write_lines(path, "zone," * bool(zones) + "from,to,pixels,hectares", lines)


def _kinds(totals: ZoneCounts, legend: Legend) -> PairMap:
    """A label for each pair of classes, largest transition first, and the labels' legend."""
    width = len(legend.names) + 1
    codes = totals.codes[np.argsort(-totals.pixels, kind="stable")]
    codes = codes[codes // width != codes % width]
    labels = np.minimum(np.arange(width**2), 1)
    labels[codes] = 2 + np.minimum(np.arange(len(codes)), MOST_DRAWN)
    names = [
        f"{legend.names[code // width - 1]} to {legend.names[code % width - 1]}"
        for code in codes[:MOST_DRAWN]
    ] + ["others"] * (len(codes) > MOST_DRAWN)
    others = map(default_colour, range(len(STRONG_COLOURS), len(names)))
    colours = UNCHANGED_COLOUR, *STRONG_COLOURS[: len(names)], *others
    return PairMap(labels.astype(np.uint8), Legend(("same class", *names), colours))


def _zone_table(
    counts: ZoneCounts, zones: Zones, kinds: PairMap
) -> tuple[list[str], dict[str, list[float]]]:
    """The titles of the columns, and their areas in the zones where most pixels changed class."""
    titles = ["Any transition", *kinds.legend.names[1 : MOST_COLUMNS + 1]]
    columns = kinds.labels[counts.codes].astype(int) - 1
    areas = (counts.pixels if counts.hectares is None else counts.hectares) * (columns > 0)
    table, is_shown = (
        np.zeros((len(zones.names), len(titles))),
        (columns > 0) & (columns < len(titles)),
    )
    table[:, 0] = np.bincount(counts.zones, areas, len(table))
    table[counts.zones[is_shown], columns[is_shown]] = areas[is_shown]
    most = np.argsort(-table[:, 0], kind="stable")[:MOST_LISTED]
    return titles, {zones.names[at]: table[at].tolist() for at in most if table[at, 0]}


def _matrices(totals: ZoneCounts, legend: Legend) -> dict[str, Any]:
    width = len(legend.names) + 1

    def matrix(figures: np.ndarray) -> list[list[Any]]:
        cells = np.zeros(width**2, figures.dtype)
        cells[totals.codes] = figures
        return cells.reshape(width, width)[1:, 1:].tolist()

    classes = zip(legend.numbers, legend.names, legend.colours, strict=True)
    found = {
        "classes": [dict(zip(("class", "name", "colour"), each, strict=True)) for each in classes],
        "pixels": matrix(totals.pixels),
    }
    if totals.hectares is not None:
        found["hectares"] = matrix(np.array([rounded(area) for area in totals.hectares]))
    return found
