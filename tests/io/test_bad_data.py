"""What a file says of its own bad data is followed."""

from types import SimpleNamespace

import netCDF4
import numpy as np
import pydicom
import pytest
import rasterio
import xarray
from numpy.testing import assert_allclose, assert_array_equal

from fuzzyseg.io import as_mosaic, open_mosaic
from fuzzyseg.io.bad_data import is_quality_name
from fuzzyseg.params.input import InputParams

CODES = np.arange(120, dtype=np.int16).reshape(10, 12)


def write_variables(path, variables):
    """`variables` maps names to stored values and attributes."""
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("y", CODES.shape[0])
        file.createDimension("x", CODES.shape[1])
        for name, (values, attributes) in variables.items():
            variable = file.createVariable(name, values.dtype, ("y", "x"))
            variable[:] = values
            variable.setncatts(attributes)
    return path


@pytest.mark.parametrize("suffix", ["h5", "nc"])
def test_each_variable_gives_its_own_pixels(tmp_path, pixels, suffix):
    variables = {name: (CODES + 200 * at, {}) for at, name in enumerate("abc")}
    mosaic = open_mosaic([write_variables(tmp_path / f"a.{suffix}", variables)])
    assert_array_equal(pixels(mosaic, 7), [CODES, CODES + 200, CODES + 400])


@pytest.mark.parametrize("suffix", ["h5", "nc"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"valid_range": np.int16([7, 100])},
        {"valid_range": np.int16([7, 100]), "scale_factor": np.float32(0.1), "add_offset": 273.15},
        {"valid_range": np.int16([7, 100]), "scale_factor": -0.3},
        {"valid_min": np.int16(7), "valid_max": np.int16(100)},
        {"valid_min": np.int16(7)},
        {"valid_max": np.int16(100), "scale_factor": 0.01},
    ],
)
def test_a_valid_range_is_followed_as_netcdf4_does(tmp_path, pixels, suffix, attributes):
    path = write_variables(tmp_path / f"a.{suffix}", {"v": (CODES, attributes)})
    with netCDF4.Dataset(path) as file:
        expected = file["v"][:].astype(float).filled(np.nan)
    assert np.isnan(expected).any()
    assert_allclose(pixels(open_mosaic([path])), expected, rtol=1e-6)


def test_a_range_of_floats_on_packed_integers_is_physical(tmp_path, pixels):
    attributes = {"valid_range": np.float32([0.7, 10]), "scale_factor": np.float32(0.1)}
    path = write_variables(tmp_path / "a.nc", {"v": (CODES, attributes)})
    assert_array_equal(np.isnan(pixels(open_mosaic([path]))), (CODES < 7) | (CODES > 100))


def test_a_range_of_unsigned_bytes_may_be_written_signed(tmp_path, pixels):
    stored = (CODES + 136).astype(np.uint8)
    attributes = {"valid_range": np.int8([0, -6]), "_Unsigned": "true"}
    path = write_variables(tmp_path / "a.nc", {"v": (stored.view(np.int8), attributes)})
    assert_array_equal(pixels(open_mosaic([path])), np.where(stored > 250, np.nan, stored))


def test_a_range_that_unpacking_left_behind_is_ignored(pixels):
    kelvin = xarray.DataArray(CODES + 250.0, attrs={"valid_range": np.uint16([7500, 65535])})
    assert_array_equal(pixels(as_mosaic(kelvin)), kelvin)
    kelvin.attrs["valid_range"] = [0, 300]
    assert_array_equal(pixels(as_mosaic(kelvin)), kelvin.where(kelvin <= 300))


def test_envi_bad_bands_are_left_out_unless_chosen(write, pixels, scene):
    path = write("a.img", scene, driver="ENVI")
    with path.with_suffix(".hdr").open("a") as header:
        header.write("bbl = {\n 1.000000e+00, 0.000000e+00,\n 1.000000e+00}\n")
    mosaic = open_mosaic([path])
    assert_array_equal(pixels(mosaic), scene[[0, 2]])
    assert "marks them as bad" in mosaic.notes[0]
    assert_array_equal(pixels(open_mosaic([path], InputParams(bands=(2, 3)))), scene[1:])


