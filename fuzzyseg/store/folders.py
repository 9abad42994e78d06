"""A folder on a disk or in a bucket, with the few operations that results need."""

import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from fuzzyseg.errors import InputError
from fuzzyseg.io.remote import filesystem, retried

PART_BYTES = 8 << 20
MOST_PARTS = 9000
CONFLICTS = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class Folder(ABC):
    """It pickles, exists once something is written in it, and never shows half a file."""

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder": ...

    @abstractmethod
    def names(self) -> list[str]:
        """The files and folders directly inside, sorted."""

    @abstractmethod
    def open(self, name: str) -> IO[bytes]: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def remove(self, name: str) -> None:
        """Delete a file or a whole folder, if it is there."""

    @abstractmethod
    def move(self, name: str, target: "Folder") -> None:
        """Move a file or a whole folder into another folder of the same kind."""

    @abstractmethod
    def copy(self, names: Collection[str], target: "Folder") -> None:
        """Put files in another folder of the same kind too, without reading them."""

    def read(self, name: str) -> bytes | None:
        try:
            with self.open(name) as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def read_span(self, name: str, start: int, stop: int) -> bytes | None:
        """Part of a file, which is shorter only where the file ends."""
        with suppress(FileNotFoundError, NotADirectoryError), self.open(name) as file:
            end = file.seek(0, os.SEEK_END)
            return file.read(min(stop, end) - file.seek(min(start, end)))
        return None

    def keep_only(self, name: str) -> "Folder":
        """`self / name`, after deleting whatever lies beside it."""
        for other in self.names():
            if other != name:
                self.remove(other)
        return self / name


def folder_at(place: str | Path) -> Folder:
    scheme, is_url, path = str(place).partition("://")
    if not is_url:
        return DiskFolder(Path(place).expanduser().resolve())
    if scheme != "s3":
        raise InputError(f"Results cannot be written over {scheme}://. Give a folder or s3://.")
    return BucketFolder(path.strip("/"))


def unused_name(path: Path, ending: str) -> Path:
    """A place for a copy beside a file, such as `labels.tif.damaged-1`."""
    names = (path.with_name(f"{path.name}.{ending}-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:  # exFAT drives and some network shares have no hard links.
        shutil.copyfile(source, target)


@dataclass(frozen=True)
class DiskFolder(Folder):
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "DiskFolder":
        return DiskFolder(self.path / name)

    def names(self) -> list[str]:
        return sorted(child.name for child in self.path.iterdir()) if self.path.is_dir() else []

    def open(self, name: str) -> IO[bytes]:
        return (self.path / name).open("rb")

    def write(self, name: str, content: bytes) -> None:
        # Unique, because a cluster may run one task twice at once.
        unfinished = self._made() / f"{uuid.uuid4().hex}.partial"
        try:
            unfinished.write_bytes(content)
            unfinished.replace(self.path / name)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise

    def remove(self, name: str) -> None:
        path = self.path / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)

    def move(self, name: str, target: Folder) -> None:
        assert isinstance(target, DiskFolder)
        (self.path / name).replace(target._made() / name)

    def copy(self, names: Collection[str], target: Folder) -> None:
        assert isinstance(target, DiskFolder)
        destination = target._made()
        for name in names:
            link_or_copy(self.path / name, destination / name)

    def _made(self) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path


@dataclass(frozen=True)
class BucketFolder(Folder):
    key: str
    """The bucket and the prefix."""

    def __str__(self) -> str:
        return f"s3://{self.key}"

    def __truediv__(self, name: str) -> "BucketFolder":
        return BucketFolder(f"{self.key}/{name}")

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            keys = self._ask("ls", self.key)
            return sorted(filter(None, (key.removeprefix(self.key).strip("/") for key in keys)))
        return []

    def open(self, name: str) -> IO[bytes]:
        """A copy on disk, so that no later read can meet a lost connection."""
        key, copy = f"{self.key}/{name}", TemporaryFile()  # noqa: SIM115
        for start in range(0, size := self._ask("size", key), PART_BYTES):
            copy.write(self._ask("cat_file", key, start=start, end=min(start + PART_BYTES, size)))
        copy.seek(0)
        return copy

    def read(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._ask("cat_file", f"{self.key}/{name}")
        return None

    def read_span(self, name: str, start: int, stop: int) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._ask("cat_file", f"{self.key}/{name}", start=start, end=stop)
        return None

    def write(self, name: str, content: bytes) -> None:
        self._ask("pipe_file", f"{self.key}/{name}", content)

    def upload(self, path: Path) -> None:
        # s3fs would hold 500 MB of a large file at once.
        part = max(PART_BYTES, path.stat().st_size // MOST_PARTS + 1)
        target = f"{self.key}/{path.name}"
        self._ask("put_file", str(path), target, chunksize=part, max_concurrency=2)

    def read_tagged(self, name: str) -> tuple[bytes | None, str | None]:
        """An object and its ETag. Read first, that tag is never of a later object."""
        with suppress(FileNotFoundError):
            etag = self._request("head_object", name)["ETag"]
            return self.read(name), etag
        return None, None

    def write_if(self, name: str, content: bytes, etag: str | None) -> str | None:
        """Write if the object still has this ETag, or is still absent. Return its new one if so."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        try:
            return self._request("put_object", name, Body=content, **condition)["ETag"]
        except OSError as error:
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") in CONFLICTS:
                return None
            raise

    def remove_if(self, name: str, etag: str) -> None:
        self._request("delete_object", name, IfMatch=etag)

    def remove(self, name: str) -> None:
        if keys := self._ask("find", f"{self.key}/{name}"):
            self._ask("rm", keys)

    def move(self, name: str, target: Folder) -> None:
        keys = self._ask("find", f"{self.key}/{name}")
        names = [key.removeprefix(f"{self.key}/") for key in keys]
        # This is not atomic, and a Zarr store without some chunks would read as nodata. So
        # its metadata arrives last and leaves first.
        heads = [name for name in names if name.endswith("zarr.json")]
        self.copy(set(names).difference(heads), target)
        self.copy(heads, target)
        if heads:
            self._ask("rm", [f"{self.key}/{head}" for head in heads])
        self.remove(name)

    def copy(self, names: Collection[str], target: Folder) -> None:
        assert isinstance(target, BucketFolder)
        if names:
            sides = ([f"{side.key}/{name}" for name in names] for side in (self, target))
            self._ask("copy", *sides)

    def _request(self, operation: str, name: str, **fields: object) -> Any:
        bucket, _, key = f"{self.key}/{name}".partition("/")
        return self._ask("call_s3", operation, Bucket=bucket, Key=key, **fields)

    def _ask(self, method: str, *arguments: object, **options: object) -> Any:
        """Call s3fs, again if the connection fails. Whatever fails in the end is an OSError."""
        # Unsigned requests are for public inputs.
        files = filesystem(str(self), anon=False)
        from botocore.exceptions import BotoCoreError

        call = partial(getattr(files, method), *arguments, **options)
        try:
            return retried(str(self), call, only_passing=True)
        except FileNotFoundError as error:
            # s3fs leaves it in a cycle, where its traceback would keep each caller's tile alive.
            error.__traceback__ = None
            raise FileNotFoundError(*error.args) from error.__cause__
        except BotoCoreError as error:
            raise PermissionError(str(error)) from None
