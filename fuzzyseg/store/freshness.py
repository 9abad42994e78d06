"""The one key that says whether saved work still holds: for a run, a DVC stage or a dataset."""

import os
import re
from functools import cache
from pathlib import Path

from xxhash import xxh3_128

from fuzzyseg.params import Params
from fuzzyseg.store.hashing import fingerprint

LIBRARY = Path(__file__).parent.parent
AFTER_LABELLING = {"postprocess", "evaluate", "output"}
"""The sections of the parameters that change neither the model nor the raw labels."""

# Code that only talks to the user or starts a job, and code that runs only after labelling.
# Presets are absent too: what they set is among the parameters.
_NEVER_CHANGES_A_RESULT = (
    *("__", "cli/", "report/", "synthetic", "pipeline", "params/reference", "params/unused"),
    *("commands/check", "commands/compare/", "commands/label/", "commands/project/"),
    *("chain/forecast", "params/writing"),
)
_RUNS_AFTER_LABELLING = ("postprocess/", "export/", "evaluate/", "zones/", "chain/delivery")
_COMMENT_OR_BLANK_LINE = re.compile(rb"\n *+(?:#.*+|)(?=\n)")


def freshness_key(params: Params, *inputs: object, raw_labels: bool = False) -> str:
    """Changes with whatever decides a result or, with `raw_labels`, only its uncleaned labels.

    `inputs` stand for the data: the hashes of files, a model, a grid.
    """
    settings = params.model_dump(exclude=AFTER_LABELLING if raw_labels else None)
    return fingerprint(settings, code_hash(raw_labels), *inputs)


@cache
def code_hash(raw_labels: bool = False) -> str:
    """Of the installed source without its docstrings and comments, so any other edit counts."""
    skipped = _RUNS_AFTER_LABELLING if raw_labels else ()
    return fingerprint(*(code for name, code in _sources(LIBRARY) if not name.startswith(skipped)))


@cache
def _sources(library: Path) -> list[tuple[str, str]]:
    """Each file's path in the library, and a digest of its code."""
    found = []
    for folder, folders, files in os.walk(library):
        folders[:] = set(folders) - {"__pycache__"}
        place = Path(folder).relative_to(library).as_posix()
        for file in files:
            name = f"{place}/{file}".removeprefix("./")
            if name.endswith(".py") and not name.startswith(_NEVER_CHANGES_A_RESULT):
                found.append((name, xxh3_128(_code_in(Path(folder, file))).hexdigest()))
    return sorted(found)


def _code_in(file: Path) -> bytes:
    """Parsing the source would take longer than mapping a small image."""
    parts = (b"\n" + file.read_bytes().replace(b"\r\n", b"\n")).split(b'"""')
    code = parts[0]
    for quoted, following in zip(parts[1::2], parts[2::2], strict=False):
        is_docstring = not code[code.rfind(b"\n") :].strip()
        code += following if is_docstring else b'"""%s"""%s' % (quoted, following)
    return _COMMENT_OR_BLANK_LINE.sub(b"", code)
