"""The way in: from whatever the user has to one mosaic."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyseg.core.mosaic import Mosaic
from fuzzyseg.io.arrays import from_array
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import reading
from fuzzyseg.params.input import InputParams

DEFAULTS = InputParams()


def open_mosaic(inputs: Sequence[str | Path], params: InputParams = DEFAULTS) -> Mosaic:
    from fuzzyseg.io.gdal import borrow
    from fuzzyseg.io.raster import RasterMosaic

    (location,) = map(str, inputs)
    lease = Lease()
    with reading(location), borrow(location, lease) as dataset:
        return RasterMosaic(location, dataset, lease).selecting(params)


def as_mosaic(
    image: Any,
    params: InputParams = DEFAULTS,
    band_axis: int | None = 0,
    spacing: Sequence[float] | None = None,
) -> Mosaic:
    if isinstance(image, Mosaic):
        return image
    if isinstance(image, str | Path):
        return open_mosaic([image], params)
    mosaic = from_array(np.asanyarray(image), band_axis).selecting(params)
    if spacing:
        mosaic.grid = replace(mosaic.grid, spacing=tuple(spacing), spacing_in_mm=True)
    return mosaic
