"""Tables of points. Lines that no edit touches are kept letter for letter."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyseg.commands.label.formats.base import Cells, Changes, Document, is_empty, replacing
from fuzzyseg.errors import InputError
from fuzzyseg.evaluate.points import coordinates_of
from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io import points
from fuzzyseg.io.points import DEGREES, MAP, PIXELS, PLANES, WKT, axes_of, find_title
from fuzzyseg.spreadsheet import decimal_mark, inert

BYTE_ORDER_MARK = "\ufeff"
COORDINATES = "longitude", "latitude", "x", "y", "column", "row", "slice"
TITLES_OF = dict(zip(COORDINATES, (*DEGREES, *MAP, *PIXELS, PLANES), strict=True))


class Table(Document):
    @classmethod
    def create(cls, path: Path, layer: str | None, grid: Grid) -> None:
        if is_empty(path):
            titles = dict.fromkeys(["column", "row", *coordinates_of(np.zeros(1, int), grid)])
            header = ("\t" if path.suffix.lower() == ".tsv" else ",").join([*titles, "class"])
            with replacing(path) as draft:
                draft.write_bytes(f"{header}\r\n".encode("utf-8-sig"))

    def read(self) -> None:
        table = points.read_points(self.path, self.path.name, self.grid.is_volume)
        self.geometries, self.columns, self.crs, self.planes, self.is_in_pixels = table.on_cut(
            self.grid
        )

    def in_pixels(self) -> np.ndarray:
        return self.geometries if self.is_in_pixels else super().in_pixels()

    def write(self, changes: Changes) -> list[Any]:
        text = _Text(self.path)
        for title in changes.new_columns(text.titles):
            text.add_column(title)
        for at, cells in changes.updated.items():
            text.update(text.rows[at], cells)
        removed = [text.remove(text.rows[at]) for at in changes.removed]
        for record in sorted(changes.restored):
            text.restore(*record)
        for pixel, cells in changes.added:
            text.append(self._coordinates(pixel, text) | dict(cells))
        with replacing(self.path) as draft:
            draft.write_bytes(text.encoded())
        return removed

    def _coordinates(self, pixel: Triple, text: "_Text") -> dict[str, Any]:
        """For every column of coordinates that the table has."""
        places = coordinates_of(
            np.ravel_multi_index(np.transpose([pixel]), self.grid.shape), self.grid
        )
        numbers = {name: value for name, (value,) in places.items()}
        axes = axes_of(text.titles)
        if axes is None:
            return {find_title(text.titles, WKT) or "": self.shape_at(pixel).wkt}
        if axes is PIXELS and self.grid.input_pixels:
            start, factors = np.array(self.grid.input_pixels)
            place = start + factors * pixel + (factors - 1) // 2
            numbers |= zip(("slice", "row", "column"), place.tolist(), strict=True)
        elif axes is not PIXELS:
            names = ("x", "y") if axes is MAP else ("longitude", "latitude")
            numbers |= zip(names, self.shape_at(pixel).coords[0], strict=True)
        present = chain(*(self.columns[find_title(text.titles, axis) or ""] for axis in axes))
        mark = decimal_mark(present, or_comma=text.delimiter == ";") or "."
        return {
            title: _Number(number, mark)
            for name, number in numbers.items()
            if (title := find_title(text.titles, TITLES_OF[name]))
        }


@dataclass(frozen=True)
class _Number:
    """Not text, which would be marked as such if it began with a minus."""

    value: float
    decimal_mark: str

    def __str__(self) -> str:
        return np.format_float_positional(self.value, 9, trim="-").replace(".", self.decimal_mark)


class _Text:
    """A table's records, each with its line ending. A record may span several lines."""

    def __init__(self, path: Path) -> None:
        found = points.decoded(path)
        assert found is not None
        self.encoding, content = found.encoding, str(found)
        self.mark = BYTE_ORDER_MARK if found.bom and found.encoding == "utf_8" else ""
        self.delimiter, self.titles, rows = points.find_table(content, path.name)
        lines = io.StringIO(content, newline="").readlines()
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        ends = [reader.line_num for _ in reader]
        self.records = ["".join(lines[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        ending_at = {end: at for at, end in enumerate(ends)}
        self.rows = [ending_at[line] for line, _ in rows]
        if not self.records[-1].endswith(("\r", "\n")):
            self.records[-1] += self.line_ending

    @cached_property
    def line_ending(self) -> str:
        first = self.records[0]
        return first[len(first.rstrip("\r\n")) :] or "\n"

    def add_column(self, title: str) -> None:
        stripped = ([cell.strip() for cell in self._cells(record)] for record in self.records)
        headers = [at for at, cells in enumerate(stripped) if cells == self.titles]
        self.titles = [*self.titles, title]
        for at in (*headers, *self.rows):
            self.update(at, {title: title if at in headers else None})

    def update(self, at: int, values: Cells) -> None:
        cells = self._cells(self.records[at])
        cells += [""] * (len(self.titles) - len(cells))
        for title, value in values.items():
            # Of columns with one title, the last is the one that is read.
            place = len(self.titles) - 1 - self.titles[::-1].index(title)
            cells[place] = "" if value is None else str(inert(value))
        # The writer quotes a line break only if its own line ending has it.
        csv.writer(line := io.StringIO(), delimiter=self.delimiter).writerow(cells)
        self.records[at] = line.getvalue().removesuffix("\r\n") + self.line_ending

    def append(self, values: Cells) -> None:
        self.records.append(self.line_ending)
        self.update(len(self.records) - 1, values)

    def remove(self, at: int) -> tuple[int, str, list[str]]:
        record, self.records[at] = self.records[at], ""
        return at, record, self._layout

    @property
    def _layout(self) -> list[str]:
        return [self.delimiter, *self.titles]

    def restore(self, at: int, record: str, layout: list[str]) -> None:
        if layout != self._layout[: len(layout)]:
            raise InputError("The table's columns have changed since that row was deleted.")
        # Another program may have added lines above the header meanwhile.
        self.records.insert(max(at, self.rows[0] if self.rows else len(self.records)), record)

    def encoded(self) -> bytes:
        content = "".join(self.records)
        try:
            return (self.mark + content).encode(self.encoding)
        except UnicodeEncodeError:  # An old code page lacks a letter of a new class's name.
            return content.encode("utf-8-sig")

    def _cells(self, record: str) -> list[str]:
        return next(csv.reader([record], delimiter=self.delimiter, skipinitialspace=True), [])
