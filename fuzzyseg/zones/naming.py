"""What each polygon's zone is called, from a table of attributes as agencies publish it."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.io.class_fields import NEVER_CLASSES, field_key

NAME_LIKE = re.compile(
    r".*name.*|(.*_)?(nm|nom[a-z]*|naam|navn|naziv|nazwa)(_.*)?|zone.*|label|title|adm\d_[a-z]{2}"
    r"|(munic|commun|comun|gemeinde|district|county|provinc|region).*"
)
CODE_LIKE = re.compile(r"(.*_)?(id|p?code|cd)(_.*)?")


def name_zones(
    columns: Mapping[str, np.ndarray], numbers: list[int], field: str | None, source: str
) -> tuple[list[str], list[str]]:
    """A name for each feature, and notes. `numbers` are the features' places in the file.

    Features of one name are one zone, unless no `field` was asked for and their other attributes
    show them to be different places, as two towns of one name in two states are.
    """
    chosen = _asked_field(columns, field, source) or _likeliest_field(columns)
    if not chosen:
        note = "The zones are numbered, as no field names them. output.zone_field can pick one."
        return [f"zone {number}" for number in numbers], [note]
    names, notes = _texts(columns[chosen]), []
    if not field and field_key(chosen) != "name":
        notes.append(f"The zones are called by their field {chosen!r} (output.zone_field).")
    if blanks := names.count(""):
        notes.append(f"{blanks:,} zone(s) have no {chosen!r}, and are numbered instead.")
    if not field and (renamed := _told_apart(names, columns)):
        names = [renamed.get(at, name) for at, name in enumerate(names)]
        notes.append(
            f"Zones of one name are told apart, as in {next(iter(renamed.values()))!r}. "
            f"With output.zone_field={chosen} they are added up."
        )
    counts = Counter(names)
    if repeated := [name for name, count in counts.items() if name and count > 1]:
        notes.append(f"Polygons of the same name, such as {repeated[0]!r}, count as one zone.")
    numbered = zip(names, numbers, strict=True)
    return [name or _unused(f"zone {number}", counts) for name, number in numbered], notes


def _asked_field(columns: Mapping[str, np.ndarray], field: str | None, source: str) -> str | None:
    asked = field_key(field or "name")
    named = [title for title in columns if field_key(title) == asked]
    if named and (field or any(_texts(columns[named[0]]))):
        return field if field in named else named[0]
    if field:
        raise InputError(
            f"{source} has no field {field!r}. Its fields are: {', '.join(columns) or 'none'}. "
            "Give one of those as output.zone_field."
        )
    return None


def _likeliest_field(columns: Mapping[str, np.ndarray]) -> str | None:
    """Among the fields that tell most features apart, the most readable."""
    ranks = {}
    for title, cells in columns.items():
        key = field_key(title)
        is_name, is_code = bool(NAME_LIKE.fullmatch(key)), bool(CODE_LIKE.fullmatch(key))
        if not (is_name or is_code or cells.dtype.kind in "OU"):
            continue
        distinct = set(_texts(cells)) - {""}
        are_words = _are_words(distinct)
        if 2 * len(distinct) > len(cells) and (is_name or is_code or are_words):
            is_own_code = is_code and not NEVER_CLASSES.fullmatch(key)
            ranks[title] = is_name and are_words, is_own_code, are_words, is_name, len(distinct)
    return max(ranks, key=ranks.__getitem__, default=None)


def _told_apart(names: list[str], columns: Mapping[str, np.ndarray]) -> dict[int, str]:
    """Longer names, by position, for the features that share a name but not another attribute.

    Row numbers and measurements do not count, as they differ among the islands of one place too.
    """
    counts = Counter(names)
    repeated = [at for at, name in enumerate(names) if name and counts[name] > 1]
    own = [names[at] for at in repeated]
    others = [
        _texts(cells[repeated])
        for title, cells in columns.items()
        if not NEVER_CLASSES.fullmatch(field_key(title))
        and (cells.dtype.kind != "f" or CODE_LIKE.fullmatch(field_key(title)))
    ]
    best = max(
        others,
        key=lambda texts: (len(set(zip(own, texts, strict=True))), _are_words(set(texts))),
        default=own,
    )
    kinds = defaultdict(set)
    for name, text in zip(own, best, strict=True):
        kinds[name].add(text)
    return {
        at: f"{name} ({text})"
        for at, name, text in zip(repeated, own, best, strict=True)
        if text and len(kinds[name] - {""}) > 1
    }


def _are_words(texts: set[str]) -> bool:
    return 2 * sum(not re.search(r"\d", text) for text in texts) >= len(texts)


def _texts(cells: np.ndarray) -> list[str]:
    """Each cell on one line. A column of whole numbers is read as floats if it has a blank."""

    def text(cell: object) -> str:
        if isinstance(cell, float):
            return "" if np.isnan(cell) else str(cell).removesuffix(".0")
        return "" if cell is None else unicodedata.normalize("NFC", " ".join(str(cell).split()))

    return [text(cell) for cell in cells.tolist()]


def _unused(name: str, taken: Mapping[str, int]) -> str:
    return _unused(f"{name} (unnamed)", taken) if name in taken else name
