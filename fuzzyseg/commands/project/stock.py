"""A project's files as a release ships them, and the record by which an upgrade knows them."""

import hashlib
import json
import logging
import re
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fuzzyseg.commands.project.params_file import entry_texts
from fuzzyseg.errors import InputError
from fuzzyseg.store.freshness import LIBRARY, code_hash

PARAMS = "params.yaml"
PIPELINE = "dvc.yaml"
MANIFEST = "fuzzyseg.json"
DVC_CONFIG = ".dvc/config"
ESSENTIAL = (PIPELINE, PARAMS, "flows/*.py", "tasks/*.py")
SETTINGS = (
    *(".gitignore", ".dvcignore", DVC_CONFIG, ".dvc/.gitignore"),
    *("data/.gitignore", "data/.dvcignore"),
)


class Manifest(BaseModel):
    """`fuzzyseg.json`. DVC's stages depend on it, so they run again after an upgrade."""

    version: str
    library: str = ""
    files: dict[str, list[str]]
    """Git's ids of what each file held when it was copied, the latest first."""
    params: dict[str, str]
    """The text of each key of params.yaml."""


def read_manifest(path: Path) -> Manifest:
    """Refuses one from a later release, whose flows and results this one may not understand."""
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{path} is not as fuzzyseg wrote it. Restore it, or move it.") from None
    if _release(manifest.version) > _release(installed := version("fuzzyseg")):
        raise InputError(
            f"The project is for fuzzyseg {manifest.version}, but {installed} is installed. "
            f"Install {manifest.version} or later."
        )
    return manifest


def check_release() -> None:
    """Say if the project in the working directory was made with another fuzzyseg than this."""
    if Path(MANIFEST).exists():
        made, installed = read_manifest(Path(MANIFEST)), version("fuzzyseg")
        if (made.version, made.library) != (installed, code_hash()):
            logging.getLogger("fuzzyseg").warning(
                "The project is for %s, and %s is installed, so its maps may differ from a "
                "teammate's. `fuzzyseg init --upgrade .` brings it up to date.",
                f"{'another build of ' * (made.version == installed)}fuzzyseg {made.version}",
                installed,
            )


def _release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:3]]


def template() -> Path:
    """A clone is the project itself, and a wheel has a copy beside the package."""
    root = LIBRARY.parent
    return root if (root / PIPELINE).exists() else root / "fuzzyseg-project"


def stock_files() -> dict[str, bytes]:
    """By their path in a project, with the manifest last."""
    root = template()
    paths = (path for pattern in (*ESSENTIAL, *SETTINGS) for path in sorted(root.glob(pattern)))
    files = {path.relative_to(root).as_posix(): with_lf(path.read_bytes()) for path in paths}
    # Only a clone of fuzzyseg holds the library, for DVC to watch.
    files[PIPELINE] = files[PIPELINE].replace(b"- fuzzyseg\n", f"- {MANIFEST}\n".encode())
    manifest = Manifest(
        version=version("fuzzyseg"),
        library=code_hash(),
        files={name: [blob_id(content)] for name, content in files.items()},
        params=entry_texts(files[PARAMS].decode()),
    )
    return files | {MANIFEST: f"{json.dumps(manifest.model_dump(), indent=1)}\n".encode()}


def with_lf(content: bytes) -> bytes:
    """Git gives Windows other line endings, which are no edit."""
    return content.replace(b"\r\n", b"\n")


def blob_id(content: bytes) -> str:
    """With it, the project's own history gives a file back as it was before the user's edits."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()
