"""A small georeferenced scene, and ways to look at what a run left."""

import sys
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

from fuzzyseg.chain.request import Request
from fuzzyseg.params.loading import load_params
from fuzzyseg.params.resources import Resources

COMMAND = [sys.executable, "-m", "fuzzyseg"]
TRANSFORM = from_origin(500_000, 4_000_000, 10, 10)
QUICK = {"segment.classes": 3, "segment.method": "flicm", "output.report": False}


def true_classes(shape=(90, 110)):
    rows, columns = np.indices(shape)
    classes = (1 + (rows // 30 + columns // 40) % 3).astype(np.uint8)
    classes[28:36, 25:70] = 0
    return classes


def write_raster(path, values):
    bands, height, width = values.shape
    profile = {"crs": "EPSG:32633", "transform": TRANSFORM, "nodata": 0, "dtype": values.dtype}
    with rasterio.open(path, "w", "GTiff", width, height, bands, **profile) as file:
        file.write(values)
    return path


def write_scene(path, seed=0, shape=(90, 110), bands=2):
    classes = true_classes(shape)
    noise = np.random.default_rng(seed).normal(0, 330, (bands, *shape))
    return write_raster(path, ((2000 + 1000.0 * classes + noise) * (classes > 0)).astype("uint16"))


def request(scene, out, settings=(), resources=(), **more):
    params = load_params(overrides=QUICK | dict(settings))
    return Request(scene, out, params, Resources(**{"tile": 32, **dict(resources)}), **more)


def labels_in(out):
    with rasterio.open(Path(out) / "labels.tif") as file:
        return file.read(1)


def contents(out, without=("run.json", "report.html")):
    """The bytes of every result, by its path inside `out`."""
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    left_out = {".fuzzyseg", *without}
    return {str(file): (out / file).read_bytes() for file in files if file.parts[0] not in left_out}


def assert_same_results(sharded, plain):
    """Every file is the same, and `result.zarr` reads the same although its layout differs."""
    import xarray

    files = [
        {name: content for name, content in contents(out).items() if "result.zarr" not in name}
        for out in (sharded, plain)
    ]
    assert files[0] == files[1]
    ours, theirs = (xarray.open_zarr(out / "result.zarr").load() for out in (sharded, plain))
    assert [each.attrs.pop("format_version") for each in (ours, theirs)] == [2, 1]
    xarray.testing.assert_identical(ours, theirs)
