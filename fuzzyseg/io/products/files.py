"""The files of a download, whether they lie in a folder, an archive or a bucket."""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Self

from fuzzyseg.errors import InputError
from fuzzyseg.io.locations import is_url, reading
from fuzzyseg.io.remote import filesystem, retried
from fuzzyseg.redaction import redact

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
END_OF_TAR = bytes(tarfile.BLOCKSIZE)


@dataclass(frozen=True)
class ProductFile:
    location: str
    """An absolute path or a URL: of the file, or of the archive that holds it."""
    member: str = ""
    """The file's path inside the archive."""
    inflated_bytes: int = field(default=0, compare=False)
    """The size of a member that the archive has compressed, and that can be read on its own."""

    @cached_property
    def path(self) -> str:
        """With `/` between folders, an archive as one of them, and no credentials."""
        outer = redact(self.location) if is_url(self.location) else self.location
        return f"{outer.replace(os.sep, '/')}/{self.member}".removesuffix("/")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_archive(self) -> bool:
        return not self.member and self.name.lower().endswith(ARCHIVE_SUFFIXES)

    @property
    def gdal_name(self) -> str:
        if not self.member:
            return self.location
        archive = self.location
        if is_url(archive):
            is_bucket = archive.startswith("s3://")
            archive = archive.replace("s3://", "/vsis3/", 1) if is_bucket else f"/vsicurl/{archive}"
        return f"/vsi{'zip' if _is_zip(self.location) else 'tar'}/{{{archive}}}/{self.member}"

    def read_bytes(self) -> bytes:
        def content() -> bytes:
            with self.opened() as file:
                return file.read()

        with reading(self.path):
            return retried(self.location, content)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        with _opened(self.location) as file:
            if not self.member:
                yield file
            elif _is_zip(self.location):
                with zipfile.ZipFile(file) as archive:
                    names = {name.removeprefix("./"): name for name in archive.namelist()}
                    yield archive.open(names[self.member])
            else:
                with tarfile.open(fileobj=file) as tar:
                    member = next(m for m in tar if m.name.removeprefix("./") == self.member)
                    yield tar.extractfile(member) or file

    def members(self) -> list[Self]:
        """The files in an archive, which must be whole."""
        with reading(self.location), _opened(self.location) as file:
            try:
                sizes = _zip_members(file) if _is_zip(self.location) else _tar_members(file)
            except (zipfile.BadZipFile, tarfile.TarError, EOFError) as error:
                raise InputError(
                    f"The archive {self.path} is truncated or damaged ({error}). "
                    "Download it again, or remove it."
                ) from None
        members = []
        for given, size in sizes.items():
            name = given.removeprefix("./")
            is_alone = not any(given + suffix in sizes for suffix in (".aux.xml", ".msk"))
            if not any(map(_skip, name.split("/"))):
                members.append(type(self)(self.location, name, size * is_alone))
        return members


def files_in(folder: str, *, deep: bool = True) -> list[ProductFile]:
    """The files in a folder or under a bucket's prefix. A web server lists nothing."""
    with reading(folder):
        if folder.startswith("s3://"):
            return [ProductFile(f"s3://{key}") for key in sorted(_keys(folder, deep))]
        return [] if is_url(folder) else [ProductFile(path) for path in _paths(folder, deep)]


def _keys(prefix: str, deep: bool) -> Iterator[str]:
    bucket = filesystem(prefix)
    for entry in bucket.ls(prefix, detail=True):
        key = entry["name"].rstrip("/")
        if _skip(key.rpartition("/")[2]):
            continue
        if entry["type"] != "directory":
            yield key
        elif deep and key != prefix.removeprefix("s3://").rstrip("/"):
            yield from bucket.find(key)


def _paths(top: str, deep: bool) -> Iterator[str]:
    # People link products into a job's folder, and a link may lead back up.
    seen = set()
    for folder, below, names in os.walk(top, followlinks=True):
        is_new = (real := Path(folder).resolve()) not in seen
        seen.add(real)
        below[:] = sorted(name for name in below if deep and is_new and not _skip(name))
        yield from (str(Path(folder, name)) for name in sorted(names) if is_new and not _skip(name))


def _skip(name: str) -> bool:
    """Hidden files, the copies that macOS adds to archives, and stores of countless chunks."""
    return name.startswith(".") or name == "__MACOSX" or name.endswith(".zarr")


def _is_zip(location: str) -> bool:
    return redact(location).lower().endswith(".zip")


@contextmanager
def _opened(location: str) -> Iterator[IO[bytes]]:
    if not is_url(location):
        file = Path(location).open("rb")  # noqa: SIM115
    else:
        file = filesystem(location).open(location, block_size=1 << 16)
    with file:
        yield file


def _zip_members(file: IO[bytes]) -> dict[str, int]:
    """Each file's name, with its size if it is deflated, and 0 otherwise."""
    with zipfile.ZipFile(file) as archive:
        return {
            member.filename: member.file_size * (member.compress_type == zipfile.ZIP_DEFLATED)
            for member in archive.infolist()
            if not member.is_dir()
        }


def _tar_members(file: IO[bytes]) -> dict[str, int]:
    """Like `_zip_members`."""
    with tarfile.open(fileobj=file) as tar:
        is_compressed = tar.fileobj is not file
        sizes = {member.name: member.size * is_compressed for member in tar if member.isfile()}
        # tarfile takes a cut between two members, or inside a header, for the end.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(len(END_OF_TAR)) != END_OF_TAR:
            raise EOFError("its end is missing")
    return sizes
