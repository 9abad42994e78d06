"""Undeclared fill is left out, and ground that resembles it is not."""

import pickle

import nibabel
import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_array_equal
from scipy import ndimage

import fuzzyseg
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.io.fill import judge, shapes, view
from fuzzyseg.params.input import InputParams

SIDE = 144
Y, X = np.mgrid[:SIDE, :SIDE]
FIELDS = np.random.default_rng(5).integers(0, 3, (8, 8)).repeat(18, 0).repeat(18, 1)
COAST = X - 60 + 10 * np.cos(Y / 11)
LAKE = np.hypot(Y - 70, X - 75) < 22
AREAS = {
    "collar": abs(Y - 71.5) + abs(X - 71.5) > 95,
    "last row": Y == SIDE - 1,
    "hole": LAKE,
    "scan lines": (Y + X / 6) % 30 < 1 + X / 25,
}
COLLAR = AREAS["collar"]
JPEG = {"compress": "jpeg", "jpeg_quality": 85, "photometric": "ycbcr", "tiled": True}


def noise(sigma, shape=(SIDE, SIDE), seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


def painted(covers, sigma, dtype):
    values = np.moveaxis(np.array(covers, float)[FIELDS], -1, 0)
    return (values + noise(sigma, values.shape)).astype(dtype)


PHOTO = painted([[40, 60, 70], [90, 140, 60], [200, 180, 150]], 5, np.uint8)
COUNTS = painted([[400, 300], [900, 2800], [2000, 2400]], 40, np.uint16)
POWER = painted([[0.01], [0.1], [0.4]], 0, np.float32)
POWER *= np.random.default_rng(0).gamma(4, 1 / 4, POWER.shape).astype(np.float32)


def filled(values, area, value, dtype=None):
    values = values.astype(dtype or values.dtype)
    values[:, area] = value
    return values


def left_out(mosaic):
    return ~mosaic.read(mosaic.grid.box).has_data.squeeze()


@pytest.mark.parametrize("area", AREAS)
@pytest.mark.parametrize(
    ("values", "value", "dtype"),
    [
        (PHOTO, 0, "uint8"),
        (COUNTS, 0, "uint16"),
        (COUNTS, 32767, "int16"),
        (COUNTS, -3000, "int16"),
        (COUNTS, -999.9, "float32"),
        (COUNTS, 1e20, "float32"),
        (POWER, 0, "float32"),
        (10 * np.log10(POWER), 0, "float32"),
    ],
)
def test_fill_is_left_out_and_told(write, area, values, value, dtype):
    path = write("a.tif", filled(values, AREAS[area], value, dtype))
    mosaic = open_mosaic([path])
    assert_array_equal(left_out(mosaic), AREAS[area])
    assert f"of {value:g} look like a fill" in mosaic.notes[0]
    assert not left_out(open_mosaic([path], InputParams(detect_fill=False))).any()


def clipped(values, dtype):
    return values.clip(0, 255 if dtype == "uint8" else None).astype(dtype)


GROUND = {
    "sea level": clipped(3 * COAST + noise(2), "int16"),
    "a gentle coast": clipped(0.02 * COAST + noise(0.01), "float32"),
    "cliffs and beaches": clipped((COAST > 0) * (2 * COAST + 50 * (Y < 90) + noise(1)), "int16"),
    "a polder": clipped((COAST > 0) * (2 + noise(1)), "int16"),
    "showers": clipped(ndimage.gaussian_filter(noise(100), 2), "float32"),
    "a lake below sea level": ((3 * COAST + noise(2)).clip(0) - 415).astype("int16"),
    "snow": filled(PHOTO, LAKE, 255),
    "snow at the edge": clipped(PHOTO + 8 * (-COAST).clip(0), "uint8"),
    "shadow at the edge": clipped(PHOTO - 8 * (-COAST).clip(0), "uint8"),
    "a flat ocean": filled(PHOTO, COAST < 0, [[10], [10], [50]]),
    "a grey ocean": filled(PHOTO, COAST < 0, 10),
    "one band at 0": COUNTS * np.array([np.ones_like(LAKE), ~LAKE]),
    "levels": painted([[0], [100], [255]], 0, np.uint8),
    "negative levels": painted([[-100], [0], [100]], 0, np.int16),
    "clipped noise": clipped(painted([[-15], [120], [270]], 8, float), "uint8"),
    "salt and pepper": np.where(abs(noise(1)) > 0.3, 255 * (noise(1) > 0), PHOTO).astype("uint8"),
}


@pytest.mark.parametrize("ground", GROUND)
def test_ground_stays(write, ground):
    mosaic = open_mosaic([write("a.tif", GROUND[ground])])
    assert not left_out(mosaic).any() and not mosaic.notes


def test_a_background_stays_in_a_plain_picture_or_array(write):
    values = filled(PHOTO, COLLAR, 0)
    assert not left_out(as_mosaic(values)).any()
    assert not left_out(open_mosaic([write("a.tif", values, crs=None, transform=None)])).any()


def test_white_is_fill_only_as_a_margin(write):
    assert_array_equal(
        left_out(open_mosaic([write("a.tif", filled(PHOTO, COLLAR | LAKE, 255))])), COLLAR
    )


def test_a_white_corner_is_a_margin_but_snow_that_an_edge_cuts_is_not(write):
    assert_array_equal(
        left_out(open_mosaic([write("a.tif", filled(PHOTO, X + Y < 16, 255))])), X + Y < 16
    )
    snow = np.hypot(Y - 4, X - 70) < 18
    assert not left_out(open_mosaic([write("b.tif", filled(PHOTO, snow, 255))])).any()


def test_a_shadow_stays_inside_a_black_collar(write):
    shaded = clipped(PHOTO * (np.hypot(Y - 70, X - 75) / 15 - 1).clip(0, 1), "uint8")
    assert_array_equal(left_out(open_mosaic([write("a.tif", filled(shaded, COLLAR, 0))])), COLLAR)


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize(("value", "nodata"), [(0, None), (0, 0), (255, None)])
def test_a_jpegs_fringe_goes_with_its_collar(write, value, nodata, resaved):
    path = write("a.tif", filled(PHOTO, COLLAR, value), nodata=nodata, **JPEG)
    if resaved:
        with rasterio.open(path) as file:
            path = write("b.tif", file.read(), nodata=nodata)
    found = left_out(open_mosaic([path]))
    assert found[COLLAR].mean() > 0.99 and found[~COLLAR].mean() < 0.005


@pytest.mark.parametrize(
    ("values", "profile"),
    [
        (filled(PHOTO, COLLAR, 0), JPEG),
        (filled(PHOTO, COLLAR | LAKE, 255), {}),
        (filled(PHOTO, AREAS["scan lines"] | (noise(1) > 2), 0), {}),
        (filled(COUNTS, AREAS["scan lines"], 0), {}),
    ],
)
def test_any_box_of_a_fresh_mosaic_agrees_with_the_whole(write, values, profile):
    path = write("a.tif", values, **profile)
    whole = left_out(open_mosaic([path]))
    assert whole.any()
    for box in Tiles.cubes((1, SIDE, SIDE), 31):
        assert_array_equal(~open_mosaic([path]).read(box).has_data[0], whole[box[1:]])


def test_solid_areas_are_those_that_scipy_finds():
    mask = ndimage.gaussian_filter(noise(1), 1.5) > 0.05
    line = np.ones((1, shapes.RUN), bool)
    runs = ndimage.binary_opening(mask, line) | ndimage.binary_opening(mask, line.T)
    expected = ndimage.binary_dilation(runs, np.ones((3, 3)), shapes.RAGGED, mask)
    assert_array_equal(shapes.solid(mask), expected)


@pytest.mark.parametrize("value", [0, 255])
def test_a_large_file_is_judged_from_windows(write, value):
    y, x = np.mgrid[: 8 * SIDE, : 8 * SIDE]
    collar, snow = (y + x < 333) | (x - y > 777), np.hypot(y - 600, x - 600) < 90
    values = filled(filled(np.tile(PHOTO, (1, 8, 8)), snow, 255), collar, value)
    assert_array_equal(left_out(open_mosaic([write("a.tif", values, tiled=True)])), collar)


@pytest.fixture
def looks(monkeypatch):
    """The names of the files that were looked at."""
    find, names = judge.find_fills, []
    monkeypatch.setattr(judge, "find_fills", lambda m, *a: names.append(m.name) or find(m, *a))
    return names


def test_only_a_file_with_a_sentinel_is_looked_at_and_only_once(write, looks):
    clean = write("a.tif", COUNTS)
    declared = write("b.tif", filled(COUNTS, COLLAR, 0), at=(SIDE, 0), nodata=0)
    undeclared = write("c.tif", filled(COUNTS, COLLAR, 0), at=(2 * SIDE, 0))
    mosaic = open_mosaic([clean, declared, undeclared])
    undecided = pickle.dumps(mosaic)
    assert not looks
    expected = left_out(mosaic)
    assert_array_equal(left_out(pickle.loads(undecided)), expected)
    view._decisions.cache_clear()
    assert_array_equal(left_out(pickle.loads(pickle.dumps(mosaic))), expected)
    assert looks == [str(undeclared)]


@pytest.mark.parametrize("value", [0, 255])
def test_fill_does_not_hide_the_next_tile(write, pixels, value):
    first = write("a.tif", filled(PHOTO, X + Y / 8 > 80, value)[..., :110])
    second = write("b.tif", filled(PHOTO, X + Y / 8 < 70, value)[..., 40:], at=(40, 0))
    assert_array_equal(pixels(open_mosaic([first, second])), PHOTO)


@pytest.mark.parametrize(
    ("other", "is_fill"), [(filled(COUNTS[:1], COLLAR, 0), True), (GROUND["sea level"], False)]
)
def test_a_blank_tile_is_what_the_other_tiles_make_of_its_value(write, other, is_fill):
    blank = write("a.tif", np.zeros_like(other))
    found = left_out(open_mosaic([blank, write("b.tif", other, at=(SIDE, 0))]))
    assert (found[:, :SIDE] == is_fill).all()


def test_the_files_of_a_band_set_may_end_a_little_apart(write):
    red = write("s_B04.tif", filled(COUNTS[:1], X < 30, 0))
    swir = write("s_B11.tif", filled(COUNTS[1:], X < 32, 0)[:, ::2, ::2], size=20)
    mosaic = open_mosaic([red, swir])
    assert_array_equal(mosaic.read(mosaic.grid.box).valid_by_band[:, 0], [X >= 30, X >= 32])


def test_scan_line_gaps_that_differ_between_the_bands_of_one_file(write):
    """As Landsat 7's do. They taper, so some of a band's gaps are in no other band."""
    gaps = np.array([(Y + X / 7 + shift) % 32 < X / 12 for shift in (0, 1, 3)])
    path = write("a.tif", PHOTO * ~gaps)
    for box in Tiles.cubes((1, SIDE, SIDE), 31):
        assert_array_equal(open_mosaic([path]).read(box).valid_by_band[:, 0], ~gaps[:, *box[1:]])


def test_an_empty_band_does_not_hide_the_fill_of_the_others(write):
    values = np.concatenate([np.full((1, SIDE, SIDE), np.nan), filled(COUNTS, COLLAR, 0)])
    assert_array_equal(left_out(open_mosaic([write("a.tif", values)])), COLLAR)


def test_fill_is_found_behind_a_scale_and_offset(write):
    path = write("a.tif", filled(COUNTS + 7000, COLLAR, 0))
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = (2.75e-5, 3e-5), (-0.2, -0.1)
    assert_array_equal(left_out(open_mosaic([path])), COLLAR)


@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_georeferenced_data_array_has_no_class_for_its_collar(is_lazy):
    places = {"y": 5e6 - 10.0 * Y[:, 0], "x": 5e5 + 10.0 * X[0]}
    array = xarray.DataArray(filled(COUNTS, COLLAR, 0), places, ("band", "y", "x"))
    array = xarray.Dataset({"v": array.chunk(50) if is_lazy else array}).v
    array.coords["spatial_ref"] = (), 0, {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()}
    labels = np.asarray(fuzzyseg.segment(array, 3).labels)
    assert_array_equal(labels == 0, COLLAR)
    assert len(set(zip(labels[~COLLAR], FIELDS[~COLLAR], strict=True))) == 3


@pytest.mark.parametrize(("padding", "is_fill"), [(-2048, True), (-1500, True), (-1024, False)])
def test_a_ct_scans_padding_is_not_air(tmp_path, padding, is_fill):
    radius = np.hypot(Y - 71.5, X - 71.5)
    body = np.where(radius < 45, 40, -1000) + noise(12, (5, SIDE, SIDE))
    scan = np.where(radius > 70, padding, body.clip(-1024)).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(scan.T, np.eye(4)), tmp_path / "ct.nii")
    assert (left_out(open_mosaic([tmp_path / "ct.nii"])) == ((radius > 70) & is_fill)).all()


