"""Layers called `cloud_mask`, whose codes nothing explains."""

import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_array_equal

from fuzzyseg.io import as_mosaic, open_mosaic

CLOUD = np.indices((60, 80)).sum(axis=0) < 30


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


def test_its_own_meanings_come_first(scene, pixels):
    meanings = {"flag_values": [0, 1], "flag_meanings": "cloudy clear"}
    layers = {"red": (("y", "x"), scene[0]), "cloud_mask": (("y", "x"), 1 - CLOUD, meanings)}
    assert_array_equal(pixels(as_mosaic(xarray.Dataset(layers))), np.where(CLOUD, np.nan, scene[0]))
