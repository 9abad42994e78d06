import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from rasterio.transform import from_origin
from scipy import ndimage

import fuzzyseg
from fuzzyseg.chain.request import Request
from fuzzyseg.chain.run import run
from fuzzyseg.cli import main
from fuzzyseg.commands.change import change_request
from fuzzyseg.errors import InputError
from fuzzyseg.params.loading import load_params
from fuzzyseg.params.resources import Resources
from fuzzyseg.preprocess.unchanged import match_dates

SCENES = Path(__file__).parents[3] / "shared" / "scenes"
SIDE = 160


def write(path, values, left=0):
    values = np.reshape(values, (-1, *values.shape[-2:])).astype(np.float32)
    count, height, width = values.shape
    place = {"crs": "EPSG:32633", "transform": from_origin(500_000 + 10 * left, 5e6, 10, 10)}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="float32", **place) as file:
        file.write(values)
    return path


def labels_in(folder):
    with rasterio.open(folder / "labels.tif") as file:
        return file.read(1)


@pytest.fixture
def changes(tmp_path):
    def between(before, after, left=0, tile=None, **overrides):
        params = load_params(overrides={"output.report": False} | overrides)
        first = write(tmp_path / "before.tif", before)
        request = Request(first, tmp_path / f"out{tile}", params, Resources(tile=tile))
        run(change_request(request, write(tmp_path / "after.tif", after, left)))
        return labels_in(request.out)

    return between


def ground(bands=1):
    fields = np.random.default_rng(0).uniform(0.05, 0.4, (bands, SIDE // 20, SIDE // 20))
    return fields.repeat(20, axis=1).repeat(20, axis=2)


def speckled(power, seed):
    return power * np.random.default_rng(seed).gamma(4, 1 / 4, power.shape)


def square(side):
    inside = np.zeros((SIDE, SIDE), bool)
    inside[10 : 10 + side, 15 : 15 + side] = True
    return inside


def dice(labels, changed):
    return 2 * np.sum((labels == 2) & changed) / (np.sum(labels == 2) + changed.sum())


@pytest.mark.parametrize("units", [lambda p: p, np.sqrt, lambda p: 10 * np.log10(p)])
@pytest.mark.parametrize("side", [10, 60, 125])
def test_radar_change_is_found_whether_rare_or_widespread(changes, units, side):
    before, after = speckled(ground(), 1), speckled(ground() * np.where(square(side), 0.2, 1), 2)
    assert dice(changes(units(before), units(after)), square(side)) > (0.95 if side > 10 else 0.75)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (ground(), ground()),
        (np.zeros((SIDE, SIDE)), np.zeros((SIDE, SIDE))),
        (speckled(ground(), 1), speckled(ground(), 2)),
        (speckled(ground(), 1), 2 * speckled(ground(), 2)),
        (speckled(ground(3), 1), speckled(ground(3), 2)),
        [ndimage.uniform_filter(speckled(ground(), seed), (1, 3, 3)) for seed in (1, 2)],
    ],
    ids=["identical", "blank", "speckle", "recalibrated", "three bands", "correlated speckle"],
)
def test_noise_is_not_change(changes, before, after):
    assert np.mean(changes(before, after) == 1) > 0.995


def test_calibrated_dates_may_change_everywhere(changes):
    dates = speckled(ground(), 1), speckled(ground() / 8, 2)
    assert np.mean(changes(*dates, **{"change.calibrate": False}) == 2) > 0.99


def test_haze_and_sun_are_not_change(changes):
    noise = np.random.default_rng(1).normal(0, 0.02, (2, 4, SIDE, SIDE))
    felled = ground(4) + square(40) * np.reshape([0.03, 0.05, 0.1, -0.1], (4, 1, 1))
    assert dice(changes(ground(4) + noise[0], 1.3 * felled + 0.05 + noise[1]), square(40)) > 0.95


def test_dates_are_aligned_and_tiles_leave_no_seams(changes):
    before, after = speckled(ground(), 1), speckled(ground() * np.where(square(60), 0, 1), 2)
    before[:, 100:110, 40:50] = np.nan
    zeros_are_data = {"input.detect_fill": False}
    labels = changes(before, after[..., 7:], left=7, **zeros_are_data)
    assert not labels[:, :7].any()
    assert not labels[100:110, 40:50].any()
    assert dice(labels, square(60)) > 0.95
    assert_array_equal(changes(before, after[..., 7:], left=7, tile=48, **zeros_are_data), labels)


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (ground(2), {}, "--bands"),
        (10 * np.log10(ground()), {}, "decibels"),
        (ground(), {"left": 1000}, "does not overlap"),
    ],
)
def test_dates_that_cannot_be_compared_are_refused(changes, after, options, message):
    with pytest.raises(InputError, match=message):
        changes(ground(), after, **options)


def test_command_names_and_scores_the_classes(tmp_path):
    after = speckled(ground() * np.where(square(60), 5, 1), 2)
    dates = write(tmp_path / "a.tif", speckled(ground(), 1)), write(tmp_path / "b.tif", after)
    truth, out = write(tmp_path / "truth.tif", square(60)), tmp_path / "out"
    with pytest.raises(SystemExit, match="0"):
        main(["change", *map(str, dates), "--out", str(out), "--truth", str(truth)])
    metrics = json.loads((out / "metrics.json").read_text())
    assert [row["name"] for row in metrics["classes"]] == ["unchanged", "changed"]
    assert metrics["accuracy"] > 0.99


