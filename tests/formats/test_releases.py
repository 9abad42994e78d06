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
from tests.formats.write import scene_of

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/scene.tif"))

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def each_file(pattern):
    paths = [path for release in RELEASES for path in sorted(release.glob(pattern))]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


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
    assert RELEASES
    for release in RELEASES:
        assert all(any(release.glob(name)) for name in ("*.model.json", "params.yaml", "*.zarr"))


@each_file("*.model.json")
def test_a_model_opens_whole_and_gives_its_labels(path):
    model, name = fuzzyseg.Model.load(path), path.name.removesuffix(".model.json")
    assert_holds(json.loads(model.to_json()), json.loads(path.read_text("utf-8")))

    stored = labels_in(path.with_name(f"{name}.labels.tif"))
    assert len(set(np.unique(stored)) - {0}) >= 3
    assert_array_equal(model.predict(scene_of(path.parent, name)).labels, stored)


@each_file("*params.yaml")
def test_parameters_open_whole(path):
    params, stored = load_params(path), json.loads(json.dumps(read_yaml(path)))
    project = {"project": params.project.model_dump(mode="json")}
    assert_holds(params.model_dump(mode="json") | project, stored)


@each_file("*result.zarr")
def test_a_store_opens_with_its_labels_classes_and_place(path):
    store, start = xarray.open_zarr(path), path.name.removesuffix("result.zarr")
    legend = fuzzyseg.Model.load(path.with_name(f"{start}model.json")).legend
    with rasterio.open(path.with_name(f"{start}labels.tif")) as file:
        assert_array_equal(store.labels, file.read(1))
        assert rasterio.CRS.from_wkt(store.spatial_ref.crs_wkt) == file.crs
        assert_allclose((store.x[0], store.y[0]), file.xy(0, 0))
    assert store.labels.class_names == (list(legend.names) if start else ["a", "b", "c"])
    assert list(store.labels.attrs.get("class_numbers", (1, 2, 3))) == list(legend.numbers)
    if not start or "memberships" in store:
        assert_allclose(store.confidence, store.memberships.max("class"), atol=1e-6)


@each_release
def test_a_result_is_known_as_ours_and_made_again(release, tmp_path):
    out = shutil.copytree(release, tmp_path / "out")
    given = {"params": release / "params.yaml", "model": release / "model.json"}
    fuzzyseg.run(release / "scene.tif", out, **given)

    stored, made = (xarray.open_zarr(folder / "result.zarr") for folder in (release, out))
    assert_array_equal(made.labels, stored.labels)
    assert_allclose(made.memberships, stored.memberships, atol=1.5 / 255)
