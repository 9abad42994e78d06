"""A scene gives the same pixels however Earth Engine, SNAP or another program has saved it."""

import zipfile

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic
from fuzzyseg.params.input import InputParams


def named(write, values, names):
    path = write("a.tif", np.array(values))
    with rasterio.open(path, "r+") as file:
        file.descriptions = names
    return path


@pytest.mark.parametrize(
    ("ground", "others"),
    [
        ("VV VH", "angle"),
        ("B4 B8", "AOT WVP TCI_R MSK_CLDPRB"),
        ("SR_B4_median ST_B10_median", "ST_ATRAN_median ST_CDIST_median"),
        ("Sigma0_VV elevation", "projectedLocalIncidenceAngle layoverShadowMask"),
        ("B4 NDVI", "view_zenith_B4 sun_azimuth quality_aot B_detector_footprint_B4 latitude"),
        ("B4 B8", "clouds probability cs cs_median count B4_count shadows dark_pixels n_obs"),
        ("20240501_T33TVM_B4", "20240501_T33TVM_cs 20240501_T33TVM_probability"),
        ("B4_2024-05-01", "clouds_2024-05-01"),
        ("red_cloud_free nir water_probability", ""),
        ("count probability clouds", ""),
        ("aot wvp", ""),
        ("slope angle", ""),
    ],
)
def test_angles_and_air_are_no_ground_beside_a_satellites_bands(write, scene, ground, others):
    names = f"{ground} {others}".split()
    path = named(write, [scene[0]] * len(names), names)
    mosaic = open_mosaic([path])
    assert mosaic.band_names == tuple(ground.split())
    assert len(mosaic.notes) == bool(others)
    assert open_mosaic([path], InputParams(bands=(names[-1],))).band_names == (names[-1],)


def test_snaps_linear_backscatter_is_clustered_in_decibels(write, scene):
    power = (scene[:2] / 10_000).astype(np.float32)
    plain = fuzzyseg.fit(named(write, power, ["VV", "VH"]), 2)
    model = fuzzyseg.fit(named(write, power, ["Sigma0_VV", "Sigma0_VH"]), 2)
    assert any("decibels" in note for note in model.notes)
    assert_array_equal(model.centres, plain.centres)


def dimap(stem, names):
    """The last band is a formula, and has no file."""
    files = "".join(
        f'<Data_File><DATA_FILE_PATH href="{stem}.data/{name}.hdr" />'
        f"<BAND_INDEX>{at}</BAND_INDEX></Data_File>"
        for at, name in enumerate(names)
    )
    bands = "".join(
        f"<Spectral_Band_Info><BAND_INDEX>{at}</BAND_INDEX><BAND_NAME>{name}</BAND_NAME>"
        "<SCALING_FACTOR>1.0E-4</SCALING_FACTOR><SCALING_OFFSET>-0.1</SCALING_OFFSET>"
        "<NO_DATA_VALUE_USED>true</NO_DATA_VALUE_USED><NO_DATA_VALUE>7.0</NO_DATA_VALUE>"
        f"{'<VIRTUAL_BAND>true</VIRTUAL_BAND>' * (name == 'ratio')}</Spectral_Band_Info>"
        for at, name in enumerate([*names, "ratio"])
    )
    return (
        f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<Dimap_Document name="{stem}.dim">'
        f"<Data_Access>{files}</Data_Access><Image_Interpretation>{bands}</Image_Interpretation>"
        "</Dimap_Document>"
    )


SNAP_BANDS = "B4", "B11", "sun_zenith"


@pytest.fixture
def snap_pixels(scene):
    scene[:, 5] = 7
    return np.where((scene[:2] == 7).any(axis=0), np.nan, scene[:2] / 10_000 - 0.1)


@pytest.mark.parametrize("given", ["work/subset.dim", "work/subset.data", "work", "."])
def test_a_beam_dimap_product(tmp_path, write, pixels, scene, snap_pixels, given):
    for name, band in zip(SNAP_BANDS, scene, strict=True):
        image = write(f"work/subset.data/{name}.img", band, driver="ENVI")
    write("work/subset.data/tie_point_grids/latitude.img", scene[0, :5, :5], driver="ENVI")
    (tmp_path / "work/subset.dim").write_text(dimap("subset", SNAP_BANDS))
    mosaic = open_mosaic([tmp_path / given])
    assert mosaic.band_names == SNAP_BANDS[:2]
    assert_allclose(pixels(mosaic), snap_pixels, atol=1e-6)
    assert {str(tmp_path / "work/subset.dim"), str(image.with_name("B4.img"))} <= {*mosaic.sources}
    image.unlink()
    with pytest.raises(InputError, match=r"sun_zenith\.img"):
        open_mosaic([tmp_path / given])


def test_snaps_geotiff_has_its_band_names_in_a_tag(tmp_path, pixels, scene, snap_pixels):
    tags = [
        (65000, "s", 0, dimap("subset", SNAP_BANDS), True),
        (34264, "d", 16, (10, 0, 0, 5e5, 0, -10, 0, 5e6, 0, 0, 0, 0, 0, 0, 0, 1), True),
        (34735, "H", 12, (1, 1, 2, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633), True),
    ]
    layout = {"planarconfig": "separate", "photometric": "minisblack", "byteorder": ">"}
    tifffile.imwrite(tmp_path / "a.tif", scene, extratags=tags, **layout)
    mosaic = open_mosaic([tmp_path / "a.tif"])
    assert mosaic.band_names == SNAP_BANDS[:2]
    assert_allclose(pixels(mosaic), snap_pixels, atol=1e-6)


@pytest.mark.parametrize("given", ["downloads/a.zip", "downloads"])
def test_a_zip_of_plain_bands_is_read_in_place(tmp_path, write, pixels, scene, given):
    (tmp_path / "downloads").mkdir()
    with zipfile.ZipFile(tmp_path / "downloads/a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, band in zip(("B2", "B3", "B4"), scene, strict=True):
            archive.write(write("band.tif", band), f"download.{name}.tif")
        archive.writestr("__MACOSX/._download.B2.tif", "")
    mosaic = open_mosaic([tmp_path / given])
    assert_array_equal(pixels(mosaic), scene)
    assert mosaic.sources == (str(tmp_path / "downloads/a.zip"),)


def test_the_data_mask_of_the_copernicus_browser_is_no_band(tmp_path, write, pixels, scene):
    shown = np.broadcast_to(np.arange(80) > 9, scene.shape[1:])
    for name, band in zip(("B02", "B03", "B04"), scene, strict=True):
        file = f"2024-05-13-00_00_2024-05-13-23_59_Sentinel-2_L2A_{name}_(Raw).tiff"
        write(file, np.array([band, shown], np.float32))
    assert_array_equal(pixels(open_mosaic([tmp_path])), np.where(shown, scene, np.nan))


@pytest.mark.parametrize(
    ("dtype", "stated", "is_followed"),
    [
        ("uint8", "0, 100", True),
        ("float32", "{0.0,100.0}", True),
        ("float32", "7500, 65535", False),
        ("uint8", "7500, 65535", False),
    ],
)
@pytest.mark.parametrize("holder", [0, 1])
def test_a_geotiffs_valid_range_holds_unless_the_pixels_were_converted(
    write, pixels, scene, dtype, stated, is_followed, holder
):
    values = (scene[0] % 250 + 1).astype(dtype)
    with rasterio.open(path := write("a.tif", values), "r+") as file:
        file.update_tags(holder, valid_range=stated)
    expected = np.where(is_followed & (values > 100), np.nan, values)
    assert_array_equal(pixels(open_mosaic([path])), expected)
