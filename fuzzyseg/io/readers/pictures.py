"""Pictures that GDAL cannot open, or would show on their side, read through Pillow."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.chunked import ChunkedMosaic
from fuzzyseg.io.decode import COLOURS, Band, plain_bands
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.remote import local_copy
from fuzzyseg.redaction import redact

QUARTER_TURNS = (5, 6, 7, 8)
"""EXIF orientations that swap width and height."""
CHUNK_ROWS = 256


class PictureMosaic(ChunkedMosaic):
    sequential = True

    def __init__(self, location: str, lease: Lease) -> None:
        with Image.open(local_copy(location, lease)) as image:
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
            height, width = image.size if is_turned else image.size[::-1]
            count = 1 if image.mode in ("1", "L", "LA") else 3
            masks = [Band(count, "alpha", (0,))] if image.has_transparency_data else []
        grid, bands = Grid((1, height, width), "picture"), plain_bands(count, COLOURS)
        super().__init__(redact(location), grid, np.dtype(np.uint8), bands, masks)
        self.mode = ("L" if count == 1 else "RGB") + ("A" if masks else "")
        self.location, self.lease, self.sources = location, lease, (location,)
        self.chunk = 1, CHUNK_ROWS, width

    def decode(self, indices: tuple[int, ...], boxes: Sequence[Box]) -> Iterator[np.ndarray]:
        with Image.open(local_copy(self.location, self.lease)) as image:
            ImageOps.exif_transpose(image, in_place=True)
            for box in boxes:
                rows = image.crop((0, box.y.start, image.width, box.y.stop)).convert(self.mode)
                yield np.moveaxis(np.atleast_3d(np.asarray(rows)), -1, 0)[list(indices), np.newaxis]


def picture_values(image: Image.Image) -> np.ndarray:
    """(y, x) greys or (y, x, 3) colours, masked where the picture is transparent."""
    is_grey = Image.getmodebase(image.mode) == "L"
    if not image.has_transparency_data:
        return np.asarray(image if is_grey else image.convert("RGB"))
    values = np.asarray(image.convert("LA" if is_grey else "RGBA"))
    colours, alpha = values[..., :-1], values[..., -1:]
    return np.ma.masked_array(colours, np.broadcast_to(alpha == 0, colours.shape))
