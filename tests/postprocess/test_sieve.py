import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from pyproj import Geod
from rasterio.crs import CRS
from rasterio.features import sieve as gdal_sieve
from scipy import ndimage

from fuzzyseg.errors import InputError
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.grid import Grid
from fuzzyseg.postprocess.graph import tie_break
from fuzzyseg.postprocess.sieve import Sieve
from fuzzyseg.postprocess.sizes import Minimum


def regions_of(labels):
    """Region numbers (0 at nodata), and each region's set of neighbours."""
    regions = np.zeros(labels.shape, int)
    for label in np.unique(labels[labels > 0]):
        found, _ = ndimage.label(labels == label)
        regions = np.where(found > 0, found + regions.max(), regions)
    neighbours = {region: set() for region in range(1, regions.max() + 1)}
    for axis in range(3):
        lines = np.moveaxis(regions, axis, 0)
        for one, other in set(zip(lines[1:].ravel(), lines[:-1].ravel(), strict=True)):
            if one and other and one != other:
                neighbours[one].add(other)
                neighbours[other].add(one)
    return regions, neighbours


def plain_sieve(labels, minimum, areas=1.0, costs=None):
    """The rule of the manual, on the whole image."""
    while True:
        regions, neighbours = regions_of(labels)
        index = np.arange(regions.max() + 1)
        sizes = ndimage.sum_labels(np.broadcast_to(areas, labels.shape), regions, index)
        firsts = np.zeros(len(index), np.int64)
        present, firsts_present = np.unique(regions, return_index=True)
        firsts[present] = firsts_present
        classes, ranks = (
            labels.ravel()[firsts] * (index > 0),
            [tie_break(first) for first in firsts],
        )
        choice = {}
        for region, others in neighbours.items():
            if sizes[region] < minimum and others:
                large = [other for other in others if sizes[other] >= minimum]
                if costs is not None and large:
                    fit = costs[:, regions == region].sum(axis=1, dtype=np.float64)
                    best = min(fit[classes[other] - 1] for other in large)
                    others = [other for other in large if fit[classes[other] - 1] == best]
                choice[region] = max((sizes[n], ranks[n], n) for n in others)[-1]
        if not choice:
            return labels
        final = classes.copy()
        for region in choice:
            end = region
            while end in choice and choice.get(choice[end]) != end:
                end = choice[end]
            if end in choice:
                end = max((sizes[n], -firsts[n], n) for n in (end, choice[end]))[-1]
            final[region] = classes[end]
        labels = final[regions].astype(np.uint8)


def assert_no_small_region(labels, minimum):
    regions, neighbours = regions_of(labels)
    sizes = np.bincount(regions.ravel())
    assert not [
        region for region, others in neighbours.items() if others and sizes[region] < minimum
    ]


