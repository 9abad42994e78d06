"""Each kind of product opens in its physical units, with its own bands and mask."""

import datetime
import json
import pickle
import shutil

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic
from fuzzyseg.params.input import InputParams
from tests.products import downloads as made
from tests.products.downloads import LANDSAT_LAND, S2_LAND, cloud, expected, power, values_of

SIX = "blue", "green", "red", "nir", "swir16", "swir22"
EIGHT = "coastal", "blue", "green_i", "green", "yellow", "red", "rededge1", "nir"


def check(mosaic, names, hidden=made.CLEAR, within=1e-6):
    assert mosaic.band_names == names and mosaic.quantity == "reflectance"
    assert_allclose(values_of(mosaic, 17), expected(names, hidden), atol=within)


@pytest.fixture(scope="module")
def safe(tmp_path_factory):
    return made.safe(tmp_path_factory.mktemp("safe"), hidden=cloud())


@pytest.mark.parametrize("given", ["", "MTD_MSIL2A.xml", "manifest.safe", "*", "**/*.jp2", ".."])
def test_a_safe_by_any_of_its_names(safe, given):
    mosaic = open_mosaic([safe / given])

    check(mosaic, S2_LAND, cloud())
    assert mosaic.date == datetime.date(2023, 8, 21)
    assert [mosaic.band_names[at] for at in mosaic.rgb] == ["red", "green", "blue"]
    [note] = mosaic.notes
    assert "1 Sentinel-2 L2A" in note and "reflectance" in note and "SCL" in note


def test_some_bands_of_a_safe_keep_its_offset_and_mask(safe):
    check(open_mosaic(list(safe.glob("**/*_B0[48]_10m.jp2"))), ("red", "nir"), cloud())
    check(open_mosaic(list(safe.glob("**/R10m"))), SIX[:4], cloud())


def test_bands_by_any_name(safe):
    mosaic = open_mosaic([safe], InputParams(bands="NIR,b4,swir1,1"))
    assert mosaic.band_names == ("nir", "red", "swir16", "coastal")
    assert_allclose(values_of(mosaic), expected(mosaic.band_names, cloud()), atol=1e-6)
    assert mosaic.band_aliases["B04"] == "red"

    coarse = open_mosaic([safe], InputParams(bands="B11,SCL", clouds="keep"))
    assert_array_equal(values_of(coarse)[1], made.scl(cloud())[::2, ::2])
    assert "Clouds stay" in coarse.notes[0]
    with pytest.raises(InputError, match=r"no band 'thermal'.*B04 \(red\)"):
        open_mosaic([safe], InputParams(bands="thermal"))


def test_a_cluster_can_send_it(safe):
    check(pickle.loads(pickle.dumps(open_mosaic([safe]))), S2_LAND, cloud())


@pytest.mark.parametrize(("level", "baseline"), [("2A", "0214"), ("1C", "0301"), ("1C", "0510")])
def test_levels_and_baselines(tmp_path, level, baseline):
    made.safe(tmp_path, hidden=cloud(), level=level, baseline=baseline).rename(tmp_path / "renamed")
    check(open_mosaic([tmp_path]), S2_LAND, cloud())


def test_fill_and_saturation(tmp_path):
    made.cogs(tmp_path)
    numbers = made.s2_numbers("red")
    numbers[:6], numbers[6:12] = 0, 65535
    made.write(next(tmp_path.glob("*/B04.tif")), numbers)
    check(open_mosaic([tmp_path]), SIX, np.indices(numbers.shape)[0] < 12)


