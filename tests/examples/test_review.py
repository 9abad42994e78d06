"""What a run says of its examples, and the questions that it asks."""

import csv

import numpy as np
import pytest
from scipy import ndimage

import fuzzyseg
from fuzzyseg.examples.reading import read_examples
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.params.evaluate import EvaluateParams

NAMES = ("crops", "roofs", "water")


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_cross_validation_holds_out_whole_polygons(site):
    """Each field has a colour of its own and a random class, which only a leak can predict."""
    rng = np.random.default_rng(0)
    colours = rng.normal(size=(3, 8, 8)).repeat(12, 1).repeat(12, 2)
    site.raster("scene.tif", rng.normal(colours, 0.05).astype(np.float32))
    corners = [(x, y) for x in range(2, 96, 12) for y in range(2, 96, 12)]
    squares = [(x, y, {"class": str(rng.choice(["a", "b"]))}) for x, y in corners]
    assert site.run("--examples", site.polygons("f.geojson", squares, side=6)) == 0
    assert site.metrics()["examples"]["accuracy"] < 0.68


def test_the_report_names_a_mislabelled_polygon_and_shows_ground_without_examples(site):
    fields = [(x, y, NAMES[k - 1]) for x, y, k in site.fields() if site.looks[y, x] != 1]
    wrong = next(at for at, field in enumerate(fields) if field[2] == "water")
    fields[wrong] = (*fields[wrong][:2], "crops")
    given = site.polygons("<b>.geojson", [(x, y, {"class": name}) for x, y, name in fields])
    assert site.run("--examples", given, report=True) == 0

    review = fuzzyseg.Model.load(site.folder / "map/model.json").review
    assert [(each.example, each.looks_like) for each in review.suspects] == [
        (f"polygon {wrong + 1} of <b>.geojson", "water")
    ]
    assert review.accuracy == pytest.approx(14 / 15, abs=0.04)
    assert review.unlike_share == pytest.approx(0.25, abs=0.05)
    near_sunlit_roofs = ndimage.binary_dilation(site.looks == 1, iterations=2)
    assert np.mean([near_sunlit_roofs[y, x] for _, y, x in review.unlike]) > 0.95
    page = (site.folder / "map/report.html").read_text("utf-8")
    assert f"polygon {wrong + 1} of &lt;b&gt;.geojson" in page and 'id="unlike"' in page


def test_an_example_keeps_its_number_in_the_file_after_a_row_without_a_place(site):
    table = site.table("given.csv", [(3, 3, "a"), ("", "", "a"), (5, 9, "b"), (7, 20, "b")])
    examples = read_examples(site.folder / table, Grid((1, 32, 32)), EvaluateParams())

    assert examples.pixels["example"].tolist() == [1, 3, 4]


def test_good_examples_raise_no_doubts(site):
    review = fuzzyseg.fit(site.image, examples=site.array()).review
    assert review.accuracy > 0.9 and not review.suspects and review.unlike_share < 0.02


def test_questions_cover_the_looks_and_their_answers_are_the_next_examples(site):
    asking = "--set", "output.questions=8"
    assert site.run("--classes", 2, *asking) == 0
    path = site.folder / "map/questions.csv"
    rows = rows_of(path)
    assert list(rows[0]) == ["column", "row", "longitude", "latitude", "x", "y", "class"]
    assert len(rows) == 8 and not any(row["class"] for row in rows)
    asked = [(int(row["row"]), int(row["column"])) for row in rows]
    assert {site.looks[at] for at in asked} == {0, 1, 2, 3}

    filled = (
        row | {"class": NAMES[site.truth[at] - 1]} for row, at in zip(rows, asked, strict=True)
    )
    site.table("map/questions.csv", [row.values() for row in filled], rows[0])
    answers = path.read_bytes()
    assert site.run("--examples", path, *asking, "--set", "output.confidence=true") == 0
    assert (site.labels() == site.truth).mean() > 0.9
    assert path.read_bytes() == answers

    more = [(int(r["row"]), int(r["column"])) for r in rows_of(path.with_name("questions-2.csv"))]
    assert len(set(more) - set(asked)) == 8
    model = fuzzyseg.Model.load(site.folder / "map/model.json")
    confidence = model.predict(site.image).confidence
    assert np.mean([confidence[at] for at in more]) < np.quantile(confidence, 0.2)


@pytest.mark.parametrize("shape", [(3, 4), (5, 20, 20)], ids=["tiny", "volume"])
def test_questions_suit_any_scene(tmp_path, shape):
    image = np.random.default_rng(0).random(shape)
    fuzzyseg.run(image, tmp_path, 2, band_axis=None, questions=30, report=False)
    rows = rows_of(tmp_path / "questions.csv")
    assert len({tuple(row.values()) for row in rows}) == min(30, image.size)
    assert ("slice" in rows[0]) == (image.ndim == 3)
