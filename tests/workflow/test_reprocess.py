import json
import os
import shutil

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_array_equal

from fuzzyseg.cli import main
from fuzzyseg.commands.reprocess import ReprocessRequest, open_dataset, reprocess
from fuzzyseg.errors import InputError
from fuzzyseg.params.loading import load_params
from fuzzyseg.store import hashing
from fuzzyseg.store.locking import Busy
from fuzzyseg.synthetic import write_sample
from tests.workflow.scenes import add_scene, change_pixels, cut_short, labels_in, table_in

QUICK = {"segment.classes": 5, "output.report": False}
MAY, JUNE = "field_2024-05-01", "field_2024-06-01"


@pytest.fixture
def scenes(tmp_path):
    for seed, name in enumerate((MAY, JUNE)):
        add_scene(tmp_path / "scènes [1]" / f"{name}.tif", seed)
    return tmp_path / "scènes [1]"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "maps"


@pytest.fixture
def update(scenes, out):
    """Reprocess, and give the names of the scenes that were mapped."""

    def update(settings=(), **more):
        order = {
            "scenes": scenes,
            "out": out,
            "params": load_params(overrides=QUICK | dict(settings)),
        }
        return set(reprocess(ReprocessRequest(**order | more)).mapped)

    return update


def model_in(folder):
    return json.loads((folder / "model.json").read_text())


def statuses(out):
    return {name: row["status"] for name, row in table_in(out).items()}