@pytest.mark.parametrize("day", ["20190701", "20230701"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_bare_bands_show_their_offset(tmp_path, day, offset):
    made.cogs(tmp_path, day, cloud(), offset)
    mosaic = open_mosaic([tmp_path])
    check(mosaic, SIX, cloud())
    assert any("without metadata" in note for note in mosaic.notes)


def test_an_item_beside_bare_bands_gives_their_offset(tmp_path):
    item = made.cogs(tmp_path, offset=1000)
    item["properties"]["earthsearch:boa_offset_applied"] = True
    (tmp_path / item["id"] / f"{item['id']}.json").write_text(json.dumps(item))
    assert_allclose(values_of(open_mosaic([tmp_path])), expected(SIX) + 0.1, atol=1e-6)


def test_bands_in_a_folder_of_any_name(tmp_path):
    item = made.cogs(tmp_path, hidden=cloud())
    folder = (tmp_path / item["id"]).rename(tmp_path / "my bands")
    check(open_mosaic([folder]), SIX, cloud())


def test_without_a_quality_layer_clouds_are_said_to_stay(tmp_path):
    made.cogs(tmp_path, hidden=cloud())
    next(tmp_path.glob("*/SCL.tif")).unlink()
    mosaic = open_mosaic([tmp_path])
    assert np.isfinite(values_of(mosaic)).all()
    assert any(note.startswith("Clouds stay") for note in mosaic.notes)


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("sensor", ["LT05", "LE07", "LC09"])
def test_landsat(tmp_path, sensor, level):
    folder = made.landsat(tmp_path, sensor, level, hidden=cloud())
    for given in ([folder], list(folder.iterdir()), list(folder.glob("*MTL.txt"))):
        check(open_mosaic(given), LANDSAT_LAND, cloud(), 4e-5)


def test_landsat_temperatures_and_their_gaps(tmp_path):
    mosaic = open_mosaic([made.landsat(tmp_path)], InputParams(bands="nir,ST_B10"))
    nir, kelvin = values_of(mosaic)
    assert_allclose(nir, made.ground("nir08"), atol=2e-5)
    assert_allclose(kelvin, np.where(cloud(30, 30, 6), np.nan, 299.393), atol=1e-3)


def test_sensors_are_matched_by_meaning(tmp_path):
    made.hls(tmp_path, "S30", 193, cloud())
    made.hls(tmp_path, "L30", 198, cloud(12, 12))

    check(open_mosaic([tmp_path]), LANDSAT_LAND, cloud() & cloud(12, 12))
    check(open_mosaic([tmp_path], InputParams(bands="nir")), ("nir08",), cloud() & cloud(12, 12))
    with pytest.raises(InputError, match=r"Band B05 is \w+ in HLS.*but \w+ in HLS"):
        open_mosaic([tmp_path], InputParams(bands="B05"))


@pytest.mark.parametrize("asset", ["AnalyticMS_SR", "AnalyticMS"])
@pytest.mark.parametrize("names", [SIX[:4], EIGHT])
def test_planetscope(tmp_path, names, asset):
    made.planet(tmp_path, names, asset, cloud())
    mosaic = open_mosaic([tmp_path])
    check(mosaic, names, cloud())
    assert len(mosaic.notes) == 1


def test_a_planetscope_composite_needs_its_mask_to_be_one(tmp_path):
    numbers = np.array([made.s2_numbers(name, 0) for name in SIX[:4]])
    image = made.write(tmp_path / "composite.tif", numbers)
    assert open_mosaic([image]).quantity is None
    made.write(tmp_path / "composite_udm2.tif", made.udm2(cloud()))
    check(open_mosaic([image]), SIX[:4], cloud())


DECIBELS = 10 * np.log10([power("VV"), power("VH")])


@pytest.mark.parametrize("is_zipped", [False, True])
def test_sentinel1_grd_is_calibrated(tmp_path, is_zipped):
    given = made.grd(tmp_path / "unpacked")
    if is_zipped:
        given = shutil.make_archive(tmp_path / given.stem, "zip", given.parent)
    mosaic = open_mosaic([given])
    assert mosaic.band_names == ("vv", "vh") and mosaic.grid.gcps
    assert_allclose(values_of(mosaic, 17), DECIBELS, atol=0.02)
    assert_array_equal(values_of(mosaic, 17), values_of(mosaic))


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("S1A_IW_20240513T051234_DVP_RTC30_G_gpuned_1A2B_{}.tif", lambda power: power),
        ("S1A_IW_20240513T051234_DVP_RTC30_G_gauned_1A2B_{}.tif", np.sqrt),
        ("S1A_IW_20240513T051234_DVP_RTC30_G_gduned_1A2B_{}.tif", lambda p: 10 * np.log10(p)),
        ("S1A_IW_GRDH_1SDV_20240513T051234_rtc/measurement/iw-{}.rtc.tiff", lambda power: power),
        ("flood_{}.tif", lambda power: power),
    ],
)
def test_radar_opens_in_decibels(tmp_path, name, stored):
    for polarisation in ("VV", "VH"):
        made.write(tmp_path / name.format(polarisation), stored(power(polarisation)), nodata=0)
    if "RTC30" in name:
        made.write(tmp_path / name.format("ls_map"), np.ones_like(made.COVER, "uint8"))
    mosaic = open_mosaic([tmp_path])
    assert mosaic.quantity == "decibels" and len(mosaic.notes) == 1
    assert_allclose(values_of(mosaic), DECIBELS, atol=1e-4)


