"""Labels as a PNG, for inputs that were plain pictures."""

import warnings
from pathlib import Path

import rasterio.shutil
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import MemoryFile


def write_png(geotiff: Path, path: Path) -> None:
    """Pixel values stay class numbers, shown through the palette; nodata is transparent."""
    quietly = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
    # Only the compressed bytes are held. Python writes them because GDAL can miss a full disk.
    with quietly, MemoryFile(ext=".png") as memory:
        rasterio.shutil.copy(geotiff, memory.name, driver="PNG", zlevel=3)
        path.write_bytes(memory.read())
