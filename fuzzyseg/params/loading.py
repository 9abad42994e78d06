"""Parameters from presets, YAML files and `--set`."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fuzzyseg.errors import InputError
from fuzzyseg.params import Params

Validated = TypeVar("Validated", bound=BaseModel)

PRESETS = Path(__file__).parent.parent / "presets"

_COLOUR = r"#(?:[0-9a-fA-F]{6}|[0-9a-fA-F]{3})(?=\s*(?:$|[,\]}#]))"
# A colour where a value should start, on a line that has opened no quote or comment.
_UNQUOTED_COLOUR = re.compile(rf"""(?:[^#"']|"[^"]*"|'[^']*')*[-:,\[]\s*({_COLOUR})""")


def load_params(
    file: str | Path | None = None, preset: str | None = None, overrides: Mapping[str, Any] = {}
) -> Params:
    """Defaults, then the preset, then the file, then overrides such as `{"segment.window": 5}`."""
    layers = [read_preset(preset) if preset else {}, read_yaml(file) if file else {}, overrides]
    tree: dict[str, Any] = {}
    for layer in layers:
        for key, value in _leaves(layer, Params):
            _place(tree, key, value)
    return validated(Params, tree)


def with_overrides(params: Params, overrides: Mapping[str, Any]) -> Params:
    """A copy with some dotted keys changed."""
    project = {"project": params.project.model_dump(exclude_unset=True)}
    given = dict(_leaves(params.model_dump(exclude_unset=True) | project, Params))
    return load_params(overrides=given | dict(_leaves(overrides, Params)))


def joined(*ways: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides that one command or call gives in several ways, which must not contradict."""
    overrides: dict[str, Any] = {}
    for key, value in (leaf for way in ways for leaf in dict(_leaves(way, Params)).items()):
        # Compared as parameters, since "6" and 6 are the same setting.
        both = (load_params(overrides={key: each}) for each in (overrides.get(key), value))
        if key in overrides and next(both) != next(both):
            raise InputError(f"{key} is given as both {overrides[key]} and {value}. Keep one.")
        overrides[key] = value
    return overrides


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """Overrides from `KEY=VALUE` texts, each value being read as YAML."""
    overrides: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting}: write KEY=VALUE, such as segment.window=5.")
        # A command line has no comments, so a # there starts a colour.
        quoted = re.sub(rf"""(?<![\w"'])({_COLOUR})""", r'"\1"', value)
        parsed = _parse(quoted, f"--set {key}")
        if overrides.get(key := key.strip(), parsed) != parsed:
            logging.getLogger("fuzzyseg").warning("%s is set twice, and the last counts.", key)
        overrides[key] = parsed
    return overrides


def read_preset(name: str) -> dict[str, Any]:
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = presets.get(name.strip().lower().replace("_", "-"))
    if path is None:
        raise InputError(f"There is no preset '{name}'. Choose from: {', '.join(presets)}.")
    return read_yaml(path)


def read_yaml(path: str | Path) -> dict[str, Any]:
    """A file's keys and values, in whichever encoding an editor saved it."""
    try:
        content = Path(path).read_bytes()
        text = content.decode(
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    for number, line in enumerate(text.splitlines(), 1):
        if found := _UNQUOTED_COLOUR.match(line):
            raise InputError(
                f'{path}, line {number}: YAML reads {found[1]} as a comment. Write "{found[1]}".'
            )
    tree = _parse(text, str(path))
    if not isinstance(tree, dict | None):
        raise InputError(f"{path} must hold keys and values, such as 'seed: 1'.")
    return tree or {}


def validated(model: type[Validated], given: Mapping[str, Any]) -> Validated:
    """The model, or an error of one line that names the first bad key."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise InputError(_explain(model, error.errors())) from None


def _parse(text: str, origin: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import DuplicateKeyError
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{origin}, line {mark.line + 1}" if mark and "\n" in text else origin
        problem = str(getattr(error, "problem", None) or error).splitlines()[0]
        if isinstance(error, DuplicateKeyError):
            key = problem.split('"')[1]
            raise InputError(f"{place}: '{key}' is given twice. Keep one.") from None
        raise InputError(
            f"{place} is not valid YAML: {problem}. Indent with spaces, and put text that "
            "holds punctuation in single quotes."
        ) from None


def _sections(model: type[BaseModel]) -> dict[str, type[BaseModel]]:
    return {
        name: field.annotation
        for name, field in model.model_fields.items()
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
    }


def _leaves(tree: Mapping[str, Any], model: type[BaseModel]) -> Iterator[tuple[str, Any]]:
    """Dotted keys and values. Sections are merged key by key; any other mapping is one value."""
    sections = _sections(model)
    for key, value in tree.items():
        if key in sections and isinstance(value, Mapping | None):
            yield from ((f"{key}.{k}", v) for k, v in _leaves(value or {}, sections[key]))
        else:
            # One spelling, so that a later setting replaces an earlier one.
            yield re.sub(r"^(output\.)?colors\b", r"\1colours", str(key)), value


def _place(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        # Copied, because the mapping may be the caller's.
        tree[parent] = dict(tree[parent]) if isinstance(tree.get(parent), Mapping) else {}
        tree = tree[parent]
    tree[last] = value


def _keys(model: type[BaseModel]) -> list[str]:
    nested = (f"{name}.{key}" for name, part in _sections(model).items() for key in _keys(part))
    return [*model.model_fields, *nested]


def _explain(model: type[BaseModel], errors: list[ErrorDetails]) -> str:
    keys, first = _keys(model), errors[0]
    location = [str(part) for part in first["loc"]]
    if first["type"] == "extra_forbidden":
        return _explain_unknown(".".join(location), first["input"], keys)
    # Past the key, a location names the branch of a union or the item of a list.
    while location and ".".join(location) not in keys:
        location.pop()
    key, depth = ".".join(location), len(location)
    if first["type"] == "model_type":
        inside = next(name for name in keys if name.startswith(f"{key}."))
        return f"'{key}' is a section. Set a key inside it, such as {inside}."
    reasons = dict.fromkeys(
        error["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
        for error in errors
        if error["loc"][:depth] == first["loc"][:depth]
    )
    subject = key if isinstance(first["input"], dict) else f"{key} = {first['input']!r}"
    return f"{subject or 'Parameters'}: {', or '.join(reasons)}."


def _explain_unknown(key: str, value: Any, keys: list[str]) -> str:
    if isinstance(value, dict) and value:
        key = f"{key}.{next(iter(value))}"
    name = key.rpartition(".")[2].lower()
    misplaced = [known for known in keys if known.rpartition(".")[2] == name]
    by_name = {known.rpartition(".")[2]: known for known in keys}
    nearest = (
        get_close_matches(key.lower(), keys, n=1, cutoff=0.85)
        or get_close_matches(key.lower(), misplaced, n=1, cutoff=0)
        or [by_name[match] for match in get_close_matches(name, by_name, n=1, cutoff=0.75)]
        or get_close_matches(key.lower(), [known for known in keys if "." in known], n=1, cutoff=0)
        or keys
    )
    return f"Unknown key '{key}'. Did you mean '{nearest[0]}'?"
