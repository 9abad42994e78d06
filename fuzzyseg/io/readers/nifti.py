"""NIfTI and Analyze volumes. A fourth axis becomes bands."""

import math
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np

from fuzzyseg.geometry.box import Triple
from fuzzyseg.geometry.georeference import as_rows, scanner_grid
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.decode import COLOURS, StoredMosaic, plain_bands
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import is_url
from fuzzyseg.io.readers.arrays import from_array
from fuzzyseg.io.readers.raw import RawLayout, RawMosaic
from fuzzyseg.io.remote import local_copy
from fuzzyseg.redaction import redact

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


def open_nifti(location: str, lease: Lease) -> RawMosaic:
    image: Any = nibabel.load(local_copy(location, lease))
    stored = image.dataobj
    x, y, z, *more = [*map(int, stored.shape), 1, 1]
    grid = _grid((z, y, x), image, [0, 1, 2, 3])

    # Colour is stored as records of bytes.
    dtype, samples = (
        (stored.dtype[0], len(stored.dtype)) if stored.dtype.names else (stored.dtype, 1)
    )
    pages = np.arange(math.prod(more) * z).reshape(-1, z)
    bands = plain_bands(len(pages) * min(samples, 3), COLOURS if samples > 1 else ())
    bands = [replace(band, scale=float(stored.slope), offset=float(stored.inter)) for band in bands]
    files = [location] if is_url(location) else [f.filename for f in image.file_map.values()]
    layout = RawLayout(files[0], stored.offset, dtype, pages, samples)
    mosaic = RawMosaic(redact(location), grid, bands, layout, lease)
    mosaic.sources = tuple(file for file in files if not file.endswith(".mat"))
    return mosaic


def from_nibabel(image: Any) -> StoredMosaic:
    """The axes keep their order, so that labels line up with `image.get_fdata()`."""
    values = np.asarray(image.dataobj)
    mosaic = from_array(values, -1 if values.ndim > 3 else None, "the scan")
    mosaic.grid = _grid(mosaic.grid.shape, image, [2, 1, 0, 3])
    return mosaic


def _grid(shape: Triple, image: Any, columns: list[int]) -> Grid:
    """`columns` are those of the image's matrices that step along the grid's x, y and z."""
    header = image.header
    affine = np.array(header.get_best_affine() if image.affine is None else image.affine)
    if not isinstance(header, nibabel.Nifti1Header):
        is_analyze = isinstance(header, nibabel.AnalyzeHeader)
        return replace(scanner_grid(shape, affine[:, columns]), orientation_is_assumed=is_analyze)
    to_mm = np.diag([MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)] * 3 + [1.0])
    try:
        qform, qform_code = header.get_qform(coded=True)
    except (ValueError, nibabel.spatialimages.HeaderDataError):  # Unusable, beside a sound sform.
        qform, qform_code = None, 0
    return replace(
        scanner_grid(shape, to_mm @ affine[:, columns]),
        qform=None if qform is None else as_rows(to_mm @ qform[:, columns]),
        form_codes=(int(qform_code), int(header["sform_code"])),
    )
