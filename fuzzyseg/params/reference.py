"""The reference page, made from the parameter model: `python -m fuzzyseg.params.reference`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pydantic import BaseModel

from fuzzyseg.params import Params

INTRODUCTION = """# Parameters

Set these in a file given to `--params`, with `--set section.key=value`, or in Python by their last
name. `--set` overrides the file, and the file overrides `--preset`.

This page is made by `python -m fuzzyseg.params.reference > docs/parameters.md`.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_KINDS = {"array": "list", "object": "mapping", "string": "text", "boolean": "`true`, `false`"}


class DescribedKey(NamedTuple):
    key: str
    default: str
    values: str
    meaning: str


def described_keys() -> list[DescribedKey]:
    """Those outside any section come first."""
    sections = {name: type(value) for name, value in Params() if isinstance(value, BaseModel)}
    keys = [each for each in _keys_of(Params, "") if each.key not in sections]
    return keys + [each for name, part in sections.items() for each in _keys_of(part, f"{name}.")]


def reference_page() -> str:
    parts = [INTRODUCTION]
    for section, keys in groupby(described_keys(), lambda each: each.key.rpartition(".")[0]):
        lines = [f"## {section}\n"] * bool(section)
        lines += ["| Key | Default | Values | Meaning |", "|---|---|---|---|"]
        for key, default, *rest in keys:
            cells = f"`{key}`", default and f"`{default}`", *rest
            lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


def _keys_of(model: type[BaseModel], prefix: str) -> Iterator[DescribedKey]:
    schemas, defaults = model.model_json_schema()["properties"], model().model_dump(mode="json")
    meanings = dict(_docstrings(model))
    for name in model.model_fields:
        default = "" if defaults.get(name) in (None, [], {}) else json.dumps(defaults[name])
        values, meaning = ", ".join(_values(schemas[name])), meanings.get(name, "")
        yield DescribedKey(
            prefix + name, default.replace('"', ""), values, " ".join(meaning.split())
        )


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
