"""What a program that imports fuzzyseg may count on."""

import os
import pickle
import subprocess
import sys
import threading

import dask
import dask.array
import numpy as np
import pytest
import shapely
import tifffile
import xarray
import zarr
from distributed import Client, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from threadpoolctl import threadpool_info, threadpool_limits

import fuzzyseg
from fuzzyseg import InputError
from fuzzyseg.blas import one_blas_thread
from fuzzyseg.cli import main
from fuzzyseg.synthetic import write_sample
from tests.jobs.scenes import contents


@pytest.fixture
def scene(tmp_path):
    write_sample(tmp_path / "scene.tif", side=128)
    return tmp_path / "scene.tif"


@pytest.fixture(scope="module")
def client():
    private = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with Client(processes=False, set_as_default=False, n_workers=1, **private) as client:
        yield client


def refuse(*_, **__):
    pytest.fail("something was computed")


@pytest.mark.parametrize(("chunks", "tile"), [((1, 10, 61), 16), ((3, 45, 7), 3), (-1, None)])
@pytest.mark.parametrize(
    "options",
    [{}, {"min_size": 9, "merge": [[1, 3]]}, {"crop": (3, 5, 50, 30)}, {"bands": [1, 2, 3]}],
)
def test_a_lazy_image_gives_the_eager_map_and_computes_nothing_early(holed, chunks, tile, options):
    model = fuzzyseg.fit(holed, 3, median=3)
    image = dask.array.from_array(holed, chunks)
    with dask.config.set(scheduler=refuse):
        lazy = model.predict(image.map_blocks(np.copy), tile=tile, **options)
        assert lazy._repr_html_() is None

    eager = model.predict(holed, **options)
    assert_array_equal(lazy.labels.compute(), eager.labels)
    assert_array_equal(lazy.confidence.compute(), eager.confidence)
    assert_allclose(lazy.memberships.compute(), eager.memberships, atol=1e-6)


def test_a_part_of_a_lazy_map_computes_only_the_chunks_around_it(holed):
    read = []
    image = np.tile(holed, (1, 4, 4))
    counted = dask.array.from_array(image, (3, 45, 61)).map_blocks(
        lambda chunk: read.append(1) or chunk, meta=image[:0]
    )
    dims = "band", "y", "x"
    model, lazy = fuzzyseg.fit(holed, 3), xarray.DataArray(counted, dims=dims)
    labels = model.predict(lazy, match="never", tile=32).labels
    assert not read and labels.dims == dims[1:] and labels.chunks
    labels[:20, :20].compute()
    assert 0 < len(read) <= 4


@pytest.mark.parametrize("options", [{}, {"min_size": 8}])
def test_chunks_that_the_sample_has_computed_are_not_computed_again(holed, client, options):
    read, image = [], np.tile(holed, (1, 8, 8))
    counted = dask.array.from_array(image, (3, 256, 256)).map_blocks(
        lambda chunk: read.append(1) or chunk, meta=image[:0]
    )
    labels = fuzzyseg.segment(counted, 3, tile=100, **options).labels
    assert_array_equal(labels.compute(), fuzzyseg.segment(image, 3, **options).labels)
    assert len(read) == counted.npartitions
    assert_array_equal(labels.compute(scheduler=client), labels.compute())


def test_a_cube_that_is_persisted_on_a_cluster_is_fitted_mapped_and_saved(holed, client, tmp_path):
    expected = fuzzyseg.segment(holed, 3).labels
    with dask.config.set(scheduler=client), client.as_current():
        result = fuzzyseg.segment(dask.array.from_array(holed, (3, 20, 20)).persist(), 3, tile=32)
        assert_array_equal(result.labels.compute(), expected)
        result.save(tmp_path)
    assert_array_equal(tifffile.imread(tmp_path / "labels.tif"), expected)


