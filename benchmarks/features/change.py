"""`change` on a real optical pair, mirrored to size, beside a difference with Otsu's threshold."""

import numpy as np
import rasterio

from benchmarks.features import PYTHON, Case
from benchmarks.measure import FUZZYSEG

OUT = "data/result"
OTSU = """
import sys, numpy as np, rasterio
from skimage.filters import threshold_otsu

def standardised(path):
    with rasterio.open(path) as file:
        date = file.read(out_dtype="float32")
        date -= date.mean((1, 2), keepdims=True)
        date /= date.std((1, 2), keepdims=True)
        return date, file.profile

(before, profile), (after, _) = map(standardised, sys.argv[1:])
lengths = np.linalg.norm(after - before, axis=0)
with rasterio.open("changed.tif", "w", **profile | {"count": 1, "dtype": "uint8"}) as file:
    file.write((lengths > threshold_otsu(lengths)).astype("uint8"), 1)
"""


def mirrored(source, side, path):
    if not path.exists():
        with rasterio.open(source) as file:
            values, crs, transform = file.read()[:, :side, :side], file.crs, file.transform
        margins = [(0, 0), *((0, side - size) for size in values.shape[1:])]
        layout = side, side, len(values), crs, transform, values.dtype
        with rasterio.open(path, "w", "GTiff", *layout, tiled=True, compress="deflate") as file:
            file.write(np.pad(values, margins, "symmetric"))
    return str(path)


def cases(folder, scenes, is_large):
    side = 4096 if is_large else 512
    dates = [
        mirrored(scenes / "oscd_hongkong" / f"{date}.tif", side, folder / f"{date}-{side}.tif")
        for date in ("before", "after")
    ]
    for name, classes in (("Change", None), ("Transitions of 5 classes", 5)):
        options = ["--classes", str(classes)] if classes else []
        doors = {
            "Command": [*FUZZYSEG, "change", *dates, "--out", OUT, *options],
            "API": [*PYTHON, f"import fuzzyseg; fuzzyseg.change(*{dates}, {OUT!r}, {classes})"],
        }
        peer = "rasterio, a difference and Otsu" + ", with no classes" * bool(classes)
        yield Case(f"{name}, six bands, {side}²", peer, [*PYTHON, OTSU, *dates], doors=doors)
