import base64
import io
import json
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from shapely import box

import fuzzyseg
from fuzzyseg.errors import InputError
from tests.zones.conftest import (
    SPECTRA,
    command,
    covers,
    geojson,
    in_utm,
    read_map,
    read_table,
    write_features,
    write_scene,
)

NAMES = list(SPECTRA)
HALVES = [
    ({"name": "north"}, in_utm(box(0, 0, 96, 20))),
    ({"name": "south"}, in_utm(box(0, 20, 96, 96))),
]


def cleared():
    classes = covers()
    classes[10:35, 25:45] = 3
    return classes


@pytest.fixture
def dates(scene):
    return scene, write_scene(scene.with_name("later.tif"), cleared(), seed=1, gain=1.15)


def examples_in(folder, places):
    features = [({"class": name}, in_utm(box(x, y, x + 4, y + 4))) for name, x, y in places]
    return write_features(folder / "examples.geojson", features)


def moves(out):
    rows = read_table(out / "transitions.csv")
    return {
        tuple(row.values())[:-2]: float(row["hectares"]) for row in rows if row["from"] != row["to"]
    }


@pytest.mark.parametrize("source", ["classes", "model", "examples"])
def test_a_clearing_under_a_change_of_gain_is_found_by_zone(dates, tmp_path, source):
    out, zones = tmp_path / "out", write_features(tmp_path / "zones.geojson", HALVES)
    if source == "model":
        fuzzyseg.fit(dates[0], 3, names=NAMES).save(tmp_path / "model.json")
    places = [(name, x, y) for name, x in zip(NAMES, (4, 50, 80), strict=True) for y in (50, 80)]
    given = {
        "classes": ["--classes", 3, "--set", f"output.names={','.join(NAMES)}"],
        "model": ["--model", tmp_path / "model.json"],
        "examples": ["--examples", examples_in(tmp_path, places)],
    }
    command("change", *dates, "--out", out, "--zones", zones, *given[source])
    expected = {("north", "forest", "bare"): 2.0, ("south", "forest", "bare"): 3.0}
    assert moves(out) == pytest.approx(expected, rel=0.03)
    assert sum(int(row["pixels"]) for row in read_table(out / "transitions.csv")) == 96**2
    assert [row["name"] for row in read_table(out / "zones.csv")] == ["unchanged", "changed"] * 2
    differs = read_map(out / "classes_before.tif") != read_map(out / "classes_after.tif")
    assert_array_equal(read_map(out / "transitions.tif"), 1 + differs)
    assert (read_map(out / "labels.tif")[differs] == 2).all()
    assert fuzzyseg.Model.load(out / "class_model.json").classes == 3


def test_one_folder_gives_both_years_and_the_page_shows_their_maps(tmp_path):
    folder, out = tmp_path / "scenes", tmp_path / "out"
    folder.mkdir()
    for seed, day in enumerate(["2021-06-01", "2021-08-01", "2024-07-01", "2024-07-11"]):
        write_scene(folder / f"{day}.tif", covers() if seed < 2 else cleared(), seed)
    periods = {"before_dates": 2021, "after_dates": "2024-07"}
    fuzzyseg.change(folder, folder, out, 3, names=NAMES, zones=geojson(HALVES), **periods)
    expected = {("north", "forest", "bare"): 2.0, ("south", "forest", "bare"): 3.0}
    assert moves(out) == pytest.approx(expected, rel=0.03)

    page = (out / "report.html").read_text()
    assert "<h1>Change from Jun 2021–Aug 2021 to Jul 2024</h1>" in page
    for title in ("Classes before", "Classes after", "Transitions"):
        png = base64.b64decode(re.search(f'base64,([^"]+)" alt="{title}"', page)[1])
        file = out / f"{title.lower().replace(' ', '_')}.tif"
        assert_array_equal(Image.open(io.BytesIO(png)), read_map(file))
    rows = re.findall(r'"row">(north|south)</th><td class="figure">([\d.]+)', page)[:2]
    assert [(zone, float(area)) for zone, area in rows] == [
        (zone, moves(out)[zone, "forest", "bare"]) for zone in ("south", "north")
    ]


def test_two_maps_errors_are_not_change(tmp_path):
    dates = [write_scene(tmp_path / f"{at}.tif", covers(), at, noise=0.07) for at in (1, 2)]
    model = fuzzyseg.fit(dates[0], 3, method="kmeans")
    first, second = (model.predict(date).labels for date in dates)
    assert np.mean(first != second) > 0.05
    metrics = fuzzyseg.change(*dates, tmp_path / "out", model=model, report=False)
    assert np.trace(metrics["transitions"]["pixels"]) == 96**2


def test_examples_may_lie_on_what_changed(dates, tmp_path):
    places = [(name, x, y) for name, x in [("water", 4), ("forest", 50)] for y in (50, 65, 80)]
    examples = examples_in(tmp_path, places + [("bare", 30, y) for y in (12, 20, 28)])
    fuzzyseg.change(*dates, tmp_path / "out", examples=examples, report=False)
    assert moves(tmp_path / "out") == pytest.approx({("forest", "bare"): 5.0}, rel=0.03)


def test_tiles_change_nothing_and_unnamed_classes_go_by_number(dates, tmp_path):
    for tile in (None, 32):
        fuzzyseg.change(
            *dates, tmp_path / f"{tile}", 3, tile=tile, zones=geojson(HALVES), report=False
        )
    assert moves(tmp_path / "32") == moves(tmp_path / "None")
    assert {move[1:] for move in moves(tmp_path / "32")} == {("2", "3")}


def test_a_change_maps_own_model_only_keeps_its_threshold(dates, tmp_path):
    out = tmp_path / "out"
    fuzzyseg.change(*dates, out, 3, report=False)
    first = read_map(out / "labels.tif")
    fuzzyseg.change(*dates, out, model=out / "model.json", report=False)
    assert_array_equal(read_map(out / "labels.tif"), first)
    assert not list(out.glob("transitions*"))
    assert "transitions" not in json.loads((out / "metrics.json").read_text())


def test_a_users_file_is_not_replaced(dates, tmp_path):
    (tmp_path / "transitions.csv").write_text("mine")
    with pytest.raises(InputError, match=r"transitions\.csv"):
        fuzzyseg.change(*dates, tmp_path, 3)
    assert (tmp_path / "transitions.csv").read_text() == "mine"
