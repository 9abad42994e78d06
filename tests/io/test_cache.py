"""What the cache of decoded chunks keeps, and where."""

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

from fuzzyseg.io import cache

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