def test_what_resampling_makes_of_padding_goes_with_it():
    radius = np.hypot(Y - 71.5, X - 71.5)
    scan = np.where(radius > 70, -3024, np.where(radius < 45, 40, -1000) + noise(12))
    scan = ndimage.shift(scan, 0.4, order=1, mode="nearest").astype(np.int16)
    assert_array_equal(left_out(as_mosaic(scan, spacing=(1, 1))), scan < -1100)


@pytest.mark.parametrize(
    ("values", "area", "value"),
    [
        (PHOTO / np.float32(255), COLLAR, 1),
        (PHOTO * np.uint16(16), COLLAR, 4095),
        (COUNTS[:1], LAKE, 65535),
        (COUNTS / np.float32(10_000), COLLAR, -0.2),
    ],
)
def test_other_whites_limits_and_rescaled_fills(write, values, area, value):
    assert_array_equal(left_out(open_mosaic([write("a.tif", filled(values, area, value))])), area)


def test_white_of_any_depth_stays_inside_a_colour_image(write):
    for values, white in ((PHOTO / np.float32(255), 1), (PHOTO * np.uint16(16), 65535)):
        assert not left_out(open_mosaic([write("a.tif", filled(values, LAKE, white))])).any()


def test_a_plain_array_loses_far_sentinels():
    assert_array_equal(left_out(as_mosaic(filled(COUNTS, COLLAR, -999, "float32"))), COLLAR)


