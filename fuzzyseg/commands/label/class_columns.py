"""Which columns of a user's file hold the class, and what to write in them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fuzzyseg.commands.label.formats.base import Cells
from fuzzyseg.errors import InputError
from fuzzyseg.examples.from_features import classes_in
from fuzzyseg.io.class_fields import (
    CLASS_FIELD,
    as_number,
    candidate_fields,
    field_key,
    is_blank,
    tidy,
)
from fuzzyseg.legend import name_key
from fuzzyseg.params.evaluate import EvaluateParams


class ClassColumns:
    """A file may give each class twice, as in `class_id` and `class_name`. The two must agree."""

    def __init__(
        self, columns: Mapping[str, np.ndarray], count: int, params: EvaluateParams, source: str
    ) -> None:
        self.columns, self.source = columns, source
        asked = field_key(params.field or "")
        field = params.field if asked in map(field_key, columns) else None
        candidates = candidate_fields(columns, field)
        self.is_fixed = bool(field) or "truth" in map(field_key, candidates)
        """Whether `run` would overlook a new column."""
        filled = [name for name in candidates if not all(map(is_blank, columns[name]))]
        is_named = self.is_fixed or any(CLASS_FIELD.fullmatch(field_key(c)) for c in candidates)
        self.names: list[str | None] = [None] * count
        """Each row's class."""
        if filled or (params.background and count and not is_named):
            codes, names, _ = classes_in(columns, count, params, source)
            self.names = [names[code - 1] if code else None for code in codes]
        if params.background and not is_named:
            filled = []
        self.fields = filled or (candidates[:1] if is_named else [])

    def rows_of(self, name: str) -> list[int]:
        keys = {own: name_key(own) for own in set(self.names) if own}
        return [at for at, own in enumerate(self.names) if own and keys[own] == name_key(name)]

    def cells_at(self, row: int, fields: Iterable[str]) -> Cells:
        return {
            name: _plain(self.columns[name][row]) if name in self.columns else None
            for name in fields
        }

    def cells_for(self, name: str | None, was: str | None = None) -> tuple[Cells, dict[int, Cells]]:
        """The cells of a row of a class, and any that other rows need to keep their own.

        A class that `was` called something else keeps its number.
        """
        if name is None:
            return dict.fromkeys(self.fields), {}
        peers = self.rows_of(was or name)
        if peers and self.fields and not was:
            return self.cells_at(peers[0], self.fields), {}
        number = as_number(name)
        numeric = [field for field in self.fields if self._holds_numbers(field)]
        if numeric == self.fields and numeric and number is not None:
            return dict.fromkeys(numeric, _plain(number)), {}
        cells = dict.fromkeys(self.fields, name) | {field: self._next(field) for field in numeric}
        if peers:
            cells |= self.cells_at(peers[0], numeric)
        if numeric != self.fields:
            return cells, {}
        if self.is_fixed:
            raise InputError(
                f"The column {numeric[0]!r} of {self.source} holds numbers, so call the class by "
                "a number too."
            )
        column = "class_name" if numeric else "class"
        others: dict[int, Cells] = {at: {column: own} for at, own in enumerate(self.names) if own}
        return cells | {column: name}, others

    def _holds_numbers(self, field: str) -> bool:
        column = self.columns[field]
        if column.dtype.kind in "iuf":
            return True
        cells = [cell for cell in column if not is_blank(cell)]
        # In text, a name can take a number's place where no other column could hold it.
        is_text = self.is_fixed and all(isinstance(cell, str) for cell in cells)
        return bool(cells) and not is_text and all(as_number(tidy(c)) is not None for c in cells)

    def _next(self, field: str) -> Any:
        return int(max((as_number(tidy(cell)) or 0 for cell in self.columns[field]), default=0)) + 1


def _plain(cell: Any) -> Any:
    """GDAL gives whole numbers as floats, with NaN for none, where a column has gaps."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, float):
        return None if np.isnan(cell) else int(cell) if cell.is_integer() else cell
    return cell
