"""A folder of downloads as people have it: archives, copies, strays and broken files."""

import csv
import json
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.chain.request import Request
from fuzzyseg.chain.run import run as run_request
from fuzzyseg.cli import main
from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic
from fuzzyseg.io.products import find_acquisitions
from fuzzyseg.io.readers.raster import RasterMosaic
from fuzzyseg.params.input import InputParams
from tests.products import downloads as made
from tests.products.downloads import COVER, LANDSAT_LAND, S2_LAND, cloud, expected, values_of

SIX = "blue", "green", "red", "nir", "swir16", "swir22"
OVERCAST = cloud(size=made.SIDE)
VERSION_1 = Path(__file__).with_name("version1")


def run(*words):
    with pytest.raises(SystemExit) as stopped:
        main([str(word) for word in words])
    return stopped.value.code


def labels(path):
    with rasterio.open(path) as file:
        return file.read(1)


def packed(folder, kind, into):
    """A zip holds its SAFE folder, and a tar holds Landsat's files directly."""
    inside = (folder.parent, folder.name) if kind == "zip" else (folder,)
    return Path(shutil.make_archive(into / folder.name, kind, *inside))


def names_in(*inputs):
    return [each.name for each in find_acquisitions(inputs, InputParams()).acquisitions]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives_are_read_in_place(tmp_path, kind):
    archive = packed(made.landsat(tmp_path / "raw", level=1, hidden=cloud()), kind, tmp_path / "in")
    mosaic = open_mosaic([tmp_path / "in"])
    assert_allclose(values_of(mosaic), expected(LANDSAT_LAND, cloud()), atol=4e-5)
    assert mosaic.sources == (str(archive),) and list(archive.parent.iterdir()) == [archive]


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "between members"])
def test_a_truncated_archive_is_named(tmp_path, kind, capsys):
    made.landsat(tmp_path / "in", day="20230720")
    archive = packed(made.landsat(tmp_path), "tar" if " " in kind else kind, tmp_path / "in")
    size = archive.stat().st_size * 2 // 3
    if " " in kind:
        with tarfile.open(archive) as tar:
            size = tar.getmembers()[-2].offset
    os.truncate(archive, size)

    assert run("run", tmp_path / "in", "--out", tmp_path / "map") == 2
    said = "".join(capsys.readouterr().err.split())
    assert archive.name in said and "truncated" in said


def test_copies_count_once_and_strays_are_named(tmp_path):
    newest = made.safe(tmp_path / "2023" / "august")
    packed(newest, "zip", tmp_path)
    made.safe(tmp_path, baseline="0400")
    made.safe(tmp_path, level="1C")
    (tmp_path / "loop").symlink_to(tmp_path)
    made.write(tmp_path / "dem.tif", COVER.astype("int16"))
    made.text(tmp_path / "S2A_MSIL2A_20230901.zip.crdownload")
    made.text(tmp_path / "notes.json", "not JSON")
    made.picture(tmp_path / "screenshot.png")

    mosaic = open_mosaic([tmp_path])

    assert all(source.startswith(str(newest)) for source in mosaic.sources)
    said = " ".join(mosaic.notes)
    assert "another copy" in said and "dem.tif." in said and "crdownload" in said
    with pytest.raises(InputError, match=r"also dem\.tif"):
        open_mosaic([newest, tmp_path / "dem.tif"])
    with pytest.raises(InputError, match="absent does not exist"):
        open_mosaic([newest, tmp_path / "absent"])


def test_cuts_of_one_product_are_not_copies(tmp_path):
    made.cogs(tmp_path / "west")
    made.cogs(tmp_path / "east", west=500_480)
    assert_allclose(values_of(open_mosaic([tmp_path])), np.tile(expected(SIX), 2), atol=1e-6)


def test_levels_are_not_mixed(tmp_path):
    made.landsat(tmp_path, level=2)
    made.landsat(tmp_path, level=1, day="20230720")
    assert any("L1TP" in note and "Left out" in note for note in open_mosaic([tmp_path]).notes)
    made.safe(tmp_path, level="1C")
    with pytest.raises(InputError, match=r"MSIL1C.*top of the atmosphere"):
        open_mosaic([tmp_path])


def test_a_product_without_bands_is_not_mapped_by_its_preview(tmp_path):
    safe = made.safe(tmp_path)
    shutil.rmtree(next(safe.glob("GRANULE/*/IMG_DATA")))
    for given in (safe, safe / "MTD_MSIL2A.xml"):
        with pytest.raises(InputError, match="none of its bands"):
            open_mosaic([given])


