"""A Landsat scene whole, with Landsat 7's stripes, and with holes in each band."""

from pathlib import Path

import numpy as np
import rasterio

from benchmarks.features import PYTHON, Case

CLASSES = 5
SCRIPT = Path(__file__).parents[1] / "kmeans_script.py"
FILL_THEN_CLUSTER = """
import runpy, sys, rasterio
from rasterio.fill import fillnodata

scene, classes, script = sys.argv[1:]
with rasterio.open(scene) as source:
    if source.nodata is not None:
        layout = source.profile | {"compress": None, "interleave": "band"}
        with rasterio.open(scene := "filled.tif", "w", **layout) as target:
            for band in source.indexes:
                target.write(fillnodata(source.read(band, masked=True)), band)
runpy.run_path(script)["main"](scene, classes, "labels.tif")
"""


def stripes(side):
    """Up to 14 of every 32 rows, wider towards the sides, and a little apart in each band."""
    y, x = np.ogrid[:side, :side]
    return np.array([(y + x / 7 + at // 2) % 32 < 28 * abs(x / side - 0.5) for at in range(6)])


def holes(side):
    """15% of each band, which leaves 38% of the pixels whole."""
    cells = np.random.default_rng(0).random((6, side // 32, side // 32)) < 0.15
    return cells.repeat(32, axis=1).repeat(32, axis=2)


def write(path, scenes, side, gaps):
    with rasterio.open(scenes / "chiapas/image.tif") as source:
        real, place = source.read(), {"crs": source.crs, "transform": source.transform}
    values = np.pad(real, [(0, 0), (0, side), (0, side)], "symmetric")[:, :side, :side]
    # Noise keeps the mirrored copies from compressing better than a real scene.
    values = values.clip(1).astype(np.uint16)
    values += np.random.default_rng(0).integers(0, 8, values.shape, np.uint16)
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "nodata": 0 if gaps else None}
    with rasterio.open(
        path, "w", "GTiff", side, side, 6, dtype="uint16", **place, **layout
    ) as file:
        file.write(values * ~gaps(side) if gaps else values)


def cases(folder, scenes, is_large):
    side = 4096 if is_large else 512
    for name, gaps in (("no gaps", None), ("stripes", stripes), ("holes", holes)):
        image = folder / f"landsat-{name.replace(' ', '-')}-{side}.tif"
        if not image.exists():
            write(image, scenes, side, gaps)
        yield Case(
            f"Six bands with {name}, {side}²",
            "`fillnodata`, then the k-means script" if gaps else "The k-means script",
            [*PYTHON, FILL_THEN_CLUSTER, image, CLASSES, SCRIPT],
            image,
            {"segment": {"classes": CLASSES}},
        )
