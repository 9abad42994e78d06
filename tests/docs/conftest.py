import datetime
import shutil
import sys

import numpy as np
import pyogrio
import pystac
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.features import shapes
from scipy.ndimage import binary_erosion

from fuzzyseg.synthetic import CRS, FOREST, SOIL, SPECTRA, TRANSFORM, write_examples, write_sample
from fuzzyseg.synthetic.downloads import write_downloads

SIDE = 160
CLEARING = np.s_[:, 100:]


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """Small files under the names that the pages use."""
    folder = tmp_path_factory.mktemp("examples")
    write_examples(folder, SIDE)
    write_sample(folder / "scene.tif", side=SIDE)
    for month in (5, 6):
        write_sample(folder / f"scenes/2025-0{month}-01.tif", side=SIDE, seed=month)
    rasterio.shutil.copy(folder / "scene.tif", folder / "mosaic.vrt", driver="VRT")
    rasterio.shutil.copy(folder / "photo.jpg", folder / "cloth.png", driver="PNG")
    shutil.copytree(min((folder / "downloads").glob("*.SAFE")), folder / "S2B_MSIL2A.SAFE")
    with rasterio.open(folder / "truth.tif") as file:
        classes = file.read(1)
    write_fields(classes, folder / "fields.gpkg")
    write_clicks(classes, folder / "examples.gpkg")
    write_search(folder / "scene.tif", folder / "items.json")
    shutil.copytree(folder / "downloads", folder / "2021")
    classes[CLEARING][classes[CLEARING] == FOREST] = SOIL
    write_downloads(folder / "2024", classes, seed=1)
    return folder


def write_fields(classes, path):
    outlines, codes = zip(*shapes(classes, classes > 0, transform=TRANSFORM), strict=True)
    polygons = shapely.to_wkb([shapely.geometry.shape(outline) for outline in outlines])
    pyogrio.raw.write(
        path, polygons, [np.array(codes, int)], ["class"], geometry_type="Polygon", crs=CRS
    )


def write_clicks(classes, path):
    """Twenty points of each class, away from its edges, as a reader would mark them."""
    rng = np.random.default_rng(0)
    insides = [np.argwhere(binary_erosion(classes == n + 1)) for n in range(len(SPECTRA))]
    rows, columns = np.concatenate([rng.choice(inside, 20) for inside in insides]).T + 0.5
    points = shapely.to_wkb(shapely.points(*TRANSFORM @ (columns, rows)))
    names = np.array(list(SPECTRA), object).repeat(20)
    pyogrio.raw.write(path, points, [names], ["class"], geometry_type="Point", crs=CRS)


def write_search(scene, path):
    """A saved STAC search of one item, whose assets are the scene's bands."""
    place = {"proj:code": CRS, "proj:shape": [SIDE, SIDE], "proj:transform": list(TRANSFORM)}
    item = pystac.Item("scene", None, None, datetime.datetime(2025, 6, 1), place)
    item.ext.add("proj")
    with rasterio.open(scene) as file:
        for number, name in enumerate(file.descriptions, 1):
            band = path.with_name(f"{name}.tif")
            with rasterio.open(band, "w", **file.profile | {"count": 1}) as copy:
                copy.write(file.read(number), 1)
            layout = {"raster:bands": [{"nodata": 0, "data_type": "uint16"}]}
            item.add_asset(name, pystac.Asset(str(band), None, None, "image/tiff", None, layout))
    pystac.ItemCollection([item]).save_object(str(path))


@pytest.fixture
def folder(examples, tmp_path, monkeypatch):
    """A reader's working folder."""
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    monkeypatch.chdir(tmp_path)
    return tmp_path
