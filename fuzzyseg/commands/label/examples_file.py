"""The file that the page saves to: its rows as they are now, and edits that can be undone.

The file is the only record. Each edit starts from a fresh reading of it and names rows by their
geometry, so it cannot write back what another tab or QGIS has changed meanwhile.
"""

import glob
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xxhash
from filelock import FileLock

from fuzzyseg.commands.label.class_columns import ClassColumns
from fuzzyseg.commands.label.formats import FORMATS, Changes, Document
from fuzzyseg.commands.label.formats.base import Cells, draft_prefix
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.adjusted import Strata
from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.class_fields import field_key
from fuzzyseg.io.listing import conditions_in, split_layer
from fuzzyseg.io.locations import is_url, reading
from fuzzyseg.params.evaluate import EvaluateParams

MOST_ROWS = 100_000
ANOTHER_FILE = "Keep it, and add a further --examples FILE.{} to take the new examples."


@dataclass(frozen=True)
class Edit:
    """Like `Changes`, but rows are named by their keys, and may be gone when it is applied."""

    updated: Mapping[str, Cells] = field(default_factory=dict)
    removed: tuple[str, ...] = ()
    restored: tuple[Any, ...] = ()
    added: tuple[tuple[Triple, Cells], ...] = ()


class Rows:
    """One reading of the file."""

    def __init__(self, document: Document, params: EvaluateParams) -> None:
        self.document, self.grid = document, document.grid
        count = len(document.geometries)
        self.classes = ClassColumns(document.columns, count, params, document.path.name)
        self.planes = np.zeros(count) if document.planes is None else document.planes

    @cached_property
    def keys(self) -> list[str]:
        keys, seen = [], Counter[str]()
        for shape, plane in zip(shapely.to_wkb(self.document.geometries), self.planes, strict=True):
            place = xxhash.xxh64_hexdigest((shape or b"") + plane.tobytes())
            seen[place] += 1
            keys.append(f"{place}-{seen[place]}")
        return keys

    @cached_property
    def shapes(self) -> np.ndarray:
        """With x in columns and y in rows."""
        return self.document.in_pixels()

    @cached_property
    def pixels(self) -> dict[int, Triple]:
        """By row, for those that mark a single pixel of the scene."""
        bounds = np.floor(shapely.bounds(self.shapes))
        pixels = np.column_stack([self.planes, bounds[:, 1], bounds[:, 0]])
        is_single = (bounds[:, :2] == bounds[:, 2:]).all(axis=1)
        is_inside = self.grid.box.holds(pixels.T)
        rows = np.flatnonzero(is_single & is_inside)
        return dict(zip(rows.tolist(), map(tuple, pixels[rows].astype(int).tolist()), strict=True))

    @property
    def is_accuracy_sample(self) -> bool:
        return {"truth", "stratum"} <= set(map(field_key, self.document.columns))

    @cached_property
    def areas(self) -> dict[str, Any] | None:
        """Of the true classes, once enough of an accuracy sample's points are checked."""
        given = self.classes.names
        strata = Strata.of(self.document.columns, np.array(given, bool), self.document.path.name)
        if not strata:
            return None
        names, codes = np.unique(list(filter(None, given)), return_inverse=True)
        return strata.areas(codes + 1, names.tolist())


class ExamplesFile:
    def __init__(self, location: str, grid: Grid, params: EvaluateParams) -> None:
        """Creates the file if it is absent."""
        given, self.layer = split_layer(location)
        self.location, self.grid, self.params = location, grid, params
        self.path, self.format = Path(given).resolve(), format_of(location)
        if grid.is_volume and self.format is not FORMATS[".csv"]:
            raise InputError(
                f"{given} cannot say which slice of a volume an example is in. Name a .csv file."
            )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(self.path if self.path.exists() else self.path.parent, os.W_OK):
            raise InputError(f"{given} is read-only. {ANOTHER_FILE.format('csv')}")
        with self.locked(), reading(given):
            for abandoned in self.path.parent.glob(f"{glob.escape(draft_prefix(self.path))}*"):
                shutil.rmtree(abandoned)
            self.format.create(self.path, self.layer, grid)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Against another `fuzzyseg label` on the same file."""
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
            yield

    def read(self) -> Rows:
        with reading(str(self.path)):
            document = self.format(self.path, self.layer, self.grid)
        if len(document.geometries) > MOST_ROWS:
            raise InputError(
                f"{self.path.name} has over {MOST_ROWS:,} rows, too many to save after each click. "
                + ANOTHER_FILE.format("gpkg")
            )
        if self.grid.is_volume and document.planes is None:
            raise InputError(f"{self.path.name} has no slice column, which a volume needs. Add it.")
        return Rows(document, self.params)

    def apply(self, edit: Edit, rows: Rows) -> tuple[Rows, Edit]:
        """Save an edit of freshly read rows. Returns the new rows, and the edit that undoes it."""
        places = {key: at for at, key in enumerate(rows.keys)}
        updated = {places[key]: cells for key, cells in edit.updated.items() if key in places}
        removed = [places[key] for key in edit.removed if key in places]
        changes = Changes(updated, removed, edit.restored, edit.added)
        if not any(changes):
            return rows, Edit()
        earlier = {rows.keys[at]: rows.classes.cells_at(at, cells) for at, cells in updated.items()}
        records = rows.document.write(changes)
        after = self.read()
        new = tuple(key for key in after.keys if key not in places)
        return after, Edit(earlier, new, tuple(records))


def format_of(location: str) -> type[Document]:
    given, _ = split_layer(location)
    if (
        is_url(given)
        or conditions_in(location)
        or (suffix := Path(given).suffix.lower()) not in FORMATS
    ):
        raise InputError(
            f"The page cannot save to {location}. The last --examples must be a local .gpkg, "
            ".geojson, .csv or .shp file; any before it are only read."
        )
    return FORMATS[suffix]


def stamp_of(location: str) -> tuple:
    """Differs once any program has written to a local file, or to one of its companions."""
    path = Path(os.path.realpath(split_layer(location)[0]))
    parts = path, Path(f"{path}-wal"), path.with_suffix(".dbf"), path.with_suffix(".DBF")
    # Path.exists raises for a URL that is too long to be a path.
    found = (part.stat() for part in parts if os.path.exists(part))  # noqa: PTH110
    # Merely reading a GeoPackage may create an empty log.
    return tuple((stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in found if stat.st_size)
