import gc
import json
import threading
import time
import weakref

import fsspec
import numpy as np
import pytest
import s3fs
import xarray
from moto.server import ThreadedMotoServer
from numpy.testing import assert_array_equal

from fuzzyseg.chain.run import open_run, run
from fuzzyseg.cli import main
from fuzzyseg.errors import InputError
from fuzzyseg.io import remote
from fuzzyseg.store import locking
from fuzzyseg.store.folders import BucketFolder
from fuzzyseg.store.hashing import stamp
from fuzzyseg.store.locking import Busy
from tests.jobs.scenes import assert_same_results, labels_in, request
from tests.workflow.shell import free_port

SECRET = "dummy-secret-key"
FEW_TILES = {"tile": 64}


@pytest.fixture
def server():
    server = ThreadedMotoServer("127.0.0.1", port=free_port(), verbose=False)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def bucket(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    s3fs.S3FileSystem.clear_instance_cache()
    fs = fsspec.filesystem("s3", use_listings_cache=False)
    fs.mkdir("maps")
    yield fs
    fs.rm("maps", recursive=True)
    s3fs.S3FileSystem.clear_instance_cache()


def test_a_result_in_a_bucket_equals_a_local_one_and_resumes(scene, tmp_path, bucket, labelled):
    settings = {"postprocess.min_size": 6}
    run(request(scene, "s3://maps/a b", {"output.confidence": True}, FEW_TILES))
    labelled.clear()
    run(request(scene, "s3://maps/a b", settings, FEW_TILES))
    assert not labelled

    run(request(scene, tmp_path / "local", settings, FEW_TILES))
    bucket.get("maps/a b/", str(tmp_path / "fetched"), recursive=True)
    assert_same_results(tmp_path / "fetched", tmp_path / "local")
    assert SECRET not in (tmp_path / "fetched" / "run.json").read_text()
    labels = xarray.open_zarr("s3://maps/a b/result.zarr").labels
    assert_array_equal(labels, labels_in(tmp_path / "local"))


def test_a_bucket_is_guarded_like_a_folder(scene, bucket):
    lapsed = {"host": "elsewhere", "pid": 1, "until": time.time() - 1}
    bucket.pipe_file("maps/out/.fuzzyseg/lock", json.dumps(lapsed).encode())
    with open_run(request(scene, "s3://maps/out")), pytest.raises(Busy):
        run(request(scene, "s3://maps/out"))

    bucket.pipe_file("maps/out/labels.tif", b"mine")
    with pytest.raises(InputError, match=r"s3://maps/out/labels\.tif is not as fuzzyseg wrote it"):
        run(request(scene, "s3://maps/out"))
    with pytest.raises(InputError, match="Cannot write in s3://missing"):
        run(request(scene, "s3://missing/out"))


def test_only_one_of_two_runs_takes_over_a_lapsed_lease(bucket, monkeypatch):
    folder = BucketFolder("maps/out")
    folder.write("lock", json.dumps({"host": "elsewhere", "pid": 1, "until": 0}).encode())
    seen, read = folder.read_tagged("lock"), BucketFolder.read_tagged

    with locking.hold(folder, "out") as confirm:
        # The second run read the lease before the first wrote it.
        answers = [seen]
        monkeypatch.setattr(
            BucketFolder, "read_tagged", lambda *given: answers.pop() if answers else read(*given)
        )
        with pytest.raises(Busy), locking.hold(folder, "out"):
            pass
        confirm()
    assert folder.names() == []


def test_a_run_that_has_lost_its_lease_leaves_the_new_owners_work_alone(scene, bucket):
    theirs = {
        "maps/out/.fuzzyseg/lock": json.dumps({"owner": "x", "until": time.time() + 99}).encode(),
        "maps/out/.fuzzyseg/scratch/theirs/tile": b"theirs",
    }

    def stalling(stage, *arguments):
        if stage.__name__ == "report":
            bucket.pipe(theirs)
        return stage(*arguments)

    with pytest.raises(Busy):
        run(request(scene, "s3://maps/out"), caller=stalling)
    assert bucket.cat(list(theirs)) == theirs
    assert not bucket.exists("maps/out/labels.tif")


def test_a_lost_bucket_is_waited_for_and_then_named_in_a_line(
    scene, server, bucket, monkeypatch, capsys
):
    folder = BucketFolder("maps/out")
    folder.write("note", b"before")
    monkeypatch.setattr(remote, "PAUSES", (0.01,))
    server.stop()
    threading.Timer(0.5, server.start).start()
    assert folder.read("note") == b"before"

    upload = BucketFolder.upload
    monkeypatch.setattr(BucketFolder, "upload", lambda *given: (server.stop(), upload(*given)))
    monkeypatch.setattr(remote, "PATIENCE", 0.1)
    with pytest.raises(SystemExit, match="1"):
        main(["run", str(scene), "--classes", "3", "--out", str(folder)])
    server.start()
    said = capsys.readouterr().err
    assert said.splitlines()[-1].startswith("Error: s3://maps does not answer. Once")
    assert "Traceback" not in said


def test_asking_for_a_missing_object_keeps_no_tile_in_memory(bucket):
    def task():
        assert BucketFolder("maps/out").read("journal/0") is None
        tile = np.zeros(9)
        return weakref.ref(tile)

    # A command collects garbage only rarely.
    gc.disable()
    try:
        assert task()() is None
    finally:
        gc.enable()


def test_an_objects_stamp_follows_its_content(bucket):
    stamps = []
    for content in (b"one", b"one", b"two"):
        bucket.pipe_file("maps/scene.tif", content)
        stamps.append(stamp("s3://maps/scene.tif"))

    assert stamps[0] == stamps[1] != stamps[2]
