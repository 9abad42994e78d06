"""Makes the Python reference from the docstrings: `python -m docs.api_page > docs/api.md`."""

import inspect
import re

import fuzzyseg
from fuzzyseg import pipeline

INTRODUCTION = """# Python reference

Bad input raises `fuzzyseg.InputError`, and notes go to the logger `fuzzyseg`.
[Parameters](parameters.md) lists the keywords.

This page is made by `python -m docs.api_page > docs/api.md`.
"""
PUBLIC = (
    *("segment", "fit", "run", "change", "Model", "Model.predict"),
    *("Result", "Result.memberships", "Result.compute", "Result.save"),
)


def api_page() -> str:
    project = f"## fuzzyseg.pipeline\n\n{inspect.getdoc(pipeline)}\n"
    return "\n".join([INTRODUCTION, *map(_entry, PUBLIC), project])


def _entry(path: str) -> str:
    target = fuzzyseg
    for name in path.split("."):
        target = getattr(target, name)
    call = ""
    if inspect.isfunction(target):
        signature = inspect.signature(target)
        bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
        call = str(inspect.Signature([each for each in bare if each.name != "self"]))
    summary, *sections = re.split(r"^(\w+)\n-+\n", inspect.getdoc(target), flags=re.MULTILINE)
    parts = [f"## {path}", *[f"`{path}{call}`"] * bool(call), summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"**{title}**", body.strip() if title == "References" else _as_list(body)]
    return "\n\n".join(parts) + "\n"


def _as_list(body: str) -> str:
    """Each entry is a line of names and perhaps a type, with its meaning indented below."""
    items = []
    for entry in re.split(r"\n(?=\S)", body.strip()):
        head, _, meaning = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        described = f"`{names}`" + f" ({kind})" * bool(kind)
        items.append(f"- {described}" + f": {' '.join(meaning.split())}" * bool(meaning))
    return "\n".join(items)


if __name__ == "__main__":
    print(api_page(), end="")