def test_opera_hides_layover(tmp_path):
    stem = "OPERA_L2_RTC-S1_T069-147170-IW1_20240513T051234Z_20240513T120000Z_S1A_30_v1.0"
    for polarisation in ("VV", "VH"):
        made.write(tmp_path / f"{stem}_{polarisation}.tif", power(polarisation), nodata=np.nan)
    made.write(tmp_path / f"{stem}_mask.tif", np.uint8(2) * cloud(), nodata=255)
    assert_allclose(values_of(open_mosaic([tmp_path])), np.where(cloud(), np.nan, DECIBELS), 1e-5)


def test_tiles_that_only_sound_like_radar_stay_as_they_are(tmp_path):
    for at, letters in enumerate(("HH", "HI", "VV")):
        made.write(tmp_path / f"dem_{letters}.tif", power("VV"), west=500_000 + 480 * at)
    assert_array_equal(values_of(open_mosaic([tmp_path]))[0], np.tile(power("VV"), 3))


def test_radar_beside_optical_adds_bands(tmp_path):
    made.cogs(tmp_path)
    made.write(tmp_path / "S1A_IW_20240513_VV.tif", power("VV"))
    assert_allclose(values_of(open_mosaic([tmp_path])), [*expected(SIX), DECIBELS[0]], atol=1e-4)
    assert open_mosaic([tmp_path], InputParams(bands="vv,red")).band_names == ("vv", "red")


def test_linear_radar_in_one_file_is_clustered_in_decibels(tmp_path):
    speckle = np.random.default_rng(0).gamma(4, 1 / 4, DECIBELS.shape).astype("f4")
    path = made.write(tmp_path / "stack.tif", np.array([power("VV"), power("VH")]) * speckle)
    with rasterio.open(path, "r+") as file:
        file.descriptions = "VV", "VH"
    result = fuzzyseg.segment(path, classes=2)
    assert np.mean(result.labels == np.sign(made.COVER) + 1) > 0.99
    assert any("decibels" in note for note in result.model.notes)


@pytest.mark.parametrize("ending", ["anchor_clip_reproject", "clip_merged"])
def test_planetscope_after_other_tools(tmp_path, ending):
    made.planet(tmp_path, SIX[:4], "AnalyticMS_SR", cloud())
    for file in list(tmp_path.glob("**/*.tif")):
        file.rename(file.with_name(file.name.replace("clip", ending)))
    check(open_mosaic([tmp_path]), SIX[:4], cloud())


def test_bands_named_after_their_assets(tmp_path):
    for name in SIX:
        made.write(tmp_path / f"{name}.tif", made.s2_numbers(name, hidden=cloud()))
    made.write(tmp_path / "scl.tif", made.scl(cloud()))
    check(open_mosaic([tmp_path]), SIX, cloud())


def test_band_numbers_without_their_zero(tmp_path):
    for band in ("B02", "B03", "B04", "B8A", "B11"):
        made.write(
            tmp_path / f"{band.replace('B0', 'B')}.tif", made.s2_numbers(made.S2_BANDS[band])
        )
    check(open_mosaic([tmp_path]), ("blue", "green", "red", "nir08", "swir16"))


