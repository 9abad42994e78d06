"""Editing a params.yaml line by line, so that its comments and the user's own text stay."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from textwrap import dedent, indent
from typing import Any

from ruamel.yaml import YAML, YAMLError


def entry_texts(text: str) -> dict[str, str]:
    """The lines of each value, with its comment, by a key such as `seed` or `segment.window`."""
    lines, spans = text.splitlines(keepends=True), _spans(text)
    sections = {key.partition(".")[0] for key in spans if "." in key}
    return {key: dedent("".join(lines[at])) for key, at in spans.items() if key not in sections}


def with_values(text: str, values: Mapping[str, Any]) -> str:
    """The stock file with other values, each beside the comment that its key had."""
    for key, value in values.items():
        _, mark, comment = entry_texts(text).get(key, "").partition("# ")
        entry = f"{key.rpartition('.')[2]}: {json.dumps(value, ensure_ascii=False)}"
        text = _with_entry(text, key, f"{entry:30}  {mark}{comment}".rstrip() + "\n", None)
    return text


def upgrade_params(text: str, earlier: Mapping[str, str], stock: str) -> tuple[str, list[str]]:
    """The new text and what changed in it. `earlier` has the entries that it was copied with.

    A key that the user has deleted stays away, and one whose line they have touched stays as it is.
    """
    text, changes, before = text if text.endswith("\n") else f"{text}\n", [], None
    for key, entry in entry_texts(stock).items():
        own, values = entry_texts(text).get(key), _values(text)
        is_new = key not in earlier and key not in values
        if is_new or (own and own == earlier.get(key) and _values(own) != _values(entry)):
            edited = _with_entry(text, key, entry, before)
            # Lines cannot be put into every way of writing YAML, such as {a: 1}.
            if _values(edited) == values | {key: _values(stock)[key]}:
                text = edited
                changes.append(f"{key} is {'added' if is_new else 'at its new default'}")
        before = key if key in _spans(text) else before
    return text, changes


def _with_entry(text: str, key: str, entry: str, before: str | None) -> str:
    """In the key's place, or after the key `before` it, or else at the end of its section."""
    lines, spans = text.splitlines(keepends=True), _spans(text)
    section = key.rpartition(".")[0]
    siblings = [each for each in spans if each.rpartition(".")[0] == section]
    if not siblings:
        return f"{text}\n{section}:\n{indent(entry, '  ')}"
    anchor = spans[next(each for each in (key, before, siblings[-1]) if each in siblings)]
    first = lines[anchor.start]
    margin = first[: len(first) - len(first.lstrip())]
    lines[anchor if key in spans else slice(anchor.stop, anchor.stop)] = [indent(entry, margin)]
    return "".join(lines)


def _spans(text: str) -> dict[str, slice]:
    """The lines of each section's heading and of each key, without the comments that follow."""
    tree: Any = YAML().load(text) or {}
    lines, starts = text.splitlines(), {}
    for name, section in tree.items():
        starts[str(name)] = tree.lc.key(name)[0]
        if isinstance(section, dict) and not section.fa.flow_style():  # type: ignore[attr-defined]
            own = getattr(section.lc, "data", None) or {}  # type: ignore[attr-defined]
            starts |= {f"{name}.{key}": place[0] for key, place in own.items()}
    spans = {}
    for key, (start, stop) in zip(starts, pairwise([*starts.values(), len(lines)]), strict=True):
        while stop > start + 1 and lines[stop - 1].lstrip()[:1] in ("", "#"):
            stop -= 1
        spans[key] = slice(start, stop)
    return spans


def _values(text: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    with suppress(YAMLError):
        for name, section in (YAML(typ="safe").load(text) or {}).items():
            inside = section.items() if isinstance(section, dict) and section else ()
            values |= {f"{name}.{key}": value for key, value in inside} or {name: section}
    return values
