"""The content of files that parameters name: a path alone does not say when one has changed."""

from pathlib import Path

from fuzzyseg.core.errors import InputError
from fuzzyseg.io.locations import is_url
from fuzzyseg.jobs.hashing import ContentHashes
from fuzzyseg.jobs.provenance import files_of


def hash_named(key: str, path: str | Path | None, hashes: ContentHashes) -> list[str | None]:
    files = files_of(path)
    if files and not is_url(files[0]) and not Path(files[0]).exists():
        raise InputError(f"{key}: {path} does not exist. Check the path.")
    return [hashes.of(file) for file in files]