def test_the_callers_scheduler_runs_the_tiles(scene, tmp_path, client):
    keys, options = [], {"tile": 32, "min_size": 5, "report": False}

    def by_value(graph, wanted):
        """As in another process, where nothing that a task writes in memory comes back."""
        keys.extend(wanted)
        return dask.get(pickle.loads(pickle.dumps(graph)), wanted)

    expected = fuzzyseg.segment(scene, 5, tile=32, min_size=5)
    fuzzyseg.run(scene, tmp_path / "threads", 5, **options)
    with dask.config.set(scheduler=by_value):
        result = fuzzyseg.segment(scene, 5, tile=32, min_size=5)
        assert len(keys) == 16
        assert_array_equal(result.memberships, expected.memberships)
        fuzzyseg.run(scene, tmp_path / "own", 5, **options)
    with dask.config.set(scheduler=client), get_task_stream(client) as stream:
        fuzzyseg.run(scene, tmp_path / "cluster", 5, **options)

    assert_array_equal(result.labels, expected.labels)
    assert len(keys) > 48 and len(stream.data) > 16
    assert contents(tmp_path / "own") == contents(tmp_path / "threads")
    # A cluster lays the same arrays out in shards.
    folders = tmp_path / "cluster", tmp_path / "threads"
    there, here = ({k: v for k, v in contents(f).items() if ".zarr" not in k} for f in folders)
    assert there == here
    for name in ("labels", "confidence"):
        assert_array_equal(*(zarr.open_array(f / "result.zarr" / name)[:] for f in folders))


@pytest.mark.parametrize("options", [{}, {"exact": True, "min_size": 8, "polygons": True}])
def test_a_pickled_result_saves_what_run_writes(scene, tmp_path, options):
    result = fuzzyseg.segment(scene, 5, **options)
    copy = pickle.loads(pickle.dumps(result))

    assert copy.save(tmp_path / "saved") == fuzzyseg.run(scene, tmp_path / "run", 5, **options)
    assert_array_equal(copy.memberships, result.memberships)
    for name in ("labels.tif", "model.json", "classes.csv"):
        assert (tmp_path / "saved" / name).read_bytes() == (tmp_path / "run" / name).read_bytes()


def test_saving_keeps_the_labels_of_an_image_that_was_edited_since(holed, tmp_path):
    image = holed.copy()
    result = fuzzyseg.segment(image, 3)
    image[:, :10] *= 2
    result.save(tmp_path)

    assert_array_equal(tifffile.imread(tmp_path / "labels.tif"), result.labels)


def test_change_takes_arrays_and_never_reuses_their_tiles(tmp_path):
    before, after = np.random.default_rng(0).normal(100, 2, (2, 3, 64, 64))
    for rows in (slice(0, 16), slice(48, 64)):
        changed = after.copy()
        changed[:, rows] += 60
        fuzzyseg.change(before, changed, tmp_path, report=False)
        labels = tifffile.imread(tmp_path / "labels.tif")
        assert (labels[rows] == 2).all() and (labels == 2).mean() < 0.28


def test_predict_checks_what_the_command_checks(holed, caplog):
    model = fuzzyseg.fit(holed, 3)
    model.predict(holed)
    assert "drifted" not in caplog.text
    model.predict(holed * 1000)
    assert "drifted" in caplog.text
    with pytest.raises(InputError, match="goes up to class 4"):
        model.predict(holed, names="a,b,c,d")


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"fuzziness": 3}, "segment.fuzziness"),
        ({"alpha": 2}, "segment.alpha"),
        ({"polygons": True}, "output.polygons"),
        ({"method": "fcm", "window": 5}, "segment.window"),
        ({"spot_size": 9}, "features.spot_size"),
        ({"params": {"project": {"model": "model.json"}}}, "project.model"),
        ({"fuzziness": 2, "polygons": False}, None),
        ({"method": "enfcm", "fuzziness": 3, "alpha": 2, "window": 5}, None),
    ],
)
def test_a_setting_that_does_not_apply_is_named(holed, caplog, options, key):
    fuzzyseg.segment(holed, 3, **options)

    assert f"{key} does not apply" in caplog.text if key else "not apply" not in caplog.text


