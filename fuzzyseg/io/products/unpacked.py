"""Images that an archive has compressed again, read from a temporary copy.

Such a member can only be inflated from its start, and GDAL does that again whenever it seeks
back: over thirty times for the JPEG 2000 files of one granule.
"""

import shutil
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.cache import room_on_disk
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.readers.raster import RasterMosaic
from fuzzyseg.io.remote import retried
from fuzzyseg.temporary import temporary_folder

_on_disk: weakref.WeakSet["UnpackedMember"] = weakref.WeakSet()
_counting = threading.Lock()


class UnpackedMember:
    """Each process makes its own copy, which lasts as long as this object."""

    def __init__(self, file: ProductFile) -> None:
        self.file, self._path, self._lock = file, "", threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return UnpackedMember, (self.file,)

    @property
    def gdal_name(self) -> str:
        """Of the copy, or of the member itself once the copies fill their share of the disk."""
        with self._lock:
            if not self._path:
                self._path = self._unpack() if self._has_room() else self.file.gdal_name
            return self._path

    def _has_room(self) -> bool:
        with _counting:
            if sum(each.file.inflated_bytes for each in (self, *_on_disk)) > room_on_disk():
                return False
            _on_disk.add(self)
            return True

    def _unpack(self) -> str:
        folder = temporary_folder()
        weakref.finalize(self, folder.cleanup)
        path = Path(folder.name, f"image{Path(self.file.name).suffix}")

        def copy() -> None:
            with self.file.opened() as source, path.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)

        retried(self.file.location, copy)
        return str(path)


class UnpackedRaster(RasterMosaic):
    def __init__(self, member: UnpackedMember, dataset: DatasetReader, lease: Lease) -> None:
        super().__init__(member.gdal_name, dataset, lease)
        self.member = member

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        self.location = self.member.gdal_name  # On a worker, that is another copy.
        return super().decode(indices, boxes)
