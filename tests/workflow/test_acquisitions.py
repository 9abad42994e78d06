"""Reprocessing satellite products and STAC searches as new dates appear."""

import json

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

from fuzzyseg.commands.check import CheckedMap
from fuzzyseg.io import remote
from fuzzyseg.io.decode import StoredMosaic
from fuzzyseg.io.readers.raster import RasterMosaic
from fuzzyseg.params.resources import Resources
from tests.io.test_remote import local_only, serving  # noqa: F401
from tests.products import downloads as made
from tests.products.downloads import COVER, cloud
from tests.products.test_downloads import OVERCAST, packed, run
from tests.workflow.scenes import add_scene, labels_in, table_in

EAST = {"tile": "33TWK", "west": 500_000 + 10 * COVER.shape[1]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("catalogue")
    with serving("-m", "tests.products.stac_server", folder) as address:
        yield folder, f"http://{address}"


@pytest.fixture
def publish(server):
    """Adds an item to the server's catalogue, which starts empty."""
    (folder, address), items = server, []
    (folder / "items.json").write_text("[]")

    def add(*arguments, **options):
        items.append(made.cogs(folder, *arguments, **options))
        served = json.dumps(items).replace('"href": "', f'"href": "{address}/files/')
        (folder / "items.json").write_text(served)

    return add


@pytest.fixture
def update(tmp_path, capsys):
    """Runs the command, and returns its last line and each scene's date and status."""

    def reprocess(scenes, *more):
        words = "--out", tmp_path / "maps", "--classes", 3, "--set", "output.report=false"
        assert run("reprocess", scenes, *words, *more) == 0
        rows = table_in(tmp_path / "maps").values()
        headline = capsys.readouterr().out.splitlines()[-1].partition(". ")[0]
        return headline, [(row["date"], row["status"]) for row in rows]

    return reprocess


def forbid_reading(monkeypatch):
    for kind in (StoredMosaic, RasterMosaic):
        monkeypatch.setattr(kind, "stored", lambda *_: pytest.fail("A pixel was read."))


def test_a_search_is_followed_as_dates_and_granules_appear(
    server, publish, update, tmp_path, monkeypatch
):
    search, maps = f"{server[1]}/api/search", tmp_path / "maps"
    assert update(search) == ("0 processed, 0 unchanged, no scene found", [])
    assert json.loads((maps / "totals.json").read_text())["found"] == 0

    publish("20230601", OVERCAST)
    assert update(search) == ("0 processed, 0 unchanged, 1 cloudy", [("2023-06-01", "cloudy")])
    publish("20230701", cloud())
    assert update(search)[0] == "1 processed, 0 unchanged, 1 cloudy"

    publish("20230701", **EAST)
    publish("20230801")
    headline, rows = update(search)
    assert headline == "2 processed, 0 unchanged, 1 cloudy"
    assert rows == [("2023-06-01", "cloudy"), ("2023-07-01", "ok"), ("2023-08-01", "ok")]
    july = labels_in(maps / list(table_in(maps))[1])
    assert_array_equal(july, np.hstack([np.where(cloud(), 0, COVER + 1), COVER + 1]))

    forbid_reading(monkeypatch)
    assert update(search) == ("0 processed, 2 unchanged, 1 cloudy", rows)


def test_a_month_is_mapped_again_when_it_gains_a_date(server, publish, update, tmp_path):
    search = f"{server[1]}/api/search", "--group-by", "month"
    publish("20230610")
    publish("20230705", cloud())
    assert update(*search) == (
        "2 processed, 0 unchanged",
        [("2023-06-01", "ok"), ("2023-07-01", "ok")],
    )
    assert not labels_in(tmp_path / "maps/2023-07").all()

    publish("20230715", ~cloud())
    assert update(*search)[0] == "1 processed, 1 unchanged"
    assert_array_equal(labels_in(tmp_path / "maps/2023-07"), COVER + 1)


@pytest.mark.parametrize("kind", ["files", "downloads", "search"])
def test_check_finds_the_imagery_of_a_month(kind, server, publish, update, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scenes = f"{server[1]}/api/search" if kind == "search" else tmp_path / "scenes"
    for seed, (day, hidden) in enumerate({"20230705": cloud(), "20230715": ~cloud()}.items()):
        if kind == "files":
            add_scene(scenes / f"{day}.tif", seed, side=48)
        else:
            publish(day, hidden) if kind == "search" else made.safe(scenes, day, hidden=hidden)
    update(scenes, "--group-by", "month", "--set", "output.composite=true")

    shown = CheckedMap.open("maps/2023-07").request((), Resources()).open_mosaic()

    with rasterio.open("maps/2023-07/composite.tif") as mapped:
        assert shown.band_names == mapped.descriptions
        assert_array_equal(shown.read(shown.grid.box).values[:, 0], mapped.read())


def red_band_of(server, day):
    return next(server[0].glob(f"*_33TVK_{day}_*/B04.tif"))


@pytest.mark.parametrize("kept", [None, 0.5], ids=["missing", "truncated"])
def test_a_month_goes_without_a_broken_item_until_it_is_mended(
    server, publish, update, tmp_path, kept
):
    search, july = (f"{server[1]}/api/search", "--group-by", "month"), tmp_path / "maps/2023-07"
    publish("20230705", cloud())
    publish("20230715")
    content = (band := red_band_of(server, "20230715")).read_bytes()
    band.write_bytes(content[: int(kept * len(content))]) if kept else band.unlink()

    assert update(*search) == ("1 processed, 0 unchanged, 1 partial", [("2023-07-01", "partial")])
    assert_array_equal(labels_in(july), np.where(cloud(), 0, COVER + 1))
    assert f"{band.parent.name}/B04.tif" in table_in(july.parent)["2023-07"]["message"]
    assert f"without {band.parent.name}" in (july / "run.json").read_text()
    assert update(*search)[0] == "0 processed, 1 unchanged, 1 partial"

    band.write_bytes(content)
    assert update(*search) == ("1 processed, 0 unchanged", [("2023-07-01", "ok")])
    assert_array_equal(labels_in(july), COVER + 1)


@pytest.mark.parametrize("fault", ["an item of its map is gone", "a new item's server is busy"])
def test_a_fault_never_costs_a_month_the_map_that_it_has(
    server, publish, update, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr(remote, "PATIENCE", 0)
    search, july = (f"{server[1]}/api/search", "--group-by", "month"), tmp_path / "maps/2023-07"
    publish("20230705", cloud())
    publish("20230715", ~cloud())
    update(*search)
    if "gone" in fault:
        for band in red_band_of(server, "20230715").parent.glob("*.tif"):
            band.unlink()
    else:
        publish("20230725")
        *items, new = json.loads((listing := server[0] / "items.json").read_text())
        new["assets"]["red"]["href"] = new["assets"]["red"]["href"].replace("/files/", "/busy/")
        listing.write_text(json.dumps([*items, new]))

    words = "--out", july.parent, "--classes", 3, "--set", "output.report=false"
    assert run("reprocess", *search, *words) == 1
    assert table_in(july.parent)["2023-07"]["status"] == "failed"
    assert_array_equal(labels_in(july), COVER + 1)


def test_a_saved_search_may_be_empty_or_filtered_to_nothing(tmp_path, update):
    saved = tmp_path / "search.json"
    for items in ([], [made.cogs(tmp_path, hidden=cloud())]):
        saved.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
        assert update(saved, "--set", "input.cloud_cover=1")[0].endswith("no scene found")


def test_downloaded_granules_of_one_day_are_one_scene(tmp_path, update, monkeypatch):
    scenes = tmp_path / "scenes"
    made.safe(scenes, "20230701")
    east = packed(made.safe(tmp_path, "20230701", **EAST | {"tile": "T33TWK"}), "zip", scenes)
    made.safe(scenes, "20230711", hidden=cloud())
    assert update(scenes)[1] == [("2023-07-01", "ok"), ("2023-07-11", "ok")]
    day = tmp_path / "maps" / next(iter(table_in(tmp_path / "maps")))
    assert_array_equal(labels_in(day), np.hstack([COVER + 1] * 2))
    with monkeypatch.context() as patched:
        forbid_reading(patched)
        assert update(scenes)[0] == "0 processed, 2 unchanged"

    east.unlink()
    assert update(scenes) == (
        "1 processed, 1 unchanged",
        [("2023-07-01", "ok"), ("2023-07-11", "ok")],
    )
    assert_array_equal(labels_in(day), COVER + 1)


def test_sites_that_lie_apart_stay_apart_on_one_day(tmp_path, update, monkeypatch):
    scenes, maps = tmp_path / "scenes", tmp_path / "maps"
    made.safe(scenes, "20230701")
    made.safe(scenes, "20230701", **EAST | {"tile": "T33TWK"})
    made.safe(scenes, "20230701", tile="T32TMK", crs="EPSG:32632")
    assert update(scenes)[0] == "2 processed, 0 unchanged"
    shapes = sorted(labels_in(maps / name).shape for name in table_in(maps))
    assert shapes == [COVER.shape, np.hstack([COVER] * 2).shape]
    forbid_reading(monkeypatch)
    assert update(scenes)[0] == "0 processed, 2 unchanged"


def test_a_month_keeps_its_folder_when_a_far_site_gets_another(tmp_path, update, monkeypatch):
    scenes, maps, monthly = tmp_path / "scenes", tmp_path / "maps", ("--group-by", "month")
    made.safe(scenes, "20230701", hidden=cloud())
    made.safe(scenes, "20230711")
    update(scenes, *monthly)
    made.safe(scenes, "20230721", tile="T18TWL", crs="EPSG:32618")
    assert update(scenes, *monthly) == ("2 processed, 0 unchanged", [("2023-07-01", "ok")] * 2)
    assert set(table_in(maps)) == {"2023-07", "2023-07-18TWL"}
    for name in table_in(maps):
        assert_array_equal(labels_in(maps / name), COVER + 1)
    forbid_reading(monkeypatch)
    assert update(scenes, *monthly)[0] == "0 processed, 2 unchanged"


def test_plain_files_of_far_sites_stay_apart_in_a_year(tmp_path, update):
    scenes, maps = tmp_path / "scenes", tmp_path / "maps"
    for seed, name in enumerate(("graz_20230501", "graz_20230601", "lima_20230701")):
        add_scene(scenes / f"{name}.tif", seed, side=48)
    with rasterio.open(scenes / "lima_20230701.tif", "r+") as far:
        far.crs = "EPSG:32718"
    assert update(scenes, "--group-by", "year")[1] == [("2023-01-01", "ok")] * 2
    assert [labels_in(maps / name).shape for name in table_in(maps)] == [(48, 48)] * 2


def test_cloud_over_only_the_area_of_interest(tmp_path, update, monkeypatch):
    scenes, area = tmp_path / "scenes", ("--set", "input.crop=[0,0,30,30]")
    made.landsat(scenes, day="20230601", hidden=cloud(size=30))
    assert update(scenes, *area)[1] == [("2023-06-01", "cloudy")]
    made.landsat(scenes, day="20230701")
    assert update(scenes, *area)[1] == [("2023-06-01", "cloudy"), ("2023-07-01", "ok")]
    forbid_reading(monkeypatch)
    assert update(scenes, *area)[0] == "0 processed, 1 unchanged, 1 cloudy"


def test_plain_files_by_year(tmp_path, update):
    scenes = tmp_path / "scenes"
    for seed, name in enumerate(("2022-05-01", "2023-05-01", "2023-06-01", "undated")):
        add_scene(scenes / f"{name}.tif", seed, side=48)
    assert update(scenes, "--group-by", "year")[0] == "3 processed, 0 unchanged"
    assert list(table_in(tmp_path / "maps")) == ["2022", "2023", "undated"]
    assert "median of its clear dates" in (tmp_path / "maps/2023/run.json").read_text()
    assert run("reprocess", scenes, "--out", tmp_path / "maps", "--group-by", "week") == 2


def test_a_plain_file_is_cloudy_by_its_own_mask(tmp_path, update):
    for day, hidden in (("2023-06-01", OVERCAST), ("2023-07-01", cloud())):
        bands = [made.s2_numbers(name) for name in ("green", "red", "nir")]
        path = tmp_path / f"scenes/{day}.tif"
        made.write(path, np.array([*bands, made.scl(hidden)], np.uint16))
        with rasterio.open(path, "r+") as file:
            file.descriptions = "B3", "B4", "B8", "SCL"
    assert update(tmp_path / "scenes")[1] == [("2023-06-01", "cloudy"), ("2023-07-01", "ok")]
