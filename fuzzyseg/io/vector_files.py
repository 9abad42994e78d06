"""The features of a vector file or a table of points, in the file's own coordinates."""

import logging
import unicodedata
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import shapely

from fuzzyseg.errors import InputError
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.listing import TABLE_SUFFIXES, conditions_in, split_layer
from fuzzyseg.io.locations import absolute, file_name, for_pyogrio, reading
from fuzzyseg.io.points import Features, read_points
from fuzzyseg.io.quiet import ignoring_warnings
from fuzzyseg.io.remote import local_copy
from fuzzyseg.redaction import redact

SUBSET = "subset="
"""QGIS writes a layer's filter as `file.gpkg|subset=SQL`."""


def read_vector_file(location: str, is_volume: bool = False) -> Features:
    """`FILE|layername=NAME` picks a layer, and `FILE|VALUE` or `FILE|FIELD=VALUE` some features."""
    (given, layer), conditions, lease = split_layer(location), conditions_in(location), Lease()
    name = redact(given)
    with reading(given):
        file = local_copy(absolute(given), lease)
        Path(file).stat()
        if file_name(given).suffix.lower() in TABLE_SUFFIXES:
            features = read_points(Path(file), name, is_volume)
        else:
            has_sql = bool(conditions) and conditions[-1].startswith(SUBSET)
            sql = conditions.pop().removeprefix(SUBSET) if has_sql else None
            features = _read_layer(file, name, layer, sql)
    for condition in conditions:
        features = features.take(_meeting(condition, features.columns, name))
    return features


def _meeting(condition: str, columns: dict[str, np.ndarray], name: str) -> np.ndarray:
    """The features that have a value, in the field that is named or else in any."""
    field, equals, value = condition.partition("=")
    value = value if equals else field
    titles = [title for title in columns if not equals or _plain(title) == _plain(field)]
    if not titles:
        raise InputError(
            f"{name} has no field {field!r}. Its fields are: {', '.join(columns) or 'none'}."
        )
    texts = {title: list(map(cell_text, columns[title].tolist())) for title in titles}
    # Two places may differ only in an accent, so the exact spelling goes first.
    for spelt in (str.strip, _plain):
        found = {
            title: np.flatnonzero([spelt(text) == spelt(value) for text in cells])
            for title, cells in texts.items()
        }
        if found := {title: rows for title, rows in found.items() if len(rows)}:
            break
    else:
        known = dict.fromkeys(text for cells in texts.values() for text in cells if text)
        nearest = get_close_matches(value, known, n=3, cutoff=0.5) or list(known)[:3]
        raise InputError(
            f"No feature of {name} has the value {value!r}"
            + (f" in {field}" if equals else "")
            + f". Some that it has: {', '.join(nearest) or 'none'}."
        )
    if len({rows.tobytes() for rows in found.values()}) > 1:
        options = (f"'{name}|{title}={value}' ({len(rows):,})" for title, rows in found.items())
        raise InputError(
            f"{value!r} names different features in different fields. Choose one of: "
            f"{', '.join(options)}."
        )
    title, rows = found.popitem()
    if len(rows) > 1 and not equals:
        logging.getLogger("fuzzyseg").info(
            f"{len(rows):,} features of {name} have the {title} {value!r}, and all are used. "
            "Add another |VALUE to narrow them down."
        )
    return rows


def cell_text(cell: object) -> str:
    """On one line. A column of whole numbers is read as floats if it has a blank."""
    if isinstance(cell, float):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else " ".join(str(cell).split())


def _plain(text: str) -> str:
    """Without case or accents."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _read_layer(file: str, name: str, layer: str | None, sql: str | None) -> Features:
    import pyogrio

    if file.lower().endswith(".zip"):
        file = _inside_archive(file, name)
    file = for_pyogrio(file)
    layer = choose_layer(layers_of(file), layer, name)
    # Repeated ids and unclosed rings are harmless here.
    with ignoring_warnings(message="Several features with id|Non closed ring"):
        meta, _, wkb, fields = pyogrio.raw.read(file, layer=layer, where=sql, force_2d=True)
    if sql and not len(wkb):
        raise InputError(f"No feature of {name} passes the filter {sql}. Check its spelling.")
    if meta["encoding"] == "ISO-8859-1":
        fields = list(map(_utf8_if_valid, fields))
    geometries = shapely.from_wkb(wkb, on_invalid="fix")
    return Features(geometries, dict(zip(meta["fields"], fields, strict=True)), meta["crs"])


def _utf8_if_valid(cells: np.ndarray) -> np.ndarray:
    """A Shapefile without a .cpg is read as Latin-1, whose words are hardly ever valid UTF-8."""
    if cells.dtype == object:
        with suppress(UnicodeError, AttributeError):
            return np.array([cell and cell.encode("latin-1").decode() for cell in cells], object)
    return cells


def layers_of(file: str) -> list[str]:
    import pyogrio

    with ignoring_warnings():
        return [title for title, kind in pyogrio.list_layers(file) if kind]


def choose_layer(layers: list[str], asked: str | None, name: str) -> str:
    if asked not in layers and (asked or len(layers) != 1):
        raise InputError(
            f"{name} has these layers of features: {', '.join(layers) or 'none'}. "
            f"Choose one with '{name}|layername=NAME'."
        )
    return asked or layers[0]


def _inside_archive(file: str, name: str) -> str:
    """People zip the folder as often as the files."""
    import zipfile

    with zipfile.ZipFile(file) as archive:
        members = [Path(member) for member in archive.namelist()]
    found = [m for m in members if m.suffix.lower() in (".shp", ".gpkg", ".geojson")]
    found = [member for member in found if not member.name.startswith(".")]
    if not found:
        raise InputError(f"{name} holds no Shapefile, GeoPackage or GeoJSON. Give one of those.")
    return f"/vsizip/{file}/{(found[0] if len(found) == 1 else found[0].parent).as_posix()}"
