import csv

import numpy as np
import pytest
from pytest import approx
from rasterio.crs import CRS
from scipy.stats import beta

from fuzzyseg.errors import InputError
from fuzzyseg.evaluate import open_truth, score
from fuzzyseg.evaluate.adjusted import Strata
from fuzzyseg.evaluate.points import write_points
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.params.evaluate import EvaluateParams

UTM = Grid((1, 90, 110), crs=CRS.from_epsg(32633).to_wkt(), transform=(10, 0, 5e5, 0, -10, 4e6))


def drawn(class_map, grid, path, per_class=60, seed=0):
    write_points(class_map, grid, per_class, seed, path, Executor())
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def pixel_of(row):
    return int(row.get("slice", 0)), int(row["row"]), int(row["column"])


def handed_back(class_map, grid, rows, path, european=False):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=";" if european else ",")
        writer.writerow(rows[0])
        writer.writerows([c.replace(".", ",") if european else c for c in r.values()] for r in rows)
    return score(
        class_map, open_truth(path, grid, EvaluateParams()), grid, EvaluateParams(), Executor()
    )


def test_the_example_of_olofsson_et_al():
    counts = np.array([(66, 0, 5, 4), (0, 55, 8, 12), (1, 0, 153, 11), (2, 1, 9, 313)])
    mapped, true = np.repeat(np.indices((4, 4)).reshape(2, -1), counts.ravel(), axis=1)
    strata = Strata(mapped, np.array([18_000, 13_500, 288_000, 580_500.0]), "hectares")
    found = strata.estimate(true == 0)
    assert (found.area, found.margin) == approx((21_158, 6_158), abs=0.6)


def test_a_sample_without_mistakes_is_not_certainty():
    mapped = np.repeat([0, 1], 50)
    found = Strata(mapped, np.array([100, 900.0]), "hectares").estimate(mapped == 0)
    unseen = beta.ppf(0.975, 0.5, 50.5)
    assert found[:3] == approx((100, 100 - 100 * unseen, 100 + 900 * unseen))


@pytest.mark.parametrize("points", [20, 50, 100])
@pytest.mark.parametrize("missed", [0.005, 0.02, 0.1])
def test_intervals_hold_a_rare_class_that_hides_in_a_large_stratum(points, missed):
    strata = Strata(np.repeat([0, 1, 2], points), np.array([50, 250, 700.0]), "hectares")
    shares = np.array([0.9, 0.03, missed])
    samples = np.random.default_rng(0).random((1000, 3 * points)) < shares[strata.members]
    _, low, high, _ = np.transpose([strata.estimate(sample) for sample in samples])
    true = strata.sizes @ shares
    assert 0.92 < np.mean((low <= true) & (true <= high)) < 0.995


def test_the_sample_is_stratified_seeded_and_free_of_the_tiling(as_map, blobs, tmp_path):
    labels = blobs(UTM.shape, 2)
    labels[0, 5, :7], labels[0, 40:] = 3, 0
    first, second = (drawn(as_map(labels, tile), UTM, tmp_path / "p.csv") for tile in (17, 200))

    assert first == second != drawn(as_map(labels), UTM, tmp_path / "p.csv", seed=1)
    assert np.bincount([labels[at] for at in set(map(pixel_of, first))]).tolist() == [0, 60, 60, 7]
    assert all(int(row["stratum"]) == labels[pixel_of(row)] for row in first)


def test_points_follow_ground_area_on_a_latitude_longitude_grid(as_map, tmp_path):
    grid = Grid((1, 180, 400), crs=CRS.from_epsg(4326).to_wkt(), transform=(0.5, 0, 0, 0, -0.5, 90))
    rows = drawn(as_map(np.ones(grid.shape, np.uint8), 100), grid, tmp_path / "p.csv", 2000)
    assert np.mean([float(row["latitude"]) < 30 for row in rows]) == approx(0.5, abs=0.04)


@pytest.mark.parametrize(
    ("grid", "european", "unit", "size"),
    [
        (UTM, False, "hectares", 0.01),
        (UTM, True, "hectares", 0.01),
        (Grid((1, 90, 110), "picture"), False, "pixels", 1),
        (Grid((1, 90, 110), spacing=(5, 0.5, 0.8), spacing_in_mm=True), False, "square_mm", 0.4),
        (Grid((20, 21, 22), "nifti", spacing_in_mm=True), False, "millilitres", 0.001),
    ],
)
def test_a_filled_in_sample_corrects_a_biased_map(
    as_map, blobs, tmp_path, grid, european, unit, size
):
    truth, class_map = blobs(grid.shape, 2), as_map(blobs(grid.shape, 4).clip(max=2))
    rows = drawn(class_map, grid, tmp_path / "points.csv", per_class=200)
    for row in rows[:300]:
        row["truth"] = ["lake", "wood"][truth[pixel_of(row)] - 1]
    found = handed_back(class_map, grid, rows, tmp_path / "checked.csv", european)

    adjusted, total = found["adjusted_areas"], truth.size * size
    lake = adjusted["classes"][0]
    assert (found["labelled_pixels"], adjusted["unit"], lake["name"]) == (300, unit, "lake")
    assert abs(lake["area"] - total / 2) < lake["margin"] < total / 10
    assert abs(adjusted["accuracy"] - 0.75) < adjusted["accuracy_margin"]
    assert adjusted["accuracy_low"] < 0.75 < adjusted["accuracy_high"]


@pytest.mark.parametrize(
    ("longitude", "size"), [("15.25", "18,000"), ("15,25", "18.000"), ("15,25", "18 000,0")]
)
def test_stratum_sizes_survive_a_spreadsheets_formatting(longitude, size):
    row = {"longitude": longitude, "stratum": "1", "strata": "1", "hectares": size}
    strata = Strata.of({name: [cell] * 2 for name, cell in row.items()}, np.ones(2, bool), "p.csv")
    assert strata.sizes.tolist() == [18_000]


def test_no_areas_without_points_from_every_stratum(as_map, blobs, tmp_path, caplog):
    class_map = as_map(blobs(UTM.shape, 3))
    rows = drawn(class_map, UTM, tmp_path / "points.csv")
    with pytest.raises(InputError, match="Fill it in"):
        handed_back(class_map, UTM, rows, tmp_path / "blank.csv")

    rows = [row | {"truth": row["stratum"]} for row in rows if row["stratum"] != "3"]
    assert "adjusted_areas" not in handed_back(class_map, UTM, rows, tmp_path / "part.csv")
    assert "two checked points" in caplog.text
