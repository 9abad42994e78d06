"""Files as each release wrote them, which every later one must read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import fuzzyseg
from fuzzyseg.params.loading import load_params, read_yaml

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/scene.tif"))
MODELS = [path for release in RELEASES for path in sorted(release.glob("*.model.json"))]

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def labels_in(path):
    with rasterio.open(path) as file:
        return file.read(1)


def assert_holds(read, stored):
    """A later release may add keys, but not lose or change any."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(read[key], value)
    elif isinstance(stored, list):
        for pair in zip(read, stored, strict=True):
            assert_holds(*pair)
    else:
        assert read == stored


def test_there_are_files_to_read():
    assert RELEASES and MODELS


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_model_opens_whole_and_gives_its_labels(path):
    model = fuzzyseg.Model.load(path)
    assert_holds(json.loads(model.to_json()), json.loads(path.read_text()))

    stored = labels_in(path.with_name(path.name.replace("model.json", "labels.tif")))
    assert set(np.unique(stored)) >= {1, 2, 3}
    assert_array_equal(model.predict(path.with_name("scene.tif")).labels, stored)


@each_release
def test_parameters_open_whole(release):
    path = release / "params.yaml"
    assert_holds(load_params(path).model_dump(mode="json"), read_yaml(path))


@each_release
def test_a_store_opens_with_its_labels_and_place(release):
    store = xarray.open_zarr(release / "result.zarr")
    with rasterio.open(release / "labels.tif") as file:
        assert_array_equal(store.labels, file.read(1))
        assert rasterio.CRS.from_wkt(store.spatial_ref.crs_wkt) == file.crs
        assert_allclose((store.x[0], store.y[0]), file.xy(0, 0))
    assert store.labels.class_names == ["a", "b", "c"]
    assert_allclose(store.confidence, store.memberships.max("class"), atol=1e-6)


@each_release
def test_a_result_is_known_as_ours_and_made_again(release, tmp_path):
    out = shutil.copytree(release, tmp_path / "out")
    given = {"params": release / "params.yaml", "model": release / "model.json"}
    fuzzyseg.run(release / "scene.tif", out, **given)

    stored, made = (xarray.open_zarr(folder / "result.zarr") for folder in (release, out))
    assert_array_equal(made.labels, stored.labels)
    assert_allclose(made.memberships, stored.memberships, atol=1.5 / 255)
