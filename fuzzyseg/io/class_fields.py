"""Finding the class among the attributes of polygons or points, as people type it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from fuzzyseg.errors import InputError
from fuzzyseg.legend import name_key
from fuzzyseg.params.clustering import MAX_CLASSES
from fuzzyseg.spreadsheet import parse_number

CLASS_FIELD = re.compile(
    r"(class|classe|label|category|cover|land_?cover|land_?use|lulc|ref|reference)_?(name|id|code)?"
)
NEVER_CLASSES = re.compile(
    r"[fg]?id|objectid|ogc_fid|point|strat(um|a)|hectares|millilitres|square_mm|pixels"
    r"|[xyz]|lon(g|gitude)?|lng|lat(itude)?|(east|north)(ing)?|row|col(umn)?|slice|plane|wkt"
    r"|objectid_\d|(shape_+)?(area|leng(th)?|perimeter)(_ha|_k?m2)?"
    r"|gml_id|tessellate|extrude|visibility|draworder|altitudemode|timestamp|begin|end"
)
BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "?", "-"}


def read_classes(
    columns: Mapping[str, Iterable[object]],
    field: str | None,
    unlabelled: float | None,
    source: str,
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each feature's class from 1 (0 where it has none), and the classes' names."""
    coded = {name: _encode(columns[name], unlabelled) for name in candidate_fields(columns, field)}
    coded = {name: (codes, names) for name, (codes, names) in coded.items() if names} or coded
    # A name and a number for the same classes, say, leave nothing to choose between.
    if len({_grouping(codes) for codes, _ in coded.values()}) != 1:
        problem = f"has no field {field!r}" if field else "has no single obvious class field"
        raise InputError(
            f"{source} {problem}. Its fields are: {', '.join(columns) or 'none'}. "
            "Name the one with the class, as in --set evaluate.field=NAME."
        )
    chosen = max(coded, key=lambda name: any(as_number(each) is None for each in coded[name][1]))
    codes, names = coded[chosen]
    if not 0 < len(names) < MAX_CLASSES:
        raise InputError(
            f"The field {chosen!r} of {source} holds {len(names)} classes, and 1 to "
            f"{MAX_CLASSES - 1} are allowed. Fill it in, or name another with evaluate.field."
        )
    return codes.astype(np.uint8), names


def candidate_fields(columns: Iterable[str], field: str | None) -> list[str]:
    keys = {name: field_key(name) for name in columns}
    asked = field_key(field or "truth")
    named = [name for name, key in keys.items() if key == asked]
    if named or field:
        return named
    likely = [name for name, key in keys.items() if CLASS_FIELD.fullmatch(key)]
    return likely or [name for name, key in keys.items() if not NEVER_CLASSES.fullmatch(key)]


def _encode(
    cells: Iterable[object], unlabelled: float | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    """`Forest` and `forest.` are one class, and so are 2 and 2.0."""
    texts = [tidy(cell) for cell in cells]
    spellings: dict[str, str] = {}
    for text, _ in Counter(texts).most_common():
        spellings.setdefault(name_key(text), text)
    keys = spellings.keys() - BLANKS - {tidy(unlabelled)}
    order = sorted(keys, key=numbers_first)
    code_of = {key: code for code, key in enumerate(order, start=1)}
    codes = np.array([code_of.get(name_key(text), 0) for text in texts], int)
    return codes, tuple(spellings[key] for key in order)


def tidy(cell: object) -> str:
    text = " ".join(unicodedata.normalize("NFC", "" if cell is None else str(cell)).split())
    number = as_number(text)
    return text if number is None else f"{number:.15g}"


def is_blank(cell: object) -> bool:
    return name_key(tidy(cell)) in BLANKS


def field_key(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def as_number(text: str) -> float | None:
    """A class's code. It has no thousands, so a comma is a decimal mark."""
    is_code = re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]\d+)?", text)
    return parse_number(text, "," if "," in text else ".") if is_code else None


def numbers_first(name: str) -> tuple[bool, float, str]:
    """A sort key for classes: numbers by their value, and then words."""
    number = as_number(name)
    return number is None, number or 0, name


def _grouping(codes: np.ndarray) -> tuple[int, ...]:
    """The same for any two fields that put the same features together."""
    first = {0: 0}
    return tuple(first.setdefault(code, len(first)) for code in codes.tolist())