@pytest.mark.parametrize(
    ("kind", "value", "limit"), [("SS", -60, -50), ("SS", -50, -60), ("US", 65476, 65486)]
)
def test_dicom_padding_may_be_a_range(tmp_path, pixels, kind, value, limit):
    stored, scan = CODES - np.int16(60), pydicom.Dataset()
    scan.SOPClassUID, scan.PixelSpacing = pydicom.uid.CTImageStorage, [1, 1]
    scan.set_pixel_data(stored, "MONOCHROME2", 16)
    scan.RescaleSlope, scan.RescaleIntercept = 1, -1024
    scan.add_new("PixelPaddingValue", kind, value)
    scan.add_new("PixelPaddingRangeLimit", kind, limit)
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    expected = np.where(stored <= -50, np.nan, stored - 1024)
    assert_array_equal(pixels(open_mosaic([tmp_path / "a.dcm"])), expected)


def test_quality_layers_are_known_by_name():
    flags = (
        "QA_PIXEL pixel_qa QA60 SCL Fmask QC_Day SummaryQA l2_flags quality_level cloud_mask DQF"
    )
    measured = "red aqua B8A water_quality ndvi_masked muscle cloud_fraction flagellates"
    assert all(map(is_quality_name, flags.split()))
    assert not any(map(is_quality_name, measured.split()))


def test_flags_are_no_band_unless_chosen_or_alone(tmp_path):
    flags = CODES % 3, {"flag_values": np.int16([0, 1, 2]), "flag_meanings": "good fair poor"}
    path = write_variables(tmp_path / "a.nc", {"sst": (CODES, {}), "state": flags, "qc": flags})
    assert open_mosaic([path]).band_names == ("sst",)
    for chosen in ({"bands": ("sst", "qc")}, {"variables": ("sst", "qc")}):
        assert open_mosaic([path], InputParams(**chosen)).band_names == ("sst", "qc")
    assert open_mosaic([write_variables(tmp_path / "b.nc", {"qc": flags})]).band_names == ("qc",)


CLOUDS = np.array([CODES % 5 == 0, CODES % 7 == 0])


@pytest.mark.parametrize(
    ("name", "clear", "cloud"), [("QA_PIXEL", 21824, 22280), ("SCL", 4, 9), ("Fmask", 64, 66)]
)
def test_a_products_quality_layer_masks_a_plain_file(write, tmp_path, pixels, name, clear, cloud):
    flags = np.where(CLOUDS[0], cloud, clear).astype(np.int16)
    raster = write("a.tif", np.array([CODES, flags, CODES + 1]))
    with rasterio.open(raster, "r+") as file:
        file.descriptions, file.scales = ("red", name, "nir"), (2, 2, 2)
    layers = {"red": 2 * CODES, name.lower(): flags, "nir": 2 * CODES + 2}
    dataset = write_variables(tmp_path / "a.nc", {key: (v, {}) for key, v in layers.items()})
    values = np.array([layers["red"], layers["nir"]])
    for path in (raster, dataset):
        assert_array_equal(pixels(open_mosaic([path])), np.where(CLOUDS[0], np.nan, values))
        assert_array_equal(pixels(open_mosaic([path], InputParams(clouds="keep"))), values)


@pytest.mark.parametrize(
    ("name", "clear", "hidden"),
    [
        # USGS's tables for Landsat 4 to 7, and then for Landsat 8.
        ("pixel_qa", [66, 68, 80, 130, 322, 324, 336, 386], [1, 72, 96, 224, 328, 352, 480, 834]),
        ("pixel_qa", [5440, 21824, 21952, 30048], [1, 5896, 22280, 23888]),
        ("Fmask", [0, 0, 1, 3], [2, 4, 255]),
        ("cfmask", [0, 0, 1, 3], [2, 4, 255]),
        ("fmask", [1, 4, 5], [2, 3]),
        ("fmask", [1], [2, 3, 4]),
        ("Fmask", [0, 16, 64, 96], [2, 4, 66, 72, 255]),
    ],
)
@pytest.mark.parametrize("is_beside", [False, True])
def test_each_numbering_of_a_layer(write, scene, pixels, tmp_path, name, clear, hidden, is_beside):
    codes = np.resize(np.uint16(clear + hidden), scene.shape[1:])
    if is_beside:
        stem = "LC08_L1TP_042034_20170616_20170629_01_T1"
        write(f"{stem}_{name}.tif", codes)
        for number, band in enumerate(scene, 2):
            write(f"{stem}_sr_band{number}.tif", band)
    else:
        with rasterio.open(write("a.tif", np.array([*scene, codes])), "r+") as file:
            file.descriptions = "B2", "B3", "B4", name
    expected = np.where(np.isin(codes, hidden), np.nan, scene)
    assert_array_equal(pixels(open_mosaic([tmp_path])), expected)


