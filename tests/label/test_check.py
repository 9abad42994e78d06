"""From a map to hectares with intervals, without leaving the product."""

import csv
import json
import shlex
from io import BytesIO
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from fuzzyseg.commands.label.server import PageServer
from fuzzyseg.evaluate import evaluate_files
from fuzzyseg.evaluate.adjusted import Strata
from tests.examples.conftest import NAMES
from tests.label.conftest import Client, running


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def check(site, monkeypatch):
    """Maps a district by relative paths. Then runs `check` elsewhere, with a visit to its page."""
    monkeypatch.chdir(site.folder)
    site.polygons("districts.json", [(8, 4, {"name": "Big"}), (60, 4, {"name": "Next"})], side=50)
    site.polygons("fields.json", [(x, y, {"class": NAMES[k - 1]}) for x, y, k in site.fields()])
    options = "--area", "districts.json|Big", "--examples", "fields.json", "--out", "map"
    assert site.command("run", "scene.tif", *options, "--set", "output.report=false") == 0
    monkeypatch.chdir(site.folder / "map")

    def run(visit=lambda client: None, *options):
        def serve(server):
            with running(server):
                visit(Client(server.address))

        monkeypatch.setattr(PageServer, "serve_until_stopped", serve)
        return site.command("check", ".", "--no-browser", *options)

    return run


def test_the_areas_follow_olofsson_and_the_page_never_tells_the_map(site, check, capsys):
    def answer(client):
        told = client.get("examples").json()
        assert [each["name"] for each in told["classes"]] == list(NAMES)
        assert all(p["class"] is None and len(p) == 3 for p in told["points"])
        assert "areas" not in client.get("map").json()
        for at, point in enumerate(told["points"]):
            _, y, x = point["pixel"]
            name = NAMES[(site.truth[y + 4, x + 8] - 1 + (at % 3 == 0)) % 3]
            client.do("mark", pixel=point["pixel"], key=point["key"], name=name)
        told = client.get("map").json()
        assert "key" not in told and len(told["areas"]) == 4 and Path("areas.csv").exists()

    assert check(answer, "--points", 5) == 0
    points, labels = rows_of("points.csv"), site.labels()
    sizes = np.bincount(labels.ravel())[1:] / 100
    assert len(points) == 15 and sizes.sum() == pytest.approx(25)
    for row in rows_of("areas.csv"):
        counts = np.zeros(3)
        for point in points:
            mapped = labels[int(point["row"]), int(point["column"])]
            counts[mapped - 1] += point["truth"] == row["class"]
        shares = counts / 5
        error = np.sqrt(np.sum(sizes**2 * shares * (1 - shares) / 4))
        found = [float(row[key]) for key in ("hectares", "standard_error", "points")]
        assert found == pytest.approx([sizes @ shares, error, counts.sum()], rel=1e-6)
        assert 0 <= float(row["low_95"]) < float(row["hectares"]) < float(row["high_95"]) <= 25
    assert "15 of 15 points are checked" in capsys.readouterr().out

    assert check() == 0 and rows_of("points.csv") == points
    assert "with 95% intervals: accuracy" in capsys.readouterr().out
    assert site.run("--examples", "points.csv", "--truth", "points.csv", out="again") == 2
    assert "is the accuracy sample" in capsys.readouterr().err


def test_points_of_other_ground_and_a_users_own_table_are_refused(site, check, capsys):
    assert check() == 0 and "too few for areas" in capsys.readouterr().out
    assert site.run("--classes", 3) == 0
    assert check() == 2 and "not a random sample of the ground" in capsys.readouterr().err
    Path("areas.csv").write_text("district,hectares\nBig,25\n")
    assert check() == 2 and "would be replaced" in capsys.readouterr().err
    assert site.command("check", site.folder) == 2


def test_evaluate_matches_by_name_as_the_run_does(site):
    examples = site.table("examples.csv", site.points())
    swapped = site.table("truth.csv", site.points(names=("water", "roofs", "crops")))
    assert site.run("--examples", examples, "--truth", swapped) == 0
    scores = evaluate_files(site.folder / "map/labels.tif", swapped)
    assert scores["accuracy"] == site.metrics()["accuracy"] == 0.5


def test_clusters_with_the_wrong_names_are_wrong(site):
    truth = site.table("truth.csv", site.points())
    assert site.run("--classes", 3, "--truth", truth) == 0
    first, second, third = site.metrics()["matches"].values()
    paired = site.metrics()["accuracy"]

    def accuracy(*names):
        naming = f"output.names={','.join(names)}"
        assert site.run("--classes", 3, "--truth", truth, "--set", naming) == 0
        scores = evaluate_files(site.folder / "map/labels.tif", truth)
        assert scores["accuracy"] == site.metrics()["accuracy"]
        return scores["accuracy"]

    assert accuracy(first, second, third) == accuracy("a", "b", "c") == paired
    assert accuracy(second, third, first) <= 1 - paired