@pytest.mark.parametrize("has_change_time", [True, False], ids=["posix", "windows"])
def test_only_new_or_changed_scenes_are_mapped_and_the_model_stays(
    scenes, out, update, has_change_time, monkeypatch
):
    monkeypatch.setattr(hashing, "HAS_CHANGE_TIME", has_change_time)
    assert update() == {MAY, JUNE}
    model, page = model_in(out), (out / "summary.html").read_bytes()
    (scenes / f"{MAY}.tif").touch()
    assert update() == set()
    assert (out / "summary.html").read_bytes() == page

    add_scene(scenes / "new.tif", seed=5)
    june = scenes / f"{JUNE}.tif"
    before = june.stat()
    change_pixels(june, lambda values: values[:, ::-1] + 1)
    os.utime(june, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert update() == {"new", JUNE}
    assert model_in(out) == model_in(out / "new") == model_in(out / MAY) == model


def test_unchanged_scenes_are_not_read_again(update, monkeypatch):
    update()
    monkeypatch.setattr(hashing, "hash_stream", lambda file: pytest.fail(f"read {file.name}"))
    monkeypatch.setattr(rasterio, "open", lambda path, *_: pytest.fail(f"opened {path}"))
    assert update() == set()


def test_only_the_models_own_parameters_refit_it(scenes, out, update):
    update()
    model = model_in(out)
    add_scene(scenes / "new.tif", seed=5)
    assert len(update({"postprocess.min_size": 8})) == 3
    assert model_in(out) == model

    assert len(update({"segment.classes": 3})) == 3
    assert labels_in(out / MAY).max() == len(model_in(out)["centres"]) == 3
    assert json.loads((out / "earlier-model.json").read_text()) == model


def test_a_class_number_means_the_same_in_a_scene_that_lacks_others(scenes, out, update, tmp_path):
    flat = add_scene(scenes / "soil.tif")
    soil = np.array([1500, 2000, 2600, 3200]).reshape(4, 1, 1)
    change_pixels(flat, lambda v: np.random.default_rng(0).normal(soil, 150, v.shape))
    write_sample(tmp_path / "copy.tif", tmp_path / "labels.tif", side=96, noise=150)
    update()

    assert set(np.unique(labels_in(out / "soil"))) == {0, 5}
    assert (labels_in(out / MAY) == labels_in(tmp_path)).mean() > 0.99


def test_a_refit_keeps_the_class_numbers_of_the_model_it_is_given(out, update, tmp_path):
    update()
    before, model = labels_in(out / MAY), model_in(out)
    for key in ("centres", "scaled_centres", "usual_costs", "covariances"):
        model[key] = model[key] and model[key][::-1]
    (tmp_path / "reversed.json").write_text(json.dumps(model))

    assert update(previous=tmp_path / "reversed.json", refit=True) == {MAY, JUNE}
    assert (labels_in(out / MAY) == np.where(before, 6 - before, 0)).mean() > 0.99
    assert update() == set()


def test_a_given_model_is_followed_by_its_content(out, update, tmp_path):
    given = tmp_path / "given.json"
    update({"segment.classes": 3}, out=tmp_path / "three")
    update(per_scene=True)
    assert model_in(out / MAY) != model_in(out / JUNE)
    assert not (out / "model.json").exists()

    for source, classes in ((out / MAY, 5), (tmp_path / "three", 3)):
        shutil.copy(source / "model.json", given)
        assert update(model=given) == {MAY, JUNE}
        assert labels_in(out / JUNE).max() == classes
    assert update(model=given) == set()


def test_a_changed_mask_or_vrt_source_is_noticed(scenes, out, update, tmp_path):
    mask, source = scenes / "mask.tif", add_scene(tmp_path / "elsewhere.tif")
    write_sample(tmp_path / "unused.tif", mask, side=96)
    rasterio.shutil.copy(source, scenes / "linked.vrt", driver="VRT")
    masked = {"input.mask": mask}
    assert update(masked) == {MAY, JUNE, "linked"}

    change_pixels(source, lambda values: values + 1)
    assert update(masked) == {"linked"}
    change_pixels(mask, lambda values: values * (np.arange(96) < 60))
    assert update(masked) == {MAY, JUNE, "linked"}
    assert not labels_in(out / MAY)[:, 60:].any()


def test_a_broken_scene_stops_no_other_and_is_tried_again(scenes, out, capsys):
    def command():
        with pytest.raises(SystemExit) as stopped:
            main(["reprocess", str(scenes), "--out", str(out), "--classes", "5"])
        return stopped.value.code, *capsys.readouterr()

    whole = cut_short(add_scene(scenes / "a half.tif", side=300))
    (scenes / "empty.tif").touch()
    code, printed, messages = command()
    assert code == 1
    assert "2 processed, 0 unchanged, 2 failed" in printed
    assert "a half.tif" in messages and "Traceback" not in messages
    assert statuses(out) == {MAY: "ok", JUNE: "ok", "a half": "failed", "empty": "failed"}
    assert not (out / "a half" / "labels.tif").exists()

    (scenes / "a half.tif").write_bytes(whole)
    (scenes / "empty.tif").unlink()
    code, printed, _ = command()
    assert code == 0
    assert "1 processed, 2 unchanged." in printed


def test_scenes_that_are_all_broken_are_each_reported(scenes, out, update):
    for scene in scenes.iterdir():
        cut_short(scene)
    assert update() == set()
    assert statuses(out) == {MAY: "failed", JUNE: "failed"}


def test_a_scene_with_other_bands_fails_alone(scenes, out, update, tmp_path):
    write_sample(tmp_path / "unused.tif", scenes / "a single band.tif", side=96)
    assert update() == {MAY, JUNE}
    assert "fitted on 4 bands" in table_in(out)["a single band"]["message"]


def test_an_odd_scene_of_the_first_batch_is_flagged_and_shapes_no_class(scenes, out, update):
    update(out=out / "clear")
    change_pixels(add_scene(scenes / "haze.tif"), lambda values: values + 3000)
    update()
    assert statuses(out) == {MAY: "ok", JUNE: "ok", "haze": "drifted"}
    assert model_in(out) == model_in(out / "clear")

    update(refit=True)
    assert model_in(out) != model_in(out / "clear")
    assert table_in(out)["haze"]["message"].endswith("in classes that the other dates lack.")


def test_a_whole_season_is_fitted_with_the_rest(scenes, out, update):
    add_scene(scenes / "july.tif", seed=2)
    for seed, name in enumerate(("january", "february")):
        change_pixels(add_scene(scenes / f"{name}.tif", seed), lambda values: values + 3000)
    update()
    assert set(statuses(out).values()) == {"ok"}


def test_the_summary_flags_drift_and_gives_areas_by_date(scenes, out, update):
    update()
    change_pixels(add_scene(scenes / "haze_20240415.tif"), lambda values: values + 3000)
    update()

    table = table_in(out)
    assert [(row["date"], row["status"]) for row in table.values()] == [
        ("2024-04-15", "drifted"),
        ("2024-05-01", "ok"),
        ("2024-06-01", "ok"),
    ]
    pixels = np.bincount(labels_in(out / MAY).ravel())[1:]
    assert [int(table[MAY][f"class_{k}_pixels"]) for k in range(1, 6)] == pixels.tolist()
    hectares = [float(table[MAY][f"class_{k}_hectares"]) for k in range(1, 6)]
    assert hectares == pytest.approx(pixels / 100, rel=0.01)


@pytest.mark.parametrize(("folder", "prefix"), [(".", ""), ("project", "../")])
def test_no_shared_file_names_this_machines_folders(
    scenes, out, update, tmp_path, monkeypatch, folder, prefix
):
    (tmp_path / folder).mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / folder)
    update({"output.report": True})
    add_scene(scenes / "drifted.tif")
    change_pixels(scenes / "drifted.tif", lambda values: values[::-1])
    add_scene(scenes / "broken.tif")
    cut_short(scenes / "broken.tif")
    update({"output.report": True})

    shared = [path for path in out.rglob("*") if path.is_file() and ".fuzzyseg" not in path.parts]
    assert not [path for path in shared if tmp_path.name.encode() in path.read_bytes()]
    record = json.loads((out / "drifted/run.json").read_text())
    assert record["inputs"][0]["path"] == f"{prefix}{scenes.name}/drifted.tif"
    assert any(record["inputs"][0]["path"] in note for note in record["notes"])


