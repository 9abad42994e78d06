"""Layers called `cloud_mask`, whose codes nothing explains."""

import numpy as np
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
    assert any("where it is 1" in note for note in mosaic.notes)


def test_as_a_file_beside_the_scene(write, scene, pixels, tmp_path):
    write("field.tif", scene)
    write("field_cloud_mask.tif", CLOUD.astype(np.uint8))
    assert_array_equal(pixels(open_mosaic([tmp_path])), np.where(CLOUD, np.nan, scene))


def test_its_own_meanings_come_first(scene, pixels):
    meanings = {"flag_values": [0, 1], "flag_meanings": "cloudy clear"}
    layers = {"red": (("y", "x"), scene[0]), "cloud_mask": (("y", "x"), 1 - CLOUD, meanings)}
    assert_array_equal(pixels(as_mosaic(xarray.Dataset(layers))), np.where(CLOUD, np.nan, scene[0]))
