"""What the page is told, as JSON."""

import json
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from fuzzyseg.commands.label.class_list import find
from fuzzyseg.commands.label.editor import Snapshot
from fuzzyseg.commands.label.examples_file import Rows
from fuzzyseg.commands.label.live_map import APPROXIMATE
from fuzzyseg.commands.label.pictures import TILE
from fuzzyseg.commands.label.session import Fitted, Session
from fuzzyseg.evaluate.adjusted import area_table
from fuzzyseg.examples.class_file import saved_colours
from fuzzyseg.export import file_names
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.class_fields import as_number
from fuzzyseg.legend import name_key
from fuzzyseg.params.output import OutputParams
from fuzzyseg.redaction import redact

OUTLINE_TOLERANCE = 0.25
"""Pixels by which a polygon that is drawn may differ from the file's."""


def describe_scene(session: Session) -> dict[str, Any]:
    return {
        "name": session.mosaic.name,
        "shape": session.grid.shape,
        "pixelSize": _pixel_size(session.grid),
        "start": session.start,
        "tile": TILE,
        "bands": session.pictures.band_names,
        "hasTwoDates": session.pictures.has_two_dates,
        "colourings": list(session.pictures.colourings.items()),
        "file": session.editor.file.path.name,
        "folder": str(Path.cwd()),
        "isAccuracySample": session.editor.is_accuracy_sample,
    }


def describe_examples(snapshot: Snapshot) -> dict[str, Any]:
    """Classes are given by their place in the list. A point without one is an open question."""
    rows, classes = snapshot.rows, snapshot.classes
    names = {*rows.classes.names, *(name for each in snapshot.read_only for name in each.names)}
    place_of = {name: find(classes, name) if name else None for name in names}
    of_rows = [place_of[name] for name in rows.classes.names]
    counts, others = Counter(of_rows), list[tuple]()
    for examples in snapshot.read_only:
        codes = [place_of[examples.names[code]] for code in examples.pixels["code"]]
        others += zip(examples.pixels["pixel"].tolist(), codes, strict=True)
        counts.update(code for code, _ in set(zip(codes, examples.pixels["example"], strict=True)))
    return {
        "revision": snapshot.revision,
        "classes": [each.model_dump() | {"count": counts[at]} for at, each in enumerate(classes)],
        "points": [
            {"key": rows.keys[at], "pixel": pixel, "class": of_rows[at]}
            for at, pixel in rows.pixels.items()
        ],
        "readOnly": [{"pixel": pixel, "class": code} for pixel, code in others],
        "outlines": [
            {"line": line, "class": of_rows[at]}
            for at, line in _outlines(rows)
            if rows.classes.names[at]
        ],
    }


def describe_map(fitted: Fitted, session: Session, arguments: Sequence[str]) -> dict[str, Any]:
    """`arguments` are those for `fuzzyseg run`, without the colours."""
    told: dict[str, Any] = {"revision": fitted.snapshot.revision, "problem": fitted.problem}
    if session.editor.is_accuracy_sample:
        sample = Path(session.editor.file.location)
        labels = sample.with_name(file_names(session.grid, OutputParams())[0])
        words = ["evaluate", str(labels), str(sample)]
        if fitted.areas:
            told["areas"] = area_table(fitted.areas)
        return told | {"command": _command(words)}
    words = ["run", *arguments, "--out", "map"]
    if fitted.live_map is None:
        return told | {"command": _command(words)}
    model, classes = fitted.live_map.model, fitted.snapshot.classes
    legend, colours = [], {}
    for name, number, colour in zip(
        model.legend.names, model.legend.numbers, model.legend.colours, strict=True
    ):
        at = find(classes, name)
        legend.append({"name": name, "colour": colour if at is None else classes[at].colour})
        # By name, so that the command stays right when a class is added later.
        colours[name if as_number(name) is None else str(number)] = legend[-1]["colour"]
    saved = saved_colours(session.editor.file.location)
    is_saved = all(saved.get(name_key(entry["name"])) == entry["colour"] for entry in legend)
    if session.params.output.colours or not is_saved:
        words += ["--set", f"output.colours={json.dumps(colours, ensure_ascii=False)}"]
    assert model.review
    return told | {
        "key": fitted.key,
        "legend": legend,
        "review": model.review.model_dump(exclude={"unlike"}),
        "notes": [*model.notes, *([] if fitted.live_map.is_exact else [APPROXIMATE])],
        "command": _command(words),
    }


def _command(words: Sequence[str]) -> str:
    return shlex.join(["fuzzyseg", *map(redact, words)])


def _outlines(rows: Rows) -> list[tuple[int, list]]:
    """Each ring or line of the rows that are not single pixels, as (column, row) vertices."""
    others = np.setdiff1d(np.arange(len(rows.shapes)), list(rows.pixels)).astype(int)
    shapes = shapely.simplify(rows.shapes[others], OUTLINE_TOLERANCE)
    is_area = shapely.get_dimensions(shapes) == 2
    shapes[is_area] = shapely.boundary(shapes[is_area])
    lines, owners = shapely.get_parts(shapes, return_index=True)
    return [
        (int(at), shapely.get_coordinates(line).round(2).tolist())
        for at, line in zip(others[owners], lines, strict=True)
    ]


def _pixel_size(grid: Grid) -> list[float]:
    """Height and width on the screen. Negative ones turn a scan the way that the report does."""
    sizes = np.divide(grid.spacing[1:], min(grid.spacing[1:]))
    if grid.affine and grid.is_volume:
        along_y, along_x = (max(np.array(grid.affine)[:3, axis], key=abs) for axis in (1, 0))
        sizes *= -np.sign(along_y) or 1, np.sign(along_x) or 1
    return sizes.tolist()
