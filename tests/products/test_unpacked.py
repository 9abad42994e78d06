import gc
import pickle
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from fuzzyseg.io import open_mosaic
from fuzzyseg.io.mosaic.views import files_of
from fuzzyseg.io.products import unpacked
from tests.products import downloads as made


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zipped")
    product = made.safe(folder, hidden=made.cloud())
    return shutil.make_archive(str(product.with_suffix("")), "zip", folder, product.name)


def check(mosaic):
    assert_allclose(made.values_of(mosaic), made.expected(made.S2_LAND, made.cloud()), atol=1e-6)


def test_each_process_inflates_a_band_once_and_then_removes_it(archive):
    mosaic = open_mosaic([archive])
    copies = [Path(file.location) for file in files_of(mosaic)]
    assert len(copies) == 11 and all(map(Path.is_file, copies))
    sent = pickle.dumps(mosaic)
    del mosaic
    gc.collect()
    assert not any(map(Path.exists, copies))
    check(pickle.loads(sent))


def test_without_room_on_the_disk_the_archive_is_read_in_place(archive, monkeypatch):
    monkeypatch.setattr(unpacked, "room_on_disk", lambda: 0)
    mosaic = open_mosaic([archive])
    assert all(file.location.startswith("/vsizip/") for file in files_of(mosaic))
    check(mosaic)
