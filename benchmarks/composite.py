"""From a saved STAC search of cloudy dates to a map, beside odc-stac and k-means.

python -m benchmarks.composite [--side N] [--dates N] prints the table without publishing it.
"""

import argparse
import datetime
import sys
import tempfile
from pathlib import Path

import numpy as np
import pystac
import rasterio
from rasterio.warp import transform_bounds
from shapely import box
from shapely.geometry import mapping

from benchmarks.downloads import CLOUD, SHADOW, scene_classes
from benchmarks.files import TILED, run_cost, write_raster
from benchmarks.measure import command_cost
from benchmarks.scenes import error, regions
from benchmarks.tables import markdown

SPECTRA = {
    ("blue", "B02"): (500, 350, 500, 1000),
    ("green", "B03"): (600, 600, 800, 1300),
    ("red", "B04"): (400, 350, 600, 1700),
    ("nir", "B08"): (280, 3000, 4000, 2400),
    ("swir16", "B11"): (230, 1500, 2200, 3200),
    ("swir22", "B12"): (220, 700, 1200, 2700),
}
"""Reflectance times 10,000 of water, forest, crops and bare soil."""
CLASSES, NOISE, OFFSET = 4, 40, 1000
EXTENSIONS = [
    f"https://stac-extensions.github.io/{name}/v1.1.0/schema.json"
    for name in ("eo", "projection", "raster")
]


def truth_of(side):
    return regions((side, side), CLASSES, np.random.default_rng(0), width=30)


def write_item(folder, number, truth):
    """One date of Sentinel-2 as Earth Search lists it: a deflated file for each band, and SCL."""
    rng, side = np.random.default_rng(number), len(truth)
    taken = datetime.datetime(2023, 5, 1, 10, tzinfo=datetime.UTC) + datetime.timedelta(5 * number)
    name, sky = f"S2B_33TVN_{taken:%Y%m%d}_0_L2A", scene_classes(side, rng)
    (folder / name).mkdir(parents=True)
    layers = {("scl", "SCL"): sky.astype(np.uint8)}
    for names, spectrum in SPECTRA.items():
        ground = np.float32(spectrum)[truth - 1] + NOISE * rng.standard_normal(sky.shape, "f")
        seen = np.select(
            [sky == CLOUD, sky == SHADOW], [5000 + 0.3 * ground, 0.35 * ground], ground
        )
        layers[names] = (seen + OFFSET).astype(np.uint16)

    assets = {}
    for (key, band), values in layers.items():
        path = folder / name / f"{band}.tif"
        write_raster(
            path, (1, side, side), [(0, values[None])], **TILED, nodata=0, dtype=values.dtype
        )
        with rasterio.open(path) as file:
            bounds, transform = transform_bounds(file.crs, 4326, *file.bounds), file.transform[:6]
        stored = {"nodata": 0, "data_type": values.dtype.name}
        fields = {"proj:shape": [side, side], "proj:transform": transform, "raster:bands": [stored]}
        if key != "scl":
            stored |= {"scale": 1e-4, "offset": -0.1}
            fields["eo:bands"] = [{"name": band, "common_name": key}]
        assets[key] = pystac.Asset(str(path), None, None, pystac.MediaType.COG, ["data"], fields)
    properties = {"proj:epsg": 32633, "constellation": "sentinel-2"}
    return pystac.Item(
        name,
        mapping(box(*bounds)),
        list(bounds),
        taken,
        properties,
        stac_extensions=EXTENSIONS,
        assets=assets,
    )


def saved_search(folder, side, dates):
    folder = folder.resolve() / f"dates-{dates}-{side}"
    if not (path := folder / "items.json").exists():
        truth = truth_of(side)
        items = [write_item(folder, number, truth) for number in range(dates)]
        pystac.ItemCollection(items).save_object(str(path))
    return path


def rows(folder, side=2880, dates=8, repeats=3):
    search, out = saved_search(folder, side, dates), folder / "composite-map"
    script = Path(__file__).with_name("odc_script.py")
    maps = {"fuzzyseg": out / "labels.tif", "odc-stac and k-means": folder / "odc-labels.tif"}
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run_cost(search, out, "--classes", CLASSES, repeats=1)[0])
        theirs.append(
            command_cost([sys.executable, script, search, CLASSES, *[*maps.values()][1:]])
        )
    truth, base = truth_of(side), min(ours)
    for (program, path), cost in zip(maps.items(), (base, min(theirs)), strict=True):
        with rasterio.open(path) as file:
            labels = file.read(1)
        yield {
            "Program": program,
            "Seconds": cost.seconds,
            "Peak MB": cost.megabytes,
            "Error %": error(labels, truth),
            "Time ÷ ours": cost.seconds / base.seconds,
            "Memory ÷ ours": cost.megabytes / base.megabytes,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.composite", description=__doc__)
    parser.add_argument("--side", type=int, default=2880)
    parser.add_argument("--dates", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keep the generated dates here.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = rows(given.folder or Path(scratch), given.side, given.dates, given.repeats)
        print(markdown(list(found)))
