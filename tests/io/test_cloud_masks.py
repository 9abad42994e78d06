"""Layers called `cloud_mask`, whose codes nothing explains."""

import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_array_equal

from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.params.input import InputParams

CLOUD = np.indices((60, 80)).sum(axis=0) < 30
BANDS = "red", "green", "blue", "cloud_mask"
COVERS = np.array([np.zeros_like(CLOUD), ~CLOUD, np.ones_like(CLOUD), np.ones_like(CLOUD)])
"""A cloudless date, a mostly cloudy one, and two overcast ones."""
DAYS = np.arange("2024-05-01", "2024-05-05", dtype="datetime64[D]")


def test_as_a_band(write, scene, pixels):
    path = write("a.tif", np.array([*scene, CLOUD], np.uint16))
    with rasterio.open(path, "r+") as file:
        file.descriptions = "red", "green", "blue", "cloud_mask"
    mosaic = open_mosaic([path])
    assert_array_equal(pixels(mosaic), np.where(CLOUD, np.nan, scene))
    assert any("where it is not 0" in note for note in mosaic.notes)


@pytest.mark.parametrize(("clear", "cloud"), [(0, 1), (0, 255), (0, 2), (1, 0), (255, 0), (1, 2)])
@pytest.mark.parametrize("is_beside", [False, True])
def test_the_bright_code_is_cloud(write, scene, pixels, tmp_path, clear, cloud, is_beside):
    image, mask = np.where(CLOUD, scene // 4 + 6000, scene), np.where(CLOUD, cloud, clear)
    if is_beside:
        write("field.tif", image)
        write("field_cloud_mask.tif", mask.astype(np.uint8))
    else:
        with rasterio.open(write("a.tif", np.array([*image, mask], np.uint16)), "r+") as file:
            file.descriptions = "red", "green", "blue", "cloud_mask"
    assert_array_equal(pixels(open_mosaic([tmp_path])), np.where(CLOUD, np.nan, scene))


def clouded(scene, cover, clear, cloud):
    """The bands, and then the mask."""
    image = np.where(cover, scene // 4 + 6000, scene)
    return np.array([*image, np.where(cover, cloud, clear)], np.uint16)


@pytest.mark.parametrize(("clear", "cloud"), [(0, 1), (1, 0), (255, 0)])
@pytest.mark.parametrize("cover", COVERS[:2], ids=["cloudless", "mostly cloudy"])
def test_as_a_variable(scene, pixels, cover, clear, cloud):
    layers = xarray.DataArray(clouded(scene, cover, clear, cloud), {"b": [*BANDS]}, ("b", "y", "x"))
    assert_array_equal(pixels(as_mosaic(layers.to_dataset("b"))), np.where(cover, np.nan, scene))


@pytest.mark.parametrize("cloud", [1, 255])
def test_an_overcast_scene_stays_hidden_despite_its_collar(write, scene, pixels, tmp_path, cloud):
    layers = clouded(scene, COVERS[2], 0, cloud)
    write("field.tif", layers[:3] * ~CLOUD)
    write("field_cloud_mask.tif", layers[3])
    assert np.isnan(pixels(open_mosaic([tmp_path]))).all()


@pytest.mark.parametrize(("clear", "cloud"), [(0, 1), (1, 0), (255, 0)])
@pytest.mark.parametrize("layout", ["files", "dataset"])
def test_dates_share_one_convention(write, scene, pixels, tmp_path, layout, clear, cloud):
    series = np.array([clouded(scene, cover, clear, cloud) for cover in COVERS])
    if layout == "files":
        for day, layers in zip(DAYS, series, strict=True):
            write(f"field_{day}.tif", layers[:3])
            write(f"field_{day}_cloud_mask.tif", layers[3])
        mosaic = open_mosaic([tmp_path])
    else:
        axes = {"time": DAYS.astype("datetime64[ns]"), "b": [*BANDS]}
        cube = xarray.DataArray(series, axes, (*axes, "y", "x")).to_dataset("b")
        mosaic = as_mosaic(cube, InputParams(composite="median"))
        present = as_mosaic(cube).read(mosaic.grid.box).valid_by_band
        assert_array_equal(present[:4, 0], ~COVERS)
    assert_array_equal(pixels(mosaic), scene)


@pytest.mark.parametrize(("clear", "cloud"), [(0, 1), (1, 0)])
def test_over_snow_only_a_shortwave_band_is_brighter(write, scene, pixels, clear, cloud):
    # The medians of a Landsat 8 scene of Greenland.
    snow, above = np.reshape([[9900, 9700, 9500, 400], [9600, 9400, 9300, 3500]], (2, 4, 1, 1))
    image = np.where(CLOUD, snow, above) + scene[0] // 40
    layers = np.array([*image, np.where(CLOUD, clear, cloud)], np.uint16)
    with rasterio.open(path := write("a.tif", layers), "r+") as file:
        file.descriptions = "blue", "green", "red", "swir1", "cloud_mask"
    assert_array_equal(pixels(open_mosaic([path])), np.where(CLOUD, image, np.nan))


@pytest.mark.parametrize(
    ("names", "marked"), [(["red", "green", "blue"], CLOUD), (["ndvi", "evi", "lst"], ~CLOUD)]
)
def test_shadow_and_indices_are_darker_where_they_are_marked(write, scene, pixels, names, marked):
    path = write("a.tif", np.array([*np.where(marked, scene // 4 + 1, scene), marked], np.uint16))
    with rasterio.open(path, "r+") as file:
        file.descriptions = *names, "cloud_mask"
    assert_array_equal(pixels(open_mosaic([path])), np.where(marked, np.nan, scene))


def test_as_a_file_beside_the_scene(write, scene, pixels, tmp_path):
    write("field.tif", scene)
    write("field_cloud_mask.tif", CLOUD.astype(np.uint8))
    assert_array_equal(pixels(open_mosaic([tmp_path])), np.where(CLOUD, np.nan, scene))


@pytest.mark.parametrize("periods", ["2021 2022", "2024-05 2024-06", "31-05-2024 01-06-2024"])
def test_each_period_has_its_own_mask(write, scene, pixels, tmp_path, periods):
    for period, cover in zip(periods.split(), (CLOUD, ~CLOUD), strict=True):
        layers = clouded(scene, cover, 0, 1)
        write(f"field_{period}.tif", layers[:3])
        write(f"field_{period}_cloud_mask.tif", layers[3])
    assert_array_equal(pixels(open_mosaic([tmp_path])), scene)


@pytest.mark.parametrize("composite", [None, "median"])
@pytest.mark.parametrize("flags", ["qc", "scl"])
def test_scores_of_cloud_are_no_bands_of_a_cube(scene, flags, composite):
    names = "red", "nir", "clouds", "probability", "cs", "cs_cdf", "count", flags
    layers = dict.fromkeys(names, (("time", "y", "x"), scene))
    cube = xarray.Dataset(layers, {"time": DAYS[:3].astype("datetime64[ns]")})
    found = as_mosaic(cube, InputParams(composite=composite)).band_names
    assert {word for name in found for word in name.split()} & {*names} == {"red", "nir"}


def test_its_own_meanings_come_first(scene, pixels):
    meanings = {"flag_values": [0, 1], "flag_meanings": "cloudy clear"}
    layers = {"red": (("y", "x"), scene[0]), "cloud_mask": (("y", "x"), 1 - CLOUD, meanings)}
    assert_array_equal(pixels(as_mosaic(xarray.Dataset(layers))), np.where(CLOUD, np.nan, scene[0]))