def test_a_class_of_one_pixel_does_not_rule_out_intervals():
    columns = {"stratum": [1, 1, 1, 2], "strata": [2] * 4, "pixels": [9000, 9000, 9000, 1]}
    strata = Strata.of(columns, np.ones(4, bool), "points.csv")
    found = strata.estimate(np.array([True, False, False, True]))
    assert (found.area, found.margin) == pytest.approx((3001, 5880))


def test_run_takes_the_colours_of_the_page_without_being_told(site, serve):
    client = serve("examples.gpkg")
    client.teach(site.points(2))
    for colour in ("#102030", "#405060"):
        client.do("change-class", name="roofs", colour=colour)
        assert "--set" not in client.command() and site.command(*client.command()) == 0
        assert site.metrics()["classes"][1]["colour"] == colour
    assert "#405060" in json.dumps(json.loads(Path("map/model.json").read_text())["naming"])


@pytest.mark.parametrize("setting", ["input.downsample=2", "input.crop=16,8,60,50"])
def test_columns_and_rows_count_the_pixels_of_the_input(site, serve, setting):
    rows = [(x + 4, y + 4, NAMES[k - 1]) for x, y, k in site.fields()]
    table = site.table("examples.csv", rows)
    assert site.run("--examples", table, "--truth", table, "--set", setting) == 0
    step, left, top = (2, 0, 0) if "down" in setting else (1, 16, 8)
    labels = site.labels()
    truth = site.truth[top::step, left::step][: len(labels), : labels.shape[1]]
    assert (labels == truth).mean() > 0.9 and site.metrics()["accuracy"] == 1

    client = serve("examples.csv", settings=[setting])
    client.do("mark", pixel=[0, 5, 20], name="water")
    added = rows_of(table)[-1]
    assert (int(added["column"]), int(added["row"])) == (left + 20 * step, top + 5 * step)
    assert client.points()[20, 5] == "water"


@pytest.mark.parametrize("options", [(), ("--classes", 3)])
def test_a_map_of_change_is_checked_on_both_dates(site, monkeypatch, capsys, options):
    later = site.image.copy()
    later[:, :32] = site.image[:, :31:-1, ::-1]
    dates = site.folder / "scene.tif", site.raster("later.tif", later)
    out, seen = site.folder / "map", []
    assert site.command("change", *dates, *options, "--out", out) == 0
    assert f"fuzzyseg check {out}" in capsys.readouterr().out

    def look(server):
        with running(server):
            client = Client(server.address)
            for title, bands in client.get("scene").json()["colourings"][:2]:
                tile = client.get("picture/0/0/0/0", band=bands).content
                seen.append((title.split(", ")[1], np.asarray(Image.open(BytesIO(tile)))))

    monkeypatch.setattr(PageServer, "serve_until_stopped", look)
    assert site.command("check", out, "--no-browser") == 0
    assert site.command("check", out, *dates[::-1], "--no-browser") == 0
    titles, (before, after, *swapped) = zip(*seen, strict=True)
    assert titles == ("before", "after") * 2
    for picture, image in ((before, site.image), (after, later)):
        brightness = picture[..., :3].sum(axis=2).ravel()
        assert np.corrcoef(brightness, image[:3].sum(axis=0).ravel())[0, 1] > 0.9
    np.testing.assert_array_equal(swapped, [after, before])
    assert site.command("check", out, dates[0]) == 2
    assert "give two inputs" in capsys.readouterr().err


def test_the_page_of_a_scans_sample_shows_a_command_that_works(site, serve):
    values = np.random.default_rng(0).normal(size=(24, 24, 8)) + 9 * (np.arange(8) > 3)
    nibabel.save(nibabel.Nifti1Image(values.astype("f4"), np.eye(4)), "scan.nii")
    settings = "--set", "output.points=4", "--set", "output.report=false"
    assert site.command("run", "scan.nii", "--classes", 2, "--out", "map", *settings) == 0

    client = serve("map/points.csv", scene="scan.nii")
    for name in "ab":
        client.do("add-class", name=name)
    for point in client.get("examples").json()["points"]:
        client.do("mark", pixel=point["pixel"], key=point["key"], name="ab"[point["pixel"][0] > 3])

    assert site.command(*shlex.split(client.get("map").json()["command"])[1:]) == 0
