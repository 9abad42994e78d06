import logging
import os
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pytest
import s3fs
import tifffile
import zarr
from numpy.testing import assert_array_equal

from fuzzyseg.cli import main
from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.io import open_mosaic, remote
from fuzzyseg.io.lease import Lease
from fuzzyseg.io.locations import Unreachable
from fuzzyseg.store.hashing import stamp

MOTO = """
import threading
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
threading.Event().wait()
"""


@contextmanager
def serving(*arguments):
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def local_only(monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0, 0))
    monkeypatch.setenv("GDAL_HTTP_RETRY_DELAY", "0.01")
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def web(tmp_path):
    with serving(Path(__file__).with_name("serve.py"), tmp_path) as address:
        yield address


@pytest.fixture(scope="module")
def bucket():
    with serving("-c", MOTO) as address, pytest.MonkeyPatch.context() as patch:
        for key in [key for key in os.environ if key.startswith("AWS_")]:
            patch.delenv(key)
        patch.setenv("AWS_ENDPOINT_URL", f"http://{address}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        patch.setenv("no_proxy", "127.0.0.1")
        files = s3fs.S3FileSystem(endpoint_url=f"http://{address}")
        files.mkdir("scenes")
        yield files


@pytest.mark.parametrize("given", ["tiles", "tiles/", "tiles/*.tif"])
def test_tiles_under_a_prefix(given, bucket, scene, write, pixels):
    bucket.put_file(write("a.tif", scene[..., :30]), "scenes/tiles/a é.tif")
    bucket.put_file(write("b.tif", scene[..., 30:], at=(30, 0)), "scenes/tiles/b.tif")

    mosaic = open_mosaic([f"s3://scenes/{given}"])

    assert_array_equal(pixels(mosaic), scene)
    assert mosaic.sources == ("s3://scenes/tiles/a é.tif", "s3://scenes/tiles/b.tif")


def test_a_replaced_object_is_read_anew(bucket, scene, write, pixels):
    opened = []
    for values in (scene, scene[:2] + 1):
        bucket.put_file(write("a.tif", values), "scenes/a.tif")
        opened.append(open_mosaic(["s3://scenes/a.tif"]))
        assert_array_equal(pixels(opened[-1]), values)
    with pytest.raises(InputError, match=r"s3://scenes/absent\.tif"):
        open_mosaic(["s3://scenes/absent.tif"])


def test_zarr_in_a_bucket(bucket, scene, pixels):
    zarr.create_array("s3://scenes/a.zarr", data=scene)
    assert_array_equal(pixels(open_mosaic(["s3://scenes/a.zarr"])), scene)


@pytest.mark.parametrize("manner", ["ranges", "flaky", "plain"])
def test_web_servers(manner, web, write, tmp_path, pixels):
    values = np.random.default_rng(0).random((3, 300, 400), np.float32)
    write("a.tif", values, tiled=True)
    nibabel.save(nibabel.Nifti1Image(values[:, :9].T, np.eye(4)), tmp_path / "a.nii.gz")

    assert_array_equal(pixels(open_mosaic([f"http://{web}/{manner}/a.tif"])), values)
    assert_array_equal(pixels(open_mosaic([f"http://{web}/{manner}/a.nii.gz"])), values[:, :9])


def test_a_remote_geotiff_costs_few_requests(web, write, tmp_path):
    values = np.random.default_rng(0).integers(1, 255, (1, 1024, 1024), np.uint8)
    write("a.tif", values, tiled=True)
    mosaic, log = open_mosaic([f"http://{web}/ranges/a.tif"]), tmp_path / "requests.log"
    assert len(log.read_text().splitlines()) < 15

    # A patch leaves one chunk in the cache, so the rest is no rectangle.
    mosaic.read(Box(slice(0, 1), slice(300, 316), slice(300, 316)))
    log.write_text("")
    assert_array_equal(mosaic.read(mosaic.grid.box).values[:, 0], values)
    asked = [line.split() for line in log.read_text().splitlines()]
    assert {name for _, name, _ in asked} == {"a.tif"}
    assert sum(method == "GET" and "=0-" not in span for method, _, span in asked) <= 6


def test_downloads_run_side_by_side_and_each_only_once():
    leases, together = [Lease(), Lease()], threading.Barrier(2, timeout=10)
    kept = remote.side_by_side(lambda lease: lease.keep("copy", together.wait), leases * 2)
    assert sorted(kept[:2]) == [0, 1] and kept[2:] == kept[:2]


def test_a_signed_address_has_a_stamp(web, tmp_path):
    stamps = []
    for content in (b"one", b"one", b"two"):
        (tmp_path / "a.jp2").write_bytes(content)
        stamps.append(stamp(f"http://{web}/ranges/a.jp2?Signature=1"))
    assert stamps[0] == stamps[1] != stamps[2]


def test_sidecars_on_a_web_server_still_count(web, write, tmp_path):
    write("a.tif", np.arange(1, 13, dtype=np.uint8).reshape(1, 3, 4))
    band = '<PAMRasterBand band="1"><NoDataValue>5</NoDataValue></PAMRasterBand>'
    (tmp_path / "a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    tifffile.imwrite(tmp_path / "b.tif", np.arange(1, 13, dtype=np.uint8).reshape(3, 4))
    (tmp_path / "b.tfw").write_text("2\n0\n0\n-2\n101\n49\n")
    masked, placed = (open_mosaic([f"http://{web}/ranges/{name}.tif"]) for name in "ab")

    assert np.flatnonzero(~masked.read(masked.grid.box).valid).tolist() == [4]
    assert placed.grid.transform == (2, 0, 100, 0, -2, 50)


@pytest.mark.parametrize(
    "form", ["http://{}/flaky/{}?sig=SECRET&n=1", "http://me:SECRET@{}/flaky/{}"]
)
def test_credentials_are_never_shown(form, web, scene, write, pixels, caplog):
    caplog.set_level(logging.DEBUG, "rasterio")
    write("a.tif", scene)
    os.truncate(write("cut.tif", scene), 20_000)

    mosaic = open_mosaic([form.format(web, "a.tif")])
    assert_array_equal(pixels(mosaic), scene)
    shown = [mosaic.name, *mosaic.notes]
    for name in ("cut.tif", "absent.tif", "absent.nii"):
        with pytest.raises(InputError, match=name) as raised:
            pixels(open_mosaic([form.format(web, name)]))
        shown += traceback.format_exception(raised.value)

    assert "SECRET" not in "".join([*shown, caplog.text])


def test_the_command_shows_and_writes_no_secret(web, scene, write, tmp_path, capsys):
    local, out = str(write("a.tif", scene)), tmp_path / "out"
    url = f"http://me:SECRET@{web}/flaky/a.tif?sig=SECRET"
    for words, status in [
        ([local, "--model", url], 2),
        ([local, "--params", url], 2),
        ([local, "--tile", url], 2),
        ([local, "--scheduler", f"nothing://me:SECRET@{web}"], 2),
        ([f"/vsicurl/{url}", "--classes", "2"], 0),
    ]:
        with pytest.raises(SystemExit, match=str(status)):
            main(["run", *words, "--out", str(out)])
        assert "SECRET" not in "".join(capsys.readouterr())

    assert f"/vsicurl/http://{web}/flaky/a.tif" in (out / "run.json").read_text()
    assert not [
        path for path in out.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()
    ]


@pytest.mark.parametrize("name", ["a.tif", "a.nii"])
def test_a_busy_server_is_told_from_a_missing_file(name, web, tmp_path):
    with pytest.raises(InputError) as missing:
        open_mosaic([f"http://{web}/busy/{name}"])
    (tmp_path / name).touch()

    assert not isinstance(missing.value, Unreachable)
    with pytest.raises(Unreachable):
        open_mosaic([f"http://{web}/busy/{name}"])
