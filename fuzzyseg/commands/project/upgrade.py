"""Bringing the files that a project copied up to this release, and losing none of its edits."""

import codecs
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fuzzyseg.commands.project.creation import commit_files, record_python, require_git
from fuzzyseg.commands.project.git import Git, GitError
from fuzzyseg.commands.project.params_file import upgrade_params
from fuzzyseg.commands.project.stock import (
    MANIFEST,
    PARAMS,
    PIPELINE,
    SETTINGS,
    Manifest,
    blob_id,
    read_manifest,
    stock_files,
    template,
    with_lf,
)
from fuzzyseg.errors import InputError
from fuzzyseg.params.loading import read_yaml
from fuzzyseg.store.folders import DiskFolder, unused_name
from fuzzyseg.temporary import temporary_folder

# 0.1.0 left no manifest in its projects.
FIRST_MANIFEST = Path(__file__).with_name("manifest-0.1.0.json")
LINKS = "data/links"


@dataclass(frozen=True)
class FileChange:
    name: str
    content: bytes | None
    """None deletes the file."""
    note: str
    keeps_a_copy: bool = False


def upgrade_project(folder: Path) -> list[str]:
    """Return a line for each change. They are committed, unless they meet uncommitted work."""
    require_git()
    folder = folder.expanduser().resolve()
    if folder == template() or not all((folder / name).is_file() for name in (PIPELINE, PARAMS)):
        raise InputError(f"{folder} is not a project that `fuzzyseg init` made. Check the path.")
    git = Git(folder)
    earlier = read_manifest(folder / MANIFEST if (folder / MANIFEST).exists() else FIRST_MANIFEST)
    changes = list(_changes(git, earlier, stock_files()))
    names = [change.name for change in changes]
    present = [name for name in names if (folder / name).exists()]
    in_git = git.succeeds("rev-parse", "--verify", "HEAD")
    is_clean = in_git and not (present and git("status", "--porcelain", "--", *present))

    notes = [_apply(change, folder) for change in changes]
    _remove_links(folder / LINKS)
    if in_git:
        record_python(git)
    if is_clean and names:
        commit_files(git, names, "Upgrade the fuzzyseg project")
    elif in_git and names:
        # DVC's queued experiments see only the files that git knows.
        git("add", "--force", "--", *(name for name in names if name not in present), MANIFEST)
        notes.append("Nothing is committed, since you have uncommitted edits to these files.")
    return notes


def _changes(git: Git, earlier: Manifest, stock: dict[str, bytes]) -> Iterator[FileChange]:
    """The manifest comes last, so that an upgrade that was cut off can be run again."""
    pipeline = b""
    for name, new in stock.items():
        path = git.folder / name
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file of the project belongs. Move it.")
        if name == MANIFEST:
            yield from _retired(git.folder, earlier, stock, pipeline)
        if not path.exists():
            change: FileChange | None = FileChange(name, new, "added")
        elif name == PARAMS:
            change = _params_change(path, earlier, new)
        else:
            change = _file_change(git, name, earlier.files.get(name, []), new)
        if name == PIPELINE:
            pipeline = (change and change.content) or path.read_bytes()
        if change:
            yield change


def _file_change(git: Git, name: str, earlier: list[str], new: bytes) -> FileChange | None:
    own = with_lf((git.folder / name).read_bytes())
    if own == new:
        return None
    if name == MANIFEST or blob_id(own) in earlier:
        return FileChange(name, new, "refreshed")
    if blob_id(new) in earlier[:1]:
        return None
    if (merged := _merged(git, own, earlier, new)) is not None:
        return (
            FileChange(name, merged, "refreshed, with your edits in it") if merged != own else None
        )
    if name in SETTINGS:
        return None
    return FileChange(name, new, "replaced", keeps_a_copy=True)


def _merged(git: Git, own: bytes, earlier: list[str], new: bytes) -> bytes | None:
    """None if the edits meet this release's changes, or git no longer has what was edited."""
    known = next((blob for blob in earlier if git.succeeds("cat-file", "-e", blob)), None)
    if known is None:
        return None
    with temporary_folder() as scratch, suppress(GitError):
        paths = [Path(scratch, role) for role in ("own", "earlier", "new")]
        contents = own, git.output("cat-file", "blob", known), new
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        git("merge-file", *map(str, paths))
        # No commit will hold this release's file, and the next upgrade needs it.
        blob = git("hash-object", "-w", "--no-filters", str(paths[2]))
        git("update-ref", f"refs/fuzzyseg/stock/{blob}", blob)
        return paths[0].read_bytes()
    return None


def _params_change(path: Path, earlier: Manifest, new: bytes) -> FileChange | None:
    read_yaml(path)  # Refuses what is not YAML.
    own = path.read_bytes()
    mark = codecs.BOM_UTF8 if own.startswith(codecs.BOM_UTF8) else b""
    try:
        text = with_lf(own).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8. Save it as that, and upgrade again.") from None
    text, changes = upgrade_params(text, earlier.params, new.decode())
    content = mark + (text.replace("\n", "\r\n") if b"\r\n" in own else text).encode()
    return FileChange(PARAMS, content, "; ".join(changes)) if changes else None


def _retired(
    folder: Path, earlier: Manifest, stock: dict[str, bytes], pipeline: bytes
) -> Iterator[FileChange]:
    """Files that this release has dropped, unless they are edited or a stage still uses them."""
    for name, blobs in earlier.files.items():
        path, is_used = folder / name, f" {name} ".encode() in pipeline
        if name in stock or is_used or not path.is_file():
            continue
        if blob_id(with_lf(path.read_bytes())) in blobs:
            yield FileChange(name, None, "removed")


def _apply(change: FileChange, folder: Path) -> str:
    path, note = folder / change.name, change.note
    if change.keeps_a_copy:
        copy = shutil.copy(path, unused_name(path, "yours"))
        note += f". Your edits could not be merged, and are in {Path(copy).name}"
    if change.content is None:
        path.unlink()
    else:
        DiskFolder(path.parent).write(path.name, change.content)
    return f"{change.name}: {note}."


def _remove_links(folder: Path) -> None:
    """The symbolic links through which 0.1.0 watched files. Anything else there stays."""
    for path in (folder / "library", *folder.glob("files/*")):
        if path.is_symlink() or path.name == "count":
            path.unlink()
    for path in (folder / "files", folder):
        with suppress(OSError):
            path.rmdir()
