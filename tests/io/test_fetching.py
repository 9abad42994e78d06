"""Remote GeoTIFFs: the same pixels as GDAL gives, in few requests, each byte once."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

import fuzzyseg
from fuzzyseg.errors import InputError
from fuzzyseg.geometry.box import Box
from fuzzyseg.geometry.tiles import Tiles
from fuzzyseg.io import open_mosaic, ranges
from fuzzyseg.io.mosaic import ahead
from fuzzyseg.io.mosaic.views import files_of
from fuzzyseg.io.readers.remote_tiff import RemoteTiff
from fuzzyseg.params.input import InputParams
from tests.io.test_remote import local_only, serving  # noqa: F401
from tests.products import downloads as made

AS_STORED = InputParams(detect_fill=False)
SMALL_TILES = {"tiled": True, "blockxsize": 32, "blockysize": 16}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.getbasetemp()
    with serving(Path(__file__).with_name("serve.py"), root) as address:
        yield root, address


@pytest.fixture
def url_of(server):
    root, address = server
    return lambda path: f"http://{address}/ranges/{path.relative_to(root).as_posix()}"


@pytest.fixture
def fetched(server):
    """The file, first byte and last byte of each range past a head, since the last call."""
    (log := server[0] / "requests.log").write_text("")

    def since():
        lines = [line.split() for line in log.read_text().splitlines()]
        log.write_text("")
        spans = ((name, span[6:].split("-")) for _, name, span in lines if span != "None")
        return [(name, int(first), int(last)) for name, (first, last) in spans if first != "0"]

    return since


def noise(*shape):
    return np.random.default_rng(0).integers(1100, 4000, shape, dtype=np.uint16)


@pytest.mark.parametrize(
    ("dtype", "options", "is_ours"),
    [
        ("uint16", {}, True),
        ("uint16", {"compress": "lzw", "blockysize": 7, "interleave": "band"}, True),
        ("int16", {"compress": "zstd", "predictor": 2, "endianness": "big", **SMALL_TILES}, True),
        ("float32", {"compress": "deflate", "predictor": 3, "bigtiff": "yes", **SMALL_TILES}, True),
        ("uint16", {"sparse_ok": True, "nodata": 7, "interleave": "band", **SMALL_TILES}, True),
        ("uint8", {"driver": "COG", "blocksize": 32, "nodata": 7}, True),
        ("float32", {"compress": "deflate", "predictor": 2}, False),
        ("uint16", {"nbits": 12}, False),
        ("uint8", {"compress": "jpeg", **SMALL_TILES}, False),
    ],
)
def test_every_layout_reads_as_with_gdal(write, scene, url_of, dtype, options, is_ours):
    scene[:, :16, :32] = 7
    path = write("a.tif", scene.astype(dtype), **options)
    (file,) = files_of(pickle.loads(pickle.dumps(open_mosaic([url_of(path)], AS_STORED))))
    box = Box(slice(0, 1), slice(5, 60), slice(31, 80))

    assert isinstance(file, RemoteTiff) == is_ours
    with rasterio.open(path) as local:
        assert_array_equal(file.stored((2, 0), box)[:, 0], local.read((3, 1))[:, *box[1:]])
        assert file.grid.transform == local.transform[:6]
        assert set(file.bands[0].nodata) == {local.nodata} - {None}


def test_headers_at_the_end_and_masks_are_not_missed(write, url_of):
    path = write("a.tif", noise(1, 300, 300), tiled=True)
    with rasterio.open(path, "r+") as file:
        file.nodata, file.scales, file.descriptions = 9, [0.5], ["a name that needs more room"]
    (file,) = files_of(open_mosaic([url_of(path)]))
    assert isinstance(file, RemoteTiff)
    assert (file.bands[0].nodata, file.bands[0].scale) == ((9,), 0.5)

    mask = np.indices((300, 300))[0] > 40
    with rasterio.open(path := write("b.tif", noise(1, 300, 300), tiled=True), "r+") as file:
        file.write_mask(mask)
    masked = open_mosaic([url_of(path)])
    assert_array_equal(masked.read(masked.grid.box).valid[0], mask)


def test_a_cut_file_is_refused(write, url_of, pixels):
    path = write("a.tif", noise(1, 400, 400))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="ends before"):
        pixels(open_mosaic([url_of(path)]))


def test_a_file_that_is_replaced_while_it_is_read_is_refused(write, url_of, pixels):
    mosaic = open_mosaic([url_of(write("a.tif", noise(1, 400, 400)))])
    write("a.tif", noise(1, 400, 400) + 1)
    with pytest.raises(InputError, match="changed during the run"):
        pixels(mosaic)


def test_a_run_fetches_a_file_in_one_request_and_an_area_alone(write, url_of, fetched):
    path = write("a.tif", noise(1, 1024, 1536), tiled=True)
    result = fuzzyseg.segment(url_of(path), classes=2, tile=256)
    assert len(fetched()) == 1
    assert_array_equal(result.labels, fuzzyseg.segment(path, classes=2).labels)

    fuzzyseg.segment(url_of(path), classes=2, params={"input": {"crop": [300, 300, 400, 100]}})
    assert [last + 1 - first for _, first, last in fetched()] == [2 * 256 * 256 * 2]


def test_requests_run_a_bounded_way_ahead_and_repeat_no_byte(write, url_of, fetched, monkeypatch):
    values = noise(1, 2048, 512)
    monkeypatch.setattr(ranges, "MOST_KEPT_BYTES", values.nbytes)
    mosaic = open_mosaic([url_of(write("a.tif", values, tiled=True))], AS_STORED)
    mosaic, asked = ahead.fetching_ahead(mosaic, is_read_whole=True), []
    for tile in Tiles.cubes(mosaic.grid.shape, 512):
        assert_array_equal(mosaic.read(tile).values, values[:, None, *tile[1:]])
        asked.append([last + 1 - first for _, first, last in fetched()])
    assert asked == [[values.nbytes // 2], [], [values.nbytes // 2], []]


def test_the_windows_that_find_fill_are_asked_for_together(write, url_of, fetched):
    values = noise(1, 1024, 1024)
    values[:, :, :300] = 0
    mosaic = open_mosaic([url_of(write("a.tif", values, tiled=True))])
    block = mosaic.read(Box(slice(0, 1), slice(0, 100), slice(0, 400)))
    assert_array_equal(block.valid, values[:, :100, :400] > 0)
    assert len(fetched()) <= 5, "one for each of its 16 blocks, if the windows are read in turn"


def test_a_workers_passes_share_what_it_has_fetched(write, url_of, fetched):
    (file,) = files_of(open_mosaic([url_of(write("a.tif", noise(1, 512, 512), tiled=True))]))
    for _ in range(2):
        pickle.loads(pickle.dumps(file)).blocks.read((0,), file.grid.box, 0)
    assert len(fetched()) == 1


def test_bytes_that_are_no_longer_kept_are_fetched_again(write, url_of, fetched):
    values = noise(1, 512, 512)
    (file,) = files_of(open_mosaic([url_of(write("a.tif", values, tiled=True))]))
    for _ in range(2):
        assert_array_equal(file.blocks.read((0,), file.grid.box, 0)[:, 0], values)
        assert len(fetched()) == 1
        ranges._fetched.release(file.lease.key)


def test_no_band_is_fetched_where_a_date_is_all_cloud(tmp_path, url_of, fetched):
    skies = {"20230701": made.CLEAR, "20230702": ~made.CLEAR, "20230703": made.cloud()}
    items = [made.cogs(tmp_path, day, sky) for day, sky in skies.items()]
    (search := tmp_path / "items.json").write_text(json.dumps(items))

    result = fuzzyseg.segment(url_of(search), classes=3)

    names = [name for name, *_ in fetched()]
    assert len(names) == len(set(names)) == 7 + 1 + 7
    assert [name[-7:] for name in names if "20230702" in name] == ["SCL.tif"]
    assert_array_equal(result.labels, fuzzyseg.segment(search, classes=3).labels)
