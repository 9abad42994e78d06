"""What a cluster stores: one file a tile, and shards in `result.zarr`."""

import json

import numpy as np
import pytest
import zarr
from distributed import Client
from numpy.testing import assert_array_equal
from xxhash import xxh3_128

from fuzzyseg.chain.run import run
from fuzzyseg.execute.executor import Executor
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.store import bundles, hashing
from fuzzyseg.store.folders import folder_at
from fuzzyseg.store.zarr_layers import ZarrStore
from tests.jobs.scenes import labels_in, request

SMALL_TILES = {"tile": 16}


@pytest.fixture
def client():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with Client(
        set_as_default=False, protocol="tcp", n_workers=1, threads_per_worker=2, **private
    ) as client:
        yield client


@pytest.mark.parametrize(("shape", "planes"), [((1, 50, 70), None), ((9, 20, 7), 3)])
def test_zarr_reads_the_shards_as_we_do(tmp_path, monkeypatch, shape, planes):
    monkeypatch.setattr(bundles, "FIRST_READ_BYTES", 1100)
    tiles, folder = Tiles.cubes(shape, 4), folder_at(tmp_path)
    values = np.random.default_rng(0).integers(0, 255, (planes or 1, *shape), np.uint8)
    values = values if planes else values[0]
    values[..., *tiles[1]] = 0
    source = ZarrStore(folder / "plain", tiles).create("a", np.uint8, planes)
    for tile in filter(lambda tile: tile != tiles[1], tiles):
        source[tile] = values[..., *tile]

    layer = bundles.ShardedLayer.copy_of(source, folder, "sharded", Executor())
    layer.folder.write("zarr.json", json.dumps(layer.metadata({})).encode())

    assert len(layer.folder.names()) < len(tiles) / 5
    assert_array_equal(zarr.open_array(tmp_path / "sharded")[:], values.squeeze())
    assert_array_equal(layer[Box.whole(shape)], values)


def test_a_tile_is_one_file_which_a_local_run_checks_and_reuses(scene, out, client, labelled):
    on_cluster = SMALL_TILES | {"scheduler": client.scheduler.address}
    result = run(request(scene, out, resources=on_cluster))
    tiles, expected = len(result.final.tiles), labels_in(out)
    assert sum(path.is_file() for path in out.rglob("*")) < tiles + 25
    assert_array_equal(result.final.labels[result.mosaic.grid.box][0], expected)

    cut, flipped, scrambled = sorted(out.glob(".fuzzyseg/**/journal/*"))[:3]
    cut.write_bytes(cut.read_bytes()[:-5])
    flipped.write_bytes(bytes(b ^ (at == 70) for at, b in enumerate(flipped.read_bytes())))
    scrambled.write_bytes(b"\xfe" * 300_000)
    labelled.clear()
    run(request(scene, out, resources=SMALL_TILES))
    assert len(labelled) == 3
    assert_array_equal(labels_in(out), expected)


def test_workers_share_the_hashing_of_a_large_file(tmp_path, client, monkeypatch):
    monkeypatch.setattr(hashing, "LARGE_BYTES", 2000)
    monkeypatch.setattr(hashing, "PART_BYTES", 1000)
    (path := tmp_path / "large").write_bytes(content := np.random.default_rng(0).bytes(2500))
    parts = b"".join(xxh3_128(content[at : at + 1000]).digest() for at in (0, 1000, 2000))
    hashes, tasks = hashing.ContentHashes(folder_at(tmp_path / "hashes")), []

    found = hashes.of(path, Executor(1, lambda *progress: tasks.append(progress), client))

    assert found == f"xxh128-parts:{xxh3_128(parts).hexdigest()}"
    assert len(tasks) == 3
    assert hashes.recall(hashing.stamp(str(path))) == found
