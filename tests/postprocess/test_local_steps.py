from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from skimage.filters import threshold_otsu

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.params.postprocess import PostprocessParams
from fuzzyseg.postprocess import check_clean_up, clean_up
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.zarr_layers import ZarrStore

FLAT, VOLUME = (1, 60, 71), (14, 24, 26)
EVERYTHING = {
    "merge": [[1, 3]],
    "edge_band": 1,
    "threshold": "otsu",
    "opening": 1,
    "closing": 1,
    "smooth": 1,
    "min_confidence": 0.45,
    "fill_holes": 20,
    "min_size": 12,
    "rejudge": True,
}


def window(shape, radius):
    return np.ones([2 * radius + 1 if size > 1 else 1 for size in shape], bool)


def test_with_no_step_on_the_map_itself_comes_back(noisy):
    scene = noisy()
    raw = scene.class_map()

    assert scene.clean_map(raw, target=2, min_size="0 ha") is raw


@pytest.mark.parametrize(("shape", "radius"), [(FLAT, 1), (FLAT, 2), (VOLUME, 1)])
def test_opening_and_closing_a_class_equal_scipy(noisy, shape, radius):
    scene, square = noisy(shape, classes=3), window(shape, radius)
    members, nodata = scene.labels == 2, scene.labels == 0

    def erode(mask):
        return ndimage.binary_erosion(mask | nodata, square, border_value=1)

    opened = ndimage.binary_dilation(erode(members) & members, square) & members
    closed = erode(ndimage.binary_dilation(members, square)) & ~nodata

    for step, expected in (("opening", opened), ("closing", closed)):
        labels = scene.clean(7, target=2, **{step: radius})
        assert_array_equal(labels == 2, expected)
        assert_array_equal(labels[expected == members], scene.labels[expected == members])


@pytest.mark.parametrize("step", ["opening", "closing"])
def test_without_a_target_thin_parts_of_every_class_go(drawn, step):
    rows = "1113111222222 1113111222222 1113111222122 1113111222222 1113111222222"

    assert_array_equal(drawn(rows).clean(4, **{step: 1}), drawn("1111111222222 " * 5).labels)


@pytest.mark.parametrize(
    ("shape", "spacing", "size"),
    [(FLAT, (1, 1, 1), (1, 5, 5)), ((5, 20, 26), (2, 1, 1), (3, 5, 5))],
)
def test_smoothing_is_a_majority_vote_that_keeps_a_tied_class(noisy, shape, spacing, size):
    def majority(values):
        votes = np.bincount(values.astype(int), minlength=5)[1:]
        own = int(values[len(values) // 2])
        return own if own == 0 or votes[own - 1] == votes.max() else votes.argmax() + 1

    scene = noisy(shape, noise=0.5)
    expected = ndimage.generic_filter(scene.labels, majority, size, mode="constant")

    assert_array_equal(scene.clean(16, grid=Grid(shape, spacing=spacing), smooth=2), expected)


def test_the_edge_band_moves_boundaries_and_nothing_else(drawn):
    scene = drawn("11111222222033")
    scene.finer = drawn("21312222122033").finer * 0.7 + scene.fractions * 0.2

    assert_array_equal(scene.clean(3, edge_band=2), drawn("11112222222033").labels)


@pytest.mark.parametrize("threshold", [0.2, 0.8, "otsu"])
@pytest.mark.parametrize("stored", [False, True])
def test_a_threshold_decides_the_targets_pixels(noisy, threshold, stored):
    scene = noisy()
    valid, levels = scene.labels > 0, np.rint(scene.fractions * 255).astype(int)
    if threshold == "otsu":
        inside = levels[1] > threshold_otsu(levels[1][valid])
    else:
        inside = levels[1] >= round(threshold * 255)
    runner_up = np.array([1, 3, 4])[levels[[0, 2, 3]].argmax(axis=0)]
    expected = np.select([inside, scene.labels == 2], [2, runner_up], scene.labels)

    clean = scene.clean_map(scene.class_map(16, stored), threshold=threshold, target=2)

    assert_array_equal(clean.labels.array, expected)


def test_otsu_on_equal_memberships_changes_nothing(drawn):
    assert_array_equal(drawn("220 222").clean(threshold="otsu"), drawn("220 222").labels)


def test_doubtful_pixels_are_left_unassigned(noisy):
    scene = noisy()
    confident = scene.fractions.max(axis=0) > 152.5 / 255

    assert_array_equal(scene.clean(23, min_confidence=0.6), scene.labels * confident)


def test_merging_renumbers_classes_and_adds_their_memberships(noisy):
    scene = noisy(classes=5)
    raw, planes = scene.class_map(23, memberships=True), scene.fractions

    merged = scene.clean_map(raw, merge=[[4, 2], [1, 3]])

    assert merged.classes == 3
    assert merged.confidence is raw.confidence
    assert_array_equal(merged.labels.array, np.array([0, 1, 2, 1, 2, 3])[scene.labels])
    assert_allclose(
        merged.memberships.array, [planes[0] + planes[2], planes[1] + planes[3], planes[4]], 1e-6
    )


def test_doubt_between_merged_classes_is_no_doubt(drawn):
    scene = drawn("1233")
    scene.fractions[:, 0, 0] = [[0.5, 0.4, 0, 0.2], [0.4, 0.5, 0, 0.3], [0.1, 0.1, 1, 0.5]]

    assert_array_equal(scene.clean(merge=[1, 2], min_confidence=0.8), drawn("1120").labels)


@pytest.mark.parametrize("shape", [FLAT, VOLUME])
def test_all_steps_together_do_not_depend_on_tiling(noisy, shape):
    scene = noisy(shape, noise=0.25)

    whole = scene.clean(100, **EVERYTHING)

    assert not whole[scene.labels == 0].any()
    for tile in (7, 16, 23):
        assert_array_equal(scene.clean(tile, executor=Executor(2), **EVERYTHING), whole)


def test_rounded_fractions_on_disk_give_the_labels_of_exact_ones(noisy, tmp_path):
    scene = noisy(noise=0.25)
    exact = scene.class_map(23, memberships=True)
    first, final, scratch = (ZarrStore(folder_at(tmp_path / name), exact.tiles) for name in "abc")
    stored = replace(
        exact,
        labels=first.create("labels", np.uint8),
        confidence=first.create_fractions("confidence"),
        memberships=first.create_fractions("memberships", 4),
    )
    for box in exact.tiles:
        for layer in ("labels", "confidence", "memberships"):
            getattr(stored, layer)[box] = getattr(exact, layer)[box]
    grid = Grid(FLAT)

    for settings in (EVERYTHING, {"threshold": 0.31, "min_confidence": 0.47}):
        params = PostprocessParams(**settings)
        clean = clean_up(stored, params, grid, final, scratch, Executor(2), scene)
        assert_array_equal(clean.labels[grid.box], scene.clean(**settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"merge": [2, 5]}, "merge names class 5, but the model has 4"),
        ({"merge": [1, 2], "target": 4}, "target is 4, but the map has 3 classes after merging"),
        ({"merge": [1, 2, 3, 4], "threshold": 0.5}, "threshold needs two classes"),
        ({"fill_holes": "1 ha"}, "fill_holes is '1 ha'"),
    ],
)
def test_settings_that_do_not_fit_the_map_are_refused_up_front(settings, message):
    with pytest.raises(InputError, match=message):
        check_clean_up(PostprocessParams(**settings), 4, Grid(FLAT))
