"""Rasters that are served gzipped, as CHIRPS and SRTM are."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from fuzzyseg.commands.reprocess.scenes import find_scenes
from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic


def packed(path):
    copy = Path(f"{path}.gz")
    copy.write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()
    return copy


@pytest.mark.parametrize("profile", [{}, {"tiled": True, "compress": "deflate"}])
def test_a_geotiff(write, scene, pixels, profile):
    path = write("a.tif", scene, **profile)
    grid = open_mosaic([path]).grid
    mosaic = open_mosaic([copy := packed(path)])
    assert (mosaic.grid, mosaic.sources) == (grid, (str(copy),))
    assert_array_equal(pixels(pickle.loads(pickle.dumps(mosaic)), 17), scene)


def test_a_folder_of_bands(write, scene, pixels, tmp_path):
    for name, band in zip(("blue", "green", "red"), scene, strict=True):
        packed(write(f"{name}.tif", band))
    assert_array_equal(pixels(open_mosaic([tmp_path])), scene)


def test_an_unpacked_copy_counts_once(write, scene, tmp_path):
    packed(write("a.tif", scene[0]))
    path = write("a.tif", scene[0])
    assert open_mosaic([tmp_path]).sources == (str(path),)
    assert [each.entry for each in find_scenes(tmp_path, "maps", ())] == ["a.tif"]


def test_a_grid_keeps_the_crs_beside_it(write, scene, pixels):
    path = packed(write("a.asc", scene[0].astype(np.int32)))
    mosaic = open_mosaic([path])
    assert "33N" in mosaic.grid.crs and str(path.with_name("a.prj")) in mosaic.sources
    assert_array_equal(pixels(mosaic), scene[0])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_keeps_every_page(pixels, tmp_path, compression):
    volume = np.random.default_rng(0).integers(1, 999, (6, 20, 30), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", volume, compression=compression)
    assert_array_equal(pixels(open_mosaic([packed(tmp_path / "a.tif")])), volume)


def test_a_download_that_was_cut_short(write, scene):
    path = packed(write("a.tif", scene))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"a\.tif\.gz.*truncated"):
        open_mosaic([path])