@pytest.mark.skipif(not SCENES.exists(), reason="the real scenes are not here")
@pytest.mark.parametrize("name", ["ottawa", "bern", "sulzberger", "yellow_river"])
def test_real_pairs_beat_flicm_on_the_log_ratio(changes, name):
    before, after, ratio, truth = (
        tifffile.imread(SCENES / f"sar_{name}" / f"{part}.tif")
        for part in ("before", "after", "image", "truth")
    )
    flicm = fuzzyseg.segment(ratio, 2, method="flicm", impulse="never").labels
    error = np.mean(changes(before, after) != truth)
    assert error < np.mean(flicm != truth)
    assert name != "ottawa" or error < 0.0166


def test_a_swath_that_ends_in_zeros_is_no_change(changes, caplog):
    before, after = speckled(ground(), 1), speckled(ground() * np.where(square(40), 0.1, 1), 2)
    after[:, ::3, ::3] = 0
    assert changes(before, after).all()

    after[..., -20:] = 0
    labels = changes(before, after)
    assert not labels[:, -20:].any() and labels[:, :-21].all()
    assert dice(labels, square(40)) > 0.9
    assert "input.detect_fill" in caplog.text


def coast(seed, sea=0.0):
    """Textured land with a sea along one side, whose colour may differ a little by date."""
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(SIDE, SIDE)), 2)
    bands = np.reshape([0.04, 0.07, 0.05, 0.35], (4, 1, 1)) * (1 + 0.5 * texture)
    bands[:, 100:] = ground(4)[:, 100:]
    bands[..., 110:] = np.reshape([0.08, 0.06, 0.04, 0.02], (4, 1, 1)) + sea
    return bands + np.random.default_rng(seed).normal(0, 0.01, bands.shape)


def test_a_sea_that_is_a_little_brighter_is_not_change(changes):
    after = coast(2, sea=0.025) + square(20) * np.reshape([0.05, 0.06, 0.12, -0.1], (4, 1, 1))
    assert dice(changes(coast(1), 1.1 * after), square(20)) > 0.95


def test_weak_change_is_found_beside_strong_change_and_both_keep_their_size(changes):
    weak, strong = square(40), square(40)[::-1]
    after = coast(2) + (0.15 * weak + 0.6 * strong) * np.reshape([1, 1, 1, -0.3], (4, 1, 1))
    labels = changes(coast(1), after)
    assert dice(labels, weak | strong) > 0.98
    assert_array_equal(changes(coast(1), after, tile=48), labels)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("direction", ["increase", "decrease"])
def test_direction_keeps_one_kind_of_change(changes, bands, direction):
    places = {"decrease": square(40), "increase": square(30)[::-1, ::-1]}
    factor = np.select(list(places.values()), [0.1, 6], 1)
    dates = speckled(ground(bands), 1), speckled(ground(bands) * factor, 2)
    labels = changes(*dates, **{"change.direction": direction, "change.measure": "ratio"})
    assert dice(labels, places[direction]) > 0.9


def test_change_in_the_other_direction_alone_leaves_an_empty_map(changes):
    after = coast(2) + 0.2 * square(40)
    assert (changes(coast(1), after, **{"change.direction": "decrease"}) == 1).all()


@pytest.mark.parametrize("side", [0, 60, 120])
def test_gains_are_recovered_beside_a_flood(side):
    gains, offsets = np.array([1.2, 1.1, 0.9, 1.05]), np.array([0.03, 0.02, 0.01, 0])
    before, after = ground(4), np.where(square(side), 0.02, ground(4))
    noise = np.random.default_rng(0).normal(0, 0.003, (2, 4, SIDE * SIDE))
    before, after = np.reshape([before, after], noise.shape) + noise
    match = match_dates(before, gains[:, None] * after + offsets[:, None])
    assert match.gains == pytest.approx(gains, abs=0.01)
    assert match.offsets == pytest.approx(offsets, abs=0.003)


@pytest.mark.parametrize("bands", [1, 4])
@pytest.mark.parametrize("stored", [np.float32, np.rint])
def test_a_gain_alone_is_not_change_even_without_noise(changes, bands, stored):
    before = stored(200 * ground(bands))
    assert (changes(before, stored(1.13 * before)) == 1).all()


@pytest.mark.parametrize("side", [128, 150])
@pytest.mark.parametrize("order", [1, -1], ids=["rising", "receding"])
def test_a_flood_over_most_of_a_scene_is_not_taken_for_the_light(changes, side, order):
    rng = np.random.default_rng(0)
    land = ndimage.gaussian_filter(rng.normal(size=(4, SIDE, SIDE)), (0, 2, 2)) / 4 + 0.2
    before, after = land + rng.normal(0, 0.02, (2, *land.shape))
    after = np.where(square(side), rng.normal(0.08, 0.01, land.shape), after)
    labels = changes(*[before, 1.2 * after + 0.02][::order])
    assert dice(labels, square(side)) > 0.98
    assert np.mean(labels[~ndimage.binary_dilation(square(side), iterations=2)] == 1) > 0.98