def test_bare_bands_in_a_folder_of_the_products_name(tmp_path):
    folder = tmp_path / "S2A_MSIL2A_20230821T100031_N0509_R122_T33TVK_20230821T140000"
    for band in ("B04", "B08"):
        made.write(folder / f"{band}.tif", made.s2_numbers(made.S2_BANDS[band]))
    check(open_mosaic([tmp_path]), ("red", "nir"))


def test_asf_hides_layover_and_shadow(tmp_path):
    stem = "S1A_IW_20150621T120220_DVP_RTC10_G_gpufem_F8E2"
    made.write(tmp_path / f"{stem}_VV.tif", power("VV"))
    flags = np.where(cloud(), np.resize([3, 5, 9, 17], made.COVER.shape), made.COVER > 0)
    made.write(tmp_path / f"{stem}_ls_map.tif", flags.astype("uint8"))
    assert_array_equal(np.isnan(values_of(open_mosaic([tmp_path]))[0]), cloud())


def test_one_polarisation_in_a_folder_of_the_products_name(tmp_path):
    made.write(tmp_path / "S1A_20200103_17RMJ_ASC/Gamma0_VV.tif", power("VV"))
    mosaic = open_mosaic([tmp_path])
    assert (mosaic.quantity, mosaic.date) == ("decibels", datetime.date(2020, 1, 3))


def test_a_model_of_counts_under_common_names_gets_counts(tmp_path):
    counts = np.array([made.s2_numbers(name) for name in SIX[:4]])
    with rasterio.open(made.write(tmp_path / "stack.tif", counts), "r+") as file:
        file.descriptions = SIX[:4]
    model = fuzzyseg.fit(tmp_path / "stack.tif", 3)
    made.cogs(tmp_path / "downloads")
    assert_array_equal(values_of(open_mosaic([tmp_path / "downloads"], model=model)), counts)


def test_a_planetscope_mask_in_a_folder_of_its_own(tmp_path):
    names = "blue", "green", "red", "nir"
    made.planet(tmp_path, names, "AnalyticMS", cloud())
    [mask] = tmp_path.rglob("*udm2*")
    (tmp_path / "Masks").mkdir()
    mask.rename(tmp_path / "Masks" / mask.name)
    check(open_mosaic([tmp_path]), names, cloud())


@pytest.mark.parametrize("is_cloudy", [True, False])
def test_the_cloud_polygons_of_old_level_1c(tmp_path, is_cloudy):
    def ring(kind, low, high):
        corners = (low, low), (high, low), (high, high), (low, high), (low, low)
        positions = " ".join(f"{500_000 + 10 * x} {5_000_000 - 10 * y}" for x, y in corners)
        return (
            f'<gml:{kind}><gml:LinearRing><gml:posList srsDimension="2">{positions}'
            f"</gml:posList></gml:LinearRing></gml:{kind}>"
        )

    product = made.safe(tmp_path, "20190821", baseline="0208", level="1C")
    [classes] = product.rglob("MSK_CLASSI*")
    classes.unlink()
    members = (
        "<eop:maskMembers><eop:MaskFeature><eop:maskType>OPAQUE</eop:maskType><eop:extentOf>"
        f"<gml:Polygon>{ring('exterior', 0, 18)}{ring('interior', 6, 12)}</gml:Polygon>"
        "</eop:extentOf></eop:MaskFeature></eop:maskMembers>"
    )
    made.text(
        classes.with_name("MSK_CLOUDS_B00.gml"),
        '<eop:Mask xmlns:eop="http://www.opengis.net/eop/2.0" '
        f'xmlns:gml="http://www.opengis.net/gml/3.2">{members * is_cloudy}</eop:Mask>',
    )
    mosaic = pickle.loads(pickle.dumps(open_mosaic([tmp_path])))
    check(mosaic, S2_LAND, cloud() & ~cloud(6, 6, 6) & is_cloudy)
    assert "Masked by MSK_CLOUDS" in mosaic.notes[0]
    check(open_mosaic([tmp_path], InputParams(clouds="keep")), S2_LAND)
