"""The deflated tiles of a local TIFF, decoded with libdeflate in half of GDAL's time.

Most GeoTIFFs and satellite products are stored so. It also needs no GDAL handle, which the
hundreds of files of a composite would have to open again for every chunk.
"""

from functools import cached_property
from itertools import product
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from imagecodecs import DeflateError, deflate_decode, delta_decode

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.quiet import ignoring_logs

DAMAGED = "a tile does not decompress"


class _Layout(NamedTuple):
    tile: tuple[int, int, int]
    """Rows, columns, and the bands that are interleaved in it."""
    offsets: np.ndarray
    """By (plane, row, column), like `sizes`."""
    sizes: np.ndarray
    is_differenced: bool


class DeflatedTiles:
    def __init__(self, path: str | Path, shape: tuple[int, int, int], dtype: np.dtype) -> None:
        """`shape` is (band, y, x). It and `dtype` are what GDAL sees in the file."""
        self.path, self.shape, self.dtype = Path(path), shape, dtype

    def __reduce__(self) -> tuple[Any, ...]:
        return DeflatedTiles, (self.path, self.shape, self.dtype)

    def read(self, indices: tuple[int, ...], box: Box) -> np.ndarray | None:
        """(layer, z, y, x) numbers, or None for an unusual file, which is left to GDAL."""
        try:
            return self._layout and self._read(self._layout, indices, box)
        except DeflateError:
            # GDAL may skip the checksum, and serve the wrong pixels.
            raise OSError(DAMAGED) from None

    @cached_property
    def _layout(self) -> _Layout | None:
        from tifffile import PHOTOMETRIC, PREDICTOR, TiffFile

        if not self.path.is_file():
            return None
        try:
            # It logs odd tags that do not concern the pixels, and that GDAL has accepted.
            with ignoring_logs("tifffile"), TiffFile(self.path) as tiff:
                page = tiff.pages.first
        except Exception:
            return None
        planes, depth, height, width, interleaved = page.shaped
        is_differenced = page.predictor == PREDICTOR.HORIZONTAL and self.dtype.kind in "iu"
        is_plain = (
            page.is_tiled
            and (planes * interleaved, height, width, depth) == (*self.shape, 1)
            and page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
            and page.dtype == self.dtype == self.dtype.newbyteorder(tiff.byteorder)
            and page.bitspersample == 8 * self.dtype.itemsize
            and (is_differenced or page.predictor == PREDICTOR.NONE)
        )
        if not is_plain:
            return None
        counts = planes, -(-height // page.tilelength), -(-width // page.tilewidth)
        offsets, sizes = (
            np.reshape(each, counts) for each in (page.dataoffsets, page.databytecounts)
        )
        tile = page.tilelength, page.tilewidth, interleaved
        # GDAL makes up the tiles that a sparse file leaves out.
        return _Layout(tile, offsets, sizes, is_differenced) if sizes.all() else None

    def _read(self, layout: _Layout, indices: tuple[int, ...], box: Box) -> np.ndarray:
        height, width, interleaved = layout.tile
        rows = range(box.y.start // height, -(-box.y.stop // height))
        columns = range(box.x.start // width, -(-box.x.stop // width))
        with self.path.open("rb", buffering=0) as file:
            is_one_tile = len(rows) == len(columns) == 1 and box.size == height * width
            if is_one_tile and indices == tuple(range(interleaved)):
                # The caller copies a chunk anyway, and can sort out its bands as it does so.
                tile = self._decoded(file, layout, (0, rows[0], columns[0]))
                return tile.transpose(2, 0, 1)[:, np.newaxis]
            values = np.empty((len(indices), *box.shape), self.dtype)
            for row, column in product(rows, columns):
                y, x = row * height, column * width
                place = Box(box.z, slice(y, y + height), slice(x, x + width))
                shared, decoded = place.overlap(box) or box, None
                source, target = shared.within(place)[1:], shared.within(box)
                for layer, index in zip(values, indices, strict=True):
                    plane, band = divmod(index, interleaved)
                    if plane != decoded:
                        tile, decoded = self._decoded(file, layout, (plane, row, column)), plane
                    layer[target] = tile[*source, band]
        return values

    def _decoded(self, file: IO[bytes], layout: _Layout, at: tuple[int, int, int]) -> np.ndarray:
        tile = np.empty(layout.tile, self.dtype)
        file.seek(layout.offsets[at])
        if len(deflate_decode(file.read(layout.sizes[at]), out=tile.data.cast("B"))) != tile.nbytes:
            raise OSError(DAMAGED)
        return delta_decode(tile, axis=1, out=tile) if layout.is_differenced else tile