def test_truncated_metadata_is_refused(tmp_path):
    os.truncate(made.safe(tmp_path) / "MTD_MSIL2A.xml", 900)
    with pytest.raises(InputError, match=r"MTD_MSIL2A\.xml is truncated"):
        open_mosaic([tmp_path])


def test_missing_bands(tmp_path):
    made.cogs(tmp_path, "20230701")
    model = fuzzyseg.fit(tmp_path, classes=3)
    item = made.cogs(tmp_path, "20230711")
    (tmp_path / item["id"] / "B11.tif").unlink()

    mosaic = open_mosaic([tmp_path])
    assert "swir16" not in mosaic.band_names and any("swir16." in note for note in mosaic.notes)
    with pytest.raises(InputError, match=r"20230711.*without its band B11 \(swir16\).*--bands"):
        open_mosaic([tmp_path], InputParams(bands="red,swir16"))
    with pytest.raises(InputError, match=r"B11 \(swir16\), which the model needs"):
        model.predict(tmp_path)


def test_an_overcast_date_adds_nothing_and_its_bands_are_not_read(tmp_path, monkeypatch):
    made.cogs(tmp_path, "20230701", OVERCAST)
    with pytest.raises(InputError, match="no clear pixel"):
        open_mosaic([tmp_path])
    made.safe(tmp_path, "20230711", cloud())
    mosaic, read, decode = open_mosaic([tmp_path]), set(), RasterMosaic.decode

    def watched(self, *arguments):
        read.add(Path(self.name).name)
        return decode(self, *arguments)

    monkeypatch.setattr(RasterMosaic, "decode", watched)
    assert_allclose(values_of(mosaic), expected(SIX, cloud()), atol=1e-6)
    assert not [name for name in read if name.startswith("B")]


def test_an_area_under_cloud_is_refused(tmp_path):
    made.cogs(tmp_path, hidden=cloud())
    with pytest.raises(InputError, match="cloud"):
        fuzzyseg.segment(tmp_path, classes=3, crop=(0, 0, 12, 12))


def test_dates(tmp_path):
    for day, hidden in ("20230701", cloud()), ("20230731", cloud(12)), ("20230801", made.CLEAR):
        made.cogs(tmp_path, day, hidden)
    july = open_mosaic([tmp_path], InputParams(dates="2023-07-01/2023-07-31"))
    assert_allclose(values_of(july), expected(SIX, cloud() & cloud(12)), atol=1e-6)
    with pytest.raises(InputError, match="2023-07-01 to 2023-08-01"):
        open_mosaic([tmp_path], InputParams(dates="2024"))


def test_labels_depend_on_neither_tiles_nor_order(tmp_path):
    items = [made.cogs(tmp_path, f"2023070{n}", cloud(6 * n, 6 * n)) for n in (1, 2, 3)]
    folders = [tmp_path / item["id"] for item in items]
    whole = fuzzyseg.segment(folders, classes=3, differences=[["B08", "red"]])
    tiled = fuzzyseg.segment(folders[::-1], classes=3, differences=[["nir", "b4"]], tile=16)
    assert_array_equal(tiled.labels, whole.labels)
    assert_array_equal(whole.labels, np.where(cloud(6, 6) & cloud(18, 18), 0, COVER + 1))


def test_a_model_takes_its_bands_from_any_sensor(tmp_path):
    model = fuzzyseg.fit(made.landsat(tmp_path), classes=3, bands="swir16,coastal,nir")
    assert model.centres[2] == pytest.approx([0.3243, 0.222, 0.2964], abs=2e-3)
    assert_array_equal(model.predict(made.safe(tmp_path)).labels, COVER[::2, ::2] + 1)


def write_version_1_input(kind, folder):
    """`version1/` holds what release 0.1.0 made of these, with `--classes 3`."""
    if kind == "landsat":
        return made.landsat(folder)
    if kind == "safe":
        return made.safe(folder)
    for polarisation in ("VV", "VH"):
        speckle = np.random.default_rng(0).gamma(20, 1 / 20, COVER.shape).astype("f4")
        made.write(
            folder / f"s1/S1A_20240513_{polarisation}.tif", made.power(polarisation) * speckle
        )
    return folder / "s1"


