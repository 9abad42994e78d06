"""Dask arrays to labels in memory: a cloudy cube from odc-stac, and a plain array in Zarr."""

import numpy as np
import rasterio
import zarr

from benchmarks.composite import CLASSES, saved_search
from benchmarks.features import PYTHON, Case

DATES = 8
CUBE = """
import odc.stac, pystac
image = odc.stac.load(pystac.ItemCollection.from_file({path!r}), chunks=dict(x=1024, y=1024))
"""
MASKED_MEDIAN = """
clear = image.drop_vars("scl").astype("float32").where(~image.scl.isin([0, 1, 3, 8, 9, 10]))
image = clear.median("time").to_array().data.rechunk({0: -1})
"""
ARRAY = """
import dask.array
image = dask.array.from_zarr({path!r})
"""
OURS = f"import fuzzyseg; fuzzyseg.segment(image, {CLASSES}).labels.compute()"
K_MEANS = f"""
import numpy as np
from sklearn.cluster import KMeans

def points(block):
    return np.nan_to_num(block.reshape(len(block), -1).T.astype("float32"))

step = image.shape[1] // 300
model = KMeans({CLASSES}, random_state=0).fit(points(image[:, ::step, ::step].compute()))
label = lambda block: model.predict(points(block)).astype("uint8").reshape(block.shape[1:])
image.map_blocks(label, drop_axis=0, dtype="uint8").compute()
"""
PEER = "a sample, k-means and map_blocks"


def mirrored_in_zarr(scenes, side, path):
    if not path.exists():
        with rasterio.open(scenes / "sentinel2_amazon" / "image.tif") as file:
            piece = (file.read([2, 3, 4, 8]) * 1e4).astype("uint16")
        values = np.pad(piece, [(0, 0), *((0, side - n) for n in piece.shape[1:])], "symmetric")
        zarr.create_array(path, data=values, chunks=(4, 1024, 1024))
    return str(path)


def cases(folder, scenes, is_large):
    side = 2048 if is_large else 512
    cube = CUBE.format(path=str(saved_search(folder, side, DATES)))
    yield Case(
        f"A lazy odc-stac cube of {DATES} dates, {side}²",
        f"xarray's median, {PEER}",
        [*PYTHON, cube + MASKED_MEDIAN + K_MEANS],
        doors={"API": [*PYTHON, cube + OURS]},
    )
    side = 8192 if is_large else 1024
    array = ARRAY.format(path=mirrored_in_zarr(scenes, side, folder / f"lazy-{side}.zarr"))
    yield Case(
        f"A lazy array of four bands, {side}²",
        PEER,
        [*PYTHON, array + K_MEANS],
        doors={"API": [*PYTHON, array + OURS]},
    )
