"""Opening a product's image files, and a look at the pixels of those whose units are in doubt."""

import numpy as np

from fuzzyseg.geometry.box import Box
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.gdal import borrow, close_idle
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import is_url, reading
from fuzzyseg.io.products.files import ProductFile
from fuzzyseg.io.products.unpacked import UnpackedMember, UnpackedRaster
from fuzzyseg.io.readers.raster import RasterMosaic

SIDE = 64
ENOUGH = 6 * SIDE * SIDE


def open_layer_image(file: ProductFile) -> StoredMosaic:
    # Asking a server for sidecars would take more requests than reading the pixels.
    if is_url(file.gdal_name):
        from fuzzyseg.io.readers.remote_tiff import open_remote_tiff

        if tiff := open_remote_tiff(file.location, look_for_sidecars=False):
            return tiff
    lease = Lease(has_sidecars=not is_url(file.location))
    # GDAL remembers a URL's content for as long as any handle to it is open.
    close_idle(file.gdal_name)
    copy = UnpackedMember(file) if file.inflated_bytes else None
    with reading(file.path), borrow((copy or file).gdal_name, lease) as dataset:
        image = (
            UnpackedRaster(copy, dataset, lease)
            if copy
            else RasterMosaic(file.gdal_name, dataset, lease)
        )
    image.name = file.path
    if file.member:
        image.sources = (file.location,)
    return image


def some_values(image: StoredMosaic, index: int = 0) -> np.ndarray:
    """Stored numbers of one band from patches across an image, without nodata and zeros."""
    _, height, width = image.grid.shape
    found: list[np.ndarray] = []
    # The edges come last, and are read only where a swath misses the middle.
    rows = (0.5, 0.25, 0.75, 0, 1)
    for down, across in [(rows[at % 5], rows[(at + at // 5) % 5]) for at in range(25)]:
        y, x = (int(share * max(n - SIDE, 0)) for share, n in ((down, height), (across, width)))
        box = Box(slice(0, 1), slice(y, min(y + SIDE, height)), slice(x, min(x + SIDE, width)))
        values = image.stored((index,), box).ravel()
        is_data = np.isfinite(values) & ~np.isin(values, (0, *image.bands[index].nodata))
        found.append(values[is_data & (values > -9999)])
        if sum(map(len, found)) >= ENOUGH:
            break
    return np.concatenate(found)


def holds_fractions(image: StoredMosaic, index: int = 0) -> bool:
    """Whether someone has turned a band into reflectance already, and kept its name."""
    if image.stored_dtype.kind != "f":
        return False
    values = some_values(image, index)
    return bool(values.size and np.median(values) < 2)
