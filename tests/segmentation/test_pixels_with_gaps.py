"""A pixel is classified from the bands that it has."""

import json
import re
from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.fitting.training import Training
from fuzzyseg.io import as_mosaic
from fuzzyseg.mosaic import Block
from fuzzyseg.params import Params
from fuzzyseg.params.clustering import MethodName
from fuzzyseg.preprocess.gaps import GapFiller
from tests.segmentation.covers import (
    NAMES,
    SPECTRA,
    TRUTH,
    accuracy,
    command,
    covers,
    labels_in,
    write,
)

SEASONS = 0.5 + 0.3 * np.sin(np.arange(12) / 2 + np.arange(4)[:, None] * 1.5)


def cloudy(share=0.3, seed=0):
    """Twelve dates, of which hardly a pixel has all."""
    clouds = np.random.default_rng(seed).random((12, 16, 16)) < share
    clouds[np.arange(16) % 12, :, np.arange(16)] = True
    clouds[:5, clouds.sum(axis=0) > 7] = False
    return np.where(clouds.repeat(4, 1).repeat(4, 2), np.nan, covers(SEASONS, 0.03, seed=seed))


def test_a_gap_gets_its_expected_value_under_the_mixture():
    rng = np.random.default_rng(0)
    loadings, centres = rng.normal(size=(6, 3)), rng.normal(size=(4, 3))
    means, scales, noise = rng.uniform(0.2, 2, (3, 6))
    shares = rng.dirichlet(np.ones(4))
    parts = {"loadings": loadings, "centres": centres, "shares": shares}
    parts |= {"means": means, "scales": scales, "noise": noise}
    filler = GapFiller(min_bands=2, **{name: part.tolist() for name, part in parts.items()})
    values, present = rng.normal(size=(6, 1, 1, 150)), rng.random((6, 1, 1, 150)) < 0.6

    filled = filler.fill(Block.of_bands(np.where(present, values, np.nan), present))

    assert_array_equal(filled.valid, present.sum(axis=0) >= 2)
    covariance, middles = loadings @ loadings.T + np.diag(noise), centres @ loadings.T
    for at in np.flatnonzero(filled.valid):
        has, pixel = present[:, 0, 0, at], (values[:, 0, 0, at] - means) / scales
        known, offsets = covariance[np.ix_(has, has)], (pixel - middles)[:, has]
        odds = shares * multivariate_normal(cov=known).pdf(offsets)
        expected = odds @ (middles + offsets @ np.linalg.solve(known, covariance[has])) / odds.sum()
        assert_allclose(filled.values[:, 0, 0, at], expected * scales + means, atol=1e-3)


@pytest.mark.parametrize("method", get_args(MethodName))
def test_every_method_maps_a_cloudy_series_as_well_as_a_clear_one(method):
    clear = accuracy(fuzzyseg.segment(covers(SEASONS, 0.03), 4, method=method).labels)
    labels = fuzzyseg.segment(cloudy(), 4, method=method).labels
    assert labels.all() and accuracy(labels) > clear - 0.01


@pytest.mark.parametrize(
    "options", [{}, {"exact": True}, {"features": {"gaussian": 0.5, "differences": [[1, 5]]}}]
)
def test_tiles_do_not_change_the_memberships(options):
    whole, tiled = (fuzzyseg.segment(cloudy(), 4, tile=tile, **options) for tile in (64, 23))
    assert_array_equal(tiled.memberships, whole.memberships)
    assert accuracy(whole.labels) > 0.98


def test_clouds_do_not_become_classes():
    assert fuzzyseg.fit(cloudy()).classes == 4


def test_a_volume_and_a_sampled_mosaic_are_mapped_whole():
    volume = np.stack([cloudy(seed=seed) for seed in range(3)], axis=1)
    assert accuracy(fuzzyseg.segment(volume, 4).labels, np.stack([TRUTH] * 3)) > 0.99
    large = np.tile(cloudy()[::2], (9, 9))
    labels = fuzzyseg.segment(large, 4).labels
    assert_array_equal(labels > 0, np.isfinite(large).sum(axis=0) >= 2)
    assert accuracy(labels, np.tile(TRUTH, (9, 9))) > 0.95


def test_a_model_fitted_without_gaps_maps_a_scene_with_them(tmp_path):
    fuzzyseg.fit(covers(SEASONS, 0.03), 4).save(tmp_path / "model.json")
    assert accuracy(fuzzyseg.Model.load(tmp_path / "model.json").predict(cloudy()).labels) > 0.99


def test_a_class_that_always_lacks_a_band_is_found():
    image = covers().clip(1).astype(np.uint16)
    image[2, TRUTH == 0] = 0
    assert accuracy(fuzzyseg.segment(image, 4, nodata=0).labels) > 0.99


