"""The reference page, made from the parameter model: `python -m fuzzyseg.params.reference`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel

from fuzzyseg.params import Params

INTRODUCTION = """# Parameters

Set these in a file given to `--params`, with `--set section.key=value`, or in Python by their last
name. `--set` overrides the file, and the file overrides `--preset`.

This page is made by `python -m fuzzyseg.params.reference > docs/parameters.md`.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {"array": "list", "object": "mapping", "string": "text", "boolean": "`true`, `false`"}


def reference_page() -> str:
    sections = {name: type(value) for name, value in Params() if isinstance(value, BaseModel)}
    tables = [_table(Params, "", skip=set(sections))]
    tables += [f"## {name}\n\n{_table(part, f'{name}.', set())}" for name, part in sections.items()]
    return "\n".join([INTRODUCTION, *tables])


def _table(model: type[BaseModel], prefix: str, skip: set[str]) -> str:
    schemas, defaults = model.model_json_schema()["properties"], model().model_dump(mode="json")
    lines = ["| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    meanings = dict(_docstrings(model))
    for name in model.model_fields:
        if name not in skip:
            default = "" if defaults[name] in (None, [], {}) else f"`{json.dumps(defaults[name])}`"
            cells = [
                f"`{prefix}{name}`",
                default.replace('"', ""),
                ", ".join(_values(schemas[name])),
                " ".join(meanings.get(name, "").split()),
            ]
            lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
    return "\n".join(lines) + "\n"


def _docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """pydantic could read them too, but would do so at every start of the program."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, text


def _values(schema: dict[str, Any]) -> Iterator[str]:
    for option in schema.get("anyOf", [schema]):
        kind = option.get("type", "object")
        if choices := option.get("enum", [option["const"]] if "const" in option else []):
            yield from (f"`{choice}`" for choice in choices)
        elif kind != "null":
            bounds = [f"{sign} {option[key]:g}" for key, sign in _BOUNDS.items() if key in option]
            yield f"{_KINDS.get(kind, kind)} {' and '.join(bounds)}".strip()


if __name__ == "__main__":
    print(reference_page(), end="")
