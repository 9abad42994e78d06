"""GeoPackages, edited with SQL so that other layers, styles and constraints stay."""

import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import shapely

from fuzzyseg.commands.label.formats.base import Cells, Changes, is_empty, replacing
from fuzzyseg.commands.label.formats.layers import GdalLayer, write_empty_layer
from fuzzyseg.errors import InputError
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.locations import for_pyogrio
from fuzzyseg.io.vector_files import choose_layer, layers_of

LARGEST_COPY = 32 << 20
HEADER = struct.Struct("<2sBBi")
"""Of a geometry: `GP`, the version, flags and the CRS's id. Its envelope may follow, then WKB."""
LITTLE_ENDIAN, ENVELOPE, EMPTY = 0b1, 0b1110, 0b10000


class GeoPackage(GdalLayer):
    @classmethod
    def create(cls, path: Path, layer: str | None, grid: Grid) -> None:
        if is_empty(path):
            with replacing(path) as draft:
                write_empty_layer(draft, layer or "examples", grid)
        elif layer and layer.casefold() not in _table_names(path):
            with _editing(path) as draft:
                write_empty_layer(draft, layer, grid)

    def read(self) -> None:
        self.layer = choose_layer(layers_of(for_pyogrio(self.path)), self.layer, str(self.path))
        super().read()

    def write(self, changes: Changes) -> list[Any]:
        try:
            with _editing(self.path) as draft, closing(_connect(draft)) as database, database:
                return self._apply(changes, database)
        except sqlite3.Error as error:
            raise InputError(f"{self.path.name} refused the change: {error}.") from None

    def _apply(self, changes: Changes, database: sqlite3.Connection) -> list[Any]:
        run, table = database.execute, _quoted(self.layer or "")
        run("BEGIN IMMEDIATE")
        (key,) = run("SELECT name FROM pragma_table_info(?) WHERE pk", [self.layer]).fetchone()
        geometry, crs_id = run(
            "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?",
            [self.layer],
        ).fetchone()
        where = f"WHERE {_quoted(key)} = ?"

        def insert(row: Cells) -> None:
            names, values = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
            run(f"INSERT INTO {table} ({names}) VALUES ({values})", [*row.values()])

        for name in changes.new_columns(list(self.columns)):
            run(f"ALTER TABLE {table} ADD COLUMN {_quoted(name)} TEXT")
        for at, cells in changes.updated.items():
            settings = ", ".join(f"{_quoted(name)} = ?" for name in cells)
            run(f"UPDATE {table} SET {settings} {where}", [*cells.values(), self.ids[at]])
        removed = []
        for at in changes.removed:
            removed.append(dict(run(f"SELECT * FROM {table} {where}", [self.ids[at]]).fetchone()))
            run(f"DELETE FROM {table} {where}", [self.ids[at]])
        for row in changes.restored:
            insert(row | {key: None} if row[key] in self.ids else row)
        for pixel, cells in changes.added:
            shape = shapely.to_wkb(self.shape_at(pixel), flavor="iso")
            insert({geometry: HEADER.pack(b"GP", 0, LITTLE_ENDIAN, crs_id) + shape, **cells})
        # Readers work out an extent that is missing, but trust one that is out of date.
        run(
            "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL, "
            "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
            [self.layer],
        )
        return removed


@contextmanager
def _editing(path: Path) -> Iterator[Path]:
    """A copy that then replaces the file, since a kill during a transaction leaves a journal that
    a read-only program cannot roll back. But a file that QGIS is editing has a write-ahead log and
    must stay in place, and a large one takes too long to copy."""
    if Path(f"{path}-wal").exists() or path.stat().st_size > LARGEST_COPY:
        yield path
        return
    with replacing(path) as draft:
        shutil.copyfile(path, draft)
        yield draft


def _table_names(path: Path) -> set[str]:
    with closing(sqlite3.connect(path)) as database:
        return {name.casefold() for (name,) in database.execute("SELECT name FROM sqlite_master")}


def _connect(path: Path) -> sqlite3.Connection:
    """With the functions that the triggers of a spatial index call."""
    database = sqlite3.connect(path)
    database.row_factory = sqlite3.Row
    database.create_function("ST_IsEmpty", 1, lambda blob: blob is None or bool(blob[3] & EMPTY))
    for at, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")):
        database.create_function(name, 1, partial(_bound, at))
    return database


def _bound(at: int, blob: bytes) -> float:
    if blob[3] & ENVELOPE:
        return struct.unpack_from("<4d" if blob[3] & LITTLE_ENDIAN else ">4d", blob, HEADER.size)[
            at
        ]
    left, bottom, right, top = shapely.from_wkb(blob[HEADER.size :]).bounds
    return (left, right, bottom, top)[at]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