def test_min_bands_says_how_many_are_too_few():
    image = covers()
    image[0, :8], image[:3, 8:16] = np.nan, np.nan
    for fewest, rows in (("auto", range(8, 16)), (1, ()), ("all", range(16))):
        labels = fuzzyseg.segment(image, 4, min_bands=fewest).labels
        assert np.flatnonzero(~labels.all(axis=1)).tolist() == list(rows)
    with pytest.raises(InputError, match="No pixel has all of the 12 bands"):
        fuzzyseg.segment(cloudy(), 4, min_bands="all")


def test_empty_bands_are_dropped_and_a_saved_model_ignores_them():
    image = np.insert(covers(), 1, np.nan, axis=0)
    centres = np.insert(SPECTRA, 1, 0, axis=1)
    result = fuzzyseg.segment(image, centres=centres)
    assert result.model.band_names == ("band 1", "band 3", "band 4", "band 5")
    assert accuracy(result.labels) > 0.99
    image[1] = np.random.default_rng(0).normal(0, 1e4, TRUTH.shape)
    assert_array_equal(result.model.predict(image).labels, result.labels)


def test_a_refit_keeps_its_class_numbers_when_other_bands_are_empty():
    first, second = cloudy(), cloudy(seed=1)
    first[3], second[8] = np.nan, np.nan
    earlier, mosaic = fuzzyseg.segment(first, 4), as_mosaic(second)
    model = Training.start([mosaic], Params(), Executor()).fit(previous=earlier.model)
    assert_array_equal(fuzzyseg.Model(**dict(model)).predict(second).labels, earlier.labels)


def test_features_count_the_empty_bands_too():
    features = {"bands": 0, "differences": [[5, 4]]}
    with_empty = fuzzyseg.segment(np.insert(covers(), 1, np.nan, axis=0), 3, features=features)
    without = fuzzyseg.segment(covers(), 3, features=features | {"differences": [[4, 3]]})
    assert_array_equal(with_empty.labels, without.labels)


def test_a_run_says_what_it_left_out_and_measures_only_real_values(tmp_path, capsys):
    image = covers()
    image[:, :4], image[1:, 4:6], image[3, 20:36], image[0, TRUTH == 2] = (np.nan,) * 4
    image[0, 4:6] = 500
    out = tmp_path / "map"
    scene = write(tmp_path / "in.tif", image, NAMES)
    command("run", str(scene), "--classes=4", "--tile=32", f"--out={out}")

    metrics, labels = json.loads((out / "metrics.json").read_text()), labels_in(out)
    reasons = {"no_data": 4 / 64, "too_few_bands": 2 / 64, "unassigned": 0}
    assert metrics["unmapped"].pop("causes_of_no_data") == {"nodata or fill": 4 / 64}
    assert metrics["unmapped"] == {"pixels": 6 * 64, "share": 6 / 64, "reasons": reasons}
    assert metrics["mapped_with_gaps"]["pixels"] == np.isnan(image[:, 6:]).any(axis=0).sum()
    for said in (capsys.readouterr().out, (out / "report.html").read_text()):
        assert "Not mapped: 9.4%" in said and "3.1% has too few bands" in said
    for entry in metrics["classes"]:
        own = np.ma.masked_invalid(image[:, labels == entry["class"]].astype(float))
        for key, figures in (("mean", own.mean(axis=1)), ("spread", own.std(axis=1))):
            assert_allclose(np.array(entry[key], float), figures.filled(np.nan), rtol=1e-5)


def test_settings_are_compared_on_a_series_without_a_whole_pixel(tmp_path, capsys):
    truth = write(tmp_path / "truth.tif", TRUTH[None].astype(np.uint8) + 1)
    scene = write(tmp_path / "in.tif", cloudy())
    command("compare", str(scene), f"--truth={truth}", f"--out={tmp_path / 'out'}")
    assert re.search(r"\nfcm +0\.00%", capsys.readouterr().out)


def test_change_is_found_across_gaps_empty_bands_and_hot_pixels(tmp_path):
    changed = np.zeros(TRUTH.shape, bool)
    changed[16:48, 16:32] = True
    before, after = covers(), covers(truth=np.where(changed, (TRUTH + 2) % 4, TRUTH), seed=1)
    before[0], after[1, 24:40], after[:, 60:], after[:, 2:4, 50:52] = np.nan, np.nan, np.nan, 1e8
    first = write(tmp_path / "a.tif", before, NAMES)
    second = write(tmp_path / "b.tif", after[::-1], [name.upper() for name in NAMES[::-1]])
    fuzzyseg.change(first, second, tmp_path / "map", report=False)
    labels = labels_in(tmp_path / "map")
    assert not labels[60:].any() and np.mean(labels[:60] == 1 + changed[:60]) > 0.97
