import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import dask
import dask.array
import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster

import fuzzyseg
from fuzzyseg.chain import cluster
from fuzzyseg.chain.run import run
from fuzzyseg.errors import InputError
from fuzzyseg.export import pyramid
from fuzzyseg.store import hashing
from tests.jobs.scenes import assert_same_results, request, true_classes, write_raster

SETTINGS = {"postprocess.min_size": 6, "output.memberships": True}
WORKER = [sys.executable, "-m", "distributed.cli.dask_worker", "--host=127.0.0.1", "--nthreads=1"]


@pytest.fixture
def scheduler(monkeypatch):
    """Its address, and two worker processes that have another working directory."""
    # Dask would spend 30 seconds trying to reach a dead worker.
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **private) as local,
    ):
        address = local.scheduler_address
        quiet = ["--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [subprocess.Popen([*WORKER, *quiet, address], cwd="/") for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2, timeout=120)
            yield address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_result(
    scene, tmp_path, scheduler, labelled, monkeypatch
):
    address, workers = scheduler
    monkeypatch.chdir(tmp_path)
    truth = write_raster(Path("truth.tif"), true_classes()[None])

    def kill_a_worker(label, done, total):
        if total == 42 and done == 3:
            workers[0].kill()

    remote = request(
        scene.name, "remote", SETTINGS, {"scheduler": address, "tile": 16}, truth=truth
    )
    with monkeypatch.context() as patch:
        hashed = []
        patch.setattr(hashing, "hash_stream", hashed.append)
        patch.setattr(pyramid, "_pack_labels", Mock(wraps=pyramid._pack_labels))
        patch.setattr(pyramid, "_pack_fractions", Mock(wraps=pyramid._pack_fractions))
        run(remote, kill_a_worker)
        assert not hashed
        assert pyramid._pack_labels.call_count == 1, "only the empty block is packed here"
        assert pyramid._pack_fractions.call_count == 1
    assert workers[0].poll() is not None
    assert not labelled

    run(request(scene.name, "local", SETTINGS, {"tile": 16}, truth=truth))
    assert_same_results(tmp_path / "remote", tmp_path / "local")


def test_a_worker_with_other_code_is_refused(scene, out, monkeypatch):
    hashes = iter(["here"])
    monkeypatch.setattr(cluster, "code_hash", lambda: next(hashes, "there"))
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        LocalCluster(n_workers=1, protocol="tcp", **private) as local,
        pytest.raises(InputError, match="version"),
    ):
        run(request(scene, out, resources={"scheduler": local.scheduler_address}))


def test_a_stopped_scheduler_is_bad_input(scene, out, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as local:
        address = local.scheduler_address

    with pytest.raises(InputError, match="No Dask scheduler answers"):
        run(request(scene, out, resources={"scheduler": address}))


def test_an_array_that_worker_processes_hold_is_saved(scheduler, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, (3, *true_classes().shape))
    image = true_classes() + noise
    with Client(scheduler[0]):
        held = dask.array.from_array(image, (3, 40, 40)).map_blocks(np.copy).persist()
        fuzzyseg.segment(held, 3, tile=32, report=False).save(tmp_path)
    assert (tifffile.imread(tmp_path / "labels.tif") == fuzzyseg.segment(image, 3).labels).all()


@pytest.mark.parametrize(("limit", "is_smaller"), [("500MB", True), ("8GB", False), (0, False)])
def test_tiles_fit_the_memory_of_the_workers(limit, is_smaller):
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    image = dask.array.random.default_rng(0).random((3, 8192, 8192), chunks=(3, 512, 512))
    model = fuzzyseg.fit(image[:, :64, :64].compute(), 3)
    with (
        # The worker is this process, whose size must not pause it.
        dask.config.set({"distributed.worker.memory.pause": False}),
        LocalCluster(
            n_workers=1, threads_per_worker=4, memory_limit=limit, protocol="tcp", **private
        ) as local,
        Client(local),
    ):
        labels = model.predict(image).labels
    assert (labels.chunksize < model.predict(image).labels.chunksize) == is_smaller
