import itertools
import pickle
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fuzzyseg.errors import InputError
from fuzzyseg.io import open_mosaic
from fuzzyseg.io.mosaic import date_median
from fuzzyseg.io.mosaic.composite import composite
from fuzzyseg.io.readers.raster import RasterMosaic
from fuzzyseg.params.input import InputParams
from fuzzyseg.preprocess.median import median_of_images

MEDIAN, MONTHLY, STACK = (InputParams(composite=how) for how in ("median", "monthly", "stack"))
START = date(2023, 6, 1)


def cloudy(count, shape=(2, 60, 80), seed=0):
    """(date, band, y, x) values, with NaN in all the bands of two fifths of the pixels."""
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 4000, (count, *shape)).astype(np.float32)
    return np.where(rng.random((count, 1, *shape[1:])) < 0.4, np.nan, values)


def nanmedian(values):
    with warnings.catch_warnings(action="ignore"):
        return np.nanmedian(np.asarray(values, float), axis=0)


@pytest.fixture
def dated(write):
    def dated(day, values, name="a", **options):
        stored = np.nan_to_num(values).astype("uint16")
        scene = open_mosaic([write(f"{name}{day}.tif", stored, nodata=0, **options)])
        scene.date = START + timedelta(day)
        return scene

    return dated


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 2, 3, 8, 13, 100])
def test_the_kernel_gives_numpys_median(count, dtype):
    values = cloudy(count, (1, 7, 101))[:, 0] - 2000
    found = np.empty(values.shape[1:], dtype)
    median_of_images(list(values), list(~np.isnan(values)), found)
    assert_array_equal(found, nanmedian(values))