@pytest.mark.parametrize("bands", [1, 2])
def test_a_first_box_with_a_sliver_of_fill_decides_like_any_other(write, bands):
    """The data goes higher than this fill, so a lone pixel of it would mean nothing."""
    path = write("a.tif", filled(COUNTS[:bands], LAKE, 999))
    whole = open_mosaic([path])
    assert left_out(whole)[LAKE].all()
    for rows, columns in (np.s_[30:56, 30:61], np.s_[20:51, 40:70]):
        box = whole.grid.box._replace(y=rows, x=columns)
        assert 0 < LAKE[rows, columns].sum() < 12
        assert_array_equal(open_mosaic([path]).read(box).valid, whole.read(box).valid)


@pytest.mark.parametrize(("bands", "value"), [(1, 999), (1, 9999), (1, 0), (2, 999)])
def test_a_box_with_only_the_tip_of_an_area_agrees_with_the_whole(write, bands, value):
    diamond = abs(Y - 70) + abs(X - 75) < 22
    values = filled(COUNTS[-bands:], diamond, value, "float32")
    values[:-1, :50] = np.nan
    path = write("a.tif", values)
    whole = left_out(open_mosaic([path]))
    assert whole[diamond].mean() > 0.99 and not whole[~diamond].any()
    for rows in (slice(0, 50), slice(0, 51), slice(91, SIDE)):
        mosaic = open_mosaic([path])
        assert diamond[rows].sum() in (1, 4)
        assert_array_equal(~mosaic.read(mosaic.grid.box._replace(y=rows)).has_data[0], whole[rows])


def test_a_lone_band_is_not_looked_at_for_a_chance_999(write, looks):
    values = COUNTS[1].copy()
    values[::9, 5::7] = 999
    assert not left_out(open_mosaic([write("a.tif", values)])).any() and not looks


@pytest.mark.parametrize(
    ("values", "value", "dtype"), [(PHOTO, 256, "uint16"), (COUNTS, 65536, "int32")]
)
def test_the_number_past_a_types_limit_that_arcgis_pads_with(write, values, value, dtype):
    path = write("a.tif", filled(values, COLLAR, value, dtype))
    assert_array_equal(left_out(open_mosaic([path])), COLLAR)


def test_the_lowest_float_is_worth_no_note_if_it_was_declared_rounded(write):
    values = filled(COUNTS, COLLAR, np.finfo("float32").min, "float32")
    mosaic = open_mosaic([write("a.tif", values, nodata=-3.40282e38)])
    assert_array_equal(left_out(mosaic), COLLAR)
    assert not mosaic.notes
