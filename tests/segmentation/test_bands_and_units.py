"""Bands are paired by name, and scaled by unit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.io.bands import match_bands
from fuzzyseg.io.readers.arrays import ArrayMosaic
from fuzzyseg.params.loading import load_params
from tests.segmentation.covers import NAMES, TRUTH, accuracy, command, covers, labels_in, write

ROW, COLUMN = np.indices(TRUTH.shape)
PHOTO = (covers()[:3] / 11).clip(1, 254).astype(np.uint8)


def named(values, names):
    return ArrayMosaic(values[:, None], band_names=names)


@pytest.mark.parametrize(
    ("wanted", "found", "places"),
    [
        ("red,nir", "NIR,Red", [1, 0]),
        ("B4,B8", "b08,B02,b04", [2, 0]),
        ("red,swir1", "SWIR16,R", [1, 0]),
        ("2020_red,2020_nir", "2021_NIR,2021_RED", [1, 0]),
        ("2020-05-01,2020-06-01", "2021-05-03,2021-06-02", [0, 1]),
        ("red,nir", "band 1,band 2", [0, 1]),
        ("red,nir", "red,swir1", None),
        ("B4,B8", "B4,B11", None),
        ("red,nir", "nir,other", None),
        ("band 1,band 2", "band 1,band 2,band 3", None),
    ],
)
def test_names_decide_where_they_tell_anything(wanted, found, places):
    names = found.split(",")
    assert match_bands(wanted.split(","), named(np.ones((len(names), 2, 2)), names)) == places


def test_tiles_scenes_and_models_agree_whatever_the_order(tmp_path):
    image, turned = covers(), [name.title() for name in NAMES[::-1]]
    result = fuzzyseg.segment(write(tmp_path / "whole.tif", image, NAMES), 4)
    left = write(tmp_path / "a.tif", image[:, :, :30], NAMES)
    right = write(tmp_path / "b.tif", image[::-1, :, 30:], turned, column=30)
    assert_array_equal(fuzzyseg.segment([left, right], 4).labels, result.labels)

    more = named(np.concatenate([image[::-1], image[:1]]), [*turned, "swir"])
    assert_array_equal(result.model.predict(more).labels, result.labels)

    (scenes := tmp_path / "scenes").mkdir()
    write(scenes / "one.tif", image, NAMES), write(scenes / "two.tif", image[::-1], turned)
    command("reprocess", str(scenes), "--classes=4", f"--out={tmp_path / 'maps'}")
    assert_array_equal(labels_in(tmp_path / "maps/one"), labels_in(tmp_path / "maps/two"))
    assert accuracy(labels_in(tmp_path / "maps/two")) > 0.99


def test_a_month_that_is_missing_next_year_is_a_gap():
    months = ["Mar red", "Apr red", "May red", "Jun red"]
    model = fuzzyseg.fit(named(covers(), months), 4)
    later = named(covers(seed=1)[[0, 2, 3, 0]], ["Mar red", "May red", "Jun red", "Jul red"])
    assert accuracy(model.predict(later).labels) > 0.99


@pytest.mark.parametrize(
    ("other", "depth"),
    [(PHOTO * np.uint16(257), "uint16"), (PHOTO / np.float32(255), "float32")],
)
def test_tiles_on_different_scales_are_refused(tmp_path, other, depth):
    tiles = [write(tmp_path / "a.tif", PHOTO), write(tmp_path / "b.tif", other, column=64)]
    with pytest.raises(InputError, match=f"uint8.*{depth}|{depth}.*uint8"):
        fuzzyseg.segment(tiles, 4)


def test_tiles_of_different_types_on_one_scale_are_accepted(tmp_path):
    wider = write(tmp_path / "b.tif", PHOTO.astype(np.float32), column=64)
    labels = fuzzyseg.segment([write(tmp_path / "a.tif", PHOTO), wider], 4).labels
    assert accuracy(labels, np.tile(TRUTH, 2)) > 0.99


def test_change_matches_dates_of_different_depths(tmp_path):
    later = (covers(seed=1)[:3] * 23).astype(np.uint16)
    later[:, 16:32, 16:48] = 60_000 + later[:, 16:32, 16:48] % 1000
    dates = write(tmp_path / "a.tif", PHOTO), write(tmp_path / "b.tif", later)
    fuzzyseg.change(*dates, tmp_path / "map", report=False)
    assert np.mean(labels_in(tmp_path / "map") == 1 + (later[0] >= 60_000)) > 0.97


@pytest.mark.parametrize("method", ["zscore", "minmax", "percentile"])
def test_height_does_not_drown_reflectance(method):
    image = np.array([*covers() / 10_000, 700 + 200 * np.sin(COLUMN / 20) + ROW])
    result = fuzzyseg.segment(image, 4, normalize={"method": method})
    assert len(set(result.model.scaling.factors[:4])) == 1
    assert accuracy(result.labels) > 0.99


def test_features_of_the_bands_are_scaled_by_unit_too():
    image = np.array([*covers() / 10_000, 700 + 200 * np.sin(COLUMN / 20) + ROW])
    assert accuracy(fuzzyseg.segment(image, 4, features={"mean": 0.1}).labels) > 0.9


def test_a_small_height_has_a_say_beside_large_counts():
    counts = covers(truth=TRUTH.clip(0, 2)).round()
    height = covers([[0], [0], [0], [9]], noise=0.5)
    assert accuracy(fuzzyseg.segment(np.vstack([counts, height]), 4, method="fcm").labels) > 0.99


@pytest.mark.parametrize("scale", [1, 1e-4])
def test_one_sensor_keeps_one_scale_despite_a_faint_band(scale):
    cirrus = np.random.default_rng(0).normal(12, 2, (1, *TRUTH.shape))
    image = np.vstack([covers(), covers(seed=1), cirrus]).round() * scale
    automatic, shared = (fuzzyseg.fit(image, 4, per_band=each) for each in ("auto", False))
    assert_allclose(automatic.scaling.factors, shared.scaling.factors)


def test_a_stored_false_stays_false(tmp_path):
    (tmp_path / "params.yaml").write_text("normalize:\n  per_band: false\n")
    assert load_params(tmp_path / "params.yaml").normalize.per_band is False
    assert load_params().normalize.per_band == "auto"


@pytest.mark.parametrize(
    "terrain",
    [9 * np.hypot(ROW - 25, COLUMN - 35), 600 + 300 * np.sin(COLUMN / 20) + 4 * ROW, 5 * COLUMN],
)
def test_auto_does_not_cut_covers_along_smooth_terrain(terrain):
    result = fuzzyseg.segment(np.array([*covers() / 10_000, terrain], np.float32))
    assert result.labels.max() == TRUTH.max() + 1 and accuracy(result.labels) > 0.98