@pytest.mark.parametrize("held_bytes", [30_000, 1 << 26])
def test_the_median_depends_on_neither_boxes_nor_order(dated, pixels, monkeypatch, held_bytes):
    monkeypatch.setattr(date_median, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(date_median, "PIECE_BYTES", held_bytes)
    values = cloudy(5)
    scenes = [dated(day, image) for day, image in enumerate(values)]
    for order, side in ((scenes, 4096), (scenes[::-1], 23)):
        mosaic = pickle.loads(pickle.dumps(composite(order, MEDIAN)))
        assert_array_equal(pixels(mosaic, side), nanmedian(values))
    assert "5 dates from 2023-06-01 to 2023-06-05" in mosaic.notes[0]


def test_granules_of_one_date_count_once(dated, pixels):
    values = cloudy(3)
    scenes = [
        dated(0, values[0, :, :, :50]),
        dated(0, values[0, :, :, 30:], "b", at=(30, 0)),
        dated(1, values[1]),
        dated(2, values[2, :, 20:], at=(0, 20)),
    ]
    values[2, :, :20] = np.nan
    assert_array_equal(pixels(composite(scenes, MEDIAN), 32), nanmedian(values))


def test_a_coarser_date_is_resampled(dated, pixels):
    values = cloudy(3)
    coarse = values[2, :, ::2, ::2].copy()
    values[2] = coarse.repeat(2, axis=1).repeat(2, axis=2)
    scenes = [dated(0, coarse, size=20), dated(1, values[0]), dated(2, values[1])]
    assert_array_equal(pixels(composite(scenes, MEDIAN), 32), nanmedian(values))


def test_a_date_in_another_zone_is_warped(dated, pixels):
    values = np.full((3, 1, 60, 80), [[[[100]]], [[[200]]], [[[900]]]])
    moved = open_mosaic(dated(2, values[2]).sources, InputParams(crs="EPSG:32634"))
    moved.date = START + timedelta(2)
    mosaic = composite([moved, dated(0, values[0]), dated(1, values[1])], MEDIAN)
    assert "33N" in mosaic.grid.crs
    assert_allclose((pixels(mosaic) == 200).sum(), 60 * 80, rtol=0.02)


@pytest.mark.parametrize("held_bytes", [1 << 19, 1 << 26])
def test_tiles_with_halos_decode_each_date_once(dated, monkeypatch, held_bytes):
    monkeypatch.setattr(date_median, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(date_median, "PIECE_BYTES", held_bytes)
    values = cloudy(3, (1, 600, 700))
    mosaic = composite([dated(day, image, tiled=True) for day, image in enumerate(values)], MEDIAN)
    decode, decoded = RasterMosaic.decode, []

    def counting(self, indices, boxes):
        decoded.extend(box.size for box in boxes)
        return decode(self, indices, boxes)

    monkeypatch.setattr(RasterMosaic, "decode", counting)
    for tile in date_median.Tiles.cubes(mosaic.grid.shape, 200):
        mosaic.read(tile.padded((0, 9, 9), mosaic.grid.shape))
    assert sum(decoded) == values.size


def test_patches_of_a_large_mosaic_are_computed_on_their_own(dated, pixels, monkeypatch):
    monkeypatch.setattr(date_median, "MANY_CHUNKS", 0)
    values = cloudy(3)
    mosaic = composite([dated(day, image) for day, image in enumerate(values)], MEDIAN)
    assert_array_equal(pixels(mosaic, 16), nanmedian(values))


def test_memory_does_not_grow_with_the_dates(dated, monkeypatch):
    monkeypatch.setattr(date_median, "HELD_BYTES", 1 << 18)
    monkeypatch.setattr(date_median, "PIECE_BYTES", 1 << 17)
    values = cloudy(40, (4, 128, 128))
    mosaic = composite([dated(day, image) for day, image in enumerate(values)], MEDIAN)
    composite(mosaic.parts[0].parts[:2], MEDIAN).read(mosaic.grid.box)  # Loads the kernel.
    tracemalloc.start()
    mosaic.read(mosaic.grid.box)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mosaic.read_memory + 2 * values[0].nbytes < values.nbytes / 4


def by_band(mosaic):
    block = mosaic.read(mosaic.grid.box)
    return np.where(block.valid_by_band, block.values, np.nan)[:, 0]


@pytest.mark.parametrize("held_bytes", [0, 1 << 26])
def test_each_band_counts_its_own_dates(dated, monkeypatch, held_bytes):
    monkeypatch.setattr(date_median, "HELD_BYTES", held_bytes)
    values = cloudy(4)
    values[1:, 0, :9] = np.nan
    mosaic = composite([dated(day, image) for day, image in enumerate(values)], MEDIAN)
    assert_array_equal(by_band(mosaic), nanmedian(values))
    counts = (~np.isnan(values[:, 1])).sum(axis=0)
    assert_array_equal(mosaic.read(mosaic.grid.box).clear_dates[0], counts)


def test_monthly_keeps_a_median_for_each_month(dated):
    values = cloudy(5)
    days = 0, 10, 29, 30, 100
    mosaic = composite([dated(*pair) for pair in zip(days, values, strict=True)], MONTHLY)
    assert mosaic.band_names[::2] == ("Jun band 1", "Jul band 1", "Sep band 1")
    assert_array_equal(by_band(mosaic), np.concatenate([nanmedian(values[:3]), *values[3:]]))


def test_a_month_of_two_years_is_two_sets_of_bands(dated):
    scenes = [dated(day, image) for day, image in zip((0, 366), cloudy(2), strict=True)]
    assert composite(scenes, MONTHLY).band_names[::2] == ("2023-06 band 1", "2024-06 band 1")


def test_stack_keeps_each_date_in_order(dated):
    values = cloudy(3)
    mosaic = composite([dated(day, values[day]) for day in (2, 0, 1)], STACK)
    assert mosaic.band_names[1:3] == ("2023-06-01 band 2", "2023-06-02 band 1")
    assert_array_equal(by_band(mosaic), np.concatenate(values))


@pytest.mark.parametrize("params", [MEDIAN, MONTHLY, STACK])
def test_a_date_that_is_all_cloud_adds_nothing(dated, params):
    scenes = [dated(40 * at, image) for at, image in enumerate(cloudy(3))]
    without = composite(scenes, params)
    mosaic = composite([*scenes, dated(200, np.zeros((2, 60, 80)))], params)
    assert mosaic.band_names == without.band_names
    assert_array_equal(by_band(mosaic), by_band(without))


def test_time_as_bands_needs_a_clear_pixel(dated):
    with pytest.raises(InputError, match="has a clear pixel"):
        composite([dated(day, np.zeros((2, 60, 80))) for day in (0, 1)], STACK)


def test_a_crop_is_all_that_is_composited(write, pixels, tmp_path, monkeypatch):
    values, computed = cloudy(3), []
    for day, image in enumerate(values, 1):
        write(f"field_2023-06-0{day}.tif", np.nan_to_num(image).astype("uint16"), nodata=0)
    monkeypatch.setattr(
        date_median,
        "median_of_images",
        lambda *call: computed.append(call[-1].size) or median_of_images(*call),
    )
    mosaic = open_mosaic([tmp_path], InputParams(crop=(10, 20, 30, 25)))
    assert_array_equal(pixels(mosaic, 16), nanmedian(values)[:, 20:45, 10:40])
    assert sum(computed) == 2 * 30 * 25


@pytest.mark.parametrize("fails", [False, True])
def test_threads_that_wait_for_a_chunk_share_its_dates(dated, monkeypatch, fails):
    monkeypatch.setattr(date_median, "HELD_BYTES", 50_000)
    monkeypatch.setattr(date_median, "PIECE_BYTES", 10_000)
    values = cloudy(4)
    mosaic = composite([dated(day, image) for day, image in enumerate(values)], MEDIAN)
    decode, two_at_once = RasterMosaic.decode, threading.Barrier(2, timeout=60)

    def in_step(*call):
        if fails:
            raise OSError("damaged")
        if next(turns) < 2:
            two_at_once.wait()
        return decode(*call)

    turns = itertools.count()
    monkeypatch.setattr(RasterMosaic, "decode", in_step)
    with ThreadPoolExecutor(2) as pool:
        reads = [pool.submit(mosaic.read, mosaic.grid.box) for _ in range(2)]
    for read in reads:
        if fails:
            assert isinstance(read.exception(), InputError)
        else:
            assert_array_equal(read.result().values[:, 0], nanmedian(values))
