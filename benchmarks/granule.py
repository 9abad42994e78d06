"""Ten bands of real texture in 18 classes, against decoding their files alone.

python -m benchmarks.granule --scenes FOLDER    # FOLDER holds sentinel2_amazon/image.tif.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.downloads import decoding
from benchmarks.files import TILED, run_cost, write_raster
from benchmarks.measure import command_cost
from benchmarks.tables import publish

SIDE, CLASSES = 5490, 18
LAND_BANDS = ("B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12")


def rows(scenes, folder):
    (bands := folder / "bands").mkdir()
    with rasterio.open(scenes / "sentinel2_amazon" / "image.tif") as file:
        for name in LAND_BANDS:
            band = np.rint(10_000 * file.read(file.descriptions.index(name) + 1)).astype(np.uint16)
            values = np.pad(band, [(0, SIDE - size) for size in band.shape], "symmetric")[None]
            layout = TILED | {"blockxsize": 512, "blockysize": 512, "predictor": 2}
            write_raster(bands / f"B{name[1:]:0>2}.tif", values.shape, [(0, values)], **layout)
    ours = run_cost(bands, folder / "map", "--classes", CLASSES)[0]
    alone = min(command_cost(decoding(bands, "*.tif")) for _ in range(3))
    for name, cost in (("fuzzyseg", ours), ("Decoding alone", alone)):
        yield {"Run": name, "Seconds": cost.seconds, "÷ decoding": cost.seconds / alone.seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.granule", description=__doc__)
    parser.add_argument("--scenes", type=Path, required=True)
    with tempfile.TemporaryDirectory() as scratch:
        publish("granule", list(rows(parser.parse_args().scenes, Path(scratch))))
