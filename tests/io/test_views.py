import numpy as np
import pyproj
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint

from fuzzyseg.errors import InputError
from fuzzyseg.io import as_mosaic, open_codes, open_mosaic
from fuzzyseg.io.mosaic import warp
from fuzzyseg.params.input import InputParams

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize("size", [10, 40_000])
def test_warping_takes_the_pixel_that_pyproj_names(size, scene, write, pixels, monkeypatch):
    mosaic = open_mosaic([write("a.tif", scene[0], size=size)], InputParams(crs="EPSG:3035"))
    row, column = np.indices(mosaic.grid.shape[1:]) + 0.5
    there = Affine(*mosaic.grid.transform) @ (column, row)
    x, y = pyproj.Transformer.from_crs(3035, 32633, always_xy=True).transform(*there)
    column, row = np.floor([(x - 500_000) / size, (5_000_000 - y) / size]).astype(int)
    inside = (row >= 0) & (row < 60) & (column >= 0) & (column < 80)
    expected = np.where(inside, scene[0, row % 60, column % 80], np.nan)

    values = pixels(mosaic)

    assert np.isclose(values, expected, equal_nan=True).mean() > 0.99
    assert inside.sum() == pytest.approx(60 * 80, rel=0.05)
    assert_array_equal(pixels(mosaic, 7), values)
    monkeypatch.setattr(warp, "SOURCE_PIXELS", 300)
    assert_array_equal(pixels(mosaic), values)


@pytest.mark.parametrize(
    "params", [{"crop": "10,5,30,900"}, {"bounds": (500_100, 0, 500_395, 4_999_950)}]
)
def test_a_crop_keeps_its_place(params, scene, write, pixels):
    mosaic = open_mosaic([write("a.tif", scene)], InputParams(**params))

    assert_array_equal(pixels(mosaic, 7), scene[:, 5:, 10:40])
    assert mosaic.grid.transform == (10, 0, 500_100, 0, -10, 4_999_950)


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"crop": (80, 0, 5, 5)}, "crop"),
        ({"crs": "x"}, "crs"),
        ({"resolution": 1e-7}, "resolution"),
    ],
)
def test_impossible_grids_name_their_key(params, named, scene, write):
    with pytest.raises(InputError, match=f"input.{named}"):
        open_mosaic([write("a.tif", scene)], InputParams(**params))


def test_downsampling_averages_valid_pixels(scene, pixels):
    image = np.where(scene[0] > 900, scene[0] / 7, np.nan)
    padded = np.pad(image, [(0, 3), (0, 4)], constant_values=np.nan)

    mosaic = as_mosaic(image, InputParams(downsample=7))

    assert_allclose(pixels(mosaic), np.nanmean(padded.reshape(9, 7, 12, 7), axis=(1, 3)))
    assert_array_equal(pixels(mosaic, 1), pixels(mosaic))


def test_control_points_follow_a_crop_and_allow_warping(scene, write, pixels):
    corners = [(0, 0), (0, 80), (60, 0), (60, 80)]
    gcps = [GroundControlPoint(r, c, 500_000 + 10 * c, 5_000_000 - 10 * r) for r, c in corners]
    path = write("a.tif", scene, transform=None, gcps=gcps)

    cropped = open_mosaic([path], InputParams(crop=(10, 4, 20, 20), downsample=2))
    warped = open_mosaic([path], InputParams(crs=32633, resolution=10))

    assert cropped.grid.gcps[0][:4] == (-2, -5, 500_000, 5_000_000)
    assert_array_equal(pixels(warped), scene)
    assert_array_equal(pixels(open_codes(path, cropped.grid)), scene[:, 5:24:2, 11:30:2])


def test_a_raster_mask_on_another_grid(scene, write, pixels):
    mask = write("mask.tif", np.array([[1, 0], [0, 7]], np.uint8), at=(10, 0), size=200)
    expected = np.full(scene.shape, np.nan)
    expected[:, :20, 10:30], expected[:, 20:40, 30:50] = (
        scene[:, :20, 10:30],
        scene[:, 20:40, 30:50],
    )

    mosaic = open_mosaic([write("a.tif", scene)], InputParams(mask=mask))

    assert_array_equal(pixels(mosaic, 16), expected)
    assert str(mask) in mosaic.sources
    with pytest.raises(InputError, match=r"mask\.tif does not overlap"):
        open_mosaic([write("b.tif", scene, at=(900, 0))], InputParams(mask=mask))


def test_plain_codes_follow_a_crop_of_their_picture(scene, tmp_path, pixels):
    Image.fromarray(scene[0]).save(tmp_path / "truth.png")
    cropped = as_mosaic(scene, InputParams(crop=(10, 5, 30, 20)))

    codes = open_codes(tmp_path / "truth.png", cropped.grid)

    assert_array_equal(pixels(codes), scene[0, 5:25, 10:40])
    with pytest.raises(InputError, match="80 × 60 pixels and the scene 79 × 60"):
        open_codes(tmp_path / "truth.png", as_mosaic(scene[..., 1:]).grid)


@pytest.mark.parametrize("crs", ["EPSG:3035", "EPSG:4326"])
def test_a_warped_mosaic_knows_where_it_is_empty(crs, scene, write, pixels):
    files = [write("a.tif", scene[0]), write("b.tif", scene[1], at=(700, 500))]
    mosaic = open_mosaic(files, InputParams(crs=crs))
    covered = np.zeros(mosaic.grid.shape, bool)
    for box in mosaic.footprints:
        covered[box] = True
    has_data = ~np.isnan(pixels(mosaic))
    assert has_data.any() and covered[0, has_data].all() and covered.mean() < 0.1
