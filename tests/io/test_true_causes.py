"""A sound file of another kind is refused as what it is, and world files find their CRS."""

import gzip

import numpy as np
import pandas
import pyogrio
import pyproj
import pytest
import rasterio
import shapely
import xarray
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_iris, make_blobs

from fuzzyseg.errors import InputError
from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.params.input import InputParams

HDF4 = b"\x0e\x03\x13\x01" + bytes(300)
LOGIN = b"<!DOCTYPE html>\n<html><body>Please sign in</body></html>"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.hdf", HDF4, "HDF4"),
        ("a.nc", HDF4, "HDF4"),
        ("a.tif", b"", "empty"),
        ("a.tif", LOGIN, "web page"),
        ("a.nii.gz", LOGIN, "web page"),
        ("a.tif", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.png.gz", gzip.compress(b"II*\0"), "Unpack"),
        ("a.csv", b"red,nir,class\n12,80,crop\n", "a table"),
        ("a.geojson", b'{"type": "Point", "coordinates": [1, 2]}', "vector data"),
        ("a.laz", b"LASF" + bytes(300), "point cloud"),
        ("a.jpg", b"\0\0\0\x18ftypheic" + bytes(300), "HEIC"),
        ("a.nrrd", b"NRRD0004\ntype: short\n", "NRRD"),
        ("a.raw", bytes(range(1, 200)), "no header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_not_called_damaged(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        open_mosaic([tmp_path / name])
    assert "damaged" not in str(refusal.value).replace(str(tmp_path), "")


def test_a_folder_of_hdf4_files_says_so(tmp_path):
    (tmp_path / "MOD09GA.hdf").write_bytes(HDF4)
    with pytest.raises(InputError, match="HDF4"):
        open_mosaic([tmp_path])


def test_a_geopackage_of_polygons_is_no_scene(tmp_path):
    path, shapes = tmp_path / "a.gpkg", shapely.to_wkb([shapely.box(0, 0, 1, 1)])
    pyogrio.raw.write(path, shapes, [], [], geometry_type="Polygon", crs="EPSG:4326")
    with pytest.raises(InputError, match="vector data"):
        open_mosaic([path])


def test_a_web_page_is_no_mask(scene, tmp_path):
    (tmp_path / "a.geojson").write_bytes(LOGIN)
    with pytest.raises(InputError, match="web page"):
        as_mosaic(scene, InputParams(mask=tmp_path / "a.geojson"))


def landscape(shape, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    covers = np.digitize(gaussian_filter(rng.normal(size=shape), 4), [-0.03, 0.03])
    return covers + rng.normal(0, noise, shape)


FLATTENED = (landscape((80, 80), 0.05)[..., None] + (2, 5, 3, 9, 4)).reshape(-1, 5)
TABLES = {
    "shuffled": make_blobs(3000, 6, centers=4, random_state=0)[0],
    "transposed": make_blobs(3000, 12, centers=4, random_state=0)[0].T,
    "spectra": make_blobs(3000, 150, centers=3, random_state=0)[0],
    "sorted": load_iris().data,
    "flattened": FLATTENED,
    "DataArray": xarray.DataArray(FLATTENED, dims=("sample", "band")),
    "DataFrame": pandas.DataFrame(FLATTENED[:20]),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_of_samples_is_no_picture(kind):
    with pytest.raises(InputError, match="table of samples"):
        as_mosaic(TABLES[kind])


@pytest.mark.parametrize("shape", [(3000, 40), (6, 3000), (500, 3), (1, 900)])
@pytest.mark.parametrize("noise", [0, 0.3, 30])
def test_a_narrow_image_is_one(shape, noise):
    assert as_mosaic(landscape(shape, noise)).grid.shape == (1, *shape)


@pytest.mark.parametrize(
    ("name", "world", "prj"),
    [
        ("a.tif", "a.tfw", "a.prj"),
        ("a.png", "a.pgw", "a.png.prj"),
        ("A.JPG", "A.JGW", "A.PRJ"),
        ("a.bmp", "a.wld", "a.prj"),
    ],
)
def test_a_world_file_takes_its_crs_from_the_prj(name, world, prj, scene, tmp_path):
    Image.fromarray(scene[0].astype(np.uint8)).save(tmp_path / name)
    (tmp_path / world).write_text("10\n0\n0\n-10\n500005\n4999995\n")
    (tmp_path / prj).write_text(pyproj.CRS(25833).to_wkt("WKT1_ESRI"), "utf-8-sig")

    mosaic = open_mosaic([tmp_path])

    assert mosaic.grid.crs == rasterio.CRS.from_epsg(25833).to_wkt()
    assert mosaic.grid.transform == (10, 0, 500_000, 0, -10, 5_000_000)
    assert str(tmp_path / prj) in mosaic.sources


def test_hdf5_with_cf_coordinates_is_placed(scene, tmp_path):
    coords = {"lat": 50 - 0.5 * np.arange(60), "lon": 0.5 * np.arange(80)}
    xarray.DataArray(scene[0], coords, name="v").to_netcdf(tmp_path / "a.h5", engine="netcdf4")
    assert open_mosaic([tmp_path / "a.h5"]).grid.transform == (0.5, 0, -0.25, 0, -0.5, 50.25)
