"""Tables of points, as spreadsheets save them."""

import csv
import io
import re
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.georeference import WGS84
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.listing import WORKBOOK_SUFFIXES
from fuzzyseg.io.locations import for_pyogrio
from fuzzyseg.spreadsheet import as_typed, decimal_mark, parse_number

DEGREES = ("lon", "long", "lng", "longitude"), ("lat", "latitude")
MAP = ("x", "easting", "east", "point x"), ("y", "northing", "north", "point y")
PIXELS = ("column", "col"), ("row",)
PLANES = ("plane", "slice", "z")
WKT = ("wkt", "geometry")
LINES_ABOVE_HEADER = 50

NumberedRows = list[tuple[int, list[str]]]
"""Each with its line in the file."""


class Features(NamedTuple):
    """In their file's own coordinates."""

    geometries: np.ndarray
    columns: dict[str, np.ndarray]
    """A table's are text, the coordinates included."""
    crs: str | None
    planes: np.ndarray | None = None
    in_pixels: bool = False

    def take(self, rows: np.ndarray) -> "Features":
        return self._replace(
            geometries=self.geometries[rows],
            columns={title: cells[rows] for title, cells in self.columns.items()},
            planes=None if self.planes is None else self.planes[rows],
        )

    def on_cut(self, grid: Grid) -> "Features":
        """Columns, rows and slices of the input, as those of a cropped or downsampled grid."""
        if not (self.in_pixels and grid.input_pixels):
            return self
        (_, top, left), (deep, tall, wide) = grid.input_pixels
        return self._replace(
            geometries=shapely.transform(
                self.geometries, lambda at: (at - (left, top)) / (wide, tall)
            ),
            planes=None if self.planes is None else self.planes // deep,
        )


def read_points(path: Path, name: str, is_volume: bool) -> Features:
    delimiter, titles, rows = find_table(_text(path), name)
    columns = {
        title: np.array([as_typed(cells[at]) for _, cells in rows], object)
        for at, title in enumerate(titles)
        if title
    }

    def numbers(*names: tuple[str, ...]) -> np.ndarray:
        wanted = [find_title(titles, options) or "" for options in names]
        return _numbers({title: columns[title] for title in wanted}, rows, delimiter, name)

    axes = axes_of(titles)
    planes = np.floor(numbers(PLANES)[0]) if is_volume and find_title(titles, PLANES) else None
    if axes is None:
        shapes = [cell or None for cell in columns[find_title(titles, WKT) or ""]]
        return Features(shapely.from_wkt(shapes), columns, None, planes)
    places = numbers(*axes) + (0.5 if axes is PIXELS else 0)
    geometries = shapely.points(*places)
    geometries[~np.isfinite(places).all(axis=0)] = None
    return Features(geometries, columns, WGS84 if axes is DEGREES else None, planes, axes is PIXELS)


def decoded(path: Path) -> charset_normalizer.CharsetMatch | None:
    encodings = ["utf_8", "utf_16", "cp1252"]
    return charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()


def _text(path: Path) -> str:
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return str(decoded(path))
    import pyogrio

    *_, columns = pyogrio.raw.read(
        for_pyogrio(path), layer=0, HEADERS="DISABLE", FIELD_TYPES="STRING"
    )
    csv.writer(text := io.StringIO()).writerows(zip(*columns, strict=True))
    return text.getvalue()


def find_table(text: str, name: str) -> tuple[str, list[str], NumberedRows]:
    """The header is the first line that, split at some delimiter, names coordinates."""
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        for _, titles in islice(lines, LINES_ABOVE_HEADER):
            if axes_of(titles) or find_title(titles, WKT):
                rows = [(line, cells) for line, cells in lines if any(cells) and cells != titles]
                return delimiter, titles, _even(rows, len(titles), name)
    raise InputError(
        f"{name} has no header that names coordinates. Call two columns lon and lat, x and y "
        "(in the scene's CRS), or column and row."
    )


def _even(rows: NumberedRows, width: int, name: str) -> NumberedRows:
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{name}, line {line}, has {len(cells)} cells under {width} titles. "
                "Put quotes around cells that contain the delimiter."
            )
        cells += [""] * (width - len(cells))
    return rows


def axes_of(titles: list[str]) -> tuple[tuple[str, ...], ...] | None:
    """Degrees come first, as they hold for any scene, and pixels last."""
    pairs = DEGREES, MAP, PIXELS
    return next((pair for pair in pairs if all(find_title(titles, axis) for axis in pair)), None)


def find_title(titles: list[str], options: tuple[str, ...]) -> str | None:
    """`Latitude (°N)` and `X_coord` are `latitude` and `x`."""
    for title in titles:
        bare = re.sub(r"[(\[].*|\bcoord\w*", "", title.lower().replace("_", " "))
        if bare.strip(" #") in options:
            return title
    return None


def _numbers(
    columns: dict[str, np.ndarray], rows: NumberedRows, delimiter: str, name: str
) -> np.ndarray:
    """(column, row) numbers, NaN where blank, with one decimal mark throughout."""
    decimal = decimal_mark(chain(*columns.values()), or_comma=delimiter == ";")
    numbers = np.full((len(columns), len(rows)), np.nan)
    for (title, column), parsed in zip(columns.items(), numbers, strict=True):
        for at in np.flatnonzero(column):
            if (number := parse_number(column[at], decimal)) is None:
                raise InputError(
                    f"{name}, line {rows[at][0]}: cannot tell what number {column[at]!r} under "
                    f"{title!r} is. Write it like -1234.5, or remove the line."
                )
            parsed[at] = number
    return numbers
