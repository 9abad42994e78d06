"""What the default keeps: small classes, narrow regions, faint bands, and its labels under haze."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from scipy.cluster.hierarchy import fcluster, ward
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import fuzzyseg
from benchmarks.scenes import error, regions, spectral_scene
from fuzzyseg.fitting.hierarchy import Hierarchy
from fuzzyseg.synthetic import SPECTRA

COVERS = np.array(list(SPECTRA.values()), float)


def hills(rng, width, shape=(192, 192)):
    field = ndimage.gaussian_filter(rng.normal(size=shape), width)
    return field / field.std()


def with_spots(count):
    """Class 1, and one disc of 0.8% for each further class."""
    y, x = np.ogrid[:192, :192]
    return 1 + sum(k * (np.hypot(y - 45 * k, x - 30 - 35 * k) < 10) for k in range(1, count + 1))


@pytest.mark.parametrize("seed", range(3))
def test_small_covers_outlast_the_shading_of_a_large_one(seed):
    rng, truth = np.random.default_rng(seed), with_spots(3)
    image = rng.normal(COVERS[[0, 1, 0, 3, 4]].T[:, truth], 50) * (1 + 0.12 * hills(rng, 8))

    assert error(fuzzyseg.segment(image, 4).labels, truth) < 0.2


def test_a_small_bright_class_outlasts_a_gradient_in_one_band():
    truth = with_spots(1)
    image = np.random.default_rng(0).normal(np.where(truth == 1, np.arange(192), 400), 10)

    assert error(fuzzyseg.segment(image, 2).labels, truth) < 0.1


def test_a_faint_target_is_found_in_noise():
    truth = with_spots(1)

    assert (
        error(fuzzyseg.segment(np.random.default_rng(0).normal(2.5 * truth), 2).labels, truth) < 0.1
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("looks", "preset"), [(4, None), (1, "sar")])
def test_classes_that_speckle_makes_overlap_are_not_merged(looks, preset, seed):
    rng = np.random.default_rng(seed)
    truth = regions((192, 192), 4, rng, width=24)
    power = 10 ** (0.4 * truth) * rng.gamma(looks, 1 / looks, truth.shape)

    assert error(fuzzyseg.segment(power, 4, preset=preset).labels, truth) < 4


def test_speckled_classes_of_unlike_size_are_found_from_their_logarithms():
    rng = np.random.default_rng(11)
    truth = regions((192, 192), 5, rng, width=24, favour=np.linspace(0, 1 / 3, 5))
    power = 10 ** (0.3 * truth) * rng.gamma(4, 1 / 4, truth.shape)

    assert error(fuzzyseg.segment(power, 5).labels, truth) < 4


def test_the_start_is_wards_clustering_refined_by_kmeans():
    rng = np.random.default_rng(0)
    points = rng.normal(rng.normal(0, 3, (5, 3)).repeat(200, axis=0))
    theirs = fcluster(ward(points), 5, "maxclust")
    centres = np.array([points[theirs == k].mean(axis=0) for k in range(1, 6)])
    theirs = KMeans(5, init=centres, n_init=1).fit_predict(points)

    ours = Hierarchy.of(points.T, 5).by_variance(range(5, 6))[5]
    assert adjusted_rand_score(ours, theirs) > 0.97


def test_the_seed_changes_nothing_when_the_image_is_its_own_sample():
    rng = np.random.default_rng(0)
    image = np.array(
        [hills(rng, 3, (128, 128)) for _ in range(3)]
    )  # No cut is better than another.

    assert_array_equal(*(fuzzyseg.segment(image, 6, seed=seed).labels for seed in (0, 1)))


@pytest.mark.parametrize(("side", "sigma", "beta"), [(1, 0.2, 0), (2, 0.25, 0.5), (16, 0.5, 1)])
def test_smoothing_follows_the_width_of_the_regions(side, sigma, beta):
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(1, 4, (128 // side,) * 2), np.ones((side, side), int))
    result = fuzzyseg.segment(rng.normal(truth, sigma), 3)

    assert result.model.settings.beta == pytest.approx(beta, abs=0.15)
    assert error(result.labels, truth) < 2.5


def test_a_given_beta_is_kept():
    assert fuzzyseg.fit(np.random.default_rng(0).random((40, 40)), 2, beta=1.5).settings.beta == 1.5


@pytest.mark.parametrize("flaw", [None, "copied", "constant"])
def test_clean_bands_outweigh_loud_ones(flaw):
    rng = np.random.default_rng(0)
    truth = regions((64, 64), 3, rng, width=8)
    deviations = np.where(np.arange(40) % 3, 1.0, 60.0)[:, None, None]
    image = rng.normal(rng.normal(0, 1, (40, 4))[:, truth], deviations)
    if flaw:
        image[1:12:3] = image[0] if flaw == "copied" else 7

    assert error(fuzzyseg.segment(image, 3, per_band=False).labels, truth) < 1


def test_haze_does_not_empty_a_class_that_is_narrow_in_smooth_bands():
    rng = np.random.default_rng(0)
    truth = regions((128, 128), 3, rng)
    image = rng.normal(COVERS[[0, 1, 2, 4]].T[:, truth], 150)
    smooth = rng.normal(
        np.array([0, 300, 340, 380])[truth], np.array([0, 3, 3, 20])[truth], (3, 128, 128)
    )
    image = np.concatenate([image, smooth])
    model = fuzzyseg.fit(image, 3, per_band=False)

    assert np.mean(model.predict(image + 30).labels == model.predict(image).labels) > 0.97


@pytest.mark.parametrize("seed", range(2))
def test_auto_makes_no_class_of_jpegs_artefacts(seed):
    rng = np.random.default_rng(seed)
    truth = np.kron(rng.permutation(64).reshape(8, 8) % 4, np.ones((16, 16), int))
    colours = np.array([[25, 55, 90], [45, 115, 40], [150, 165, 70], [195, 160, 145]])
    saved = io.BytesIO()
    Image.fromarray(rng.normal(colours[truth], 5).astype(np.uint8)).save(saved, "JPEG", quality=75)

    assert fuzzyseg.fit(np.asarray(Image.open(saved)), band_axis=-1).classes == 4


def test_auto_counts_classes_that_overlap():
    image, _ = spectral_scene((128, 128), 1, 4, apart=1.3)

    assert fuzzyseg.fit(image).classes == 4