@pytest.mark.parametrize("layout", ["variables", "undated variables", "one array"])
def test_each_date_is_masked_by_its_own_flags(pixels, layout):
    dims, times = ("time", "y", "x"), np.array(["2024-05-01", "2024-06-01"], "datetime64[ns]")
    red = np.array([CODES + 1, CODES + 201])
    cube = xarray.Dataset({"red": (dims, red), "SCL": (dims, np.where(CLOUDS, 8, 5))})
    cube = cube.assign_coords(y=-np.arange(10.0), x=np.arange(12.0))
    if layout != "undated variables":
        cube["time"] = times
    image = cube.to_dataarray("band") if layout == "one array" else cube
    mosaic = as_mosaic(image)
    assert_array_equal(mosaic.read(mosaic.grid.box).valid_by_band[:, 0], ~CLOUDS)
    if layout != "undated variables":
        median = np.ma.median(np.ma.masked_array(red, CLOUDS), axis=0).filled(np.nan)
        assert_allclose(pixels(as_mosaic(image, InputParams(composite="median"))), median)


def test_a_version_1_model_sees_the_pixels_that_it_was_fitted_on(write, pixels, scene):
    scene[:, :, :20] = 0
    path = write("a.tif", scene)
    with rasterio.open(path, "r+") as file:
        file.descriptions = names = "red", "nir", "SCL"
    assert np.isnan(pixels(open_mosaic([path]))[:, :, :20]).all()
    model = SimpleNamespace(format_version=1, band_names=names)
    assert_array_equal(pixels(open_mosaic([path], model=model)), scene)


@pytest.mark.parametrize(
    ("attributes", "hidden"),
    [
        ({"flag_values": [0, 1, 2, 3], "flag_meanings": "cloud_free cloud snow bad_data"}, (1, 3)),
        ({"flag_masks": [1, 2], "flag_meanings": "LAND CLDICE"}, (2, 3)),
        (
            {"flag_masks": [1, 3], "flag_values": [1, 2], "flag_meanings": "water cloud_shadow"},
            (2,),
        ),
    ],
)
def test_flags_that_say_cloud_or_bad_data_mask(tmp_path, pixels, attributes, hidden):
    path = write_variables(tmp_path / "a.nc", {"a": (CODES, {}), "state": (CODES % 4, attributes)})
    assert_array_equal(np.isnan(pixels(open_mosaic([path]), 7)), np.isin(CODES % 4, hidden))
    assert not np.isnan(pixels(open_mosaic([path], InputParams(clouds="keep")))).any()


def test_a_cloud_mask_beside_a_scene_masks_its_own_date(write, scene, pixels, tmp_path):
    for day, cloudy in (("2024-05-01", np.s_[:10]), ("2024-05-11", np.s_[5:15])):
        classes = np.full((30, 40), 4, np.uint8)
        classes[cloudy] = 9
        mask = write(f"field_{day}_SCL.tif", classes, size=20)
        write(f"field_{day}.tif", scene)
    mosaic = open_mosaic([tmp_path])
    assert np.flatnonzero(np.isnan(pixels(mosaic)).any(axis=(0, 2))).tolist() == [*range(10, 20)]
    assert str(mask) in mosaic.sources


@pytest.mark.parametrize(
    "setting",
    [
        {"series": 2},
        {"variables": "red"},
        {"clouds": "keep"},
        {"collection": "landsat"},
        {"cloud_cover": 0},
        {"composite": "median"},
    ],
)
def test_a_setting_that_does_not_apply_is_named(write, scene, setting):
    for image in (write("a.tif", scene), scene):
        [note] = as_mosaic(image, InputParams(**setting)).notes
        assert note.startswith(f"input.{next(iter(setting))} does not apply")
