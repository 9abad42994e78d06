"""What the cache of decoded chunks keeps, and where."""

import numpy as np
import psutil
import pytest
import rasterio
from numpy.testing import assert_array_equal

import fuzzyseg
from fuzzyseg.io import cache
from fuzzyseg.io.readers.raster import RasterMosaic

CHUNK_BYTES = 1000


@pytest.fixture
def chunks(monkeypatch):
    """Room for two chunks in memory, and four in each file."""
    monkeypatch.setattr(cache, "MEMORY_BYTES", 2 * CHUNK_BYTES)
    monkeypatch.setattr(cache, "RETIRED_BYTES", 0)
    monkeypatch.setattr(cache, "DISK_BYTES", 4 * CHUNK_BYTES * cache.MOST_SEGMENTS)
    return cache.ChunkCache()


def put(chunks, number):
    chunks.put(("input", number), np.full(CHUNK_BYTES, number % 256, np.uint8), 0)


def test_the_disk_holds_what_is_awaited_and_little_else(chunks):
    files_before, ahead = psutil.Process().num_fds(), 20
    for number in range(500):
        put(chunks, number)
        if (due := number - ahead) >= 0:
            assert_array_equal(chunks.get(("input", due)), due % 256)
            chunks.retire(("input", due))
        assert psutil.Process().num_fds() - files_before <= ahead // 4 + 3


def test_a_file_is_not_used_again_while_a_chunk_in_it_is_held(chunks):
    held = {}
    for number in range(200):
        put(chunks, number)
        if (due := number - 10) >= 0:
            if due % 30 == 0:
                held[due] = chunks.get(("input", due))[10:]
            chunks.retire(("input", due))

    for number, chunk in held.items():
        assert_array_equal(chunk, number)


def test_chunks_that_nobody_retires_stay_within_the_limit(chunks):
    for number in range(1000):
        put(chunks, number)

    kept = [number for number in range(1000) if chunks.get(("input", number)) is not None]
    assert kept == list(range(kept[0], 1000))
    assert len(kept) == pytest.approx(cache.DISK_BYTES / CHUNK_BYTES, abs=8)


def test_chunks_set_aside_wait_until_their_input_is_released(chunks):
    for number in range(30):
        put(chunks, number)
        chunks.set_aside(("input", number))

    assert [chunks.get(("input", number))[0] for number in range(30)] == list(range(30))
    chunks.release("input")
    assert all(chunks.get(("input", number)) is None for number in range(30))


def test_jpeg_2000_is_decoded_once_though_it_outgrows_the_usual_disk_space(
    chunks, tmp_path, monkeypatch
):
    path, values = tmp_path / "a.jp2", np.indices((2048, 2048), np.uint16).sum(0, np.uint16)
    layout = {"dtype": "uint16", "blockxsize": 256, "blockysize": 256, "resolutions": 3}
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
    with rasterio.open(path, "w", "JP2OpenJPEG", 2048, 2048, 1, **layout, **place) as file:
        file.write(values + 1, 1)
    decoded, decode = [], RasterMosaic.decode
    monkeypatch.setattr(RasterMosaic, "cache", chunks)
    monkeypatch.setattr(
        RasterMosaic, "decode", lambda *call: decoded.extend(call[2]) or decode(*call)
    )

    fuzzyseg.segment(path, 3, workers=1)

    assert sum(box.size for box in decoded) <= 1.1 * values.size
