"""NIfTI and Analyze volumes. A fourth axis becomes bands."""

import math
from dataclasses import replace
from typing import Any

import nibabel
import numpy as np

from fuzzyseg.io.georeference import scanner_grid
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import is_url, redact
from fuzzyseg.io.raw import RawLayout, RawMosaic
from fuzzyseg.io.remote import local_copy
from fuzzyseg.io.stored import COLOURS, plain_bands

MILLIMETRES = {"meter": 1000.0, "micron": 0.001}


def open_nifti(location: str, lease: Lease) -> RawMosaic:
    image: Any = nibabel.load(local_copy(location, lease))
    stored = image.dataobj
    x, y, z, *more = [*map(int, stored.shape), 1, 1]
    affine = image.affine.copy()
    if isinstance(image.header, nibabel.Nifti1Header):
        affine[:3] *= MILLIMETRES.get(image.header.get_xyzt_units()[0], 1.0)

    # Colour is stored as records of bytes.
    dtype, samples = (
        (stored.dtype[0], len(stored.dtype)) if stored.dtype.names else (stored.dtype, 1)
    )
    pages = np.arange(math.prod(more) * z).reshape(-1, z)
    bands = plain_bands(len(pages) * min(samples, 3), COLOURS if samples > 1 else ())
    bands = [replace(band, scale=float(stored.slope), offset=float(stored.inter)) for band in bands]
    files = [location] if is_url(location) else [f.filename for f in image.file_map.values()]
    layout = RawLayout(files[0], stored.offset, dtype, pages, samples)
    mosaic = RawMosaic(redact(location), scanner_grid((z, y, x), affine), bands, layout, lease)
    mosaic.sources = tuple(file for file in files if not file.endswith(".mat"))
    return mosaic
