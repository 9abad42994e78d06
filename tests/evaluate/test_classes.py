import json
import subprocess
import sys
from functools import reduce

import numpy as np
import pytest
from pytest import approx
from rasterio.crs import CRS

from fuzzyseg.evaluate import Spectra, measure_classes
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.io.readers.arrays import ArrayMosaic
from fuzzyseg.mosaic import Block
from fuzzyseg.naming import Naming
from fuzzyseg.stats.moments import class_moments, combine_moments


def measured(final, grid, raw=None, image=None, workers=1):
    spectra = None
    if raw:
        mosaic = ArrayMosaic(image)
        parts = (class_moments(mosaic.read(box), raw.labels[box], raw.classes) for box in raw.tiles)
        spectra = Spectra(mosaic, raw.labels, reduce(combine_moments, parts))
    legend = Naming().legend(final.classes)
    return measure_classes(final, grid, legend, Executor(workers), spectra)


def test_moments_do_not_drift_past_ten_million_pixels_with_a_large_offset():
    values = np.random.default_rng(0).normal(1e9, 1, (1, 1, 1000, 1000))
    tile = class_moments(Block(values, None), np.ones((1, 1000, 1000), np.uint8), 1)
    count, mean, squares = reduce(combine_moments, [tile] * 20)[:, 0, 0]

    assert count == 20_000_000
    assert mean - 1e9 == approx((values - 1e9).mean(), abs=1e-6)
    assert squares / count == approx((values - 1e9).var(), rel=1e-9)


@pytest.mark.parametrize("clean_up", ["none", "sieve", "merge"])
def test_spectra_describe_the_final_map_whatever_the_tiling(as_map, blobs, clean_up):
    shape = 1, 300, 280
    raw = blobs(shape, 4, noise=0.3)
    final = {"none": raw, "sieve": blobs(shape, 4), "merge": raw.clip(max=3)}[clean_up]
    noisy = np.random.default_rng(0).normal(1000, 5, shape) + raw
    image = np.stack([noisy, final * 0.1]).astype(np.float32)
    image[:, 0, :20, :30], raw[0, :20, :30], final[0, :20, :30] = np.nan, 0, 0
    grid = Grid(shape, crs=CRS.from_epsg(4326).to_wkt(), transform=(0.01, 0, 5, 0, -0.01, 60))

    texts = set()
    for tile, workers in (512, 1), (37, 2), (128, 1):
        before = as_map(raw, tile)
        after = before if final is raw else as_map(final, tile)
        texts.add(json.dumps(measured(after, grid, before, image, workers), allow_nan=False))

    (text,) = texts
    for entry in json.loads(text)["classes"]:
        members = image[:, final == entry["class"]].astype(float)
        assert entry["pixels"] == members.shape[1]
        assert entry["mean"] == approx(members.mean(axis=1), rel=1e-8)
        assert entry["spread"] == approx(members.std(axis=1), rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(("moved", "is_followed"), [(5, False), (500, True)])
def test_a_large_input_is_read_again_only_for_a_visible_change(
    as_map, monkeypatch, moved, is_followed
):
    monkeypatch.setattr("fuzzyseg.evaluate.spectra.ALWAYS_READ", 0)
    raw = np.repeat(np.uint8([1, 2]), 5000).reshape(1, 100, 100)
    final = raw.copy()
    final.flat[:moved] = 2
    image = raw[None].astype(np.float32)
    found = measured(as_map(final), Grid(raw.shape), as_map(raw), image)

    assert found["classes"][1]["pixels"] == 5000 + moved
    assert found["classes"][1]["mean"] == approx([raw[final == 2].mean() if is_followed else 2])


def test_an_empty_class_has_no_spectrum(as_map):
    class_map = as_map(np.ones((1, 4, 4), np.uint8), classes=2)
    found = measured(class_map, Grid((1, 4, 4)), class_map, np.ones((1, 1, 4, 4), np.float32))
    assert [entry["mean"] for entry in found["classes"]] == [[1], None]
    assert "hectares" not in found


def test_a_volume_is_measured_in_millilitres(as_map, blobs):
    labels = blobs((40, 10, 10), 2)
    found = measured(as_map(labels), Grid(labels.shape, spacing=(2, 1, 0.5), spacing_in_mm=True))
    assert (found["millilitres"], found["classes"][0]["millilitres"]) == (4, 2)


def test_fragmentation_counts_differing_pairs_and_lone_pixels(as_map):
    labels = np.ones((1, 10, 10), np.uint8)
    labels[0, 3, 3] = labels[0, 6, 6:8] = 2
    labels[0, 0] = 0
    found = measured(as_map(labels, tile=4), Grid(labels.shape))["fragmentation"]
    assert found == {"boundary_share": approx(10 / (81 + 80)), "isolated_share": approx(1 / 90)}


def test_importing_brings_no_heavy_library():
    heavy = "{'scipy.ndimage', 'scipy.optimize', 'shapely', 'pyogrio', 'zarr', 'nibabel'}"
    code = f"import sys, fuzzyseg.evaluate, fuzzyseg.export; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