def test_names_stay_text_in_the_summary(scenes, out, update):
    add_scene(scenes / "=1+1<img src=x>.tif")
    update({"output.names": ["<script>alert(1)</script>"]})
    page = (out / "summary.html").read_text()
    assert "<img src=x" not in page and "<script>alert" not in page
    assert "&lt;script&gt;alert" in page
    assert "'=1+1<img src=x>" in table_in(out)


def test_names_that_mean_something_in_a_url_are_plain_names(scenes, out, update, tmp_path):
    for seed, name in enumerate(("a?key=b", "c!d;e", "f#g%20h")):
        add_scene(scenes / f"{name}.tif", seed)
    assert len(update({"output.polygons": True})) == 5
    assert len(list(out.glob("*/polygons.gpkg"))) == 5

    masked = {"input.mask": out / "c!d;e" / "polygons.gpkg"}
    assert len(update(masked, out=tmp_path / "masked")) == 5


def test_what_counts_as_a_scene(scenes, update):
    for junk in ("notes.txt", f"{MAY}.tif.ovr", ".hidden.tif", "a.tif.part", "docs/readme.md"):
        (scenes / junk).parent.mkdir(exist_ok=True)
        (scenes / junk).write_text("not an image")
    for at, name in enumerate(("west.tif", "east.tif")):
        with rasterio.open(add_scene(scenes / "tiles" / name, at), "r+") as file:
            file.transform = file.transform @ rasterio.Affine.translation(96 * at, 0)

    assert update(out=scenes / "maps") == {MAY, JUNE, "tiles"}
    assert labels_in(scenes / "maps" / "tiles").shape == (96, 192)
    assert update(out=scenes / "maps") == set()
    assert update(out=scenes / "deeper" / "maps") == {MAY, JUNE, "tiles"}
    assert update(out=scenes / "maps") == set()
    assert set(statuses(scenes / "maps")) == {MAY, JUNE, "tiles"}


def test_a_new_sidecar_changes_its_scene(scenes, out, update):
    update()
    place = "<PAMDataset><GeoTransform>0, 20, 0, 0, 0, -20</GeoTransform></PAMDataset>"
    (scenes / f"{MAY}.tif.aux.xml").write_text(place)
    assert update() == {MAY}
    with rasterio.open(out / MAY / "labels.tif") as file:
        assert file.res == (20, 20)


def test_files_with_one_stem_get_a_folder_each(scenes, out, update):
    update()
    before = labels_in(out / MAY)
    for seed, name in enumerate((f"{MAY}.tiff", "b.tif", "B.tiff", "model.json.tif"), 3):
        add_scene(scenes / name, seed)

    assert update() == {f"{MAY}-tiff", "b-tif", "B-tiff", "model-json-tif"}
    assert_array_equal(labels_in(out / MAY), before)
    assert update() == set()


