"""Telling whether a file has changed."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import IO

from xxhash import xxh3_128

from fuzzyseg.execute.executor import Executor
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.remote import entity_tags, map_for
from fuzzyseg.store.folders import Folder

BLOCK_BYTES = 1 << 20
LARGE_BYTES = 4 << 30
PART_BYTES = 256 << 20
"""A larger file than `LARGE_BYTES` is hashed in parts of this size, which workers can share."""
END_BYTES = 1 << 16
# On Windows, st_ctime is the time of creation.
HAS_CHANGE_TIME = os.name != "nt"
TAG = "etag:"


def hash_stream(file: IO[bytes]) -> str:
    """What `xxh128sum` prints. It keeps up with any disk, which SHA-256 does not."""
    digest = xxh3_128()
    with file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
    return f"xxh128:{digest.hexdigest()}"


def is_large(source: str | Path) -> bool:
    return Path(source).is_file() and Path(source).stat().st_size > LARGE_BYTES


def _hash_file(path: Path, executor: Executor) -> str:
    if not is_large(path):
        return hash_stream(path.open("rb"))
    starts = range(0, path.stat().st_size, PART_BYTES)
    parts = executor.unbatched.map(partial(_hash_part, path, PART_BYTES), starts, "Hashing")
    return f"xxh128-parts:{xxh3_128(b''.join(parts)).hexdigest()}"


def _hash_part(path: Path, size: int, start: int) -> bytes:
    digest = xxh3_128()
    with path.open("rb") as file:
        file.seek(start)
        for done in range(0, size, BLOCK_BYTES):
            digest.update(file.read(min(BLOCK_BYTES, size - done)))
    return digest.digest()


def fingerprint(*values: object) -> str:
    return xxh3_128(json.dumps(values, default=repr).encode()).hexdigest()


def for_each(ask: Callable[[str], str | None], sources: Sequence[str]) -> dict[str, str | None]:
    """A stamp or hash of each source. A STAC search can have thousands, each a request away."""
    return dict(zip(sources, map_for(sources)(ask, sources), strict=True))


def stamp(source: str) -> str | None:
    """Cheap text that changes whenever the content may have. None if the source offers none."""
    if is_url(source):
        return _remote_stamp(source)
    with suppress(OSError):
        return fingerprint(source, list(map(_file_stamp, _files(Path(source)))))
    return None


def tag_stamp(etag: str) -> str:
    """The stamp, and the hash, of a URL with this ETag."""
    return TAG + etag.strip('"')


@dataclass(frozen=True)
class ContentHashes:
    """Hashes of files, folders and URLs. A file is read again only when its stamp changes."""

    folder: Folder

    def of(self, source: str | Path, executor: Executor | None = None) -> str | None:
        before = stamp(str(source))
        if known := self.recall(before):
            return known
        if before is None:
            return None
        root = Path(source)
        parts = {
            path.relative_to(root).as_posix(): _hash_file(path, executor or Executor())
            for path in _files(root)
        }
        digest = parts.get(".") or f"xxh128:{fingerprint(parts)}"
        if stamp(str(source)) == before:
            self.folder.write(before, digest.encode())
        return digest

    def recall(self, stamped: str | None) -> str | None:
        """The hash that a source had when it bore this stamp, if that is known."""
        if stamped is None or stamped.startswith(TAG):
            return stamped
        known = self.folder.read(stamped) or b""
        return known.decode() if re.fullmatch(rb"xxh128(-parts)?:[0-9a-f]{32}", known) else None


def _file_stamp(path: Path) -> tuple[object, ...]:
    """A program can set the time of modification back, but not the time of change."""
    stat = path.stat()
    changed = stat.st_ctime_ns if HAS_CHANGE_TIME else _hash_of_ends(path, stat.st_size)
    return stat.st_size, stat.st_mtime_ns, changed, stat.st_ino


def _hash_of_ends(path: Path, size: int) -> str:
    """They hold the headers and, in most formats, the index of the compressed blocks."""
    with path.open("rb") as file:
        head = file.read(END_BYTES)
        file.seek(max(size - END_BYTES, 0))
        return xxh3_128(head + file.read()).hexdigest()


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # Windows would order the paths themselves without regard to case.
    return sorted((each for each in path.rglob("*") if each.is_file()), key=attrgetter("parts"))


def _remote_stamp(url: str) -> str | None:
    # Each protocol has errors of its own, and the reader reports any that matter.
    with suppress(Exception):
        tags = [tag or "" for tag in entity_tags(url)]
        if tags and all(tags):
            return tag_stamp(tags[0] if len(tags) == 1 else fingerprint(tags))
    return None
