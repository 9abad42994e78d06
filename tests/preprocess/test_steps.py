"""What every step promises, then each step against an independent formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydantic import TypeAdapter, ValidationError
from scipy import ndimage
from skimage import color, exposure

from fuzzyseg.errors import InputError
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io.readers.arrays import ArrayMosaic
from fuzzyseg.mosaic import Block
from fuzzyseg.params.features import FeatureParams
from fuzzyseg.preprocess.recipe import FeatureStep, fit_steps, margin
from fuzzyseg.preprocess.sample import Place, Sample
from fuzzyseg.preprocess.step import apply_steps

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SETTINGS = [
    {"bias_field": True},
    {"median": 3},
    {"gaussian": 0.8},
    {"bilateral": 1},
    {"clahe": 3, "clahe_cells": 4},
    {"grey": 1, "lab": 2},
    {"decibels": 1, "mean": 1, "window": 3},
    {"differences": [[3, 1]], "coordinates": 0.3},
    {"deviation": 1, "gradient": 1, "orientation": 1, "window": 3},
    {"spots": 1, "spot_size": 4, "spot_shade": "both"},
]
GRIDS = [Grid((1, 31, 37)), Grid((11, 13, 17), spacing=(1.5, 1.0, 1.0))]


def prepare(values, grid=None, band_names=(), **settings):
    """The fitted steps and what they make of (band, z, y, x) values."""
    mosaic = ArrayMosaic(values, grid=grid, band_names=band_names)
    block = mosaic.read(mosaic.grid.box)
    sample = Sample(block, Place.of(mosaic.grid, mosaic.grid.box), np.ones_like(block.valid))
    steps, after = fit_steps(FeatureParams(**settings), sample, mosaic)
    return steps, after.block.values


def derived(values, **settings):
    """One feature in its own units, with the centring and the gain undone."""
    (step,), planes = prepare(values, **settings)
    (feature,) = step.features
    return planes / feature.gain + np.reshape(feature.centre, (-1, 1, 1, 1))


def noisy(shape=(1, 31, 37)):
    return np.random.default_rng(0).normal(100, 10, (3, *shape)).astype(np.float32)


def holed(grid):
    values = noisy(grid.shape)
    values[..., 20:24, 3:7] = values[..., 2:5, 12:15] = 5
    values[:, :, 5:9, 6:10] = np.nan
    return values, np.isfinite(values[0])


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_saved_steps_give_the_same_bits_on_tiles_whatever_nodata_holds(settings, grid):
    values, valid = holed(grid)
    steps, whole = prepare(values, grid, **settings)
    saved = TypeAdapter(list[FeatureStep])
    steps = saved.validate_json(saved.dump_json(steps))
    marked = np.where(valid, values.astype(float), -1e308)
    tiled = np.zeros_like(whole)
    for box in Tiles.cubes(grid.shape, 7):
        outer = box.padded(margin(FeatureParams(**settings), grid), grid.shape)
        block = apply_steps(steps, Block(marked[:, *outer], valid[outer]), Place.of(grid, outer))
        tiled[:, *box] = block.values[:, *box.within(outer)]
    assert whole.dtype == np.float32
    assert np.ptp(whole[:, valid]) > 0
    assert_array_equal(tiled[:, valid], whole[:, valid])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_units_do_not_matter(settings, unit):
    values, valid = holed(GRIDS[0])
    plain, scaled = (prepare(values * k, **settings)[1][:, valid] for k in (1, unit))
    assert_allclose(scaled / scaled.std(), plain / plain.std(), atol=2e-3)


@pytest.mark.parametrize("shape", [(1, 9, 9), (1, 1, 1), (1, 1, 30), (3, 2, 2)])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_tiny_constant_images_stay_finite(settings, shape):
    assert np.isfinite(prepare(np.full((3, *shape), 7, np.uint8), **settings)[1]).all()


def test_defaults_add_no_step():
    assert prepare(noisy())[0] == []


def test_a_weight_is_a_share_of_the_spread():
    _, planes = prepare(noisy(), bands=2, coordinates=0.5)
    variances = planes.var(axis=(1, 2, 3))
    assert_allclose([variances[:3].sum(), variances[3:].sum()], [4, 0.25], rtol=1e-4)


def test_lab_matches_scikit_image():
    photo = np.random.default_rng(0).integers(0, 256, (3, 1, 60, 60), np.uint8)
    assert_allclose(derived(photo, lab=1), color.rgb2lab(photo, channel_axis=0), atol=0.02)


def test_grey_takes_the_named_bands():
    blue, green, red = values = noisy()
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    assert_allclose(derived(values, grey=1, rgb=(3, 2, 1))[0], luma, rtol=1e-5)


@pytest.mark.parametrize(
    ("names", "pair"),
    [(("green", "red", "nir"), ["NIR", "2"]), (("B03", "B04", "B08"), ["b8", "B4"])],
)
def test_differences_find_bands_by_name(names, pair):
    _, red, nir = values = noisy()
    ndvi = derived(values, band_names=names, bands=0, differences=[pair])
    assert_allclose(ndvi[0], (nir - red) / (nir + red), atol=1e-6)


def test_decibels_survive_zeros_and_are_not_taken_twice():
    power = np.random.default_rng(0).gamma(4, 0.01, (1, 1, 40, 40))
    logarithmic = 10 * np.log10(power)
    assert_allclose(derived(logarithmic, decibels=1), logarithmic, atol=1e-4)
    power[..., :5] = 0
    found = derived(power, decibels=1)
    assert found.min() >= logarithmic.min()
    assert np.mean(abs(found - logarithmic)[..., 5:] < 1e-4) > 0.99


def test_deviation_keeps_a_faint_texture_on_a_large_offset():
    values = noisy()[:1] + 1e6
    expected = ndimage.generic_filter(values[0, 0].astype(float), np.std, 5)
    found = derived(values, bands=0, deviation=1, window=5)[0, 0]
    assert_allclose(found[2:-2, 2:-2], expected[2:-2, 2:-2], rtol=1e-4)


def test_gradient_of_a_ramp_respects_spacing():
    z, y, x = np.mgrid[:9, :9, :9]
    ramp = (4.0 * z + 3 * y + 6 * x)[None]
    grid = Grid((9, 9, 9), spacing=(2.0, 1.0, 1.0))
    assert_allclose(derived(ramp, grid=grid, bands=0, gradient=1), 7, rtol=1e-6)


def test_bilateral_matches_its_formula():
    values = noisy()[:1]
    values[..., 18:] += 200
    (step,), smooth = prepare(values, bilateral=1)
    assert step.contrast == pytest.approx(20, rel=0.1)
    nearness = np.exp(-0.5 * (np.mgrid[-2:3, -2:3] ** 2).sum(axis=0)).ravel()

    def mean(window):
        likeness = np.exp(-0.5 * ((window - window[12]) / step.contrast) ** 2)
        return np.average(window, weights=nearness * likeness)

    expected = ndimage.generic_filter(values[0, 0], mean, 5)
    assert_allclose(smooth[0, 0, 2:-2, 2:-2], expected[2:-2, 2:-2], atol=0.5)


def test_clahe_agrees_with_scikit_image():
    rng = np.random.default_rng(0)
    image = rng.normal(0, 0.03, (128, 128)) + np.linspace(0.2, 0.8, 128)
    ours = prepare(image[None, None], clahe=4, clahe_cells=4)[1].ravel()
    theirs = exposure.equalize_adapthist(image, 32, clip_limit=4 / 64, nbins=64).ravel()
    assert np.corrcoef(ours, theirs)[0, 1] > 0.97 > np.corrcoef(image.ravel(), theirs)[0, 1]


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (noisy(), {"differences": [["nir", 1]]}, "band 'nir'.*from 1 to 3"),
        (noisy(), {"differences": [[0, 1]]}, "band 0"),
        (noisy()[:2], {"lab": 1}, "features.rgb"),
        (noisy() - 100, {"bias_field": True}, "positive intensities"),
    ],
)
def test_impossible_requests_are_explained(values, settings, message):
    with pytest.raises(InputError, match=message):
        prepare(values, **settings)


@pytest.mark.parametrize("settings", [{"bands": 0}, {"median": 4}, {"lab": -1}])
def test_bad_parameters_are_refused(settings):
    with pytest.raises(ValidationError):
        FeatureParams(**settings)