@pytest.mark.parametrize("lost", ["labels.tif", "metrics.json", "run.json", "result.zarr", ""])
def test_deleted_outputs_are_made_again(out, update, lost):
    update()
    path = out / MAY / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert update() == {MAY}
    assert path.exists()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("labels.tif", lambda content: content[:-9]),
        ("labels.tif", lambda content: bytes(len(content))),
        ("metrics.json", lambda content: content[:200]),
        ("metrics.json", lambda content: content + b"}"),
        ("scene.json", lambda content: content[:5]),
        ("result.zarr/zarr.json", lambda content: content[:-9]),
        ("result.zarr/labels/c.0.0", lambda content: b""),
    ],
)
def test_a_damaged_output_is_made_again(out, update, name, damage):
    update()
    whole = (path := out / MAY / name).read_bytes()
    path.write_bytes(damage(whole))
    for record in (out / MAY).glob(".fuzzyseg/**/*.json"):
        cut_short(record)

    assert update() == {MAY}
    assert path.read_bytes() == whole
    if name == "labels.tif":
        assert (out / MAY / "labels.tif.damaged-1").read_bytes() == damage(whole)


def test_a_map_that_was_given_overviews_is_left_alone(out, update):
    update()
    with rasterio.open(out / MAY / "labels.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.build_overviews([2])
    assert update() == set()


def test_damaged_records_cost_the_dataset_neither_its_model_nor_its_summary(scenes, out, update):
    update()
    model = model_in(out)
    for seed, name in enumerate(("dataset.json", "model.json"), 5):
        for kept in (0, 60):
            (out / name).write_bytes((out / name).read_bytes()[:kept])
            add_scene(scenes / f"{name}{kept}.tif", seed)
            assert len(update()) == 1
            assert model_in(out) == model

    (scenes / f"{MAY}.tif").unlink()
    cut_short(out / MAY / "metrics.json")
    assert update() == set()
    assert "metrics.json is damaged" in table_in(out)[MAY]["message"]


def test_a_removed_scene_keeps_its_results_until_they_are_deleted(scenes, out, update):
    update()
    (scenes / f"{MAY}.tif").unlink()
    assert update() == set()
    assert statuses(out) == {MAY: "removed", JUNE: "ok"}
    assert labels_in(out / MAY).any()

    shutil.rmtree(out / MAY)
    update()
    assert statuses(out) == {JUNE: "ok"}


def test_a_users_file_in_a_scenes_folder_is_kept(out, update):
    (out / MAY).mkdir(parents=True)
    (out / MAY / "scene.json").write_text("mine")
    assert update() == {JUNE}
    assert (out / MAY / "scene.json").read_text() == "mine"


def test_refusals(scenes, out, update):
    with pytest.raises(InputError, match="nowhere does not exist"):
        update(scenes=scenes / "nowhere")
    with pytest.raises(InputError, match="folder of scenes itself"):
        update(out=scenes)
    with pytest.raises(InputError, match=r"input\.mask: lost\.gpkg does not exist"):
        update({"input.mask": "lost.gpkg"})
    with open_dataset(ReprocessRequest(scenes, out)), pytest.raises(Busy):
        update()

    (scenes.parent / "summary.csv").write_text("mine")
    with pytest.raises(InputError, match=r"summary\.csv is not as fuzzyseg wrote"):
        update(out=scenes.parent)
    assert (scenes.parent / "summary.csv").read_text() == "mine"


def test_a_bucket_is_followed_by_etag(scenes, out, update, bucket, tmp_path):
    bucket.put_file(scenes / f"{MAY}.tif", "scenes/in/a.tif")
    bucket.put_file(scenes / f"{JUNE}.tif", "scenes/in/b/tile.tif")
    bucket.pipe_file("scenes/in/notes.txt", b"not a scene")
    remote = {"scenes": "s3://scenes/in/"}
    assert update(**remote) == {"a", "b"}

    bucket.put_file(scenes / f"{MAY}.tif", "scenes/in/a.tif")
    assert update(**remote) == set()
    bucket.put_file(scenes / f"{JUNE}.tif", "scenes/in/a.tif")
    assert update(**remote) == {"a"}
    assert_array_equal(labels_in(out / "a"), labels_in(out / "b"))

    assert update(**remote, out="s3://scenes/in/out") == {"a", "b"}
    assert update(**remote, out="s3://scenes/in/out") == set()
    assert bucket.cat_file("scenes/in/out/summary.csv").count(b",ok,") == 2