def test_a_contradiction_in_one_command_or_call_is_refused(scene, holed, tmp_path, capsys):
    for count, status in ((7, 2), (6, 0)):
        words = f"run {scene} --out {tmp_path}/out --classes 6 --set segment.classes={count}"
        with pytest.raises(SystemExit) as stopped:
            main([*words.split(), "--dry-run"])
        assert stopped.value.code == status
    assert "segment.classes is given as both 7 and 6" in capsys.readouterr().err
    with pytest.raises(InputError, match="both"):
        fuzzyseg.segment(holed, 3, segment={"classes": 4})


def test_overlapping_fits_give_blas_its_threads_back():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        (other := threading.Thread(target=second.__enter__)).start()
        other.join()
        first.__exit__(None, None, None)
        assert 1 in threads()
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_numba_without_its_compiler_is_explained(scene):
    command = [sys.executable, "-m", "fuzzyseg", "run", scene, "--out", scene.parent / "out"]
    without = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=without, capture_output=True, text=True)

    assert done.returncode == 2 and "NUMBA_DISABLE_JIT" in done.stderr


def test_loops_compile_where_no_cache_can_be_written():
    from fuzzyseg.jit import compiled

    # Numba finds no folder for a function without a file, as for one in a read-only install.
    assert compiled(eval("lambda x: x + 1"))(1) == 2


def test_a_lazy_result_says_how_to_see_it_and_draws_once_computed(holed):
    lazy = fuzzyseg.segment(dask.array.from_array(holed, (3, 20, 20)), 3)
    with dask.config.set(scheduler=refuse):
        assert ".compute()" in repr(lazy)
    computed = lazy.compute()
    assert isinstance(computed.labels, np.ndarray) and "<img" in computed._repr_html_()
    assert_array_equal(computed.labels, fuzzyseg.segment(holed, 3).labels)


def test_saving_records_the_notes_of_the_fit_without_repeating_them(holed, tmp_path, caplog):
    cube = xarray.Dataset(
        {name: (("y", "x"), band) for name, band in zip("abc", holed, strict=True)}
    )
    result = fuzzyseg.segment(cube, 3, report=False)
    result.save(tmp_path)
    assert caplog.text.count("The bands are the variables") == 1
    assert "The bands are the variables" in (tmp_path / "run.json").read_text()


def test_examples_may_be_features_in_memory(holed):
    labels = fuzzyseg.segment(holed, 3).labels
    inner = ndimage.minimum_filter(labels, 5) == ndimage.maximum_filter(labels, 5)
    places = {name: np.argwhere(inner & (labels == k))[::25] for k, name in enumerate("abc", 1)}
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": {"type": "Point", "coordinates": [x + 0.5, y + 0.5]},
        }
        for name, own in places.items()
        for y, x in own.tolist()
    ]
    learnt = fuzzyseg.segment(holed, examples={"type": "FeatureCollection", "features": features})
    assert learnt.model.legend.names == ("a", "b", "c")
    assert (learnt.labels == labels)[inner].mean() > 0.99


def test_the_area_and_the_truth_may_be_features_in_memory(holed, tmp_path):
    result = fuzzyseg.segment(holed, 3, area=shapely.box(10, 5, 40, 30), report=False)
    assert result.labels.shape == (25, 30)
    truth = [
        {
            "type": "Feature",
            "properties": {"class": int(result.labels[y, x])},
            "geometry": {"type": "Point", "coordinates": [x + 10.5, y + 5.5]},
        }
        for y, x in np.argwhere(result.labels)[::9].tolist()
    ]
    assert result.save(tmp_path, truth=truth)["accuracy"] == 1