@pytest.mark.parametrize("kind", ["landsat", "safe", "radar"])
@pytest.mark.parametrize("is_packed", [False, True])
def test_version_1_models_give_their_classes(tmp_path, kind, is_packed):
    given = write_version_1_input(kind, tmp_path)
    given = packed(given, "zip", tmp_path) if is_packed else given
    model = VERSION_1 / f"{kind}.model.json"
    assert run("run", given, "--model", model, "--out", tmp_path / "map") == 0
    then = labels(VERSION_1 / f"{kind}.labels.tif")
    assert_array_equal(labels(tmp_path / "map/labels.tif")[then > 0], then[then > 0])


def test_reprocess_takes_each_product_once(tmp_path):
    scenes, out = tmp_path / "scenes", tmp_path / "maps"
    unpacked = made.landsat(scenes, day="20230601")
    packed(unpacked, "tar", scenes)
    packed(made.landsat(tmp_path, "LE07", day="20230701", hidden=cloud()), "tar", scenes)
    made.hls(scenes, "L30", 213)
    made.hls(scenes, "L30", 244, OVERCAST)
    made.hls(scenes, "L30", 300)
    made.text(tmp_path / "other/readme.txt")
    packed(tmp_path / "other", "zip", scenes)
    words = "reprocess", scenes, "--out", out, "--classes", 3, "--set", "input.dates=../2023-09-30"

    assert run(*words) == 0

    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["date"], row["status"]) for row in rows] == [
        ("2023-06-01", "ok"),
        ("2023-07-01", "ok"),
        ("2023-08-01", "ok"),
        ("2023-09-01", "cloudy"),
    ]
    assert [float(row["unmapped_share"]) for row in rows[:3]] == [0, cloud().mean(), 0]
    assert f">{cloud().mean():.1%}<" in (out / "summary.html").read_text()
    maps = [out / row["scene"] / "labels.tif" for row in rows[:3]]
    assert_array_equal(labels(maps[1]), np.where(cloud(), 0, COVER + 1))
    written = [path.stat().st_mtime_ns for path in maps]
    made.hls(scenes, "L30", 213, cloud())
    assert run(*words) == 0
    assert [path.stat().st_mtime_ns for path in maps[:2]] == written[:2]
    assert_array_equal(labels(maps[2]), labels(maps[1]))
    assert json.loads((out / "totals.json").read_text())["scenes"]["cloudy"] == 1


def test_change_and_compare_take_products(tmp_path):
    before = made.safe(tmp_path, "20210801", baseline="0301")
    after = packed(made.safe(tmp_path, "20230801", cloud()), "zip", tmp_path)
    assert run("change", before, after, "--out", tmp_path / "change") == 0
    assert_array_equal(labels(tmp_path / "change/labels.tif"), ~cloud())
    assert run("compare", after, "--classes", 3, "--methods", "fcm", "--out", tmp_path / "c") == 0
    assert open_mosaic([after]).band_names == S2_LAND
    assert len(names_in(tmp_path)) == 2


def test_a_clipped_band_beside_its_product_takes_no_bands_away(tmp_path):
    folder = made.landsat(tmp_path)
    made.write(folder / f"{folder.name}_SR_B4_clip.tif", np.ones((9, 9), "uint16"), 30)
    assert_allclose(values_of(open_mosaic([tmp_path])), expected(LANDSAT_LAND), atol=4e-5)


@pytest.mark.parametrize("size", [0, 0.8])
def test_a_truncated_band_is_named(tmp_path, size):
    band = next(made.safe(tmp_path).glob("**/*_B08_10m.jp2"))
    os.truncate(band, int(size * band.stat().st_size))
    with pytest.raises(InputError, match=r"B08_10m\.jp2"):
        fuzzyseg.segment(tmp_path, classes=3)


def test_a_monthly_model_takes_its_bands_in_another_year(tmp_path):
    for day in ("0601", "0701"):
        made.cogs(tmp_path / "2023", f"2023{day}")
        made.safe(tmp_path / "2024", f"2024{day}")
    model = fuzzyseg.fit(tmp_path / "2023", classes=3, composite="monthly")
    assert_array_equal(model.predict(tmp_path / "2024", composite="monthly").labels, COVER + 1)


def test_a_refit_after_version_1_masks_clouds_and_says_so(tmp_path):
    given, out = made.safe(tmp_path, hidden=cloud()), tmp_path / "map"
    run_request(Request([given], out, previous=VERSION_1 / "safe.model.json"))
    found = labels(out / "labels.tif")
    assert_array_equal(found == 0, cloud())
    assert "14.1%, as it is cloud or shadow." in (out / "report.html").read_text()
    assert run("run", given, "--model", out / "model.json", "--out", tmp_path / "again") == 0
    assert_array_equal(labels(tmp_path / "again/labels.tif"), found)