small_maps = arrays(
    np.uint8,
    st.tuples(st.sampled_from([1, 1, 4]), st.integers(1, 12), st.integers(1, 12)),
    elements=st.integers(0, 3),
    fill=st.integers(0, 3) | st.nothing(),
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(labels=small_maps, minimum=st.integers(1, 40), tile=st.integers(2, 9))
def test_any_small_map_equals_the_plain_sieve(drawn, labels, minimum, tile):
    sieved = drawn(labels).clean(tile, min_size=minimum)

    assert_array_equal(sieved, plain_sieve(labels, minimum))
    assert_array_equal(sieved == 0, labels == 0)
    assert_no_small_region(sieved, minimum)


@pytest.mark.parametrize("rejudge", [False, True])
@pytest.mark.parametrize(
    ("shape", "noise", "minimum"),
    [
        ((1, 60, 71), 0.15, 8),
        ((1, 60, 71), 5, 30),
        ((1, 60, 71), 0.3, 400),
        ((1, 60, 71), 0.3, 50_000),
        ((17, 24, 26), 0.4, 25),
    ],
)
def test_any_tiling_equals_the_plain_sieve(noisy, shape, noise, minimum, rejudge):
    scene = noisy(shape, noise=noise)
    expected = plain_sieve(scene.labels, minimum, costs=1 - scene.finer if rejudge else None)
    assert_no_small_region(expected, minimum)

    for tile, workers in [(7, 1), (16, 3), (23, 1), (100, 1)]:
        sieved = scene.clean(tile, executor=Executor(workers), min_size=minimum, rejudge=rejudge)
        assert_array_equal(sieved, expected)


def test_agrees_with_gdal_wherever_gdal_finishes_the_job(noisy):
    scene = noisy((1, 200, 200), noise=0.1, nodata=False)

    agreement = scene.clean(64, min_size=10)[0] == gdal_sieve(scene.labels[0].copy(), 10)

    assert agreement.mean() > 0.999  # The rest are ties between equally large neighbours.


def test_the_largest_neighbour_is_measured_beyond_the_tile(drawn):
    sieved = drawn("22223111111111").clean(6, min_size=2)

    assert_array_equal(sieved, drawn("22221111111111").labels)


def test_rejudging_follows_the_values_rather_than_the_size(drawn):
    scene = drawn("22223111111111")
    scene.finer[:, 0, 0, 4] = 0.1, 0.3, 0.6

    assert_array_equal(scene.clean(6, min_size=2, rejudge=True), drawn("22222111111111").labels)


def test_a_repeated_task_does_no_harm_and_every_task_pickles(noisy):
    @dataclass(frozen=True)
    class Forgetful(Executor):
        def map(self, function, items, label):
            for item in items:
                pickle.dumps((function.args, function.func.__self__, item, function(item)))
                yield function(item)

    scene = noisy(noise=5)

    sieved = scene.clean(16, executor=Forgetful(), min_size=30)

    assert_array_equal(sieved, scene.clean(16, min_size=30))


def test_a_tile_reports_little_more_than_its_border(drawn):
    checkerboard = drawn(np.indices((600, 600)).sum(axis=0) % 2 + 1).class_map(200)
    sieve = Sieve(checkerboard.tiles, Minimum(1000, Grid((1, 600, 600))))

    survey = sieve._read(checkerboard.labels, True, checkerboard.tiles[4])

    assert len(survey.nodes.classes) < 4 * (4 * 200)


UTM = CRS.from_epsg(32633).to_wkt()


@pytest.mark.parametrize(
    ("size", "pixels", "geometry"),
    [
        ("0.5 ha", 50, {"crs": UTM, "transform": (10, 0, 5e5, 0, -10, 5e6)}),
        ("0.5 ha", 50, {"crs": UTM, "transform": (8, 6, 5e5, 6, -8, 5e6)}),
        ("1250 m²", 13, {"crs": UTM, "transform": (10, 0, 5e5, 0, -10, 5e6)}),
        ("5 mm2", 20, {"spacing": (1, 0.5, 0.5), "spacing_in_mm": True}),
    ],
)
def test_an_area_is_a_number_of_pixels(noisy, size, pixels, geometry):
    scene = noisy()
    grid = Grid(scene.labels.shape, **geometry)

    assert Minimum.of(size, grid, "min_size").units == pixels
    assert_array_equal(scene.clean(23, grid=grid, min_size=size), scene.clean(min_size=pixels))


@pytest.mark.parametrize("size", ["0.01 ml", "10 mm^3"])
def test_a_volume_is_a_number_of_voxels(size):
    grid = Grid((9, 9, 9), spacing=(2, 0.5, 0.5), spacing_in_mm=True)

    assert Minimum.of(size, grid, "min_size").units == 20


def test_areas_shrink_towards_the_pole(noisy):
    scene = noisy()
    grid = Grid((1, 60, 71), crs=CRS.from_epsg(4326).to_wkt(), transform=(0.01, 0, 0, 0, -1.25, 80))
    km2 = [
        Geod(ellps="WGS84").polygon_area_perimeter([0, 0, 0.01, 0.01], [y, y - 1.25, y - 1.25, y])[
            0
        ]
        / 1e6
        for y in 80 - 1.25 * np.arange(60)
    ]
    expected = plain_sieve(scene.labels, 1000, areas=np.reshape(km2, (60, 1)))

    for tile in (7, 100):
        assert_array_equal(scene.clean(tile, grid=grid, min_size="1000 km2"), expected)


@pytest.mark.parametrize(
    ("shape", "size", "cause"),
    [
        ((1, 30, 30), "1 ha", "no known pixel size"),
        ((1, 30, 30), "1 ml", "is flat"),
        ((3, 30, 30), "1 ha", "is a volume"),
        ((3, 30, 30), "1 ml", "no known pixel size"),
    ],
)
def test_a_unit_that_the_grid_cannot_measure_is_refused(noisy, shape, size, cause):
    with pytest.raises(InputError, match=f"postprocess.min_size.*{cause}.*number of pixels"):
        noisy(shape).clean(min_size=size)


@pytest.mark.parametrize("shape", [(1, 60, 71), (12, 24, 26)])
@pytest.mark.parametrize("tile", [7, 23])
def test_holes_of_any_size_equal_scipy(noisy, shape, tile):
    scene = noisy(shape, classes=2, noise=0.3, nodata=False)
    filled = ndimage.binary_fill_holes(scene.labels.squeeze() == 2).reshape(shape)
    assert (filled != (scene.labels == 2)).any()

    assert_array_equal(scene.clean(tile, fill_holes=True), 1 + filled)


@pytest.mark.parametrize("tile", [3, 20])
def test_only_small_enclosed_holes_are_filled(drawn, tile):
    before = """
        11111111111111
        12311222112011
        11111222111111
        11111111111113
    """
    after = before.replace("123", "111")

    filled = drawn(before).clean(tile, fill_holes=6, target=1)

    assert_array_equal(filled, drawn(after).labels)


def test_without_a_target_every_class_has_its_holes_filled(drawn):
    filled = drawn("111222 131212 111222").clean(2, fill_holes=2)

    assert_array_equal(filled, drawn("111222 111222 111222").labels)
