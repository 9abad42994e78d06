"""Accuracy on real scenes. The limits leave room for rounding to tip a fit, and little more."""

import numpy as np
import pytest
from scipy import ndimage

import fuzzyseg
from benchmarks import examples
from benchmarks.accuracy import kmeans
from benchmarks.scenes import error, merged_error
from tests.real.scenes import as_sentinel2, indian_pines, photograph, rocky_mountains
from tests.segmentation.covers import labels_in, write

HYPERSPECTRAL, COVERS = indian_pines()
MULTISPECTRAL = as_sentinel2(HYPERSPECTRAL)
either_sensor = pytest.mark.parametrize(
    "image", [HYPERSPECTRAL, MULTISPECTRAL], ids=["200 bands", "10 bands"]
)


def noisy(picture, kind):
    rng = np.random.default_rng(0)
    draws = rng.random(picture.shape[1:])
    kinds = {
        "gaussian": picture + rng.normal(0, 30, picture.shape),
        "impulse": np.where(draws < 0.05, 0, np.where(draws < 0.1, 255, picture)),
        "speckle": picture * rng.gamma(16, 1 / 16, picture.shape),
    }
    return kinds[kind].clip(0, 255).astype(np.uint8)


def best_dice(labels, region):
    """Of the class that is most like a region."""
    classes = (labels == each for each in np.unique(labels))
    return max(2 * np.sum(own & region) / (own.sum() + region.sum()) for own in classes)


def hazy(image, noise=0.03):
    """Less contrast over a brighter floor, most of all in the first bands, and new noise."""
    gains, floors = (np.linspace(*ends, len(image)) for ends in ((0.75, 0.9), (0.45, 0.2)))
    offsets, deviations = floors * image.mean(axis=(1, 2)), noise * image.std(axis=(1, 2))
    values = np.random.default_rng(0).normal(image.T * gains + offsets, deviations).T
    return values.astype(np.float32)


@either_sensor
def test_the_default_beats_kmeans_with_a_majority_filter(image):
    ours, theirs = (
        np.mean([error(labels_of(count), COVERS) for count in (8, 12, 16)])
        for labels_of in (lambda n: fuzzyseg.segment(image, n).labels, lambda n: kmeans(image, n))
    )
    assert ours < 0.9 * theirs  # Measured: 0.82 and 0.84.


def test_spare_classes_are_purer_than_those_of_kmeans():
    ours, theirs = fuzzyseg.segment(HYPERSPECTRAL, 32).labels, kmeans(HYPERSPECTRAL, 32)
    assert merged_error(ours, COVERS) < 0.78 * merged_error(theirs, COVERS)  # Measured: 0.67.


def test_lakes_of_one_per_cent_are_not_lost_among_the_forest():
    scene = rocky_mountains()
    lakes = ndimage.binary_opening((scene.sum(axis=0) < 110) & (scene[2] >= scene[1]), iterations=2)

    # Measured: 0.58, as deep shadows share the class. Ward's start alone gives 0.05.
    assert best_dice(fuzzyseg.segment(scene, 4).labels, lakes) > 0.4


def test_a_flower_is_not_cut_along_its_shading():
    picture = photograph("flower")
    flower = ndimage.binary_fill_holes(picture[0] > picture[1].astype(int) + 10)

    assert best_dice(fuzzyseg.segment(picture, 3).labels, flower) > 0.97  # Measured: 0.99.


@either_sensor
def test_ten_examples_a_class_make_a_third_of_a_forests_errors(image):
    ours = theirs = 0
    for seed in range(3):
        given = examples.of_each_class(COVERS, seed)
        ours += examples.error(fuzzyseg.segment(image, examples=given).labels, COVERS, given)
        theirs += examples.error(examples.forest(image, given), COVERS, given)
    assert ours < 0.35 * theirs  # Measured: 0.28 and 0.32.


@pytest.mark.parametrize(
    ("name", "kind", "limit"),
    [
        ("camera", "gaussian", 3),
        ("camera", "speckle", 3),
        ("camera", "impulse", 1),
        ("flower", "impulse", 1),
    ],
)
def test_noise_moves_few_pixels_of_a_photograph(name, kind, limit):
    clean = photograph(name)
    labels, reference = (fuzzyseg.segment(each, 3).labels for each in (noisy(clean, kind), clean))
    assert error(labels, reference) < limit


@pytest.mark.parametrize("method", ["flicm", "enfcm"])
def test_neighbours_halve_what_noise_costs_fcm(method):
    clean = photograph("coffee")
    ours, plain = (
        error(*(fuzzyseg.segment(x, 3, method=m).labels for x in (noisy(clean, "gaussian"), clean)))
        for m in (method, "fcm")
    )
    assert ours < plain / 2


@pytest.mark.parametrize(
    ("fitted", "labelled", "least"),
    [(np.s_[:], np.s_[:], 0.96), (np.s_[:, :150], np.s_[:, 151:], 0.9)],
    ids=["the same ground", "other ground"],
)
def test_classes_hold_under_haze(fitted, labelled, least):
    scene = rocky_mountains()
    model = fuzzyseg.fit(scene[fitted], 4)
    clear = model.predict(scene[labelled], match="never").labels
    matched, unmatched = (
        np.mean(model.predict(hazy(scene[labelled]), match=match).labels == clear)
        for match in ("auto", "never")
    )
    assert matched > least
    assert unmatched < least - 0.1


def change_map(folder, after):
    before = write(folder / "before.tif", MULTISPECTRAL)
    fuzzyseg.change(before, write(folder / "after.tif", hazy(after, 0.15)), folder / "out")
    return labels_in(folder / "out") == 2


def test_fields_with_another_cover_are_found_under_haze(tmp_path):
    after = MULTISPECTRAL.copy()
    for covers in ((12, 14), (6, 11)):  # Soybeans become woods, and grass soybeans.
        field, source = (np.equal(COVERS, cover) for cover in covers)
        after[:, field] = after[:, source][:, : field.sum()]
    found, changed = change_map(tmp_path, after), np.isin(COVERS, (12, 6))
    dice = 2 * np.sum(found & changed) / (found.sum() + changed.sum())
    assert dice > 0.9  # Measured: 0.93.


def test_haze_and_noise_alone_are_no_change(tmp_path):
    assert change_map(tmp_path, MULTISPECTRAL).mean() < 0.001
