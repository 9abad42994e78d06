"""The files that a job names beside its image. DVC's stages and `reprocess` follow each of them."""

import os
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from fuzzyseg.errors import InputError
from fuzzyseg.examples.class_file import class_file_of
from fuzzyseg.io.listing import split_layer
from fuzzyseg.io.locations import is_url
from fuzzyseg.store.hashing import ContentHashes

# By key in params.yaml. For `project.NAME`, a request has a field NAME: a path, or a list of them.
MODELS = ("project.model", "project.previous")
BEFORE_LABELLING = ("input.area", "input.mask", "project.examples", *MODELS)
"""Those that decide the model or the raw labels."""
AFTER_LABELLING = ("project.truth", "project.zones", "postprocess.corrections")
ALL = BEFORE_LABELLING + AFTER_LABELLING
HASHED_PARTS = (".dbf", ".prj")
"""A shapefile's attributes and CRS. Adding one would refit every dataset that names a shapefile."""


def named_files(request: Any, keys: tuple[str, ...] = ALL) -> dict[str, list[str]]:
    """The absolute paths or URLs under each key that is set, with a shapefile's companions."""
    named: dict[str, list[str]] = {}
    for key in keys:
        section, _, name = key.partition(".")
        of_project = section == "project"
        given = getattr(request, name, None) if of_project else attrgetter(key)(request.params)
        for path in given if isinstance(given, list | tuple) else [given]:
            if files := with_companions(path) if isinstance(path, str | Path) else []:
                if not is_url(files[0]) and not Path(files[0]).exists():
                    raise InputError(f"{key}: {path} does not exist. Check the path.")
                named[key] = [*named.get(key, ()), *files]
    return named


def hash_files(named: Mapping[str, list[str]], hashes: ContentHashes) -> dict[str, list[Any]]:
    """Their content, since a path does not say when its file changes."""
    return {key: [hashes.of(file) for file in files] for key, files in named.items()}


def with_companions(path: str | Path | None) -> list[str]:
    """A file and its companions: a shapefile's attributes and CRS, and the page's colours."""
    if not path:
        return []
    main = resolved(split_layer(str(path))[0])
    parts = HASHED_PARTS if main.lower().endswith(".shp") else ()
    companions = (Path(main).with_suffix(suffix) for suffix in parts)
    found = filter(os.path.exists, (*companions, class_file_of(str(path))))
    return [main, *map(str, found)]


def resolved(location: str | Path) -> str:
    is_address = is_url(str(location)) or str(location).startswith("/vsi")
    return str(location) if is_address else str(Path(location).resolve())
