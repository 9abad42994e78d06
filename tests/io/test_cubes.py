"""Cubes as odc-stac and stackstac load them."""

from collections import Counter

import dask.array
import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.io import as_mosaic
from fuzzyseg.params.input import InputParams

NAMES = ("blue", "red", "nir")
DAYS = ["2021-12-01", "2022-01-10", "2022-02-04", "2022-02-24", "2022-03-06"]
SHAPE = 300, 280


@pytest.fixture(scope="module")
def ground():
    """(date, band, y, x) reflectance of water beside forest, and (date, y, x) clouds."""
    rng = np.random.default_rng(0)
    spectra = np.array([[0.03, 0.02, 0.01], [0.02, 0.03, 0.35]])
    image = spectra[(np.indices(SHAPE)[1] // 50) % 2].transpose(2, 0, 1)
    clouds = np.kron(rng.random((len(DAYS), 15, 14)) < 0.3, np.ones((20, 20), bool))
    clouds[3] = True
    return np.round(image + rng.uniform(0, 0.01, (len(DAYS), *image.shape)), 4), clouds


def odc_cube(ground, offsets=(0, 0, 1000, 1000, 1000), names=NAMES):
    reflectance, clouds = ground
    stored = np.where(clouds[:, None], 0.6, reflectance) * 1e4 + np.reshape(offsets, (-1, 1, 1, 1))
    layers = dict(zip(names, np.rint(stored).astype("uint16").swapaxes(0, 1), strict=True))
    layers |= {"aot": layers[names[0]] // 9, "scl": np.where(clouds, 9, 4).astype("uint8")}
    cube = xarray.Dataset(
        {name: (("time", "y", "x"), values, {"nodata": 0}) for name, values in layers.items()},
        {"y": 9e6 - 10 * np.arange(SHAPE[0]), "x": 5e5 + 10 * np.arange(SHAPE[1])},
    )
    cube = cube.assign_coords(time=np.array(DAYS, "datetime64[ns]")).rio.write_crs(32721)
    return cube.assign_coords(spatial_ref=cube.spatial_ref.copy(data=32721))


def clear_median(ground):
    reflectance, clouds = ground
    hidden = np.broadcast_to(clouds[:, None], reflectance.shape)
    return np.ma.median(np.ma.masked_array(reflectance, hidden), axis=0).filled(np.nan)


@pytest.mark.parametrize(
    "offsets", [(0, 0, 1000, 1000, 1000), (0,) * 5, (1000,) * 5, (0, 1000, 1000, 1000, 0)]
)
def test_a_sentinel_2_cube_is_the_median_of_its_clear_reflectance(ground, pixels, offsets):
    mosaic = as_mosaic(odc_cube(ground, offsets).chunk(time=1, y=128, x=150))
    assert mosaic.band_names == NAMES and mosaic.quantity == "reflectance"
    assert_allclose(pixels(mosaic), clear_median(ground), atol=1e-6)
    assert_array_equal(mosaic.read(mosaic.grid.box).clear_dates[0], (~ground[1]).sum(axis=0))


@pytest.mark.parametrize("form", ["in memory", "to_array", "own names", "rescaled", "baselines"])
def test_every_layout_of_a_cube_gives_the_same_image(ground, pixels, form):
    cube = odc_cube(ground, names=("B02", "B04", "B08") if form == "own names" else NAMES)
    if form == "to_array":
        cube = cube.chunk(time=2).to_dataarray()
    elif form in ("rescaled", "baselines"):
        if form == "rescaled":
            cube = odc_cube(ground, (0,) * 5)
            cube = cube.assign({name: cube[name] / 1e4 for name in NAMES})
        cube = cube.to_dataarray("band").astype(float).transpose("time", ...).chunk(time=1, band=1)
        baselines = "time", ["03.01", "03.01", "04.00", "04.00", "04.00"]
        cube = cube.assign_coords({"epsg": 32721, "s2:processing_baseline": baselines})
    mosaic = as_mosaic(cube)
    assert mosaic.band_names == NAMES
    assert_allclose(pixels(mosaic), clear_median(ground), atol=1e-6)


def test_bands_dates_and_other_composites_of_a_cube_can_be_chosen(ground, pixels):
    cube = odc_cube(ground, names=("B02", "B04", "B08")).chunk(time=1)
    one = as_mosaic(cube, InputParams(bands="B08,red", dates="2022-03", clouds="keep"))
    expected = np.where(ground[1][4], 0.6, ground[0][4, [2, 1]])
    assert_allclose(pixels(one), expected, atol=1e-6)
    monthly = as_mosaic(cube, InputParams(bands="nir", composite="monthly"))
    assert monthly.band_names == ("Dec nir", "Jan nir", "Feb nir", "Mar nir")
    expected = np.where(ground[1], np.nan, ground[0][:, 2])[[0, 1, 2, 4]]
    block = monthly.read(monthly.grid.box)
    assert_allclose(np.where(block.present, block.values, np.nan)[:, 0], expected, atol=1e-6)


def test_a_cube_keeps_the_users_index_and_says_what_it_leaves_out(ground):
    cube = odc_cube(ground)
    mosaic = as_mosaic(cube.assign(ndvi=cube.nir / cube.red, qa_radsat=cube.scl))
    assert mosaic.band_names == (*NAMES, "ndvi")
    assert any(note.endswith("aot, qa_radsat.") for note in mosaic.notes)


def test_a_landsat_cube_is_scaled_and_masked(ground, pixels):
    cube = odc_cube(ground, (0,) * 5, ("blue", "red", "nir08")).drop_vars("aot")
    cube = cube.assign({n: (cube[n] / 1e4 + 0.2) / 2.75e-5 for n in ("blue", "red", "nir08")})
    cube = cube.assign(qa_pixel=xarray.where(cube.scl == 9, 22280, 21824)).drop_vars("scl")
    assert_allclose(
        pixels(as_mosaic(cube.round().astype("uint16"))), clear_median(ground), atol=2e-5
    )


@pytest.mark.parametrize("is_recognised", [True, False])
def test_lazy_labels_compute_each_chunk_once_and_equal_the_eager_ones(ground, is_recognised):
    cube, computed = odc_cube(ground).drop_vars("aot"), Counter()
    options = {"tile": 128}
    if not is_recognised:
        cube, options = cube.rename(blue="a", red="b"), options | {"composite": "median"}

    def counted(name):
        def count(block, block_id=None):
            computed[name, block_id] += 1
            return block

        lazy = dask.array.from_array(cube[name].data, (1, 256, 256))
        return cube[name].copy(data=lazy.map_blocks(count, meta=lazy._meta, name=f"count-{name}"))

    eager = fuzzyseg.segment(cube, 2, **options)
    # A scheduler may run tasks elsewhere, so they cannot use the chunks that the sample leaves.
    with dask.config.set(scheduler=dask.get):
        lazy = fuzzyseg.segment(cube.assign({name: counted(name) for name in cube}), 2, **options)
    assert lazy.model == eager.model
    computed.clear()
    assert_array_equal(lazy.labels.compute(scheduler="sync"), eager.labels)
    assert len(computed) == 4 * len(DAYS) * 4 and set(computed.values()) == {1}


def test_a_model_labels_a_cube_of_other_dates_and_offsets(ground):
    fitted = fuzzyseg.segment(odc_cube(ground, (1000,) * 5), 2)
    other = odc_cube(ground, (0,) * 5).isel(time=[0, 1]).chunk(time=1)
    labels = fitted.model.predict(other, match="never").labels.to_numpy()
    assert_array_equal(labels > 0, ~ground[1][:2].all(axis=0))
    assert_array_equal(labels[labels > 0], fitted.labels.to_numpy()[labels > 0])
