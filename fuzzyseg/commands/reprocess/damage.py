"""Results that a power cut, a full disk or a broken copy has damaged since they were written."""

import logging

from pydantic import BaseModel

from fuzzyseg.store.folders import DiskFolder, Folder, unused_name
from fuzzyseg.store.hashing import ContentHashes
from fuzzyseg.store.result_zarr import RESULT, read_attributes

logger = logging.getLogger("fuzzyseg")


class Written(BaseModel):
    """A file or a store, as a run left it."""

    size: int
    hash: str | None


def sizes_and_hashes(folder: Folder, names: list[str], hashes: ContentHashes) -> dict[str, Written]:
    """Nothing for a bucket, whose objects are whole or absent."""
    if not isinstance(folder, DiskFolder):
        return {}
    paths = [folder.path / name for name in names]
    return {
        path.name: Written(size=path.stat().st_size if path.is_file() else 0, hash=hashes.of(path))
        for path in paths
        if path.exists()
    }


def find_damaged(folder: Folder, written: dict[str, Written], hashes: ContentHashes) -> list[str]:
    """The changed files that have not grown. One that has was edited, or given overviews."""

    def is_damaged(name: str, now: Written) -> bool:
        # A GIS writes in a GeoPackage just by opening it, without changing its size.
        leeway = name.endswith(".gpkg")
        return now.hash != written[name].hash and now.size + leeway <= written[name].size

    found = sizes_and_hashes(folder, list(written), hashes)
    return [name for name, now in found.items() if is_damaged(name, now)]


def set_aside(folder: Folder, name: str) -> None:
    """Make way for a new file. This one is kept, in case someone meant the change."""
    assert isinstance(folder, DiskFolder)
    path = folder.path / name
    if name == RESULT and read_attributes(folder / RESULT):
        logger.warning("%s is damaged, so it is made again.", path)
        return
    path.rename(kept := unused_name(path, "damaged"))
    logger.warning("%s is damaged, so it is made again. It is kept as %s.", path, kept.name)


def is_cut_short(content: bytes | None, start: bytes) -> bool:
    """Whether a record that cannot be read is what is left of one that began with `start`."""
    return content is not None and start.startswith(content.rstrip(b"\0")[: len(start)])
